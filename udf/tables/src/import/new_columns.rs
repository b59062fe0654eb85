//! `ON_NEW_FIELD = 'add'`: the DDL that gives new fields their columns.

use kafka_import_base::{Column, ColumnType, Error, Result, quote};
use kafka_import_codec::{
    Feed, FieldPath, Matched, OriginColumn, Pick, RecordField, Segment, parse_record_fields, unused_name,
};
use kafka_import_engine::{Decoding, Staged};
use kafka_import_request::OnNewField;

use super::Inspected;

/// Beyond this, the fields are data keyed by value rather than a schema that grew.
const MOST_NEW_FIELDS: usize = 500;

/// What `kafka_stage` leaves for `kafka_apply`.
pub(super) struct StagedRows {
    pub staged: Staged,
    /// The columns that are filled, with the new ones.
    pub columns: Vec<Column>,
    pub matched: Matched,
    /// The statements that make room for new fields.
    pub ddl: String,
}

impl Inspected {
    pub(super) fn make_room(mut self, decoding: &Decoding, staged: Staged, mut matched: Matched) -> Result<StagedRows> {
        let adds = self.settings()?.on_new_field == OnNewField::Add;
        let table = self.into.sql_name();
        let (mut ddl, mut added) = (vec![self.creation()], Vec::new());
        // A field that has been null throughout has no type yet, and no value to lose.
        let new_fields = staged.new_fields().0.iter().filter(|(_, ty)| **ty != ColumnType::Unknown && adds);
        if new_fields.clone().count() > MOST_NEW_FIELDS {
            return Err(Error::new(format!("the records have more than {MOST_NEW_FIELDS} new fields"))
                .hint("Import such a value whole, into a MAP or JSON column."));
        }
        for (text, ty) in new_fields {
            let Some(RecordField::Named(Feed::Field(path))) = parse_record_fields(text)?.pop() else { continue };
            let ty = ty.clone().declarable();
            let places = match self.add_column(decoding, &mut matched, &path, &ty) {
                Some(name) => vec![vec![name]],
                None => self.add_to_structs(decoding, &matched, &path, &ty),
            };
            for place in places {
                ddl.push(format!("ALTER TABLE {table} ADD COLUMN {} {ty};\n", quote::qualified(&place)));
                added.push(format!("{} {ty}", place.join(".")));
            }
        }
        matched.notes.extend((!added.is_empty()).then(|| format!("columns were added: {}", added.join(", "))));
        Ok(StagedRows { staged, columns: self.columns, matched, ddl: ddl.concat() })
    }

    /// For a field directly under a wildcard.
    fn add_column(
        &mut self,
        decoding: &Decoding,
        matched: &mut Matched,
        path: &FieldPath,
        ty: &ColumnType,
    ) -> Option<String> {
        let (Segment::Field(field), parent) = path.segments.split_last()? else { return None };
        let mut wildcards =
            decoding.matcher.wildcards().filter(|_| !decoding.matcher.wildcard_paths(&matched.map).is_empty());
        let (item, _) = wildcards.find(|(_, wildcard)| {
            wildcard.side == path.side && field_names(&wildcard.segments) == field_names(parent)
        })?;
        let pick = Pick::Field { item, name: field.clone() };
        // Spellings that differ only in letter case share one column.
        let is_same = |known: &Pick| matches!(known, Pick::Field { item: at, name } if *at == item && name.to_lowercase() == field.to_lowercase());
        if matched.map.columns.iter().any(|(_, known)| is_same(known)) {
            return None;
        }
        let names = self.into.column_names().chain(self.columns.iter().map(|column| column.name.as_str()));
        let mut taken = names.chain(OriginColumn::ALL.map(OriginColumn::name)).map(str::to_ascii_lowercase).collect();
        let name = unused_name(field, &mut taken);
        self.columns.push(Column::new(&name, ty.clone()));
        matched.map.columns.push((name.clone(), pick));
        Some(name)
    }

    /// For a field inside a record that goes to a struct: each such struct gets it.
    fn add_to_structs(
        &mut self,
        decoding: &Decoding,
        matched: &Matched,
        path: &FieldPath,
        ty: &ColumnType,
    ) -> Vec<Vec<String>> {
        let wanted = field_names(&path.segments);
        let add = |column: &mut Column| {
            let Feed::Field(fed) = decoding.feed(column, &matched.map) else { return None };
            let prefix = field_names(&fed.segments);
            let is_inside = fed.side == path.side
                && prefix.len() < wanted.len()
                && prefix.iter().zip(&wanted).all(|(a, b)| a.eq_ignore_ascii_case(b));
            let mut place = vec![column.name.clone()];
            (is_inside && grow(&mut column.ty, &wanted[prefix.len()..], ty, &mut place)).then_some(place)
        };
        self.columns.iter_mut().filter_map(add).collect()
    }
}

fn field_names(segments: &[Segment]) -> Vec<&str> {
    segments
        .iter()
        .filter_map(|segment| if let Segment::Field(name) = segment { Some(name.as_str()) } else { None })
        .collect()
}

/// Adds a field at `names` inside `column`, and writes the way there into `place` as `ALTER TABLE` spells it.
fn grow(column: &mut ColumnType, names: &[&str], ty: &ColumnType, place: &mut Vec<String>) -> bool {
    let (step, inner, names) = match column {
        ColumnType::List { item, length: None } => ("element".to_owned(), &mut **item, names),
        ColumnType::Map { value, .. } => ("value".to_owned(), &mut **value, names),
        ColumnType::Struct(fields) => {
            let Some((name, rest)) = names.split_first() else { return false };
            match fields.iter().position(|(field, _)| field.eq_ignore_ascii_case(name)) {
                Some(index) => (fields[index].0.clone(), &mut fields[index].1, rest),
                None if rest.is_empty() && !name.is_empty() && !name.contains('\0') => {
                    fields.push(((*name).to_owned(), ty.clone()));
                    place.push((*name).to_owned());
                    return true;
                }
                None => return false,
            }
        }
        _ => return false,
    };
    place.push(step);
    grow(inner, names, ty, place)
}
