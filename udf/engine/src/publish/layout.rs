//! Which columns make which parts of which records.

use std::sync::Arc;

use kafka_import_base::{Column, ColumnType, Error, Result, excerpt, nearest};
use kafka_import_codec::{Part, Side, Writer};
use kafka_import_request::{Key, column_names, key};

use super::request::{Publish, SEQUENCE, one_column};
use super::writers::{format, writer};
use super::{ROWS, TRANSACTIONS};

/// The columns of the query for a change stream, with a row for each change. Each struct that is not NULL is sent.
pub const CHANGE_COLUMNS: [&str; 9] =
    [SEQUENCE, "may_commit", "transaction_key", "begin", "end", "old_key", "removal", "key", "change"];

/// How a row becomes records.
#[derive(Default)]
pub struct Layout {
    pub(super) emitters: Vec<Emitter>,
    pub(super) headers: Vec<Part>,
    pub(super) timestamp: Option<Part>,
    pub(super) tombstone: Option<usize>,
    pub(super) cursor: Option<usize>,
    /// A BOOLEAN that says whether a step may end after the row.
    pub(super) may_commit: Option<usize>,
    pub(super) most_bytes: usize,
}

/// One record that a row may give.
pub(super) struct Emitter {
    pub topic: usize,
    /// There is no record where this column is NULL.
    pub when: Option<usize>,
    pub key: Option<Source>,
    pub value: Option<Source>,
}

/// A writer, and the struct column that it writes; `None` for the row itself.
pub(super) type Source = (Arc<Writer>, Option<usize>);

impl Layout {
    /// `batch_bytes` is the most that the topic takes at once.
    pub(super) fn new(request: &Publish, columns: &[Column], batch_bytes: usize) -> Result<Self> {
        /// A batch's and a record's own fields.
        const FRAMING_BYTES: usize = 100;
        let row = Part::of_row(columns);
        let (cursor, most_bytes) = (cursor_place(request, columns)?, batch_bytes.saturating_sub(FRAMING_BYTES));
        let bare = Self { cursor, most_bytes, ..Self::default() };
        match &request.transaction_topic {
            Some(topic) => bare.of_changes(request, topic, &row),
            None => bare.of_rows(request, columns, &row),
        }
    }

    /// For rows that are only a cursor's value, and give no record.
    pub(super) fn of_cursor() -> Self {
        Self { cursor: Some(0), ..Self::default() }
    }

    fn of_rows(self, request: &Publish, columns: &[Column], row: &Part) -> Result<Self> {
        let places = |key| {
            column_names(&request.properties, key)?
                .iter()
                .map(|name| find(columns, key, name))
                .collect::<Result<Vec<_>>>()
        };
        let typed = |key, fits: fn(&ColumnType) -> bool, wanted| {
            one_column(&request.properties, key)?.map(|name| find_typed(columns, key, &name, fits, wanted)).transpose()
        };
        let is_time = |ty: &ColumnType| matches!(ty, ColumnType::Timestamp { .. } | &ColumnType::BIGINT);
        let timestamp = typed(key::TIMESTAMP_COLUMN, is_time, "a timestamp, or a BIGINT of milliseconds")?;
        let tombstone = typed(key::TOMBSTONE_COLUMN, |ty| *ty == ColumnType::Boolean, "a BOOLEAN")?;
        let (keys, headers, mut values) =
            (places(key::KEY_COLUMNS)?, places(key::HEADER_COLUMNS)?, places(key::VALUE_COLUMNS)?);
        if values.is_empty() {
            values.extend((0..columns.len()).filter(|place| !headers.contains(place) && tombstone != Some(*place)));
            // A format of one column takes the one that has no other use.
            if !matches!(format(request, Side::Value), "json" | "avro" | "connect-json" | "csv") && values.len() > 1 {
                values.retain(|place| !keys.contains(place) && ![timestamp, self.cursor].contains(&Some(*place)));
            }
        }
        if values.is_empty() {
            return Err(Error::new("no column is left for the records' values").hint("Name some in VALUE_COLUMNS."));
        }
        let source = |side, name, places: &[usize]| {
            Ok::<_, Error>((Arc::new(writer(request, &request.topic, side, name, row.with_only(places))?), None))
        };
        let key = (!keys.is_empty()).then(|| source(Side::Key, "Key", &keys)).transpose()?;
        let emitters =
            vec![Emitter { topic: ROWS, when: None, key, value: Some(source(Side::Value, "Value", &values)?) }];
        let part = |place: usize| row.parts[place].clone();
        Ok(Self {
            emitters,
            headers: headers.into_iter().map(part).collect(),
            timestamp: timestamp.map(part),
            tombstone,
            ..self
        })
    }

