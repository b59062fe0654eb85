//! Asks the database what the fold has to know: kept positions, applied changes, and which rows there are.

use kafka_import_base::{Result, fill, quote};
use kafka_import_changes::{Changed, TRANSACTIONS, scope};

use super::history;
use super::read::ReadChanges;
use super::row_set::{RowSets, same_key_as, union_all};
use super::targets::Target;
use crate::import::{Inspected, out_of_order};

impl Inspected {
    /// Its rows are for [`ReadChanges::take_answer`].
    pub(super) fn lookup_query(
        &self,
        ReadChanges { replicas, batch, plan, .. }: &ReadChanges,
        row_sets: &mut RowSets,
    ) -> String {
        let (kafka, mut selects) = (self.kafka_schema(), Vec::new());
        let applied = |scope: &str| {
            let is_kept = self.stored.changes.is_some() && !replicas.forgotten_scopes.iter().any(|name| name == scope);
            let (is_filed, own, scope) = (self.filing.filed.condition(), self.applied_scope(), quote::literal(scope));
            is_kept.then(|| format!("(SELECT id FROM {kafka}.applied WHERE {is_filed} AND {own} = {scope})"))
        };
        if let Some((applied, ids)) =
            applied(TRANSACTIONS).and_then(|applied| Some((applied, row_sets.add(&batch.transactions)?)))
        {
            selects.push(format!("SELECT 'transaction ' || id FROM {applied} SEMI JOIN {ids} USING (id)"));
        }
        for (place, (table, target)) in batch.tables.iter().zip(&plan.targets).enumerate() {
            selects.extend(of_table(table, target, &kafka, row_sets));
            if let Some((applied, ids)) = applied(&scope(&table.state.name)).zip(row_sets.add(&table.questions.ids)) {
                selects.push(format!(
                    "SELECT concat_ws(' ', 'id', hash_high, hash_low, id) FROM {ids} SEMI JOIN {applied} USING (id)"
                ));
            }
            // As DuckDB writes them, they can stand in DDL.
            if let Some(defaults) =
                (!target.filled_by_default.is_empty()).then(|| row_sets.add(&table.defaults)).flatten()
            {
                let default =
                    |number| format!("SELECT 'default {place} {number} ' || c{number}::VARCHAR FROM {defaults}");
                selects.extend(target.filled_by_default.iter().map(default));
            }
        }
        union_all(selects)
    }
}

fn of_table(
    Changed { layout, state, questions, .. }: &Changed,
    target: &Target,
    kafka: &str,
    row_sets: &mut RowSets,
) -> Vec<String> {
    let (mut selects, keys) = (Vec::new(), row_sets.add(&questions.keys));
    if let Some(positions) = &state.positions {
        let positions = format!("{kafka}.{}", quote::identifier(&positions.table));
        if let Some(identities) = row_sets.add(&questions.identities) {
            let values = [("identities", &*identities), ("positions", &positions)];
            selects.push(fill(include_str!("../../sql/changes/known_changes.sql"), &values));
        }
        if let Some(keys) = keys.as_ref().filter(|_| !layout.is_bag) {
            let same_key =
                same_key_as(layout, |number, place| Some(format!("stored.k{number}::{}", layout.columns[place].ty)));
            let values = [("keys", &**keys), ("positions", &positions), ("same_key", &same_key)];
            selects.push(fill(include_str!("../../sql/changes/known_positions.sql"), &values));
        }
    }
    let Some(stored) = &target.stored else { return selects };
    let column = |place: usize| stored.column(&layout.columns[place]);
    if let Some(keys) = keys.filter(|_| layout.is_bag || layout.key.iter().all(|&place| column(place).is_some())) {
        let values =
            [("keys", &*keys), ("table", &stored.name), ("same_key", &same_key_as(layout, |_, place| column(place)))];
        let query = if layout.is_bag {
            include_str!("../../sql/changes/known_copies.sql")
        } else {
            include_str!("../../sql/changes/known_rows.sql")
        };
        selects.push(fill(query, &values));
    }
    if let Some((same_change, changes)) =
        history::same_change(layout, target, stored).zip(row_sets.add(&questions.unrecorded))
    {
        let values = [("changes", &*changes), ("table", &stored.name), ("same_change", &same_change)];
        selects.push(fill(include_str!("../../sql/changes/known_history.sql"), &values));
    }
    selects
}

impl ReadChanges {
    pub(super) fn take_answer(&mut self, line: &str) -> Result<()> {
        if let Some(id) = line.strip_prefix("transaction ") {
            self.batch.know_transaction(id);
            return Ok(());
        }
        let Some(default) = line.strip_prefix("default ") else {
            return self.batch.take_answer(line)?.then_some(()).ok_or_else(out_of_order);
        };
        let mut words = default.splitn(3, ' ');
        let mut take = || {
            let target = self.plan.targets.get_mut(words.next()?.parse::<usize>().ok()?)?;
            target.defaults.push((words.next()?.parse().ok()?, words.next()?.to_owned()));
            Some(())
        };
        take().ok_or_else(out_of_order)
    }
}
