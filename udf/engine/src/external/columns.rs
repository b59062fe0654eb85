//! The columns of an import without a table, in types that its host can hold.

use kafka_import_base::{Column, ColumnType, Error, ReadType, Result, TimeUnit};
use kafka_import_codec::Matched;
use kafka_import_request::{Properties, key};

use super::Host;
use crate::bare::BareScan;
use crate::settings::Settings;

impl Host {
    /// Those in `COLUMNS`, if it is given, and the `kafka_*` ones. Uses no network.
    pub(super) fn declared(self, properties: &Properties, read_type: ReadType) -> Result<Option<Vec<Column>>> {
        if properties.given(key::COLUMNS).is_none() {
            return Ok(None);
        }
        let for_query = properties.clone().without(&[key::ON_NEW_FIELD, *key::WIDEN_COLUMNS]);
        let columns = BareScan::bind(&for_query, None, read_type)?.columns;
        if let Some(column) = columns.iter().find(|column| self.nearest_type(&column.ty) != column.ty) {
            return Err(Error::new(format!("column \"{}\" is {}, which {self:?} cannot hold", column.name, column.ty))
                .hint(format!("Make it {}.", self.nearest_type(&column.ty))));
        }
        Ok(Some(columns))
    }

    /// From a sample of the records.
    pub(super) fn inferred(self, properties: Properties) -> Result<(Vec<Column>, Matched)> {
        let (mut columns, mut matched) = BareScan::columns_for_table(Settings::new(properties)?)?;
        for column in &mut columns {
            let was_inferred = matched.map.is_inferred(column);
            column.ty = self.chosen_type(&column.ty, None);
            if was_inferred {
                matched.map.set_inferred(column);
            }
        }
        Ok((columns, matched))
    }

    /// In place of a type that was inferred. What it shares with the type that the column had `before` stays.
    pub(super) fn chosen_type(self, ty: &ColumnType, before: Option<&ColumnType>) -> ColumnType {
        use ColumnType::*;
        // Spark opens none of these, and text keeps all their digits.
        let portable = |ty| match (ty, self) {
            (Time(_) | Timestamp { unit: TimeUnit::Nano, .. }, Self::Parquet | Self::Iceberg)
            | (Uuid, Self::Parquet) => Text,
            (ty, _) => ty,
        };
        let Some(before) = before else { return self.nearest_type(&ty.clone().with_leaves(&portable)) };
        let mut chosen = ty.clone();
        for (step, part) in ty.parts().into_iter().enumerate() {
            *chosen.part_mut(&[step]).expect("it has this part") = self.chosen_type(part, before.part(&[step]));
        }
        chosen
    }

    /// Values are decoded straight into this type, so one that it cannot hold is a bad record.
    fn nearest_type(self, ty: &ColumnType) -> ColumnType {
        use ColumnType::*;
        let inner = |ty: &ColumnType| Box::new(self.nearest_type(ty));
        match (ty, self) {
            (List { item, .. }, Self::Iceberg) => List { item: inner(item), length: None },
            (List { item, length }, _) => List { item: inner(item), length: *length },
            (Map { key, value }, _) => Map { key: inner(key), value: inner(value) },
            (Struct(fields), _) => Struct(fields.iter().map(|(name, ty)| (name.clone(), *inner(ty))).collect()),
            (Integer { bytes: 16, .. }, _) => ColumnType::decimal(38, 0),
            (Interval | TimeTz, _) => Text,
            (Union(_), _) => Json,
            (&Timestamp { unit: TimeUnit::Second, zoned }, Self::Parquet) => Timestamp { unit: TimeUnit::Milli, zoned },
            (&Timestamp { zoned, .. }, Self::Spark | Self::Iceberg) => Timestamp { unit: TimeUnit::Micro, zoned },
            (Integer { bytes: 8, signed: false }, Self::Spark | Self::Iceberg) => ColumnType::decimal(20, 0),
            (Integer { bytes: 4, signed: false }, Self::Iceberg) => ColumnType::BIGINT,
            (Integer { bytes: ..=2, .. }, Self::Iceberg) => ColumnType::INTEGER,
            (Unknown | Enum(_) | Bit | BigNum, Self::Iceberg) => Text,
            (Time(_), Self::Iceberg) => Time(TimeUnit::Micro),
            (Integer { bytes, signed: false }, Self::Spark) => Integer { bytes: bytes * 2, signed: true },
            (Uuid | Time(_), Self::Spark) => Text,
            _ => ty.clone(),
        }
    }
}
