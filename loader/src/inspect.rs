//! Lists the topics, or shows one's format and records with a script that imports it.

use kafka_import_base::Result;
use kafka_import_base::text::printable;
use kafka_import_request::{Properties, key};

use crate::database;
use crate::duckdb::{Connection, Row};
use crate::host::{Host, cannot_write};
use crate::output::Format;
use crate::status::last_import::query_error;

/// Gives a script: all but its statements is a comment.
pub fn inspect(properties: &Properties, host: &Host) -> Result<String> {
    let connection = database::in_memory()?;
    host.watch(&connection);
    let arguments = properties.as_arguments().join(", ");
    Ok(if properties.given(key::TOPIC_NAME).or(properties.given(key::TOPIC_PATTERN)).is_none() {
        commented(&connection, &format!("FROM kafka_topics({arguments})"))? + "-- Add TOPIC_NAME=... to look at one.\n"
    } else {
        let (_, rows) = query(&connection, &format!("FROM kafka_inspect({arguments})"))?;
        let [key, value, preview, create_table, import] = [0, 1, 2, 3, 4].map(|column| rows[0][column].text());
        let formats = format!(
            "-- Value format: {}\n-- Key format: {}",
            value.unwrap_or_default(),
            key.unwrap_or("none or unknown")
        );
        let records = commented(&connection, preview.unwrap_or_default())?;
        let [create_table, import] = [create_table, import].map(|sql| printable(sql.unwrap_or_default()));
        format!("{formats}\n--\n{records}\n{create_table}\n\n{import}\n")
    })
}

fn commented(connection: &Connection, sql: &str) -> Result<String> {
    let (columns, rows) = query(connection, sql)?;
    let (mut writer, mut table) = (Format::Table.writer(columns, true), Vec::new());
    writer.write(rows, &mut table).and_then(|()| writer.finish(&mut table)).map_err(cannot_write)?;
    Ok(String::from_utf8_lossy(&table).trim_end().lines().map(|line| format!("-- {line}\n")).collect())
}

fn query(connection: &Connection, sql: &str) -> Result<(Vec<String>, Vec<Row>)> {
    connection.fetch_all(sql).map_err(query_error)
}
