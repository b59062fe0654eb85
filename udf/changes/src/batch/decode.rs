//! Decodes a stream's records: once for their tables if need be, and once into columns.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use kafka_import_base::{Error, Result, excerpt, side_by_side};
use kafka_import_codec::{Fault, TimeOptions};
use kafka_import_request::OnNewField;

use super::{Batch, Changed, Part};
use crate::change::{Change, Commit, Operation, Order};
use crate::fold::{Fold, number_keys};
use crate::options::{Mode, Options, Product};
use crate::state::{State, TableState, scope};
use crate::survey::Survey;
use crate::typed::{ChangeConverter, Conversion, Findings, Layout, Origin, TypedChange};
use crate::vendors::{Reader, Stream};

/// Decides which tables changes go to. Only the host knows which there are.
pub trait Router: Sync {
    /// What the host keeps of each table, for writing it.
    type Target;

    fn options(&self) -> &Options;

    /// As the last import left it.
    fn state(&self) -> &State;

    fn times(&self) -> &TimeOptions;

    fn on_new_field(&self) -> OnNewField;

    /// The name of the table for a source table, if that is wanted.
    fn name_for<'a>(&'a self, source: &'a str) -> Option<&'a str>;

    /// Whether the changes have to be looked through before their values can go into columns.
    fn needs_survey(&self) -> bool;

    /// The tables for what a survey has found, sorted by their scopes.
    fn route(&self, survey: Survey) -> Result<Vec<(Self::Target, Destination, Layout)>>;
}

/// A table that changes go to.
pub struct Destination {
    pub state: TableState,
    /// False for one that the import is about to make.
    pub exists: bool,
    pub notes: Vec<String>,
}

