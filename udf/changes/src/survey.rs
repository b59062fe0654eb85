//! The tables, columns and keys that a stream's changes speak of, and when each of them came and went.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kafka_import_base::{ColumnType, Error, Result};
use kafka_import_codec::{Field, Fields, Scalar, Value};
use serde::{Deserialize, Serialize};

use crate::change::{Change, Operation};
use crate::stamp::{Moment, Stamp};

/// Past these, the names are data rather than a schema.
const MOST_TABLES: usize = 10_000;
const MOST_COLUMNS: usize = 2_000;
const MOST_VERSIONS: usize = 16;

/// What a key without fields is called.
pub const WHOLE_KEY: &str = "key";

/// The source tables that some changes belong to.
#[derive(Debug, Default)]
pub struct Survey {
    /// By name.
    pub tables: BTreeMap<String, SourceTable>,
    /// Those that only a tombstone or DDL names.
    pub mentioned: BTreeSet<String>,
}

/// What a source table's changes have shown.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct SourceTable {
    pub columns: Vec<SourceColumn>,
    #[serde(skip)]
    places: HashMap<String, usize>,
    /// The keys that the stream has named, oldest first.
    pub keys: Vec<StreamKey>,
    /// Of its changes that have an image.
    pub last_at: Option<Moment>,
    #[serde(skip)]
    pub databases: BTreeSet<Option<String>>,
    /// Whether some change had every column.
    #[serde(skip)]
    pub is_whole: bool,
    #[serde(skip)]
    pub has_too_many_columns: bool,
    /// Whether a column that an image lacks is gone from the source.
    pub lists_all_columns: bool,
    pub is_debezium: bool,
    pub has_long_times: bool,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct SourceColumn {
    pub name: String,
    /// Each that a schema has given it, oldest first. Without a schema, one that holds all its values.
    pub types: Vec<ColumnType>,
    pub is_declared: bool,
    /// As the first change that had it says. The default is JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
    #[serde(skip)]
    pub is_required: bool,
    pub first_at: Moment,
    pub last_at: Moment,
    /// If it came later than its table: the last change without it, and the first with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub absent_at: Option<Moment>,
    pub first: Stamp,
}

/// A key's columns, or none for a table that has no key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StreamKey {
    pub names: Vec<String>,
    pub first_at: Moment,
}

impl Survey {
    pub(crate) fn add(&mut self, change: &Change, stamp: &Stamp, offset: i64) -> Result<()> {
        if change.traits.is_incidental {
            if !self.mentioned.contains(&*change.table) && self.mentioned.len() < MOST_TABLES {
                self.mentioned.insert(change.table.to_string());
            }
        } else if let Some(table) = self.tables.get_mut(&*change.table) {
            table.add(change, stamp, (stamp.sent, offset as u64));
        } else {
            self.tables.insert(change.table.to_string(), SourceTable::default());
            return self.check_size().and_then(|()| self.add(change, stamp, offset));
        }
        Ok(())
    }

    pub(crate) fn merge(&mut self, mut other: Self) -> Result<()> {
        other.tables.into_iter().for_each(|(name, more)| self.tables.entry(name).or_default().merge(more));
        self.mentioned.append(&mut other.mentioned);
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        if self.tables.len() <= MOST_TABLES {
            return Ok(());
        }
        Err(Error::new(format!("the changes are to more than {MOST_TABLES} tables"))
            .hint("Choose some with SOURCE_TABLES."))
    }
}

