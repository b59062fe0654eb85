//! Puts a record's key, value and metadata together into its rows, or leaves no trace of it.

mod run;

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, UInt32Array, make_array};
use arrow_schema::{ArrowError, DataType};
use arrow_select::take::take;
use kafka_import_base::{Error, Record, Result};

use super::fault::{Decoded, Fault};
use super::layout::{FedColumn, RowLayout, Slot};
use super::limits::{check_value_size, check_was_read};
use super::metadata::write_metadata;
use super::path::{Feed, Side, Unnest};
use super::{ColumnBuilder, Decoder, Format, NewFields, Payload, Row, rescue};

/// Turns records into the rows of a batch, on one thread.
pub struct RowDecoder {
    layout: Arc<RowLayout>,
    /// One for each of the layout's sides.
    decoders: Vec<Box<dyn Decoder>>,
    /// Likewise: the builders that it feeds.
    fed: Vec<Vec<usize>>,
    builders: Vec<ColumnBuilder>,
    /// The bits of a run's offsets, partitions or times.
    cells: Vec<u64>,
    /// The builders that the record's metadata feeds.
    metadata: Vec<(usize, Feed)>,
    /// The columns that are NOT NULL.
    required: Vec<usize>,
    records: usize,
    rows: usize,
    bytes: usize,
    /// The bytes of the record's builders, which `UNNEST` repeats for each item.
    repeated_bytes: usize,
    pub new_fields: NewFields,
    /// How many records lacked the list that `UNNEST` names.
    pub without_list: u64,
}

