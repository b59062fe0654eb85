//! Spools a stream's records, and decodes them: once for their tables if need be, and once into columns.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::lookup::Asked;
use super::state::{State, scope};
use super::targets::{Planner, Target};
use super::{Run, stream, topics};
use crate::cdc::change::{Change, Commit, Operation, Order};
use crate::cdc::fold::{Fold, number_keys};
use crate::cdc::formats::{Reader, Stream};
use crate::cdc::options::{Mode, Options, Product};
use crate::cdc::order::PartFacts;
use crate::cdc::store::{RowRef, Store};
use crate::cdc::survey::Survey;
use crate::cdc::typed::{Entry, Findings, Layout, Origin, Typing, Typist};
use crate::format::fault::{Fault, excerpt};
use crate::import::RunHandle;
use crate::import::scanning::{confirm, jobs, plain_work};
use crate::plan::Plan;
use crate::properties::{OnNewField, Settings};
use crate::record::{OwnedRecord, Record};
use crate::run::{PartitionId, Spool};
use crate::scan::{Outcome, Rejects, Tally, Work};
use crate::types::Column;
use crate::{Error, Result, side_by_side, source};

/// One partition's records: those that an earlier import held, then those in the spool.
pub struct Part {
    pub id: PartitionId,
    held: Vec<OwnedRecord>,
    spool: Arc<Spool>,
    pub facts: PartFacts,
}

impl Part {
    pub fn each_record(&self, mut take: impl FnMut(&Record) -> Result<()>) -> Result<()> {
        self.held.iter().try_for_each(|record| take(&record.borrow()))?;
        let mut reader = self.spool.reader(&self.id);
        while let Some((record, _)) = reader.advance()? {
            take(&record)?;
        }
        Ok(())
    }
}

/// An import's changes, decoded.
pub struct Batch {
    pub settings: Settings,
    pub options: Options,
    pub state: State,
    pub plan: Plan,
    pub tallies: Vec<Tally>,
    /// The plan's partitions in its order, then those that only held records are from.
    pub parts: Vec<Part>,
    pub entries: Vec<Entry>,
    pub commits: Vec<(Origin, Commit)>,
    pub tables: Vec<Changed>,
    pub asked: Asked,
}

/// A table and its changes.
pub struct Changed {
    pub target: Target,
    /// The columns of `store`, and those of them that are the key.
    pub columns: Vec<Column>,
    pub key: Vec<usize>,
    pub store: Arc<Store>,
    /// A row with each key, by its number.
    pub key_rows: Vec<RowRef>,
    pub fold: Fold,
}

impl Run {
    pub(super) fn planner(&self, settings: &Settings) -> Result<Planner> {
        let replication = self.replication()?;
        Ok(Planner {
            options: Options::new(&settings.properties)?,
            settings: settings.clone(),
            into: self.into.clone(),
            is_schema: self.request.into.is_schema(),
            kafka_schema: self.kafka_schema(),
            existing: replication.existing.clone(),
            state: replication.state.clone(),
        })
    }

    pub(in crate::import) fn change_work(&mut self, handle: RunHandle) -> Result<Work> {
        let settings = self.settings()?;
        let mut planner = self.planner(&settings)?;
        // What is wrong with the table itself shows before anything is read.
        planner.targets(Survey::default())?;
        let source = source::connect(&settings.broker)?;
        let mut plan = self.plan(&*source, &settings)?;
        topics::check(&mut plan, &mut planner.state, &*source, &settings, &self.stored, self.started.as_millisecond())?;
        // After the plan, so that the schema topic has every schema that the planned records need.
        let stream = stream::open(&settings, Some(&*source))?;
        let mut work = plain_work(&settings, &source, &plan, true);
        (work.rejects, work.staging) = (Rejects::unlimited(), Some(self.spool.clone()));
        let spool = self.spool.clone();
        let held = std::mem::take(&mut self.replication_mut()?.held_before);
        Ok(work.finishing(move |outcome: Outcome| {
            confirm(&*source, &plan, &outcome)?;
            let parts = parts(&plan, &outcome.tallies, held, &spool);
            let batch = Batch::read(planner, &stream, plan, outcome.tallies, parts)?;
            handle.with(|run| run.replication_mut().map(|replication| replication.batch = Some(batch)))
        }))
    }
}

