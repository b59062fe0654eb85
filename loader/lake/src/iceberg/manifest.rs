//! Manifests: a table's data files, with their partitions and statistics.

use std::collections::BTreeMap;

use apache_avro::types::Value;
use kafka_import_base::{ColumnType, Error, Result};
use serde_json::{Value as Json, json};

use super::avro::{self, Part, optional, record, record_type, required};
use super::datum::Datum;
use super::manifest_list::ManifestFile;
use super::partition::{Layout, Partition};
use super::schema::Type;

/// By field id.
pub(super) type ByField<T> = BTreeMap<i32, T>;

#[derive(Debug, Clone, Default)]
pub(super) struct DataFile {
    pub location: String,
    pub partition: Partition,
    pub rows: i64,
    pub bytes: i64,
    pub sizes: ByField<i64>,
    pub values: ByField<i64>,
    pub nulls: ByField<i64>,
    pub nans: ByField<i64>,
    pub lower: ByField<Vec<u8>>,
    pub upper: ByField<Vec<u8>>,
    pub splits: Vec<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Existing,
    Added,
    Deleted,
}

#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub status: Status,
    pub snapshot_id: i64,
    /// Of its data and of the file. A new file has none: it gets that of whichever attempt commits it.
    pub sequence_numbers: Option<(i64, i64)>,
    pub file: DataFile,
}

impl Entry {
    pub(super) fn added(snapshot_id: i64, file: DataFile) -> Self {
        Self { status: Status::Added, snapshot_id, sequence_numbers: None, file }
    }

    pub(super) fn is_live(&self) -> bool {
        self.status != Status::Deleted
    }
}

pub(super) fn read(bytes: &[u8], manifest: &ManifestFile) -> Result<Vec<Entry>> {
    avro::read(bytes, &manifest.location, |entry| {
        let (file, inherited) =
            (entry.get("data_file"), |name| entry.get(name).long().unwrap_or(manifest.sequence_number));
        let [sizes, values, nulls, nans] = COUNTS.map(|(.., name)| by_field(file.get(name), Part::long));
        let [lower, upper] = BOUNDS.map(|(.., name)| by_field(file.get(name), Part::bytes));
        let file = DataFile {
            location: file.get("file_path").text()?,
            partition: file.get("partition").parts()?.into_iter().map(datum).collect(),
            rows: file.get("record_count").long()?,
            bytes: file.get("file_size_in_bytes").long()?,
            splits: file.get("split_offsets").parts().into_iter().flatten().filter_map(Part::long).collect(),
            sizes,
            values,
            nulls,
            nans,
            lower,
            upper,
        };
        Some(Entry {
            status: *[Status::Existing, Status::Added, Status::Deleted].get(entry.get("status").int()? as usize)?,
            snapshot_id: entry.get("snapshot_id").long().unwrap_or(manifest.snapshot_id),
            sequence_numbers: Some((inherited("sequence_number"), inherited("file_sequence_number"))),
            file,
        })
    })
}

fn by_field<'a, T>(pairs: Part<'a>, value: impl Fn(Part<'a>) -> Option<T>) -> ByField<T> {
    let pairs = pairs.parts().into_iter().flatten();
    pairs.filter_map(|pair| Some((pair.get("key").int()?, value(pair.get("value"))?))).collect()
}

fn datum(part: Part) -> Datum<'static> {
    match part.0 {
        Value::Float(real) => Datum::real((*real).into()),
        Value::Double(real) => Datum::real(*real),
        Value::Decimal(decimal) => Vec::try_from(decimal).map_or(Datum::Null, |bytes| Datum::unscaled(&bytes)),
        _ => (part.long().map(|number| Datum::Number(number.into())))
            .or_else(|| Some(Datum::Bytes(part.bytes()?.into())))
            .unwrap_or(Datum::Null),
    }
}

/// The id of each map, that of its keys, and its name. Its values have the next id.
const COUNTS: [(i32, i32, &str); 4] = [
    (108, 117, "column_sizes"),
    (109, 119, "value_counts"),
    (110, 121, "null_value_counts"),
    (137, 138, "nan_value_counts"),
];
const BOUNDS: [(i32, i32, &str); 2] = [(125, 126, "lower_bounds"), (128, 129, "upper_bounds")];

pub(super) fn write(entries: &[Entry], layout: &Layout) -> Result<Vec<u8>> {
    let names = Vec::from_iter(layout.spec.fields.iter().map(|field| avro_name(&field.name)));
    let row = |Entry { status, snapshot_id, sequence_numbers, file }: &Entry| {
        let values = names.iter().zip(&layout.levels).zip(&file.partition).map(|((name, level), value)| {
            let value = avro_value(value, &level.result)
                .ok_or_else(|| Error::new(format!("a value of partition \"{name}\" is beyond what its type holds")))?;
            Ok((&**name, Value::from(Some(value).filter(|value| *value != Value::Null))))
        });
        let counts = [&file.sizes, &file.values, &file.nulls, &file.nans].map(pairs);
        let maps = COUNTS.iter().chain(&BOUNDS).zip(counts.into_iter().chain([&file.lower, &file.upper].map(pairs)));
        let head = [
            ("content", Value::Int(0)),
            ("file_path", file.location.as_str().into()),
            ("file_format", "PARQUET".into()),
            ("partition", record(values.collect::<Result<Vec<_>>>()?)),
            ("record_count", file.rows.into()),
            ("file_size_in_bytes", file.bytes.into()),
        ];
        let splits = Some(Value::Array(file.splits.iter().map(|&offset| offset.into()).collect()));
        let fields = head.into_iter().chain(maps.map(|((.., name), pairs)| (*name, pairs)));
        Ok(record([
            ("status", Value::Int(*status as i32)),
            ("snapshot_id", Some(*snapshot_id).into()),
            ("sequence_number", sequence_numbers.map(|(of_data, _)| of_data).into()),
            ("file_sequence_number", sequence_numbers.map(|(_, of_file)| of_file).into()),
            ("data_file", record(fields.chain([("split_offsets", splits.into())]))),
        ]))
    };
    let about = [
        ("schema", json!(layout.schema).to_string()),
        ("schema-id", layout.schema.schema_id.to_string()),
        ("partition-spec", json!(layout.spec.fields).to_string()),
        ("partition-spec-id", layout.spec.spec_id.to_string()),
        ("format-version", "2".to_owned()),
        ("content", "data".to_owned()),
    ];
    let mut failure = Ok(());
    let rows = entries.iter().map_while(|entry| row(entry).map_err(|error| failure = Err(error)).ok());
    let file = avro::write(&schema(layout, &names), &about, rows);
    failure.and(file)
}

