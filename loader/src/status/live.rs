//! `status --live`: asks the brokers how far each table is behind. The database stays closed.

use std::collections::{BTreeSet, HashMap};

use kafka_import_base::{Error, Result};
use kafka_import_request::{Key, key};

use super::export::{KAFKA, destination};
use super::overview::TableLine;
use crate::database;
use crate::duckdb::Connection;
use crate::host::Host;
use crate::status::last_import::{LastImport, json_rows};

pub(super) fn ask_brokers(tables: &mut [TableLine], host: &Host) -> Result<()> {
    let connection = database::in_memory()?;
    host.watch(&connection);
    for line in tables.iter_mut().filter(|line| destination(&line.table) != Some(KAFKA)) {
        let lag = lag(&connection, &line.table.last_import).map(|lag| lag + line.table.held_changes());
        line.lag_records =
            Some(lag.map_err(|error| Error { fact: format!("{}: {}", line.name, error.fact), ..error })?);
    }
    Ok(())
}

fn lag(connection: &Connection, import: &LastImport) -> Result<u64> {
    let given = |key: Key| Some((key.name(), import.given(key)?.to_owned()));
    let mut source: Vec<_> =
        [key::TOPIC_NAME, key::TOPIC_PATTERN, key::PARTITIONS].into_iter().filter_map(given).collect();
    if source.is_empty() {
        let topics: BTreeSet<_> = import.positions.iter().map(|(topic, ..)| topic.as_str()).collect();
        source.push(("TOPIC_NAME", Vec::from_iter(topics).join(",")));
    }
    let sql = format!(
        "SELECT json_array(topic, partition, earliest_offset, high_watermark)::VARCHAR FROM kafka_metadata({})",
        import.arguments(source, &[])?
    );
    let reached: HashMap<_, _> = import.positions.iter().map(|(topic, part, next)| ((topic, *part), *next)).collect();
    let behind = |(topic, partition, earliest, end): &(String, i32, i64, i64)| {
        u64::try_from(end - reached.get(&(topic, *partition)).unwrap_or(earliest)).unwrap_or(0)
    };
    Ok(json_rows(connection, &sql)?.iter().map(behind).sum())
}
