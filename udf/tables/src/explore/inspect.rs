//! `kafka_inspect`: a topic's formats, and the statements that import it.

use kafka_import_base::{Column, ColumnType, Error, OwnedRecord, Result, quote};
use kafka_import_changes::{detect_changes, without_own};
use kafka_import_codec::{Cell, Rows, Side, detect_format, format_name};
use kafka_import_engine::{BareScan, Session, Settings};
use kafka_import_request::{Key, Properties, TableName, Topics, key};

use crate::listing::Listing;

pub(super) const LISTING: Listing = Listing {
    name: "kafka_inspect",
    description: "Detects a topic's formats, and writes a query, a CREATE TABLE and an IMPORT for it.",
    example: "FROM kafka_inspect(BOOTSTRAP_SERVERS = 'localhost:9092', TOPIC_NAME = 'sales')",
    columns,
    fill,
};

fn columns() -> Vec<Column> {
    ["key_format", "value_format", "preview", "create_table", "import"]
        .map(|name| Column::new(name, ColumnType::Text))
        .into()
}

const UPSERT_ADVICE: &str =
    "-- There are tombstones. To keep only each key's last value, inspect with CDC_FORMAT = 'upsert'.\n";

fn fill(given: &Properties, rows: &mut Rows) -> Result<()> {
    let settings = Settings::new(given.clone())?;
    let Sample { topic, records, has_tombstones } = some_records(&settings)?;
    let registry = settings.registry()?;
    let found = match given.given(key::CDC_FORMAT) {
        Some(_) => Some(Vec::new()),
        None if given.given(key::RECORD_FIELDS).is_some() => None,
        None => detect_changes(&records, &topic, registry.as_ref())?,
    };
    if let Some(found) = found {
        return fill_for_changes(given.clone().over(Properties::parse(found)?), rows);
    }
    let detect = |side, names: &[Key]| match names.iter().any(|&name| given.given(name).is_some()) {
        true => Ok(Properties::default()),
        false => Properties::parse(detect_format(&records, side, &topic, registry.as_ref())?),
    };
    let mut properties = given
        .clone()
        .over(detect(Side::Value, &[key::RECORD_VALUE_FORMAT, key::RECORD_FORMAT, key::VALUE_SCHEMA_FILE])?);
    let has_keys = records.iter().any(|record| record.key.is_some());
    let with_key =
        detect(Side::Key, &[key::RECORD_KEY_FORMAT, key::KEY_SCHEMA_FILE]).map(|key| properties.clone().over(key));
    let key_format =
        with_key.as_ref().ok().filter(|_| has_keys).map(|with_key| format_name(with_key, Side::Key).to_owned());
    if settings.record_fields.iter().flatten().filter_map(|item| item.path()).any(|path| path.side == Side::Key) {
        properties = with_key?;
    }

    let table = match (given.given(key::TABLE_NAME), &settings.topics) {
        (Some(name), _) => TableName::parse(name)?.parts,
        (None, topics) if topics.may_be_several() => vec!["records".to_owned()],
        (None, _) => vec![topic.replace(['.', '-'], "_")],
    };
    let (table, properties) = (quote::qualified(&table), properties.without(&[key::TABLE_NAME]));
    let (columns, matching) = BareScan::columns_for_statement(&properties)?;
    let definitions: Vec<_> = columns.iter().map(|column| format!("  {}", column.definition())).collect();
    let create_table = format!("CREATE TABLE IF NOT EXISTS {table} (\n{}\n);", definitions.join(",\n"));
    let with = matching.over(properties.clone()).as_arguments().join("\n  ");
    let advice = if has_tombstones { UPSERT_ADVICE } else { "" };
    let import = format!("{advice}IMPORT INTO {table}\nFROM SCRIPT KAFKA_CONSUMER WITH\n  {with};");
    let lenient = Properties::parse([("REJECT_LIMIT", "unlimited")])?
        .over(properties.clone().without(&[key::ON_NEW_FIELD, *key::WIDEN_COLUMNS]));
    let preview = format!("FROM kafka_import({}) LIMIT 5", lenient.as_arguments().join(", "));
    let value_format = format_name(&properties, Side::Value);
    rows.push(&[
        key_format.as_ref().into(),
        value_format.into(),
        (&preview).into(),
        (&create_table).into(),
        (&import).into(),
    ])
}

/// A change stream makes its own tables, so there is no `CREATE TABLE` to show.
fn fill_for_changes(properties: Properties, rows: &mut Rows) -> Result<()> {
    let into = match properties.given(key::TABLE_NAME) {
        Some(name) => quote::qualified(&TableName::parse(name)?.parts),
        None => "SCHEMA replica".to_owned(),
    };
    let defaults = Properties::parse([("CREATE_TABLE", "true"), ("ON_NEW_FIELD", "add")])?;
    let with = properties.clone().without(&[key::TABLE_NAME]).over(defaults).as_arguments().join("\n  ");
    let import = format!("IMPORT INTO {into}\nFROM SCRIPT KAFKA_CONSUMER WITH\n  {with};");
    let format = properties.required(key::CDC_FORMAT)?;
    let plain = without_own(properties.clone()).without(&[
        key::TABLE_NAME,
        *key::CREATE_TABLE,
        key::ON_NEW_FIELD,
        *key::WIDEN_COLUMNS,
        key::EPOCH_UNITS,
    ]);
    let raw = Properties::parse([("RECORD_VALUE_FORMAT", "bytes")])?.over(plain.without(&[key::VALUE_SCHEMA_FILE]));
    let preview = format!("FROM kafka_import({}) LIMIT 5", raw.as_arguments().join(", "));
    rows.push(&[
        Cell::Null,
        format.into(),
        (&preview).into(),
        "-- The import makes the tables.".into(),
        (&import).into(),
    ])
}

/// Of the first topic that has a value.
struct Sample {
    topic: String,
    records: Vec<OwnedRecord>,
    has_tombstones: bool,
}

fn some_records(settings: &Settings) -> Result<Sample> {
    const MOST: usize = 500;
    let pass = Session::open(settings.clone())?.plan(&Default::default())?;
    let (mut topic, mut records, mut has_tombstones) = (None, Vec::new(), false);
    pass.records().sample(|job, record| {
        has_tombstones |= record.key.is_some() && record.value.is_none();
        if record.value.is_some()
            && records.len() < MOST
            && *topic.get_or_insert_with(|| job.id.topic.clone()) == job.id.topic
        {
            records.push(OwnedRecord::from(record));
        }
        Ok(topic.is_some())
    })?;
    let what = match &settings.topics {
        Topics::Named(names) if names.len() == 1 => format!("topic \"{}\" has", names[0]),
        _ => "the topics have".to_owned(),
    };
    let topic = topic.ok_or_else(|| {
        Error::new(format!("{what} no record with a value to look at")).hint("Try again once there is one.")
    })?;
    Ok(Sample { topic, records, has_tombstones })
}
