//! Decides once how each column goes into an Avro schema, which may be someone else's.

use kafka_import_base::{ColumnType, Error, Result, TimeUnit};

use super::avro_schema;
use super::cells::{Part, tick_nanos};
use crate::decode::avro::default;
use crate::decode::avro::schema::{Field, Leaf, Node, NodeId, WriterSchema};
use crate::decode::schema_id::{RegisteredSchema, SchemaLanguage};

/// A place in the schema, which may be a union.
pub(super) struct Slot {
    pub part: Part,
    /// The branch for NULL, and that for any other value.
    pub null: Option<i64>,
    pub branch: Option<i64>,
    pub step: Step,
}

pub(super) enum Step {
    Leaf(Leaf),
    Enum(Vec<String>),
    Array(Box<Slot>),
    Map(Box<Slot>),
    Record(Vec<Member>),
}

pub(super) enum Member {
    Column(Slot),
    /// The default of a field that no column feeds.
    Constant(Vec<u8>),
}

/// Also says whether the schema is that of `root`'s only member, and no record.
pub(super) fn compile(root: &Part, schema: &RegisteredSchema) -> Result<(Slot, bool)> {
    if schema.language != SchemaLanguage::Avro {
        return Err(Error::new("it is not an Avro schema"));
    }
    let references = Vec::from_iter(schema.references.iter().map(|(_, text)| &**text));
    let schema = WriterSchema::parse(&schema.text, &references).map_err(Error::new)?;
    let is_record = |node: &NodeId| matches!(schema[*node], Node::Record(_));
    let has_record =
        is_record(&schema.root) || matches!(&schema[schema.root], Node::Union(all) if all.iter().any(is_record));
    match &root.parts[..] {
        [only] if !has_record => Ok((slot(&schema, schema.root, only, &only.name)?, true)),
        _ => Ok((slot(&schema, schema.root, root, "")?, false)),
    }
}

fn slot(schema: &WriterSchema, node: NodeId, part: &Part, path: &str) -> Result<Slot> {
    let with = |null, branch, step| Slot { part: part.clone(), null, branch, step };
    let Node::Union(branches) = &schema[node] else {
        return step(schema, node, part, path).map(|step| with(None, None, step));
    };
    let (nulls, mut others): (Vec<_>, Vec<_>) =
        (0..).zip(branches).partition(|(_, node)| matches!(schema[**node], Node::Null));
    // The branch that the column would get by itself comes first, and text last.
    let natural = avro_schema::leaf(&part.ty);
    others.sort_by_key(|(_, node)| match schema[**node] {
        Node::Leaf(leaf)
            if !part.ty.is_nested() && (natural == leaf.primitive() || natural["type"] == leaf.primitive()) =>
        {
            0
        }
        Node::Leaf(Leaf::String) => 2,
        _ => 1,
    });
    let fitting = others.into_iter().map(|(branch, node)| {
        Ok(with(nulls.first().map(|(null, _)| *null), Some(branch), step(schema, *node, part, path)?))
    });
    fitting
        .reduce(|first, next| first.or_else(|error| next.or(Err(error))))
        .unwrap_or_else(|| Err(misfit(part, path, "null")))
}

fn step(schema: &WriterSchema, node: NodeId, part: &Part, path: &str) -> Result<Step> {
    let inner = |node: &NodeId, part: &Part| slot(schema, *node, part, path).map(Box::new);
    match (&schema[node], &part.ty) {
        // A column of nothing but NULL never gets this far in a row.
        (_, ColumnType::Unknown) => Ok(Step::Leaf(Leaf::String)),
        (Node::Leaf(leaf), ty) if takes(*leaf, ty) => Ok(Step::Leaf(*leaf)),
        (Node::Enum(symbols), ColumnType::Text | ColumnType::Enum(_)) => Ok(Step::Enum(symbols.clone())),
        (Node::Array(item), ColumnType::List { .. } | ColumnType::Map { .. }) => {
            inner(item, &part.parts[0]).map(Step::Array)
        }
        (Node::Map(value), _) if part.has_text_keys() => inner(value, &part.parts[0].parts[1]).map(Step::Map),
        (Node::Record(fields), ColumnType::Struct(_)) => record(schema, fields, part, path).map(Step::Record),
        (Node::Leaf(leaf), _) => Err(misfit(part, path, &format!("{leaf:?}").to_lowercase())),
        (Node::Enum(_), _) => Err(misfit(part, path, "an enum")),
        (Node::Array(_), _) => Err(misfit(part, path, "an array")),
        (Node::Map(_), _) => Err(misfit(part, path, "a map")),
        (Node::Record(_), _) => Err(misfit(part, path, "a record")),
        (Node::Null | Node::Union(_), _) => Err(misfit(part, path, "null")),
    }
}

