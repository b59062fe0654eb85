//! The DDL and DML that `kafka_apply` runs for a batch of changes.

use std::sync::Arc;

use kafka_import_base::{Column, ColumnType, Result, fill, quote};
use kafka_import_changes::{
    Changed, Mixed, Mode, Order, Position, Positions, Row, RowRef, Settled, TypedChange, scope,
};
use kafka_import_codec::{ColumnBuilder, Scalar};
use kafka_import_engine::ResumeFrom;
use kafka_import_request::key;

use super::catalog::with_rows;
use super::history;
use super::lookup::{add_keys, id_row_set, key_names, key_row_set, same_key};
use super::read::ReadChanges;
use super::row_set::{RowSet, RowSets};
use super::targets::Target;
use crate::import::Inspected;
use crate::import::step::Step;

impl Inspected {
    pub(super) fn statements(
        &self,
        read: &mut ReadChanges,
        settled: &Settled,
        row_sets: &mut RowSets,
    ) -> Result<String> {
        let ReadChanges { replicas, settings, batch, targets, .. } = read;
        let (kafka, is_ours, now) = (self.kafka_schema(), self.owner.key().condition(), self.started.as_millisecond());
        let (schema, name) = (quote::literal(self.owner.bookkeeping_schema()), quote::literal(&self.owner.name));
        let (mut sql, applied_scope) = (String::new(), self.applied_scope());
        if self.request.into.is_schema() && settings.properties.flag(key::CREATE_TABLE) {
            sql += &format!(
                "CREATE SCHEMA IF NOT EXISTS {};\n",
                quote::qualified(&[&self.into.database, &self.into.schema])
            );
        }
        for table in &replicas.dropped_positions {
            sql += &format!("DROP TABLE IF EXISTS {kafka}.{};\n", quote::identifier(table));
        }

        let mut writer = Writer { sql, row_sets, kafka: &kafka, counted: Vec::new() };
        let mut numbered: Vec<Vec<(i64, &TypedChange)>> = vec![Vec::new(); batch.tables.len()];
        let applied = || settled.applied.iter().map(|&index| &batch.entries[index as usize]);
        for entry in applied().filter(|_| batch.options.mode == Mode::History) {
            batch.state.sequence += 1;
            numbered[entry.table.unwrap_or_default() as usize].push((batch.state.sequence, entry));
        }
        for ((table, target), numbered) in batch.tables.iter_mut().zip(&*targets).zip(numbered) {
            writer.sql.extend(target.ddl.iter().map(|statement| format!("{statement};\n")));
            match batch.options.mode {
                Mode::Replica => writer.replace_rows(target, table)?,
                Mode::History => writer.append_history(target, table, &numbered)?,
            }
        }

        let ids = applied().filter_map(|entry| Some((entry.table, entry.id()?)));
        let ids: Vec<_> = ids.chain(settled.transactions.iter().map(|id| (None, id.as_str()))).collect();
        let (scopes, hours) = (batch.scopes(), settings.properties.count(key::DUPLICATE_WINDOW_HOURS).unwrap_or(0));
        let ids = writer.row_sets.add(id_row_set(&scopes, &ids)?);
        let expired = now.saturating_sub_unsigned(hours.saturating_mul(3_600_000)).max(0).to_string();
        let values = [
            ("kafka", &*kafka),
            ("is_ours", &is_ours),
            ("schema", &schema),
            ("name", &name),
            ("ids", &ids),
            ("scope", &applied_scope),
            ("forgotten", &quote::list(&replicas.forgotten_scopes)),
            ("now", &now.to_string()),
            ("expired", &expired),
        ];
        writer.sql += &fill(include_str!("../../sql/changes/books.sql"), &values);
        // A table that the user emptied and chose to go on without counts as empty from now on.
        let others = replicas.state.tables.keys().filter(|name| !scopes.contains(name));
        let others = others.filter(|_| settings.resume_from == ResumeFrom::Checkpoint);
        let asked: Vec<_> = scopes.iter().chain(others).cloned().collect();
        let unchanged = replicas.existing.iter().map(|existing| &existing.table);
        let tables = targets
            .iter()
            .map(|target| &target.table)
            .chain(unchanged.filter(|table| asked[scopes.len()..].contains(&scope(&table.name))));
        let sizes = format!(
            "json_array({}, {}, json_array({}))",
            quote::list(&asked),
            with_rows(tables),
            writer.counted.join(", ")
        );
        Ok(writer.sql + &fill(&Step::Sizes.sql(), &[("sizes", &format!("(SELECT {sizes}::VARCHAR)"))]))
    }
}

