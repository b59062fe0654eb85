//! Which parts of a key or value go to which columns, as a tree that every format can follow.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use kafka_import_base::ColumnType;

use super::fault::{Decoded, Fault};
use super::path::{FieldPath, Segment, Side, field_suffix};

/// What the first import learned about a topic's fields. Paths leave list and map steps out: `value.items.price`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FieldHistory {
    /// FieldNaming that are not new, whether or not a column takes them.
    pub known: BTreeSet<String>,
    /// For a renamed field, the names it had before.
    pub former_names: BTreeMap<String, BTreeSet<String>>,
}

#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// This place, as [`FieldHistory`] names it.
    pub path: String,
    /// The columns that take the value here, whole.
    pub targets: Vec<Target>,
    pub fields: Vec<FieldSelection>,
    pub items: Vec<(usize, Selection)>,
    /// Every field here is wanted, so one without a column is worth a word.
    pub wants_all: bool,
    /// The fields here that have no column and are not new, as suffixes of `path`.
    passed_over: HashSet<String>,
    by_name: HashMap<String, usize>,
    by_lower_case: HashMap<String, usize>,
}

#[derive(Debug, Clone)]
pub struct FieldSelection {
    pub name: String,
    any_case: bool,
    pub selection: Selection,
}

#[derive(Debug, Clone)]
pub struct Target {
    pub column: usize,
    /// For a nested column, how its children are filled: by a record's fields, or by each item or map value.
    pub children: Selection,
}

/// A field's place in [`Selection::fields`].
#[derive(Debug, Clone, Copy)]
pub struct Found {
    pub index: usize,
    /// By its own name, rather than in another case or by a former name. An exact match wins.
    pub exact: bool,
}

