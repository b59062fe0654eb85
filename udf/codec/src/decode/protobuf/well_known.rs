//! Messages that stand for one value, such as a timestamp or a decimal.

use kafka_import_base::TimeUnit;
use prost_reflect::{Kind, MessageDescriptor};

use super::index::{Index, Opened, int32};
use super::schema::Type;
use super::wire::Occurrence;
use crate::decode::fault::{Decoded, Fault};
use crate::decode::scalar::{EPOCH, Scalar, TakesScalar};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum WellKnown {
    /// Its one field is the value.
    Wrapper,
    Timestamp,
    Duration,
    Decimal,
    Date,
    TimeOfDay,
    /// `Struct`, `ListValue` or `Value`: JSON, in the one field that is set.
    Document,
}

impl WellKnown {
    /// A schema can define its own message under such a name, so the fields are checked too.
    pub(super) fn of(message: &MessageDescriptor) -> Option<Self> {
        let name = message.full_name();
        let (known, kinds): (_, &[Kind]) = match name {
            "google.protobuf.Timestamp" => (Self::Timestamp, &[Kind::Int64, Kind::Int32]),
            "google.protobuf.Duration" => (Self::Duration, &[Kind::Int64, Kind::Int32]),
            "confluent.type.Decimal" => (Self::Decimal, &[Kind::Bytes, Kind::Uint32, Kind::Int32]),
            "google.type.Decimal" => (Self::Wrapper, &[Kind::String]),
            "google.type.Date" => (Self::Date, &[Kind::Int32, Kind::Int32, Kind::Int32]),
            "google.type.TimeOfDay" => (Self::TimeOfDay, &[Kind::Int32, Kind::Int32, Kind::Int32, Kind::Int32]),
            // These files are always the built-in ones.
            _ => {
                return match message.parent_file().name() {
                    "google/protobuf/wrappers.proto" => Some(Self::Wrapper),
                    "google/protobuf/struct.proto" if !message.is_map_entry() => Some(Self::Document),
                    _ => None,
                };
            }
        };
        let in_order = message.descriptor_proto().field.iter().zip(1..).all(|(field, number)| field.number() == number);
        let single_kinds = message.fields().map(|field| Some(field.kind()).filter(|_| !field.is_list()));
        (in_order && single_kinds.eq(kinds.iter().cloned().map(Some))).then_some(known)
    }

    /// Hands over the value of any kind but `Document`.
    pub(super) fn read(self, index: &Index, message: Opened, take: &mut impl TakesScalar) -> Decoded {
        let part = |place| index.get(message, place).unwrap_or(Occurrence::ABSENT);
        let int = |place| int32(part(place).bits);
        let invalid = |what: &str| Fault::new(format!("it is not a valid {what}"));
        match (self, &message.fields[0].ty) {
            (Self::Wrapper, Type::Leaf(leaf)) => index.leaf(*leaf, part(0), take),
            (Self::Timestamp, _) => match int(1)? {
                nanos @ 0..1_000_000_000 => take.take(Scalar::Instant { seconds: part(0).bits as i64, nanos }),
                _ => Err(invalid("Timestamp")),
            },
            (Self::Duration, _) => {
                let (seconds, nanos) = (part(0).bits as i64, int(1)?);
                if nanos.unsigned_abs() >= 1_000_000_000 || seconds.signum() * i64::from(nanos) < 0 {
                    return Err(invalid("Duration"));
                }
                take.take(Scalar::Interval { months: 0, days: 0, seconds, nanos })
            }
            (Self::Decimal, _) => take.take(Scalar::Decimal { unscaled: index.bytes(part(0)), scale: int(2)? }),
            (Self::Date, _) => {
                let (year, month, day) = (int(0)?, int(1)?, int(2)?);
                let date =
                    || jiff::civil::Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok();
                let date = date().filter(|_| year != 0).ok_or_else(|| {
                    invalid("whole date").hint("A STRUCT column of year, month and day takes a partial one.")
                })?;
                take.take(Scalar::Date(date.duration_since(EPOCH.date()).as_hours() / 24))
            }
            (Self::TimeOfDay, _) => match (int(0)?, int(1)?, int(2)?, int(3)?) {
                (hours @ 0..24, minutes @ 0..60, seconds @ 0..60, nanos @ 0..1_000_000_000) => {
                    let seconds = i64::from(hours * 3600 + minutes * 60 + seconds);
                    take.take(Scalar::Time(seconds * 1_000_000_000 + i64::from(nanos), TimeUnit::Nano))
                }
                _ => Err(invalid("time of day")),
            },
            (Self::Wrapper | Self::Document, _) => Err(Fault::new("it is not a single value")),
        }
    }
}
