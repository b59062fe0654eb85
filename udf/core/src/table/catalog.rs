//! Finds the table that a typed name means, the way DuckDB does.

use serde::Deserialize;

use super::Table;
use crate::statement::TableName;
use crate::{Error, Result};

/// The answer to `catalog.sql`.
#[derive(Debug, Deserialize)]
pub struct Catalog {
    current_database: String,
    current_schema: String,
    /// As database and schema.
    schemas: Vec<(String, String)>,
    /// Every table with the wanted name, and the bookkeeping's, those earlier in the search path first.
    tables: Vec<Entry>,
}

#[derive(Debug, Deserialize)]
struct Entry {
    database: String,
    schema: String,
    name: String,
    temporary: bool,
    in_search_path: bool,
    columns: Vec<(String, String, bool)>,
}

fn same(one: &str, other: &str) -> bool {
    one.eq_ignore_ascii_case(other)
}

impl Catalog {
    /// The database whose `_kafka` schema keeps the books of the table called `name`.
    pub fn bookkeeping_database<'a>(&'a self, name: &'a TableName) -> &'a str {
        name.database().unwrap_or(&self.current_database)
    }

    pub fn has_bookkeeping(&self, database: &str) -> bool {
        self.tables
            .iter()
            .any(|table| same(&table.database, database) && table.schema == "_kafka" && table.name == "tables")
    }

    pub fn find(&self, name: &TableName) -> Option<Table> {
        let (table, qualifiers) = name.parts.split_last()?;
        let named = || self.tables.iter().filter(|entry| same(&entry.name, table));
        let entry = match qualifiers {
            [] => named().find(|entry| entry.temporary || entry.in_search_path),
            [qualifier] => {
                let is_near =
                    |entry: &Entry| entry.temporary || entry.in_search_path || entry.database == self.current_database;
                let in_database = || named().filter(|entry| same(&entry.database, qualifier));
                (named().find(|entry| same(&entry.schema, qualifier) && is_near(entry)))
                    .or_else(|| in_database().find(|entry| entry.in_search_path || entry.schema == "main"))
            }
            [database, schema, ..] => {
                named().find(|entry| same(&entry.database, database) && same(&entry.schema, schema))
            }
        }?;
        Some(Table {
            database: entry.database.clone(),
            schema: entry.schema.clone(),
            name: entry.name.clone(),
            is_temporary: entry.temporary,
            exists: true,
            columns: entry.columns.clone(),
        })
    }

    pub fn missing(&self, name: &TableName) -> Error {
        let namesake = self
            .tables
            .iter()
            .find(|entry| name.parts.last().is_some_and(|last| same(&entry.name, last)) && entry.schema != "_kafka");
        let hint = match namesake {
            Some(entry) => {
                let parts = vec![entry.database.clone(), entry.schema.clone(), entry.name.clone()];
                format!("Did you mean {}?", TableName { parts })
            }
            None => "Create it first, or add CREATE_TABLE = 'true' to the import. A view will not do.".to_owned(),
        };
        Error::new(format!("there is no table {name}")).hint(hint)
    }

    /// The table, still without columns, that `CREATE TABLE` would make.
    pub fn place_for(&self, name: &TableName) -> Result<Table> {
        let schema_in = |database: &str, schema: &str| {
            self.schemas.iter().find(|(db, known)| same(db, database) && same(known, schema))
        };
        let place = match &name.parts[..] {
            [database, schema, _] => schema_in(database, schema),
            [qualifier, _] => schema_in(&self.current_database, qualifier).or_else(|| {
                schema_in(
                    qualifier,
                    if same(qualifier, &self.current_database) { &self.current_schema } else { "main" },
                )
            }),
            _ => schema_in(&self.current_database, &self.current_schema),
        };
        let (database, schema) = place
            .cloned()
            .ok_or_else(|| Error::new(format!("there is no schema for {name}")).hint("Create the schema first."))?;
        let name = name.parts.last().cloned().unwrap_or_default();
        Ok(Table { is_temporary: database == "temp", database, schema, name, exists: false, columns: Vec::new() })
    }

    /// What stands for a whole schema in the bookkeeping. It never exists as a table.
    pub fn schema_for(&self, name: &TableName, creates: bool) -> Result<Table> {
        let (database, schema) = (self.bookkeeping_database(name), &name.parts[name.parts.len() - 2]);
        let found = self.schemas.iter().find(|(db, known)| same(db, database) && same(known, schema)).cloned();
        let (database, schema) =
            found.or_else(|| creates.then(|| (database.to_owned(), schema.clone()))).ok_or_else(|| {
                Error::new(format!("there is no schema \"{schema}\" in database \"{database}\""))
                    .hint("Create it first, or add CREATE_TABLE = 'true' to the import.")
            })?;
        let name = EVERY_TABLE.to_owned();
        Ok(Table { database, schema, name, is_temporary: false, exists: false, columns: Vec::new() })
    }

    /// One transaction writes to one database, and the generated SQL had to name it before the table was found.
    pub fn check_database(&self, table: &Table, database: &str) -> Result<()> {
        if table.is_temporary || same(&table.database, database) {
            return Ok(());
        }
        let name = TableName { parts: vec![table.database.clone(), table.schema.clone(), table.name.clone()] };
        Err(Error::new(format!(
            "{} is in database \"{}\", but the bookkeeping would go to \"{database}\"",
            table.shown(),
            table.database
        ))
        .hint(format!("Write its name in three parts: {name}. INTO and TABLE_NAME must be in one database.")))
    }
}

/// The table's name where an import fills a whole schema.
const EVERY_TABLE: &str = "*";

impl TableName {
    pub fn of_schema(mut parts: Vec<String>) -> Self {
        parts.push(EVERY_TABLE.to_owned());
        Self { parts }
    }

    /// A table, or a whole schema as in `shop.*`.
    pub fn parse_target(text: &str) -> Result<Self> {
        Self::parse(&text.strip_suffix(".*").map_or_else(|| text.to_owned(), |schema| format!("{schema}.\"*\"")))
    }

    pub fn is_schema(&self) -> bool {
        matches!(&self.parts[..], [_, .., last] if last == EVERY_TABLE)
    }

    /// The stored database that a three-part name gives.
    pub fn database(&self) -> Option<&str> {
        match &self.parts[..] {
            [database, _, _] if !same(database, "temp") => Some(database),
            _ => None,
        }
    }
}
