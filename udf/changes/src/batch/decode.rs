//! One partition's records into entries.

use std::collections::{HashMap, HashSet};

use kafka_import_base::text::shortened;
use kafka_import_base::{Cancel, Error, Record, Result, Shelf};
use kafka_import_codec::{Fault, Fields};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128};

use super::{Decoded, Part};
use crate::change::{Change, Ddl, Membership, Message, Operation, Traits};
use crate::convert::{Conversion, Converter, Pending, Questions};
use crate::ddl::{self, Alteration, Effect, Event, Statement, effects};
use crate::entry::{Flag, Head, KeyHash, Member, Occurrence, Origin};
use crate::options::{Mode, Product, may_be_same};
use crate::packed::shelve;
use crate::row_set::{self, Cell, RowSet};
use crate::stamp::{Position, Stamp, micros};
use crate::state::{Progress, State};
use crate::survey::Survey;
use crate::vendors::Reader;

/// Of each partition, not counting DDL.
const SAMPLE_RECORDS: usize = 100;

/// What is the same for all partitions.
pub(super) struct Decoding<'a> {
    pub conversion: &'a Conversion<'a>,
    pub state: &'a State,
    pub events: &'a [Event],
    /// The table that a source table goes to, if it has a layout.
    pub route: &'a (dyn Fn(&str) -> Option<u32> + Sync),
    pub is_sample: bool,
    /// An empty one, in the file for the entries.
    pub entries: Shelf,
    pub cancel: &'a Cancel,
}

/// What one partition has shown.
pub(super) struct PartRead {
    pub decoded: Decoded,
    pub survey: Survey,
    pub statements: Vec<Statement>,
    pub skipped_ddl: Vec<Origin>,
    /// For the tables that are taken, by the names that their changes have.
    pub first_sent: HashMap<String, u64>,
    pub questions: HashMap<u32, Questions>,
    pub transactions: RowSet,
    pub linked: HashSet<KeyHash>,
    pub has_partial_changes: bool,
}

struct PartDecoder<'a> {
    decoding: &'a Decoding<'a>,
    part: &'a Part,
    tag: u32,
    converter: Converter<'a>,
    read: PartRead,
    /// By source table: whether it is taken, and its layout.
    routes: HashMap<String, (bool, Option<u32>)>,
    last_route: Option<(String, (bool, Option<u32>))>,
    last_transaction: u64,
    keeps_transactions: bool,
}

impl Decoding<'_> {
    pub(super) fn part(&self, reader: &mut Reader, place: u32, part: &Part) -> Result<PartRead> {
        let (options, topic) = (self.conversion.options, &part.id.topic);
        let progress = self.state.topics.get(topic).and_then(|topic| topic.progress.get(&part.id.partition));
        let decoded = Decoded {
            entries: self.entries.clone(),
            commits: self.entries.clone(),
            progress: progress.cloned().unwrap_or_default(),
            last_ddl: None,
            has_changes: false,
            last_before_image: None,
        };
        let (survey, statements, skipped_ddl, first_sent, questions, linked) = Default::default();
        let transactions = RowSet::new(&self.conversion.scratch, [row_set::Part::Text("id")]);
        let mut decoder = PartDecoder {
            decoding: self,
            part,
            tag: part.tag(),
            converter: Converter::new(self.conversion, &part.id, part.facts.is_alone, self.entries.clone()),
            read: PartRead {
                decoded,
                survey,
                statements,
                skipped_ddl,
                first_sent,
                questions,
                transactions,
                linked,
                has_partial_changes: false,
            },
            routes: HashMap::new(),
            last_route: None,
            last_transaction: 0,
            keeps_transactions: options.whole_transactions || self.state.held.for_transactions,
        };
        let mut sampled = 0;
        part.each_record(|record, is_skipped| {
            self.cancel.check()?;
            let message = reader.read(topic, record);
            let is_ddl = message.as_ref().is_ok_and(|message| message.ddl.is_some());
            let taken = match message {
                _ if is_skipped && is_ddl => {
                    decoder.read.skipped_ddl.push(Origin { part: place, offset: record.offset });
                    Ok(())
                }
                _ if is_skipped => decoder.reject(record, &Fault::new("it was listed in SKIP_OFFSETS")),
                Ok(message) => decoder.message(record, message),
                Err(fault) if fault.is_bad_record() => decoder.reject(record, &fault),
                Err(fault) => return Err(fault.error().clone()),
            };
            taken.and_then(|()| decoder.converter.end_record(record.value.map_or(0, <[u8]>::len)))?;
            sampled += usize::from(!is_ddl);
            Ok(!self.is_sample || sampled < SAMPLE_RECORDS)
        })?;
        decoder.finish()
    }
}

