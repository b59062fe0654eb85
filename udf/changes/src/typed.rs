//! Puts each change's values into its table's columns, and keeps an entry that says what to do with them.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use kafka_import_base::{Column, PartitionId, Record, Result, excerpt, lock};
use kafka_import_codec::{ColumnBuilder, Decoded, Fault, Fields, OriginColumn, Scalar, TimeOptions, Value};

use crate::cell;
use crate::change::{Change, Membership, Operation, Order, Position};
use crate::options::{Mode, Options, Product};
use crate::store::{RowRef, Store};

/// The columns that a table's changes fill.
pub struct Layout {
    pub name: String,
    pub columns: Vec<Column>,
    pub key: Vec<usize>,
    /// Columns of the table that the import leaves alone. A field of such a name is not new.
    pub unlisted: Vec<String>,
    pub store: Mutex<Store>,
}

/// A record, by the place of its partition among those that the import reads.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub part: u32,
    pub offset: i64,
}

/// A change whose values are in its table's [`Store`].
#[derive(Debug, Default)]
pub struct TypedChange {
    pub origin: Origin,
    /// `None` for a record that could not be read, and for a change that only completes its transaction.
    pub table: Option<u32>,
    pub operation: Operation,
    pub order: Order,
    pub position: Position,
    /// Microseconds since the epoch: the source's time, else the record's.
    pub time: Option<i64>,
    pub row: RowRef,
    /// The old key of a row that moves, or the new one if this is the delete; in a history, the before image.
    pub other_row: Option<RowRef>,
    /// The numbers of those rows' keys, once `fold::number_keys` has given them.
    pub key: u32,
    pub other_key: Option<u32>,
    pub details: Option<Box<Details>>,
}

/// What most entries do without.
#[derive(Debug, Default)]
pub struct Details {
    /// For each column; empty if all were sent.
    pub unsent: Vec<bool>,
    pub id: Option<String>,
    pub position_text: Option<String>,
    pub member: Option<Member>,
    pub fault: Option<Fault>,
}

#[derive(Debug)]
pub struct Member {
    pub of: Membership,
    pub source_table: Arc<str>,
    /// The same for a change and its repeats.
    pub identity: u64,
}

impl TypedChange {
    /// Stands for a record that could not be read.
    pub fn bad(origin: Origin, fault: Fault) -> Self {
        Self {
            origin,
            details: Some(Box::new(Details { fault: Some(fault), ..Details::default() })),
            ..Self::default()
        }
    }

    pub fn details_mut(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.details.as_ref()?.fault.as_ref()
    }

    pub fn member(&self) -> Option<&Member> {
        self.details.as_ref()?.member.as_ref()
    }

    pub fn id(&self) -> Option<&str> {
        self.details.as_ref()?.id.as_deref()
    }

    /// For each column, whether the change left it out. Empty if it has all.
    pub fn unsent(&self) -> &[bool] {
        self.details.as_ref().map_or(&[], |details| &details.unsent)
    }

    /// Whether it is a sound change to one row.
    pub fn has_key(&self) -> bool {
        self.table.is_some() && self.operation != Operation::Truncate && self.fault().is_none()
    }
}

/// What is the same for every thread.
pub(crate) struct Conversion<'a> {
    pub options: &'a Options,
    pub times: Arc<TimeOptions>,
    pub layouts: &'a [Layout],
    /// The layout of a source table, if it is wanted.
    pub route: &'a (dyn Fn(&str) -> Option<u32> + Sync),
    pub keeps_transactions: bool,
}

/// What the changes showed besides their values.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    /// For a layout: a source table, and its database.
    pub sources: BTreeSet<(u32, String, Option<String>)>,
    pub new_fields: BTreeSet<(u32, String)>,
    /// Whether some wanted source table has no layout.
    pub lacks_layout: bool,
}

/// One thread's share of the work.
pub(crate) struct ChangeConverter<'a> {
    conversion: &'a Conversion<'a>,
    fillers: HashMap<u32, RowWriter<'a>>,
    last_source: Option<(Arc<str>, Option<String>, Option<u32>)>,
    findings: Findings,
}

