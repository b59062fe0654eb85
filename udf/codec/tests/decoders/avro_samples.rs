//! Random Avro schemas, and random records of them. The fuzz target uses this too.

use std::collections::HashMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::random::{bytes, signed, text, varint};

pub(crate) struct Samples {
    pub random: Rng,
    pub schema: Value,
    named: HashMap<String, Value>,
}

impl Samples {
    pub(crate) fn new(seed: u64) -> Self {
        let mut samples = Self { random: Rng::with_seed(seed), schema: Value::Null, named: HashMap::new() };
        samples.schema = if seed.is_multiple_of(8) { samples.any_type(1) } else { samples.record(0) };
        samples
    }

    pub(crate) fn encoded_record(&mut self) -> Vec<u8> {
        let mut out = Vec::new();
        self.write(&self.schema.clone(), &mut out);
        out
    }

    fn name(&mut self, define: impl FnOnce(&str) -> Value) -> Value {
        let name = format!("n.T{}", self.named.len());
        let mut schema = define(&name);
        schema["name"] = json!(name);
        self.named.insert(name, schema.clone());
        schema
    }

    fn record(&mut self, depth: usize) -> Value {
        let count = self.random.usize(1..7);
        let fields: Value =
            (0..count).map(|n| json!({"name": format!("f{n}"), "type": self.any_type(depth + 1)})).collect();
        self.name(|_| json!({"type": "record", "fields": fields}))
    }

    fn any_type(&mut self, depth: usize) -> Value {
        match self.random.u8(..if depth < 4 { 14 } else { 6 }) {
            0..6 => self.leaf(),
            6 => json!({"type": "array", "items": self.any_type(depth + 1)}),
            7 => json!({"type": "map", "values": self.any_type(depth + 1)}),
            8 => self.record(depth),
            9 => json!(["null", self.leaf()]),
            10 => json!([self.record(depth), "null"]),
            11 => json!(["string", "null", {"type": "array", "items": "int"}, "long", {"type": "map", "values": "boolean"}]),
            12 if !self.named.is_empty() => json!(format!("n.T{}", self.random.usize(..self.named.len()))),
            _ => self.name(|name| {
                json!({"type": "record", "fields": [{"name": "n", "type": "long"}, {"name": "next", "type": ["null", name]}]})
            }),
        }
    }

    fn leaf(&mut self) -> Value {
        const LOGICAL: [(&str, &str); 11] = [
            ("int", "date"),
            ("int", "time-millis"),
            ("long", "time-micros"),
            ("long", "timestamp-millis"),
            ("long", "timestamp-micros"),
            ("long", "timestamp-nanos"),
            ("long", "local-timestamp-millis"),
            ("long", "local-timestamp-micros"),
            ("long", "local-timestamp-nanos"),
            ("string", "uuid"),
            ("long", "of-a-later-version"),
        ];
        let (size, scale) = (self.random.usize(1..16), self.random.usize(..30));
        match self.random.u8(..14) {
            0..5 => json!(self.random.choice(["boolean", "int", "long", "float", "double", "bytes", "string"])),
            5..8 => {
                self.random.choice(LOGICAL).map(|(ty, logical)| json!({"type": ty, "logicalType": logical})).unwrap()
            }
            8 => json!({"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": scale}),
            9 => self
                .name(|_| json!({"type": "fixed", "size": 8, "logicalType": "decimal", "precision": 18, "scale": 3})),
            10 => self.name(|_| json!({"type": "fixed", "size": size})),
            11 => self.name(|_| json!({"type": "fixed", "size": 12, "logicalType": "duration"})),
            12 => self.name(|_| json!({"type": "fixed", "size": 16, "logicalType": "uuid"})),
            _ => self.name(|_| json!({"type": "enum", "symbols": ["A", "B", "C"]})),
        }
    }

    fn write(&mut self, schema: &Value, out: &mut Vec<u8>) {
        if let Some(branches) = schema.as_array() {
            let branch = self.random.usize(..branches.len());
            long(branch as i64, out);
            return self.write(&branches[branch], out);
        }
        let random = &mut self.random;
        let size = schema["size"].as_u64().map_or_else(|| random.usize(1..16), |size| size as usize);
        match (schema.as_str().or(schema["type"].as_str()).unwrap(), schema["logicalType"].as_str().unwrap_or("")) {
            ("null", _) => {}
            ("boolean", _) => out.push(random.u8(0..2)),
            (_, "time-millis" | "time-micros") => long(random.i64(0..86_400_000), out),
            (_, "date") => long(signed(random, 22), out),
            ("long", logical) if logical.contains("timestamp") => long(signed(random, 46), out),
            ("int", _) => long(signed(random, 32), out),
            ("long", _) => long(signed(random, 64), out),
            ("float", _) => out.extend(bytes(random, 4)),
            ("double", _) => out.extend(bytes(random, 8)),
            ("string", "uuid") => sized(format!("{:08x}-0000-4000-8000-00000000abcd", random.u32(..)).as_bytes(), out),
            ("string", _) => sized(text(random).as_bytes(), out),
            ("bytes", _) => sized(&bytes(random, size), out),
            ("fixed", "decimal") => out.extend(signed(random, 59).to_be_bytes()),
            ("fixed", "duration") => out.extend((0..3).flat_map(|_| random.u32(..1 << 31).to_le_bytes())),
            ("fixed", _) => out.extend(bytes(random, size)),
            ("enum", _) => long(random.i64(0..3), out),
            ("record", _) => {
                schema["fields"].as_array().unwrap().iter().for_each(|field| self.write(&field["type"], out))
            }
            ("array", _) => self.blocks(out, |samples, _, out| samples.write(&schema["items"], out)),
            ("map", _) => self.blocks(out, |samples, index, out| {
                sized(format!("{index}{}", text(&mut samples.random)).as_bytes(), out);
                samples.write(&schema["values"], out);
            }),
            (name, _) => self.write(&self.named[name].clone(), out),
        }
    }

    /// Some blocks state their size in bytes, which a negative count announces.
    fn blocks(&mut self, out: &mut Vec<u8>, mut item: impl FnMut(&mut Self, i64, &mut Vec<u8>)) {
        for block in 0..self.random.i64(0..3) {
            let (count, mut items) = (self.random.i64(1..3), Vec::new());
            (0..count).for_each(|index| item(self, 2 * block + index, &mut items));
            if self.random.bool() {
                long(-count, out);
                sized(&items, out);
            } else {
                long(count, out);
                out.extend(items);
            }
        }
        long(0, out);
    }
}

fn long(value: i64, out: &mut Vec<u8>) {
    varint(((value << 1) ^ (value >> 63)) as u64, out);
}

fn sized(bytes: &[u8], out: &mut Vec<u8>) {
    long(bytes.len() as i64, out);
    out.extend(bytes);
}
