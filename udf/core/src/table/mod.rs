//! The user's tables and the bookkeeping beside them, as the generated SQL reports them.

mod books;
mod catalog;
mod evidence;
mod filing;
mod marks;
mod probe;
mod stored;

pub use books::{Books, FiledCheckpoint, Key};
pub use catalog::{BOOKS_COMMENT, Catalog};
pub use evidence::{Evidence, Fingerprint};
pub use filing::{Filing, Tie};
pub use marks::{Comment, new_mark};
pub use probe::Probe;
use serde::Deserialize;
pub use stored::{Destination, Identity, Statement, Stored};

use crate::format::path::Feed;
use crate::sql::quote;
use crate::statement::TableName;
use crate::types::{Column, ColumnType};
use crate::{Error, Result};

/// Reads a type as SQL spells it. Only the host knows how.
pub type ReadType<'a> = &'a dyn Fn(&str) -> Result<ColumnType>;

/// The columns that say where a row came from. They are found by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bookkept {
    Topic,
    Partition,
    Offset,
}

impl Bookkept {
    pub const ALL: [Self; 3] = [Self::Topic, Self::Partition, Self::Offset];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|column| column.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Topic => "kafka_topic",
            Self::Partition => "kafka_partition",
            Self::Offset => "kafka_offset",
        }
    }

    pub fn feed(self) -> Feed {
        match self {
            Self::Topic => Feed::Topic,
            Self::Partition => Feed::Partition,
            Self::Offset => Feed::Offset,
        }
    }

    pub fn column(self) -> Column {
        let ty = match self {
            Self::Topic => ColumnType::Text,
            Self::Partition => ColumnType::INTEGER,
            Self::Offset => ColumnType::BIGINT,
        };
        Column::new(self.name(), ty)
    }

    /// Those that a result without a table of its own ends in.
    pub fn for_topics(several: bool) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().skip(usize::from(!several))
    }
}

#[derive(Debug, Clone)]
pub struct Table {
    pub database: String,
    pub schema: String,
    pub name: String,
    pub is_temporary: bool,
    /// False for one that the import is about to make.
    pub exists: bool,
    /// Whether a row of NULLs can come and go without any effect.
    pub takes_placeholder: bool,
    comment: Option<String>,
    /// Without generated ones.
    columns: Vec<TableColumn>,
}

/// A column as the catalog lists it.
#[derive(Debug, Clone, Deserialize)]
pub struct TableColumn {
    name: String,
    /// As SQL spells it.
    ty: String,
    nullable: bool,
    comment: Option<String>,
}

impl Table {
    pub fn sql_name(&self) -> String {
        quote::qualified(&[&self.database, &self.schema, &self.name])
    }

    /// For messages.
    pub fn shown(&self) -> String {
        TableName { parts: vec![self.schema.clone(), self.name.clone()] }.to_string()
    }

    /// A temporary table must not share its bookkeeping with a stored one of the same name.
    pub fn bookkeeping_schema(&self) -> &str {
        if self.is_temporary { "temp" } else { &self.schema }
    }

    /// The name that its entry in the bookkeeping belongs under.
    pub fn key(&self) -> Key {
        Key { table_schema: self.bookkeeping_schema().to_owned(), table_name: self.name.clone() }
    }

    pub fn is(&self, other: &Self) -> bool {
        self.sql_name().eq_ignore_ascii_case(&other.sql_name())
    }

    /// A column of that name would hide DuckDB's own.
    pub fn has_row_ids(&self) -> bool {
        self.column_names().all(|name| !name.eq_ignore_ascii_case("rowid"))
    }

    pub fn has(&self, wanted: Bookkept) -> bool {
        self.columns.iter().any(|column| Bookkept::named(&column.name) == Some(wanted))
    }

    pub fn column_names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    pub fn has_offsets(&self) -> bool {
        self.has(Bookkept::Partition) && self.has(Bookkept::Offset)
    }

    /// Another table in the same schema, which does not exist yet.
    pub fn beside(&self, name: &str) -> Self {
        Self { name: name.to_owned(), exists: false, comment: None, columns: Vec::new(), ..self.clone() }
    }

    pub fn existing(self, comment: Option<String>, columns: Vec<TableColumn>) -> Self {
        Self { exists: true, comment, columns, ..self }
    }

    pub fn define(&mut self, columns: &[Column]) {
        let column = |new: &Column| TableColumn {
            name: new.name.clone(),
            ty: new.ty.to_string(),
            nullable: true,
            comment: None,
        };
        self.columns = columns.iter().map(column).collect();
    }

    /// The columns that an import fills: those listed, else all, and in any case the `kafka_*` ones.
    pub fn filled(&self, listed: Option<&[String]>, read_type: ReadType) -> Result<Vec<Column>> {
        let mut places: Vec<usize> = Vec::new();
        for name in listed.into_iter().flatten() {
            let place = self.column_names().position(|column| column.eq_ignore_ascii_case(name));
            let place = place.ok_or_else(|| self.no_such_column(name))?;
            if places.contains(&place) {
                return Err(Error::new(format!("column \"{name}\" is listed twice")));
            }
            places.push(place);
        }
        let rest = (0..self.columns.len())
            .filter(|&place| listed.is_none() || Bookkept::named(&self.columns[place].name).is_some());
        let rest: Vec<_> = rest.filter(|place| !places.contains(place)).collect();
        let column = |place: usize| {
            let TableColumn { name, ty, nullable, .. } = &self.columns[place];
            let ty =
                read_type(ty).map_err(|error| Error { fact: format!("column \"{name}\": {}", error.fact), ..error })?;
            Ok(Column { name: name.clone(), ty, nullable: *nullable })
        };
        places.into_iter().chain(rest).map(column).collect()
    }

    /// Offsets are compared as numbers, and a float would round them.
    pub fn check_offset_columns(&self, read_type: ReadType) -> Result<()> {
        for column in self.filled(Some(&[]), read_type)? {
            let (fits, expected) = match Bookkept::named(&column.name) {
                Some(Bookkept::Topic) => (matches!(column.ty, ColumnType::Text | ColumnType::Enum(_)), "VARCHAR"),
                _ => (column.ty.is_exact_number(), "an integer or DECIMAL type"),
            };
            if !fits {
                return Err(Error::new(format!("column \"{}\" of {} is {}", column.name, self.shown(), column.ty))
                    .hint(format!("It must be {expected}.")));
            }
        }
        Ok(())
    }

    fn no_such_column(&self, name: &str) -> Error {
        let nearest = crate::nearest(name, self.column_names()).unwrap_or_default();
        Error::new(format!("{} has no column \"{name}\" that can be filled", self.shown()))
            .hint(format!("Did you mean \"{nearest}\"?"))
    }
}
