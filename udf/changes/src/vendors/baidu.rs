//! Baidu DTS: an array of changes, each to a table of its own, with every value as text.

use kafka_import_codec::{Decoded, Value};

use super::unknown_operation;
use crate::change::{Change, Message, Operation, Traits};
use crate::options::Options;
use crate::time::source_time;

pub(super) fn read<'a>(value: Value<'a>, options: &Options) -> Decoded<Message<'a>> {
    let items = if let Value::List(items) = value { items } else { vec![value] };
    let changes = items.into_iter().enumerate();
    let changes = changes.map(|(index, item)| change(item, options).map_err(|fault| fault.in_item(index)));
    changes.collect::<Decoded<Vec<_>>>().map(Message::from)
}

fn change<'a>(item: Value<'a>, options: &Options) -> Decoded<Change<'a>> {
    let mut fields = item.into_fields()?;
    let operation = match &*fields.required_text("TYPE", "Baidu DTS")? {
        "I" => Operation::Insert,
        "U" => Operation::Update,
        "D" => Operation::Delete,
        other => return Err(unknown_operation(other)),
    };
    let table = fields.required_text("TABLE", "Baidu DTS")?;
    let parts = [fields.remove_text("DATABASE"), fields.remove_text("SCHEMA"), Some(table)];
    let id = fields.remove_text("GLOBAL_ID").filter(|id| !id.is_empty());
    let mut change = Change {
        table: parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".").into(),
        operation,
        before: fields.remove_image("OLD_VALUES")?,
        after: fields.remove_image("NEW_VALUES")?,
        traits: Traits { omits_unchanged: true, ..Traits::default() },
        position_text: id.clone(),
        id,
        time: fields.remove_text("TIME").and_then(|time| source_time(&time, &options.zone)),
        ..Change::default()
    };
    if options.keeps_nulls == Some(true) {
        change.doubt_nulls(Some(true));
    }
    Ok(change)
}
