use std::sync::Arc;

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Datum;
use kafka_import_base::ColumnType;
use kafka_import_codec::{Avro, FieldPath, Side};
use serde_json::{Value, json};

use crate::avro_samples::Samples;
use crate::cells::{fault, row};
use crate::random::damaged;
use crate::table::{Table, describe};

/// Columns of the described types: for the whole value, or for some of its fields, so that the others are skipped.
fn table(samples: &mut Samples) -> (Table, Vec<FieldPath>) {
    let format = Arc::new(Avro::with_schemas(&[samples.schema.to_string()]).unwrap());
    let whole = FieldPath::whole(Side::Value);
    let columns = match describe(&*format, &[]).unwrap().declarable() {
        ColumnType::Struct(fields) if samples.random.bool() => {
            let some = fields.into_iter().filter(|(name, _)| name == "f0" || name == "n" || samples.random.bool());
            some.map(|(name, ty)| (whole.child(&name), ty)).collect()
        }
        ty => vec![(whole, ty)],
    };
    let paths = columns.iter().map(|(path, _)| path.clone()).collect();
    (Table::new(format, columns), paths)
}

fn expected(datum: Datum) -> Value {
    match datum {
        Datum::Null => Value::Null,
        Datum::Boolean(flag) => json!(flag),
        Datum::Int(number) | Datum::Date(number) => json!(number),
        Datum::Long(number)
        | Datum::TimeMicros(number)
        | Datum::TimestampMicros(number)
        | Datum::TimestampNanos(number)
        | Datum::LocalTimestampMicros(number)
        | Datum::LocalTimestampNanos(number) => json!(number),
        Datum::TimeMillis(millis) => json!(i64::from(millis) * 1000),
        Datum::TimestampMillis(millis) | Datum::LocalTimestampMillis(millis) => json!(millis * 1000),
        Datum::Float(number) => json!(format!("{number:?}")),
        Datum::Double(number) => json!(format!("{number:?}")),
        Datum::Bytes(bytes) | Datum::Fixed(_, bytes) => json!(bytes),
        Datum::String(text) | Datum::Enum(_, text) => json!(text),
        Datum::Decimal(decimal) => {
            json!(num_bigint::BigInt::from_signed_bytes_be(&Vec::try_from(decimal).unwrap()).to_string())
        }
        Datum::BigDecimal(decimal) => json!(decimal.to_string()),
        Datum::Uuid(uuid) => json!(uuid.as_bytes()),
        Datum::Duration(span) => {
            json!([u32::from(span.months()), u32::from(span.days()), i64::from(u32::from(span.millis())) * 1_000_000])
        }
        Datum::Union(_, branch) => expected(*branch),
        Datum::Array(items) => items.into_iter().map(expected).collect(),
        Datum::Map(entries) => entries.into_iter().map(|(key, value)| (key, expected(value))).collect(),
        Datum::Record(fields) => fields.into_iter().map(|(name, value)| (name, expected(value))).collect(),
    }
}

#[test]
fn random_records_arrive_as_apache_avro_reads_them() {
    apache_avro::util::max_decode_recursion_depth(200);
    // The reference takes a large frame for each level of a recursive record.
    std::thread::Builder::new().stack_size(64 << 20).spawn(compare_with_reference).unwrap().join().unwrap();
}

fn compare_with_reference() {
    for seed in 0..600 {
        let mut samples = Samples::new(seed);
        let schema = Schema::parse_str(&samples.schema.to_string()).unwrap();
        let reference = GenericDatumReader::builder(&schema).build().unwrap();
        let (mut table, paths) = table(&mut samples);
        for _ in 0..8 {
            let bytes = samples.encoded_record();
            let whole = expected(reference.read_value(&mut bytes.as_slice()).unwrap());
            let part = |path: &FieldPath| if path.segments.is_empty() { &whole } else { &whole[path.last_name()] };
            let wanted: Vec<Value> = paths.iter().map(part).cloned().collect();
            assert_eq!(row(&mut table, &bytes), wanted, "seed {seed}: {}", samples.schema);
        }
    }
}

#[test]
fn a_cut_or_damaged_record_leaves_no_trace() {
    for seed in 0..200 {
        let mut samples = Samples::new(seed);
        let (mut table, _) = table(&mut samples);
        let (good, other) = (samples.encoded_record(), samples.encoded_record());
        for _ in 0..10 {
            let cut = &other[..samples.random.usize(..other.len())];
            assert!(!table.check_neighbours(&good, cut), "seed {seed}: a cut record was taken");
            table.check_neighbours(&good, &damaged(&mut samples.random, &other));
        }
        assert!(!table.check_neighbours(&good, &[&other[..], &[0]].concat()), "seed {seed}: a byte was left over");
    }
}

#[test]
fn a_few_bytes_cannot_claim_endless_items_or_depth() {
    let table =
        |schema: Value| Table::whole(Arc::new(Avro::with_schemas(&[schema.to_string()]).unwrap()), ColumnType::Json);
    let billion = [0x80, 0xa8, 0xd6, 0xb9, 0x07, 0];
    for item in ["null", "int"] {
        assert!(
            fault(&mut table(json!({"type": "array", "items": item})), &billion).contains("claims 1000000000 items")
        );
    }
    let chain = json!({"type": "record", "name": "Link", "fields": [{"name": "next", "type": ["null", "Link"]}]});
    assert!(fault(&mut table(chain), &[2; 5000]).contains("more than 200 levels"));
}