    fn of_changes(self, request: &Publish, transaction_topic: &str, row: &Part) -> Result<Self> {
        if !matches!(format(request, Side::Value), "json" | "avro" | "connect-json") {
            return Err(Error::new("a change stream is written as json, connect-json or avro")
                .hint("Check RECORD_VALUE_FORMAT."));
        }
        let [_, may_commit, transaction_key, begin, end, old_key, removal, key, change] =
            std::array::from_fn(|place| place);
        let make = |topic, side, name, place: usize| {
            writer(request, topic, side, name, row.parts[place].clone()).map(Arc::new)
        };
        let (keys, envelopes) =
            (make(&request.topic, Side::Key, "Key", key)?, make(&request.topic, Side::Value, "Envelope", change)?);
        let ids = make(transaction_topic, Side::Key, "TransactionMetadataKey", transaction_key)?;
        let marks = make(transaction_topic, Side::Value, "TransactionMetadataValue", end)?;
        let of = |writer: &Arc<Writer>, place| Some((writer.clone(), Some(place)));
        let mark = |place| Emitter {
            topic: TRANSACTIONS,
            when: Some(place),
            key: of(&ids, transaction_key),
            value: of(&marks, place),
        };
        let emitters = vec![
            mark(begin),
            Emitter { topic: ROWS, when: Some(removal), key: of(&keys, old_key), value: of(&envelopes, removal) },
            Emitter { topic: ROWS, when: Some(removal), key: of(&keys, old_key), value: None },
            Emitter { topic: ROWS, when: Some(change), key: of(&keys, key), value: of(&envelopes, change) },
            mark(end),
        ];
        Ok(Self { emitters, may_commit: Some(may_commit), ..self })
    }
}

/// Text is left out, since a collation can make two values equal whose bytes differ.
pub(super) fn cursor_place(request: &Publish, columns: &[Column]) -> Result<Option<usize>> {
    let fits = |ty: &ColumnType| match ty {
        ColumnType::Integer { bytes: 16, signed } => *signed,
        _ => ty.is_exact_number() || matches!(ty, ColumnType::Date | ColumnType::Timestamp { .. }),
    };
    let find =
        |name| find_typed(columns, key::CURSOR_COLUMN, name, fits, "an integer, a decimal, a date or a timestamp");
    request.cursor_column.as_deref().map(find).transpose()
}

/// The place of the column that the property `key` names.
pub fn find_column<'a>(names: impl Iterator<Item = &'a str> + Clone, key: Key, name: &str) -> Result<usize> {
    names.clone().position(|known| known.eq_ignore_ascii_case(name)).ok_or_else(|| Error {
        hint: nearest(name, names).map(|meant| format!("Did you mean {meant}?")),
        ..Error::new(format!("{key} names \"{}\", and there is no such column", excerpt(name)))
    })
}

fn find(columns: &[Column], key: Key, name: &str) -> Result<usize> {
    find_column(columns.iter().map(|column| &*column.name), key, name)
}

fn find_typed(columns: &[Column], key: Key, name: &str, fits: fn(&ColumnType) -> bool, wanted: &str) -> Result<usize> {
    let place = find(columns, key, name)?;
    let Column { name, ty, .. } = &columns[place];
    fits(ty).then_some(place).ok_or_else(|| {
        Error::new(format!("{key} names \"{name}\", which is {ty}")).hint(format!("It must be {wanted}."))
    })
}
