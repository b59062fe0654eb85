//! A record's place, time and headers, into their columns.

use kafka_import_base::{ColumnType, Headers, Record, TimeUnit};

use super::ColumnBuilder;
use super::fault::Decoded;
use super::path::Feed;
use super::scalar::{JsonText, Scalar, TakesScalar, close_json, utf8, write_json_string};

#[inline(always)]
pub(super) fn write_metadata(
    feed: &Feed,
    topic: &str,
    partition: i32,
    record: &Record,
    column: &mut ColumnBuilder,
) -> Decoded {
    match feed {
        Feed::Partition => column.push(Scalar::Int(partition.into())),
        Feed::Offset => column.push(Scalar::Int(record.offset)),
        _ => write_rarer(feed, topic, record, column),
    }
}

#[inline(never)]
fn write_rarer(feed: &Feed, topic: &str, record: &Record, column: &mut ColumnBuilder) -> Decoded {
    let value = match feed {
        Feed::Topic => Some(Scalar::Text(topic)),
        Feed::Timestamp => {
            record.timestamp.map(|ticks| Scalar::Timestamp { ticks, unit: TimeUnit::Milli, zoned: true })
        }
        Feed::Header(name) => record.headers.last(name).map(|bytes| header_value(bytes, column.ty())),
        Feed::Headers => return write_headers(record.headers, column),
        _ => None,
    };
    value.map_or(Ok(()), |value| column.push(value))
}

/// A list of name and value keeps every header. A map or a JSON object keeps the last of each name.
fn write_headers(headers: &dyn Headers, column: &mut ColumnBuilder) -> Decoded {
    let push_pair = |pair: &mut [ColumnBuilder], (name, value): kafka_import_base::Header| -> Decoded {
        pair[0].push(if *pair[0].ty() == ColumnType::Blob {
            Scalar::Bytes(name)
        } else {
            Scalar::Text(utf8(name)?)
        })?;
        value.map_or(Ok(()), |value| pair[1].push(header_value(value, pair[1].ty())))?;
        pair[1].fill_to(pair[0].rows());
        Ok(())
    };
    let last_of_each = || {
        let last: std::collections::HashMap<_, _> = headers.iter().map(|(name, _)| name).zip(0..).collect();
        headers.iter().zip(0usize..).filter(move |((name, _), place)| last[name] == *place).map(|(header, _)| header)
    };
    let binary = column.binary();
    match column.ty() {
        ColumnType::List { item, .. } if matches!(&**item, ColumnType::Struct(fields) if fields.len() == 2) => {
            for header in headers.iter() {
                let entry = &mut column.children()[0];
                push_pair(entry.children(), header)?;
                entry.end_struct()?;
            }
            column.end_repeated()
        }
        ColumnType::Map { .. } => {
            last_of_each().try_for_each(|header| push_pair(column.children(), header))?;
            column.end_repeated()
        }
        ty if ty.holds_documents() => column.push_written(|out| {
            out.push(b'{');
            for (name, value) in last_of_each() {
                write_json_string(utf8(name)?, out);
                out.push(b':');
                match value {
                    Some(value) => JsonText(out, binary).take(Scalar::Bytes(value))?,
                    None => out.extend_from_slice(b"null"),
                }
                out.push(b',');
            }
            close_json(out, b'}');
            Ok(())
        }),
        _ => Err(column.refuse("a list of headers")),
    }
}

/// Headers have no types, and producers write their numbers and times as text.
fn header_value<'a>(bytes: &'a [u8], column: &ColumnType) -> Scalar<'a> {
    if column.is_number() || column.is_time() { Scalar::text_or_bytes(bytes) } else { Scalar::Bytes(bytes) }
}
