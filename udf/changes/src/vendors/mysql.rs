//! What the readers of MySQL's binary log share.

use kafka_import_codec::{Fields, Value};

use crate::stamp::Position;

/// MySQL's `uuid:7` or `uuid:tag:7`, or MariaDB's `domain-server-7`.
pub(super) fn gtid_position(gtid: &str) -> Option<Position> {
    let (log, number) = match gtid.rsplit_once(':') {
        Some(parts) => parts,
        None => (gtid.split_once('-')?.0, gtid.rsplit_once('-')?.1),
    };
    Some(Position::in_log(log, number.parse().ok()?))
}

pub(super) fn binlog_position(file: &str, offset: u64) -> Option<Position> {
    let (name, number) = file.rsplit_once('.')?;
    Some(Position::in_log(name, u128::from(number.parse::<u64>().ok()?) << 64 | u128::from(offset)))
}

/// The row before an update, from the row after it and the old values of the columns that changed. A column that only
/// `old` has was set to NULL, by a writer that leaves nulls out.
pub(super) fn before_image<'a>(after: &mut Fields<'a>, old: Fields<'a>) -> Fields<'a> {
    let mut before = after.clone();
    for field in old.0 {
        match before.0.iter_mut().find(|known| known.name == field.name) {
            Some(known) => *known = field,
            None => {
                after.push(field.name.clone(), Value::Null);
                before.0.push(field);
            }
        }
    }
    before
}
