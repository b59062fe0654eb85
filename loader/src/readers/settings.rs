//! A reader's settings, under PostgreSQL's names. Only the time zone and the search path reach DuckDB.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use kafka_import_base::quote::{identifier, literal};

use super::error::{Result, SqlError, state};
use crate::duckdb::Connection;
use crate::duration;

pub(super) const SERVER_VERSION: &str = "16.0";

/// Each with its value, and whether clients are told of it unasked.
const FIXED: [(&str, &str, bool); 14] = [
    ("server_version", SERVER_VERSION, true),
    ("server_version_num", "160000", false),
    ("server_encoding", "UTF8", true),
    ("client_encoding", "UTF8", true),
    ("DateStyle", "ISO, MDY", true),
    ("IntervalStyle", "postgres", true),
    ("integer_datetimes", "on", true),
    ("standard_conforming_strings", "on", true),
    ("is_superuser", "off", true),
    ("bytea_output", "hex", false),
    ("default_table_access_method", "heap", false),
    ("max_identifier_length", "255", false),
    ("max_index_keys", "32", false),
    ("transaction_read_only", "on", false),
];

/// Each with its default. The last six change nothing, and clients set them by themselves.
const OPEN: [(&str, &str); 10] = [
    ("TimeZone", "UTC"),
    ("search_path", "main"),
    ("statement_timeout", "0"),
    ("default_transaction_isolation", "read committed"),
    ("application_name", ""),
    ("client_min_messages", "notice"),
    ("default_transaction_read_only", "on"),
    ("extra_float_digits", "1"),
    ("idle_in_transaction_session_timeout", "0"),
    ("lock_timeout", "0"),
];

/// What a client is told as it logs in with these parameters.
pub(super) fn first_reported(startup: &HashMap<String, String>) -> HashMap<String, String> {
    let fixed = FIXED
        .iter()
        .filter(|(.., is_reported)| *is_reported)
        .map(|(name, value, _)| (name.to_string(), value.to_string()));
    let zone = asked_for(startup).remove("timezone").unwrap_or("UTC".to_owned());
    fixed.chain([("TimeZone".to_owned(), zone)]).collect()
}

/// For `catalog.sql`.
pub(super) fn fixed_as_sql() -> String {
    FIXED.map(|(name, value, _)| format!("('{}', '{value}')", name.to_lowercase())).join(", ")
}

/// The open settings among a login's parameters, and among its `options`.
fn asked_for(startup: &HashMap<String, String>) -> BTreeMap<String, String> {
    let options = startup.get("options").into_iter().flat_map(|options| options.split_whitespace());
    let options = options.filter_map(|option| option.trim_start_matches("-c").trim_start_matches("--").split_once('='));
    let all = startup.iter().map(|(name, value)| (&**name, &**value)).chain(options);
    all.filter(|(name, _)| open(name).is_some()).map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect()
}

fn open(name: &str) -> Option<(&'static str, &'static str)> {
    OPEN.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name))
}

fn fixed(name: &str) -> Option<(&'static str, &'static str)> {
    FIXED.into_iter().find(|(known, ..)| known.eq_ignore_ascii_case(name)).map(|(name, value, _)| (name, value))
}

pub(super) struct Settings<'a> {
    connection: &'a Connection,
    /// By name in lower case.
    at_login: BTreeMap<String, String>,
    values: BTreeMap<&'static str, String>,
    /// What `SET LOCAL` has replaced.
    before_local: BTreeMap<&'static str, String>,
    /// The time zone that the client knows.
    reported_zone: String,
}

impl<'a> Settings<'a> {
    pub(super) fn new(connection: &'a Connection, startup: &HashMap<String, String>) -> Result<Self> {
        let (values, before_local, reported_zone) = Default::default();
        let mut settings = Self { connection, at_login: asked_for(startup), values, before_local, reported_zone };
        settings.reset()?;
        settings.take_new_zone();
        Ok(settings)
    }

    pub(super) fn reset(&mut self) -> Result<()> {
        OPEN.iter().try_for_each(|(name, _)| self.set(name, None, false))
    }

    /// Its name as PostgreSQL spells it, and its value.
    pub(super) fn get(&self, name: &str) -> Result<(&'static str, &str)> {
        let own = open(name).map(|(name, _)| (name, &*self.values[name]));
        own.or(fixed(name)).ok_or_else(|| unknown(name))
    }

