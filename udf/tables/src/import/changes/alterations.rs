//! Does to the replica what the source's DDL did to its tables.
//!
//! DDL is *late* if changes that came after it have been applied already. A late rename is mended by merging the two
//! tables or columns. Anything else that is late stops the import.

use kafka_import_base::{Result, excerpt, quote};
use kafka_import_changes::{Alteration, Event, Flaw, Mode, Router, Routes, Survey, TableState, scope};

use super::targets::{Plan, Planner};
use crate::history_columns;

const AFRESH: &str = "Fill the table afresh.";

impl Planner {
    pub(super) fn follow(&self, event: &Event, survey: &Survey, routes: &mut Routes<Plan>) -> Result<()> {
        let is_concerned = |table: &TableState| {
            table.source.as_ref().is_some_and(|(source, _)| event.alteration.concerns(source))
                && table.first_sent.is_some_and(|first| first <= event.stamp.sent)
        };
        let mut names: Vec<_> =
            routes.state.tables.iter().filter(|(_, table)| is_concerned(table)).map(|(name, _)| name.clone()).collect();
        // The user may have made a table with the names from before, for an import that has yet to fill it.
        if let Alteration::RenameColumn { table, .. } = &event.alteration
            && survey.tables.contains_key(table)
            && let name = scope(self.name_for(table))
            && routes.state.tables.get(&name).is_none_or(|table| table.first_sent.is_none())
            && routes.plan.tables.contains_key(&name)
        {
            names.push(name);
        }
        names.into_iter().try_for_each(|name| {
            let mut altering = Altering {
                planner: self,
                event,
                state: routes.state.tables.remove(&name).unwrap_or_default(),
                name,
                routes,
            };
            let is_kept = altering.alter()?;
            let Altering { name, state, .. } = altering;
            routes.state.tables.extend(is_kept.then_some((name, state)));
            Ok(())
        })
    }
}

struct Altering<'a> {
    planner: &'a Planner,
    event: &'a Event,
    /// The table's scope.
    name: String,
    state: TableState,
    routes: &'a mut Routes<Plan>,
}

