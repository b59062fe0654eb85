//! The tables, columns and keys that a stream's changes speak of.

use std::collections::{BTreeMap, HashMap};

use kafka_import_base::{ColumnType, Error, Result};
use kafka_import_codec::{Fields, Value};

use crate::change::{Change, Operation};
use crate::options::Options;

/// Past these, the names are data rather than a schema.
const MOST_TABLES: usize = 10_000;
const MOST_COLUMNS: usize = 2_000;

/// What a key without fields is called.
pub const WHOLE_KEY: &str = "key";

/// The source tables that some changes belong to, by name.
#[derive(Debug, Default)]
pub struct Survey(pub BTreeMap<String, SourceTable>);

/// The columns and the key that a source table's changes have shown.
#[derive(Debug, Default, Clone)]
pub struct SourceTable {
    pub columns: Vec<(String, ColumnType)>,
    places: HashMap<String, usize>,
    pub key: Vec<String>,
    /// Whether some change had every column.
    pub is_whole: bool,
    /// Whether some value came without a schema.
    pub is_inferred: bool,
}

impl Survey {
    pub fn add(&mut self, change: &Change, options: &Options) -> Result<()> {
        if !self.0.contains_key(&*change.table) {
            if !options.takes(&change.table) {
                return Ok(());
            }
            if self.0.len() == MOST_TABLES {
                return Err(Error::new(format!("the changes are to more than {MOST_TABLES} tables"))
                    .hint("Choose some with SOURCE_TABLES."));
            }
            self.0.insert(change.table.clone().into_owned(), SourceTable::default());
        }
        let table = self.0.get_mut(&*change.table).expect("it was just added");
        if change.key.is_given() && !matches!(change.key, Value::Object(_)) {
            table.add_column(0, WHOLE_KEY, &change.key.describe());
        }
        let key = if let Value::Object(key) = &change.key { Some(key) } else { None };
        change.after.iter().chain(&change.before).chain(key).for_each(|image| table.add_image(image));
        if table.columns.len() > MOST_COLUMNS {
            return Err(Error::new(format!("the changes to one table have more than {MOST_COLUMNS} columns")));
        }
        if table.key.is_empty() {
            table.key = match key {
                _ if !change.key_names.is_empty() => change.key_names.iter().map(ToString::to_string).collect(),
                Some(key) => key.0.iter().map(|field| field.name.to_string()).collect(),
                None => change.key.is_given().then(|| WHOLE_KEY.to_owned()).into_iter().collect(),
            };
        }
        table.is_whole |= change.after.is_some() && !(change.omits_unchanged && change.operation == Operation::Update);
        Ok(())
    }

    pub fn merge(&mut self, other: Self) {
        for (name, more) in other.0 {
            self.0.entry(name).or_default().merge(more);
        }
    }
}

impl SourceTable {
    fn add_image(&mut self, image: &Fields) {
        for (place, field) in image.0.iter().enumerate() {
            match field.declared.filter(|ty| **ty != ColumnType::Unknown) {
                Some(ty) => self.add_column(place, &field.name, ty),
                None => {
                    self.is_inferred |= field.declared.is_none();
                    self.add_column(place, &field.name, &field.value.describe());
                }
            }
        }
    }

    fn add_column(&mut self, likely_place: usize, name: &str, ty: &ColumnType) {
        let place = match self.columns.get(likely_place) {
            Some((known, _)) if known == name => likely_place,
            _ => *self.places.entry(name.to_ascii_lowercase()).or_insert(self.columns.len()),
        };
        match self.columns.get_mut(place) {
            Some((_, known)) if known == ty => {}
            Some((_, known)) => *known = known.clone().merge(ty.clone()),
            None => self.columns.push((name.to_owned(), ty.clone())),
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (place, (name, ty)) in other.columns.iter().enumerate() {
            self.add_column(place, name, ty);
        }
        if self.key.is_empty() {
            self.key = other.key;
        }
        self.is_whole |= other.is_whole;
        self.is_inferred |= other.is_inferred;
    }
}
