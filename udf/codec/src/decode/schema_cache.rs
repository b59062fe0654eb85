//! Schemas and plans that are made once. An id is unique only within a registry's context, so each topic has its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use kafka_import_base::{ColumnType, Error, lock};

use super::Payload;
use super::fault::{Decoded, Fault};
use super::path::Side;
use super::rules::{Rule, with_tagged_fields};
use super::schema_id::{RegisteredSchema, SchemaId, SchemaLanguage, SchemaSource, subject};
use super::selection::Selection;

type Compiled<T> = (Arc<T>, Vec<Rule>);

/// Schemas fetched and compiled once for all workers, failures included.
pub struct SchemaCache<T> {
    source: Arc<dyn SchemaSource>,
    /// `None` for any.
    language: Option<SchemaLanguage>,
    compile: fn(&RegisteredSchema) -> Result<T, String>,
    /// By subject.
    known: Mutex<HashMap<String, Subject<T>>>,
}

struct Subject<T> {
    by_id: HashMap<SchemaId, Decoded<Compiled<T>>>,
    /// `None` until it has been asked for.
    latest: Option<Option<Arc<T>>>,
}

impl<T> SchemaCache<T> {
    /// Junk can name any number of ids.
    const MOST: usize = 10_000;

    pub fn new(
        source: Arc<dyn SchemaSource>,
        language: Option<SchemaLanguage>,
        compile: fn(&RegisteredSchema) -> Result<T, String>,
    ) -> Self {
        Self { source, language, compile, known: Mutex::default() }
    }

    /// For a reader that takes every field.
    pub fn get(&self, id: SchemaId, payload: Payload) -> Decoded<Arc<T>> {
        let (schema, rules) = self.compiled(id, payload)?;
        rules.first().map_or(Ok(schema), |rule| Err(rule.stop(id)))
    }

    /// For one that takes none.
    pub(crate) fn to_describe(&self, id: SchemaId, payload: Payload) -> Decoded<Arc<T>> {
        self.compiled(id, payload).map(|(schema, _)| schema)
    }

    /// For one that takes some.
    pub(crate) fn to_select(
        &self,
        id: SchemaId,
        payload: Payload,
        selection: &Selection,
        describe: impl Fn(&T) -> Decoded<ColumnType>,
    ) -> Decoded<Arc<T>> {
        let (schema, rules) = self.compiled(id, payload)?;
        for rule in rules {
            if rule.touches(selection, &describe(&schema)?) {
                return Err(rule.stop(id));
            }
        }
        Ok(schema)
    }

    /// The newest schema of a topic, if it has one that can be used. Only one that `waits` fails in an outage.
    pub fn latest(&self, topic: &str, side: Side, waits: bool) -> Decoded<Option<Arc<T>>> {
        self.with_subject(topic, side, |name, subject| self.latest_of(name, subject, waits))
    }

    fn with_subject<R>(&self, topic: &str, side: Side, act: impl FnOnce(&str, &mut Subject<T>) -> R) -> R {
        let (name, mut known) = (subject(topic, side), lock(&self.known));
        act(&name, known.entry(name.clone()).or_insert_with(|| Subject { by_id: HashMap::new(), latest: None }))
    }

    fn latest_of(&self, name: &str, subject: &mut Subject<T>, waits: bool) -> Decoded<Option<Arc<T>>> {
        if let Some(latest) = &subject.latest {
            return Ok(latest.clone());
        }
        let schema = self
            .source
            .latest(name, waits)?
            .filter(|schema| self.language.is_none_or(|wanted| wanted == schema.language));
        let latest = schema.and_then(|schema| (self.compile)(&schema).ok()).map(Arc::new);
        subject.latest = (waits || latest.is_some()).then(|| latest.clone());
        Ok(latest)
    }

    fn compiled(&self, id: SchemaId, payload: Payload) -> Decoded<Compiled<T>> {
        self.with_subject(payload.topic, payload.side, |name, subject| {
            if subject.by_id.len() >= Self::MOST {
                subject.by_id.retain(|_, schema| schema.is_ok());
            }
            let fetched = subject.by_id.entry(id).or_insert_with(|| self.fetch(id, name, payload.side)).clone();
            match fetched {
                // Another registry, or a missing right, would make every record look bad.
                Err(fault) if fault.is_bad_record() && !subject.by_id.values().any(Result::is_ok) && self.latest_of(name, subject, true)?.is_none() => {
                    let detail = format!("Nor has the registry shown a usable schema for \"{name}\", so the record is not taken to be at fault.");
                    Err(Fault::fatal(fault.error().clone().detail(detail)))
                }
                fetched => fetched,
            }
        })
    }

    fn fetch(&self, id: SchemaId, subject: &str, side: Side) -> Decoded<Compiled<T>> {
        let schema = self.source.by_id(id, subject)?;
        if let Some(wanted) = self.language.filter(|wanted| *wanted != schema.language) {
            let hint = format!("Check RECORD_{}_FORMAT.", side.name().to_uppercase());
            return Err(Fault::new(format!("schema {id} is {:?}, not {wanted:?}", schema.language)).hint(hint));
        }
        let compiled = (self.compile)(&schema).map_err(|why| unusable(id, &why))?;
        Ok((Arc::new(compiled), with_tagged_fields(&schema)))
    }
}

/// No record is to blame for its schema.
pub(crate) fn unusable(id: SchemaId, why: &str) -> Fault {
    Fault::fatal(Error::new(format!("schema {id} cannot be used: {why}")).hint("SKIP_OFFSETS gets past its records."))
}

/// One worker's plans, by topic and by whatever tells schemas apart. Records come in runs, so the last is tried first.
pub struct PlanCache<K, P> {
    plans: Vec<P>,
    places: HashMap<String, HashMap<K, usize>>,
    topic: String,
    last: Option<(K, usize)>,
}

impl<K, P> Default for PlanCache<K, P> {
    fn default() -> Self {
        Self { plans: Vec::new(), places: HashMap::new(), topic: String::new(), last: None }
    }
}

impl<K: Copy + Eq + std::hash::Hash, P> PlanCache<K, P> {
    #[inline]
    pub fn get(&mut self, topic: &str, key: K, compile: impl FnOnce() -> Decoded<P>) -> Decoded<&P> {
        let place = match self.last {
            Some((last, place)) if last == key && self.topic == topic => place,
            _ => self.find(topic, key, compile)?,
        };
        Ok(&self.plans[place])
    }

    /// The plan, if it has been made.
    pub(crate) fn known(&self, topic: &str, key: K) -> Option<&P> {
        self.places.get(topic)?.get(&key).map(|place| &self.plans[*place])
    }

    #[inline(never)]
    fn find(&mut self, topic: &str, key: K, compile: impl FnOnce() -> Decoded<P>) -> Decoded<usize> {
        let place = self.places.get(topic).and_then(|places| places.get(&key)).copied().unwrap_or(self.plans.len());
        if place == self.plans.len() {
            self.plans.push(compile()?);
            self.places.entry(topic.to_owned()).or_default().insert(key, place);
        }
        topic.clone_into(&mut self.topic);
        self.last = Some((key, place));
        Ok(place)
    }
}
