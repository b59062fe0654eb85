//! `kafka-import serve`.

use std::env;
use std::net::SocketAddr;
use std::path::{self, PathBuf};
use std::time::Duration;

use clap::Args;
use kafka_import_base::{Cancel, Error, Result};
use kafka_import_lake::FileSize;
use kafka_import_loader::{Password, ReaderOptions, Serving, parse_address, parse_duration};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::scheduler_arguments::SchedulerArguments;
use crate::terminal;

const PASSWORD_VARIABLE: &str = "KAFKA_IMPORT_SQL_PASSWORD";

#[derive(Args)]
#[command(after_help = "Readers log in under any name, with the password in the variable KAFKA_IMPORT_SQL_PASSWORD.")]
pub(crate) struct Arguments {
    /// Where PostgreSQL clients connect. A port alone is on 127.0.0.1; any other address needs TLS
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = parse_address)]
    sql: SocketAddr,

    /// The server's certificate and its chain, as PEM. Readers must then use TLS
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<PathBuf>,

    /// Its private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,

    /// The most readers that are connected at once
    #[arg(long, value_name = "COUNT", default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..))]
    max_readers: u16,

    /// How long a reader's query, cursor or snapshot may last
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = parse_duration)]
    query_timeout: Duration,

    /// DuckDB's memory for jobs and readers together, such as 8GB. By default, 80% of the machine's
    #[arg(long, value_name = "SIZE")]
    memory_limit: Option<FileSize>,

    #[command(flatten)]
    jobs: SchedulerArguments,
}

pub(super) fn run(arguments: Arguments, cancel: &Cancel) -> Result<()> {
    let password = env::var(PASSWORD_VARIABLE).ok().filter(|password| !password.is_empty()).ok_or_else(|| {
        Error::new("readers need a password").hint(format!("Put one into the variable {PASSWORD_VARIABLE}."))
    })?;
    let readers = ReaderOptions {
        address: arguments.sql,
        password: Password::new(&password),
        tls: arguments.tls_certificate.zip(arguments.tls_key),
        most: arguments.max_readers.into(),
        query_timeout: arguments.query_timeout,
    };
    // Each job keeps its connections to the brokers, and the usual soft limit is 1,024 files.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });

    let jobs = arguments.jobs.options();
    let (folder, host) =
        (path::absolute(&jobs.jobs_file).unwrap_or_default().with_file_name(""), terminal::host(jobs.format, cancel));
    let serving = Serving::prepare(jobs, readers, arguments.memory_limit, &host)?;
    // Scripts run in the folder of their jobs file.
    env::set_current_dir(&folder).map_err(|error| Error::new(format!("cannot enter {}: {error}", folder.display())))?;
    let outcome = serving.run();
    // Exit handlers would tear DuckDB down under a job that still waits for a dead broker.
    signal_hook::low_level::exit(terminal::exit_code(outcome).into())
}