fn pairs<T: Clone + Into<Value>>(map: &ByField<T>) -> Value {
    let pairs = map.iter().map(|(&id, value)| record([("key", id.into()), ("value", value.clone().into())]));
    Some(Value::Array(pairs.collect())).into()
}

fn schema(layout: &Layout, names: &[String]) -> Json {
    let map = |(id, key, name): (i32, i32, &str), values: &str| {
        let pair = vec![required(key, "key", "int"), required(key + 1, "value", values)];
        let items = record_type(&format!("k{key}_v{}", key + 1), pair);
        optional(id, name, json!({ "type": "array", "logicalType": "map", "items": items }))
    };
    let partition = layout.spec.fields.iter().zip(&layout.levels).zip(names);
    let partition = partition
        .map(|((field, level), name)| optional(field.field_id, name, avro_type(&level.result, field.field_id)));
    let head = [
        required(134, "content", "int"),
        required(100, "file_path", "string"),
        required(101, "file_format", "string"),
        required(102, "partition", record_type("r102", partition.collect())),
        required(103, "record_count", "long"),
        required(104, "file_size_in_bytes", "long"),
    ];
    let splits = optional(132, "split_offsets", json!({ "type": "array", "items": "long", "element-id": 133 }));
    let maps = [&COUNTS.map(|ids| map(ids, "long"))[..], &BOUNDS.map(|ids| map(ids, "bytes"))].concat();
    let entry = vec![
        required(0, "status", "int"),
        optional(1, "snapshot_id", "long"),
        optional(3, "sequence_number", "long"),
        optional(4, "file_sequence_number", "long"),
        required(2, "data_file", record_type("r2", [&head[..], &maps, &[splits]].concat())),
    ];
    record_type("manifest_entry", entry)
}

/// Readers go by the id, so it only has to be valid and distinct.
fn avro_name(name: &str) -> String {
    let spell = |(place, character): (usize, char)| match character {
        'a'..='z' | 'A'..='Z' | '_' => character.to_string(),
        '0'..='9' if place > 0 => character.to_string(),
        '0'..='9' => format!("_{character}"),
        _ => format!("_x{:X}", u32::from(character)),
    };
    name.char_indices().map(spell).collect()
}

/// The bytes that a decimal of this precision takes.
fn width(precision: u8) -> usize {
    super::datum::shortest(10_i128.pow(precision.into()) - 1).len()
}

fn avro_type(ty: &Type, id: i32) -> Json {
    use ColumnType::*;
    let name = format!("fixed_{id}");
    match ty.column_type() {
        Uuid => json!({ "type": "fixed", "name": name, "size": 16, "logicalType": "uuid" }),
        Decimal { precision, scale } => json!({
            "type": "fixed", "name": name, "size": width(precision),
            "logicalType": "decimal", "precision": precision, "scale": scale,
        }),
        Date => json!({ "type": "int", "logicalType": "date" }),
        Time(_) => json!({ "type": "long", "logicalType": "time-micros" }),
        Timestamp { zoned, .. } => json!({ "type": "long", "logicalType": "timestamp-micros", "adjust-to-utc": zoned }),
        // A `fixed` too: Java's library expects a length before it, whatever the manifest's schema says.
        Blob => "bytes".into(),
        // Avro has the same names for the others.
        _ => json!(ty),
    }
}

fn avro_value(value: &Datum, ty: &Type) -> Option<Value> {
    use ColumnType::*;
    Some(match (value, ty) {
        (Datum::Null, _) => Value::Null,
        (Datum::Number(number), Type::Plain(Boolean)) => Value::Boolean(*number != 0),
        (&Datum::Number(number), Type::Plain(Date | ColumnType::INTEGER)) => Value::Int(number.try_into().ok()?),
        (Datum::Number(number), &Type::Plain(Decimal { precision, .. })) => {
            let bytes = number.to_be_bytes()[16 - width(precision)..].to_vec();
            (Datum::unscaled(&bytes) == *value).then_some(Value::Fixed(bytes.len(), bytes))?
        }
        (&Datum::Number(number), _) => Value::Long(number.try_into().ok()?),
        (&Datum::Real(real), Type::Plain(Float)) => Value::Float(Datum::float(real) as f32),
        (&Datum::Real(real), _) => Value::Double(Datum::float(real)),
        (Datum::Bytes(bytes), Type::Plain(Text)) => Value::String(String::from_utf8(bytes.to_vec()).ok()?),
        (Datum::Bytes(bytes), Type::Plain(Blob) | Type::Fixed(_)) => Value::Bytes(bytes.to_vec()),
        (Datum::Bytes(bytes), _) => Value::Fixed(bytes.len(), bytes.to_vec()),
    })
}