    /// `None` is the value from the login.
    pub(super) fn set(&mut self, name: &str, value: Option<&str>, is_local: bool) -> Result<()> {
        let Some((name, default)) = open(name) else { return keep_fixed(name, value) };
        let value = value.or(self.at_login.get(&name.to_lowercase()).map(String::as_str)).unwrap_or(default).to_owned();
        let invalid = || SqlError::new(state::INVALID_PARAMETER_VALUE, format!("{name} cannot be \"{value}\""));
        match name {
            _ if self.values.get(name) == Some(&value) => {}
            "TimeZone" => self
                .connection
                .execute(&format!("SET SESSION TimeZone = {}", literal(&zone(&value))))
                .map_err(|_| invalid())?,
            "search_path" if !self.values.contains_key(name) && value == default => {}
            "search_path" => self.search(&value)?,
            "statement_timeout" => _ = timeout(&value).ok_or_else(invalid)?,
            "default_transaction_isolation" => _ = keeps_snapshot(&value).ok_or_else(invalid)?,
            _ => {}
        }
        match self.values.insert(name, value).filter(|_| is_local) {
            Some(before) => _ = self.before_local.entry(name).or_insert(before),
            None => _ = self.before_local.remove(name),
        }
        Ok(())
    }

    /// As in PostgreSQL, a schema that is not there is passed over. So is the bookkeeping.
    fn search(&self, path: &str) -> Result<()> {
        let known = self.connection.first_column(
            "SELECT schema_name FROM system.main.duckdb_schemas() WHERE database_name = current_database() \
             AND lower(schema_name) NOT IN ('_kafka', 'pg_catalog', 'information_schema')",
        )?;
        let found = path
            .split(',')
            .filter_map(|name| known.iter().find(|known| known.eq_ignore_ascii_case(name.trim().trim_matches('"'))));
        let names: Vec<_> = found.map(String::as_str).chain(["main"]).map(identifier).collect();
        Ok(self.connection.execute(&format!("SET search_path = {}", literal(&names.join(","))))?)
    }

    pub(super) fn end_transaction(&mut self) -> Result<()> {
        std::mem::take(&mut self.before_local)
            .into_iter()
            .try_for_each(|(name, value)| self.set(name, Some(&value), false))
    }

    /// The time zone, if it has changed since the last call.
    pub(super) fn take_new_zone(&mut self) -> Option<String> {
        let zone = &self.values["TimeZone"];
        (std::mem::replace(&mut self.reported_zone, zone.clone()) != *zone).then(|| zone.clone())
    }

    pub(super) fn statement_timeout(&self) -> Option<Duration> {
        timeout(&self.values["statement_timeout"]).filter(|timeout| !timeout.is_zero())
    }

    pub(super) fn keeps_snapshot(&self) -> bool {
        keeps_snapshot(&self.values["default_transaction_isolation"]) == Some(true)
    }
}

/// PostgreSQL reads `GMT+02:00` as POSIX does: two hours west of Greenwich. JDBC relies on that.
fn zone(name: &str) -> String {
    match name.strip_prefix("GMT").or(name.strip_prefix("UTC")).and_then(|offset| offset.split_at_checked(1)) {
        Some(("+", offset)) => format!("GMT-{offset}"),
        Some(("-", offset)) => format!("GMT+{offset}"),
        _ => name.to_owned(),
    }
}

fn timeout(value: &str) -> Option<Duration> {
    value.parse().map(Duration::from_millis).ok().or_else(|| duration::parse(value).ok())
}

fn keeps_snapshot(level: &str) -> Option<bool> {
    match &*level.to_lowercase() {
        "read committed" | "read uncommitted" => Some(false),
        "repeatable read" | "serializable" => Some(true),
        _ => None,
    }
}

/// It may be set to what it is, or to the start of that, as `DateStyle` to `ISO`.
fn keep_fixed(name: &str, value: Option<&str>) -> Result<()> {
    let (name, own) = fixed(name).ok_or_else(|| unknown(name))?;
    let plain = |text: &str| text.split(',').next().unwrap_or_default().trim().replace('-', "").to_lowercase();
    if value.is_none_or(|value| plain(value) == plain(own)) {
        return Ok(());
    }
    Err(SqlError::new(state::FEATURE_NOT_SUPPORTED, format!("{name} is always {own}")))
}

fn unknown(name: &str) -> SqlError {
    SqlError::new(state::UNDEFINED_OBJECT, format!("a reader has no setting \"{name}\""))
}
