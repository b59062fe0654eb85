//! Hands a column's buffers over as an Arrow array, without copying them.

use arrow_array::StringArray;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, Buffer, NullBuffer, OffsetBuffer};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType};

use super::{ColumnBuilder, Layout};

impl ColumnBuilder {
    /// Takes the rows out, as the `data_type` of this column's Arrow field.
    pub fn finish(&mut self, data_type: &DataType) -> Result<ArrayData, ArrowError> {
        let rows = std::mem::take(&mut self.len);
        let array = ArrayData::builder(data_type.clone()).len(rows).align_buffers(true);
        let nulls = self.take_nulls(rows);
        let array = match (self.layout, data_type) {
            (Layout::Boolean, _) => {
                let flags = take(&mut self.data);
                array.add_buffer(BooleanBuffer::collect_bool(rows, |row| flags[row] != 0).into_inner())
            }
            // This way of checking it takes half the time.
            (Layout::Text, _) => {
                let offsets = OffsetBuffer::new(self.take_offsets().into());
                return Ok(StringArray::try_new(offsets, Buffer::from_vec(take(&mut self.data)), nulls)?.into());
            }
            (Layout::OtherVariable, _) => {
                array.add_buffer(self.take_offsets()).add_buffer(Buffer::from_vec(take(&mut self.data)))
            }
            (_, DataType::List(item)) => {
                array.add_buffer(self.take_offsets()).child_data(self.finish_children([item.data_type()])?)
            }
            (_, DataType::Map(entries, _)) => {
                let pairs = ArrayData::builder(entries.data_type().clone()).len(self.children[0].len);
                let pairs = pairs.child_data(self.finish_fields(entries.data_type())?).build()?;
                array.add_buffer(self.take_offsets()).add_child_data(pairs)
            }
            (_, DataType::Struct(_)) => array.child_data(self.finish_fields(data_type)?),
            (_, DataType::Union(members, _)) => {
                // A union has no nulls of its own: a null row points at a null member.
                let members = self.finish_children(members.iter().map(|(_, member)| member.data_type()))?;
                return array.add_buffer(Buffer::from_vec(take(&mut self.data))).child_data(members).build();
            }
            _ => array.add_buffer(Buffer::from_vec(take(&mut self.data))),
        };
        array.nulls(nulls).build()
    }

    /// Which rows had no value, for a column with a DEFAULT. Call it before [`Self::finish`].
    pub(crate) fn take_absent(&mut self) -> BooleanBuffer {
        let mut absent = BooleanBufferBuilder::new(self.len);
        absent.append_n(self.len, false);
        self.absent_rows.iter_mut().flat_map(|rows| rows.drain(..)).for_each(|row| absent.set_bit(row, true));
        absent.finish()
    }

    fn finish_fields(&mut self, structure: &DataType) -> Result<Vec<ArrayData>, ArrowError> {
        let DataType::Struct(fields) = structure else {
            return Err(ArrowError::SchemaError(format!("{structure} is not a struct")));
        };
        self.finish_children(fields.iter().map(|field| field.data_type()))
    }

    fn finish_children<'a>(
        &mut self,
        types: impl IntoIterator<Item = &'a DataType>,
    ) -> Result<Vec<ArrayData>, ArrowError> {
        self.children.iter_mut().zip(types).map(|(child, data_type)| child.finish(data_type)).collect()
    }

    fn take_offsets(&mut self) -> Buffer {
        let offsets = take(&mut self.offsets);
        self.offsets.push(0);
        Buffer::from_vec(offsets)
    }

    fn take_nulls(&mut self, rows: usize) -> Option<NullBuffer> {
        if self.null_rows.is_empty() {
            return None;
        }
        let mut valid = BooleanBufferBuilder::new(rows);
        valid.append_n(rows, true);
        self.null_rows.drain(..).for_each(|row| valid.set_bit(row, false));
        Some(NullBuffer::new(valid.finish()))
    }
}

/// Leaves room for a batch like the last one, so that filling it rarely reallocates.
fn take<T>(buffer: &mut Vec<T>) -> Vec<T> {
    const MOST_RESERVED: usize = 1 << 20;
    let room = (buffer.len() + buffer.len() / 8).min(MOST_RESERVED);
    std::mem::replace(buffer, Vec::with_capacity(room))
}
