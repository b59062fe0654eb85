//! Finds the table that a typed name means, the way DuckDB does.

use std::collections::{HashMap, HashSet};

use kafka_import_base::{Error, Result};
use kafka_import_request::TableName;
use serde::Deserialize;

use super::{Key, Table, TableColumn};

/// The comment on `_kafka.tables`, once any table has been marked.
pub(crate) const BOOKS_COMMENT: &str =
    "Bookkeeping of kafka-import. While this comment stands, tables are known by their marks.";

/// The tables and schemas of all attached databases.
#[derive(Debug)]
pub(crate) struct Catalog {
    /// In bytes.
    pub memory_limit: Option<u64>,
    /// The id of the transaction that it was read in.
    pub transaction: String,
    current_database: String,
    current_schema: String,
    /// As database and schema.
    schemas: Vec<(String, String)>,
    /// As database, schema and table.
    triggers: Vec<(String, String, String)>,
    /// Those earlier in the search path come first.
    tables: Vec<ListedTable>,
}

/// The answer to the first query of `begin.sql`.
#[derive(Deserialize)]
struct Answer {
    memory_limit: Option<u64>,
    transaction: String,
    current_database: String,
    current_schema: String,
    search_path: Vec<String>,
    schemas: Vec<(String, String)>,
    triggers: Option<Vec<(String, String, String)>>,
    tables: Option<Vec<ListedTable>>,
    columns: Option<Vec<ListedColumn>>,
}

#[derive(Debug, Deserialize)]
struct ListedTable {
    database: String,
    schema: String,
    name: String,
    oid: u64,
    temporary: bool,
    in_search_path: bool,
    checks: u64,
    comment: Option<String>,
    /// A hash of its `CREATE TABLE`.
    definition: u64,
    /// All of them for a table with a wanted name, else only those with a mark.
    #[serde(skip)]
    columns: Vec<ListedColumn>,
}

#[derive(Debug, Deserialize)]
struct ListedColumn {
    table_oid: u64,
    index: usize,
    default: Option<String>,
    column: TableColumn,
}

impl ListedTable {
    fn table(&self) -> Table {
        Table {
            database: self.database.clone(),
            schema: self.schema.clone(),
            name: self.name.clone(),
            is_temporary: self.temporary,
            exists: true,
            takes_placeholder: false,
            comment: self.comment.clone(),
            columns: self
                .columns
                .iter()
                .map(|listed| TableColumn { default: listed.default.clone(), ..listed.column.clone() })
                .collect(),
        }
    }
}

fn same(one: &str, other: &str) -> bool {
    one.eq_ignore_ascii_case(other)
}

impl Catalog {
    pub(crate) fn parse(answer: &str) -> serde_json::Result<Self> {
        let Answer {
            memory_limit,
            transaction,
            current_database,
            current_schema,
            search_path,
            schemas,
            triggers,
            tables,
            columns,
        } = serde_json::from_str(answer)?;
        let mut columns_of = HashMap::<_, Vec<_>>::new();
        columns.into_iter().flatten().for_each(|listed| columns_of.entry(listed.table_oid).or_default().push(listed));
        let mut tables = tables.unwrap_or_default();
        for table in &mut tables {
            table.columns = columns_of.remove(&table.oid).unwrap_or_default();
            table.columns.sort_by_key(|listed| listed.index);
        }
        tables.sort_by_cached_key(|table| {
            let place = search_path.iter().position(|schema| same(schema, &table.schema));
            (!table.temporary, place.unwrap_or(usize::MAX), table.database != current_database)
        });
        Ok(Self {
            memory_limit,
            transaction,
            current_database,
            current_schema,
            schemas,
            triggers: triggers.unwrap_or_default(),
            tables,
        })
    }

    /// The database whose `_kafka` schema keeps the books of the table called `name`.
    pub(crate) fn bookkeeping_database<'a>(&'a self, name: &'a TableName) -> &'a str {
        name.database().unwrap_or(&self.current_database)
    }

    fn bookkeeping(&self, database: &str, name: &str) -> Option<&ListedTable> {
        self.tables
            .iter()
            .find(|table| same(&table.database, database) && table.schema == "_kafka" && table.name == name)
    }

    /// Whether schema `_kafka` has the table `name`.
    pub(crate) fn has_bookkeeping(&self, database: &str, name: &str) -> bool {
        self.bookkeeping(database, name).is_some()
    }

    /// Whether `_kafka.tables` has the columns that version 1 lacks.
    pub(crate) fn has_mark_column(&self, database: &str) -> bool {
        self.has_book_column(database, "tables", "mark")
    }

    /// Whether schema `_kafka` has all that `books.sql` adds.
    pub(crate) fn has_current_books(&self, database: &str) -> bool {
        self.has_book_column(database, "checkpoints", "last_records")
    }

    /// The query for the catalog lists only the columns that are asked for here.
    fn has_book_column(&self, database: &str, table: &str, column: &str) -> bool {
        self.bookkeeping(database, table)
            .is_some_and(|table| table.columns.iter().any(|listed| listed.column.name == column))
    }

    pub(crate) fn has_marked_bookkeeping(&self, database: &str) -> bool {
        self.bookkeeping(database, "tables").is_some_and(|table| table.comment.is_some())
    }

    /// The tables whose books `database` keeps.
    fn kept_in(&self, database: &str) -> impl Iterator<Item = Table> {
        self.tables
            .iter()
            .filter(move |entry| entry.temporary || same(&entry.database, database))
            .map(ListedTable::table)
    }

    /// The tables of the schema that `schema` stands for.
    pub(crate) fn members_of(&self, schema: &Table) -> Vec<Table> {
        let is_in =
            |entry: &&ListedTable| same(&entry.database, &schema.database) && same(&entry.schema, &schema.schema);
        self.tables.iter().filter(is_in).map(ListedTable::table).collect()
    }

