//! Starts DuckDB, and opens the user's database with the extension loaded.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use kafka_import_base::{Cancel, Error, Result, quote};
use kafka_import_request::{Import, ImportTarget, Statement, StatementKind};

use crate::duckdb::{Connection, Instance};
use crate::installation;

pub(crate) fn start_duckdb(database: &str) -> Result<Instance> {
    let spill_folder = format!("{database}.tmp");
    let mut options = vec![
        // Only DuckDB's makers can sign an extension.
        ("allow_unsigned_extensions", "true"),
        // A scheduled job must not fetch code unasked. INSTALL still works.
        ("autoinstall_known_extensions", "false"),
    ];
    if !database.starts_with(":memory:") {
        keep_as_private_as(database);
        // Where DuckDB spills when it opens a file itself, instead of in the working directory.
        options.push(("temp_directory", &spill_folder));
    }
    Ok(Instance::start(&installation::duckdb_library()?, &options)?)
}

/// DuckDB makes its log and its spill files anew again and again, so only the process's mask can give them a mode.
fn keep_as_private_as(database: &str) {
    let Ok(metadata) = std::fs::metadata(database) else { return };
    let shut_out = [0o070, 0o007].into_iter().filter(|class| metadata.mode() & class == 0);
    let denied = shut_out.fold(!metadata.mode() & 0o022, |denied, class| denied | class) as libc::mode_t;
    // SAFETY: the call takes and gives a plain number, and cannot fail.
    unsafe { libc::umask(libc::umask(0o077) | denied) };
}

pub(crate) fn open_database(instance: &Instance, path: &str, script: &[Statement]) -> Result<Connection> {
    let connection = attach_unambiguously(instance, path, script)?;
    load_extension(&connection).map(|()| connection)
}

pub(crate) fn load_extension(connection: &Connection) -> Result<()> {
    Ok(connection.execute(&format!("LOAD {}", quote::literal(&installation::extension()?.to_string_lossy())))?)
}

/// For work that needs the extension and no database.
pub(crate) fn in_memory() -> Result<Connection> {
    open_database(&start_duckdb(":memory:")?, ":memory:", &[])
}

/// Tries again while another process has the database, for up to `limit`.
pub(crate) fn patiently<T>(limit: Duration, cancel: &Cancel, open: impl Fn() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match open() {
            Err(error) if error.retryable && started.elapsed() < limit && !cancel.is_cancelled() => {
                std::thread::sleep(Duration::from_millis(50))
            }
            outcome => return outcome,
        }
    }
}

/// DuckDB names a database after its file, and then finds `retail.sales` in `retail.duckdb` ambiguous. So if a schema
/// has that name, or the script will create one, the database becomes `retail_db`.
fn attach_unambiguously(instance: &Instance, path: &str, script: &[Statement]) -> Result<Connection> {
    let connection = attach(instance, path, None)?;
    let stem = connection.first_column("SELECT current_database()")?.concat();
    let mut schemas = connection.first_column("SELECT schema_name FROM duckdb_schemas()")?;
    schemas.push("_kafka".to_owned());
    schemas.extend(script.iter().filter_map(|statement| match &statement.kind {
        StatementKind::CreateSchema(name) => Some(name.clone()),
        StatementKind::Import(Import { target: ImportTarget::Schema(parts), .. }) => parts.last().cloned(),
        _ => None,
    }));

    let mut name = stem.clone();
    while schemas.iter().any(|schema| schema.eq_ignore_ascii_case(&name)) {
        name.push_str("_db");
    }
    if name == stem {
        return Ok(connection);
    }
    drop(connection);
    instance.detach(&stem)?;
    attach(instance, path, Some(&name))
}

fn attach(instance: &Instance, path: &str, name: Option<&str>) -> Result<Connection> {
    instance.attach(path, name).map_err(|error| {
        if error.is_locked_file() {
            Error::outage(format!("the database {path} is locked by another process"))
                .detail(error.bare_message)
                .hint("Try again when that process has closed it, or wait for it with --lock-timeout.")
        } else {
            Error::new(format!("cannot open the database {path}")).detail(error.bare_message)
        }
    })?;
    Ok(instance.connect()?)
}