fn parts(plan: &Plan, tallies: &[Tally], held: Vec<(PartitionId, OwnedRecord)>, spool: &Arc<Spool>) -> Vec<Part> {
    let mut held_of: BTreeMap<PartitionId, Vec<OwnedRecord>> = BTreeMap::new();
    held.into_iter().for_each(|(id, record)| held_of.entry(id).or_default().push(record));
    held_of.values_mut().for_each(|records| records.sort_by_key(|record| record.offset));
    let planned = plan.topics.iter().flat_map(|topic| topic.partitions.iter().map(move |partition| (topic, partition)));
    let planned = planned.zip(jobs(plan)).zip(tallies).map(|(((topic, partition), job), tally)| {
        let mut held = held_of.remove(&job.id).unwrap_or_default();
        // After a reset, some are read again.
        held.retain(|record| record.offset < job.offsets.start);
        let facts = PartFacts {
            is_alone: topic.log.partitions.len() == 1,
            first_new_offset: job.offsets.start,
            has_lag: tally.next_offset < partition.log.high_watermark,
            horizon: None,
        };
        Part { id: job.id, held, spool: spool.clone(), facts }
    });
    let mut parts: Vec<_> = planned.collect();
    let facts = PartFacts { is_alone: false, first_new_offset: i64::MAX, has_lag: true, horizon: None };
    parts.extend(held_of.into_iter().map(|(id, held)| Part { id, held, spool: spool.clone(), facts }));
    parts
}

/// What each part gave, in their order, and what each thread ended with.
type Shared<T, F> = (Vec<T>, Vec<F>);

/// Gives each part to one of several threads. Each thread has a worker from `start`, and hands it to `finish`.
fn in_parallel<W, T: Send, F: Send>(
    parts: &[Part],
    start: impl Fn() -> W + Sync,
    read: impl Fn(&mut W, u32, &Part) -> Result<T> + Sync,
    finish: impl Fn(W) -> Result<F> + Sync,
) -> Result<Shared<T, F>> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(parts.len());
    let taken = AtomicUsize::new(0);
    let shares = side_by_side(&vec![(); threads], |()| {
        let mut worker = start();
        let places =
            std::iter::repeat_with(|| taken.fetch_add(1, Ordering::Relaxed)).take_while(|&place| place < parts.len());
        let results = places.map(|place| Ok((place, read(&mut worker, place as u32, &parts[place])?)));
        Ok((results.collect::<Result<Vec<_>>>()?, finish(worker)?))
    });
    let (results, ends): (Vec<_>, _) = shares.into_iter().collect::<Result<_>>()?;
    let results: BTreeMap<_, _> = results.into_iter().flatten().collect();
    Ok((results.into_values().collect(), ends))
}

/// Calls `take` with each record, and whether `SKIP_OFFSETS` lists it.
fn each_record(part: &Part, settings: &Settings, mut take: impl FnMut(&Record, bool) -> Result<()>) -> Result<()> {
    let skipped = settings.skip_offsets.ranges(&part.id.topic, part.id.partition);
    part.each_record(|record| take(record, skipped.iter().any(|range| range.contains(&record.offset))))
}