    /// For each mark, the tables that carry it.
    pub(crate) fn carriers(&self, database: &str) -> HashMap<String, Vec<Key>> {
        let mut carriers = HashMap::<_, Vec<_>>::new();
        for table in self.kept_in(database) {
            for mark in HashSet::<&str>::from_iter(table.marks()) {
                carriers.entry(mark.to_owned()).or_default().push(table.key());
            }
        }
        carriers
    }

    /// Each table's schema and name, in lower case.
    pub(super) fn names(&self, database: &str) -> HashSet<(String, String)> {
        self.kept_in(database).map(|table| table.key().folded()).collect()
    }

    /// What DuckDB knows the table by until the database is closed.
    pub(crate) fn oid(&self, table: &Table) -> Option<u64> {
        self.version(table).map(|(oid, _)| oid)
    }

    /// Its oid, and a number that changes when it is altered.
    pub(crate) fn version(&self, table: &Table) -> Option<(u64, u64)> {
        let is_it = |entry: &&ListedTable| {
            (&entry.database, &entry.schema, &entry.name) == (&table.database, &table.schema, &table.name)
        };
        self.tables.iter().find(is_it).map(|entry| (entry.oid, entry.definition))
    }

    pub(crate) fn find(&self, name: &TableName) -> Option<Table> {
        let (table, qualifiers) = name.parts.split_last()?;
        let named = || self.tables.iter().filter(|entry| same(&entry.name, table));
        let entry = match qualifiers {
            [] => named().find(|entry| entry.temporary || entry.in_search_path),
            [qualifier] => {
                let is_near = |entry: &ListedTable| {
                    entry.temporary || entry.in_search_path || entry.database == self.current_database
                };
                let in_database = || named().filter(|entry| same(&entry.database, qualifier));
                (named().find(|entry| same(&entry.schema, qualifier) && is_near(entry)))
                    .or_else(|| in_database().find(|entry| entry.in_search_path || entry.schema == "main"))
            }
            [database, schema, ..] => {
                named().find(|entry| same(&entry.database, database) && same(&entry.schema, schema))
            }
        }?;
        let table = entry.table();
        let has_triggers = self.triggers.contains(&(table.database.clone(), table.schema.clone(), table.name.clone()));
        let takes_nulls =
            entry.checks == 0 && entry.columns.iter().all(|listed| listed.column.nullable && listed.default.is_none());
        Some(Table { takes_placeholder: takes_nulls && !has_triggers && table.has_row_ids(), ..table })
    }

    /// With `can_be_made`, the hint offers `CREATE_TABLE`.
    pub(crate) fn missing(&self, name: &TableName, can_be_made: bool) -> Error {
        let namesake = self
            .tables
            .iter()
            .find(|entry| name.parts.last().is_some_and(|last| same(&entry.name, last)) && entry.schema != "_kafka");
        let hint = match namesake {
            Some(entry) => {
                let parts = vec![entry.database.clone(), entry.schema.clone(), entry.name.clone()];
                format!("Did you mean {}?", TableName { parts })
            }
            None if can_be_made => {
                "Create it first, or add CREATE_TABLE = 'true' to the import. A view will not do.".to_owned()
            }
            None => "Create it first. A view will not do.".to_owned(),
        };
        Error::new(format!("there is no table {name}")).hint(hint)
    }

    /// The table, still without columns, that `CREATE TABLE` would make. Its schema may be missing too.
    pub(crate) fn place_for(&self, name: &TableName) -> Result<Table> {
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
        let new_place = || {
            let (database, _) =
                self.schemas.iter().find(|(database, _)| same(database, self.bookkeeping_database(name)))?;
            Some((database.clone(), name.parts.iter().nth_back(1)?.clone()))
        };
        let (database, schema) = place
            .cloned()
            .or_else(new_place)
            .ok_or_else(|| Error::new(format!("there is no database for {name}")).hint("Attach it first."))?;
        let name = name.parts.last().cloned().unwrap_or_default();
        Ok(Table::missing(database, schema, name))
    }

    pub(crate) fn has_schema_of(&self, table: &Table) -> bool {
        self.schemas.iter().any(|(database, schema)| same(database, &table.database) && same(schema, &table.schema))
    }

    /// What stands for a whole schema in the bookkeeping. It never exists as a table.
    pub(crate) fn schema_for(&self, name: &TableName, creates: bool) -> Result<Table> {
        let (database, schema) = (self.bookkeeping_database(name), &name.parts[name.parts.len() - 2]);
        let found = self.schemas.iter().find(|(db, known)| same(db, database) && same(known, schema)).cloned();
        let (database, schema) =
            found.or_else(|| creates.then(|| (database.to_owned(), schema.clone()))).ok_or_else(|| {
                Error::new(format!("there is no schema \"{schema}\" in database \"{database}\""))
                    .hint("Create it first, or add CREATE_TABLE = 'true' to the import.")
            })?;
        Ok(Table::missing(database, schema, TableName::EVERY_TABLE.to_owned()))
    }

    /// One transaction writes to one database, and the generated SQL had to name it before the table was found.
    pub(crate) fn check_database(&self, table: &Table, database: &str) -> Result<()> {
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

impl Table {
    fn missing(database: String, schema: String, name: String) -> Self {
        let (is_temporary, columns) = (database == "temp", Vec::new());
        Self { database, schema, name, is_temporary, exists: false, takes_placeholder: false, comment: None, columns }
    }

    /// Whether it stands for a whole schema.
    pub(crate) fn is_schema(&self) -> bool {
        !self.exists && self.name == TableName::EVERY_TABLE
    }
}
