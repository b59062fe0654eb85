//! Canal's flat messages: the rows that one statement changed, with every value as text beside its MySQL type.

use std::collections::HashMap;

use kafka_import_base::ColumnType;
use kafka_import_codec::{Declared, Decoded, Fault, Fields, Value, latin1_bytes};

use super::mysql::before_image;
use super::unknown_operation;
use crate::change::{Change, Ddl, Message, Operation, Traits};

/// What each MySQL type that has been seen stands for.
#[derive(Default)]
pub(super) struct Types(HashMap<String, Declared>);

pub(super) fn read<'a>(value: Value<'a>, types: &'a mut Types) -> Decoded<Message<'a>> {
    const MOST_TYPES: usize = 10_000;
    let mut fields = value.into_fields()?;
    let kind = fields.required_text("type", "Canal")?;
    let [time, sent] =
        ["es", "ts"].map(|name| fields.get(name).integer::<i64>().and_then(|millis| millis.checked_mul(1000)));
    let database = fields.required_text("database", "Canal")?;
    let operation = match &*kind {
        _ if *fields.get("isDdl") == Value::Scalar(kafka_import_codec::Scalar::Bool(true)) => {
            let text = fields.remove_text("sql").unwrap_or_default().into_owned();
            return Ok(Ddl { text, qualifiers: vec![database.into_owned()], position: None, time, sent }.into());
        }
        "INSERT" => Operation::Insert,
        "INIT" => Operation::Snapshot,
        "UPDATE" => Operation::Update,
        "DELETE" => Operation::Delete,
        // The statement that the following rows come from, and TiCDC's heartbeat.
        "QUERY" | "TIDB_WATERMARK" => return Ok(Message::default()),
        other => return Err(unknown_operation(other)),
    };
    let table = format!("{database}.{}", fields.required_text("table", "Canal")?);
    let key_names: Vec<_> =
        fields.remove("pkNames").items().iter().filter_map(|name| name.clone().into_text()).collect();
    let columns = fields.remove_image("mysqlType")?.unwrap_or_default();
    if types.0.len() > MOST_TYPES {
        types.0.clear();
    }
    for name in columns.0.iter().filter_map(|column| column.value.text()) {
        if !types.0.contains_key(name) {
            types.0.insert(name.to_owned(), Declared::new(column_type(&name.to_ascii_lowercase())));
        }
    }
    let types: &'a Types = types;
    let typed = |row: Value<'a>| {
        let mut row = row.into_fields()?;
        for field in &mut row.0 {
            field.declared = columns.get(&field.name).text().and_then(|name| types.0.get(name));
            if let (Some(text), true) =
                (field.value.text(), field.declared.is_some_and(|declared| declared.ty == ColumnType::Blob))
            {
                let bytes = latin1_bytes(text)
                    .ok_or_else(|| Fault::new("it is not binary data as Canal writes it").in_field(&field.name))?;
                field.value = Value::Bytes(bytes.into());
            }
        }
        Ok::<Fields, Fault>(row)
    };
    let (Value::List(rows), old) = (fields.remove("data"), fields.remove("old")) else {
        return Err(Fault::new("it has no rows in \"data\""));
    };
    let mut old = if let Value::List(old) = old { old } else { Vec::new() }.into_iter();
    let traits = Traits {
        omits_unchanged: true,
        lists_all_columns: true,
        is_keyless: key_names.is_empty(),
        ..Traits::default()
    };
    let change = |row| {
        let mut row = typed(row)?;
        let (before, after) = match (operation, old.next().filter(Value::is_given)) {
            (Operation::Delete, _) => (Some(row), None),
            (Operation::Update, Some(old)) => (Some(before_image(&mut row, typed(old)?)), Some(row)),
            _ => (None, Some(row)),
        };
        Ok(Change {
            table: table.clone().into(),
            operation,
            before,
            after,
            key_names: key_names.clone(),
            time,
            sent,
            traits,
            ..Change::default()
        })
    };
    let changes = rows.into_iter().map(change).enumerate();
    let changes =
        changes.map(|(index, change): (_, Decoded<_>)| change.map_err(|fault| fault.in_item(index).in_field("data")));
    changes.collect::<Decoded<Vec<_>>>().map(Message::from)
}

fn column_type(mysql: &str) -> ColumnType {
    let mut words = mysql.split(['(', ',', ')', ' ']).filter(|word| !word.is_empty());
    let integer = |bytes| ColumnType::Integer { bytes, signed: !mysql.contains("unsigned") };
    match words.next().unwrap_or_default() {
        "tinyint" => integer(1),
        "smallint" | "year" => integer(2),
        "mediumint" | "int" | "integer" => integer(4),
        "bigint" => integer(8),
        "bit" => ColumnType::Integer { bytes: 8, signed: false },
        "float" => ColumnType::Float,
        "double" | "real" => ColumnType::Double,
        "decimal" | "numeric" => {
            let mut numbers = words.map_while(|word| word.parse().ok());
            // Some writers leave the digits out, and then only text holds every value.
            numbers
                .next()
                .map_or(ColumnType::Text, |precision| ColumnType::decimal(precision, numbers.next().unwrap_or(0)))
        }
        "date" => ColumnType::Date,
        "time" => ColumnType::Interval,
        "datetime" | "timestamp" => ColumnType::TIMESTAMP,
        "json" => ColumnType::Json,
        "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => ColumnType::Blob,
        _ => ColumnType::Text,
    }
}
