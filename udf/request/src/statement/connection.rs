//! `CREATE [OR REPLACE] | ALTER CONNECTION name TO '...' [USER '...'] [IDENTIFIED BY '...']`, `DROP` and `GRANT`.

use kafka_import_base::Result;

use super::cursor::Cursor;
use crate::connection::store::{ConnectionChange, Definition};

/// Takes nothing unless the statement is one of the first three.
pub(super) fn read_connection(cursor: &mut Cursor) -> Result<Option<(String, ConnectionChange)>> {
    const NAME: &str = "a connection name";
    let or_replace = cursor.accept("CREATE OR REPLACE CONNECTION")?;
    let found = if or_replace || cursor.accept("CREATE CONNECTION")? {
        (cursor.name(NAME)?, ConnectionChange::Create { definition: read_definition(cursor)?, or_replace })
    } else if cursor.accept("ALTER CONNECTION")? {
        (cursor.name(NAME)?, ConnectionChange::Alter(read_definition(cursor)?))
    } else if cursor.accept("DROP CONNECTION")? {
        let if_exists = cursor.accept("IF EXISTS")?;
        (cursor.name(NAME)?, ConnectionChange::Drop { if_exists })
    } else {
        return Ok(None);
    };
    cursor.expect_statement_end()?;
    Ok(Some(found))
}

fn read_definition(cursor: &mut Cursor) -> Result<Definition> {
    cursor.expect("TO")?;
    let to = read_string(cursor)?;
    let mut clause = |phrase| if cursor.accept(phrase)? { read_string(cursor) } else { Ok(String::new()) };
    Ok(Definition { to, user: clause("USER")?, identified_by: clause("IDENTIFIED BY")? })
}

fn read_string(cursor: &mut Cursor) -> Result<String> {
    let string = cursor.peek()?.string()?.ok_or_else(|| cursor.expected("a string in straight single quotes"))?;
    cursor.take()?;
    Ok(string)
}

pub(super) fn is_connection_right(mut cursor: Cursor) -> Result<bool> {
    if !(cursor.accept("GRANT")? || cursor.accept("REVOKE")?) {
        return Ok(false);
    }
    loop {
        let token = cursor.take()?;
        if token.is("CONNECTION") || token.ends_statement() {
            return Ok(token.is("CONNECTION"));
        }
    }
}
