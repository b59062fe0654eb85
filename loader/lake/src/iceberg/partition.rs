//! Partition specs: as `--partition-by` and the metadata spell them, and applied to rows.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_buffer::NullBuffer;
use kafka_import_base::{ColumnType, Error, Result, excerpt, nearest};
use serde::{Deserialize, Serialize};

use super::datum::{Datum, values};
use super::schema::{Field, Schema, Type};
use super::transform::Transform;
use crate::batches::split;

/// A value for each field of a spec.
pub(super) type Partition = Vec<Datum<'static>>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Spec {
    pub spec_id: i32,
    pub fields: Vec<SpecField>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct SpecField {
    pub source_id: i32,
    pub field_id: i32,
    pub name: String,
    pub transform: String,
}

/// One item of `--partition-by`.
pub(super) struct Wanted {
    transform: Transform,
    column: String,
}

impl Wanted {
    /// The command line splits its list at every comma, also inside brackets.
    pub(super) fn parse_all(items: &[String]) -> Result<Vec<Self>> {
        let (list, mut depth) = (items.join(","), 0);
        let items = list.split(|character| {
            depth += i32::from(character == '(') - i32::from(character == ')');
            character == ',' && depth == 0
        });
        let parse = |item: &str| {
            Self::parse(item.trim()).ok_or_else(|| {
                Error::new(format!("cannot partition by '{}'", excerpt(item.trim())))
                    .hint("Write a column, or year(c), month(c), day(c), hour(c), bucket(16, c) or truncate(4, c).")
            })
        };
        items.filter(|_| !list.is_empty()).map(parse).collect()
    }

    fn parse(item: &str) -> Option<Self> {
        let (transform, column) = match item.split_once('(') {
            None => (Transform::Identity, item),
            Some((name, rest)) => match rest.strip_suffix(')')?.split_once(',') {
                None => (Transform::named(name, None)?, rest.strip_suffix(')')?),
                Some((first, second)) => (Transform::named(name, Some(first)).map(|transform| (transform, second)))
                    .or_else(|| Some((Transform::named(name, Some(second))?, first)))?,
            },
        };
        let column = column.trim().trim_matches('"').to_owned();
        (!column.is_empty() && transform != Transform::Void).then_some(Self { transform, column })
    }

    fn source<'a>(&self, schema: &'a Schema) -> Result<&'a Field> {
        fn named<'a>(fields: &'a [Field], path: &str) -> Option<&'a Field> {
            let own = |name: &str| fields.iter().find(|field| field.name.eq_ignore_ascii_case(name));
            own(path).or_else(|| match path.split_once('.').and_then(|(name, rest)| Some((&own(name)?.ty, rest)))? {
                (Type::Struct(members), rest) => named(members, rest),
                _ => None,
            })
        }
        let field = named(&schema.fields, &self.column).ok_or_else(|| {
            let meant = nearest(&self.column, schema.fields.iter().map(|field| &*field.name)).unwrap_or_default();
            let hint = match &*self.column.to_ascii_lowercase() {
                "kafka_date" => "For the record's date, set RECORD_FIELDS = 'value.*, timestamp', and partition by \
                                 day(timestamp)."
                    .to_owned(),
                _ => format!("Did you mean {meant}?"),
            };
            Error::new(format!("there is no column \"{}\" to partition by", excerpt(&self.column))).hint(hint)
        })?;
        self.transform.result_type(&field.ty).map(|_| field).ok_or_else(|| {
            let (name, ty) = (&field.name, field.ty.column_type());
            Error::new(format!("cannot partition by {} of column \"{name}\", which is {ty}", self.transform))
                .hint("COLUMNS can give a new table's column another type.")
        })
    }
}

impl Spec {
    /// Its fields are numbered after `last_field_id`.
    pub(super) fn new(spec_id: i32, wanted: &[Wanted], schema: &Schema, last_field_id: i32) -> Result<Self> {
        let mut fields = Vec::<SpecField>::new();
        for (field_id, item) in (last_field_id + 1..).zip(wanted) {
            let source_id = item.source(schema)?.id;
            let (path, transform) = (path_of(schema, source_id), item.transform.to_string());
            let name = match item.transform {
                Transform::Identity => path,
                Transform::Bucket(_) => format!("{path}_bucket"),
                Transform::Truncate(_) => format!("{path}_trunc"),
                _ => format!("{path}_{transform}"),
            };
            // Iceberg's Java library refuses a spec with two of them.
            let is_of_time = |transform: &str| ["year", "month", "day", "hour"].contains(&transform);
            let repeats = |earlier: &SpecField| {
                earlier.name == name
                    || earlier.source_id == source_id && is_of_time(&earlier.transform) && is_of_time(&transform)
            };
            if fields.iter().any(repeats) {
                return Err(Error::new(format!("--partition-by splits by \"{}\" twice in the same way", item.column)));
            }
            if schema.fields.iter().any(|field| field.id != source_id && field.name.eq_ignore_ascii_case(&name)) {
                return Err(Error::new(format!("--partition-by needs the name \"{name}\", which a column has")));
            }
            fields.push(SpecField { source_id, field_id, name, transform });
        }
        Ok(Self { spec_id, fields })
    }

