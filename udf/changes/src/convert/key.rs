//! Finds the key of the row that a change is to.

use kafka_import_base::excerpt;
use kafka_import_codec::{Decoded, Fault, Field, Fields, Scalar, Value};

use crate::change::{Change, Operation};
use crate::layout::Layout;
use crate::options::{Mode, Options, Product};

/// A value, and whether a schema gave it its type.
pub(super) type Given<'v> = (&'v Value<'v>, bool);

pub(super) struct KeyFinder<'a> {
    pub layout: &'a Layout,
    pub options: &'a Options,
}

impl KeyFinder<'_> {
    fn name(&self, key_place: usize) -> &str {
        &self.layout.columns[self.layout.key[key_place]].name
    }

    pub(super) fn find<'v>(&self, image: &'v Fields<'v>, key_place: usize) -> Option<Given<'v>> {
        let name = self.name(key_place);
        let field = image.0.iter().find(|field| field.name.eq_ignore_ascii_case(name))?;
        field.value.is_given().then_some((&field.value, field.declared.is_some()))
    }

    /// `image` is the row that the change leaves, or the one that it deletes.
    pub(super) fn key<'v>(&self, change: &'v Change<'v>, image: Option<&'v Fields<'v>>) -> Decoded<Vec<Given<'v>>> {
        let record_key = match (&change.key, &self.layout.key[..]) {
            (_, []) if self.options.mode == Mode::History => return Ok(Vec::new()),
            (_, []) => {
                return Err(Fault::new(format!(
                    "the change has no usable key: none is known for {}",
                    self.layout.shown
                ))
                .hint("Name it in KEY_COLUMNS, or give the table a primary key."));
            }
            (Value::Object(key), _) => Some(key),
            (key, [_]) if key.is_given() && change.traits.key_is_column => {
                return self.check_agrees(image, 0, key).map(|()| vec![(key, false)]);
            }
            _ => None,
        };
        if let (Some(record_key), true, Mode::Replica) = (record_key, change.traits.is_debezium, self.options.mode) {
            self.check_old_key_is_sent(change, record_key)?;
        }
        let value = |place| {
            if let (Product::Upsert, Some(given)) =
                (self.options.product, record_key.and_then(|key| self.find(key, place)))
            {
                return self.check_agrees(image, place, given.0).map(|()| given);
            }
            let images = [image, change.before.as_ref(), record_key, Some(&change.spare)];
            images.into_iter().flatten().find_map(|image| self.find(image, place)).ok_or_else(|| {
                Fault::new(format!("the change has no usable key: \"{}\" is null or was not sent", self.name(place)))
                    .hint(self.hint("Check KEY_COLUMNS, and that the source logs those columns."))
            })
        };
        (0..self.layout.key.len()).map(value).collect()
    }

    /// Changes from before the key gained a column may lack it, and must then be imported first.
    fn hint(&self, usual: &str) -> String {
        let later = |micros: u64| jiff::Timestamp::from_microsecond(micros as i64 / 1000 * 1000).ok();
        match self.layout.key_grew_at.and_then(later) {
            Some(time) => {
                format!("The source's key has changed since. Import once with END_AT = '{time}', and then go on.")
            }
            None => usual.to_owned(),
        }
    }

    /// A tombstone has only the record's key, so that must be the row's key in the other records too.
    fn check_agrees(&self, image: Option<&Fields>, key_place: usize, of_record: &Value) -> Decoded {
        let in_value = image.and_then(|image| self.find(image, key_place)?.0.clone().into_text());
        match in_value.zip(of_record.clone().into_text()) {
            Some((in_value, in_key)) if in_value != in_key => Err(Fault::new(format!(
                "it is \"{}\", and the record's key says \"{}\"",
                excerpt(&in_value),
                excerpt(&in_key)
            ))
            .hint("Check RECORD_KEY_FORMAT, or give the record's key a column of its own in KEY_COLUMNS.")
            .in_field(self.name(key_place))),
            _ => Ok(()),
        }
    }

    /// Where the table has another key than the source, only a whole before image says which row is meant.
    fn check_old_key_is_sent(&self, change: &Change, record_key: &Fields) -> Decoded {
        let is_in_key = |name: &str| record_key.0.iter().any(|field| field.name.eq_ignore_ascii_case(name));
        let other = (0..self.layout.key.len()).map(|place| self.name(place)).find(|name| !is_in_key(name));
        let Some(other) = other.filter(|_| matches!(change.operation, Operation::Update | Operation::Delete)) else {
            return Ok(());
        };
        let is_whole = |before: &Fields| {
            !change.traits.may_fake_before
                || before.0.iter().any(|field| !is_in_key(&field.name) && !may_be_filler(field))
        };
        if change.before.as_ref().is_some_and(is_whole) {
            return Ok(());
        }
        Err(Fault::new(format!(
            "the key of {} has \"{other}\", which the source's key lacks, and the {} does not have the row's old values",
            self.layout.shown,
            change.operation.name()
        ))
        .hint(self.hint("Use the source's key, or have it log whole rows, as with REPLICA IDENTITY FULL.")))
    }
}

/// For a NOT NULL column that was not logged, Debezium writes its default, or else the zero of its type.
fn may_be_filler(field: &Field) -> bool {
    let is_default = || {
        field.declared.is_some_and(|declared| declared.default.is_some() && declared.default == field.value.to_json())
    };
    let is_zero = |text: &str| {
        text.trim_start_matches("1970-01-01").chars().all(|character| "0.:-+TZA={}[]".contains(character))
            || text == "P0Y0M0DT0H0M0S"
    };
    is_default()
        || match &field.value {
            Value::Null | Value::Unsent | Value::Scalar(Scalar::Bool(false)) => true,
            Value::Scalar(Scalar::Interval { months: 0, days: 0, seconds: 0, nanos: 0 }) => true,
            Value::Object(fields) => fields.0.iter().all(may_be_filler),
            value => value.to_json().is_some_and(|json| is_zero(json.trim_matches('"'))),
        }
}
