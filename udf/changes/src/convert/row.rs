//! A change's images into its table's columns.

use std::collections::HashMap;
use std::sync::Arc;

use kafka_import_base::{ColumnType, Error, Result, Scratch, excerpt};
use kafka_import_codec::{
    ColumnBuilder, Decoded, Fault, Field, Fields, OriginColumn, Scalar, Value, bytes_of, parse_json_tree,
};

use super::{Conversion, Pending};
use crate::cell::{self, Style};
use crate::change::{Change, Operation};
use crate::convert::key::{Given, KeyFinder};
use crate::entry::Flag;
use crate::layout::{Backfill, Encoded, Formats, Layout, RowFormat};
use crate::options::{Mode, Options};
use crate::row_set::{Cell, Part, RowSet};
use crate::stamp::Stamp;
use crate::vendors::{DOCUMENT, members};

pub(super) struct RowWriter<'a> {
    layout: &'a Layout,
    options: &'a Options,
    builders: Vec<ColumnBuilder>,
    rows: usize,
    places: HashMap<String, usize>,
    /// The field that was last seen at each place of an image, and its column.
    recent: Vec<(String, Option<usize>)>,
    origin: Vec<(usize, OriginColumn)>,
}

impl<'a> RowWriter<'a> {
    pub(super) fn new(layout: &'a Layout, conversion: &Conversion<'a>) -> Self {
        let columns = || layout.columns.iter().enumerate();
        let data = columns().filter(|(_, column)| OriginColumn::named(&column.name).is_none());
        Self {
            layout,
            options: conversion.options,
            builders: columns()
                .map(|(_, column)| ColumnBuilder::new(&column.name, &column.ty, &conversion.times))
                .collect(),
            rows: 0,
            places: data.map(|(place, column)| (column.name.to_ascii_lowercase(), place)).collect(),
            recent: Vec::new(),
            origin: columns().filter_map(|(place, column)| Some((place, OriginColumn::named(&column.name)?))).collect(),
        }
    }

