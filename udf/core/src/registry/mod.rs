//! A client for Confluent-compatible schema registries.

mod http;

use std::sync::Arc;
use std::time::Duration;

use http::{Http, Patience};
use serde::Deserialize;

use crate::format::fault::{Decoded, Fault};
use crate::format::schema_id::{RegisteredSchema, SchemaId, SchemaLanguage, SchemaSource};
use crate::properties::Properties;
use crate::{Error, Result};

const MAX_REFERENCES: usize = 1000;
const MAX_REFERENCE_DEPTH: usize = 64;

struct Registry(Http);

#[derive(Deserialize)]
struct SchemaReply {
    schema: String,
    #[serde(rename = "schemaType")]
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

impl Registry {
    fn resolve(&self, reply: SchemaReply, patience: Patience) -> Result<RegisteredSchema> {
        let mut references = Vec::new();
        self.add_references(&reply, &mut references, 0, patience)?;
        let language = match reply.schema_type.as_deref() {
            Some("PROTOBUF") => SchemaLanguage::Protobuf,
            Some("JSON") => SchemaLanguage::Json,
            _ => SchemaLanguage::Avro,
        };
        Ok(RegisteredSchema { language, text: reply.schema, references })
    }

    fn add_references(
        &self,
        schema: &SchemaReply,
        found: &mut Vec<(String, String)>,
        depth: usize,
        patience: Patience,
    ) -> Result<()> {
        for Reference { name, subject, version } in schema.references.iter().flatten() {
            if found.iter().any(|(known, _)| known == name) {
                continue;
            }
            if depth >= MAX_REFERENCE_DEPTH || found.len() >= MAX_REFERENCES {
                return Err(Error::new(format!(
                    "a schema has more than {MAX_REFERENCES} references, or they nest over {MAX_REFERENCE_DEPTH} deep"
                )));
            }
            let path = format!("/subjects/{}/versions/{version}?deleted=true", http::escape(subject));
            let reply: SchemaReply = self.0.get(&path, patience)?.ok_or_else(|| {
                Error::new(format!(
                    "the registry lacks version {version} of subject \"{subject}\", which a schema needs"
                ))
            })?;
            self.add_references(&reply, found, depth + 1, patience)?;
            found.push((name.clone(), reply.schema));
        }
        Ok(())
    }
}

impl SchemaSource for Registry {
    fn by_id(&self, id: SchemaId, subject: &str) -> Decoded<RegisteredSchema> {
        let unknown = || {
            Fault::new(format!("the registry has no schema with id {id}"))
                .hint("Check that SCHEMA_REGISTRY_URL names the registry that the producer uses.")
        };
        let path = match id {
            // Registries keep ids as signed numbers, and answer others with errors of their own.
            SchemaId::Number(number) if i32::try_from(number).is_err() => return Err(unknown()),
            SchemaId::Number(_) => format!("/schemas/ids/{id}"),
            SchemaId::Guid(_) => format!("/schemas/guids/{id}"),
        };
        // The subject finds an id in another context; without it, one that was registered under any other name.
        let with_subject = format!("{path}?subject={}", http::escape(subject));
        let reply = match self.0.get(&with_subject, Patience::Retry).map_err(Fault::fatal)? {
            Some(reply) => Some(reply),
            None => self.0.get(&path, Patience::Retry).map_err(Fault::fatal)?,
        };
        self.resolve(reply.ok_or_else(unknown)?, Patience::Retry).map_err(Fault::fatal)
    }

    fn latest(&self, subject: &str) -> Option<RegisteredSchema> {
        let reply = self.0.get(&format!("/subjects/{}/versions/latest", http::escape(subject)), Patience::Once);
        self.resolve(reply.ok()??, Patience::Once).ok()
    }
}

/// The registry that the properties name, if any. Uses no network.
pub fn open(properties: &Properties, stall_timeout: Duration) -> Result<Option<Arc<dyn SchemaSource>>> {
    let Some(urls) = properties.given("SCHEMA_REGISTRY_URL") else { return Ok(None) };
    Ok(Some(Arc::new(Registry(Http::new(urls, stall_timeout)?))))
}
