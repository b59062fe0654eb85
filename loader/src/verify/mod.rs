//! Reads the topics again, and reports records that are missing from a table or in it twice.

mod compare;

use std::path::Path;
use std::time::Duration;

use kafka_import_base::{Error, Result};
use kafka_import_request::TableName;

use crate::control::{Ask, Server};
use crate::database;
use crate::duckdb::{Connection, Row};
use crate::host::Host;
use crate::status::last_import::{LastImport, query_error};

/// Of `tables` in the database at `path`, or of all that have been imported into.
pub fn verify(path: &str, tables: &[String], from_first_row: bool, lock_timeout: Duration, host: &Host) -> Result<()> {
    if !Path::new(path).is_file() {
        return Err(Error::new(format!("there is no database file {path}")));
    }
    if let Some(server) = Server::of(path)? {
        return server.ask(Ask::Verify { tables: tables.to_vec(), from_first_row }, host, &mut |_, _| Ok(())).map(drop);
    }
    let instance = database::start_duckdb(path)?;
    let connection = database::patiently(lock_timeout, &host.cancel, || database::open_database(&instance, path, &[]))?;
    verify_on(&connection, path, tables, from_first_row, host)
}

/// The same, on a database that is open. It leaves a transaction open.
pub(crate) fn verify_on(
    connection: &Connection,
    path: &str,
    tables: &[String],
    from_first_row: bool,
    host: &Host,
) -> Result<()> {
    host.watch(connection);
    // Checkpoints and rows must be of the same moment.
    connection.execute("BEGIN")?;
    let database = connection.first_column("SELECT current_database()")?.concat();

    let (mut columns, mut rows) = (Vec::new(), Vec::new());
    for import in chosen(LastImport::all(connection, &database)?, tables)? {
        let name = import.table_name();
        let cannot = |cause: &str| format!("cannot verify {name}: {cause}");
        match compare::queries(connection, &database, &import, from_first_row)? {
            Ok(queries) => {
                compare::blind_spots(&import).for_each(|spot| host.notice(format!("{name}: {spot}")));
                for query in queries {
                    let found = connection.fetch_all(&query).map_err(query_error);
                    let found = found.map_err(|error| Error { fact: cannot(&error.fact), ..error })?;
                    columns = found.0;
                    rows.extend(found.1);
                }
            }
            Err(reason) if tables.is_empty() => host.notice(cannot(reason)),
            Err(reason) => return Err(Error::new(cannot(reason))),
        }
    }
    if rows.is_empty() {
        return Err(Error::new(format!("{path} has no table that can be verified"))
            .hint("It takes a table that has been imported into, with kafka_partition and kafka_offset columns."));
    }
    let [missing, repeated] = ["missing", "repeated"].map(|column| total(&columns, &rows, column));
    host.show(columns, rows)?;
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
        return Err(crate::status::unknown("imported table", &name.to_string(), known.iter().map(String::as_str)));
    }
    imports.retain(|import| wanted.is_empty() || wanted.iter().any(|name| import.is_called(&name.parts)));
    Ok(imports)
}

fn total(columns: &[String], rows: &[Row], wanted: &str) -> u64 {
    let place = columns.iter().position(|column| column == wanted).expect("the query has this column");
    rows.iter().filter_map(|row| row[place].text()?.parse::<u64>().ok()).sum()
}