fn names(columns: &[Column]) -> String {
    columns.iter().map(|column| quote::identifier(&column.name)).collect::<Vec<_>>().join(", ")
}

struct Writer<'a> {
    sql: String,
    row_sets: &'a mut RowSets,
    kafka: &'a str,
    /// For each table of positions that is compacted, the SQL for its name and new size.
    counted: Vec<String>,
}

impl Writer<'_> {
    /// Deleting and inserting is faster in DuckDB than updating, and lets two rows swap a unique value.
    fn replace_rows(&mut self, target: &Target, changed: &mut Changed) -> Result<()> {
        let (table, columns, same_key) = (target.table.sql_name(), names(&changed.columns), same_key(changed));
        let (mut touched, mut whole, mut mixed, mut patched) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (number, key) in (0..).zip(&changed.fold.keys) {
            match &key.row {
                Row::Absent | Row::Stored => continue,
                Row::Deleted => {}
                Row::Whole(row) => whole.push(*row),
                Row::Mixed(row) if row.cells.contains(&None) => patched.push(&**row),
                Row::Mixed(row) => mixed.push(&**row),
            }
            touched.push(number);
        }

        if !patched.is_empty() {
            let mut row_set = mixed_row_set(changed, &patched);
            add_keys(changed, &mut row_set, patched.iter().map(|row| row.base));
            let mut values = Vec::new();
            for (place, column) in changed.columns.iter().enumerate() {
                row_set.add(&format!("keeps{place}"), ColumnType::Boolean, &patched, |row| {
                    Some(Scalar::Bool(row.cells[place].is_none()))
                })?;
                values.push(format!(
                    "if(given.keeps{place}, stored.{}, given.c{place}) AS c{place}",
                    quote::identifier(&column.name)
                ));
            }
            let values = [
                ("values", &*values.join(", ")),
                ("rows", &self.row_sets.add(row_set)),
                ("table", &table),
                ("same_key", &same_key),
            ];
            self.sql += &fill(include_str!("../../sql/changes/patch.sql"), &values);
        }
        if changed.fold.counts.truncates > 0 {
            self.truncate(target, changed);
        }
        if target.table.exists && !touched.is_empty() {
            let keys = self.row_sets.add(key_row_set(changed, touched.into_iter()));
            self.sql += &format!("DELETE FROM {table} AS stored USING {keys} AS given WHERE {same_key};\n");
        }
        let (mut row_set, whole) = (RowSet::default(), Arc::from(whole));
        changed
            .columns
            .iter()
            .enumerate()
            .for_each(|(place, column)| row_set.pick(numbered(place, column), &changed.store, place, &whole));
        for row_set in [row_set, mixed_row_set(changed, &mixed)].into_iter().filter(|row_set| !row_set.is_empty()) {
            self.sql += &format!("INSERT INTO {table} ({columns}) FROM {};\n", self.row_sets.add(row_set));
        }
        if !patched.is_empty() {
            self.sql += &fill(
                include_str!("../../sql/changes/insert_patched.sql"),
                &[("table", &table), ("columns", &columns)],
            );
        }

        let keys = (0..).zip(&changed.fold.keys);
        let positions = keys.flat_map(|(number, key)| {
            key.new_positions().map(move |(position, is_snapshot)| (number, position, is_snapshot))
        });
        let positions: Vec<_> = positions.collect();
        self.keep_positions(changed, &positions)?;
        self.compact_positions(changed);
        Ok(())
    }

    fn truncate(&mut self, target: &Target, changed: &Changed) {
        let (table, at) = (target.table.sql_name(), changed.fold.truncated_at);
        let positions = changed.state.positions.as_ref();
        self.sql += &match positions.filter(|positions| changed.fold.spares_later_rows && positions.highest > at) {
            Some(positions) => {
                let [major, minor] = [at.major, at.minor].map(|number| quote::literal(&number.to_string()));
                let (positions, same_key) = (self.name_of(positions), same_key(changed));
                let values = [
                    ("table", &*table),
                    ("positions", &positions),
                    ("same_key", &same_key),
                    ("major", &major),
                    ("minor", &minor),
                ];
                fill(include_str!("../../sql/changes/truncate.sql"), &values)
            }
            None => format!("DELETE FROM {table};\n"),
        };
    }

    fn append_history(
        &mut self,
        target: &Target,
        changed: &mut Changed,
        entries: &[(i64, &TypedChange)],
    ) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let row_set = history::row_set(target, changed, entries)?;
        let (table, columns) = (target.table.sql_name(), names(&row_set.columns));
        self.sql += &format!("INSERT INTO {table} ({columns}) FROM {};\n", self.row_sets.add(row_set));
        let placed = entries
            .iter()
            .filter(|(_, entry)| entry.has_key() && matches!(entry.order, Order::Exact | Order::Snapshot));
        let positions: Vec<_> =
            placed.map(|(_, entry)| (entry.key, entry.position, entry.order == Order::Snapshot)).collect();
        self.keep_positions(changed, &positions)
    }

    fn name_of(&self, positions: &Positions) -> String {
        format!("{}.{}", self.kafka, quote::identifier(&positions.table))
    }

    fn keep_positions(&mut self, changed: &mut Changed, positions: &[(u32, Position, bool)]) -> Result<()> {
        const UHUGEINT: ColumnType = ColumnType::Integer { bytes: 16, signed: false };
        fn push(column: &mut ColumnBuilder, number: u128) -> kafka_import_codec::Decoded {
            match i64::try_from(number) {
                Ok(number) => column.push(Scalar::Int(number)),
                Err(_) => column.push(Scalar::Number(itoa::Buffer::new().format(number).as_bytes())),
            }
        }
        let Some(highest) = positions.iter().map(|(_, position, _)| *position).max() else { return Ok(()) };
        let mut row_set = key_row_set(changed, positions.iter().map(|(key, ..)| *key));
        row_set.add_with("major", UHUGEINT, positions, |column, (_, position, _)| push(column, position.major))?;
        row_set.add_with("minor", UHUGEINT, positions, |column, (_, position, _)| push(column, position.minor))?;
        row_set
            .add("is_snapshot", ColumnType::Boolean, positions, |&(.., is_snapshot)| Some(Scalar::Bool(is_snapshot)))?;
        let rows = row_set.len() as u64;
        let kept = changed.state.positions.get_or_insert_with(|| {
            let table = format!("positions_{}", uuid::Uuid::new_v4().simple());
            let columns: Vec<_> = row_set.columns.iter().map(Column::definition).collect();
            self.sql += &format!("CREATE TABLE {}.{table} ({});\n", self.kafka, columns.join(", "));
            Positions { table, distinct_rows: rows, ..Positions::default() }
        });
        (kept.highest, kept.rows) = (kept.highest.max(highest), kept.rows + rows);
        let table = self.name_of(kept);
        self.sql += &format!("INSERT INTO {table} FROM {};\n", self.row_sets.add(row_set));
        Ok(())
    }

    /// Only when the table has doubled, so that each change pays a fixed share.
    fn compact_positions(&mut self, changed: &Changed) {
        const SLACK: u64 = 10_000;
        let Some(kept) = changed.state.positions.as_ref().filter(|kept| kept.rows > 2 * kept.distinct_rows + SLACK)
        else {
            return;
        };
        let positions = self.name_of(kept);
        self.sql += &fill(
            include_str!("../../sql/changes/compact.sql"),
            &[("positions", &positions), ("key", &key_names(changed))],
        );
        let name = quote::literal(&scope(&changed.state.name));
        self.counted.push(format!("json_array({name}, (SELECT count(*) FROM {positions}))"));
    }
}

/// RowSets name their columns by place, so that no name of the user's can clash with their own.
fn numbered(place: usize, column: &Column) -> Column {
    Column::new(format!("c{place}"), column.ty.clone())
}

fn mixed_row_set(changed: &Changed, rows: &[&Mixed]) -> RowSet {
    let mut row_set = RowSet::default();
    for (place, column) in changed.columns.iter().enumerate() {
        let cells = rows.iter().map(|row| row.cells[place].unwrap_or(RowRef::NULL)).collect();
        row_set.pick(numbered(place, column), &changed.store, place, &cells);
    }
    row_set
}