impl SourceTable {
    pub fn column(&self, name: &str) -> Option<&SourceColumn> {
        self.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name))
    }

    fn add(&mut self, change: &Change, stamp: &Stamp, at: Moment) {
        if !self.databases.iter().any(|known| known.as_deref() == change.database.as_deref()) {
            self.databases.insert(change.database.as_deref().map(str::to_owned));
        }
        let traits = &change.traits;
        self.is_debezium |= traits.is_debezium;
        self.has_long_times |= traits.has_long_times;
        self.lists_all_columns |= traits.lists_all_columns;
        self.is_whole |= change.after.is_some() && !(traits.omits_unchanged && change.operation == Operation::Update);
        let record_key = if let Value::Object(key) = &change.key { Some(key) } else { None };
        if change.key.is_given() && record_key.is_none() && traits.key_is_column {
            self.add_field(0, &Field { name: WHOLE_KEY.into(), value: change.key.clone(), declared: None }, stamp, at);
        }
        let has_all = traits.lists_all_columns && change.after.is_some();
        for image in change.after.iter().chain(change.before.iter().chain(record_key).filter(|_| !has_all)) {
            image.0.iter().enumerate().for_each(|(place, field)| self.add_field(place, field, stamp, at));
        }
        if change.after.is_some() {
            self.last_at = self.last_at.max(Some(at));
        }
        if self.add_key(change, record_key, at) {
            // A transform can add a field to the key alone.
            record_key.iter().flat_map(|key| &key.0).for_each(|field| self.add_field(usize::MAX, field, stamp, at));
        }
    }

    /// Says whether it is new.
    fn add_key(&mut self, change: &Change, record_key: Option<&Fields>, at: Moment) -> bool {
        let of_record = record_key.filter(|_| change.key_names.is_empty()).into_iter().flat_map(|key| &key.0);
        let is_whole = change.key.is_given() && record_key.is_none() && change.traits.key_is_column;
        let names = change.key_names.iter().map(|name| &**name).chain(of_record.map(|field| &*field.name));
        let names = names.chain(is_whole.then_some(WHOLE_KEY));
        let is_named = names.clone().next().is_some() || change.traits.is_keyless;
        let is_known = || self.keys.iter().rev().any(|key| key.names.iter().map(String::as_str).eq(names.clone()));
        let is_new = is_named && !is_known() && self.keys.len() < MOST_VERSIONS;
        if is_new {
            self.keys.push(StreamKey { names: names.map(str::to_owned).collect(), first_at: at });
        }
        is_new
    }

    fn add_field(&mut self, likely_place: usize, field: &Field, stamp: &Stamp, at: Moment) {
        let place = match self.columns.get(likely_place) {
            Some(known) if known.name == field.name => Some(likely_place),
            _ => self.places.get(&field.name.to_ascii_lowercase()).copied(),
        };
        let Some(place) = place else {
            self.has_too_many_columns = self.columns.len() == MOST_COLUMNS;
            if !self.has_too_many_columns {
                self.places.insert(field.name.to_ascii_lowercase(), self.columns.len());
                self.columns.push(SourceColumn {
                    name: field.name.to_string(),
                    default: field.declared.and_then(|declared| declared.default.clone()),
                    is_required: field.declared.is_some_and(|declared| declared.is_required),
                    first_at: at,
                    absent_at: self.last_at,
                    first: *stamp,
                    ..SourceColumn::default()
                });
                self.add_field(self.columns.len() - 1, field, stamp, at);
            }
            return;
        };
        let column = &mut self.columns[place];
        column.last_at = column.last_at.max(at);
        match field.declared.map(|declared| &declared.ty).filter(|ty| **ty != ColumnType::Unknown) {
            Some(ty) => column.add_declared(ty),
            None => column.add_inferred(field.value.describe()),
        }
        if let Value::Scalar(Scalar::Time(ticks, unit)) = field.value
            && !(0..86_400_000_000_000 / unit.nanos()).contains(&ticks)
        {
            column.add_declared(&ColumnType::Interval);
        }
    }

    /// Takes in what other changes to the same table have shown, whether earlier or later.
    pub fn merge(&mut self, mut other: Self) {
        self.places = self.columns.iter().map(|column| column.name.to_ascii_lowercase()).zip(0..).collect();
        let mut is_shared = vec![false; self.columns.len()];
        for mut column in other.columns {
            match self.places.get(&column.name.to_ascii_lowercase()) {
                Some(&place) => {
                    is_shared[place] = true;
                    self.columns[place].merge(column);
                }
                None if self.columns.len() == MOST_COLUMNS => self.has_too_many_columns = true,
                None => {
                    column.note_absence(self.last_at);
                    self.columns.push(column);
                }
            }
        }
        let own = self.columns.iter_mut().zip(is_shared).filter(|(_, is_shared)| !is_shared);
        own.for_each(|(column, _)| column.note_absence(other.last_at));

        self.keys.append(&mut other.keys);
        self.keys.sort_by_key(|key| key.first_at);
        let mut named = BTreeSet::new();
        self.keys.retain(|key| named.insert(key.names.clone()));
        self.last_at = self.last_at.max(other.last_at);
        self.databases.append(&mut other.databases);
        self.is_whole |= other.is_whole;
        self.has_too_many_columns |= other.has_too_many_columns;
        self.lists_all_columns |= other.lists_all_columns;
        self.is_debezium |= other.is_debezium;
        self.has_long_times |= other.has_long_times;
    }
}

impl SourceColumn {
    #[inline]
    fn add_declared(&mut self, ty: &ColumnType) {
        if self.is_declared && self.types.contains(ty) {
            return;
        }
        self.types.retain(|known| *known != ColumnType::Unknown);
        self.is_declared = true;
        if self.types.len() == MOST_VERSIONS {
            self.types.remove(1);
        }
        self.types.push(ty.clone());
    }

    fn add_inferred(&mut self, ty: ColumnType) {
        match self.types.first_mut() {
            None => self.types.push(ty),
            Some(known) if !self.is_declared && *known != ty => *known = known.clone().merge(ty),
            Some(_) => {}
        }
    }

    /// Changes up to `last_at` lacked it.
    fn note_absence(&mut self, last_at: Option<Moment>) {
        if last_at.is_some_and(|last| last.0 <= self.first_at.0) {
            self.absent_at = self.absent_at.max(last_at);
        }
    }

    fn merge(&mut self, mut other: Self) {
        if other.first_at < self.first_at {
            std::mem::swap(self, &mut other);
        }
        self.absent_at = self.absent_at.max(other.absent_at.filter(|absent| *absent <= self.first_at));
        self.last_at = self.last_at.max(other.last_at);
        for ty in other.types {
            if other.is_declared { self.add_declared(&ty) } else { self.add_inferred(ty) }
        }
    }
}