fn stamp_of(record: &Record, position: Option<Position>, time: Option<i64>, sent: Option<i64>) -> Stamp {
    Stamp { position, time: micros(time), sent: micros(sent.or_else(|| record.timestamp?.checked_mul(1000))) }
}

impl PartDecoder<'_> {
    fn finish(self) -> Result<PartRead> {
        let (converted, mut read) = (self.converter.finish()?, self.read);
        (read.decoded.entries, read.decoded.last_before_image) = (converted.entries, converted.last_before_image);
        (read.questions, read.linked, read.has_partial_changes) =
            (converted.questions, converted.linked, converted.has_partial_changes);
        read.decoded.commits.flush()?;
        read.transactions.flush().map(|()| read)
    }

    fn reject(&mut self, record: &Record, fault: &Fault) -> Result<()> {
        let mut entry =
            Pending::new(Head { offset: record.offset, stamp: stamp_of(record, None, None, None), ..Head::default() });
        entry.reject(fault);
        self.converter.push(entry);
        Ok(())
    }

    fn message(&mut self, record: &Record, Message { mut changes, commit, ddl }: Message) -> Result<()> {
        let progress = &mut self.read.decoded.progress;
        let key = || xxh3_64(record.key.unwrap_or_default());
        let last_delete = progress.last_delete.take();
        match (&mut changes[..], record.value) {
            // The delete before it has said it all. Only compaction leaves a tombstone alone.
            ([_], None) if last_delete.is_some_and(|(offset, deleted)| offset < record.offset && deleted == key()) => {
                return Ok(());
            }
            ([tombstone], None) if tombstone.traits.is_incidental && progress.is_mixed => {
                return self.reject(
                    record,
                    &Fault::new("it is a tombstone in a topic of several tables, and does not say which is meant")
                        .under("key"),
                );
            }
            ([tombstone], None) => {
                tombstone.table = progress.source.clone().map_or(std::mem::take(&mut tombstone.table), Into::into)
            }
            ([change], Some(_)) if change.operation == Operation::Delete && change.traits.is_debezium => {
                progress.last_delete = Some((record.offset, key()));
            }
            _ => {}
        }
        if let Some(commit) = commit.filter(|_| self.keeps_transactions) {
            self.note_transaction(&commit.id)?;
            shelve(&mut self.read.decoded.commits, &(record.offset, commit))?;
        }
        ddl.map(|ddl| self.ddl(record, &ddl)).transpose()?;
        changes.into_iter().try_for_each(|change| self.change(record, change))
    }

    fn ddl(&mut self, record: &Record, ddl: &Ddl) -> Result<()> {
        let (stamp, id) = (stamp_of(record, ddl.position, ddl.time, ddl.sent), &self.part.id);
        self.read.decoded.last_ddl = Some(stamp);
        let effects = effects(ddl);
        for effect in &effects {
            let Effect::Truncates(table) = effect else { continue };
            let (table, traits) = (table.clone().into(), Traits { is_incidental: true, ..Traits::default() });
            let Ddl { position, time, sent, .. } = *ddl;
            self.change(
                record,
                Change { table, operation: Operation::Truncate, position, time, sent, traits, ..Change::default() },
            )?;
        }
        let event = Event {
            alteration: Alteration::CreateTable(String::new()),
            stamp,
            origin: (self.tag, record.offset),
            digest: xxh3_64(
                format!("{:?} {} {:?} {}", stamp.position, stamp.time, ddl.qualifiers, ddl.text).as_bytes(),
            ),
            shown: (shortened(&ddl.text, 500), format!("{}:{}:{}", id.topic, id.partition, record.offset)),
        };
        self.read.statements.extend((!effects.is_empty()).then_some(Statement { event, effects }));
        Ok(())
    }

    fn note_transaction(&mut self, id: &str) -> Result<u64> {
        let hash = xxh3_64(id.as_bytes());
        if std::mem::replace(&mut self.last_transaction, hash) != hash {
            self.read.transactions.push(0, &[Cell::Text(Some(id))])?;
        }
        Ok(hash)
    }

    fn route(&mut self, source: &str) -> (bool, Option<u32>) {
        if let Some((_, route)) = self.last_route.as_ref().filter(|(last, _)| last == source) {
            return *route;
        }
        let route = *self.routes.entry(source.to_owned()).or_insert_with(|| {
            let is_taken = self.decoding.conversion.options.takes(source);
            (is_taken, is_taken.then(|| (self.decoding.route)(source)).flatten())
        });
        self.last_route.insert((source.to_owned(), route)).1
    }

    fn change(&mut self, record: &Record, mut change: Change) -> Result<()> {
        let (conversion, traits) = (self.decoding.conversion, change.traits);
        let (options, stamp) = (conversion.options, stamp_of(record, change.position, change.time, change.sent));
        let mut entry =
            Pending::new(Head { offset: record.offset, operation: change.operation, stamp, ..Head::default() });
        let is_other_source = !traits.is_incidental && self.read.decoded.progress.advance(&change, &stamp);
        let is_first_of_source =
            is_other_source || !traits.is_incidental && !std::mem::replace(&mut self.read.decoded.has_changes, true);
        let occurrence = occurrence(&change, record.offset, &self.read.decoded.progress);
        if let Some(of) = change.transaction.take() {
            self.join_transaction(&mut entry, &change, of, record)?;
        }
        let own_name = is_first_of_source.then(|| change.table.to_string());
        let is_there = ddl::follow(self.decoding.events, &mut change, &stamp, (self.tag, record.offset), options.mode);
        let (is_taken, table) = if is_there { self.route(&change.table) } else { (false, None) };
        if let Some(name) = own_name.filter(|name| is_taken || self.route(name).0) {
            self.read.first_sent.entry(name).or_insert(stamp.sent);
        }
        if is_taken {
            self.read.survey.add(&change, &stamp, record.offset)?;
            self.check_membership(&entry.head, &traits)?;
        }
        let is_meant = |&table: &u32| {
            let source = conversion.tables[table as usize].0.source.as_deref();
            !traits.is_incidental || source.is_none_or(|source| may_be_same(source, &change.table))
        };
        entry.head.table = table.filter(is_meant);
        if let Some(table) = entry.head.table {
            self.describe(&mut entry, &mut change, record);
            if options.mode == Mode::History || conversion.tables[table as usize].0.is_bag {
                entry.details().occurrence = occurrence;
            }
            self.converter.fill(&mut entry, &change).map_err(|error| {
                let id = &self.part.id;
                error.detail(format!(
                    "It is at topic \"{}\", partition {}, offset {}.",
                    id.topic, id.partition, record.offset
                ))
            })?;
        } else if entry.head.member.is_none() || self.decoding.is_sample {
            return Ok(());
        }
        self.converter.push(entry);
        Ok(())
    }

    fn join_transaction(
        &mut self,
        entry: &mut Pending,
        change: &Change,
        of: Membership,
        record: &Record,
    ) -> Result<()> {
        if self.keeps_transactions {
            let source_table = xxh3_64(change.table.as_bytes());
            // A load's rows have no position, but may be numbered all the same.
            let of_text = || xxh3_128(change.position_text.as_deref().unwrap_or_default().as_bytes());
            let place = change.position.map_or_else(of_text, |position| position.place);
            let what = xxh3_64_with_seed(&place.to_le_bytes(), source_table ^ change.operation as u64);
            entry.head.member = Some(Member {
                transaction: self.note_transaction(&of.id)?,
                source_table,
                identity: xxh3_64_with_seed(record.key.unwrap_or_default(), what),
                number: of.number,
                ends: of.ends,
            });
        }
        if self.keeps_transactions || self.decoding.conversion.options.mode == Mode::History {
            entry.details().transaction = Some(of.id);
        }
        Ok(())
    }

    fn check_membership(&self, head: &Head, traits: &Traits) -> Result<()> {
        let options = self.decoding.conversion.options;
        let needs_ends = options.product == Product::GoldenGate;
        let stands_alone = matches!(head.operation, Operation::Snapshot | Operation::Truncate)
            || traits.is_incidental
            || needs_ends && head.stamp.position.is_none();
        if !options.whole_transactions
            || stands_alone
            || head.member.is_some_and(|member| !needs_ends || member.ends.is_some())
        {
            return Ok(());
        }
        let fact = format!(
            "CONSISTENCY = 'transaction' needs transaction metadata, and the change at offset {} has none",
            head.offset
        );
        Err(Error::new(fact).hint(match needs_ends {
            true => "Add ${xid}, ${txind} and ${opseqno} to GoldenGate's metaColumnsTemplate.",
            false => "Set provide.transaction.metadata=true in the connector, and read its envelopes.",
        }))
    }

    fn describe(&self, entry: &mut Pending, change: &mut Change, record: &Record) {
        let (options, traits, operation) = (self.decoding.conversion.options, change.traits, change.operation);
        let is_unordered = change.position.is_none() && change.sent.is_none() && !self.part.facts.is_alone;
        let is_placed_by_key = record.key.is_some() && options.product != Product::Baidu;
        entry.head.snapshot = (operation == Operation::Snapshot).then_some(change.snapshot);
        for (flag, is_set) in [
            (Flag::Dated, change.sent.is_some()),
            (Flag::Incidental, traits.is_incidental),
            (Flag::MayBeNew, traits.may_be_new),
            (Flag::NeedsRow, traits.hides_key_change && operation == Operation::Update),
            (Flag::LacksRow, traits.lacks_row),
            (Flag::MayBeHalf, traits.splits_key_change && operation == Operation::Delete),
            (Flag::KeepsToPartition, is_unordered && !is_placed_by_key && !options.product.has_order()),
        ] {
            entry.head.flags.set(flag, is_set);
        }
        if let Some(id) = change.id.take() {
            entry.details().id = Some(id.into_owned());
        }
        if options.mode == Mode::History {
            entry.details().position_text = change.position_text.take().map(Into::into);
        } else if operation == Operation::Truncate && is_unordered {
            entry.reject(
                &Fault::new("a truncate without a position cannot be put in order with other partitions")
                    .under("value"),
            );
        }
    }
}

