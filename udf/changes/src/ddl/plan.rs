//! Turns the statements that an import has read into events, or refuses them.
//!
//! An online schema tool fills a shadow table, and ends by swapping it with the real one. If the shadow is replicated,
//! that is two ordinary renames. If not, the replica goes on as it is, and only takes over what was done to the
//! shadow's columns.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use kafka_import_base::{Result, excerpt};
use regex::Regex;

use super::{Alteration, Effect, Event, same};
use crate::options::{Mode, Options};

/// Older ones are forgotten. Only a replay that goes back past them needs them.
const MOST_EVENTS: usize = 1000;

/// As gh-ost, pt-online-schema-change and Spirit name the shadow, and the real table once it is swapped out.
static SHADOW: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(.*\.)?_+([^.]+)_(?:gho|new)$"));
static RETIRED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(.*\.)?_+([^.]+?)(?:_\d{14})?_(?:del|old)(?:_[\d_]+)?$"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Whether `name` is a tool's name for `table`.
fn stands_for(pattern: &Regex, name: &str, table: &str) -> bool {
    let own = |name: &str| name.rsplit('.').next().unwrap_or(name).trim_start_matches('_').to_ascii_lowercase();
    pattern.captures(name).is_some_and(|parts| own(&parts[2]) == own(table))
}

/// A statement that was read. `event` has its place, for each of its effects.
#[derive(Clone)]
pub(crate) struct Statement {
    pub event: Event,
    pub effects: Vec<Effect>,
}

/// What is known besides the statements.
pub(crate) struct Planning<'a> {
    pub options: &'a Options,
    pub is_schema: bool,
    pub topics: Vec<&'a str>,
    /// The source tables that are replicated, in lower case, each with the time when its first change was sent.
    pub replicated: HashMap<String, u64>,
}

