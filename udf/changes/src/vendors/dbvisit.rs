//! Dbvisit Replicate's connector: change rows, change sets, and the records of `TX.META`.

use kafka_import_codec::{Decoded, Fault, Fields, Value};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::unknown_operation;
use crate::change::{Change, Commit, Membership, Message, Operation, Sending};
use crate::options::Options;
use crate::stamp::Position;

/// `time` is the record's, in milliseconds. The connector gives it the time of the change.
pub(super) fn read<'a>(table: &'a str, value: Value<'a>, time: Option<i64>, options: &Options) -> Decoded<Message<'a>> {
    let mut fields = value.into_fields()?;
    let id = fields.remove_text("XID").ok_or_else(|| {
        Fault::new("it has no \"XID\", so a delete could not be told from an insert")
            .hint("Check CDC_FORMAT, and set connector.publish.transaction.info=true in the connector.")
    })?;
    if fields.has("SCHEMA_CHANGE_COUNT_ARRAY") {
        return commit(id.into_owned(), &fields).map(Message::from);
    }
    let operation = match &*fields.required_text("TYPE", "Dbvisit")? {
        "INSERT" if id.starts_with("0000.") => Operation::Snapshot,
        "INSERT" => Operation::Insert,
        "UPDATE" => Operation::Update,
        "DELETE" => Operation::Delete,
        other if other.starts_with("LOB") => return Err(Fault::new("it changes only a piece of a large object")),
        other => return Err(unknown_operation(other)),
    };
    let number: u64 = fields.remove("CHANGE_ID").integer().ok_or_else(|| Fault::new("it has no \"CHANGE_ID\""))?;
    let mut change = Change {
        table: table.into(),
        operation,
        position: (operation != Operation::Snapshot).then_some(Position::at(number.into())),
        time: time.and_then(|millis| millis.checked_mul(1000)),
        sending: Some(Sending { detail: xxh3_64_with_seed(id.as_bytes(), number), ..Sending::default() }),
        position_text: Some(number.to_string().into()),
        transaction: Some(Membership { id: id.into_owned(), ..Membership::default() }),
        ..Change::default()
    };
    let sets = fields.remove_image("CHANGE_DATA")?;
    (change.traits.hides_key_change, change.traits.has_record_time) = (sets.is_none(), true);
    match sets {
        Some(mut sets) => {
            // Beside OLD, which has the columns that changed, KEY has only some that did not.
            let changed = sets.get("OLD").clone().into_fields().ok();
            change.before = merged(&mut sets, ["KEY", "OLD"])?;
            change.after = merged(&mut sets, ["NEW", "LOB"])?;
            if let (Some(changed), Some(after), None) = (changed, &mut change.after, options.keeps_nulls) {
                let unchanged =
                    after.0.iter_mut().filter(|field| !field.value.is_given() && !changed.get(&field.name).is_given());
                unchanged.filter(|_| operation == Operation::Update).for_each(|field| field.value = Value::Unsent);
            }
        }
        None if operation == Operation::Delete => change.before = Some(unboxed(fields)),
        None => change.after = Some(unboxed(fields)),
    }
    change.doubt_nulls(options.keeps_nulls);
    Ok(change.into())
}

fn commit(id: String, fields: &Fields) -> Decoded<Commit> {
    let counts = fields.get("SCHEMA_CHANGE_COUNT_ARRAY").items().iter();
    let counts = counts
        .map(|count| Some((count.member("SCHEMA_NAME").text()?.to_owned(), count.member("CHANGE_COUNT").integer()?)));
    Ok(Commit {
        id,
        time: None,
        counts: counts.collect::<Option<_>>().ok_or_else(|| Fault::new("a table's count is missing"))?,
    })
}

fn unboxed(mut fields: Fields) -> Fields {
    fields.values_mut().for_each(Value::unbox);
    fields
}

/// One image from two sets, each of which has null for the columns that it does not hold.
fn merged<'a>(sets: &mut Fields<'a>, names: [&str; 2]) -> Decoded<Option<Fields<'a>>> {
    let (first, second) = (sets.remove_image(names[0])?.map(unboxed), sets.remove_image(names[1])?.map(unboxed));
    let Some(mut image) = first else { return Ok(second) };
    for field in second.into_iter().flat_map(|set| set.0).filter(|field| field.value.is_given()) {
        match image.0.iter_mut().find(|known| known.name == field.name) {
            Some(known) => *known = field,
            None => image.0.push(field),
        }
    }
    Ok(Some(image))
}
