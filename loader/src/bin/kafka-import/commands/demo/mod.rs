//! `kafka-import demo`: two imports of a sales topic, with nothing to install or start.

mod broker;
mod registry;
mod sales;

use std::fmt::Display;
use std::io::{Write, stdout};

use kafka_import_base::{Cancel, Error, Result};
use kafka_import_loader::{Format, JobOptions, run_job};

use self::broker::Broker;
use self::sales::{EVENING, MORNING, Sale};
use crate::terminal;

const TOPIC: &str = "SALES-POSITIONS";
const PARTITIONS: i32 = 2;

const CREATE_TABLE: &str = "\
CREATE SCHEMA RETAIL;
CREATE TABLE RETAIL.SALES_POSITIONS (
  PRODUCT         VARCHAR(500),
  PRICE           DECIMAL(4, 2),
  SALE_TIME       TIMESTAMP,
  KAFKA_PARTITION DECIMAL(18, 0),
  KAFKA_OFFSET    DECIMAL(36, 0)
);";

const SHOW_ROWS: &str = "SELECT * FROM RETAIL.SALES_POSITIONS ORDER BY SALE_TIME;";

const SEE_IT_LIVE: &str = "\
-- To see a table fill while you query it, serve that script, and connect with any PostgreSQL client:
--   printf '[[job]]\\nscript = \"job.sql\"\\nfollow = true\\n' > jobs.toml
--   KAFKA_IMPORT_SQL_PASSWORD=secret kafka-import serve shop.duckdb jobs.toml --sql 5433 --listen 9308
--   psql postgresql://me:secret@localhost:5433/shop";

pub(super) fn run(cancel: &Cancel) -> Result<()> {
    let folder = tempfile::tempdir().map_err(failed("create a temporary folder"))?;
    let database = folder.path().join("shop.duckdb");
    let show_and_run = |sql: &str| {
        say(sql)?;
        run_job(&database.to_string_lossy(), sql, &JobOptions::default(), &terminal::host(Format::Table, cancel))
            .map(drop)
    };

    let broker = Broker::start(TOPIC, PARTITIONS).map_err(failed("start the embedded broker"))?;
    let registry = registry::serve(sales::SCHEMA_ID, sales::SCHEMA).map_err(failed("start the embedded registry"))?;
    let produce = |sales: &[Sale]| broker.produce(sales.iter().map(Sale::to_avro)).map_err(failed("produce the sales"));
    let import = format!(
        "IMPORT INTO RETAIL.SALES_POSITIONS
FROM SCRIPT KAFKA_CONSUMER WITH
  BOOTSTRAP_SERVERS   = '{}'
  SCHEMA_REGISTRY_URL = 'http://{registry}'
  TOPIC_NAME          = '{TOPIC}'
  TABLE_NAME          = 'RETAIL.SALES_POSITIONS';",
        broker.address
    );

    produce(MORNING)?;
    say(format_args!("-- The topic {TOPIC} holds {} sales, as Avro. They need a table.", MORNING.len()))?;
    show_and_run(CREATE_TABLE)?;
    say("-- One statement imports them, and reports on each partition.")?;
    show_and_run(&import)?;
    show_and_run(SHOW_ROWS)?;

    produce(EVENING)?;
    say(format_args!("-- {} more sales have arrived. The same statement imports only those.", EVENING.len()))?;
    show_and_run(&import)?;
    show_and_run(SHOW_ROWS)?;
    say("-- For a topic of your own, start from a script in sql/: kafka-import run shop.duckdb job.sql")?;
    say(SEE_IT_LIVE)
}

fn say(paragraph: impl Display) -> Result<()> {
    writeln!(stdout(), "{paragraph}\n").map_err(failed("write to standard output"))
}

fn failed<Cause: Display>(action: &str) -> impl FnOnce(Cause) -> Error {
    move |cause| Error::new(format!("cannot {action}: {cause}"))
}
