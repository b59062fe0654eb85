//! Finds where each field of a message is. Fields come in any order and any number of times, so a message is
//! indexed before it is read: the last value counts, lists grow, messages merge, and a oneof keeps one member.

use std::collections::HashMap;

use kafka_import_base::varint::unzigzag;

use super::schema::{Field, Leaf, MessageId, Schema, Type};
use super::wire::{Cursor, Occurrence, WireType};
use crate::decode::fault::{Decoded, Fault};
use crate::decode::limits::MAX_PROTOBUF_FIELDS;
use crate::decode::scalar::{Scalar, TakesScalar};

pub(super) struct Index<'a> {
    pub schema: &'a Schema,
    record: &'a [u8],
    /// For each open message: a slot for each field, one for each oneof, then the further occurrences.
    slots: &'a mut Vec<Occurrence>,
    /// Two bytes can stand for a message of any number of fields, so the record's size does not bound the work.
    allowance: usize,
}

/// A message that has been indexed.
#[derive(Clone, Copy)]
pub(super) struct Opened<'a> {
    pub fields: &'a [Field],
    first_slot: usize,
}

impl<'a> Index<'a> {
    /// The index, and the occurrence that is the whole record.
    pub(super) fn new(schema: &'a Schema, record: &'a [u8], slots: &'a mut Vec<Occurrence>) -> (Self, Occurrence) {
        const SLOTS_KEPT: usize = 1 << 16;
        slots.clear();
        slots.shrink_to(SLOTS_KEPT);
        let whole = Occurrence::new(WireType::Sized, Occurrence::range_bits(0..record.len()));
        (Self { schema, record, slots, allowance: MAX_PROTOBUF_FIELDS }, whole)
    }

    #[inline]
    pub(super) fn with_message<T>(
        &mut self,
        id: MessageId,
        at: Occurrence,
        read: impl FnOnce(&mut Self, Opened<'a>) -> Decoded<T>,
    ) -> Decoded<T> {
        let opened = self.open(id, at)?;
        let result = read(self, opened);
        self.slots.truncate(opened.first_slot);
        result
    }

    /// A field's first occurrence, else its default; `None` for NULL.
    #[inline]
    pub(super) fn get(&self, message: Opened, place: usize) -> Option<Occurrence> {
        let slot = self.slots[message.first_slot + place];
        if slot.wire_type == WireType::Absent { message.fields[place].default } else { Some(slot) }
    }

    fn open(&mut self, id: MessageId, at: Occurrence) -> Decoded<Opened<'a>> {
        let message = &self.schema.messages[id];
        let opened = Opened { fields: &message.fields, first_slot: self.slots.len() };
        let slots = message.fields.len() + message.oneofs;
        self.spend(slots)?;
        self.slots.resize(opened.first_slot + slots, Occurrence::ABSENT);
        let mut part = Some(at);
        while let Some(current) = part {
            let mut cursor = Cursor::new(self.record, current.range());
            while !cursor.is_done() {
                let (number, occurrence) = cursor.field()?;
                if let Some(place) = message.place(number) {
                    self.note(opened, place, occurrence).map_err(|fault| fault.in_field(&opened.fields[place].name))?;
                }
            }
            part = self.after(current);
        }
        Ok(opened)
    }

    #[inline(always)]
    fn note(&mut self, message: Opened, place: usize, occurrence: Occurrence) -> Decoded {
        let field = &message.fields[place];
        if occurrence.wire_type != field.wire_type && !is_packed(&field.ty, occurrence) {
            return Err(wrong_wire_type(field, occurrence));
        }
        let slot = message.first_slot + place;
        if let Some(oneof) = field.oneof {
            let member = Occurrence::new(WireType::Varint, slot as u64);
            let earlier = std::mem::replace(&mut self.slots[message.first_slot + message.fields.len() + oneof], member);
            if earlier.wire_type != WireType::Absent && earlier.bits != member.bits {
                self.slots[earlier.bits as usize] = Occurrence::ABSENT;
            }
        }
        if self.slots[slot].wire_type == WireType::Absent || matches!(field.ty, Type::Leaf(_)) {
            self.slots[slot] = occurrence;
            return Ok(());
        }
        self.spend(1)?;
        let added = self.slots.len() as u32;
        self.slots.push(occurrence);
        let last = std::mem::replace(&mut self.slots[slot].last, added);
        self.slots[if last == 0 { slot } else { last as usize }].next = added;
        Ok(())
    }

    #[inline]
    fn spend(&mut self, fields: usize) -> Decoded {
        let too_many = || Fault::new(format!("its messages have more than {MAX_PROTOBUF_FIELDS} fields in all"));
        self.allowance = self.allowance.checked_sub(fields).ok_or_else(too_many)?;
        Ok(())
    }

    #[inline]
    fn after(&self, occurrence: Occurrence) -> Option<Occurrence> {
        (occurrence.next != 0).then(|| self.slots[occurrence.next as usize])
    }