    /// Takes the keys and the rows that were written, if there are any.
    pub(super) fn encode(&mut self, formats: &Formats) -> Result<Option<(Encoded, Encoded)>> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(None);
        }
        let arrays = formats.row.finish(&mut self.builders)?;
        let keys: Vec<_> = self.layout.key.iter().map(|&place| arrays[place].clone()).collect();
        Ok(Some((formats.key.encode(&keys)?, formats.row.encode(&arrays)?)))
    }

    pub(super) fn fill(&mut self, entry: &mut Pending, change: &Change, origin: [Scalar; 3]) -> Decoded {
        let (keeps_history, is_bag) = (self.options.mode == Mode::History, self.layout.is_bag);
        let (operation, stamp) = (change.operation, entry.head.stamp);
        let image = if operation.writes_row() { change.after.as_ref() } else { change.before.as_ref() };
        if image.is_none() && operation.writes_row() && !change.traits.lacks_row {
            return Err(Fault::new(format!("the {} has no after image", operation.name())));
        }
        if is_bag && change.before.is_none() && matches!(operation, Operation::Update | Operation::Delete) {
            return Err(without_whole_row(self.layout));
        }
        let (finder, style) =
            (KeyFinder { layout: self.layout, options: self.options }, Style::of(change, self.options));
        let key = if is_bag { Vec::new() } else { finder.key(change, image)? };
        let mut unsent = String::new();
        entry.row = Some(self.row(|writer| {
            writer.push_key(&key, style)?;
            for (place, column) in &writer.origin {
                writer.builders[*place].push(origin[*column as usize])?;
            }
            let Some(image) = image.filter(|_| operation.writes_row() || keeps_history || is_bag) else {
                return Ok(());
            };
            writer.push_image(image, Some(change), style, &mut unsent)?;
            writer.push_spare(change, &stamp, style)?;
            if operation.writes_row() {
                entry.head.flags.set(Flag::MayBeHalf, writer.is_short_insert(change, image));
                writer.end_after_image(change, &mut unsent)?;
            }
            Ok(())
        })?);
        if !unsent.is_empty() && is_bag {
            return Err(without_whole_row(self.layout));
        } else if !unsent.is_empty() && operation.writes_row() {
            entry.details().unsent = unsent;
        }

        if let (Operation::Update, Some(before)) = (operation, &change.before) {
            let old = |place: usize| finder.find(before, place).unwrap_or(key[place]);
            let is_whole = keeps_history || is_bag;
            if is_whole || (0..key.len()).any(|place| old(place).0 != key[place].0) {
                entry.other_row = Some(self.row(|writer| {
                    writer.push_key(&Vec::from_iter((0..key.len()).map(old)), style)?;
                    if is_whole {
                        writer.push_image(before, None, style, &mut String::new())?;
                    }
                    if is_bag { writer.push_spare(change, &stamp, style) } else { Ok(()) }
                })?);
            }
        } else if let (false, Some(other)) = (keeps_history || is_bag, &change.other_key) {
            // Without it the halves are still a delete and an insert, and one that lacks a value is a bad record.
            let other: Option<Vec<_>> = (0..key.len()).map(|place| finder.find(other, place)).collect();
            entry.other_row = other.and_then(|other| self.row(|writer| writer.push_key(&other, style)).ok());
        }
        Ok(())
    }

    /// Adds the row that `push` writes, or nothing of it.
    fn row(&mut self, push: impl FnOnce(&mut Self) -> Decoded) -> Decoded<usize> {
        let row = self.rows;
        if let Err(fault) = push(self) {
            self.builders.iter_mut().for_each(|column| column.truncate(row));
            return Err(fault);
        }
        self.rows += 1;
        self.builders.iter_mut().for_each(|column| column.fill_to(row + 1));
        Ok(row)
    }

    fn lacks_value(&self, place: usize) -> bool {
        self.builders[place].rows() == self.rows
    }

    fn push_key(&mut self, key: &[Given], style: Style) -> Decoded {
        self.layout.key.iter().zip(key).try_for_each(|(&place, &(value, is_declared))| {
            let column = &mut self.builders[place];
            cell::push(column, value, Style { is_declared, ..style }).map_err(|fault| fault.in_field(column.name()))
        })
    }

    /// Fills the columns that have no value yet. `change` is given where the image is its own.
    fn push_image(&mut self, image: &Fields, change: Option<&Change>, style: Style, unsent: &mut String) -> Decoded {
        let doubtful =
            change.filter(|change| change.traits.has_doubtful_nulls && change.operation == Operation::Update);
        for (index, field) in image.0.iter().enumerate() {
            let Some(place) = self.place(index, &field.name) else { continue };
            if !self.lacks_value(place) {
                if self.layout.key.contains(&place) && !self.layout.is_bag {
                    continue;
                }
                return Err(Fault::new(format!("it has two fields for column \"{}\"", self.builders[place].name())));
            }
            self.push_field(place, field, style)?;
            let is_unsent = match (&field.value, doubtful) {
                (Value::Null, Some(change)) => self.is_unchanged(field, change)?,
                (value, _) => matches!(value, Value::Unsent),
            };
            if is_unsent {
                mark(unsent, place, self.builders.len());
            }
        }
        Ok(())
    }

    #[inline]
    fn push_field(&mut self, place: usize, field: &Field, style: Style) -> Decoded {
        let column = &mut self.builders[place];
        let is_float = || field.declared.is_some_and(|declared| declared.ty == ColumnType::Float);
        // The source widened the bits of its floats, not their digits.
        if self.layout.widened_floats.contains(&place)
            && is_float()
            && let Some(float) = field.value.clone().into_text().and_then(|digits| digits.parse::<f32>().ok())
        {
            return column.push(Scalar::Double(float.into()));
        }
        let style = Style { is_declared: field.declared.is_some(), ..style };
        cell::push(column, &field.value, style).map_err(|fault| fault.in_field(&field.name))
    }

    /// A column whose old value was logged has been set to NULL. Any other was not sent, or was NULL already.
    fn is_unchanged(&self, null: &Field, change: &Change) -> Decoded<bool> {
        match &change.before {
            Some(before) => Ok(!self.layout.is_bag && !before.get(&null.name).is_given()),
            None if self.options.mode == Mode::History => Ok(false),
            None => Err(Fault::fatal(
                Error::new(format!(
                    "an update of {} has null for \"{}\", which may mean NULL or that it was not sent",
                    self.layout.shown,
                    excerpt(&null.name)
                ))
                .hint(
                    "If the source sends all columns, set NULL_IN_UPDATE = 'null'. If it sends only those that changed, \
                     set 'keep', which misses updates to NULL.",
                ),
            )),
        }
    }

    /// Fills columns that the image lacks: from fields that may be the product's own, and with the defaults of columns
    /// that were added later.
    fn push_spare(&mut self, change: &Change, stamp: &Stamp, style: Style) -> Decoded {
        self.push_matching(&change.spare, style)?;
        let document =
            change.after.as_ref().filter(|_| change.traits.has_document).and_then(|row| row.get(DOCUMENT).text());
        if let Some(document) = document.filter(|_| (0..self.builders.len()).any(|place| self.lacks_value(place))) {
            self.push_matching(&members(document)?, Style { is_debezium: false, ..style })?;
        }
        for Backfill { column, default, added } in &self.layout.backfills {
            if self.lacks_value(*column) && !omits_unchanged(change) && stamp.order(added).is_le() {
                push_default(&mut self.builders[*column], default, style)?;
            }
        }
        Ok(())
    }

    fn push_matching(&mut self, fields: &Fields, style: Style) -> Decoded {
        for field in &fields.0 {
            if let Some(&place) =
                self.places.get(&field.name.to_ascii_lowercase()).filter(|&&place| self.lacks_value(place))
            {
                self.push_field(place, field, style)?;
            }
        }
        Ok(())
    }

    fn is_short_insert(&self, change: &Change, image: &Fields) -> bool {
        let is_doubtful = change.traits.has_doubtful_nulls || self.options.keeps_nulls == Some(true);
        change.traits.splits_key_change
            && change.operation == Operation::Insert
            && self.options.keeps_nulls != Some(false)
            && (self.layout.fed.iter().any(|&place| self.lacks_value(place))
                || image
                    .0
                    .iter()
                    .any(|field| field.value == Value::Unsent || is_doubtful && field.value == Value::Null))
    }

    fn end_after_image(&self, change: &Change, unsent: &mut String) -> Decoded {
        let width = self.builders.len();
        if change.traits.splits_key_change && change.operation != Operation::Update {
            unsent.clear();
        }
        if omits_unchanged(change) && !self.layout.is_bag {
            (0..width).filter(|&place| self.lacks_value(place)).for_each(|place| mark(unsent, place, width));
        }
        let required = self.layout.columns.iter().enumerate().filter(|(_, column)| !column.nullable);
        for (place, column) in required.filter(|_| self.options.mode == Mode::Replica) {
            if (self.lacks_value(place) || self.builders[place].last_is_null())
                && unsent.get(place..=place) != Some("1")
            {
                let fault = Fault::new(format!("column \"{}\" is NOT NULL, and the change has no value", column.name));
                return Err(fault.in_field(&column.name));
            }
        }
        Ok(())
    }

    fn place(&mut self, index: usize, name: &str) -> Option<usize> {
        if let Some((_, place)) = self.recent.get(index).filter(|(known, _)| known == name) {
            return *place;
        }
        let place = self.places.get(&name.to_ascii_lowercase()).copied();
        self.recent.truncate(index);
        self.recent.push((name.to_owned(), place));
        place
    }
}

