//! Columns for a topic that has no table yet.

use std::collections::HashSet;

use kafka_import_base::{Column, ColumnType};

use super::{Matched, Matcher, Pick, Shapes};
use crate::decode::path::{Feed, FieldPath, RecordField};
use crate::origin::OriginColumn;

/// A record with more fields than this is data keyed by value, and stays one JSON column.
const MAX_COLUMNS: usize = 2000;

impl Matcher {
    /// The columns of a new table for such records, and their fields.
    pub fn infer(&self, shapes: &Shapes) -> (Vec<Column>, Matched) {
        let mut found = Vec::new();
        for (item, field) in self.items.iter().enumerate() {
            match field {
                RecordField::Named(feed) => {
                    found.push((feed.column_name().to_owned(), type_of(feed, shapes), Pick::Item(item)))
                }
                RecordField::Wildcard(path) => match fields_at(path, shapes) {
                    fields if self.terms.record_fields.is_none() && !(1..=MAX_COLUMNS).contains(&fields.len()) => {
                        found.push(("value".to_owned(), merged(shapes.types_at(path)), Pick::WholeValue));
                    }
                    fields => found
                        .extend(fields.into_iter().map(|(name, ty)| (name.clone(), ty, Pick::Field { item, name }))),
                },
            }
        }
        let mut taken: HashSet<String> = OriginColumn::ALL.iter().map(|column| column.name().to_owned()).collect();
        let (columns, picks): (Vec<_>, Vec<_>) = found
            .into_iter()
            .map(|(name, ty, pick)| (Column::new(unused_name(&name, &mut taken), ty.declarable()), pick))
            .unzip();
        let matched = self.matched(&columns, picks, false, shapes);
        (columns, matched)
    }
}

fn merged<'a>(types: impl Iterator<Item = &'a ColumnType>) -> ColumnType {
    types.cloned().fold(ColumnType::Unknown, ColumnType::merge)
}

fn type_of(feed: &Feed, shapes: &Shapes) -> ColumnType {
    match feed {
        Feed::Field(path) => merged(shapes.types_at(path)),
        Feed::Timestamp => ColumnType::TIMESTAMP,
        Feed::Headers => {
            let header = vec![("name".to_owned(), ColumnType::Text), ("value".to_owned(), ColumnType::Blob)];
            ColumnType::list(ColumnType::Struct(header))
        }
        _ => ColumnType::Text,
    }
}

/// Every field that a sampled record has had, under its newest name.
fn fields_at(path: &FieldPath, shapes: &Shapes) -> Vec<(String, ColumnType)> {
    let records = shapes.types_at(path).filter(|ty| matches!(ty, ColumnType::Struct(_)));
    let ColumnType::Struct(mut fields) = merged(records) else { return Vec::new() };
    let (former, newest) = (shapes.former_names(path), shapes.versions(path).pop().unwrap_or_default());
    fields.retain(|(name, _)| !former.contains(name) || newest.contains(&name.as_str()));
    fields
}

/// `wanted`, or that with a number if it is taken. It takes the name that it gives.
pub fn unused_name(wanted: &str, taken: &mut HashSet<String>) -> String {
    let wanted = if wanted.is_empty() { "unnamed".to_owned() } else { wanted.replace('\0', "_") };
    let mut name = wanted.clone();
    for number in 1.. {
        if taken.insert(name.to_ascii_lowercase()) {
            break;
        }
        name = format!("{wanted}_{number}");
    }
    name
}
