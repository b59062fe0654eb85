//! Gives new fields their columns, or their members in a struct.

use kafka_import_base::{Column, ColumnType, Error, MAX_STRUCT_FIELDS, Result};
use kafka_import_codec::{Feed, FieldPath, NewFields, Pick, RecordField, Segment, parse_record_fields, unused_name};

use super::{Follower, Shape};

/// Beyond this, the fields are data keyed by value rather than a schema that grew.
const MOST_NEW_COLUMNS: usize = 500;

impl Follower<'_> {
    pub(super) fn add_fields(&mut self, shape: &mut Shape, found: &NewFields) -> Result<()> {
        let most_columns = shape.columns.len() + MOST_NEW_COLUMNS;
        for (text, ty) in found.with_values() {
            let Ok([RecordField::Named(Feed::Field(path))]) = <[_; 1]>::try_from(parse_record_fields(text)?) else {
                continue;
            };
            let ty = ty.clone().declarable();
            if self.add_column(shape, &path, &ty).is_none() {
                (0..shape.columns.len()).for_each(|number| self.add_member(shape, number, &path, &ty));
            }
        }
        if shape.columns.len() > most_columns {
            return Err(Error::new(format!("the records have more than {MOST_NEW_COLUMNS} new fields"))
                .hint("Keep them in a RESCUE_COLUMN, or import the value whole, into a MAP or JSON column."));
        }
        Ok(())
    }

    /// For a field directly under a wildcard.
    fn add_column(&mut self, shape: &mut Shape, path: &FieldPath, ty: &ColumnType) -> Option<()> {
        let (Segment::Field(field), parent) = path.segments.split_last()? else { return None };
        let matcher = &self.decoding.matcher;
        let mut wildcards = matcher.wildcards().filter(|_| !matcher.wildcard_paths(&shape.map).is_empty());
        let (item, _) = wildcards.find(|(_, wildcard)| {
            wildcard.side == path.side && field_names(&wildcard.segments) == field_names(parent)
        })?;
        let pick = Pick::Field { item, name: field.clone() };
        if shape.map.columns.iter().any(|(_, known)| *known == pick) {
            return None;
        }
        let name = unused_name(field, &mut self.taken);
        let column = Column::new(&name, self.decoding.settings.conversions.with_epochs(&name, ty.clone()));
        shape.map.set_inferred(&column);
        shape.map.columns.push((name, pick));
        shape.columns.push(column);
        Some(())
    }

    /// For a field inside a record that goes to a struct.
    fn add_member(&self, shape: &mut Shape, number: usize, path: &FieldPath, ty: &ColumnType) {
        let column = &shape.columns[number];
        let Feed::Field(fed) = self.decoding.feed(column, &shape.map) else { return };
        let (prefix, wanted, is_inferred) =
            (field_names(&fed.segments), field_names(&path.segments), shape.map.is_inferred(column));
        let is_same = |one: &str, other: &str| one == other || !is_inferred && one.eq_ignore_ascii_case(other);
        if fed.side != path.side
            || prefix.len() >= wanted.len()
            || !prefix.iter().zip(&wanted).all(|(a, b)| is_same(a, b))
        {
            return;
        }
        let (name, parents) = wanted[prefix.len()..].split_last().expect("the path is the longer one");
        let member = [&[&*column.name], parents, &[name]].concat().join(".");
        let ty = self.decoding.settings.conversions.with_epochs(&member, ty.clone());
        let may_be_json = is_inferred && (self.widens && !self.only_promotes || number >= self.existing.len());
        shape.change(number, |column| {
            let record = record_at(column, parents, &is_same)?;
            let ColumnType::Struct(members) = record else { return None };
            let grown = ColumnType::structure([&members[..], &[((*name).to_owned(), ty)]].concat());
            match grown {
                _ if members.iter().any(|(known, _)| known == name) => {}
                ColumnType::Struct(_) if members.len() < MAX_STRUCT_FIELDS || !is_inferred => *record = grown,
                _ if may_be_json => *record = ColumnType::Json,
                _ => {}
            }
            Some(())
        });
    }
}

fn field_names(segments: &[Segment]) -> Vec<&str> {
    segments
        .iter()
        .filter_map(|segment| if let Segment::Field(name) = segment { Some(name.as_str()) } else { None })
        .collect()
}

/// The struct that `names` lead to, through any lists and maps.
fn record_at<'a>(
    ty: &'a mut ColumnType,
    names: &[&str],
    is_same: &dyn Fn(&str, &str) -> bool,
) -> Option<&'a mut ColumnType> {
    match (ty, names) {
        (ColumnType::List { item: inner, length: None } | ColumnType::Map { value: inner, .. }, _) => {
            record_at(inner, names, is_same)
        }
        (ColumnType::Struct(members), [name, rest @ ..]) => {
            record_at(&mut members.iter_mut().find(|(member, _)| is_same(member, name))?.1, rest, is_same)
        }
        (ty, []) => Some(ty),
        _ => None,
    }
}