impl Batch {
    /// The first `parts_read` of `parts` are those that the import has read. It gives a target for each of its tables.
    pub fn read<R: Router>(
        router: &R,
        stream: &Stream,
        parts: Vec<Part>,
        parts_read: usize,
    ) -> Result<(Self, Vec<R::Target>)> {
        let options = router.options();
        let mut is_quick = router.needs_survey() && options.product == Product::Debezium;
        let (targets, mut destinations, layouts, decoded, findings) = loop {
            let seen =
                if router.needs_survey() { survey(options, stream, &parts, is_quick)? } else { Survey::default() };
            let (targets, destinations, layouts): (Vec<_>, Vec<_>, Vec<_>) = router.route(seen)?.into_iter().collect();
            let (decoded, findings) = decode(router, stream, &parts, &destinations, &layouts)?;
            // Tables that a transform has routed to one topic share a schema, so a quick survey can miss some.
            let may_grow =
                |place: u32| router.on_new_field() == OnNewField::Add || !destinations[place as usize].exists;
            let has_missed =
                |found: &Findings| found.lacks_layout || found.new_fields.iter().any(|(place, _)| may_grow(*place));
            if !std::mem::take(&mut is_quick) || !findings.iter().any(has_missed) {
                break (targets, destinations, layouts, decoded, findings);
            }
        };
        take_findings(router, &mut destinations, &layouts, findings)?;
        let mut entries = Vec::with_capacity(decoded.iter().map(|(entries, _)| entries.len()).sum());
        let mut commits = Vec::new();
        for (more_entries, more_commits) in decoded {
            entries.extend(more_entries);
            commits.extend(more_commits);
        }

        let mut of_table: Vec<Vec<&mut TypedChange>> = targets.iter().map(|_| Vec::new()).collect();
        for entry in entries.iter_mut().filter(|entry| entry.has_key()) {
            of_table[entry.table.unwrap_or_default() as usize].push(entry);
        }
        let tables = destinations.into_iter().zip(layouts).zip(of_table).map(|((destination, layout), mut entries)| {
            let (Destination { state, notes, .. }, Layout { columns, key, store, .. }) = (destination, layout);
            let store = store.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
            let key_rows = number_keys(&mut entries, &store, &key)?;
            let counts_by_existence = matches!(options.product, Product::Upsert | Product::Ibm);
            let mut fold = Fold::new(options.mode, columns.len(), &key, key_rows.len(), counts_by_existence);
            fold.truncated_at = state.truncated_at;
            Ok(Changed { state, notes, columns, key, store: Arc::new(store), key_rows, fold })
        });
        let (tables, options, state) = (tables.collect::<Result<_>>()?, options.clone(), router.state().clone());
        Ok((Self { options, state, parts, parts_read, entries, commits, tables }, targets))
    }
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

/// With `is_quick`, each partition's first row of a registered schema speaks for the others, which saves a quarter of
/// an import's time.
fn survey(options: &Options, stream: &Stream, parts: &[Part], is_quick: bool) -> Result<Survey> {
    let read = |reader: &mut Reader, _, part: &Part| {
        let (mut survey, mut known) = (Survey::default(), None);
        part.each_record(|record, is_skipped| {
            let schema = reader.schema_id(&part.id.topic, record).filter(|_| is_quick);
            if is_skipped || (schema.is_some() && schema == known) {
                return Ok(());
            }
            let changes = match reader.read(&part.id.topic, record) {
                Ok(message) => message.changes,
                Err(fault) if fault.is_bad_record() => return Ok(()),
                Err(fault) => return Err(fault.error().clone()),
            };
            let is_telling =
                |change: &Change| change.after.is_some() && change.key.is_given() && options.takes(&change.table);
            known = schema.filter(|_| changes.iter().any(is_telling));
            changes.iter().try_for_each(|change| survey.add(change, options))
        })?;
        Ok(survey)
    };
    let mut whole = Survey::default();
    in_parallel(parts, || stream.reader(true), read, |_| Ok(()))?.0.into_iter().for_each(|survey| whole.merge(survey));
    Ok(whole)
}

type OfPart = (Vec<TypedChange>, Vec<(Origin, Commit)>);

fn decode(
    router: &impl Router,
    stream: &Stream,
    parts: &[Part],
    destinations: &[Destination],
    layouts: &[Layout],
) -> Result<Shared<OfPart, Findings>> {
    let options = router.options();
    let route = |source: &str| {
        let wanted = scope(router.name_for(source)?);
        destinations
            .binary_search_by_key(&wanted, |destination| scope(&destination.state.name))
            .ok()
            .map(|place| place as u32)
    };
    let keeps_transactions =
        options.whole_transactions || options.mode == Mode::History || router.state().held.for_transactions;
    let conversion =
        Conversion { options, times: Arc::new(router.times().clone()), layouts, route: &route, keeps_transactions };
    let read = |(reader, converter): &mut (Reader, ChangeConverter), place, part: &Part| {
        let (mut entries, mut commits) = (Vec::new(), Vec::new());
        part.each_record(|record, is_skipped| {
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
                        entries.extend(converter.entry(origin, &part.id, record, change)?);
                    }
                }
                Err(fault) if fault.is_bad_record() => entries.push(TypedChange::bad(origin, fault)),
                Err(fault) => return Err(fault.error().clone()),
            }
            Ok(())
        })?;
        let is_lone_truncate =
            |entry: &&mut TypedChange| entry.operation == Operation::Truncate && entry.order == Order::Unknown;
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
    in_parallel(
        parts,
        || (stream.reader(false), ChangeConverter::new(&conversion)),
        read,
        |(_, converter)| converter.finish(),
    )
}

fn take_findings(
    router: &impl Router,
    targets: &mut [Destination],
    layouts: &[Layout],
    findings: Vec<Findings>,
) -> Result<()> {
    let mut all = Findings::default();
    for mut more in findings {
        all.sources.append(&mut more.sources);
        all.new_fields.append(&mut more.new_fields);
    }
    for (place, name, database) in all.sources {
        let (target, source) = (&mut targets[place as usize], (name, database));
        let known = target.state.source.get_or_insert_with(|| source.clone());
        // An upsert topic names no table, so several may fill one.
        if *known != source && router.options().product != Product::Upsert {
            let shown = |(name, database): &(String, Option<String>)| match database {
                Some(database) if known.0 == source.0 => format!("{} in database {}", excerpt(name), excerpt(database)),
                _ => excerpt(name),
            };
            return Err(Error::new(format!(
                "{} would get the changes of both {} and {}",
                layouts[place as usize].name,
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
        match router.on_new_field() {
            OnNewField::Fail => {
                return Err(Error::new(format!(
                    "the changes to {} have a new field, {names}, and ON_NEW_FIELD is 'fail'",
                    layouts[fields[0].0 as usize].name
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
