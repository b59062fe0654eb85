//! Compares one table's offsets with those that its topics still hold, up to its checkpoint.

use kafka_import_base::stored::v2::{Checkpoint, Expiry};
use kafka_import_base::{Error, Result, fill, quote};
use kafka_import_engine::is_same_member;
use kafka_import_request::key;

use crate::duckdb::Connection;
use crate::status::last_import::{Contents, LastImport};

/// Starts of the properties that say how a record is split into rows, and how a time in it is read.
const FOR_DECODING: [&str; 14] = [
    "UNNEST",
    "RECORD_KEY_FORMAT",
    "RECORD_VALUE_FORMAT",
    "RECORD_FORMAT",
    "KEY_",
    "VALUE_",
    "SCHEMA_REGISTRY_",
    "APICURIO_",
    "IGNORE_SCHEMA_",
    "CSV_",
    "EPOCH_UNIT",
    "DATE_FORMAT",
    "TIMESTAMP_FORMAT",
    "NULL_TEXT",
];

/// What the comparison of a table cannot show.
pub(super) fn blind_spots(import: &LastImport) -> impl Iterator<Item = &'static str> {
    let Contents { checkpoints, was_enclosed, .. } = &import.contents;
    let spots = [
        (
            *was_enclosed,
            "its statement decides which records become rows, so only rows that are stored twice are looked for",
        ),
        (
            checkpoints.iter().any(|at| at.foreign_offset.is_some()),
            "it has rows of an earlier log; among their offsets no repeat is counted, and a missing record can go unseen",
        ),
    ];
    spots.into_iter().filter_map(|(applies, spot)| applies.then_some(spot))
}

