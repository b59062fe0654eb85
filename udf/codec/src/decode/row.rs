//! Puts a record's key, value and metadata together into a row, or leaves no trace of it.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions, make_array};
use arrow_schema::{Schema, SchemaRef};
use kafka_import_base::{Column, ColumnType, Error, Headers, Record, Result, TimeUnit};

use super::fault::{Decoded, Fault};
use super::limits::MAX_RECORD_BYTES;
use super::path::{Feed, FieldPath, Side};
use super::scalar::{Scalar, utf8, write_json_string};
use super::selection::{FieldHistory, Selection};
use super::{ColumnBuilder, Decoder, Format, NewFields, Payload, Row, TimeOptions};

/// Everything that decides a row, shared by all workers.
pub struct RowLayout {
    columns: Vec<(Column, Feed)>,
    schema: SchemaRef,
    sides: Vec<(Side, Arc<dyn Format>, Arc<Selection>)>,
    times: Arc<TimeOptions>,
}

impl RowLayout {
    /// A side that feeds no column is not decoded.
    pub fn new(
        columns: Vec<(Column, Feed)>,
        formats: &[(Side, Arc<dyn Format>)],
        wildcards: &[FieldPath],
        history: &FieldHistory,
        times: TimeOptions,
    ) -> Self {
        let sides = formats.iter().filter_map(|(side, format)| {
            let paths = columns.iter().enumerate().filter_map(|(index, (column, feed))| match feed {
                Feed::Field(path) => Some((path, index, &column.ty)),
                _ => None,
            });
            let selection = Selection::new(*side, paths, wildcards, history);
            (!selection.is_empty()).then(|| (*side, format.clone(), Arc::new(selection)))
        });
        let sides = sides.collect();
        let fields: Vec<_> = columns.iter().map(|(column, _)| column.ty.arrow_field(&column.name)).collect();
        Self { columns, schema: Arc::new(Schema::new(fields)), sides, times: Arc::new(times) }
    }
}

/// Turns records into the rows of a batch, on one thread.
pub struct RowDecoder {
    layout: Arc<RowLayout>,
    decoders: Vec<(Side, Box<dyn Decoder>)>,
    builders: Vec<ColumnBuilder>,
    /// The columns that the record's metadata feeds.
    metadata: Vec<(usize, Feed)>,
    required: Vec<usize>,
    rows: usize,
    bytes: usize,
    pub new_fields: NewFields,
}

