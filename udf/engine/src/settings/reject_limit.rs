//! `REJECT_LIMIT`.

use kafka_import_base::{Error, Result, excerpt};

/// How many bad records one import may set aside.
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