impl<'a> ChangeConverter<'a> {
    pub(crate) fn new(conversion: &'a Conversion<'a>) -> Self {
        Self { conversion, fillers: HashMap::new(), last_source: None, findings: Findings::default() }
    }

    pub(crate) fn entry(
        &mut self,
        origin: Origin,
        id: &PartitionId,
        record: &Record,
        mut change: Change,
    ) -> Result<Option<TypedChange>> {
        let table = self.route(&change);
        let mut entry = TypedChange {
            origin,
            table,
            operation: change.operation,
            order: change.order,
            position: change.position,
            time: change.time.or_else(|| record.timestamp?.checked_mul(1000)),
            ..TypedChange::default()
        };
        if let (true, Some(of), Some((name, ..))) =
            (self.conversion.keeps_transactions, change.transaction.take(), &self.last_source)
        {
            let mut hasher = DefaultHasher::new();
            (name, change.position, change.operation, record.key).hash(&mut hasher);
            entry.details_mut().member = Some(Member { of, source_table: name.clone(), identity: hasher.finish() });
        }
        let Some(table) = table else { return Ok(entry.details.is_some().then_some(entry)) };
        if let Some(id) = change.id.take() {
            entry.details_mut().id = Some(id.into_owned());
        }
        if self.conversion.options.mode == Mode::History {
            entry.details_mut().position_text = change.position_text.take().map(Into::into);
        }
        if change.operation != Operation::Truncate {
            let conversion = self.conversion;
            let writer = self
                .fillers
                .entry(table)
                .or_insert_with(|| RowWriter::new(&conversion.layouts[table as usize], conversion));
            writer.make_room()?;
            if let Err(fault) = writer.fill(
                &mut entry,
                &change,
                [Scalar::Text(&id.topic), Scalar::Int(id.partition.into()), Scalar::Int(origin.offset)],
            ) {
                entry.details_mut().fault = Some(fault.under("value"));
            }
        }
        Ok(Some(entry))
    }

    fn route(&mut self, change: &Change) -> Option<u32> {
        match &self.last_source {
            Some((name, database, table))
                if **name == *change.table && database.as_deref() == change.database.as_deref() =>
            {
                *table
            }
            _ => {
                let (table, database) =
                    ((self.conversion.route)(&change.table), change.database.as_deref().map(str::to_owned));
                self.findings.sources.extend(table.map(|table| (table, change.table.to_string(), database.clone())));
                self.findings.lacks_layout |= table.is_none() && self.conversion.options.takes(&change.table);
                self.last_source = Some((change.table.as_ref().into(), database, table));
                table
            }
        }
    }

    pub(crate) fn finish(mut self) -> Result<Findings> {
        for (table, mut writer) in self.fillers {
            writer.flush()?;
            self.findings.new_fields.extend(writer.new_fields.into_iter().map(|name| (table, name)));
        }
        Ok(self.findings)
    }
}

struct RowWriter<'a> {
    layout: &'a Layout,
    options: &'a Options,
    builders: Vec<ColumnBuilder>,
    /// Where the next row goes.
    next: RowRef,
    places: HashMap<String, usize>,
    /// The field that was last seen at each place of an image, and its column.
    recent: Vec<(String, Option<usize>)>,
    origin: Vec<(usize, OriginColumn)>,
    new_fields: BTreeSet<String>,
}

/// A value, and whether a schema gave it its type.
type Given<'v> = (&'v Value<'v>, bool);

impl<'a> RowWriter<'a> {
    fn new(layout: &'a Layout, conversion: &Conversion<'a>) -> Self {
        let columns = || layout.columns.iter().enumerate();
        let is_data = |(_, column): &(usize, &Column)| OriginColumn::named(&column.name).is_none();
        Self {
            layout,
            options: conversion.options,
            builders: columns()
                .map(|(_, column)| ColumnBuilder::new(&column.name, &column.ty, &conversion.times))
                .collect(),
            next: RowRef { batch: lock(&layout.store).reserve(), row: 0 },
            places: columns()
                .filter(is_data)
                .map(|(place, column)| (column.name.to_ascii_lowercase(), place))
                .collect(),
            recent: Vec::new(),
            origin: columns().filter_map(|(place, column)| Some((place, OriginColumn::named(&column.name)?))).collect(),
            new_fields: BTreeSet::new(),
        }
    }

