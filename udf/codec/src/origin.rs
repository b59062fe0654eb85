//! The columns that say where a row came from.

use kafka_import_base::{Column, ColumnType};

use crate::decode::path::Feed;

/// `kafka_topic`, `kafka_partition` or `kafka_offset`. They are found by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OriginColumn {
    Topic,
    Partition,
    Offset,
}

impl OriginColumn {
    pub const ALL: [Self; 3] = [Self::Topic, Self::Partition, Self::Offset];

    /// The one that has this column name, if any.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|column| column.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Topic => "kafka_topic",
            Self::Partition => "kafka_partition",
            Self::Offset => "kafka_offset",
        }
    }

    pub fn feed(self) -> Feed {
        match self {
            Self::Topic => Feed::Topic,
            Self::Partition => Feed::Partition,
            Self::Offset => Feed::Offset,
        }
    }

    pub fn column(self) -> Column {
        let ty = match self {
            Self::Topic => ColumnType::Text,
            Self::Partition => ColumnType::INTEGER,
            Self::Offset => ColumnType::BIGINT,
        };
        Column::new(self.name(), ty)
    }

    /// Those that a result without a table of its own ends in.
    pub fn for_topics(several: bool) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().skip(usize::from(!several))
    }
}