/// With `is_quick`, each partition's first row of a registered schema speaks for the others, which saves a quarter of
/// an import's time.
fn survey(planner: &Planner, stream: &Stream, parts: &[Part], is_quick: bool) -> Result<Survey> {
    let read = |reader: &mut Reader, _, part: &Part| {
        let (mut survey, mut known) = (Survey::default(), None);
        each_record(part, &planner.settings, |record, is_skipped| {
            let schema = reader.schema_id(&part.id.topic, record).filter(|_| is_quick);
            if is_skipped || (schema.is_some() && schema == known) {
                return Ok(());
            }
            let changes = match reader.read(&part.id.topic, record) {
                Ok(message) => message.changes,
                Err(fault) if fault.is_bad_record() => return Ok(()),
                Err(fault) => return Err(fault.error().clone()),
            };
            let is_telling = |change: &Change| {
                change.after.is_some() && change.key.is_given() && planner.options.takes(&change.table)
            };
            known = schema.filter(|_| changes.iter().any(is_telling));
            changes.iter().try_for_each(|change| survey.add(change, &planner.options))
        })?;
        Ok(survey)
    };
    let mut whole = Survey::default();
    in_parallel(parts, || stream.reader(true), read, |_| Ok(()))?.0.into_iter().for_each(|survey| whole.merge(survey));
    Ok(whole)
}

type Decoded = (Vec<Entry>, Vec<(Origin, Commit)>);

fn decode(
    planner: &Planner,
    stream: &Stream,
    parts: &[Part],
    targets: &[Target],
    layouts: &[Layout],
) -> Result<Shared<Decoded, Findings>> {
    let options = &planner.options;
    let route = |source: &str| {
        let wanted = scope(planner.name_for(source)?);
        targets.binary_search_by_key(&wanted, |target| scope(&target.table.name)).ok().map(|place| place as u32)
    };
    let keeps_transactions =
        options.whole_transactions || options.mode == Mode::History || planner.state.held.for_transactions;
    let typing =
        Typing { options, times: Arc::new(planner.settings.times.clone()), layouts, route: &route, keeps_transactions };
    let read = |(reader, typist): &mut (Reader, Typist), place, part: &Part| {
        let (mut entries, mut commits) = (Vec::new(), Vec::new());
        each_record(part, &planner.settings, |record, is_skipped| {
            let origin = Origin { part: place, offset: record.offset };
            let message = if is_skipped {
                Err(Fault::new("it was listed in SKIP_OFFSETS"))
            } else {
                reader.read(&part.id.topic, record)
            };
            match message {
                Ok(message) => {
                    commits.extend(message.commit.filter(|_| keeps_transactions).map(|commit| (origin, commit)));
                    for change in message.changes {
                        entries.extend(typist.entry(origin, &part.id, record, change)?);
                    }
                }
                Err(fault) if fault.is_bad_record() => entries.push(Entry::bad(origin, fault)),
                Err(fault) => return Err(fault.error().clone()),
            }
            Ok(())
        })?;
        let is_lone_truncate =
            |entry: &&mut Entry| entry.operation == Operation::Truncate && entry.order == Order::Unknown;
        for entry in entries
            .iter_mut()
            .filter(|_| !part.facts.is_alone && options.mode == Mode::Replica)
            .filter(is_lone_truncate)
        {
            let fault = Fault::new("a truncate without a position cannot be put in order with other partitions");
            entry.details_mut().fault = Some(fault.under("value"));
        }
        Ok((entries, commits))
    };
    in_parallel(parts, || (stream.reader(false), Typist::new(&typing)), read, |(_, typist)| typist.finish())
}