/// A query for each of the table's topics, or why offsets say nothing about this table.
pub(super) fn queries(
    connection: &Connection,
    database: &str,
    import: &LastImport,
    from_first_row: bool,
) -> Result<Result<Vec<String>, &'static str>> {
    let (schema, name) = (quote::literal(&import.schema), quote::literal(&import.name));
    let columns = connection.first_column(&format!(
        "SELECT lower(column_name) FROM duckdb_columns() \
         WHERE database_name = {} AND schema_name = {schema} AND table_name = {name}",
        quote::literal(database)
    ))?;
    let has = |wanted: &str| columns.iter().any(|column| column == wanted);
    let Contents { checkpoints, was_enclosed, expiry } = &import.contents;
    let topics: Vec<_> = checkpoints.chunk_by(|one, other| one.place.topic == other.place.topic).collect();
    if import.given(key::CDC_FORMAT).is_some() {
        return Ok(Err("it holds the result of changes, not a row for each record"));
    } else if !has("kafka_partition") || !has("kafka_offset") {
        return Ok(Err("it has no kafka_partition and kafka_offset columns"));
    } else if topics.is_empty() {
        return Ok(Err("it has no checkpoint"));
    } else if topics.len() > 1 && !has("kafka_topic") {
        return Ok(Err("it has rows of several topics, and no kafka_topic column"));
    }
    // Nothing stores where such an import began, and what lies before it was never wanted.
    let began_late = import.given(key::LAST_RECORDS).is_some()
        || import.given(key::START_AT).is_some_and(|start| !start.eq_ignore_ascii_case("earliest"));

    let expiry = expiry.as_ref().filter(|_| !was_enclosed);
    // Where no record says how old its row is, the oldest rows are the first.
    let expires_in_order = expiry.is_some_and(|expiry| expiry.field.is_none() || expiry.has_default);
    let expiry = expiry.filter(|expiry| expiry.field.is_some());
    let unnests = import.given(key::UNNEST).is_some() && !was_enclosed;
    // Only to count a record's rows or to learn its age is anything decoded, so that otherwise no registry is needed.
    let decodes = unnests || expiry.is_some();
    let item = match unnests && has("kafka_item") {
        _ if *was_enclosed => Some("hash(*COLUMNS(*))"),
        has_items => has_items.then_some("kafka_item::UBIGINT"),
    };
    let is_kept = expiry.map_or("true".to_owned(), |Expiry { column, cutoff, .. }| {
        format!("({} < {}::{}) IS NOT TRUE", quote::identifier(&column.name), quote::literal(cutoff), column.ty)
    });
    let flag = |is_so: bool| if is_so { "true" } else { "false" };

    let query = |checkpoints: &[Checkpoint]| {
        let topic = &checkpoints[0].place.topic;
        let list = |item: fn(&Checkpoint) -> String| checkpoints.iter().map(item).collect::<Vec<_>>().join(",");
        let own = [
            ("TOPIC_NAME", topic.clone()),
            ("PARTITIONS", list(|at| at.place.partition.to_string())),
            ("END_AT", list(|at| format!("{}:{}", at.place.partition, at.place.next_offset.unwrap_or(0)))),
            // A connection may hold a cap.
            ("CONSUME_ALL_OFFSETS", "true".to_owned()),
        ];
        let own = own.into_iter().chain(one_column(import, expiry));
        let arguments = match decodes {
            true => import.arguments(own.chain([("REJECT_LIMIT", "unlimited".to_owned())]), &FOR_DECODING)?,
            false => import.arguments(own.chain([("RECORD_VALUE_FORMAT", "string".to_owned())]), &[])?,
        };
        let topic = quote::literal(topic);
        let is_of_topic = if has("kafka_topic") { format!("kafka_topic = {topic}") } else { "true".to_owned() };
        let values = [
            ("arguments", &*arguments),
            ("is_kept", &*is_kept),
            ("checkpoints", &*list(as_row)),
            ("kafka", &*quote::qualified(&[database, "_kafka"])),
            ("table", &*quote::qualified(&[database, &import.schema, &import.name])),
            ("label", &*quote::literal(&import.table_name().to_string())),
            ("is_filed", &*import.filed.condition()),
            ("topic", &*topic),
            ("topic_id", &*checkpoints[0].place.topic_id.as_deref().map_or("NULL".to_owned(), quote::literal)),
            ("decodes", flag(decodes)),
            ("unnests", flag(unnests)),
            ("has_every_record", flag(!was_enclosed)),
            ("item", item.unwrap_or("NULL")),
            ("different", item.map_or("NULL", |_| "count(DISTINCT item)")),
            ("is_of_topic", &*is_of_topic),
            ("from_first_row", flag((from_first_row || began_late || expires_in_order) && !was_enclosed)),
        ];
        Ok::<_, Error>(fill(include_str!("compare.sql"), &values))
    };
    topics.into_iter().map(query).collect::<Result<_>>().map(Ok)
}

fn as_row(at: &Checkpoint) -> String {
    let (next, first, foreign) = (at.place.next_offset, at.first_offset, at.foreign_offset);
    let [next, first, foreign] = [next, first, foreign].map(|offset| offset.unwrap_or(-1));
    format!("({}, {next}::BIGINT, {first}::BIGINT, {foreign}::BIGINT)", at.place.partition)
}

/// The properties that read a record's age, or else as little of it as can be.
fn one_column(import: &LastImport, expiry: Option<&Expiry>) -> [(&'static str, String); 4] {
    let (name, definition, field) = match expiry {
        Some(Expiry { column, field: Some(field), .. }) => (&*column.name, column.definition(), field.clone()),
        _ => ("", "written BIGINT".to_owned(), "timestamp".to_owned()),
    };
    let units = import.given(key::EPOCH_UNITS).unwrap_or_default().split(',');
    let mut units = units.filter(|unit| unit.rsplit_once('=').is_some_and(|(own, _)| is_same_member(own.trim(), name)));
    [
        ("RECORD_FIELDS", field),
        ("COLUMNS", definition),
        ("MATCH_COLUMNS", "position".to_owned()),
        ("EPOCH_UNITS", units.next().unwrap_or_default().to_owned()),
    ]
}
