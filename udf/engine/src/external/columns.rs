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
        let columns = BareScan::bind(properties, None, read_type)?.columns;
        if let Some(column) = columns.iter().find(|column| self.nearest_type(&column.ty) != column.ty) {
            return Err(Error::new(format!("column \"{}\" is {}, which {self:?} cannot hold", column.name, column.ty))
                .hint(format!("Make it {}.", self.nearest_type(&column.ty))));
        }
        Ok(Some(columns))
    }

    /// From a sample of the records.
    pub(super) fn inferred(self, properties: Properties) -> Result<(Vec<Column>, Matched)> {
        let (mut columns, mut matched) = BareScan::columns_for_table(Settings::new(properties)?)?;
        // Spark opens none of these in a file, and text keeps all their digits.
        let portable = |ty| match ty {
            ColumnType::Uuid | ColumnType::Time(_) | ColumnType::Timestamp { unit: TimeUnit::Nano, .. }
                if self == Self::Parquet =>
            {
                ColumnType::Text
            }
            ty => ty,
        };
        for column in &mut columns {
            let was_inferred = matched.map.is_inferred(column);
            column.ty = self.nearest_type(&column.ty.clone().with_leaves(&portable));
            if was_inferred {
                matched.map.set_inferred(column);
            }
        }
        Ok((columns, matched))
    }

    /// Values are decoded straight into this type, so one that it cannot hold is a bad record.
    fn nearest_type(self, ty: &ColumnType) -> ColumnType {
        use ColumnType::*;
        let inner = |ty: &ColumnType| Box::new(self.nearest_type(ty));
        match (ty, self) {
            (List { item, length }, _) => List { item: inner(item), length: *length },
            (Map { key, value }, _) => Map { key: inner(key), value: inner(value) },
            (Struct(fields), _) => Struct(fields.iter().map(|(name, ty)| (name.clone(), *inner(ty))).collect()),
            (Integer { bytes: 16, .. }, _) => ColumnType::decimal(38, 0),
            (Interval | TimeTz, _) => Text,
            (Union(_), _) => Json,
            (&Timestamp { unit: TimeUnit::Second, zoned }, Self::Parquet) => Timestamp { unit: TimeUnit::Milli, zoned },
            (&Timestamp { zoned, .. }, Self::Spark) => Timestamp { unit: TimeUnit::Micro, zoned },
            (Integer { bytes: 8, signed: false }, Self::Spark) => ColumnType::decimal(20, 0),
            (Integer { bytes, signed: false }, Self::Spark) => Integer { bytes: bytes * 2, signed: true },
            (Uuid | Time(_), Self::Spark) => Text,
            _ => ty.clone(),
        }
    }
}
