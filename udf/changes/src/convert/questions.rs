//! What the fold has to know of earlier imports, for the host to look up.

use std::sync::Arc;

use kafka_import_base::{Result, Scratch};

use crate::change::Operation;
use crate::entry::{Body, Flag, Head, KeyHash, Occurrence};
use crate::fold::{history_cells, history_parts, other_half};
use crate::layout::{Formats, Layout};
use crate::options::Mode;
use crate::row_set::{Cell, Part, RowSet};
use crate::state::TableState;

/// For one table. Each row has `hash_high` and `hash_low`, which its answers must repeat. Rows may repeat.
pub struct Questions {
    /// Keys, each with 0 or 1 in `wants_row`. What is recorded of each is always wanted.
    pub keys: RowSet,
    /// Changes that may have been applied, by `identity_high` and `identity_low`.
    pub identities: RowSet,
    /// The same, by `id`.
    pub ids: RowSet,
    /// The same, as rows of a history that has no identities for them.
    pub unrecorded: RowSet,
}

impl Questions {
    pub(crate) fn new(scratch: &Arc<Scratch>, formats: &Formats) -> Self {
        let of = |parts: &[Part]| RowSet::new(scratch, [&[Part::Numbers("hash_high hash_low")], parts].concat());
        Self {
            keys: of(&[Part::Row('k', formats.key.clone()), Part::Numbers("wants_row")]),
            identities: of(&[Part::Numbers("identity_high identity_low")]),
            ids: of(&[Part::Text("id")]),
            unrecorded: of(&history_parts(formats)),
        }
    }

    fn all(&mut self) -> [&mut RowSet; 4] {
        [&mut self.keys, &mut self.identities, &mut self.ids, &mut self.unrecorded]
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.all().into_iter().try_for_each(RowSet::flush)
    }

    pub(crate) fn append(&mut self, Self { keys, identities, ids, unrecorded }: Self) -> Result<()> {
        self.all().into_iter().zip([keys, identities, ids, unrecorded]).try_for_each(|(own, more)| own.append(more))
    }

    pub(super) fn ask(
        &mut self,
        head: &Head,
        body: &Body,
        layout: &Layout,
        state: &TableState,
        mode: Mode,
    ) -> Result<()> {
        let (stamp, details) = (&head.stamp, body.details.as_deref());
        let is_known = state.positions.is_some();
        let halves = [Some((head.key, body.key)), head.other_key.map(|key| (key, body.other_key))];
        for (place, (hash, _)) in halves.iter().flatten().enumerate() {
            if let Some(id) = details.and_then(|details| details.id.as_deref()).filter(|_| state.first_sent.is_some()) {
                self.ids.push(0, &[Cell::Hash(*hash), Cell::Text(Some(id))])?;
            }
            let occurrence = details.and_then(|details| details.occurrence);
            if let Some(own) = occurrence.filter(|_| is_known && stamp.time <= state.highest.0) {
                let Occurrence { identity, .. } = if place == 0 { own } else { other_half(own) };
                self.identities.push(0, &[Cell::Hash(*hash), Cell::Hash(identity)])?;
            }
        }
        if mode == Mode::History {
            let is_old = state.unrecorded_until > 0 && stamp.time <= state.unrecorded_until;
            if is_old && details.is_some_and(|details| details.occurrence.is_some()) {
                self.unrecorded.push(0, &[&[Cell::Hash(head.key)], &history_cells(head, body)[..]].concat())?;
            }
            return Ok(());
        }
        if head.operation == Operation::Truncate {
            return Ok(());
        }
        if layout.is_bag {
            let removed = if head.operation.writes_row() { halves[1] } else { halves[0] };
            return removed.map_or(Ok(()), |(hash, key)| self.ask_of_key(hash, key, true));
        }
        let flags = head.flags;
        let wants_row = !body.unsent().is_empty()
            || [Flag::Linked, Flag::MayBeNew, Flag::NeedsRow].iter().any(|&flag| flags.has(flag));
        let wants_position = is_known
            && match (stamp.position, head.snapshot) {
                _ if flags.has(Flag::Linked) || flags.has(Flag::KeepsToPartition) => true,
                (Some(position), _) => {
                    stamp.time < state.highest.0 || stamp.time == state.highest.0 && position.place <= state.highest.1
                }
                (None, Some(row)) => stamp.time < state.highest.0 || row.id.is_none() && state.snapshot.is_some(),
                (None, None) => false,
            };
        let mut halves = halves.into_iter().flatten().filter(|_| wants_row || wants_position);
        halves.try_for_each(|(hash, key)| self.ask_of_key(hash, key, wants_row))
    }

    fn ask_of_key(&mut self, hash: KeyHash, key: &[u8], wants_row: bool) -> Result<()> {
        self.keys.push(0, &[Cell::Hash(hash), Cell::Row(key), Cell::Number(wants_row.into())])
    }
}
