//! The demo's records.

pub(super) const SCHEMA_ID: u32 = 1;
pub(super) const SCHEMA: &str = r#"{"type": "record", "name": "Sale", "fields": [
    {"name": "product", "type": "string"},
    {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}},
    {"name": "sale_time", "type": {"type": "long", "logicalType": "timestamp-millis"}}]}"#;

/// 2025-03-01 09:00 UTC.
const OPENING_TIME_MS: i64 = 1_740_819_600_000;

pub(super) const MORNING: &[Sale] = &[
    Sale { product: "Coffee beans", cents: 1290, minutes_after_opening: 4 },
    Sale { product: "Oat milk", cents: 219, minutes_after_opening: 11 },
    Sale { product: "Rye bread", cents: 385, minutes_after_opening: 37 },
    Sale { product: "Olive oil", cents: 949, minutes_after_opening: 82 },
    Sale { product: "Lemons", cents: 99, minutes_after_opening: 140 },
];

pub(super) const EVENING: &[Sale] = &[
    Sale { product: "Gruyère", cents: 675, minutes_after_opening: 545 },
    Sale { product: "Red wine", cents: 1450, minutes_after_opening: 561 },
    Sale { product: "Dark chocolate", cents: 249, minutes_after_opening: 598 },
];

pub(super) struct Sale {
    product: &'static str,
    cents: i16,
    minutes_after_opening: i64,
}

impl Sale {
    /// As Confluent's serializer frames it: a zero byte, the schema's id, then the fields.
    pub(super) fn to_avro(&self) -> Vec<u8> {
        let mut record = vec![0];
        record.extend(SCHEMA_ID.to_be_bytes());
        push_bytes(&mut record, self.product.as_bytes());
        push_bytes(&mut record, &self.cents.to_be_bytes());
        push_long(&mut record, OPENING_TIME_MS + self.minutes_after_opening * 60_000);
        record
    }
}

fn push_bytes(record: &mut Vec<u8>, bytes: &[u8]) {
    push_long(record, bytes.len() as i64);
    record.extend_from_slice(bytes);
}

fn push_long(record: &mut Vec<u8>, value: i64) {
    let mut zigzag = ((value << 1) ^ (value >> 63)) as u64;
    while zigzag >= 0x80 {
        record.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    record.push(zigzag as u8);
}
