//! `kafka-import inspect`.

use std::io::{self, Write, stdout};

use clap::Args;
use kafka_import_core::{Error, Result, sql};

use crate::duckdb::{Connection, ErrorKind, Row};
use crate::output::Format;
use crate::script::open;
use crate::signals;

#[derive(Args)]
pub struct Arguments {
    /// An import's properties, such as BOOTSTRAP_SERVERS=localhost:9092 TOPIC_NAME=sales
    #[arg(value_name = "NAME=VALUE", required = true)]
    properties: Vec<String>,
}

/// What it prints is a script: all but the statements is a comment.
pub fn run(arguments: Arguments) -> Result<()> {
    let properties = super::property_arguments::parse(&arguments.properties)?;
    let instance = open::start_duckdb(":memory:")?;
    let connection = open::open_database(&instance, ":memory:", &[])?;
    signals::interrupt_on_stop(connection.monitor());

    let arguments = sql::arguments(&properties).join(", ");
    let text = if properties.given("TOPIC_NAME").or(properties.given("TOPIC_PATTERN")).is_none() {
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
        format!("{formats}\n--\n{records}\n{}\n\n{}\n", create_table.unwrap_or_default(), import.unwrap_or_default())
    };
    stdout().write_all(text.as_bytes()).map_err(cannot_write)
}

fn commented(connection: &Connection, sql: &str) -> Result<String> {
    let (columns, rows) = query(connection, sql)?;
    let (mut writer, mut table) = (Format::Table.writer(columns), Vec::new());
    writer.write(rows, &mut table).and_then(|()| writer.finish(&mut table)).map_err(cannot_write)?;
    Ok(String::from_utf8_lossy(&table).trim_end().lines().map(|line| format!("-- {line}\n")).collect())
}

fn query(connection: &Connection, sql: &str) -> Result<(Vec<String>, Vec<Row>)> {
    connection
        .fetch_all(sql)
        .map_err(|error| Error { retryable: error.kind == ErrorKind::Network, ..Error::new(error.without_excerpt()) })
}

fn cannot_write(error: io::Error) -> Error {
    Error::new(format!("cannot write the result: {error}"))
}