/// An exact name wins, then one that differs in its letters' case, then an alias.
fn record(schema: &WriterSchema, fields: &[Field], part: &Part, path: &str) -> Result<Vec<Member>> {
    let inside = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    let mut feeds = vec![None; fields.len()];
    for member in &part.parts {
        let find = |is_it: &dyn Fn(&Field) -> bool| fields.iter().position(is_it);
        let found = (find(&|field| field.name == member.name))
            .or_else(|| find(&|field| field.name.eq_ignore_ascii_case(&member.name)))
            .or_else(|| find(&|field| field.aliases.contains(&member.name)));
        if found.is_none_or(|place| feeds[place].replace(member).is_some()) {
            return Err(Error::new(format!("it has no field for \"{}\"", inside(&member.name))));
        }
    }
    let member = |(field, feed): (&Field, Option<&Part>)| {
        let Some(feed) = feed else {
            let null = || {
                let Node::Union(branches) = &schema[field.node] else {
                    return matches!(schema[field.node], Node::Null).then(Vec::new);
                };
                let mut bytes = Vec::new();
                let branch = branches.iter().position(|&branch| matches!(schema[branch], Node::Null))?;
                kafka_import_base::varint::write_signed(branch as i64, &mut bytes);
                Some(bytes)
            };
            let lacking =
                || Error::new(format!("its field \"{}\" has no default, and no column feeds it", inside(&field.name)));
            return default::encoded(schema, field).or_else(null).map(Member::Constant).ok_or_else(lacking);
        };
        slot(schema, field.node, feed, &inside(&feed.name)).map(Member::Column)
    };
    fields.iter().zip(feeds).map(member).collect()
}

/// Whether some values of `ty` fit. Each is checked as it is written.
fn takes(leaf: Leaf, ty: &ColumnType) -> bool {
    use ColumnType::*;
    match leaf {
        Leaf::String => *ty != Blob,
        Leaf::Boolean => *ty == Boolean,
        Leaf::Int | Leaf::Long | Leaf::Decimal { scale: 0..=76, .. } => ty.is_exact_number(),
        Leaf::Float | Leaf::Double => matches!(ty, Float | Double | Integer { .. }),
        Leaf::Bytes | Leaf::Fixed(_) => matches!(ty, Blob | Text),
        Leaf::UuidString | Leaf::UuidBytes { .. } => matches!(ty, Uuid | Text),
        Leaf::Date | Leaf::Timestamp { .. } => matches!(ty, Date | Timestamp { .. }),
        Leaf::Time(_) => matches!(ty, Time(_)),
        Leaf::Duration => *ty == Interval,
        Leaf::Decimal { .. } | Leaf::BigDecimal => false,
    }
}

/// The length of a tick of a leaf that holds times.
pub(super) fn leaf_nanos(leaf: Leaf) -> i128 {
    match leaf {
        Leaf::Time(unit) | Leaf::Timestamp { unit, .. } => TimeUnit::nanos(unit).into(),
        _ => tick_nanos(&ColumnType::Date).unwrap_or(1),
    }
}

fn misfit(part: &Part, path: &str, wanted: &str) -> Error {
    match path {
        "" => Error::new(format!("it is {wanted}, and there are {} columns", part.parts.len())),
        _ => Error::new(format!("it has {wanted} for \"{path}\", which is {}", part.ty)),
    }
}
