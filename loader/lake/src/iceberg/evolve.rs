//! Ties the engine's columns to the table's field ids, and grows the schema for new and wider ones.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use kafka_import_base::stored::v2::FieldMap;
use kafka_import_base::{Column, ColumnType, Error, Result};
use serde::{Deserialize, Serialize};

use super::schema::{Field, Schema, Type};

pub(super) const FIELDS_PROPERTY: &str = "kafka-import.fields";

/// What exports know of a table's fields, beyond its schema. The first rows fix it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct KnownFields {
    pub field_map: Option<FieldMap>,
    /// The name under which each is fed, by its id. So it stays fed when someone renames it.
    pub names: BTreeMap<i32, String>,
    /// The strings that hold JSON.
    pub json: BTreeSet<i32>,
}

impl KnownFields {
    /// The table's fields as the engine knows them.
    pub(super) fn view(&self, schema: &Schema) -> Result<Vec<Field>> {
        let mut fields = schema.fields.clone();
        self.restore(&mut fields).map(|()| fields)
    }

    fn restore(&self, fields: &mut [Field]) -> Result<()> {
        let known = |field: &Field| self.names.get(&field.id).unwrap_or(&field.name).clone();
        let mut counts = HashMap::<_, usize>::new();
        fields.iter().for_each(|field| *counts.entry(known(field).to_ascii_lowercase()).or_default() += 1);
        for field in &mut *fields {
            // A new column that has taken a renamed one's name takes its field too.
            if counts[&known(field).to_ascii_lowercase()] == 1 {
                field.name = known(field);
            }
            if self.json.contains(&field.id) {
                field.ty = Type::Plain(ColumnType::Json);
            }
            self.restore(field.ty.parts_mut())?;
        }
        repeated(fields).map_or(Ok(()), |name| {
            Err(Error::new(format!("the table has two fields called \"{name}\", but for their letters' case"))
                .hint("Rename one of them."))
        })
    }
}

/// A schema that holds some columns, in their order.
pub(super) struct Evolved {
    /// With the table's own names.
    pub fields: Vec<Field>,
    pub known: KnownFields,
    pub last_column_id: i32,
}

pub(super) struct Evolution {
    pub last_column_id: i32,
    /// Whether there is no row yet, so that a column may be dropped, or get any other type.
    pub is_free: bool,
}

impl Evolution {
    /// `view` is `schema` as the engine knows it.
    pub(super) fn evolve(mut self, schema: &Schema, view: &[Field], columns: &[Column]) -> Result<Evolved> {
        let wanted = Vec::from_iter(columns.iter().map(|column| (column.name.clone(), column.ty.clone())));
        let (mut fields, mut known) = (self.members(view, &wanted, "")?, KnownFields::default());
        let names = schema.fields.iter().flat_map(Field::all).map(|field| (field.id, &*field.name)).collect();
        rename(&mut fields, &names, &mut known)?;
        Ok(Evolved { fields, known, last_column_id: self.last_column_id })
    }

    fn members(&mut self, old: &[Field], wanted: &[(String, ColumnType)], parent: &str) -> Result<Vec<Field>> {
        let is_wanted = |field: &&Field| wanted.iter().any(|(name, _)| name.eq_ignore_ascii_case(&field.name));
        if let Some(lost) = old.iter().find(|field| !self.is_free && !is_wanted(field)) {
            return Err(Error::new(format!("the table has \"{parent}{}\", and COLUMNS leaves it out", lost.name)));
        }
        let member = |(name, ty): &(String, ColumnType)| {
            let is_same = |field: &&Field| match self.is_free {
                true => field.name == *name && field.ty.column_type() == ty.clone().with_leaves(&stored),
                false => field.name.eq_ignore_ascii_case(name),
            };
            self.field(old.iter().find(is_same), name, ty, parent)
        };
        wanted.iter().map(member).collect()
    }

    fn field(&mut self, old: Option<&Field>, name: &str, wanted: &ColumnType, parent: &str) -> Result<Field> {
        let mut field = old.cloned().unwrap_or_else(|| {
            self.last_column_id += 1;
            Field::new(self.last_column_id, name, false, Type::Plain(ColumnType::Unknown))
        });
        let (path, old) = (format!("{parent}{name}."), old.map(|old| &old.ty));
        let part = |place: usize| old.map(|old| &old.parts()[place]);
        field.ty = match (old, wanted) {
            (None | Some(Type::Struct(_)), ColumnType::Struct(members)) => {
                Type::Struct(self.members(old.map_or(&[], Type::parts), members, &path)?)
            }
            (None | Some(Type::List(_)), ColumnType::List { item, .. }) => {
                Type::List(Box::new(self.field(part(0), "element", item, &path)?))
            }
            (None | Some(Type::Map(_)), ColumnType::Map { key, value })
                if self.is_free || part(0).is_none_or(|old| old.ty.column_type() == **key) =>
            {
                let key = Field { required: true, ..self.field(part(0), "key", key, &path)? };
                Type::Map(Box::new([key, self.field(part(1), "value", value, &path)?]))
            }
            (Some(fixed @ Type::Fixed(_)), ColumnType::Blob) => fixed.clone(),
            (None, _) if Type::exists(wanted) => Type::Plain(wanted.clone()),
            (Some(Type::Plain(old)), _)
                if stored(old.clone()) == stored(wanted.clone())
                    || old.promoted_for(wanted).as_ref() == Some(wanted) =>
            {
                Type::Plain(wanted.clone())
            }
            (None, _) => return Err(Error::new(format!("\"{parent}{name}\" is {wanted}, which Iceberg cannot hold"))),
            (Some(old), _) => {
                let fact =
                    format!("\"{parent}{name}\" is {} in the table, and cannot become {wanted}", old.column_type());
                return Err(Error::new(fact)
                    .hint("Iceberg only widens INTEGER to BIGINT, FLOAT to DOUBLE, and a DECIMAL's precision."));
            }
        };
        Ok(field)
    }
}

fn stored(ty: ColumnType) -> ColumnType {
    if ty == ColumnType::Json { ColumnType::Text } else { ty }
}

/// Gives the fields the `names` and types that the table has for them, and notes those that the engine has.
fn rename(fields: &mut [Field], names: &HashMap<i32, &str>, known: &mut KnownFields) -> Result<()> {
    for field in &mut *fields {
        known.names.insert(field.id, field.name.clone());
        if field.ty == Type::Plain(ColumnType::Json) {
            known.json.insert(field.id);
            field.ty = Type::Plain(ColumnType::Text);
        }
        if let Some(&name) = names.get(&field.id) {
            field.name = name.to_owned();
        }
        rename(field.ty.parts_mut(), names, known)?;
    }
    repeated(fields).map_or(Ok(()), |name| {
        Err(Error::new(format!("\"{name}\" is a new field, and also the name of a column that another field feeds"))
            .hint(format!(
                "To keep both, rename that column. To match all columns afresh by their present names, remove the \
                 table's property {FIELDS_PROPERTY}."
            )))
    })
}

fn repeated(fields: &[Field]) -> Option<&str> {
    let mut seen = HashSet::new();
    fields.iter().map(|field| &*field.name).find(|name| !seen.insert(name.to_ascii_lowercase()))
}
