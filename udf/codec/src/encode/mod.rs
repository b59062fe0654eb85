//! Turns a row of typed columns into a record's key or value. A value is written exactly, or it is a fault.

mod avro;
mod avro_plan;
mod avro_schema;
mod cells;
mod connect;
mod text;

use avro_plan::Slot;
pub use avro_schema::avro_schema;
pub use cells::{Cells, Datum, Part};
use kafka_import_base::{ColumnType, Error, Result};
use text::TextWriter;

use crate::decode::conversions::BinaryEncoding;
use crate::decode::fault::{Decoded, Fault};
use crate::decode::schema_id::RegisteredSchema;

/// What the properties say of how values are written.
#[derive(Debug, Clone, Copy)]
pub struct WriterOptions {
    pub binary: BinaryEncoding,
    pub separator: u8,
    pub has_header: bool,
    /// Whether an infinite time becomes the number that Debezium has for it, where a format has no word.
    pub has_stand_ins: bool,
}

/// Writes some members of a struct, such as some columns of a row, in one format.
pub struct Writer {
    root: Part,
    format: Format,
    options: WriterOptions,
}

enum Format {
    Json,
    /// With all that comes before the payload.
    ConnectJson(Vec<u8>),
    Csv,
    Avro {
        prefix: Vec<u8>,
        plan: Slot,
        is_bare: bool,
    },
    Text,
    Bytes,
    /// Big-endian, in this many bytes.
    Integer(usize),
}

impl Writer {
    /// For any format but Avro. `root` is a struct, and `name` what a schema calls it.
    pub fn new(format: &str, root: Part, name: &str, options: WriterOptions) -> Result<Self> {
        let only = || match &root.parts[..] {
            [only] => Ok(&only.ty),
            parts => Err(Error::new(format!("the format '{format}' takes one column, and there are {}", parts.len()))),
        };
        let integer = |bytes| match only()? {
            ColumnType::Integer { .. } => Ok(Format::Integer(bytes)),
            other => Err(Error::new(format!("the format '{format}' takes an integer, and not {other}"))),
        };
        let format = match format {
            "json" => Format::Json,
            "connect-json" => Format::ConnectJson(connect::head(&root, name)),
            "csv" => Format::Csv,
            "string" => only().map(|_| Format::Text)?,
            "bytes" if matches!(only()?, ColumnType::Blob | ColumnType::Text | ColumnType::Json) => Format::Bytes,
            "bytes" => return Err(Error::new(format!("the format 'bytes' takes a BLOB or text, and not {}", only()?))),
            "short" => integer(2)?,
            "integer" => integer(4)?,
            "long" => integer(8)?,
            _ => return Err(Error::new(format!("the format '{format}' cannot be written"))),
        };
        Ok(Self { root, format, options })
    }

    /// Each record starts with the schema's `id`, as Confluent's serializers have it.
    pub fn avro(root: Part, schema: &RegisteredSchema, id: u32, options: WriterOptions) -> Result<Self> {
        let (plan, is_bare) = avro_plan::compile(&root, schema)?;
        let prefix = [&[0][..], &id.to_be_bytes()].concat();
        Ok(Self { root, format: Format::Avro { prefix, plan, is_bare }, options })
    }

    /// Appends one row of `cells`. Says no for a format of one column where that is NULL, which makes a null.
    pub fn write(&self, cells: &impl Cells, row: usize, out: &mut Vec<u8>) -> Decoded<bool> {
        let (root, text) = (&self.root, TextWriter(self.options.binary));
        match &self.format {
            Format::Json => text.json(root, cells, row, out)?,
            Format::ConnectJson(head) => {
                out.extend_from_slice(head);
                connect::write(root, cells, row, self.options.has_stand_ins, out)?;
                out.push(b'}');
            }
            Format::Csv => text.csv(root, cells, row, self.options, out)?,
            Format::Avro { prefix, plan, is_bare: false } => {
                out.extend_from_slice(prefix);
                avro::write(plan, cells, row, self.options, out)?;
            }
            _ => {
                let (only, cells) = (&root.parts[0], cells.part(root.parts[0].place));
                return self.write_alone(only, cells, row, out).map_err(|fault| fault.in_field(&only.name));
            }
        }
        Ok(true)
    }

    fn write_alone(&self, part: &Part, cells: &impl Cells, row: usize, out: &mut Vec<u8>) -> Decoded<bool> {
        match (&self.format, cells.get(row)) {
            (_, Datum::Null) => return Ok(false),
            (Format::Avro { prefix, plan, .. }, _) => {
                out.extend_from_slice(prefix);
                avro::write(plan, cells, row, self.options, out)?;
            }
            (Format::Bytes, Datum::Bytes(bytes)) => out.extend_from_slice(bytes),
            (&Format::Integer(width), Datum::Number(number)) if matches!(number >> (8 * width - 1), 0 | -1) => {
                out.extend_from_slice(&number.to_be_bytes()[16 - width..]);
            }
            (Format::Integer(width), _) => return Err(Fault::new(format!("it does not fit in {width} bytes"))),
            _ => TextWriter(self.options.binary).plain(part, cells, row, out)?,
        }
        Ok(true)
    }

    /// The name of the member that takes the most room in this row.
    pub fn largest_member(&self, cells: &impl Cells, row: usize) -> &str {
        let size = |part: &&Part| {
            let mut text = Vec::new();
            let _ = TextWriter(BinaryEncoding::Base64).plain(part, cells.part(part.place), row, &mut text);
            text.len()
        };
        self.root.parts.iter().max_by_key(size).map_or("", |part| &part.name)
    }
}
