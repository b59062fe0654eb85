//! `kafka-import verify`.

mod compare;

use std::path::Path;
use std::time::Duration;

use clap::Args;
use kafka_import_core::statement::TableName;
use kafka_import_core::{Error, Result};

use super::duration;
use super::last_import::{LastImport, query_error};
use crate::duckdb::Row;
use crate::output::Format;
use crate::script::open;
use crate::{messages, signals};

#[derive(Args)]
pub struct Arguments {
    /// The DuckDB file. Nothing in it is changed
    #[arg(value_name = "DB")]
    database: String,

    /// By default, every table that has been imported into
    #[arg(value_name = "TABLE")]
    tables: Vec<String>,

    /// Leave out the records before each partition's first row, as when old rows are deleted on purpose
    #[arg(long)]
    from_first_row: bool,

    /// How long to wait while another process has the database
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration::parse)]
    lock_timeout: Duration,

    /// How the result is written to standard output
    #[arg(long, value_enum, default_value_t = Format::Table, ignore_case = true)]
    format: Format,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let path = &arguments.database;
    if !Path::new(path).is_file() {
        return Err(Error::new(format!("there is no database file {path}")));
    }
    let instance = open::start_duckdb(path)?;
    let connection = open::patiently(arguments.lock_timeout, || open::open_database(&instance, path, &[]))?;
    signals::interrupt_on_stop(connection.monitor());
    let database = connection.first_column("SELECT current_database()")?.concat();

    let (mut columns, mut rows) = (Vec::new(), Vec::new());
    for import in chosen(LastImport::all(&connection, &database)?, &arguments.tables)? {
        let name = import.table_name();
        let cannot = |cause: &str| format!("cannot verify {name}: {cause}");
        match compare::queries(&connection, &database, &import, arguments.from_first_row)? {
            Ok(queries) => {
                for query in queries {
                    let found = connection.fetch_all(&query).map_err(query_error);
                    let found = found.map_err(|error| Error { fact: cannot(&error.fact), ..error })?;
                    columns = found.0;
                    rows.extend(found.1);
                }
            }
            Err(reason) if arguments.tables.is_empty() => messages::notice(cannot(reason)),
            Err(reason) => return Err(Error::new(cannot(reason))),
        }
    }
    if rows.is_empty() {
        return Err(Error::new(format!("{path} has no table that can be verified"))
            .hint("It takes a table that has been imported into, with kafka_partition and kafka_offset columns."));
    }
    let [missing, repeated] = ["missing", "repeated"].map(|column| total(&columns, &rows, column));
    super::print(arguments.format, columns, rows)?;
    if missing + repeated > 0 {
        return Err(Error::new(format!("records missing: {missing}; stored more than once: {repeated}")).hint(
            "Rows that were deleted or skipped on purpose count as missing; --from-first-row leaves out the oldest.",
        ));
    }
    Ok(())
}

fn chosen(mut imports: Vec<LastImport>, typed: &[String]) -> Result<Vec<LastImport>> {
    let wanted = typed.iter().map(|name| TableName::parse(name)).collect::<Result<Vec<_>>>()?;
    if let Some(name) = wanted.iter().find(|name| imports.iter().all(|import| !import.is_called(&name.parts))) {
        let known: Vec<_> = imports.iter().map(|import| import.table_name().to_string()).collect();
        return Err(super::unknown("imported table", &name.to_string(), known.iter().map(String::as_str)));
    }
    imports.retain(|import| wanted.is_empty() || wanted.iter().any(|name| import.is_called(&name.parts)));
    Ok(imports)
}

fn total(columns: &[String], rows: &[Row], wanted: &str) -> u64 {
    let place = columns.iter().position(|column| column == wanted).expect("the query has this column");
    rows.iter().filter_map(|row| row[place].text()?.parse::<u64>().ok()).sum()
}
