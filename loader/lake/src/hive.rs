//! Hive partitions: which `name=value` subfolder each row goes to.

use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use arrow_array::types::{self, ArrowPrimitiveType};
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, SchemaRef, TimeUnit};
use kafka_import_base::{Column, ColumnType, Error, Result, arrow_schema, excerpt, nearest};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::batches::{cannot_split, split};

/// Stands for the UTC date of the record's own timestamp.
const RECORD_DATE: &str = "kafka_date";
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const LONGEST_NAME: usize = 255;

pub(crate) struct Partitioner {
    root: PathBuf,
    /// Each level's name, and its column in a batch.
    levels: Vec<(String, usize)>,
    /// The columns that the files hold: readers take the others from the path.
    kept: Vec<usize>,
    columns: Vec<Column>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Value<'a> {
    Null,
    Text(&'a str),
    Number(i128),
    Days(i64),
}

impl Partitioner {
    pub(crate) fn new(root: &Path, partition_by: &[String], columns: &[Column]) -> Result<Self> {
        let (mut levels, mut kept) = (Vec::<(String, usize)>::new(), Vec::from_iter(0..columns.len()));
        let find = |name: &str| columns.iter().position(|column| column.name.eq_ignore_ascii_case(name));
        for wanted in partition_by {
            let (name, place) = match find(wanted).map(|place| (place, &columns[place])) {
                None if wanted.eq_ignore_ascii_case(RECORD_DATE) => (RECORD_DATE.to_owned(), columns.len()),
                None => {
                    let names = columns.iter().map(|column| column.name.as_str()).chain([RECORD_DATE]);
                    return Err(Error::new(format!("there is no column \"{wanted}\" to partition by"))
                        .hint(format!("Did you mean {}?", nearest(wanted, names).unwrap_or_default())));
                }
                Some((place, Column { name, ty: ColumnType::Timestamp { .. }, .. })) => (format!("{name}_date"), place),
                Some((place, column)) => {
                    check_type(column)?;
                    kept.retain(|&other| other != place);
                    (column.name.clone(), place)
                }
            };
            if find(&name).is_some_and(|other| other != place) || levels.iter().any(|(earlier, _)| *earlier == name) {
                return Err(Error::new(format!("--partition-by would give readers two columns called \"{name}\"")));
            }
            if name.starts_with(['_', '.']) || utf8_percent_encode(&name, ESCAPED).to_string() != name {
                return Err(Error::new(format!("readers would not find \"{name}\" in a folder's name")).hint(
                    "Partition by a column whose name starts with a letter, and has only letters, digits and _.",
                ));
            }
            levels.push((name, place));
        }
        if kept.is_empty() {
            return Err(Error::new("--partition-by leaves no column for the files"));
        }
        Ok(Self { root: root.to_owned(), levels, kept, columns: columns.to_vec() })
    }

    /// Whether batches must end in a column of the records' timestamps.
    pub(crate) fn needs_record_time(&self) -> bool {
        self.levels.iter().any(|(_, place)| *place == self.columns.len())
    }

    pub(crate) fn file_schema(&self) -> SchemaRef {
        arrow_schema(self.kept.iter().map(|&place| &self.columns[place]))
    }

    /// Hands `take` each subfolder's rows, with the columns of the files.
    pub(crate) fn split(
        &self,
        batch: &RecordBatch,
        mut take: impl FnMut(PathBuf, RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let levels: Vec<_> = self.levels.iter().map(|(_, place)| values(batch.column(*place))).collect();
        split(batch.project(&self.kept).map_err(cannot_split)?, &levels, |key, first_row, rows| {
            let subfolder = self.levels.iter().zip(key).try_fold(PathBuf::new(), |parent, ((name, _), value)| {
                let folder = self.folder_name(&parent, name, **value);
                folder.map(|folder| parent.join(folder)).map_err(|cause| self.unfit(batch, first_row, name, &cause))
            })?;
            take(subfolder, rows)
        })
    }

    /// A value that has a subfolder under another spelling stays in that one.
    fn folder_name(&self, parent: &Path, name: &str, value: Value) -> Result<String, String> {
        let folder = format!("{name}={}", text(value)?);
        let Value::Text(text) = value else { return Ok(folder) };
        let all_escaped = format!("{name}={}", utf8_percent_encode(text, ESCAPED));
        match text {
            _ if (text.is_empty() || !text.is_ascii()) && self.root.join(parent).join(&all_escaped).is_dir() => {
                Ok(all_escaped)
            }
            "" => Err("it is empty, which Spark cannot read; NULL_TEXT = '' would make it NULL".to_owned()),
            _ if folder.len() > LONGEST_NAME => Err(format!("\"{}\" is too long", excerpt(text))),
            _ => Ok(folder),
        }
    }

    fn unfit(&self, batch: &RecordBatch, row: usize, name: &str, cause: &str) -> Error {
        let place = ["kafka_topic", "kafka_partition", "kafka_offset"].into_iter().filter_map(|name| {
            let column = self.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name))?;
            text(values(batch.column(column))[row]).ok()
        });
        let place = place.collect::<Vec<_>>().join(":");
        Error::new(format!("the {name} of the record at {place} cannot be a folder's name: {cause}"))
            .hint(format!("To set this record aside, add {place} to SKIP_OFFSETS."))
    }
}