impl Altering<'_> {
    /// Says whether the table is still there.
    fn alter(&mut self) -> Result<bool> {
        let is_history = self.planner.options.mode == Mode::History;
        match &self.event.alteration {
            Alteration::RenameTable { to, .. } => self.rename_table(to)?,
            Alteration::RenameColumn { from, to, .. } => self.rename_column(from, to)?,
            Alteration::DropTable(_) | Alteration::DropDatabase(_) if is_history => {
                self.note("the source dropped the table".to_owned())
            }
            Alteration::DropTable(_) | Alteration::DropDatabase(_) => return self.drop_table(),
            Alteration::DropColumn { column, .. } if is_history => {
                self.state.seen.columns.retain(|known| !known.name.eq_ignore_ascii_case(column));
            }
            Alteration::DropColumn { column, .. } => self.drop_column(column)?,
            Alteration::CreateTable(_) => {}
        }
        Ok(true)
    }

    fn note(&mut self, text: String) {
        self.routes.plan.notes.entry(self.name.clone()).or_default().push(text);
    }

    fn is_late(&self) -> bool {
        self.event.stamp.sent < self.state.unrecorded_until
            || self.state.latest.is_some_and(|latest| !self.event.follows(&latest, (self.event.origin.0, i64::MIN)))
    }

    /// Whether changes from after the DDL have had a column of this name.
    fn was_used_since(&self, column: &str) -> bool {
        self.is_late() && self.state.seen.column(column).is_some_and(|column| column.last_at.0 > self.event.stamp.sent)
    }

    fn too_late(&self) -> kafka_import_base::Error {
        self.event.refused(
            &format!("Changes that came after it have been applied to {} already.", excerpt(&self.state.name)),
            AFRESH,
        )
    }

    fn rename_table(&mut self, to: &str) -> Result<()> {
        if self.is_late() && self.state.latest.is_some() {
            return Err(self.too_late());
        }
        let (from, database) = self.state.source.take().unwrap_or_default();
        self.state.source = Some((to.to_owned(), database.and(to.split('.').next().map(str::to_owned))));
        let new_name = self.planner.name_for(to).to_owned();
        let Routes { plan, state: whole, .. } = &mut *self.routes;
        if scope(&new_name) != self.name
            && let Some(mut existing) = plan.tables.remove(&self.name)
        {
            let old = existing.table.sql_name();
            match plan.tables.get(&scope(&new_name)) {
                None => {
                    plan.ddl.push(format!("ALTER TABLE {old} RENAME TO {}", quote::identifier(&new_name)));
                    existing.table.name.clone_from(&new_name);
                    existing.is_altered = true;
                    plan.tables.insert(scope(&new_name), existing);
                    self.state.name.clone_from(&new_name);
                }
                Some(heir) => {
                    let later = whole.tables.remove(&scope(&new_name)).filter(|later| later.source.is_some());
                    let is_heir = later.as_ref().is_none_or(|later| {
                        later.source == self.state.source && later.first_sent >= Some(self.event.stamp.sent)
                    });
                    if !is_heir
                        || heir.is_emptied
                        || existing.is_emptied
                        || !self.state.is_made
                        || self.state.is_bag && later.is_some()
                    {
                        let why = format!("There is a table {} already.", heir.table.shown());
                        return Err(self.event.refused(
                            &why,
                            "Drop or rename it, or give the source table another name in RENAME_TABLES.",
                        ));
                    }
                    // The keys that have been changed under the new name are as they should be.
                    let changed = later.as_ref().and_then(|later| later.positions.as_ref().zip(Some(&later.key)));
                    let unchanged =
                        changed.filter(|_| self.planner.options.mode == Mode::Replica).map(|(positions, key)| {
                            let same = key.iter().enumerate().map(|(number, (name, _))| {
                                format!("stored.{} = given.k{number}", quote::identifier(name))
                            });
                            let positions =
                                format!("{}.{}", self.planner.kafka_schema, quote::identifier(&positions.table));
                            format!(
                                " AS stored ANTI JOIN {positions} AS given ON {}",
                                same.collect::<Vec<_>>().join(" AND ")
                            )
                        });
                    plan.ddl.push(format!(
                        "INSERT INTO {} BY NAME FROM {old}{}",
                        heir.table.sql_name(),
                        unchanged.unwrap_or_default()
                    ));
                    plan.ddl.push(format!("DROP TABLE {old}"));
                    let mut own = std::mem::take(&mut self.state);
                    self.state = match later {
                        None => TableState { name: heir.table.name.clone(), is_made: false, ..own },
                        Some(mut later) => {
                            whole.obsolete_positions.extend(own.forget_positions());
                            later.counts += own.counts;
                            later.marks.extend(own.marks);
                            later.flaws.retain(|flaw| !matches!(flaw, Flaw::Successor { .. }));
                            let flaws = [later.flaws, own.flaws].concat();
                            let (rejected, had_rows) = (later.rejected + own.rejected, later.had_rows || own.had_rows);
                            TableState {
                                first_sent: own.first_sent,
                                began_late: own.began_late,
                                snapshot: None,
                                rejected,
                                had_rows,
                                flaws,
                                ..later
                            }
                        }
                    };
                }
            }
            self.name = scope(&new_name);
        }
        self.note(format!(
            "the source renamed {} to {}; the topic of that name has to be read too",
            excerpt(&from),
            excerpt(to)
        ));
        Ok(())
    }

    fn drop_table(&mut self) -> Result<bool> {
        if self.is_late() {
            return Err(self.too_late());
        }
        self.routes.state.obsolete_positions.extend(self.state.forget_positions());
        let (plan, is_dropped) = (&mut self.routes.plan, self.state.is_made && self.planner.is_schema);
        if is_dropped {
            plan.ddl.extend(
                plan.tables.remove(&self.name).map(|existing| format!("DROP TABLE {}", existing.table.sql_name())),
            );
        } else if let Some(existing) = plan.tables.get_mut(&self.name) {
            (existing.is_emptied, existing.stored) = (true, None);
        }
        self.note(format!("the source dropped {}", excerpt(&self.state.name)));
        let TableState { name, is_made, counts, .. } = std::mem::take(&mut self.state);
        self.state = TableState { name, is_made, counts, ..TableState::default() };
        Ok(!is_dropped)
    }

    fn rename_column(&mut self, from: &str, to: &str) -> Result<()> {
        let is_recased = from.eq_ignore_ascii_case(to);
        let newcomer = self.state.seen.column(to).filter(|_| self.is_late() && !is_recased).cloned();
        if !is_recased && self.was_used_since(from) || newcomer.as_ref().is_some_and(|column| column.default.is_some())
        {
            return Err(self.too_late());
        }
        let mut pairs = vec![(from.to_owned(), to.to_owned())];
        pairs.extend(
            (self.planner.options.mode == Mode::History)
                .then(|| (history_columns::before(from), history_columns::before(to))),
        );
        let (is_late, plan) = (self.is_late(), &mut self.routes.plan);
        for (from, to) in &pairs {
            let Some(existing) = plan.tables.get_mut(&self.name).filter(|existing| existing.column(from).is_some())
            else {
                continue;
            };
            let (table, old, new) = (existing.table.sql_name(), quote::identifier(from), quote::identifier(to));
            match existing.column(to).filter(|_| !is_recased) {
                None if newcomer.is_none() => {
                    plan.ddl.push(format!("ALTER TABLE {table} RENAME COLUMN {old} TO {new}"));
                    existing.rename_column(from, to);
                }
                // Each row has a value in one of the two at most.
                Some(column) if is_late => {
                    plan.ddl.push(format!(
                        "ALTER TABLE {table} ALTER {new} TYPE {0} USING coalesce({new}, {old}::{0})",
                        column.ty
                    ));
                    plan.ddl.push(format!("ALTER TABLE {table} DROP COLUMN {old}"));
                    existing.drop_column(from);
                }
                Some(_) => {
                    let why = format!("{} has both columns.", existing.table.shown());
                    return Err(self.event.refused(&why, &format!("Drop {new} if the source has not filled it.")));
                }
                None => return Err(self.too_late()),
            }
        }
        let (seen, is_old) = (&mut self.state.seen, |name: &str| name.eq_ignore_ascii_case(from));
        seen.columns.retain(|column| newcomer.is_none() || !is_old(&column.name));
        let names = seen
            .columns
            .iter_mut()
            .map(|column| &mut column.name)
            .chain(seen.keys.iter_mut().flat_map(|key| &mut key.names));
        names.filter(|name| is_old(name)).for_each(|name| to.clone_into(name));
        self.state.key.iter_mut().filter(|(name, _)| is_old(name)).for_each(|(name, _)| *name = scope(to));
        self.state.flaws.retain(|flaw| !matches!(flaw, Flaw::Replaced { gone, .. } if is_old(gone)));
        for flaw in &mut self.state.flaws {
            if matches!(flaw, Flaw::Unfilled { column } if is_old(column)) {
                *flaw = Flaw::Unfilled { column: to.to_owned() };
            }
        }
        self.note(format!("the source renamed column {} to {}", excerpt(from), excerpt(to)));
        Ok(())
    }

    /// The user's own table keeps the column, without its values.
    fn drop_column(&mut self, name: &str) -> Result<()> {
        if self.was_used_since(name) {
            return Err(self.too_late());
        }
        if self.state.key.iter().any(|(key, _)| key.eq_ignore_ascii_case(name)) {
            return Err(self
                .event
                .refused(&format!("The column is part of the key of {}.", excerpt(&self.state.name)), AFRESH));
        }
        let plan = &mut self.routes.plan;
        if let Some(existing) = plan.tables.get_mut(&self.name)
            && let Some(column) = existing.column(name)
        {
            let (table, quoted) = (existing.table.sql_name(), quote::identifier(name));
            plan.ddl.push(match self.state.is_made {
                true => format!("ALTER TABLE {table} DROP COLUMN {quoted}"),
                false => format!("ALTER TABLE {table} ALTER {quoted} TYPE {} USING NULL", column.ty),
            });
            if self.state.is_made {
                existing.drop_column(name);
            }
            self.note(format!("the source dropped column {}", excerpt(name)));
        }
        self.state.seen.columns.retain(|column| !column.name.eq_ignore_ascii_case(name));
        self.state.flaws.retain(|flaw| !matches!(flaw, Flaw::Replaced { gone: column, .. } | Flaw::Unfilled { column } if column.eq_ignore_ascii_case(name)));
        Ok(())
    }
}
