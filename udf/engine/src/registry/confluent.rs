//! Confluent's API, which most registries speak.

use kafka_import_base::{Error, Result};
use kafka_import_codec::{Decoded, Fault, RegisteredSchema, SchemaId, SchemaLanguage, SchemaSource};
use kafka_import_kafka::escape;
use serde::Deserialize;

use super::http::{Http, Patience};
use super::rule_set::{Metadata, RuleSet};
use super::{check_references, unknown_id};

pub(super) struct Confluent {
    pub http: Http,
    pub heeds_rules: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SchemaReply {
    id: Option<u32>,
    schema: String,
    /// With its context, if that is not the default one.
    subject: Option<String>,
    rule_set: Option<RuleSet>,
    metadata: Option<Metadata>,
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
    /// The subject's newest schema, with its id, for a writer.
    pub(super) fn newest(&self, subject: &str) -> Result<Option<(u32, RegisteredSchema)>> {
        let path = format!("/subjects/{}/versions/latest", escape(subject));
        let Some(reply) = self.http.get::<SchemaReply>(&path, Patience::Retry)? else { return Ok(None) };
        if self.heeds_rules && reply.rule_set.as_ref().is_some_and(RuleSet::binds_writers) {
            return Err(Error::new(format!(
                "subject \"{subject}\" has rules for its writers, which an export does not run"
            ))
            .hint("They may encrypt or check values. IGNORE_SCHEMA_RULES = 'true' writes the values as they are."));
        }
        let id = reply.id.ok_or_else(|| Error::new(format!("the registry gives no id for subject \"{subject}\"")))?;
        Ok(Some((id, self.resolve(reply, Patience::Retry)?)))
    }

    /// Gives the schema's id.
    pub(super) fn register(&self, subject: &str, schema: &str) -> Result<u32> {
        #[derive(Deserialize)]
        struct Registered {
            id: u32,
        }
        let body = serde_json::json!({ "schema": schema }).to_string();
        let reply = self.http.post::<Registered>(&format!("/subjects/{}/versions", escape(subject)), &body)?;
        reply
            .map(|reply| reply.id)
            .ok_or_else(|| Error::new(format!("the registry will not make subject \"{subject}\"")))
    }

    fn resolve(&self, reply: SchemaReply, patience: Patience) -> Result<RegisteredSchema> {
        let mut references = Vec::new();
        self.add_references(&reply, &mut references, 0, patience)?;
        let language = match reply.schema_type.as_deref() {
            Some("PROTOBUF") => SchemaLanguage::Protobuf,
            Some("JSON") => SchemaLanguage::Json,
            _ => SchemaLanguage::Avro,
        };
        let rules = reply.rule_set.filter(|_| self.heeds_rules).map(|rules| rules.for_readers(reply.metadata));
        Ok(RegisteredSchema { language, text: reply.schema, references, rules: rules.unwrap_or_default() })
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
            let subject = beside(schema.subject.as_deref().unwrap_or_default(), subject);
            let path = format!("/subjects/{}/versions/{version}?deleted=true", escape(&subject));
            let mut reply: SchemaReply = self.http.get(&path, patience)?.ok_or_else(|| {
                Error::new(format!(
                    "the registry lacks version {version} of subject \"{subject}\", which a schema needs"
                ))
            })?;
            reply.subject = Some(subject);
            self.add_references(&reply, found, depth + 1, patience)?;
            found.push((name.clone(), reply.schema));
        }
        Ok(())
    }
}

/// A reference that names no context is in that of its `parent`, as in `:.prod:orders-value`.
fn beside(parent: &str, subject: &str) -> String {
    match parent.strip_prefix(":.").and_then(|rest| rest.split_once(':')) {
        Some((context, _)) if !subject.starts_with(":.") => format!(":.{context}:{subject}"),
        _ => subject.to_owned(),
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
        let query = format!("?subject={}", escape(subject));
        let fetch = || {
            let Some(mut reply) = self.http.get::<SchemaReply>(&format!("{path}{query}"), Patience::Retry)? else {
                return self.http.get(&path, Patience::Retry);
            };
            // Older servers do not say in which context they found it.
            if reply.subject.is_none() && reply.references.iter().flatten().next().is_some() {
                let subjects = self.http.get::<Vec<String>>(&format!("{path}/subjects{query}"), Patience::Retry);
                reply.subject = Patience::Retry.if_granted(subjects)?.into_iter().flatten().next();
            }
            Ok(Some(reply))
        };
        self.resolve(fetch().map_err(Fault::fatal)?.ok_or_else(unknown)?, Patience::Retry).map_err(Fault::fatal)
    }

    fn latest(&self, subject: &str, waits: bool) -> Decoded<Option<RegisteredSchema>> {
        let patience = Patience::of(waits);
        let reply = self.http.get(&format!("/subjects/{}/versions/latest", escape(subject)), patience);
        let schema = reply.and_then(|reply| reply.map(|reply| self.resolve(reply, patience)).transpose());
        patience.if_granted(schema).map_err(Fault::fatal)
    }
}
