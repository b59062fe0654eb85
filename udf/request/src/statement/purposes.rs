//! What one of DuckDB's statements is for, as far as a host must know.

use kafka_import_base::Result;

use super::cursor::Cursor;

/// What a statement is for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Purpose {
    /// It shapes what a later import finds, and a rollback or the session's end undoes it.
    SetUp,
    /// `ATTACH`, with the path if it is a plain string.
    Attach(Option<String>),
    /// `PRAGMA kafka_consumer`, with the text of its arguments in their parentheses.
    Consumer(String),
    /// `PRAGMA kafka_sql`, with its statement.
    Transfer(String),
    Other,
}

/// The name of the pragma that `statement` calls, in lower case, and the text after it.
pub fn pragma(statement: &str) -> Option<(String, &str)> {
    let mut cursor = Cursor::new(statement);
    cursor.accept("PRAGMA").ok().filter(|&is_pragma| is_pragma)?;
    let name = cursor.dotted_name("a pragma's name", 3).ok()?.pop()?;
    Some((name.to_ascii_lowercase(), &statement[cursor.peek().ok()?.start.offset..]))
}

/// Whether it attaches a database or makes a secret, which all connections of one DuckDB then have.
pub fn outlasts_its_connection(statement: &str) -> bool {
    let mut cursor = Cursor::new(statement);
    cursor.sees("ATTACH") == Ok(true) || (cursor.sees("CREATE") == Ok(true) && names_a_secret(&mut cursor))
}

fn names_a_secret(cursor: &mut Cursor) -> bool {
    (0..5).any(|_| cursor.take().is_ok_and(|token| token.is("SECRET")))
}

/// Tells from a statement's first words what it is for.
pub fn purpose(statement: &str) -> Result<Purpose> {
    // Only some settings: others write files, such as a log.
    const SET_UP: [&str; 10] = [
        "CREATE",
        "DROP",
        "ALTER",
        "DELETE",
        "TRUNCATE",
        "USE",
        "SET VARIABLE",
        "SET schema",
        "SET search_path",
        "SET enable_external_access",
    ];
    let mut cursor = Cursor::new(statement);
    if cursor.accept("PRAGMA kafka_consumer")? {
        return Ok(Purpose::Consumer(statement[cursor.peek()?.start.offset..].to_owned()));
    }
    if cursor.accept("PRAGMA kafka_sql (")? {
        return Ok(cursor.peek()?.string()?.map_or(Purpose::Other, Purpose::Transfer));
    }
    if cursor.accept("ATTACH")? {
        for optional in ["OR REPLACE", "DATABASE", "IF NOT EXISTS"] {
            cursor.accept(optional)?;
        }
        return Ok(Purpose::Attach(cursor.peek()?.string()?));
    }
    let is_set_up = SET_UP.iter().any(|start| cursor.sees(start) == Ok(true));
    // A persistent secret is a file of its own, which no rollback restores.
    Ok(if is_set_up && !names_a_secret(&mut cursor) { Purpose::SetUp } else { Purpose::Other })
}
