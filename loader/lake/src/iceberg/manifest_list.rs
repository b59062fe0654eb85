//! A snapshot's list of manifests.

use apache_avro::types::Value;
use kafka_import_base::{ColumnType, Result};
use serde_json::json;

use super::avro::{self, Part, optional, record, record_type, required};
use super::datum::Datum;
use super::manifest::{Entry, Status};
use super::metadata::Snapshot;
use super::partition::Layout;

/// Stands for the sequence number of the commit that is being made.
const NEXT: i64 = i64::MAX;

/// The ids and names of the counts of files and of rows.
const COUNTED: [(Status, i32, i32, &str); 3] = [
    (Status::Added, 504, 512, "added"),
    (Status::Existing, 505, 513, "existing"),
    (Status::Deleted, 506, 514, "deleted"),
];

#[derive(Debug, Clone, PartialEq)]
pub(super) struct ManifestFile {
    pub location: String,
    pub bytes: i64,
    pub spec_id: i32,
    /// Whether its files say which rows are deleted.
    pub has_deletes: bool,
    pub sequence_number: i64,
    min_sequence_number: i64,
    pub snapshot_id: i64,
    /// The files and the rows that it has as added, existing and deleted.
    counts: [(i32, i64); 3],
    partitions: Option<Vec<Span>>,
    key_metadata: Option<Vec<u8>>,
}

/// The values that one field of the spec has in a manifest.
#[derive(Debug, Clone, PartialEq)]
struct Span {
    has_null: bool,
    has_nan: Option<bool>,
    lower: Option<Vec<u8>>,
    upper: Option<Vec<u8>>,
}

impl ManifestFile {
    /// For the next commit.
    pub(super) fn new(location: String, bytes: usize, snapshot_id: i64, entries: &[Entry], layout: &Layout) -> Self {
        let count = |(status, ..): (Status, i32, i32, &str)| {
            let counted = entries.iter().filter(|entry| entry.status == status);
            counted.fold((0, 0), |(files, rows), entry| (files + 1, rows + entry.file.rows))
        };
        let span = |(place, level): (usize, &super::partition::Level)| {
            let values = entries.iter().map(|entry| &entry.file.partition[place]);
            let known = values.clone().filter(|value| **value != Datum::Null);
            let [lower, upper] = [known.clone().min(), known.max()].map(|bound| Some(bound?.to_bytes(&level.result)));
            // Readers differ on how these sort, and read every manifest that has no spans.
            let sorts =
                !matches!(level.result.column_type(), ColumnType::Uuid | ColumnType::Float | ColumnType::Double);
            let has_null = values.clone().any(|value| *value == Datum::Null);
            sorts.then_some(Span { has_null, has_nan: Some(false), lower, upper })
        };
        let oldest = entries.iter().filter(|entry| entry.is_live()).filter_map(|entry| entry.sequence_numbers).min();
        Self {
            location,
            bytes: bytes as i64,
            spec_id: layout.spec.spec_id,
            has_deletes: false,
            sequence_number: NEXT,
            min_sequence_number: oldest.map_or(NEXT, |(of_data, _)| of_data),
            snapshot_id,
            counts: COUNTED.map(count),
            partitions: layout.levels.iter().enumerate().map(span).collect(),
            key_metadata: None,
        }
    }

    pub(super) fn has_live_files(&self) -> bool {
        self.counts[..2].iter().any(|(files, _)| *files > 0)
    }

    pub(super) fn committed_at(mut self, sequence_number: i64) -> Self {
        self.sequence_number = self.sequence_number.min(sequence_number);
        self.min_sequence_number = self.min_sequence_number.min(sequence_number);
        self
    }
}

