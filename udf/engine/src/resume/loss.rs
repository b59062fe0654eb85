//! Records that can no longer be read where an import left off.

use std::ops::Range;

use kafka_import_base::{Error, ErrorKind, LossKind};
use kafka_import_kafka::PartitionLog;

/// What `AUTO_OFFSET_RESET` says to do about lost records.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnLoss {
    Stop,
    Earliest,
    Latest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Loss {
    Expired {
        position: i64,
        earliest: i64,
    },
    Recreated {
        position: i64,
    },
    /// The log's records from `cut` on are no longer those that were read.
    CutBack {
        position: i64,
        cut: i64,
    },
    /// Cut back or made again; nothing says which.
    BeyondEnd {
        position: i64,
        end: i64,
    },
}

impl Loss {
    pub(crate) fn at(position: i64, log: &PartitionLog, cut: Option<i64>) -> Option<Self> {
        match cut {
            Some(cut) if cut < position => Some(Self::CutBack { position, cut }),
            _ if position > log.high_watermark => Some(Self::BeyondEnd { position, end: log.high_watermark }),
            _ if position < log.earliest => Some(Self::Expired { position, earliest: log.earliest }),
            _ => None,
        }
    }

    pub(crate) fn fact(self) -> String {
        match self {
            Self::Expired { position, earliest } => format!("{} expired before being read", span(position..earliest)),
            Self::Recreated { position } => {
                format!("the topic was deleted and made again; whatever it held from offset {position} on is lost")
            }
            Self::CutBack { position, cut } => {
                format!("the log was cut back to offset {cut}, so it has lost {}, already read", span(cut..position))
            }
            Self::BeyondEnd { position, end } => format!(
                "the log ends at offset {end}, before the stored position {position}: it was cut back or made again"
            ),
        }
    }

    pub(crate) fn error(self, topic: &str, partition: i32) -> Error {
        let kind = match self {
            Self::Expired { .. } => LossKind::Expired,
            Self::CutBack { .. } => LossKind::CutBack,
            Self::Recreated { .. } | Self::BeyondEnd { .. } => LossKind::Replaced,
        };
        let hint = format!(
            "{} Or choose a start with PRAGMA kafka_reset(TABLE_NAME = '...', START_AT = '...'), which repeats or \
             skips whatever lies between it and the checkpoint.",
            way_past(kind)
        );
        Error::new(format!("records were lost in topic \"{topic}\", partition {partition}: {}", self.fact()))
            .of_kind(ErrorKind::Loss(kind))
            .hint(hint)
    }

    /// Where the user's choice goes on, and the note that states the gap.
    pub(crate) fn go_on(self, choice: OnLoss, topic: &str, log: &PartitionLog) -> Result<(i64, String), Error> {
        let offset = match (choice, self) {
            (OnLoss::Stop, _) => return Err(self.error(topic, log.partition)),
            (OnLoss::Latest, _) => log.stable_end,
            // What lies before the cut is in the table already.
            (OnLoss::Earliest, Self::CutBack { cut, .. }) => cut.max(log.earliest),
            (OnLoss::Earliest, _) => log.earliest,
        };
        let gap = match self {
            Self::Expired { position, earliest } if offset > earliest => {
                format!(", leaving out {}", span(position..offset))
            }
            _ => String::new(),
        };
        Ok((offset, format!("{}; AUTO_OFFSET_RESET went on at offset {offset}{gap}", self.fact())))
    }
}

/// The remedy for a loss that every keeper of rows has.
pub(crate) fn way_past(loss: LossKind) -> String {
    let effect = match loss {
        LossKind::Expired => "that skips only what is lost, and repeats nothing",
        LossKind::CutBack => "that goes on at the cut, and repeats only what producers sent again",
        LossKind::Replaced => "that reads the log from its start, and so repeats any record that the old one had too",
    };
    format!("To go on with what the topic has now, run once with AUTO_OFFSET_RESET = 'earliest': {effect}.")
}

pub(super) fn span(offsets: Range<i64>) -> String {
    match offsets.end - offsets.start {
        1 => format!("offset {}", offsets.start),
        _ => format!("offsets {} to {}", offsets.start, offsets.end - 1),
    }
}