impl RowDecoder {
    pub fn new(layout: Arc<RowLayout>) -> Self {
        let metadata = layout.columns.iter().filter_map(|(column, slot)| match (&column.feed, slot) {
            (Feed::Field(_) | Feed::Rescue | Feed::Nothing, _) | (_, Slot::Item(_)) => None,
            (feed, Slot::Record(builder)) => Some((*builder, feed.clone())),
        });
        Self {
            decoders: layout
                .sides
                .iter()
                .map(|(_, format, selection)| format.clone().decoder(selection.clone()))
                .collect(),
            fed: layout.sides.iter().map(|(.., selection)| selection.columns()).collect(),
            builders: layout.builders(),
            cells: Vec::new(),
            metadata: metadata.collect(),
            required: (0..layout.columns.len()).filter(|&number| !layout.columns[number].0.column.nullable).collect(),
            records: 0,
            rows: 0,
            bytes: 0,
            repeated_bytes: 0,
            new_fields: NewFields::default(),
            without_list: 0,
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

    /// Adds the record's rows, and says how many. A fault leaves the batch as it was.
    #[inline]
    pub fn push(&mut self, topic: &str, partition: i32, record: &Record) -> Decoded<usize> {
        let written = self.write(topic, partition, record);
        match written {
            Ok(rows) => (self.records, self.rows) = (self.records + 1, self.rows + rows),
            Err(_) => self.builders.iter_mut().for_each(|builder| builder.truncate(self.records)),
        }
        written
    }

    #[inline]
    fn write(&mut self, topic: &str, partition: i32, record: &Record) -> Decoded<usize> {
        let layout = &*self.layout;
        let (columns, new_fields) = (&mut self.builders[..], &mut self.new_fields);
        let mut row = Row { columns, index: self.records, new_fields, conversions: &layout.conversions };
        for ((side, format, _), decoder) in layout.sides.iter().zip(&mut self.decoders) {
            write_side(layout, *side, &**format, &mut **decoder, topic, record, &mut row)?;
        }
        for (column, feed) in &self.metadata {
            write_metadata(feed, topic, partition, record, &mut self.builders[*column])
                .map_err(|fault| fault.under(&feed.to_string()))?;
        }
        let lacks_list =
            layout.unnest.is_some() && self.builders.last().is_some_and(|items| items.rows() == self.records);
        let (records, mut bytes) = (self.records + 1, 0usize);
        for builder in &mut self.builders {
            if builder.rows() != records {
                builder.end_row(records)?;
            }
            bytes = bytes.wrapping_add(builder.bytes());
        }
        if layout.unnest.is_some() {
            return self.end_items(bytes, lacks_list && record.value.is_some());
        }
        self.check_required()?;
        self.bytes = bytes;
        Ok(1)
    }

    #[inline(never)]
    fn end_items(&mut self, built_bytes: usize, lacks_list: bool) -> Decoded<usize> {
        let (items, of_record) = self.builders.split_last_mut().expect("the items have a builder");
        let rows = items.children()[0].rows() - self.rows;
        let repeated_bytes = of_record.iter().map(ColumnBuilder::bytes).sum::<usize>();
        let added = repeated_bytes.saturating_sub(self.repeated_bytes) * rows;
        check_value_size(added)
            .map_err(|fault| fault.hint("The fields beside the list are repeated in each row.").under("value"))?;
        if rows > 0 {
            self.check_required()?;
        }
        self.bytes = self.bytes.max(built_bytes) + added;
        (self.repeated_bytes, self.without_list) = (repeated_bytes, self.without_list + u64::from(lacks_list));
        Ok(rows)
    }

    #[inline]
    fn check_required(&mut self) -> Decoded {
        for &number in &self.required {
            let (FedColumn { column, feed, .. }, slot) = &self.layout.columns[number];
            let first = if matches!(slot, Slot::Item(_)) { self.rows } else { self.records };
            if builder(&mut self.builders, *slot).first_null_since(first).is_some() {
                let fault = Fault::new(format!("it is null or absent, but column \"{}\" is NOT NULL", column.name));
                return Err(fault.under(&feed.to_string()));
            }
        }
        Ok(())
    }

    /// Takes the rows out.
    pub fn finish(&mut self) -> Result<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        let arrays = self.take_arrays();
        self.builders.iter_mut().for_each(|builder| builder.truncate(0));
        (self.records, self.rows, self.bytes, self.repeated_bytes) = (0, 0, 0, 0);
        arrays
            .and_then(|arrays| RecordBatch::try_new_with_options(self.layout.schema.clone(), arrays, &options))
            .map_err(|error| Error::new("the decoded rows do not form a valid batch").detail(error.to_string()))
    }

    fn take_arrays(&mut self) -> Result<Vec<ArrayRef>, ArrowError> {
        let items = self.builders.last().filter(|_| self.layout.unnest.is_some());
        let records = items.map(|items| UInt32Array::from_iter_values(items.records_of_items()));
        let (mut values, mut absences) = (Vec::new(), Vec::new());
        for ((column, slot), field) in self.layout.columns.iter().zip(self.layout.schema.fields()) {
            let for_each_row = |array: ArrayRef| match (slot, &records) {
                (Slot::Record(_), Some(records)) => take(&array, records, None),
                _ => Ok(array),
            };
            let builder = builder(&mut self.builders, *slot);
            if column.has_default {
                absences.push(for_each_row(Arc::new(BooleanArray::new(builder.take_absent(), None)))?);
            }
            values.push(for_each_row(match column.feed {
                Feed::Rescue => rescue::leftovers(&make_array(builder.finish(&DataType::Utf8)?), &self.layout.taken),
                _ => make_array(builder.finish(field.data_type())?),
            })?);
        }
        Ok([values, absences].concat())
    }
}

fn builder(builders: &mut [ColumnBuilder], slot: Slot) -> &mut ColumnBuilder {
    match slot {
        Slot::Record(place) => &mut builders[place],
        Slot::Item(place) => &mut builders.last_mut().expect("the items have a builder").children()[place],
    }
}

#[inline(always)]
fn write_side(
    layout: &RowLayout,
    side: Side,
    format: &dyn Format,
    decoder: &mut dyn Decoder,
    topic: &str,
    record: &Record,
    row: &mut Row,
) -> Decoded {
    let Some(bytes) = (if side == Side::Key { record.key } else { record.value }) else {
        check_was_read(record)?;
        write_null_side(layout, side, row.columns);
        return Ok(());
    };
    let decoded = format.content(bytes).and_then(|bytes| {
        let payload = Payload { side, topic, bytes: &bytes, headers: record.headers };
        if !matches!((side, &layout.unnest), (Side::Value, Some(Unnest::Lines))) {
            return decoder.decode(payload, row);
        }
        let items = row.columns.len() - 1;
        decoder.decode_lines(payload, &mut row.inside(items))?;
        row.columns[items].end_repeated()
    });
    decoded.map_err(|fault| fault.under(side.name()))
}

/// A null key or value is an explicit null for each of its fields, so that no DEFAULT applies.
#[cold]
fn write_null_side(layout: &RowLayout, side: Side, builders: &mut [ColumnBuilder]) {
    for (column, slot) in &layout.columns {
        if let (Feed::Field(path), Slot::Record(place)) = (&column.feed, slot)
            && path.side == side
        {
            builders[*place].push_null();
        }
    }
}
