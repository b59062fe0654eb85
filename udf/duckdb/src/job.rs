//! The setting `kafka_import_job`, by which a server marks the connections that may still import after its lockdown.
//!
//! It is set to `KEY:NAME`, and then reads `NAME`. The first key that is set before the lockdown is the only valid one.

use std::sync::OnceLock;

use duckdb_neo::connection::{Context, SettingScope};
use duckdb_neo::custom_option::{CustomOptionBuilder, CustomOptionCallbacks};
use duckdb_neo::extension::Extension;
use duckdb_neo::value::Value;
use duckdb_neo::{DuckDBType, ToValue};
use kafka_import_base::Error;

use crate::guard::{JOB_SETTING, guarded, has_external_access};

#[derive(Default)]
struct JobSetting {
    key: OnceLock<String>,
}

pub(crate) fn register(extension: &Extension) -> duckdb_neo::Result<()> {
    let description = "For kafka-import serve, which marks the connections of its jobs with it.";
    CustomOptionBuilder::new(JOB_SETTING, description, String::logical_type(extension)?, JobSetting::default())
        .default_value("".value(extension)?)
        .default_scope(SettingScope::Session)
        .no_global()
        .register(extension)
}

impl CustomOptionCallbacks for JobSetting {
    fn update(&self, context: &Context, value: Value, _: SettingScope, is_reset: bool) -> duckdb_neo::Result<Value> {
        guarded(|| {
            if is_reset {
                return Ok(value);
            }
            let text = value.get::<String>()?.unwrap_or_default();
            let (key, name) = text.split_once(':').unwrap_or_default();
            if !key.is_empty() && has_external_access(context)? {
                self.key.get_or_init(|| key.to_owned());
            }
            match self.key.get() {
                Some(known) if known == key => Ok(name.value(context)?),
                _ => Err(Error::new(format!("{JOB_SETTING} is for kafka-import serve")).into()),
            }
        })
    }
}
