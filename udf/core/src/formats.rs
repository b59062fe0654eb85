//! Builds the formats that the properties ask for, with their registry or schema files.

use std::sync::Arc;

use crate::format::avro::Avro;
use crate::format::json::Json;
use crate::format::path::Side;
use crate::format::plain::Plain;
use crate::format::schema_id::SchemaSource;
use crate::format::{Format, TimeOptions};
use crate::properties::Properties;
use crate::{Error, Result};

pub fn name(properties: &Properties, side: Side) -> &str {
    let name = match side {
        Side::Key => properties.get("RECORD_KEY_FORMAT"),
        Side::Value => {
            let given = properties.given("RECORD_VALUE_FORMAT").or(properties.given("RECORD_FORMAT"));
            given.or(properties.get("RECORD_VALUE_FORMAT"))
        }
    };
    name.unwrap_or_default()
}

/// Uses no network.
pub fn open(properties: &Properties, side: Side, registry: Option<&Arc<dyn SchemaSource>>) -> Result<Arc<dyn Format>> {
    let registry = || {
        registry.cloned().ok_or_else(|| {
            Error::new(format!("SCHEMA_REGISTRY_URL is missing, and the {}s are read as Avro", side.name()))
                .hint(format!("Add it, or set RECORD_{}_FORMAT.", side.name().to_uppercase()))
        })
    };
    Ok(match name(properties, side) {
        "json" => Arc::new(Json),
        "string" => Arc::new(Plain::String),
        _ => Arc::new(Avro::with_registry(registry()?)),
    })
}

pub fn time_options(_properties: &Properties) -> Result<TimeOptions> {
    Ok(TimeOptions::default())
}
