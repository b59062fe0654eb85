//! Imports whose rows and checkpoints are kept outside DuckDB. They plan and scan as any other.

mod columns;
pub(crate) mod export;
pub(crate) mod export_pass;
pub(crate) mod export_state;
mod spark;
mod spark_task;

use kafka_import_base::{Error, ErrorKind, ReadType, Result};
use kafka_import_request::{OnNewField, Properties, all_properties, key};
use serde_json::json;
pub use spark_task::SparkTask;

use crate::resume::way_past;
use crate::session::Session;
use crate::settings::{KeptClients, Settings};

/// What keeps the rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Host {
    Parquet,
    Iceberg,
    Spark,
}

impl Host {
    fn name(self) -> &'static str {
        match self {
            Self::Parquet | Self::Iceberg => "an export",
            Self::Spark => "Spark",
        }
    }

    fn settings(self, properties: &Properties) -> Result<Settings> {
        let for_tables = [
            key::TABLE_NAME,
            *key::CREATE_TABLE,
            *key::DRY_RUN,
            key::STORED_OFFSETS,
            key::RETENTION,
            key::RETENTION_COLUMN,
        ];
        let changes = all_properties().map(|(_, property)| property.key()).filter(|key| key.name().starts_with("CDC_"));
        let (changes, leave_out) = (Vec::from_iter(changes), "It is for imports into a table. Leave it out.");
        if self == Self::Iceberg {
            properties.refuse(&for_tables, self.name(), "It is for imports into a DuckDB table. Leave it out.")?;
            let why = "A change stream updates and deletes rows, and an export only appends. Apply the stream to \
                       DuckDB tables with IMPORT, or leave this out to append the change records as they are.";
            properties.refuse(&changes, "an Iceberg table", why)?;
            return Settings::new(properties.clone()).map(following_by_default);
        }
        let refused = [&for_tables[..], &[*key::WIDEN_COLUMNS, key::RESUME_FROM], &changes].concat();
        properties.refuse(&refused, self.name(), leave_out)?;
        if properties.get(key::ON_NEW_FIELD) == Some("add") {
            return Err(Error::new(format!("ON_NEW_FIELD = 'add' does not apply to {}", self.name()))
                .hint("Use 'warn' or 'fail', and give a new field its column in COLUMNS."));
        }
        Settings::new(properties.clone())
    }

    /// The engine's hints name remedies that only a table has.
    fn reworded(error: Error) -> Error {
        let hint = match error.kind {
            ErrorKind::Loss(loss) => &way_past(loss),
            ErrorKind::NothingToInferFrom => "Run it again once there are records, or give COLUMNS.",
            ErrorKind::NewField => "Give it a column in COLUMNS, or use ON_NEW_FIELD = 'warn'.",
            ErrorKind::Other | ErrorKind::NeedsStaging | ErrorKind::Conflict | ErrorKind::Unconfirmed => return error,
        };
        error.hint(hint)
    }
}

/// An Iceberg table follows its topic, unless the user has listed its columns.
fn following_by_default(mut settings: Settings) -> Settings {
    let is_given = |key| settings.properties.given(key).is_some();
    if !is_given(key::COLUMNS) {
        settings.widens_columns |= !is_given(*key::WIDEN_COLUMNS);
        if !is_given(key::ON_NEW_FIELD) && !is_given(key::RESCUE_COLUMN) {
            settings.on_new_field = OnNewField::Add;
        }
    }
    settings
}

/// `kafka_external`: what a client asks of the extension, and the answer as JSON.
pub fn answer_external(question: &str, text: &str, kept: &KeptClients, read_type: ReadType) -> Result<String> {
    match question {
        "type" => Ok(to_json(&read_type(text)?)),
        "reach" => return reach(from_json(text)?, kept).map(|()| String::new()),
        "source" => spark::Source::new(from_json(text)?, read_type).map(|source| to_json(&source)),
        "ends" => from_json::<spark::Source>(text)?.ends(kept).map(|ends| to_json(&ends)),
        "advance" => from_json::<spark::Advance>(text)?.answer(kept).map(|advanced| to_json(&advanced)),
        "splits" => from_json::<spark::Cut>(text)?.answer().map(|splits| json!({ "splits": splits }).to_string()),
        _ => Err(Error::new("kafka_external is for kafka-import's own clients, and has no such question")),
    }
    .map_err(Host::reworded)
}

/// Connects for an import that is about to run, so that a dead broker is met while no lock is held.
fn reach(properties: Vec<(String, String)>, kept: &KeptClients) -> Result<()> {
    Session::open(kept.settings(Properties::parse(properties)?)?)?.describe().map(drop)
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("it is plain data")
}

fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        Error::new("the extension cannot read what its client sent")
            .detail(error.to_string())
            .hint("Install the same release of kafka-import on every machine.")
    })
}
