//! `IMPORT INTO SCHEMA` without `CDC_FORMAT`: which table each topic gets, and the import that fills it.

use std::collections::BTreeMap;
use std::sync::Arc;

use kafka_import_base::{Error, ReadType, Result};
use kafka_import_engine::{OffsetList, Session, Settings, topic_names};
use kafka_import_request::{Key, Properties, TableName, Topics, key};

use super::Inspected;
use super::head_start::HeadStart;
use super::locate::Located;
use super::request::{Request, RunKind};
use crate::table::{Books, Statement};

const LISTS_OF_OFFSETS: [Key; 3] = [key::START_AT, key::END_AT, key::SKIP_OFFSETS];

/// What a table's run has of the import into its schema.
#[derive(Clone)]
pub(super) struct Membership {
    /// What `kafka_import(RUN = ...)` calls the table's run.
    pub handle: String,
    pub request: Arc<Request>,
    /// With the table's place among the others, once the first of them is about to read.
    pub head_start: Option<(Arc<HeadStart>, usize)>,
    /// For the report.
    pub notes: Vec<String>,
}

/// The last import into each table that a schema's imports have filled, by the table's name in lower case.
type Filled = BTreeMap<String, Statement>;

fn topic_of(statement: &Statement) -> &str {
    statement.properties.get(key::TOPIC_NAME.name()).map_or("", String::as_str)
}

impl Located {
    /// Whether the schema is no change stream's.
    pub(super) fn is_per_topic(&self, books: &Books) -> bool {
        let is_replica = || books.headings().iter().any(|heading| heading.key.matches(&self.owner.key()));
        self.request.may_be_per_topic() && !(self.request.kind.reuses_last_import() && is_replica())
    }

    /// A run for each topic's table.
    pub(super) fn members(&self, books: &Books, read_type: ReadType) -> Result<Vec<Inspected>> {
        let (filled, is_reset) = (self.filled(books)?, self.request.kind == RunKind::Reset);
        if !matches!(self.request.kind, RunKind::Prepare | RunKind::Stage | RunKind::Rehearsal | RunKind::Reset) {
            return Err(Error::new("that takes one table, not a schema").hint("Name the table in TABLE_NAME."));
        } else if is_reset && filled.is_empty() {
            return Err(Error::new(format!("nothing has been imported into schema {} yet", self.owner.schema)));
        }
        let last = filled.values().next().cloned().unwrap_or_default();
        let kept = self.kept.clone().keeping();
        let session = Session::open(kept.settings(self.request.properties_over(&last)?)?)?;
        let mut tables = match self.request.names_topics() || !is_reset {
            true => tables_for(topic_names(session.source(), &session.settings().topics)?, session.settings())?,
            false => filled.iter().map(|(table, last)| (topic_of(last).to_owned(), table.clone())).collect(),
        };
        let (topics, settings) = (Vec::from_iter(tables.iter().map(|(topic, _)| topic.clone())), session.settings());
        settings.check_topics(&topics)?;
        tables.retain(|(_, table)| !is_reset || filled.contains_key(&table.to_ascii_lowercase()));

        let matches = |topic: &str| matches!(&settings.topics, Topics::Pattern(pattern) if pattern.is_match(topic));
        let known = Vec::from_iter(filled.values().map(topic_of).filter(|topic| matches(topic)));
        let gone = known.iter().filter(|topic| !topics.iter().any(|now| now == *topic));
        let mut notes = Vec::from_iter(gone.map(|topic| kafka_import_engine::gone_note(topic)));
        let (whole, mut members) = (Arc::new(self.request.clone()), Vec::new());
        for (topic, table) in tables {
            let last = filled.get(&table.to_ascii_lowercase());
            let request = self.request_for(&topic, &table, last, !known.is_empty())?;
            if is_reset && !request.has(key::START_AT) {
                continue;
            }
            let membership = Membership {
                handle: format!("{}/{}", self.id, members.len()),
                request: whole.clone(),
                head_start: None,
                notes: std::mem::take(&mut notes),
            };
            let id = uuid::Uuid::new_v4().to_string();
            let located = Self::new(&id, request, self.catalog.clone(), Some(membership), kept.clone(), read_type);
            let member = located.and_then(|located| Inspected::new(located, books, read_type));
            members.push(member.map_err(|error| about_topic(error, &topic))?);
        }
        if members.is_empty() {
            return Err(Error::new(format!("none of those topics has a table in schema {}", self.owner.schema))
                .hint("Check the topics and SOURCE_TOPIC_PREFIX."));
        }
        Ok(members)
    }