impl Progress {
    /// Says whether the change is to another source table than the one before it.
    fn advance(&mut self, change: &Change, stamp: &Stamp) -> bool {
        let is_replay = self.reached.is_some_and(|reached| stamp.precedes(&reached));
        self.replays += u64::from(is_replay && !self.is_replaying);
        self.is_replaying = is_replay;
        if !is_replay && (stamp.position.is_some() || self.reached.is_none_or(|reached| reached.position.is_none())) {
            self.reached = Some(*stamp);
        }
        let is_other = self.source.as_deref() != Some(&change.table);
        if is_other {
            self.is_mixed |= self.source.replace(change.table.to_string()).is_some();
        }
        is_other
    }
}

/// It is taken from the values as the source wrote them, so that it stays the same when the table's columns change.
fn occurrence(change: &Change, offset: i64, progress: &Progress) -> Option<Occurrence> {
    let sending = change.sending?;
    let time = micros(change.time.filter(|_| !change.traits.has_record_time));
    let mut looks = format!("{} {} {time} {}", change.table, change.operation.name(), sending.detail).into_bytes();
    for Fields(fields) in change.before.iter().chain(&change.after) {
        for field in fields.iter().filter(|field| field.value.is_given()) {
            looks.extend(field.name.bytes().chain([b'=']));
            if field.value.write_json(&mut looks).is_err() {
                looks.extend(format!("{:?}", field.value).bytes());
            }
        }
        looks.push(b';');
    }
    if change.before.is_none() && change.after.is_none() {
        looks.extend(change.key.to_json().unwrap_or_default().bytes());
    }
    let (is_keyless, run) = (change.traits.is_keyless, sending.run.unwrap_or(0));
    // A snapshot of a table without a key is never sent again in part: a restart takes another.
    if is_keyless && change.operation == Operation::Snapshot {
        looks.extend(run.to_le_bytes());
        let instance = sending.instance.unwrap_or(offset as u64);
        return Some(Occurrence { identity: KeyHash(xxh3_128(&looks)), run, instance, is_ambiguous: false });
    }
    let is_ambiguous = is_keyless && sending.is_shared && sending.instance.is_none();
    let run = if is_ambiguous { progress.replays } else { run };
    Some(Occurrence { identity: KeyHash(xxh3_128(&looks)), run, instance: sending.instance.unwrap_or(0), is_ambiguous })
}