    /// Refuses a `--partition-by` that says something else.
    pub(super) fn check(&self, wanted: &[Wanted], schema: &Schema, table: &str) -> Result<()> {
        let own = Vec::from_iter(self.fields.iter().filter(|field| field.transform != "void"));
        let is_same = |(item, field): (&Wanted, &&SpecField)| {
            item.source(schema).is_ok_and(|source| source.id == field.source_id)
                && Transform::parse(&field.transform) == Some(item.transform)
        };
        if wanted.is_empty() || wanted.len() == own.len() && wanted.iter().zip(&own).all(is_same) {
            return Ok(());
        }
        let spelled =
            own.iter().map(|field| match (field.transform.split_once('['), path_of(schema, field.source_id)) {
                (Some((name, number)), path) => format!("{name}({}, {path})", number.trim_end_matches(']')),
                (None, path) if field.transform == "identity" => path,
                (None, path) => format!("{}({path})", field.transform),
            });
        let how = match Vec::from_iter(spelled).join(", ") {
            list if list.is_empty() => "has no partitions".to_owned(),
            list => format!("is partitioned by {list}"),
        };
        Err(Error::new(format!("{table} {how}, and --partition-by says otherwise")).hint(
            "Leave --partition-by out. Exports follow the table's spec, also once another engine has changed it.",
        ))
    }
}

fn path_of(schema: &Schema, id: i32) -> String {
    let (mut fields, mut names) = (&schema.fields[..], Vec::new());
    for place in schema.find(id).map(|(_, places)| places).unwrap_or_default() {
        names.push(&*fields[place].name);
        fields = fields[place].ty.parts();
    }
    names.join(".")
}

/// A spec and the schema that it is applied to.
#[derive(Clone)]
pub(super) struct Layout {
    pub schema: Schema,
    pub spec: Spec,
    pub levels: Vec<Level>,
}

/// What is needed for one field of the spec.
#[derive(Clone)]
pub(super) struct Level {
    pub result: Type,
    transform: Transform,
    source: ColumnType,
    /// Empty for a `void` of a column that was dropped.
    places: Vec<usize>,
}

impl Layout {
    pub(super) fn new(schema: Schema, spec: Spec) -> Result<Self> {
        let level = |field: &SpecField| {
            let (transform, int) = (Transform::parse(&field.transform)?, Type::Plain(ColumnType::INTEGER));
            let found = schema.find(field.source_id).map(|(source, places)| (&source.ty, places));
            let (source, places) = found.or((transform == Transform::Void).then_some((&int, Vec::new())))?;
            Some(Level { result: transform.result_type(source)?, transform, source: source.column_type(), places })
        };
        let levels = spec.fields.iter().map(|field| {
            level(field).ok_or_else(|| {
                Error::new(format!("cannot compute the table's partition \"{}\", {}", field.name, field.transform))
            })
        });
        Ok(Self { levels: levels.collect::<Result<_>>()?, schema, spec })
    }

    /// Hands `take` each partition's rows.
    pub(super) fn split(&self, batch: &RecordBatch, take: impl Fn(Partition, RecordBatch) -> Result<()>) -> Result<()> {
        let levels = Vec::from_iter(self.levels.iter().map(|level| level.values(batch)));
        split(batch.clone(), &levels, |key, _, rows| take(key.iter().map(|value| value.owned()).collect(), rows))
    }
}

impl Level {
    fn values<'a>(&self, batch: &'a RecordBatch) -> Vec<Datum<'a>> {
        let Some((first, inner)) = self.places.split_first() else { return vec![Datum::Null; batch.num_rows()] };
        let (mut array, mut absent) = (batch.column(*first), None);
        for place in inner {
            (absent, array) = (NullBuffer::union(absent.as_ref(), array.nulls()), array.as_struct().column(*place));
        }
        let transformed = |(row, value)| match &absent {
            Some(absent) if absent.is_null(row) => Datum::Null,
            _ => self.transform.apply(value, &self.source),
        };
        values(array).into_iter().enumerate().map(transformed).collect()
    }
}
