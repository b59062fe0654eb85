//! Turns a record's bytes into a row of typed columns, and back. It reads schema files, and does no other I/O.

mod decode;
mod encode;
mod matching;
mod origin;
mod rows;
mod setup;

pub use decode::avro::Avro;
pub use decode::avro::events::{TreeSchema, leading_string, leading_strings, unwrap_goldengate};
pub use decode::conversions::{BinaryEncoding, Conversions, is_same_member};
pub use decode::csv::Csv;
pub use decode::fault::{Decoded, Fault, Misfit};
pub use decode::json::events::{Envelopes, json_text, parse_json_tree, parse_json_trees};
pub use decode::json::{ConnectJson, Json};
pub use decode::limits::{check_was_read, deeper};
pub use decode::logical::{Logical, bytes_of, infinity};
pub use decode::path::{Feed, FieldPath, RecordField, Segment, Side, Unnest, parse_record_fields};
pub use decode::protobuf::{ProtoFile, Protobuf, ProtobufTrees, compile_proto};
pub use decode::rules::Rule;
pub use decode::scalar::{EPOCH, Scalar, total_nanos, utf8};
pub use decode::schema_cache::{PlanCache, SchemaCache};
pub use decode::schema_id::{RegisteredSchema, SchemaId, SchemaLanguage, SchemaSource, id_header, subject, unframe};
pub use decode::selection::FieldHistory;
pub use decode::value::{Declared, Field, Fields, Value, latin1_bytes};
pub use decode::{
    ColumnBuilder, FedColumn, FieldNaming, Format, NewFields, Payload, RowDecoder, RowLayout, RowRules, Survey,
    parse_iso,
};
pub use encode::{Cells, Datum, Part, Writer, WriterOptions, avro_schema};
pub use matching::{FieldMap, MatchColumns, Matched, Matcher, Pick, Shapes, Terms, unused_name};
pub use origin::OriginColumn;
pub use rows::{Batches, Cell, Rows};
pub use setup::{
    conversions, csv_separator, detect_format, format_name, open_format, protobuf_of_file, read_schema_file,
    uses_registry,
};
