//! How many bad records an import may set aside, and the error when it may not.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::format::fault::{Fault, excerpt};
use crate::plan::OffsetList;
use crate::run::PartitionId;
use crate::{Error, Result, lock};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RejectLimit {
    Count(u64),
    /// Millionths of the records read.
    Share(u64),
    Unlimited,
}

impl RejectLimit {
    const WHOLE: u64 = 1_000_000;

    pub fn parse(text: &str) -> Result<Self> {
        let limit = match text.strip_suffix('%') {
            _ if text.eq_ignore_ascii_case("unlimited") => Some(Self::Unlimited),
            Some(percent) => (percent.trim().parse::<f64>().ok())
                .filter(|percent| (0.0..=100.0).contains(percent))
                .map(|percent| Self::Share((percent * 10_000.0).round() as u64)),
            None => text.parse().ok().map(Self::Count),
        };
        limit.ok_or_else(|| {
            Error::new(format!("REJECT_LIMIT cannot be '{}'", excerpt(text)))
                .hint("It must be a count, a percentage such as '0.5%', or 'unlimited'.")
        })
    }

    /// How many of `records` may be bad.
    pub fn allowance(self, records: u64) -> u64 {
        match self {
            Self::Count(count) => count,
            Self::Share(share) => (u128::from(records) * u128::from(share) / u128::from(Self::WHOLE)) as u64,
            Self::Unlimited => u64::MAX,
        }
    }
}

pub struct Rejects {
    limit: RejectLimit,
    pub skipped: OffsetList,
    /// `SKIP_OFFSETS` as it was given, for a hint to add to.
    skipped_text: Option<String>,
    names_topics: bool,
    count: AtomicU64,
    first: Mutex<Option<Error>>,
}

impl Rejects {
    pub fn new(limit: RejectLimit, skipped: OffsetList, skipped_text: Option<&str>, names_topics: bool) -> Self {
        let skipped_text = skipped_text.map(str::to_owned);
        Self { limit, skipped, skipped_text, names_topics, count: AtomicU64::new(0), first: Mutex::default() }
    }

    pub fn unlimited() -> Self {
        Self::new(RejectLimit::Unlimited, OffsetList::default(), None, false)
    }

    pub fn most(&self, records: u64) -> u64 {
        if self.skipped == OffsetList::default() { self.limit.allowance(records) } else { u64::MAX }
    }

    /// Counts a bad record, in a scan that reads `most_records` at most.
    pub fn admit(&self, id: &PartitionId, offset: i64, fault: &Fault, most_records: u64) -> Result<()> {
        let count = self.count.fetch_add(1, Ordering::Relaxed) + 1;
        if count > self.limit.allowance(most_records) {
            let error = self.error(id, offset, fault);
            return Err(if self.limit == RejectLimit::Count(0) {
                error
            } else {
                error.detail(format!("That makes {count} bad, more than REJECT_LIMIT allows."))
            });
        }
        if count == 1 {
            *lock(&self.first) = Some(self.error(id, offset, fault));
        }
        Ok(())
    }

    /// A share can be judged only once the number of records is known.
    pub fn check_share(&self, records: u64) -> Result<()> {
        let count = self.count.load(Ordering::Relaxed);
        match lock(&self.first).take() {
            Some(first) if count > self.limit.allowance(records) => {
                Err(first.detail(format!("{count} of {records} records are bad, more than REJECT_LIMIT allows.")))
            }
            _ => Ok(()),
        }
    }

    fn error(&self, id: &PartitionId, offset: i64, fault: &Fault) -> Error {
        let PartitionId { topic, partition, .. } = id;
        let cause = fault.error();
        let this =
            if self.names_topics { format!("{topic}:{partition}:{offset}") } else { format!("{partition}:{offset}") };
        let list = self.skipped_text.iter().cloned().chain([this]).collect::<Vec<_>>().join(",");
        let mend = cause.hint.as_ref().map(|hint| format!("{hint} ")).unwrap_or_default();
        Error::new(format!(
            "bad record at topic \"{topic}\", partition {partition}, offset {offset}: {}: {}",
            fault.field(),
            cause.fact
        ))
        .hint(format!("{mend}To get past just this record, use SKIP_OFFSETS = '{list}'; REJECT_LIMIT allows for more."))
    }
}
