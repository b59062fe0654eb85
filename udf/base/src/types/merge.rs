//! The type that holds the values of two others, for describing a sample of records.

use std::collections::HashMap;

use super::ColumnType::{self, *};

/// An object with more keys than this is data keyed by value, not a row of fields.
const MAX_STRUCT_FIELDS: usize = 200;

impl ColumnType {
    /// A type that holds the values of both.
    pub fn merge(self, other: Self) -> Self {
        match (self, other) {
            (one, other) if one == other => one,
            (Unknown, ty) | (ty, Unknown) => ty,
            (Struct(fields), Struct(more)) => Struct(merge_fields(fields, more)),
            (List { item, .. }, List { item: other, .. }) => Self::list(item.merge(*other)),
            (Map { key, value }, Map { key: other_key, value: other_value }) => {
                Self::map(key.merge(*other_key), value.merge(*other_value))
            }
            (Integer { bytes, signed }, Integer { bytes: other, signed: other_signed }) => {
                let bytes = if signed == other_signed { bytes.max(other) } else { (bytes.max(other) * 2).min(16) };
                Integer { bytes, signed: signed || other_signed }
            }
            (Decimal { precision, scale }, Decimal { precision: other_precision, scale: other_scale }) => {
                let whole = usize::from((precision - scale).max(other_precision - other_scale));
                let scale = usize::from(scale.max(other_scale));
                Self::decimal((whole + scale).min(38), scale)
            }
            (Decimal { scale, .. }, Integer { .. }) | (Integer { .. }, Decimal { scale, .. }) => {
                Decimal { precision: 38, scale }
            }
            // A float has at most 17 digits, so this keeps both kinds for all but tiny magnitudes.
            (Decimal { scale, .. }, Float | Double) | (Float | Double, Decimal { scale, .. }) => {
                Decimal { precision: 38, scale: scale.max(17) }
            }
            (Integer { .. } | Float | Double, Integer { .. } | Float | Double) => Double,
            (Timestamp { unit, .. }, Timestamp { unit: other, .. }) => {
                Timestamp { unit: unit.max(other), zoned: false }
            }
            (Date, timestamp @ Timestamp { .. }) | (timestamp @ Timestamp { .. }, Date) => timestamp,
            (Blob, Text) | (Text, Blob) => Blob,
            (one, other) if one.is_nested() || other.is_nested() || one == Json || other == Json => Json,
            _ => Text,
        }
    }

    /// The same type as a table can declare it.
    pub fn declarable(self) -> Self {
        match self {
            Unknown => Text,
            List { item, .. } => Self::list(item.declarable()),
            Map { key, value } => Self::map(key.declarable(), value.declarable()),
            Struct(fields) if fields.len() > MAX_STRUCT_FIELDS => Json,
            Struct(fields) => Self::structure(fields.into_iter().map(|(name, ty)| (name, ty.declarable())).collect()),
            other => other,
        }
    }
}

fn merge_fields(mut fields: Vec<(String, ColumnType)>, more: Vec<(String, ColumnType)>) -> Vec<(String, ColumnType)> {
    let mut places: HashMap<String, usize> = fields.iter().map(|(name, _)| name.clone()).zip(0..).collect();
    for (name, ty) in more {
        let place = *places.entry(name.clone()).or_insert(fields.len());
        match fields.get_mut(place) {
            Some((_, known)) => *known = std::mem::replace(known, Unknown).merge(ty),
            None => fields.push((name, ty)),
        }
    }
    fields
}