impl Selection {
    pub fn new<'a>(
        side: Side,
        columns: impl Iterator<Item = (&'a FieldPath, usize, &'a ColumnType)>,
        wildcards: &[FieldPath],
        history: &FieldHistory,
    ) -> Self {
        let mut root = Self::at(side.name().to_owned());
        for (path, column, ty) in columns.filter(|(path, ..)| path.side == side) {
            root.descend(&path.segments, path.any_case).add_target(column, ty);
            if let Some(name) = &path.as_one_name {
                root.field(name, false).add_target(column, ty);
            }
        }
        for path in wildcards.iter().filter(|path| path.side == side) {
            root.descend(&path.segments, false).wants_all = true;
        }
        root.learn(history);
        root
    }

    /// The whole of a value into one column.
    pub fn whole(path: &str, column: usize, ty: &ColumnType) -> Self {
        let mut selection = Self::at(path.to_owned());
        selection.add_target(column, ty);
        selection
    }

    fn at(path: String) -> Self {
        Self { path, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.targets.is_empty() && !self.looks_inside()
    }

    pub fn looks_inside(&self) -> bool {
        self.wants_all || !self.fields.is_empty() || !self.items.is_empty()
    }

    /// Finds a field, trying `expected` first: records nearly always keep their fields in one order.
    #[inline]
    pub fn find(&self, name: &str, expected: usize) -> Option<Found> {
        match self.fields.get(expected) {
            Some(field) if field.name == name => Some(Found { index: expected, exact: true }),
            _ => self.look_up(name),
        }
    }

    pub fn look_up(&self, name: &str) -> Option<Found> {
        let index = self.by_name.get(name).or_else(|| {
            if self.by_lower_case.is_empty() { None } else { self.by_lower_case.get(&name.to_lowercase()) }
        })?;
        Some(Found { index: *index, exact: self.fields[*index].name == name })
    }

    /// Pairs a schema's fields, each given as its name and then its aliases, with the selected ones.
    pub fn pair_with(&self, names: &[Vec<&str>]) -> Vec<Vec<&Selection>> {
        let mut best: Vec<Option<(u8, usize)>> = vec![None; self.fields.len()];
        for (place, names) in names.iter().enumerate() {
            for (nth, name) in names.iter().enumerate() {
                let Some(found) = self.look_up(name) else { continue };
                let candidate = (2 * u8::from(nth > 0) + u8::from(!found.exact), place);
                best[found.index] = Some(best[found.index].map_or(candidate, |known| known.min(candidate)));
            }
        }
        let mut pairs = vec![Vec::new(); names.len()];
        for (field, best) in self.fields.iter().zip(best) {
            if let Some((_, place)) = best {
                pairs[place].push(&field.selection);
            }
        }
        pairs
    }

    pub fn item(&self, index: usize) -> Option<&Selection> {
        self.items.iter().find(|(wanted, _)| *wanted == index).map(|(_, selection)| selection)
    }

    /// The path of a field without a column, if it is a new one.
    pub fn new_field(&self, name: &str) -> Option<String> {
        if !self.wants_all || self.passed_over.contains(name) {
            return None;
        }
        let suffix = field_suffix(name);
        (!self.passed_over.contains(&suffix[1..])).then(|| format!("{}{suffix}", self.path))
    }

    fn descend(&mut self, segments: &[Segment], last_in_any_case: bool) -> &mut Self {
        let Some((segment, rest)) = segments.split_first() else { return self };
        let inner = match segment {
            Segment::Field(name) => self.field(name, last_in_any_case && rest.is_empty()),
            Segment::Item(index) => {
                let place = self.items.iter().position(|(known, _)| known == index).unwrap_or_else(|| {
                    self.items.push((*index, Self::at(self.path.clone())));
                    self.items.len() - 1
                });
                &mut self.items[place].1
            }
        };
        inner.descend(rest, last_in_any_case)
    }

    fn field(&mut self, name: &str, any_case: bool) -> &mut Self {
        let index = *self.by_name.entry(name.to_owned()).or_insert(self.fields.len());
        if index == self.fields.len() {
            let selection = Self::at(format!("{}{}", self.path, field_suffix(name)));
            self.fields.push(FieldSelection { name: name.to_owned(), any_case, selection });
        }
        if any_case {
            self.by_lower_case.entry(name.to_lowercase()).or_insert(index);
        }
        &mut self.fields[index].selection
    }

    fn add_target(&mut self, column: usize, ty: &ColumnType) {
        let mut children = Self::at(self.path.clone());
        match ty {
            ColumnType::Struct(fields) => {
                children.wants_all = true;
                for (child, (name, ty)) in fields.iter().enumerate() {
                    children.field(name, true).add_target(child, ty);
                }
            }
            ColumnType::List { item, .. } => children.add_target(0, item),
            ColumnType::Map { value, .. } => children.add_target(1, value),
            _ => {}
        }
        self.targets.push(Target { column, children });
    }

    fn learn(&mut self, history: &FieldHistory) {
        let prefix = format!("{}.", self.path);
        if self.wants_all {
            let below = history.known.range(prefix.clone()..).map_while(|path| path.strip_prefix(&prefix));
            self.passed_over = below.map(str::to_owned).collect();
        }
        for (index, field) in self.fields.iter_mut().enumerate() {
            let path = &field.selection.path;
            let renamed = history
                .former_names
                .iter()
                .filter(|(current, _)| *current == path || field.any_case && current.eq_ignore_ascii_case(path));
            for former in renamed.flat_map(|(_, names)| names) {
                self.by_name.entry(former.clone()).or_insert(index);
            }
            field.selection.learn(history);
        }
        self.items.iter_mut().for_each(|(_, selection)| selection.learn(history));
        self.targets.iter_mut().for_each(|target| target.children.learn(history));
    }
}

/// Finds the wanted keys of one map, each at most once.
pub(crate) struct KeyMatcher<'a, T> {
    wanted: &'a [(String, T)],
    any_case: bool,
    seen: Vec<bool>,
}

impl<'a, T> KeyMatcher<'a, T> {
    pub(crate) fn new(wanted: &'a [(String, T)], any_case: bool) -> Self {
        Self { wanted, any_case, seen: vec![false; wanted.len()] }
    }

    pub(crate) fn find(&mut self, key: &str) -> Decoded<Option<&'a T>> {
        let names = || self.wanted.iter().map(|(name, _)| name);
        let in_any_case = || names().position(|name| self.any_case && name.eq_ignore_ascii_case(key));
        match names().position(|name| name == key).or_else(in_any_case) {
            Some(place) if std::mem::replace(&mut self.seen[place], true) => Err(Fault::new("the map repeats a key")),
            place => Ok(place.map(|place| &self.wanted[place].1)),
        }
    }
}
