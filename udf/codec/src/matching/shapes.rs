//! What a sample of records says about a topic's fields.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kafka_import_base::ColumnType;

use crate::decode::path::{FieldPath, Segment, Side, field_suffix};
use crate::decode::selection::FieldHistory;

/// The types that a sample of records had.
#[derive(Debug, Default)]
pub struct Shapes {
    pub key: SideShapes,
    pub value: SideShapes,
}

#[derive(Debug, Default)]
pub struct SideShapes {
    /// Each type that records had, with the time of the first record that had it, oldest first.
    seen: Vec<(i64, ColumnType)>,
    /// The type of the registry's newest schema.
    pub latest: Option<ColumnType>,
    pub renames: FieldHistory,
}

impl SideShapes {
    pub fn add(&mut self, timestamp: i64, ty: ColumnType) {
        // Records come in runs of one type, and comparing with all the others would be quadratic for JSON.
        match self.seen.last_mut() {
            Some((first, last)) if *last == ty => *first = timestamp.min(*first),
            _ => self.seen.push((timestamp, ty)),
        }
    }

    pub fn sort(&mut self) {
        self.seen.sort_by_key(|(timestamp, _)| *timestamp);
    }

    pub fn has_record(&self) -> bool {
        !self.seen.is_empty()
    }

    pub fn has_type(&self) -> bool {
        self.types().next().is_some()
    }

    fn types(&self) -> impl Iterator<Item = &ColumnType> {
        self.seen.iter().map(|(_, ty)| ty).chain(&self.latest)
    }
}

/// The names that a wildcard's fields go by, in lower case, each with the name to read it by.
pub(super) type FieldNames = HashMap<String, String>;

impl Shapes {
    pub fn of(&self, side: Side) -> &SideShapes {
        if side == Side::Key { &self.key } else { &self.value }
    }

    pub fn of_mut(&mut self, side: Side) -> &mut SideShapes {
        if side == Side::Key { &mut self.key } else { &mut self.value }
    }

    pub fn types_at<'a>(&'a self, path: &'a FieldPath) -> impl Iterator<Item = &'a ColumnType> {
        self.of(path.side).types().filter_map(|root| {
            let as_one_name = path.as_one_name.as_ref().and_then(|name| step(root, &Segment::Field(name.clone())));
            as_one_name.or_else(|| path.segments.iter().try_fold(root, step))
        })
    }

    /// Each list of fields that the record at `path` has had, oldest first.
    pub fn versions<'a>(&'a self, path: &'a FieldPath) -> Vec<Vec<&'a str>> {
        let mut versions = Vec::new();
        let mut distinct = BTreeSet::new();
        for ty in self.types_at(path) {
            let ColumnType::Struct(fields) = ty else { continue };
            let names: Vec<_> = fields.iter().map(|(name, _)| name.as_str()).collect();
            if distinct.insert(names.clone()) {
                versions.push(names);
            }
        }
        versions
    }

    pub fn names(&self, path: &FieldPath) -> FieldNames {
        let mut names = FieldNames::new();
        for name in self.versions(path).into_iter().flatten() {
            names.entry(name.to_lowercase()).or_insert_with(|| name.to_owned());
        }
        for name in self.former_names(path) {
            names.entry(name.to_lowercase()).or_insert(name);
        }
        names
    }

    /// The names that fields directly under `path` have been renamed from.
    pub fn former_names(&self, path: &FieldPath) -> BTreeSet<String> {
        let renames = &self.of(path.side).renames.former_names;
        let current = self.versions(path).into_iter().flatten();
        current.filter_map(|name| renames.get(&format!("{path}{}", field_suffix(name)))).flatten().cloned().collect()
    }

    /// The oldest record's fields are the ones that the user could have given a column; later ones are new.
    pub fn history(&self) -> FieldHistory {
        let mut history = FieldHistory { known: BTreeSet::new(), former_names: BTreeMap::new() };
        for side in [Side::Key, Side::Value] {
            let shapes = self.of(side);
            let mut records = shapes.seen.iter().map(|(_, ty)| ty);
            if let Some(oldest) = records.find(|ty| ty.is_nested()) {
                add_paths(side.name(), oldest, &mut history.known);
            }
            history.former_names.extend(shapes.renames.former_names.clone());
        }
        history
    }
}

fn step<'a>(ty: &'a ColumnType, segment: &Segment) -> Option<&'a ColumnType> {
    match (ty, segment) {
        (ColumnType::Struct(fields), Segment::Field(name)) => {
            fields.iter().find(|(field, _)| field == name).map(|(_, ty)| ty)
        }
        (ColumnType::Map { value, .. }, Segment::Field(_)) => Some(value),
        (ColumnType::List { item, .. }, Segment::Item(_)) => Some(item),
        (ColumnType::Json, _) => Some(ty),
        _ => None,
    }
}

fn add_paths(path: &str, ty: &ColumnType, paths: &mut BTreeSet<String>) {
    match ty {
        ColumnType::Struct(fields) => {
            for (name, ty) in fields {
                let path = format!("{path}{}", field_suffix(name));
                add_paths(&path, ty, paths);
                paths.insert(path);
            }
        }
        ColumnType::List { item: inner, .. } | ColumnType::Map { value: inner, .. } => add_paths(path, inner, paths),
        _ => {}
    }
}
