//! The user's tables and the bookkeeping beside them, as the generated SQL reports them.

mod catalog;
mod probe;
mod stored;

pub use catalog::Catalog;
pub use probe::Probe;
pub use stored::{FORMAT_VERSION, Statement, Stored};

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
    /// Without generated ones. Each has its type as SQL spells it, and whether it may be null.
    columns: Vec<(String, String, bool)>,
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

    pub fn has(&self, wanted: Bookkept) -> bool {
        self.columns.iter().any(|(name, ..)| Bookkept::named(name) == Some(wanted))
    }

    pub fn column_names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|(name, ..)| name.as_str())
    }

    pub fn has_offsets(&self) -> bool {
        self.has(Bookkept::Partition) && self.has(Bookkept::Offset)
    }

    /// Another table in the same schema. It exists if its columns are given.
    pub fn beside(&self, name: &str, columns: Option<Vec<(String, String, bool)>>) -> Self {
        Self { name: name.to_owned(), exists: columns.is_some(), columns: columns.unwrap_or_default(), ..self.clone() }
    }

    pub fn define(&mut self, columns: &[Column]) {
        self.columns = columns.iter().map(|column| (column.name.clone(), column.ty.to_string(), true)).collect();
    }

    /// The columns that an import fills: those listed, else all, and in any case the `kafka_*` ones.
    pub fn filled(&self, listed: Option<&[String]>, read_type: ReadType) -> Result<Vec<Column>> {
        let mut places: Vec<usize> = Vec::new();
        for name in listed.into_iter().flatten() {
            let place = self.columns.iter().position(|(column, ..)| column.eq_ignore_ascii_case(name));
            let place = place.ok_or_else(|| self.no_such_column(name))?;
            if places.contains(&place) {
                return Err(Error::new(format!("column \"{name}\" is listed twice")));
            }
            places.push(place);
        }
        let rest = (0..self.columns.len())
            .filter(|&place| listed.is_none() || Bookkept::named(&self.columns[place].0).is_some());
        let rest: Vec<_> = rest.filter(|place| !places.contains(place)).collect();
        let column = |place: usize| {
            let (name, ty, nullable) = &self.columns[place];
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
        let nearest = crate::nearest(name, self.columns.iter().map(|(name, ..)| name.as_str())).unwrap_or_default();
        Error::new(format!("{} has no column \"{name}\" that can be filled", self.shown()))
            .hint(format!("Did you mean \"{nearest}\"?"))
    }
}
