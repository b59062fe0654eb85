//! Which entry of the bookkeeping is a table's, and which entries must be filed anew because tables were renamed.

use std::collections::BTreeSet;

use super::books::{Heading, Key};
use super::{Catalog, Table};

/// What ties a table to the entry that it resumes from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Tie {
    /// There is no entry.
    #[default]
    None,
    Mark,
    /// The entry has no mark, or has lost it with the whole database.
    Name,
    /// The entry is that of the table which had this name before.
    Predecessor,
}

/// The place of one table among the entries.
#[derive(Debug, Clone, Default)]
pub(crate) struct Filing {
    pub tie: Tie,
    /// Where the entry is now.
    pub filed: Key,
    /// The mark that the entry will have, if the table carries one that is its alone.
    pub mark: Option<String>,
    /// Whether the predecessor lives on under another name, and so keeps its entry.
    pub is_copy: bool,
    /// Entries of other tables that this one may in truth be.
    pub rivals: Vec<Rival>,
    place: Key,
    /// Each entry, with the table that carries its mark.
    entries: Vec<(Heading, Option<Key>)>,
}

#[derive(Debug, Clone)]
pub(crate) struct Rival {
    pub heading: Heading,
    /// No table has its name.
    pub is_orphan: bool,
}

impl Filing {
    pub(crate) fn new(table: &Table, headings: &[Heading], catalog: &Catalog, database: &str) -> Self {
        let (place, has_marks) = (table.key(), catalog.has_marked_bookkeeping(database));
        let carriers = catalog.carriers(database);
        // A copied comment can put a mark on two tables. Then only the name decides.
        let carrier = |heading: &Heading| match &carriers.get(heading.mark.as_deref()?)?[..] {
            [only] => Some(only.clone()),
            several => several.iter().find(|key| key.matches(&heading.key)).cloned(),
        };
        let entries: Vec<_> = headings.iter().map(|heading| (heading.clone(), carrier(heading))).collect();
        let by_mark = entries.iter().find(|(_, carrier)| carrier.as_ref() == Some(&place));
        let by_name = || {
            let named = entries.iter().filter(|(heading, _)| heading.key.matches(&place));
            named.max_by_key(|(heading, _)| heading.key == place)
        };
        let (tie, entry) = match (by_mark, by_name()) {
            (Some(entry), _) => (Tie::Mark, Some(entry)),
            (None, Some(entry @ (heading, carrier))) => {
                let has_mark = carrier.is_some() || has_marks && heading.mark.is_some();
                let was_dropped = !table.exists && !table.is_schema();
                (if has_mark && !table.is_schema() || was_dropped { Tie::Predecessor } else { Tie::Name }, Some(entry))
            }
            (None, None) => (Tie::None, None),
        };
        let is_free = |mark: &&str| {
            carriers.get(*mark).is_some_and(|tables| tables.len() == 1)
                && headings.iter().all(|heading| heading.mark.as_deref() != Some(mark))
        };
        let mark = match entry {
            Some((heading, _)) if tie == Tie::Mark || table.is_schema() && has_marks => heading.mark.clone(),
            _ => table.marks().find(is_free).map(str::to_owned),
        };
        let filed = entry.map_or_else(|| place.clone(), |(heading, _)| heading.key.clone());
        let names = catalog.names(database);
        let rivals = entries.iter().filter(|(heading, carrier)| carrier.is_none() && heading.key != filed);
        let rival = |(heading, _): &(Heading, _)| Rival {
            is_orphan: !names.contains(&heading.key.folded()),
            heading: heading.clone(),
        };
        let rivals = rivals.filter(|(heading, _)| heading.may_be_counted()).map(rival).collect();
        let is_copy = tie == Tie::Predecessor && entry.is_some_and(|(_, carrier)| carrier.is_some());
        Self { tie, filed, mark, is_copy, rivals, place, entries }
    }

    pub(crate) fn heading(&self) -> Option<&Heading> {
        self.entries.iter().map(|(heading, _)| heading).find(|heading| heading.key == self.filed)
    }

    /// From which name to which. An entry in the way follows its table, or is put aside if that is gone.
    pub(crate) fn moves(&self) -> Vec<(Key, Key)> {
        let own = Some(&self.filed).filter(|_| !self.is_copy);
        let mut moves =
            Vec::from_iter(own.filter(|own| **own != self.place).map(|own| (own.clone(), self.place.clone())));
        let mut wanted = self.place.clone();
        while let Some((heading, carrier)) = self.entries.iter().find(|(heading, _)| {
            heading.key == wanted && Some(&heading.key) != own && moves.iter().all(|(from, _)| *from != heading.key)
        }) {
            let is_taken = |key: &Key| *key == self.place || moves.iter().any(|(_, to)| to == key);
            wanted = carrier.clone().filter(|key| !is_taken(key)).unwrap_or_else(|| {
                let run: String = heading.last_run.chars().take(8).collect();
                Key { table_name: format!("{} (replaced {run})", heading.key.table_name), ..heading.key.clone() }
            });
            moves.push((heading.key.clone(), wanted.clone()));
        }
        moves
    }

    /// Where the entry that was read is, once the moves are made.
    pub(crate) fn moved(&self) -> Key {
        self.moves().into_iter().find(|(from, _)| *from == self.filed).map_or_else(|| self.filed.clone(), |(_, to)| to)
    }

    /// Whether the entries that matter are still those that were read, given each one's key and last run now.
    pub(crate) fn is_current(&self, now: &[(Key, String)]) -> bool {
        let moves = self.moves();
        let mut keys = moves.iter().flat_map(|(from, to)| [from, to]).chain([&self.filed, &self.place]);
        keys.all(|key| {
            let before = self.entries.iter().find(|(heading, _)| heading.key == *key);
            before.map(|(heading, _)| &heading.last_run) == now.iter().find(|(at, _)| at == key).map(|(_, run)| run)
        })
    }

    pub(crate) fn orphans(&self) -> BTreeSet<String> {
        self.rivals.iter().filter(|rival| rival.is_orphan).map(|rival| rival.heading.last_run.clone()).collect()
    }
}

impl Heading {
    /// Version 1 kept no count, but the sum of its runs comes near one.
    fn may_be_counted(&self) -> bool {
        self.row_count.is_some_and(|count| count > 0) || self.format_version == 1
    }
}

impl Key {
    pub(super) fn folded(&self) -> (String, String) {
        (self.table_schema.to_ascii_lowercase(), self.table_name.to_ascii_lowercase())
    }
}
