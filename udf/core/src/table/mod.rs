//! The user's tables and the bookkeeping beside them, as the generated SQL reports them.

/// The columns that say where a row came from. They are found by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bookkept {
    Topic,
    Partition,
    Offset,
}

impl Bookkept {
    pub const ALL: [Self; 3] = [Self::Topic, Self::Partition, Self::Offset];

    pub fn name(self) -> &'static str {
        match self {
            Self::Topic => "kafka_topic",
            Self::Partition => "kafka_partition",
            Self::Offset => "kafka_offset",
        }
    }
}