    fn filled(&self, books: &Books) -> Result<Filled> {
        let mut filled = Filled::new();
        let keys = books.headings().iter().map(|heading| &heading.key);
        for key in keys.filter(|key| key.table_schema.eq_ignore_ascii_case(self.owner.bookkeeping_schema())) {
            let statement = Some(books.stored(key)?.statement).filter(|statement| statement.is_of_schema);
            filled.extend(statement.map(|statement| (key.table_name.to_ascii_lowercase(), statement)));
        }
        Ok(filled)
    }

    /// `last` is the table's last import. With `has_begun`, the pattern has been imported before.
    fn request_for(&self, topic: &str, table: &str, last: Option<&Statement>, has_begun: bool) -> Result<Request> {
        let name = TableName { parts: vec![self.owner.database.clone(), self.owner.schema.clone(), table.to_owned()] };
        let (request, is_reset) = (&self.request, self.request.kind == RunKind::Reset);
        let exists = self.catalog.find(&name).is_some();
        let takes_any = is_reset || !exists || request.has(key::ADD_SOURCE) || request.has(key::REPLACE_SOURCE);
        if let Some(other) = last.map(topic_of).filter(|other| *other != topic && !takes_any) {
            return Err(one_name(other, topic, table).detail(format!("\"{other}\" has filled it so far.")));
        }
        let given = request.own_properties()?;
        let narrowed = |key: &Key| Some((*key, OffsetList::narrowed(given.given(*key)?, topic)));
        let mut own = Vec::from_iter(LISTS_OF_OFFSETS.iter().filter_map(narrowed));
        own.push((key::TOPIC_NAME, topic.to_owned()));
        // A table that an import has made follows its topic, and one that the user made stays as it is.
        let was_made =
            last.is_some_and(|last| last.properties.get(key::CREATE_TABLE.name()).is_some_and(|it| it == "true"));
        if !is_reset && !given.mentions(key::CREATE_TABLE) && (!exists || was_made) {
            own.push((*key::CREATE_TABLE, "true".to_owned()));
        }
        // A start at `latest` would lose what a new topic got before it was noticed.
        let first_start: &[_] = if has_begun && last.is_none() { &[key::START_AT, *key::LAST_RECORDS] } else { &[] };
        let properties = Properties::parse(own)?.over(given).without(&[key::TOPIC_PATTERN, key::TABLE_NAME]);
        let properties = properties.without(first_start).to_map();
        Ok(Request { into: name.clone(), owner: name, properties, ..request.clone() })
    }
}

/// Each topic with the name of its table.
fn tables_for(topics: Vec<String>, settings: &Settings) -> Result<Vec<(String, String)>> {
    let prefix = settings.properties.given(key::SOURCE_TOPIC_PREFIX).unwrap_or_default();
    let mut tables = BTreeMap::<_, (String, String)>::new();
    for topic in topics {
        let table = topic.strip_prefix(prefix).unwrap_or(&topic).to_owned();
        if table.is_empty() || table.starts_with('.') && table != topic {
            return Err(Error::new(format!(
                "SOURCE_TOPIC_PREFIX leaves \"{table}\" as the table of topic \"{topic}\""
            ))
            .hint("Give all that stands before the table's name, with any dot, as in 'shop.'."));
        }
        if let Some((other, _)) = tables.insert(table.to_ascii_lowercase(), (topic.clone(), table.clone())) {
            return Err(one_name(&other, &topic, &table));
        }
    }
    Ok(tables.into_values().collect())
}

fn one_name(one: &str, other: &str, table: &str) -> Error {
    Error::new(format!("topics \"{one}\" and \"{other}\" would both fill table \"{table}\""))
        .hint("Leave one of them out, or change SOURCE_TOPIC_PREFIX. Letter case does not tell tables apart.")
}

/// Says which of many topics an error is about, unless it does already.
pub(super) fn about_topic(error: Error, topic: &str) -> Error {
    let named = format!("topic \"{topic}\"");
    if error.fact.contains(&named) { error } else { Error { fact: format!("{named}: {}", error.fact), ..error } }
}
