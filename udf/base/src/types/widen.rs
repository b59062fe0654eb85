//! Which types hold all values of which others, for columns that follow their source.

use super::ColumnType::{self, *};

impl ColumnType {
    /// Whether a column of this type takes every value of `other` exactly.
    pub fn holds(&self, other: &Self) -> bool {
        match (self, other) {
            _ if self == other => true,
            (_, Unknown) | (Json, _) | (Blob, Text) | (Double, Float) | (Interval, Time(_)) => true,
            (Timestamp { .. }, Date) | (BigNum, Integer { .. }) => true,
            (Text, other) => *other != Blob,
            (Integer { bytes, signed }, Integer { bytes: other, signed: other_signed }) => {
                if signed == other_signed {
                    bytes >= other
                } else {
                    *signed && bytes > other
                }
            }
            (Float, Integer { bytes, .. }) => *bytes <= 2,
            (Double, Integer { bytes, .. }) => *bytes <= 4,
            (Decimal { precision, scale }, _) => {
                other.digits().is_some_and(|(whole, places)| whole <= precision - scale && places <= *scale)
            }
            (Time(unit), Time(other)) => unit >= other,
            (Timestamp { unit, zoned }, Timestamp { unit: other, zoned: other_zoned }) => {
                unit >= other && zoned == other_zoned
            }
            (List { item, length: None }, List { item: other, .. }) => item.holds(other),
            (Map { key, value }, Map { key: other_key, value: other }) => key.holds(other_key) && value.holds(other),
            (Struct(fields), Struct(others)) => {
                others.iter().all(|(name, other)| member(fields, name).is_some_and(|ty| ty.holds(other)))
            }
            _ => false,
        }
    }

    /// Whether a column can take this type in place of `other`, which has no parts, without a look at its rows.
    pub fn surely_holds(&self, other: &Self) -> bool {
        // Nanoseconds reach only from 1677 to 2262.
        self == other || self.holds(other) && !matches!(self, Timestamp { unit: super::TimeUnit::Nano, .. })
    }

    /// The narrowest type that holds all values of both, if there is one of their own kind, or one of them is text.
    pub fn widened(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            _ if self.holds(other) => Some(self.clone()),
            _ if other.holds(self) => Some(other.clone()),
            (Integer { bytes: ..16, .. }, Integer { bytes: ..16, .. }) => Some(self.clone().merge(other.clone())),
            (Float, Integer { bytes: ..=4, .. }) | (Integer { bytes: ..=4, .. }, Float) => Some(Double),
            (List { item, .. }, List { item: other, .. }) => item.widened(other).map(Self::list),
            (Map { key, value }, Map { key: other_key, value: other }) => {
                Some(Self::map(key.widened(other_key)?, value.widened(other)?))
            }
            (Struct(fields), Struct(others)) => {
                let own = fields
                    .iter()
                    .map(|(name, ty)| Some((name.clone(), ty.widened(member(others, name).unwrap_or(ty))?)));
                let added = others.iter().filter(|(name, _)| member(fields, name).is_none()).cloned().map(Some);
                own.chain(added).collect::<Option<_>>().map(Struct)
            }
            _ => {
                let ((whole, places), (other_whole, other_places)) = (self.digits()?, other.digits()?);
                let places = usize::from(places.max(other_places));
                Some(Self::decimal(usize::from(whole.max(other_whole)) + places, places))
            }
        }
    }

    /// The type that holds `wanted` too, among those that a lake's old files can be read as without being rewritten.
    pub fn promoted_for(&self, wanted: &Self) -> Option<Self> {
        match *self {
            Self::INTEGER if wanted.is_exact_number() => Some(Self::BIGINT),
            Float if wanted.is_number() => Some(Double),
            Decimal { precision, scale } => {
                let wider = (wanted.digits()?.0 + scale).min(38);
                (wider > precision).then_some(Decimal { precision: wider, scale })
            }
            _ => None,
        }
    }

    /// How many digits an exact number can have before and after the point.
    pub fn digits(&self) -> Option<(u8, u8)> {
        match *self {
            Integer { bytes: 8, signed: false } => Some((20, 0)),
            Integer { bytes, .. } => Some(([3, 5, 10, 19, 39][bytes.ilog2() as usize], 0)),
            Decimal { precision, scale } => Some((precision - scale, scale)),
            _ => None,
        }
    }
}

fn member<'a>(fields: &'a [(String, ColumnType)], name: &str) -> Option<&'a ColumnType> {
    fields.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, ty)| ty)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_widened_type_holds_both() {
        let integers =
            [1, 2, 4, 8, 16].into_iter().flat_map(|bytes| [true, false].map(|signed| Integer { bytes, signed }));
        let decimals = [(4, 2), (10, 0), (38, 30)].map(|(precision, scale)| Decimal { precision, scale });
        let plain: Vec<_> =
            integers.chain(decimals).chain([Float, Double, Text, Date, ColumnType::TIMESTAMP]).collect();
        let nested = plain.iter().flat_map(|ty| [ColumnType::list(ty.clone()), Struct(vec![("a".into(), ty.clone())])]);
        let types: Vec<_> = plain.iter().cloned().chain(nested).collect();
        for (one, other) in types.iter().flat_map(|one| types.iter().map(move |other| (one, other))) {
            assert!(one.widened(other).is_none_or(|wide| wide.holds(one) && wide.holds(other)), "{one} and {other}");
        }
        assert_eq!(ColumnType::INTEGER.widened(&Decimal { precision: 4, scale: 2 }), Some(ColumnType::decimal(12, 2)));
        assert_eq!(ColumnType::BIGINT.widened(&Double), None);
    }
}