impl Batch {
    pub fn read(planner: Planner, stream: &Stream, plan: Plan, tallies: Vec<Tally>, parts: Vec<Part>) -> Result<Self> {
        let mut is_quick = planner.needs_survey() && planner.options.product == Product::Debezium;
        let (mut targets, layouts, decoded, findings) = loop {
            let seen =
                if planner.needs_survey() { survey(&planner, stream, &parts, is_quick)? } else { Survey::default() };
            let (targets, layouts) = planner.targets(seen)?;
            let (decoded, findings) = decode(&planner, stream, &parts, &targets, &layouts)?;
            // Tables that a transform has routed to one topic share a schema, so a quick survey can miss some.
            let may_grow =
                |place: u32| planner.settings.on_new_field == OnNewField::Add || !targets[place as usize].table.exists;
            let has_missed =
                |found: &Findings| found.lacks_layout || found.new_fields.iter().any(|(place, _)| may_grow(*place));
            if !std::mem::take(&mut is_quick) || !findings.iter().any(has_missed) {
                break (targets, layouts, decoded, findings);
            }
        };
        take_findings(&planner, &mut targets, findings)?;
        let mut entries = Vec::with_capacity(decoded.iter().map(|(entries, _)| entries.len()).sum());
        let mut commits = Vec::new();
        for (more_entries, more_commits) in decoded {
            entries.extend(more_entries);
            commits.extend(more_commits);
        }

        let mut of_table: Vec<Vec<&mut Entry>> = targets.iter().map(|_| Vec::new()).collect();
        for entry in entries.iter_mut().filter(|entry| entry.has_key()) {
            of_table[entry.table.unwrap_or_default() as usize].push(entry);
        }
        let Planner { settings, options, state, .. } = planner;
        let tables = targets.into_iter().zip(layouts).zip(of_table).map(|((target, layout), mut entries)| {
            let Layout { columns, key, store, .. } = layout;
            let store = store.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
            let key_rows = number_keys(&mut entries, &store, &key);
            let counts_by_existence = matches!(options.product, Product::Upsert | Product::Ibm);
            let mut fold = Fold::new(options.mode, columns.len(), &key, key_rows.len(), counts_by_existence);
            fold.truncated_at = target.state.truncated_at;
            Changed { target, columns, key, store: Arc::new(store), key_rows, fold }
        });
        let tables = tables.collect();
        Ok(Self { settings, options, state, plan, tallies, parts, entries, commits, tables, asked: Asked::default() })
    }

    /// Decodes a sample that was put into `spool`.
    pub fn of_sample(planner: Planner, stream: &Stream, spool: &Arc<Spool>) -> Result<Self> {
        let facts = PartFacts { is_alone: true, first_new_offset: 0, has_lag: true, horizon: None };
        let parts =
            spool.partitions().into_iter().map(|(id, _)| Part { id, held: Vec::new(), spool: spool.clone(), facts });
        Self::read(planner, stream, Plan::default(), Vec::new(), parts.collect())
    }
}

fn take_findings(planner: &Planner, targets: &mut [Target], findings: Vec<Findings>) -> Result<()> {
    let mut all = Findings::default();
    for mut more in findings {
        all.sources.append(&mut more.sources);
        all.new_fields.append(&mut more.new_fields);
    }
    for (place, name, database) in all.sources {
        let (target, source) = (&mut targets[place as usize], (name, database));
        let known = target.state.source.get_or_insert_with(|| source.clone());
        // An upsert topic names no table, so several may fill one.
        if *known != source && planner.options.product != Product::Upsert {
            let shown = |(name, database): &(String, Option<String>)| match database {
                Some(database) if known.0 == source.0 => format!("{} in database {}", excerpt(name), excerpt(database)),
                _ => excerpt(name),
            };
            return Err(Error::new(format!(
                "{} would get the changes of both {} and {}",
                target.table.shown(),
                shown(known),
                shown(&source)
            ))
            .hint(
                "Choose one with SOURCE_TABLES, or give each its own table with IMPORT INTO SCHEMA and RENAME_TABLES. \
                 If the source table was renamed, raise SOURCE_GENERATION.",
            ));
        }
    }
    for fields in Vec::from_iter(all.new_fields).chunk_by(|one, next| one.0 == next.0) {
        let target = &mut targets[fields[0].0 as usize];
        let names = fields.iter().take(10).map(|(_, name)| name.as_str()).collect::<Vec<_>>().join(", ");
        match planner.settings.on_new_field {
            OnNewField::Fail => {
                return Err(Error::new(format!(
                    "the changes to {} have a new field, {names}, and ON_NEW_FIELD is 'fail'",
                    target.table.shown()
                ))
                .hint("Add a column for it, or use ON_NEW_FIELD = 'add' or 'warn'."));
            }
            OnNewField::Warn => {
                target.notes.push(format!("new fields without a column were left out: {names} (see ON_NEW_FIELD)"))
            }
            OnNewField::Add => {}
        }
    }
    Ok(())
}