impl Planning<'_> {
    /// Gives all events, and how many at their end are new.
    pub(crate) fn extend(mut self, earlier: &[Event], statements: &[Statement]) -> Result<(Vec<Event>, usize)> {
        let mut events = earlier[earlier.len().saturating_sub(MOST_EVENTS)..].to_vec();
        let (old, mut digests) = (events.len(), HashSet::<_>::from_iter(earlier.iter().map(|event| event.digest)));
        let mut statements = Vec::from_iter(statements);
        statements.sort_by_key(|statement| statement.event.stamp.sent);
        for (place, &Statement { event, effects }) in statements.iter().enumerate() {
            if !digests.insert(event.digest) {
                continue;
            }
            let coming = statements[place..].iter().take(2).flat_map(|statement| &statement.effects);
            for effect in effects {
                let alterations = match effect {
                    Effect::MovesRows(table) if self.options.mode == Mode::Replica && self.had_rows(table, event) => {
                        let why = format!("It adds or removes rows of {}, and no change says which.", excerpt(table));
                        return Err(
                            event.refused(&why, "Do the same to the replica, or take a new snapshot of the table.")
                        );
                    }
                    Effect::MovesRows(_) | Effect::Truncates(_) => continue,
                    Effect::Alters(Alteration::CreateTable(table)) if !SHADOW.is_match(table) => continue,
                    Effect::Alters(Alteration::RenameTable { from, to }) => {
                        self.rename(from, to, event, &events, coming.clone())?
                    }
                    Effect::Alters(alteration) => vec![alteration.clone()],
                };
                events.extend(alterations.into_iter().map(|alteration| Event { alteration, ..event.clone() }));
            }
        }
        let new = events.len() - old;
        Ok((events, new))
    }

    fn had_rows(&self, table: &str, event: &Event) -> bool {
        self.replicated.get(&table.to_ascii_lowercase()).is_some_and(|&since| since <= event.stamp.sent)
    }

    fn replicates_shadow_of(&self, table: &str) -> bool {
        let mut names = self.replicated.keys().map(String::as_str).chain(self.topics.iter().copied());
        self.is_schema
            && self.options.mode == Mode::Replica
            && names.any(|name| stands_for(&SHADOW, name, table) && self.options.takes(name))
    }

    fn rename<'e>(
        &mut self,
        from: &str,
        to: &str,
        event: &Event,
        earlier: &[Event],
        coming: impl Iterator<Item = &'e Effect>,
    ) -> Result<Vec<Alteration>> {
        let rename = Alteration::RenameTable { from: from.to_owned(), to: to.to_owned() };
        let coming =
            coming.filter_map(|effect| if let Effect::Alters(alteration) = effect { Some(alteration) } else { None });
        let mut others = Vec::from_iter(coming).into_iter().chain(earlier.iter().map(|event| &event.alteration));
        let is_shadow = |other: &Alteration| match other {
            Alteration::CreateTable(name) | Alteration::RenameTable { from: name, .. } => {
                stands_for(&SHADOW, name, from)
            }
            _ => false,
        };
        let is_retired = stands_for(&RETIRED, to, from) && others.any(is_shadow);
        if is_retired && !self.replicates_shadow_of(from) {
            return Ok(Vec::new());
        }
        if stands_for(&SHADOW, from, to) && !self.replicates_shadow_of(to) && !self.has_just_left(to, event, earlier) {
            return Ok(columns_of_shadow(from, to, earlier));
        }

        let (shown_from, shown_to) = (excerpt(from), excerpt(to));
        let (had_rows, takes_new_name) = (self.had_rows(from, event), self.options.takes(to));
        if had_rows && !takes_new_name && !is_retired {
            let why = format!("{shown_from} is replicated, and its new name {shown_to} is left out.");
            return Err(event.refused(&why, "Take the new name in SOURCE_TABLES, and not in EXCLUDE_TABLES."));
        }
        let has_begun = self.replicated.values().any(|&since| since <= event.stamp.sent);
        let is_unseen = !had_rows && !self.replicates_shadow_of(to) && takes_new_name;
        if is_unseen && (self.has_just_left(to, event, earlier) || has_begun && !self.options.takes(from)) {
            let why =
                format!("No change to {shown_from} was read, so the rows that it brings to {shown_to} are not known.");
            return Err(event.refused(&why, "Unless it was empty, take a new snapshot of the table."));
        }
        if had_rows {
            self.replicated.insert(to.to_ascii_lowercase(), 0);
        }
        Ok(vec![if is_retired && !takes_new_name { Alteration::DropTable(from.to_owned()) } else { rename }])
    }

    /// Whether the same statement has taken a replicated table from this name.
    fn has_just_left(&self, table: &str, event: &Event, earlier: &[Event]) -> bool {
        let own = |other: &&Event| (other.stamp.position, other.stamp.time) == (event.stamp.position, event.stamp.time);
        self.had_rows(table, event)
            && earlier.iter().rev().take_while(own).any(|other| other.alteration.concerns(table))
    }
}

/// What was done to the columns of `shadow` since it was made, as if to `table`. It ends with the shadow's drop.
fn columns_of_shadow(shadow: &str, table: &str, earlier: &[Event]) -> Vec<Alteration> {
    let is_start = |alteration: &Alteration| match alteration {
        Alteration::CreateTable(name) | Alteration::DropTable(name) => same(name, shadow),
        _ => false,
    };
    let since = earlier.iter().rev().map(|event| &event.alteration).take_while(|alteration| !is_start(alteration));
    let mut own: Vec<_> = since.filter(|alteration| alteration.concerns(shadow)).cloned().collect();
    own.reverse();
    own.retain_mut(|alteration| match alteration {
        Alteration::RenameColumn { table: name, .. } | Alteration::DropColumn { table: name, .. } => {
            table.clone_into(name);
            true
        }
        _ => false,
    });
    own.push(Alteration::DropTable(shadow.to_owned()));
    own
}