    /// Calls `item` with each item of a list, packed or not, and its position.
    pub(super) fn items(
        &mut self,
        wire_type: WireType,
        at: Occurrence,
        mut item: impl FnMut(&mut Self, Occurrence, usize) -> Decoded,
    ) -> Decoded {
        let mut position = 0;
        let mut each = |index: &mut Self, occurrence| {
            position += 1;
            item(index, occurrence, position - 1).map_err(|fault| fault.in_item(position - 1))
        };
        let mut part = Some(at).filter(|at| at.wire_type != WireType::Absent);
        while let Some(current) = part {
            if current.wire_type == wire_type {
                each(self, Occurrence::new(wire_type, current.bits))?;
            } else {
                let mut packed = Cursor::new(self.record, current.range());
                while !packed.is_done() {
                    each(self, packed.value(wire_type)?)?;
                }
            }
            part = self.after(current);
        }
        Ok(())
    }

    /// Calls `entry` with each key of a map, as text, and its value. Of a repeated key, the last value counts.
    pub(super) fn entries(
        &mut self,
        id: MessageId,
        at: Occurrence,
        mut entry: impl FnMut(&mut Self, &str, &'a Type, Occurrence) -> Decoded,
    ) -> Decoded {
        let mut found: Vec<(String, Occurrence)> = Vec::new();
        self.items(WireType::Sized, at, |index, at, _| {
            let key = index.with_message(id, at, |index, pair| {
                let mut text = KeyText(Vec::new());
                if let (Type::Leaf(leaf), Some(key)) = (&pair.fields[0].ty, index.get(pair, 0)) {
                    index.leaf(*leaf, key, &mut text)?;
                }
                Ok(crate::decode::scalar::utf8(&text.0)?.to_owned())
            })?;
            found.push((key, at));
            Ok(())
        })?;
        let last: HashMap<&str, usize> = found.iter().map(|(key, _)| key.as_str()).zip(0..).collect();
        for (position, (key, at)) in found.iter().enumerate() {
            if last.len() == found.len() || last[key.as_str()] == position {
                let read = |index: &mut Self, pair: Opened<'a>| {
                    let value = index.get(pair, 1).unwrap_or(Occurrence::ABSENT);
                    entry(index, key, &pair.fields[1].ty, value)
                };
                self.with_message(id, *at, read).map_err(|fault| fault.in_field(key))?;
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn bytes(&self, at: Occurrence) -> &'a [u8] {
        &(if at.wire_type == WireType::Absent { &self.schema.default_bytes } else { self.record })[at.range()]
    }

    /// Hands a leaf to `take`. Inlined, so that `take` is specialised for each kind of value.
    #[inline(always)]
    pub(super) fn leaf(&self, leaf: Leaf, at: Occurrence, take: &mut impl TakesScalar) -> Decoded {
        let bits = at.bits;
        match leaf {
            Leaf::Bool => take.take(Scalar::Bool(bits != 0)),
            Leaf::Int32 => take.take(Scalar::Int(int32(bits)?.into())),
            Leaf::Int64 => take.take(Scalar::Int(bits as i64)),
            Leaf::Uint32 => take.take(Scalar::Int(uint32(bits)?.into())),
            Leaf::Uint64 => match i64::try_from(bits) {
                Ok(small) => take.take(Scalar::Int(small)),
                Err(_) => take.take(Scalar::Number(itoa::Buffer::new().format(bits).as_bytes())),
            },
            Leaf::Sint32 => take.take(Scalar::Int(unzigzag(uint32(bits)?.into()))),
            Leaf::Sint64 => take.take(Scalar::Int(unzigzag(bits))),
            Leaf::Float => take.take(Scalar::Float(f32::from_bits(bits as u32))),
            Leaf::Double => take.take(Scalar::Double(f64::from_bits(bits))),
            Leaf::String => match simdutf8::basic::from_utf8(self.bytes(at)) {
                Ok(text) => take.take(Scalar::Text(text)),
                Err(_) => take.take(Scalar::Bytes(self.bytes(at))),
            },
            Leaf::Bytes => take.take(Scalar::Bytes(self.bytes(at))),
            Leaf::Enum(id) => match self.schema.enums[id].get(&int32(bits)?) {
                Some(name) => take.take(Scalar::Text(name)),
                None => take.take(Scalar::Int(int32(bits)?.into())),
            },
        }
    }
}

struct KeyText(Vec<u8>);

impl TakesScalar for KeyText {
    fn take(&mut self, value: Scalar) -> Decoded {
        value.write_text(&mut self.0)
    }
}

fn is_packed(ty: &Type, occurrence: Occurrence) -> bool {
    matches!(ty, Type::List(_, item) if item.can_be_packed() && occurrence.wire_type == WireType::Sized)
}

/// A negative number comes in 32 bits or extended to 64. Other libraries cut a wider one off, which alters it.
#[inline]
pub(super) fn int32(bits: u64) -> Decoded<i32> {
    i32::try_from(bits as i64).or_else(|_| uint32(bits).map(|bits| bits as i32))
}

#[inline]
fn uint32(bits: u64) -> Decoded<u32> {
    u32::try_from(bits).map_err(|_| Fault::new("it has more than the 32 bits that the schema gives it"))
}

/// Other libraries pass over such a field, which would lose its value in silence.
#[cold]
fn wrong_wire_type(field: &Field, found: Occurrence) -> Fault {
    Fault::new(format!("it is written as {:?}, but the schema says {:?}", found.wire_type, field.wire_type))
        .hint("The record was written with another schema, or as another message.")
}