fn check_type(Column { name, ty, .. }: &Column) -> Result<()> {
    use ColumnType::*;
    if matches!(ty, Text | Enum(_) | Integer { .. } | Boolean | Date) {
        return Ok(());
    }
    Err(Error::new(format!("cannot partition by column \"{name}\", which is {ty}"))
        .hint("It must be text, an integer, a boolean, a date or a timestamp."))
}

fn values(array: &dyn Array) -> Vec<Value<'_>> {
    fn each<T: ArrowPrimitiveType>(array: &dyn Array, make: impl Fn(T::Native) -> Value<'static>) -> Vec<Value<'_>> {
        array.as_primitive::<T>().iter().map(|value| value.map_or(Value::Null, &make)).collect()
    }
    fn number(value: impl Into<i128>) -> Value<'static> {
        Value::Number(value.into())
    }
    let days = |ticks_a_second: i64| move |ticks: i64| Value::Days(ticks.div_euclid(86_400 * ticks_a_second));
    let flag = |flag| Value::Text(if flag { "true" } else { "false" });
    match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().iter().map(|text| text.map_or(Value::Null, Value::Text)).collect(),
        DataType::Boolean => array.as_boolean().iter().map(|value| value.map_or(Value::Null, flag)).collect(),
        DataType::Int8 => each::<types::Int8Type>(array, number),
        DataType::Int16 => each::<types::Int16Type>(array, number),
        DataType::Int32 => each::<types::Int32Type>(array, number),
        DataType::Int64 => each::<types::Int64Type>(array, number),
        DataType::UInt8 => each::<types::UInt8Type>(array, number),
        DataType::UInt16 => each::<types::UInt16Type>(array, number),
        DataType::UInt32 => each::<types::UInt32Type>(array, number),
        DataType::UInt64 => each::<types::UInt64Type>(array, number),
        DataType::Date32 => each::<types::Date32Type>(array, |days| Value::Days(days.into())),
        DataType::Timestamp(TimeUnit::Millisecond, _) => each::<types::TimestampMillisecondType>(array, days(1_000)),
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            each::<types::TimestampMicrosecondType>(array, days(1_000_000))
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            each::<types::TimestampNanosecondType>(array, days(1_000_000_000))
        }
        // Only an offset column that was declared with an odd type, for an error's text.
        _ => vec![Value::Text("?"); array.len()],
    }
}

fn text(value: Value) -> Result<String, String> {
    Ok(match value {
        Value::Null => NULL.to_owned(),
        Value::Text(NULL) => return Err(format!("readers take {NULL} for NULL")),
        // DuckDB takes this word for NULL too, unless it is escaped.
        Value::Text(word) if word.eq_ignore_ascii_case("null") => format!("%{:X}{}", word.as_bytes()[0], &word[1..]),
        // Spark takes each escaped byte for a character, so only ASCII can be escaped.
        Value::Text(text) => text
            .split_inclusive(|_| true)
            .map(|one| match one.is_ascii() {
                true => utf8_percent_encode(one, ESCAPED).to_string(),
                false => one.to_owned(),
            })
            .collect(),
        Value::Number(number) => number.to_string(),
        Value::Days(days) => {
            let date =
                jiff::Span::new().try_days(days).and_then(|days| jiff::civil::date(1970, 1, 1).checked_add(days));
            date.ok().filter(|date| date.year() > 0).ok_or("its year is not from 1 to 9999")?.to_string()
        }
    })
}
