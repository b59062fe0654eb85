//! When a job runs next.

use std::time::{Duration, Instant};

use croner::Cron;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use kafka_import_base::{Error, Result};

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

pub(super) enum Timing {
    Every(Duration),
    Cron(Box<Cron>, TimeZone),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Due {
    /// Setting the clock does not stretch an interval.
    After(Instant),
    At(Timestamp),
    Never,
}

impl Timing {
    pub(super) fn cron(pattern: &str, zone: &str) -> Result<Self> {
        let cron = pattern.parse().map_err(|error| {
            Error::new(format!("cron cannot be \"{pattern}\""))
                .detail(format!("{error}"))
                .hint("Write minute, hour, day, month and weekday, as in \"30 2 * * MON-FRI\".")
        })?;
        let zone = if zone == "UTC" { Ok(TimeZone::UTC) } else { TimeZone::get(zone) }.map_err(|_| {
            Error::new(format!("there is no time zone \"{zone}\""))
                .hint("Write a name such as \"Europe/Berlin\", and check that the system has its tzdata package.")
        })?;
        let timing = Self::Cron(Box::new(cron), zone);
        match timing.first() {
            Due::Never => Err(Error::new(format!("cron \"{pattern}\" names a time that never comes"))),
            _ => Ok(timing),
        }
    }

    pub(super) fn first(&self) -> Due {
        match self {
            Self::Every(_) => Due::After(Instant::now()),
            Self::Cron(..) => self.next(Duration::ZERO, Timestamp::now()),
        }
    }

    /// After a run that has just ended. The times that passed meanwhile are not made up for.
    pub(super) fn next(&self, run_took: Duration, now: Timestamp) -> Due {
        match self {
            Self::Every(interval) => Due::After(Instant::now() + interval.saturating_sub(run_took)),
            Self::Cron(cron, zone) => {
                let whole_second = Timestamp::from_second(now.as_second()).unwrap_or(now);
                let next = cron.find_next_occurrence(&whole_second.to_zoned_datetime(zone.clone()), false);
                next.map_or(Due::Never, |next| Due::At(next.timestamp()))
            }
        }
    }
}

pub(super) fn backoff(failures_in_a_row: u32) -> Duration {
    FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(failures_in_a_row.saturating_sub(1))).min(LONGEST_BACKOFF)
}

impl Due {
    /// On the clock, as it is set now.
    pub(super) fn time(self) -> Option<Timestamp> {
        match self {
            Self::After(_) => Timestamp::now().checked_add(self.remaining()).ok(),
            Self::At(time) => Some(time),
            Self::Never => None,
        }
    }

    /// Negative once it has passed.
    pub(super) fn remaining(self) -> SignedDuration {
        let signed = |duration: Duration| SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX);
        match self {
            Self::After(instant) => {
                signed(instant.saturating_duration_since(Instant::now())) - signed(instant.elapsed())
            }
            Self::At(time) => time.duration_since(Timestamp::now()),
            Self::Never => SignedDuration::MAX,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next_in_berlin(pattern: &str, now: &str) -> String {
        let due = Timing::cron(pattern, "Europe/Berlin").unwrap().next(Duration::ZERO, now.parse().unwrap());
        due.time().unwrap().to_string()
    }

    #[test]
    fn cron_follows_its_zone_through_the_year() {
        assert_eq!(next_in_berlin("0 6 * * *", "2026-01-10T05:00:00.4Z"), "2026-01-11T05:00:00Z");
        assert_eq!(next_in_berlin("0 6 * * *", "2026-07-10T03:59:59.9Z"), "2026-07-10T04:00:00Z");
    }

    #[test]
    fn a_daily_job_runs_once_on_the_days_that_clocks_change() {
        assert_eq!(next_in_berlin("30 2 * * *", "2026-03-28T12:00:00Z"), "2026-03-29T01:00:00Z");
        assert_eq!(next_in_berlin("30 2 * * *", "2026-10-24T12:00:00Z"), "2026-10-25T00:30:00Z");
        assert_eq!(next_in_berlin("30 2 * * *", "2026-10-25T00:30:05Z"), "2026-10-26T01:30:00Z");
        assert_eq!(next_in_berlin("30 2 * * *", "2026-10-25T01:10:00Z"), "2026-10-26T01:30:00Z");
    }

    #[test]
    fn backoff_doubles_up_to_its_limit() {
        assert_eq!([1, 2, 3, 9, 10, u32::MAX].map(|failures| backoff(failures).as_secs()), [1, 2, 4, 256, 300, 300]);
    }
}
