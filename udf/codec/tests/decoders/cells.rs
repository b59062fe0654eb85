//! Arrow values as JSON values, to compare with what another library read.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_schema::{DataType, TimeUnit};
use serde_json::{Value, json};

use crate::table::Table;

/// Decodes one value, and gives its row's cells.
pub(crate) fn row(table: &mut Table, value: &[u8]) -> Vec<Value> {
    table.push(value).unwrap_or_else(|fault| panic!("{}: {}", fault.field(), fault.error()));
    let batch = table.finish();
    batch.columns().iter().zip(batch.schema().fields()).map(|(column, field)| cell(column, field, 0)).collect()
}

pub(crate) fn fault(table: &mut Table, value: &[u8]) -> String {
    let fault = table.push(value).unwrap_err();
    format!("{}: {}", fault.field(), fault.error())
}

/// Times are their ticks, decimals their unscaled digits as text, and floats their debug text.
fn cell(array: &dyn Array, field: &arrow_schema::Field, row: usize) -> Value {
    macro_rules! value {
        ($ty:ty) => {
            array.as_primitive::<$ty>().value(row)
        };
    }
    match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::Boolean => json!(array.as_boolean().value(row)),
        DataType::Int16 => json!(value!(Int16Type)),
        DataType::Int32 => json!(value!(Int32Type)),
        DataType::Int64 => json!(value!(Int64Type)),
        DataType::UInt32 => json!(value!(UInt32Type)),
        DataType::UInt64 => json!(value!(UInt64Type)),
        DataType::Float32 => json!(format!("{:?}", value!(Float32Type))),
        DataType::Float64 => json!(format!("{:?}", value!(Float64Type))),
        DataType::Decimal32(..) => json!(value!(Decimal32Type).to_string()),
        DataType::Decimal64(..) => json!(value!(Decimal64Type).to_string()),
        DataType::Decimal128(..) => json!(value!(Decimal128Type).to_string()),
        DataType::Date32 => json!(value!(Date32Type)),
        DataType::Time64(TimeUnit::Microsecond) => json!(value!(Time64MicrosecondType)),
        DataType::Timestamp(TimeUnit::Microsecond, _) => json!(value!(TimestampMicrosecondType)),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => json!(value!(TimestampNanosecondType)),
        DataType::Interval(_) => {
            let interval = value!(IntervalMonthDayNanoType);
            json!([interval.months, interval.days, interval.nanoseconds])
        }
        DataType::Utf8 if field.extension_type_name() == Some("arrow.json") => {
            serde_json::from_str(array.as_string::<i32>().value(row)).unwrap()
        }
        DataType::Utf8 => json!(array.as_string::<i32>().value(row)),
        DataType::Binary => json!(array.as_binary::<i32>().value(row)),
        DataType::FixedSizeBinary(_) => json!(array.as_fixed_size_binary().value(row)),
        DataType::List(item) => {
            let items = array.as_list::<i32>().value(row);
            (0..items.len()).map(|row| cell(&items, item, row)).collect()
        }
        DataType::Map(..) => {
            let entries = array.as_map().value(row);
            let part = |part, row| cell(entries.column(part), &entries.fields()[part], row);
            let text = |key: Value| key.as_str().map_or_else(|| key.to_string(), str::to_owned);
            (0..entries.len()).map(|row| (text(part(0, row)), part(1, row))).collect()
        }
        DataType::Struct(fields) => {
            let columns = fields.iter().zip(array.as_struct().columns());
            columns.map(|(field, column)| (field.name().clone(), cell(column, field, row))).collect()
        }
        other => panic!("no test compares {other}"),
    }
}
