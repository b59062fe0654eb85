//! Which of a partition's records a table has had, so that none that is read again is applied again.

use serde::{Deserialize, Serialize};

use crate::stamp::{Moment, Stamp};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Mark {
    /// First and last offsets, in order.
    pub ranges: Vec<(i64, i64)>,
    /// The latest of those changes' times. They tell apart new records in a log that was cut back.
    pub time: u64,
    pub sent: u64,
    /// Records up to this offset are being applied for a second time.
    pub reread_to: Option<i64>,
    /// The last change that was not a snapshot's row.
    pub streamed: Moment,
}

impl Mark {
    pub(crate) fn covers(&self, offset: i64, stamp: &Stamp) -> bool {
        stamp.time <= self.time
            && stamp.sent <= self.sent
            && self.ranges.iter().rev().any(|&(first, last)| (first..=last).contains(&offset))
    }

    pub(crate) fn end(&self) -> Option<i64> {
        self.ranges.last().map(|&(_, last)| last)
    }

    /// For a replica that takes a change older than some that it has: all that follow must be applied again.
    pub(crate) fn rewind(&mut self, offset: i64) {
        self.reread_to = self.reread_to.max(self.end());
        self.ranges.retain(|&(first, _)| first < offset);
        self.ranges.iter_mut().for_each(|(_, last)| *last = (offset - 1).min(*last));
    }

    /// The partition has been read without a break since the offset `read_from`.
    pub(crate) fn add(&mut self, offset: i64, stamp: &Stamp, read_from: i64) {
        (self.time, self.sent) = (self.time.max(stamp.time), self.sent.max(stamp.sent));
        let place = self.ranges.partition_point(|&(first, _)| first <= offset);
        match self.ranges[..place].last_mut().filter(|(_, last)| read_from <= last.saturating_add(1)) {
            Some((_, last)) => *last = offset.max(*last),
            None => self.ranges.insert(place, (offset, offset)),
        }
    }
}
