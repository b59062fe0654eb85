//! A place in the log, as `START_AT` and `END_AT` name it.

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use kafka_import_base::{Error, Result, excerpt};
use kafka_import_codec::parse_iso;
use kafka_import_kafka::{Offsets, Source, TopicLog};

use super::OffsetList;
use crate::resume::Bound;

#[derive(Debug, Clone)]
pub enum Place {
    Earliest,
    Latest,
    Offsets(OffsetList),
    /// Milliseconds since the epoch.
    Time(i64),
    Ago(Span),
    /// After the last imported record, in a copy of the old source.
    Checkpoint,
}

impl Place {
    pub fn parse(property: &str, text: &str) -> Result<Self> {
        let word = text.trim().to_ascii_lowercase();
        let place = match word.as_str() {
            "earliest" => Some(Self::Earliest),
            "latest" => Some(Self::Latest),
            "checkpoint" if property == "START_AT" => Some(Self::Checkpoint),
            // Rounded up: record times are whole milliseconds, and one just before the time is not at it.
            _ => (parse_iso(text.trim()).map(|nanos| Self::Time(-(-nanos).div_euclid(1_000_000) as i64)))
                .or_else(|| OffsetList::positions(text).map(Self::Offsets))
                .or_else(|| interval(&word).map(Self::Ago)),
        };
        place.ok_or_else(|| {
            Error::new(format!("{property} cannot be '{}'", excerpt(text))).hint(
                "It must be 'earliest', 'latest', partitions with offsets as in '0:42,1:17', a timestamp as in \
                 '2025-03-01 12:00:00' (UTC unless it has an offset), or an interval back from now as in '2 hours'.",
            )
        })
    }

    pub fn check_topics(&self, property: &str, topics: &[String]) -> Result<()> {
        if let Self::Offsets(list) = self { list.check_topics(property, topics) } else { Ok(()) }
    }

    /// Where it lies in each of `topics`. The brokers are asked for a time once, for all of them.
    pub fn in_topics<'a>(
        &'a self,
        source: &'a dyn Source,
        topics: &'a [TopicLog],
        now: Timestamp,
    ) -> impl FnMut(&TopicLog) -> Result<Bound> {
        let mut found = None;
        move |topic| {
            self.bound(topic, now, |millis| {
                let offsets = found.take().map_or_else(|| source.offsets_at(topics, millis), Ok)?;
                Ok(found.insert(offsets).get(&topic.name).cloned().expect("each topic has its offsets"))
            })
        }
    }

    fn bound(
        &self,
        topic: &TopicLog,
        now: Timestamp,
        offsets_at: impl FnOnce(i64) -> Result<Offsets>,
    ) -> Result<Bound> {
        let millis = match self {
            Self::Earliest => return Ok(Bound::Earliest),
            Self::Latest => return Ok(Bound::Latest),
            Self::Offsets(list) => return Ok(Bound::Offsets(list.in_topic(&topic.name))),
            Self::Checkpoint => {
                return Err(Error::new(format!(
                    "START_AT = 'checkpoint' has no checkpoint for topic \"{}\"",
                    topic.name
                ))
                .hint("It moves one to a mirror, in kafka_reset or beside REPLACE_SOURCE. Else give another place."));
            }
            Self::Time(millis) => *millis,
            Self::Ago(span) => now.to_zoned_datetime(TimeZone::UTC).saturating_sub(*span).timestamp().as_millisecond(),
        };
        offsets_at(millis).map(Bound::Offsets)
    }
}

/// `2 hours`, `2h ago`, `-2h`, `PT2H` or `interval 2 hour`. A clock's `1:30:00` would look too much like offsets.
pub(super) fn interval(text: &str) -> Option<Span> {
    let text = text.strip_prefix("interval").unwrap_or(text).replace('\'', "");
    text.trim().parse::<Span>().ok().filter(|_| !text.contains([':', '+'])).map(Span::abs)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Place> {
        Place::parse("START_AT", text)
    }

    #[test]
    fn an_interval_counts_back_however_it_is_written() {
        for text in ["2 hours", "2h ago", "-2h", "PT2H", "INTERVAL 2 HOUR", "interval '2 hours'"] {
            assert!(matches!(parse(text), Ok(Place::Ago(span)) if span.get_hours() == 2), "{text}");
        }
    }

    #[test]
    fn a_timestamp_is_never_taken_for_offsets() {
        for text in ["1970-01-01T00:00:01", "1970-01-01 01:00:01+01:00", "1970-01-01T00:00:00.9991Z"] {
            assert!(matches!(parse(text), Ok(Place::Time(1000))), "{text}");
        }
    }

    #[test]
    fn a_bare_number_could_mean_too_many_things() {
        for text in ["42", "1700000000000", "0:1-5", "0:-1", "0:1,0:2", "+2h"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
