//! From format version 1.
//!
//! Its positions are dropped. They have no times, and Debezium's are not those of commits, so none proves that a
//! change is old. A replica then applies a replay again, and a history looks for each such change among its rows.

use kafka_import_base::stored::v1;

use super::{Counts, Held, Mark, State, TableState, TopicState};
use crate::options::Mode;
use crate::stamp::micros;

pub(super) fn from_version_1(old: v1::Changes, makes_tables: bool) -> State {
    let now = micros(Some(jiff::Timestamp::now().as_microsecond()));
    let mode = if matches!(old.mode, v1::Mode::History) { Mode::History } else { Mode::Replica };
    // In these formats a mark stood only for the changes without a position, and now it would stand for all.
    let keeps_marks = mode == Mode::History || !matches!(&*old.format, "debezium" | "goldengate" | "dbvisit");
    let last_import = micros(old.topics.values().map(|topic| topic.read_at_ms.saturating_mul(1000)).max());
    let obsolete_positions =
        old.tables.values().filter_map(|table| Some(table.positions.as_ref()?.table.clone())).collect();
    let mark = |(partition, v1::Mark { offset, time })| {
        (partition, Mark { ranges: vec![(0, offset)], time: micros(time), sent: now, ..Mark::default() })
    };
    let table = |(scope, old): (String, v1::ChangedTable)| {
        let v1::Counts { inserts, updates, deletes, duplicates, truncates } = old.counts;
        let table = TableState {
            name: old.name,
            source: old.source,
            key: old.key,
            is_made: makes_tables,
            is_incomplete: old.is_incomplete,
            had_rows: old.had_rows,
            rejected: old.rejected,
            first_sent: Some(0),
            unrecorded_until: if mode == Mode::History { now } else { last_import },
            marks: old.marks.into_iter().filter(|_| keeps_marks).map(mark).collect(),
            counts: Counts { inserts, updates, deletes, duplicates, truncates },
            ..TableState::default()
        };
        (scope, table)
    };
    let topic = |(name, v1::ChangeTopic { partitions, read_at_ms, has_partial_changes, .. })| {
        (name, TopicState { partitions, read_at_ms, has_partial_changes, ..TopicState::default() })
    };
    let v1::Held { changes, since, for_transactions } = old.held;
    State {
        format: old.format,
        mode,
        generation: old.generation,
        tables: old.tables.into_iter().map(table).collect(),
        topics: old.topics.into_iter().map(topic).collect(),
        lacks_order: old.lacks_order,
        sequence: old.sequence.unsigned_abs(),
        bookmark: old.bookmark,
        unreadable: old.unreadable,
        has_gap: old.has_gap,
        held: Held { changes: changes as u64, since, for_transactions },
        obsolete_positions,
        ..State::default()
    }
}
