/// One value of a result. Scalars keep DuckDB's own text, so that nothing is rounded.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Cell {
    Null,
    Boolean(String),
    Number(String),
    Json(String),
    Text(String),
    List(Vec<Cell>),
    /// A struct, or a map with its keys as text.
    Object(Vec<(String, Cell)>),
}

/// How lists, structs and maps are read.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Nesting {
    AsText,
    AsTree,
}

impl Cell {
    /// `None` for NULL, and for a value that was read as a tree.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Boolean(text) | Self::Number(text) | Self::Json(text) | Self::Text(text) => Some(text),
            Self::Null | Self::List(_) | Self::Object(_) => None,
        }
    }
}
