//! A random table for a random writer's records. The fuzz target uses this too.

use std::sync::Arc;

use fastrand::Rng;
use kafka_import_base::{Column, ColumnType, OwnedRecord, TimeUnit};
use kafka_import_codec::{BinaryEncoding, Conversions, FedColumn, Feed, FieldPath, RowLayout, RowRules, Side};

use crate::random::{damaged, signed};
use crate::run_writers::{self, Writer};
use crate::twins::Twins;

pub(crate) const FORMATS: [fn(&mut Rng) -> Writer; 3] = [run_writers::avro, run_writers::protobuf, run_writers::json];

pub(crate) struct Case {
    pub random: Rng,
    pub twins: Twins,
    /// For a failure's message.
    pub context: String,
    writer: Writer,
}

impl Case {
    pub(crate) fn new(format: usize, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let writer = FORMATS[format](&mut random);
        let (value, key) = (FieldPath::whole(Side::Value), FieldPath::whole(Side::Key));
        let field = |path: &FieldPath, (name, ty): &(String, ColumnType)| {
            (Feed::Field(FieldPath { any_case: seed.is_multiple_of(2), ..path.child(name) }), ty.clone())
        };
        let mut feeds: Vec<_> = writer.fields.iter().map(|each| field(&value, each)).collect();
        feeds.retain(|_| random.u8(..8) > 0);
        let rarer = [
            field(&key, &writer.fields[0]),
            field(&value, &writer.fields[1]),
            (Feed::Offset, ColumnType::BIGINT),
            (Feed::Partition, ColumnType::INTEGER),
            (Feed::Timestamp, ColumnType::TIMESTAMP),
            (Feed::Header("h".into()), ColumnType::Text),
            (Feed::Topic, ColumnType::Text),
        ];
        feeds.extend(rarer.into_iter().filter(|_| random.u8(..6) == 0));
        let columns: Vec<_> = feeds.into_iter().map(|(feed, ty)| column(&mut random, feed, ty)).collect();
        let rules = RowRules {
            formats: vec![(Side::Key, writer.format.clone()), (Side::Value, writer.format.clone())],
            wildcards: random.bool().then_some(value).into_iter().collect(),
            adds_fields: random.bool(),
            conversions: conversions(&mut random),
            ..RowRules::default()
        };
        let context = format!("seed {seed}, {}, {columns:?}, {:?}", writer.schema, rules.conversions);
        Self { twins: Twins::new(Arc::new(RowLayout::new(columns, rules))), random, context, writer }
    }

    /// About one in `rarity` is unusual or damaged.
    pub(crate) fn records(&mut self, count: i64, rarity: u32) -> Vec<OwnedRecord> {
        let (random, write) = (&mut self.random, &self.writer.write);
        let record = |offset| {
            let is_odd = random.u32(..rarity) == 0;
            let [key, value] = [false, is_odd].map(|is_odd| Some(write(random, is_odd)));
            let usual =
                OwnedRecord { offset, timestamp: Some(signed(random, 42).abs()), key, value, headers: Vec::new() };
            match random.u8(..24) {
                _ if !is_odd => usual,
                0..4 => OwnedRecord { value: usual.value.as_ref().map(|value| damaged(random, value)), ..usual },
                4 => OwnedRecord { value: None, ..usual },
                5 => OwnedRecord { key: None, timestamp: None, ..usual },
                6 => OwnedRecord { headers: vec![(b"g".into(), None), (b"h".into(), Some(b"7".into()))], ..usual },
                7 => OwnedRecord { headers: vec![(b"__value_schema_id".into(), Some(vec![0, 0, 0, 0, 2]))], ..usual },
                8 => OwnedRecord { timestamp: Some(i64::MAX >> random.u8(..16)), offset: i64::MAX - offset, ..usual },
                _ => usual,
            }
        };
        (0..count).map(record).collect()
    }
}

fn column(random: &mut Rng, feed: Feed, usual: ColumnType) -> FedColumn {
    let unit = random.choice([TimeUnit::Second, TimeUnit::Milli, TimeUnit::Micro, TimeUnit::Nano]).unwrap();
    let number = match random.u8(..3) {
        0 => ColumnType::Integer { bytes: 1 << random.u8(..5), signed: random.bool() },
        1 => ColumnType::decimal(random.choice([4, 9, 18, 38]).unwrap(), random.usize(..4)),
        _ => random.choice([ColumnType::Float, ColumnType::Double]).unwrap(),
    };
    let time = ColumnType::Timestamp { unit, zoned: unit == TimeUnit::Micro && random.bool() };
    let any = [ColumnType::Text, ColumnType::Json, ColumnType::Blob, ColumnType::Boolean, ColumnType::Date];
    let ty = match (random.u8(..12), usual) {
        (0, _) => random.choice(Vec::from_iter(any.into_iter().chain([number, time]))).unwrap(),
        (1..4, ColumnType::Integer { .. } | ColumnType::Decimal { .. } | ColumnType::Float | ColumnType::Double) => {
            number
        }
        (1..4, ColumnType::Timestamp { .. } | ColumnType::Date) => time,
        (_, usual) => usual,
    };
    let column = Column { nullable: random.u8(..20) > 0, ..Column::new(feed.column_name(), ty) };
    FedColumn { column, feed, is_inferred: random.u8(..3) == 0, has_default: random.u8(..6) == 0 }
}

fn conversions(random: &mut Rng) -> Conversions {
    let mut seldom = || random.u8(..8) == 0;
    Conversions {
        epoch_unit: seldom().then_some(1_000_000_000),
        epoch_units: seldom().then(|| ("f2".to_owned(), 1000)).into_iter().collect(),
        date_format: seldom().then(|| "%Y-%d-%m".into()),
        timestamp_format: seldom().then(|| "%Y-%d-%mT%H:%M:%S.%f".into()),
        null_text: if seldom() { Some("NULL".into()) } else { seldom().then(String::new) },
        binary: seldom().then_some(BinaryEncoding::Base64),
        keeps_time_digits: random.bool(),
    }
}
