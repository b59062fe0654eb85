//! The files of one commit: gathers rows into row groups, and row groups into files of about the target size.

use std::collections::HashMap;
use std::fs::File;
use std::hash::Hash;
use std::sync::Mutex;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use kafka_import_base::{Error, Result, lock};
use kafka_import_engine::Batches;
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use rayon::prelude::*;

use crate::encoder::{Encoder, Encodings, FileWriter};

/// These two count Arrow's bytes, before encoding.
const ROW_GROUP_BYTES: usize = 16 << 20;
const MOST_WAITING_BYTES: usize = 64 << 20;
const MOST_OPEN_FILES: usize = 128;

/// Rejected records are Parquet too, under a name that a glob for the rows does not match.
pub(crate) const REJECTED_ENDING: &str = "-rejected.pq";

/// Where files are made.
pub(crate) trait Sink: Sync {
    /// What the rows of one file have in common.
    type Key: Clone + Eq + Hash + Send;
    /// How it knows a file.
    type Name: Send;
    type Done: Send;

    const ENCODINGS: Encodings;

    fn create(&self, key: &Self::Key) -> Result<(File, Self::Name)>;

    /// Makes a file last that has been written to its end.
    fn complete(&self, key: Self::Key, name: Self::Name, file: File, groups: &[RowGroupMetaData])
    -> Result<Self::Done>;
}

pub(crate) struct Files<S: Sink> {
    sink: S,
    encoder: Encoder,
    file_bytes: usize,
    waiting: Mutex<Waiting<S::Key>>,
    /// The one written to last comes last.
    open: Mutex<Vec<Open<S>>>,
    done: Mutex<Vec<S::Done>>,
}

/// The rows of each key's next row group.
struct Waiting<K> {
    groups: HashMap<K, Group>,
    bytes: usize,
}

#[derive(Default)]
struct Group {
    batches: Vec<RecordBatch>,
    bytes: usize,
}

struct Open<S: Sink> {
    key: S::Key,
    name: S::Name,
    writer: FileWriter,
}

impl<S: Sink> Files<S> {
    pub(crate) fn new(sink: S, schema: SchemaRef, file_bytes: usize) -> Result<Self> {
        let encoder = Encoder::new(schema, S::ENCODINGS).map_err(cannot_write)?;
        let waiting = Mutex::new(Waiting { groups: HashMap::new(), bytes: 0 });
        Ok(Self { sink, encoder, file_bytes, waiting, open: Mutex::default(), done: Mutex::default() })
    }

    /// Writes batches that all have one key, such as rejected records.
    pub(crate) fn of_batches(sink: S, key: &S::Key, batches: &mut Batches, file_bytes: usize) -> Result<Vec<S::Done>> {
        let Some(first) = batches.next().transpose()? else { return Ok(Vec::new()) };
        let files = Self::new(sink, first.schema(), file_bytes)?;
        std::iter::once(Ok(first)).chain(batches).try_for_each(|batch| files.add(key.clone(), batch?))?;
        files.finish()
    }

    /// Any number of threads may call it at once.
    pub(crate) fn add(&self, key: S::Key, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let mut due = lock(&self.waiting).add(key, batch, ROW_GROUP_BYTES.min(self.file_bytes));
        while let Some((key, group)) = due {
            self.write(key, group)?;
            due = lock(&self.waiting).take_excess();
        }
        Ok(())
    }

    /// Completes every file.
    pub(crate) fn finish(self) -> Result<Vec<S::Done>> {
        let groups = std::mem::take(&mut lock(&self.waiting).groups);
        groups.into_par_iter().try_for_each(|(key, group)| self.write(key, group))?;
        let open = std::mem::take(&mut *lock(&self.open));
        open.into_par_iter().try_for_each(|file| self.close(file))?;
        Ok(std::mem::take(&mut *lock(&self.done)))
    }

    fn write(&self, key: S::Key, group: Group) -> Result<()> {
        let encoded = self.encoder.encode(&group.batches).map_err(cannot_write)?;
        drop(group);
        let mut open = lock(&self.open);
        let mut file = match open.iter().position(|file| file.key == key) {
            Some(place) => open.remove(place),
            None => {
                let (file, name) = self.sink.create(&key)?;
                Open { key, name, writer: self.encoder.start_file(file).map_err(cannot_write)? }
            }
        };
        encoded.append_to(&mut file.writer).map_err(cannot_write)?;
        let done = if file.writer.bytes_written() >= self.file_bytes {
            Some(file)
        } else {
            open.push(file);
            (open.len() > MOST_OPEN_FILES).then(|| open.remove(0))
        };
        drop(open);
        done.map_or(Ok(()), |file| self.close(file))
    }

    fn close(&self, Open { key, name, writer }: Open<S>) -> Result<()> {
        let groups = writer.flushed_row_groups().to_vec();
        let done = self.sink.complete(key, name, writer.into_inner().map_err(cannot_write)?, &groups)?;
        lock(&self.done).push(done);
        Ok(())
    }
}

impl<K: Clone + Eq + Hash> Waiting<K> {
    /// Returns a row group, if one is due.
    fn add(&mut self, key: K, batch: RecordBatch, group_bytes: usize) -> Option<(K, Group)> {
        let bytes = batch.get_array_memory_size();
        let group = self.groups.entry(key.clone()).or_default();
        group.batches.push(batch);
        group.bytes += bytes;
        self.bytes += bytes;
        if group.bytes >= group_bytes { self.take(&key) } else { self.take_excess() }
    }

    fn take_excess(&mut self) -> Option<(K, Group)> {
        if self.bytes <= MOST_WAITING_BYTES {
            return None;
        }
        let largest = self.groups.iter().max_by_key(|(_, group)| group.bytes)?.0.clone();
        self.take(&largest)
    }

    fn take(&mut self, key: &K) -> Option<(K, Group)> {
        self.groups.remove_entry(key).inspect(|(_, group)| self.bytes -= group.bytes)
    }
}

pub(crate) fn cannot_write(error: impl Into<ParquetError>) -> Error {
    let error = error.into();
    let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
    Error::new(format!("cannot write a Parquet file: {cause}")).detail("Nothing of this commit was stored.")
}
