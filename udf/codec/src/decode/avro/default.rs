//! A field's default, as a record would have written it.

use kafka_import_base::varint;
use serde_json::Value;

use super::schema::{Field, Node, NodeId, WriterSchema};
use crate::decode::value::latin1_bytes;

/// `None` for a field without one, or whose default is not of its type.
pub(crate) fn encoded(schema: &WriterSchema, field: &Field) -> Option<Vec<u8>> {
    /// A record's default can lead to its fields' own, without end.
    const MOST_PARTS: usize = 1000;
    let mut encoder = Encoder { schema, out: Vec::new(), parts_left: MOST_PARTS };
    (!field.default.is_null()).then(|| encoder.write(field.node, &field.default))?.map(|()| encoder.out)
}

struct Encoder<'a> {
    schema: &'a WriterSchema,
    out: Vec<u8>,
    parts_left: usize,
}

impl Encoder<'_> {
    fn long(&mut self, number: usize) {
        varint::write_signed(number as i64, &mut self.out);
    }

    fn sized(&mut self, bytes: &[u8]) {
        self.long(bytes.len());
        self.out.extend_from_slice(bytes);
    }

    fn block<T>(
        &mut self,
        mut items: impl ExactSizeIterator<Item = T>,
        write: impl Fn(&mut Self, T) -> Option<()>,
    ) -> Option<()> {
        if items.len() > 0 {
            self.long(items.len());
        }
        items.try_for_each(|item| write(self, item)).map(|()| self.long(0))
    }

    fn write(&mut self, node: NodeId, value: &Value) -> Option<()> {
        self.parts_left = self.parts_left.checked_sub(1)?;
        let float = || value.as_f64().or_else(|| value.as_str()?.parse().ok());
        match &self.schema[node] {
            Node::Null => value.as_null()?,
            Node::Enum(symbols) => self.long(symbols.iter().position(|symbol| value == symbol)?),
            Node::Array(item) => self.block(value.as_array()?.iter(), |this, value| this.write(*item, value))?,
            Node::Map(item) => self.block(value.as_object()?.iter(), |this, (key, value)| {
                this.sized(key.as_bytes());
                this.write(*item, value)
            })?,
            Node::Record(fields) => {
                let members = value.as_object()?;
                fields
                    .iter()
                    .try_for_each(|field| self.write(field.node, members.get(&field.name).unwrap_or(&field.default)))?;
            }
            Node::Union(branches) => {
                let start = self.out.len();
                branches.iter().enumerate().find_map(|(index, &branch)| {
                    self.out.truncate(start);
                    self.long(index);
                    self.write(branch, value)
                })?;
            }
            Node::Leaf(leaf) => match leaf.primitive() {
                "boolean" => self.out.push(value.as_bool()?.into()),
                "int" | "long" => varint::write_signed(value.as_i64()?, &mut self.out),
                "float" => self.out.extend((float()? as f32).to_le_bytes()),
                "double" => self.out.extend(float()?.to_le_bytes()),
                "string" => self.sized(value.as_str()?.as_bytes()),
                "bytes" => self.sized(&latin1_bytes(value.as_str()?)?),
                _ => self
                    .out
                    .extend(latin1_bytes(value.as_str()?).filter(|bytes| Some(bytes.len()) == leaf.fixed_size())?),
            },
        }
        Some(())
    }
}