impl RowDecoder {
    pub fn new(layout: Arc<RowLayout>) -> Self {
        let columns = || layout.columns.iter().enumerate();
        let decoder = |(side, format, selection): &(Side, Arc<dyn Format>, Arc<Selection>)| {
            (*side, format.clone().decoder(selection.clone()))
        };
        Self {
            decoders: layout.sides.iter().map(decoder).collect(),
            builders: columns().map(|(_, (to, _))| ColumnBuilder::new(&to.name, &to.ty, &layout.times)).collect(),
            metadata: columns()
                .filter(|(_, (_, feed))| !matches!(feed, Feed::Field(_) | Feed::Nothing))
                .map(|(index, (_, feed))| (index, feed.clone()))
                .collect(),
            required: columns().filter(|(_, (column, _))| !column.nullable).map(|(index, _)| index).collect(),
            rows: 0,
            bytes: 0,
            new_fields: NewFields::default(),
            layout,
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// About how much memory the rows take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Adds the record's row. A fault leaves the batch as it was.
    #[inline]
    pub fn push(&mut self, topic: &str, partition: i32, record: &Record) -> Decoded {
        let written = self.write(topic, partition, record);
        match written {
            Ok(()) => self.rows += 1,
            Err(_) => self.builders.iter_mut().for_each(|builder| builder.truncate(self.rows)),
        }
        written
    }

    #[inline]
    fn write(&mut self, topic: &str, partition: i32, record: &Record) -> Decoded {
        let mut row = Row { columns: &mut self.builders, index: self.rows, new_fields: &mut self.new_fields };
        for (side, decoder) in &mut self.decoders {
            let Some(bytes) = (if *side == Side::Key { record.key } else { record.value }) else { continue };
            let decoded = match bytes.len() {
                ..=MAX_RECORD_BYTES => {
                    decoder.decode(Payload { side: *side, topic, bytes, headers: record.headers }, &mut row)
                }
                _ => Err(Fault::new(format!("it is larger than {} MiB", MAX_RECORD_BYTES >> 20))),
            };
            decoded.map_err(|fault| fault.under(side.name()))?;
        }
        for (column, feed) in &self.metadata {
            let builder = &mut self.builders[*column];
            match feed {
                Feed::Partition => builder.push(Scalar::Int(partition.into())),
                Feed::Offset => builder.push(Scalar::Int(record.offset)),
                _ => write_metadata(feed, topic, record, builder),
            }
            .map_err(|fault| fault.under(&feed.to_string()))?;
        }
        let (rows, mut bytes) = (self.rows + 1, 0usize);
        for builder in &mut self.builders {
            if builder.rows() != rows {
                fill_in(builder, rows)?;
            }
            bytes = bytes.wrapping_add(builder.bytes());
        }
        self.bytes = bytes;
        match self.required.iter().find(|&&column| self.builders[column].last_is_null()) {
            Some(&column) => {
                let (column, feed) = &self.layout.columns[column];
                Err(Fault::new(format!("it is null or absent, but column \"{}\" is NOT NULL", column.name))
                    .under(&feed.to_string()))
            }
            None => Ok(()),
        }
    }

    /// Takes the rows out.
    pub fn finish(&mut self) -> Result<RecordBatch> {
        let schema = &self.layout.schema;
        let options = RecordBatchOptions::new().with_row_count(Some(std::mem::take(&mut self.rows)));
        self.bytes = 0;
        let arrays = self.builders.iter_mut().zip(schema.fields());
        arrays
            .map(|(builder, field)| builder.finish(field.data_type()).map(make_array))
            .collect::<Result<Vec<_>, _>>()
            .and_then(|arrays| RecordBatch::try_new_with_options(schema.clone(), arrays, &options))
            .map_err(|error| Error::new("the decoded rows do not form a valid batch").detail(error.to_string()))
    }
}

#[inline(never)]
fn fill_in(column: &mut ColumnBuilder, rows: usize) -> Decoded {
    if column.rows() > rows {
        return Err(Fault::new(format!("two parts of the record both match column \"{}\"", column.name())));
    }
    column.fill_to(rows);
    Ok(())
}

#[inline(never)]
fn write_metadata(feed: &Feed, topic: &str, record: &Record, column: &mut ColumnBuilder) -> Decoded {
    let value = match feed {
        Feed::Topic => Some(Scalar::Text(topic)),
        Feed::Timestamp => {
            record.timestamp.map(|ticks| Scalar::Timestamp { ticks, unit: TimeUnit::Milli, zoned: true })
        }
        Feed::Header(name) => record.headers.last(name).map(Scalar::Bytes),
        Feed::Headers => return write_headers(record.headers, column),
        _ => None,
    };
    value.map_or(Ok(()), |value| column.push(value))
}

/// A list of name and value keeps every header. A map or a JSON object keeps the last of each name.
fn write_headers(headers: &dyn Headers, column: &mut ColumnBuilder) -> Decoded {
    let push_pair = |pair: &mut [ColumnBuilder], (name, value): kafka_import_base::Header| -> Decoded {
        pair[0].push(Scalar::Bytes(name))?;
        value.map_or(Ok(()), |value| pair[1].push(Scalar::Bytes(value)))?;
        pair[1].fill_to(pair[0].rows());
        Ok(())
    };
    let last_of_each = || {
        let last: std::collections::HashMap<_, _> = headers.iter().map(|(name, _)| name).zip(0..).collect();
        headers.iter().zip(0usize..).filter(move |((name, _), place)| last[name] == *place).map(|(header, _)| header)
    };
    match column.ty() {
        ColumnType::List { item, .. } if matches!(&**item, ColumnType::Struct(fields) if fields.len() == 2) => {
            for header in headers.iter() {
                let entry = &mut column.children()[0];
                push_pair(entry.children(), header)?;
                entry.end_struct();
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
                    Some(value) => Scalar::Bytes(value).write_json(out)?,
                    None => out.extend_from_slice(b"null"),
                }
                out.push(b',');
            }
            super::scalar::close_json(out, b'}');
            Ok(())
        }),
        _ => Err(column.refuse("a list of headers")),
    }
}
