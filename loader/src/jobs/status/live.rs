//! `status --live`: asks the brokers how far each table is behind. The database stays closed.

use std::collections::{BTreeSet, HashMap};

use kafka_import_core::{Error, Result};

use super::overview::TableLine;
use crate::duckdb::Connection;
use crate::jobs::last_import::{LastImport, json_rows};
use crate::script::open;
use crate::signals;

pub fn ask_brokers(tables: &mut [TableLine]) -> Result<()> {
    let instance = open::start_duckdb(":memory:")?;
    let connection = open::open_database(&instance, ":memory:", &[])?;
    signals::interrupt_on_stop(connection.monitor());
    for line in tables {
        let lag = lag(&connection, &line.table.last_import);
        line.lag_records =
            Some(lag.map_err(|error| Error { fact: format!("{}: {}", line.name, error.fact), ..error })?);
    }
    Ok(())
}

fn lag(connection: &Connection, import: &LastImport) -> Result<u64> {
    let given = |name| Some((name, import.properties.get(name)?.clone()));
    let mut source: Vec<_> = ["TOPIC_NAME", "TOPIC_PATTERN", "PARTITIONS"].into_iter().filter_map(given).collect();
    if source.is_empty() {
        let topics: BTreeSet<_> = import.positions.iter().map(|(topic, ..)| topic.as_str()).collect();
        source.push(("TOPIC_NAME", Vec::from_iter(topics).join(",")));
    }
    let sql = format!(
        "SELECT json_array(topic, partition, earliest_offset, high_watermark)::VARCHAR FROM kafka_metadata({})",
        import.arguments(source)?
    );
    let reached: HashMap<_, _> = import.positions.iter().map(|(topic, part, next)| ((topic, *part), *next)).collect();
    let behind = |(topic, partition, earliest, end): &(String, i32, i64, i64)| {
        u64::try_from(end - reached.get(&(topic, *partition)).unwrap_or(earliest)).unwrap_or(0)
    };
    Ok(json_rows(connection, &sql)?.iter().map(behind).sum())
}
