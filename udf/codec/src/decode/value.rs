//! A decoded key or value, whatever it was written in.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use kafka_import_base::{ColumnType, TimeUnit};

use crate::decode::fault::{Decoded, Fault};
use crate::decode::json::describe_number;
use crate::decode::scalar::{Scalar, close_json, write_json_string};

/// A whole decoded value, for readers that must look around in it.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Value<'a> {
    #[default]
    Null,
    /// The source left the column out, so it keeps its value.
    Unsent,
    /// Never text, bytes or a decimal, which may need to own their contents.
    Scalar(Scalar<'a>),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    Decimal(Cow<'a, [u8]>, i32),
    List(Vec<Value<'a>>),
    Object(Fields<'a>),
}

/// A name and its value.
#[derive(Debug, Clone, PartialEq)]
pub struct Field<'a> {
    pub name: Cow<'a, str>,
    pub value: Value<'a>,
    pub declared: Option<&'a Declared>,
}

/// What a schema says of a field.
#[derive(Debug, Clone, PartialEq)]
pub struct Declared {
    pub ty: ColumnType,
    /// What its default stands for, as JSON. `None` if it has none, or null.
    pub default: Option<String>,
    /// Whether it cannot be null.
    pub is_required: bool,
}

impl Declared {
    /// Of a field that may be null, and has no default.
    pub const fn new(ty: ColumnType) -> Self {
        Self { ty, default: None, is_required: false }
    }
}

/// An object's fields, in their order.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Fields<'a>(pub Vec<Field<'a>>);

impl<'a> Fields<'a> {
    pub fn push(&mut self, name: impl Into<Cow<'a, str>>, value: Value<'a>) {
        self.0.push(Field { name: name.into(), value, declared: None });
    }

    #[inline(always)]
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|field| field.name == name)
    }

    /// An absent field is null. Inlined, so that a name that is known is compared without a call.
    #[inline(always)]
    pub fn get(&self, name: &str) -> &Value<'a> {
        self.0.iter().find(|field| field.name == name).map_or(&Value::Null, |field| &field.value)
    }

    #[inline]
    pub fn remove(&mut self, name: &str) -> Value<'a> {
        self.0.iter().position(|field| field.name == name).map_or(Value::Null, |place| self.0.remove(place).value)
    }

    #[inline]
    pub fn remove_text(&mut self, name: &str) -> Option<Cow<'a, str>> {
        self.remove(name).into_text()
    }

    pub fn required_text(&mut self, name: &str, format: &str) -> Decoded<Cow<'a, str>> {
        self.remove_text(name).ok_or_else(|| {
            Fault::new(format!("it has no \"{name}\", so it is not a change as {format} writes it"))
                .hint("Check CDC_FORMAT.")
        })
    }

    /// A row's columns, or `None` for an image that is null or absent.
    #[inline]
    pub fn remove_image(&mut self, name: &str) -> Decoded<Option<Fields<'a>>> {
        match self.0.iter_mut().find(|field| field.name == name).map(|field| std::mem::take(&mut field.value)) {
            None | Some(Value::Null) => Ok(None),
            Some(image) => image.into_fields().map(Some).map_err(|fault| fault.in_field(name)),
        }
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value<'a>> {
        self.0.iter_mut().map(|field| &mut field.value)
    }
}

impl<'a> Value<'a> {
    #[inline]
    pub fn is_given(&self) -> bool {
        !matches!(self, Self::Null | Self::Unsent)
    }

