//! Confluent's API, which most registries speak.

use kafka_import_base::{Error, Result};
use kafka_import_codec::{Decoded, Fault, RegisteredSchema, SchemaId, SchemaLanguage, SchemaSource};
use kafka_import_kafka::escape;
use serde::Deserialize;

use super::http::{Http, Patience};
use super::{check_references, unknown_id};

pub(super) struct Confluent(pub Http);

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

impl Confluent {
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
            check_references(found.len(), depth)?;
            let path = format!("/subjects/{}/versions/{version}?deleted=true", escape(subject));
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

impl SchemaSource for Confluent {
    fn by_id(&self, id: SchemaId, subject: &str) -> Decoded<RegisteredSchema> {
        let unknown = || unknown_id(id);
        let path = match id {
            // Registries keep ids as signed numbers, and answer others with errors of their own.
            SchemaId::Number(number) if i32::try_from(number).is_err() => return Err(unknown()),
            SchemaId::Number(_) => format!("/schemas/ids/{id}"),
            SchemaId::Guid(_) => format!("/schemas/guids/{id}"),
            SchemaId::Long(_) | SchemaId::Global(_) | SchemaId::Content(_) => {
                return Err(
                    unknown().hint("If it is Apicurio's id, end SCHEMA_REGISTRY_URL in /apis/registry/v2 or v3.")
                );
            }
        };
        // The subject finds an id in another context; without it, one that was registered under any other name.
        let with_subject = format!("{path}?subject={}", escape(subject));
        let reply = match self.0.get(&with_subject, Patience::Retry).map_err(Fault::fatal)? {
            Some(reply) => Some(reply),
            None => self.0.get(&path, Patience::Retry).map_err(Fault::fatal)?,
        };
        self.resolve(reply.ok_or_else(unknown)?, Patience::Retry).map_err(Fault::fatal)
    }

    fn latest(&self, subject: &str) -> Option<RegisteredSchema> {
        let reply = self.0.get(&format!("/subjects/{}/versions/latest", escape(subject)), Patience::Once);
        self.resolve(reply.ok()??, Patience::Once).ok()
    }
}