    fn flush(&mut self) -> Result<()> {
        lock(&self.layout.store).fill(self.next.batch, &mut self.builders)
    }

    /// Few large batches, since picking rows costs something for each batch.
    fn make_room(&mut self) -> Result<()> {
        if self.next.row >= 1 << 16 || self.builders.iter().map(ColumnBuilder::bytes).sum::<usize>() >= 64 << 20 {
            self.flush()?;
            self.next = RowRef { batch: lock(&self.layout.store).reserve(), row: 0 };
        }
        Ok(())
    }

    fn fill(&mut self, entry: &mut TypedChange, change: &Change, origin: [Scalar; 3]) -> Decoded {
        let keeps_history = self.options.mode == Mode::History;
        let writes_row = change.operation.writes_row();
        let image = match (writes_row, &change.after) {
            (true, None) => return Err(Fault::new(format!("the {} has no after image", change.operation.name()))),
            (true, after) => after.as_ref(),
            (false, _) => change.before.as_ref(),
        };
        let key = self.key(change, image)?;
        entry.row = self.row(|writer| {
            writer.push_key(&key)?;
            for (place, column) in &writer.origin {
                writer.builders[*place].push(origin[*column as usize])?;
            }
            if let (true, Some(image)) = (writes_row || keeps_history, image) {
                let omits = change.omits_unchanged && change.operation == Operation::Update;
                let unsent = writer.push_image(image, omits, !keeps_history)?;
                if writes_row && !unsent.is_empty() {
                    entry.details_mut().unsent = unsent;
                }
            }
            Ok(())
        })?;

        if let (Operation::Update, Some(before)) = (change.operation, &change.before) {
            let old = |(place, &new): (usize, &Given<'_>)| self.find(before, place).is_some_and(|old| old.0 != new.0);
            if keeps_history || key.iter().enumerate().any(old) {
                let old_key: Vec<_> =
                    (0..key.len()).map(|place| self.find(before, place).unwrap_or(key[place])).collect();
                entry.other_row = Some(self.row(|writer| {
                    writer.push_key(&old_key)?;
                    if keeps_history { writer.push_image(before, false, false).map(drop) } else { Ok(()) }
                })?);
            }
        } else if let (false, Some(other)) = (keeps_history, &change.other_key) {
            // Without it the halves are still a delete and an insert, and one that lacks a value is a bad record.
            let other: Option<Vec<_>> = (0..key.len()).map(|place| self.find(other, place)).collect();
            entry.other_row = other.and_then(|other| self.row(|writer| writer.push_key(&other)).ok());
        }
        Ok(())
    }

    /// Adds the row that `push` writes, or nothing of it.
    fn row(&mut self, push: impl FnOnce(&mut Self) -> Decoded) -> Decoded<RowRef> {
        let row = self.next;
        if let Err(fault) = push(self) {
            self.builders.iter_mut().for_each(|column| column.truncate(row.row as usize));
            return Err(fault);
        }
        self.next.row += 1;
        self.builders.iter_mut().for_each(|column| column.fill_to(row.row as usize + 1));
        Ok(row)
    }

    fn find<'v>(&self, image: &'v Fields<'v>, key_place: usize) -> Option<Given<'v>> {
        let name = &self.layout.columns[self.layout.key[key_place]].name;
        let field = image.0.iter().find(|field| field.name.eq_ignore_ascii_case(name))?;
        field.value.is_given().then_some((&field.value, field.declared.is_some()))
    }

    fn key<'v>(&self, change: &'v Change<'v>, image: Option<&'v Fields<'v>>) -> Decoded<Vec<Given<'v>>> {
        let record_key = match (&change.key, &self.layout.key[..]) {
            (_, []) => {
                return Err(Fault::new(format!(
                    "the change has no usable key: none is known for {}",
                    self.layout.name
                ))
                .hint("Name it in KEY_COLUMNS, or give the table a primary key."));
            }
            (Value::Object(key), _) => Some(key),
            (key, [_]) if key.is_given() && !self.options.product.has_order() => {
                return self.check_agrees(image, 0, key).map(|()| vec![(key, false)]);
            }
            _ => None,
        };
        let value = |place| {
            if let (Product::Upsert, Some(given)) =
                (self.options.product, record_key.and_then(|key| self.find(key, place)))
            {
                return self.check_agrees(image, place, given.0).map(|()| given);
            }
            let found = [image, change.before.as_ref(), record_key]
                .into_iter()
                .flatten()
                .find_map(|image| self.find(image, place));
            found.ok_or_else(|| {
                let name = &self.layout.columns[self.layout.key[place]].name;
                Fault::new(format!("the change has no usable key: \"{name}\" is null or was not sent"))
                    .hint("Check KEY_COLUMNS, and that the source logs those columns.")
            })
        };
        (0..self.layout.key.len()).map(value).collect()
    }

    /// A tombstone has only the record's key, so that must be the row's key in the other records too.
    fn check_agrees(&self, image: Option<&Fields>, key_place: usize, of_record: &Value) -> Decoded {
        let in_value = image.and_then(|image| self.find(image, key_place)?.0.clone().into_text());
        match in_value.zip(of_record.clone().into_text()) {
            Some((in_value, in_key)) if in_value != in_key => Err(Fault::new(format!(
                "it is \"{}\", and the record's key says \"{}\"",
                excerpt(&in_value),
                excerpt(&in_key)
            ))
            .hint("Check RECORD_KEY_FORMAT, or give the record's key a column of its own in KEY_COLUMNS.")
            .in_field(&self.layout.columns[self.layout.key[key_place]].name)),
            _ => Ok(()),
        }
    }

    fn push_key(&mut self, key: &[Given]) -> Decoded {
        self.layout.key.iter().zip(key).try_for_each(|(&place, &(value, is_declared))| {
            let column = &mut self.builders[place];
            cell::push(column, value, is_declared, self.options).map_err(|fault| fault.in_field(column.name()))
        })
    }

    /// Fills the columns that have no value yet, and says which of them were not sent.
    fn push_image(&mut self, image: &Fields, omits_unchanged: bool, checks_nulls: bool) -> Decoded<Vec<bool>> {
        let (row, width) = (self.next.row as usize, self.builders.len());
        let mut unsent = Vec::new();
        let mut mark = |place: usize| {
            unsent.resize(width, false);
            unsent[place] = true;
        };
        for (index, field) in image.0.iter().enumerate() {
            let Some(place) = self.place(index, &field.name) else { continue };
            let column = &mut self.builders[place];
            if column.rows() > row {
                if self.layout.key.contains(&place) {
                    continue;
                }
                return Err(Fault::new(format!("it has two fields for column \"{}\"", column.name())));
            }
            cell::push(column, &field.value, field.declared.is_some(), self.options)
                .map_err(|fault| fault.in_field(&field.name))?;
            if matches!(field.value, Value::Unsent) {
                mark(place);
            }
        }
        if omits_unchanged {
            (0..width).filter(|&place| self.builders[place].rows() == row).for_each(mark);
        }
        for (place, (column, builder)) in self.layout.columns.iter().zip(&self.builders).enumerate() {
            let is_null = || (builder.rows() == row || builder.last_is_null()) && unsent.get(place) != Some(&true);
            if checks_nulls && !column.nullable && is_null() {
                return Err(Fault::new(format!("column \"{}\" is NOT NULL, and the change has no value", column.name))
                    .in_field(&column.name));
            }
        }
        Ok(unsent)
    }

    fn place(&mut self, index: usize, name: &str) -> Option<usize> {
        const MOST_NEW_FIELDS: usize = 100;
        if let Some((_, place)) = self.recent.get(index).filter(|(known, _)| known == name) {
            return *place;
        }
        let place = self.places.get(&name.to_ascii_lowercase()).copied();
        let is_unlisted = || self.layout.unlisted.iter().any(|column| column.eq_ignore_ascii_case(name));
        if place.is_none() && self.new_fields.len() < MOST_NEW_FIELDS && !is_unlisted() {
            self.new_fields.insert(excerpt(name));
        }
        self.recent.truncate(index);
        self.recent.push((name.to_owned(), place));
        place
    }
}