fn omits_unchanged(change: &Change) -> bool {
    change.traits.omits_unchanged && change.operation == Operation::Update
}

fn mark(unsent: &mut String, place: usize, width: usize) {
    unsent.extend(std::iter::repeat_n('0', width - unsent.len()));
    unsent.replace_range(place..=place, "1");
}

fn without_whole_row(layout: &Layout) -> Fault {
    Fault::new(format!("{} has no key, and the change does not have the whole row that it replaces", layout.shown))
        .hint("Name a key in KEY_COLUMNS, or have the source log whole rows, as with REPLICA IDENTITY FULL.")
}

fn push_default(column: &mut ColumnBuilder, json: &str, style: Style) -> Decoded {
    let value = parse_json_tree(json)?;
    let value = if *column.ty() == ColumnType::Blob { Value::Bytes(bytes_of(value)?) } else { value };
    cell::push(column, &value, Style { is_declared: true, ..style })
}

/// One row with a column `c0`, `c1` and so on for each of the layout's backfills.
pub(crate) fn defaults(layout: &Layout, options: &Options, scratch: &Arc<Scratch>) -> Result<RowSet> {
    let columns: Vec<_> = layout.backfills.iter().map(|backfill| layout.columns[backfill.column].clone()).collect();
    let mut builders = Vec::new();
    for (column, backfill) in columns.iter().zip(&layout.backfills) {
        let mut builder = ColumnBuilder::new(&column.name, &column.ty, &Arc::default());
        push_default(&mut builder, &backfill.default, Style { options, is_declared: true, is_debezium: true })
            .map_err(|fault| {
                Error::new(format!("the source's default for \"{}\" of {} cannot be used", column.name, layout.shown))
                    .detail(&fault.error().fact)
            })?;
        builders.push(builder);
    }
    let format = Arc::new(RowFormat::new(columns)?);
    let mut row_set = RowSet::new(scratch, [Part::Row('c', format.clone())]);
    if !builders.is_empty() {
        row_set.push(0, &[Cell::Row(format.encode(&format.finish(&mut builders)?)?.get(0))])?;
    }
    row_set.flush().map(|()| row_set)
}