pub(super) fn read(bytes: &[u8], location: &str) -> Result<Vec<ManifestFile>> {
    avro::read(bytes, location, |row| {
        let count = |(.., name): (Status, i32, i32, &str)| {
            // Java had other names for a long time.
            let files = ["files", "data_files"].iter().find_map(|word| row.get(&format!("{name}_{word}_count")).int());
            Some((files?, row.get(&format!("{name}_rows_count")).long()?))
        };
        let span = |span: Part| Span {
            has_null: span.get("contains_null").long() != Some(0),
            has_nan: span.get("contains_nan").long().map(|flag| flag != 0),
            lower: span.get("lower_bound").bytes(),
            upper: span.get("upper_bound").bytes(),
        };
        let [added, existing, deleted] = COUNTED.map(count);
        Some(ManifestFile {
            location: row.get("manifest_path").text()?,
            bytes: row.get("manifest_length").long()?,
            spec_id: row.get("partition_spec_id").int()?,
            has_deletes: row.get("content").int() == Some(1),
            sequence_number: row.get("sequence_number").long().unwrap_or(0),
            min_sequence_number: row.get("min_sequence_number").long().unwrap_or(0),
            snapshot_id: row.get("added_snapshot_id").long()?,
            counts: [added?, existing?, deleted?],
            partitions: row.get("partitions").parts().map(|spans| spans.into_iter().map(span).collect()),
            key_metadata: row.get("key_metadata").bytes(),
        })
    })
}

pub(super) fn write(manifests: &[ManifestFile], snapshot: &Snapshot) -> Result<Vec<u8>> {
    let [of_files, of_rows] = ["files", "rows"].map(|what| COUNTED.map(|(.., name)| format!("{name}_{what}_count")));
    let span = vec![
        required(509, "contains_null", "boolean"),
        optional(518, "contains_nan", "boolean"),
        optional(510, "lower_bound", "bytes"),
        optional(511, "upper_bound", "bytes"),
    ];
    let mut fields = vec![
        required(500, "manifest_path", "string"),
        required(501, "manifest_length", "long"),
        required(502, "partition_spec_id", "int"),
        required(517, "content", "int"),
        required(515, "sequence_number", "long"),
        required(516, "min_sequence_number", "long"),
        required(503, "added_snapshot_id", "long"),
    ];
    fields.extend(COUNTED.iter().zip(&of_files).map(|((_, id, ..), name)| required(*id, name, "int")));
    fields.extend(COUNTED.iter().zip(&of_rows).map(|((_, _, id, _), name)| required(*id, name, "long")));
    let spans = json!({ "type": "array", "items": record_type("r508", span), "element-id": 508 });
    fields.extend([optional(507, "partitions", spans), optional(519, "key_metadata", "bytes")]);

    let row = |manifest: &ManifestFile| {
        let span = |span: &Span| {
            record([
                ("contains_null", span.has_null.into()),
                ("contains_nan", span.has_nan.into()),
                ("lower_bound", span.lower.clone().into()),
                ("upper_bound", span.upper.clone().into()),
            ])
        };
        let mut fields = vec![
            ("manifest_path", manifest.location.as_str().into()),
            ("manifest_length", manifest.bytes.into()),
            ("partition_spec_id", manifest.spec_id.into()),
            ("content", Value::Int(manifest.has_deletes.into())),
            ("sequence_number", manifest.sequence_number.into()),
            ("min_sequence_number", manifest.min_sequence_number.into()),
            ("added_snapshot_id", manifest.snapshot_id.into()),
        ];
        fields.extend(of_files.iter().zip(manifest.counts).map(|(name, (files, _))| (&**name, files.into())));
        fields.extend(of_rows.iter().zip(manifest.counts).map(|(name, (_, rows))| (&**name, rows.into())));
        let spans = manifest.partitions.as_ref().map(|spans| Value::Array(spans.iter().map(span).collect()));
        fields.extend([("partitions", spans.into()), ("key_metadata", manifest.key_metadata.clone().into())]);
        record(fields)
    };
    let about = [
        ("snapshot-id", snapshot.snapshot_id.to_string()),
        ("parent-snapshot-id", json!(snapshot.parent_snapshot_id).to_string()),
        ("sequence-number", snapshot.sequence_number.to_string()),
        ("format-version", "2".to_owned()),
    ];
    avro::write(&record_type("manifest_file", fields), &about, manifests.iter().map(row))
}