    #[inline]
    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// Text, or a number's digits.
    pub fn into_text(self) -> Option<Cow<'a, str>> {
        match self {
            Self::Text(text) => Some(text),
            Self::Scalar(Scalar::Number(digits)) => Some(String::from_utf8_lossy(digits)),
            Self::Scalar(Scalar::Int(number)) => Some(number.to_string().into()),
            _ => None,
        }
    }

    #[inline]
    pub fn integer<T: TryFrom<i64> + std::str::FromStr>(&self) -> Option<T> {
        match self {
            Self::Scalar(Scalar::Int(number)) => T::try_from(*number).ok(),
            Self::Scalar(Scalar::Number(digits)) => str::from_utf8(digits).ok()?.parse().ok(),
            Self::Text(text) => text.parse().ok(),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    #[inline]
    pub fn member(&self, name: &str) -> &Self {
        if let Self::Object(fields) = self { fields.get(name) } else { &Value::Null }
    }

    pub fn into_fields(self) -> Decoded<Fields<'a>> {
        if let Self::Object(fields) = self { Ok(fields) } else { Err(Fault::new("it has no named fields")) }
    }

    #[inline]
    pub fn scalar(&self) -> Option<Scalar<'_>> {
        match self {
            Self::Scalar(scalar) => Some(*scalar),
            Self::Text(text) => Some(Scalar::Text(text)),
            Self::Bytes(bytes) => Some(Scalar::Bytes(bytes)),
            Self::Decimal(unscaled, scale) => Some(Scalar::Decimal { unscaled, scale: *scale }),
            Self::Null | Self::Unsent | Self::List(_) | Self::Object(_) => None,
        }
    }

    /// Bytes become base64, as Connect writes them.
    pub fn write_json(&self, out: &mut Vec<u8>) -> Decoded {
        match self {
            Self::Bytes(bytes) => write_json_string(&BASE64_STANDARD.encode(bytes), out),
            Self::List(items) => {
                out.push(b'[');
                for item in items {
                    item.write_json(out)?;
                    out.push(b',');
                }
                close_json(out, b']');
            }
            Self::Object(fields) => {
                out.push(b'{');
                for field in &fields.0 {
                    write_json_string(&field.name, out);
                    out.push(b':');
                    field.value.write_json(out)?;
                    out.push(b',');
                }
                close_json(out, b'}');
            }
            _ => match self.scalar() {
                Some(scalar) => scalar.write_json(out)?,
                None => out.extend_from_slice(b"null"),
            },
        }
        Ok(())
    }

    /// As JSON text, unless it is null.
    pub fn to_json(&self) -> Option<String> {
        let mut text = Vec::new();
        self.write_json(&mut text).ok().filter(|()| self.is_given())?;
        String::from_utf8(text).ok()
    }

    /// The column type for a value that no schema describes. Text stays text: a later row may hold anything.
    pub fn describe(&self) -> ColumnType {
        match self {
            Self::Null | Self::Unsent => ColumnType::Unknown,
            Self::Bytes(_) => ColumnType::Blob,
            Self::List(_) | Self::Object(_) => ColumnType::Json,
            Self::Scalar(Scalar::Bool(_)) => ColumnType::Boolean,
            Self::Scalar(Scalar::Int(_)) => ColumnType::BIGINT,
            Self::Scalar(Scalar::Float(_) | Scalar::Double(_)) => ColumnType::Double,
            Self::Scalar(Scalar::Number(digits)) => describe_number(digits),
            Self::Scalar(Scalar::Uuid(_)) => ColumnType::Uuid,
            Self::Scalar(Scalar::Date(_)) => ColumnType::Date,
            Self::Scalar(Scalar::Time(..)) => ColumnType::Time(TimeUnit::Micro),
            Self::Scalar(Scalar::Timestamp { .. } | Scalar::Instant { .. }) => ColumnType::TIMESTAMP,
            Self::Text(_) | Self::Decimal(..) | Self::Scalar(_) => ColumnType::Text,
        }
    }

    /// Avro's JSON encoding writes a nullable value as `{"string": "x"}`, and bytes as Latin-1.
    pub fn unbox(&mut self) {
        let Self::Object(Fields(fields)) = self else { return };
        let [Field { name, value, .. }] = &mut fields[..] else { return };
        *self = match (&**name, &*value) {
            ("bytes", Self::Text(text)) => match latin1_bytes(text) {
                Some(bytes) => Self::Bytes(bytes.into()),
                None => return,
            },
            ("string" | "int" | "long" | "float" | "double" | "boolean", _) => std::mem::take(value),
            _ => return,
        };
    }
}

/// The bytes that were written as text with one character for each.
pub fn latin1_bytes(text: &str) -> Option<Vec<u8>> {
    text.chars().map(|character| u8::try_from(character).ok()).collect()
}

impl From<Scalar<'_>> for Value<'static> {
    #[inline]
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(match scalar {
            Scalar::Text(text) => return Self::Text(text.to_owned().into()),
            Scalar::Number(digits) => return Self::Text(String::from_utf8_lossy(digits).into_owned().into()),
            Scalar::Bytes(bytes) => return Self::Bytes(bytes.to_vec().into()),
            Scalar::Decimal { unscaled, scale } => return Self::Decimal(unscaled.to_vec().into(), scale),
            Scalar::Bool(flag) => Scalar::Bool(flag),
            Scalar::Int(number) => Scalar::Int(number),
            Scalar::Float(number) => Scalar::Float(number),
            Scalar::Double(number) => Scalar::Double(number),
            Scalar::Uuid(bytes) => Scalar::Uuid(bytes),
            Scalar::Date(days) => Scalar::Date(days),
            Scalar::Time(ticks, unit) => Scalar::Time(ticks, unit),
            Scalar::Timestamp { ticks, unit, zoned } => Scalar::Timestamp { ticks, unit, zoned },
            Scalar::Instant { seconds, nanos } => Scalar::Instant { seconds, nanos },
            Scalar::Interval { months, days, seconds, nanos } => Scalar::Interval { months, days, seconds, nanos },
        })
    }
}
