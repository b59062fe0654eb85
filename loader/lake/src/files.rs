//! The files of one commit: gathers rows into row groups, and row groups into files of about the target size.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use kafka_import_base::{Error, Result, lock};
use parquet::errors::ParquetError;

use crate::encoder::{Encoder, FileWriter};
use crate::folder::Staging;

/// These two count Arrow's bytes, before encoding.
const ROW_GROUP_BYTES: usize = 16 << 20;
const MOST_WAITING_BYTES: usize = 64 << 20;
const MOST_OPEN_FILES: usize = 128;

pub(crate) struct Files<'a> {
    staging: &'a Staging,
    ending: &'static str,
    encoder: Encoder,
    file_bytes: usize,
    waiting: Mutex<Waiting>,
    written: Mutex<Written>,
}

/// The rows of each subfolder's next row group.
#[derive(Default)]
struct Waiting {
    groups: HashMap<PathBuf, Group>,
    bytes: usize,
}

#[derive(Default)]
struct Group {
    batches: Vec<RecordBatch>,
    bytes: usize,
}

#[derive(Default)]
struct Written {
    /// With its subfolder. The one written to last comes last.
    open: Vec<(PathBuf, FileWriter)>,
    paths: Vec<PathBuf>,
}

impl<'a> Files<'a> {
    pub(crate) fn new(
        staging: &'a Staging,
        ending: &'static str,
        schema: SchemaRef,
        file_bytes: usize,
    ) -> Result<Self> {
        let encoder = Encoder::new(schema).map_err(cannot_write)?;
        Ok(Self { staging, ending, encoder, file_bytes, waiting: Mutex::default(), written: Mutex::default() })
    }

    /// Any number of threads may call it at once.
    pub(crate) fn add(&self, subfolder: PathBuf, batch: RecordBatch) -> Result<()> {
        let mut due = lock(&self.waiting).add(subfolder, batch, ROW_GROUP_BYTES.min(self.file_bytes));
        while let Some((subfolder, group)) = due {
            self.write(&subfolder, group)?;
            due = lock(&self.waiting).take_excess();
        }
        Ok(())
    }

    /// Completes and syncs every file, and says where in the folder each belongs.
    pub(crate) fn finish(self) -> Result<Vec<PathBuf>> {
        let groups = std::mem::take(&mut lock(&self.waiting).groups);
        groups.into_iter().try_for_each(|(subfolder, group)| self.write(&subfolder, group))?;
        let Written { open, paths } = std::mem::take(&mut *lock(&self.written));
        open.into_iter().try_for_each(|(_, file)| close(file))?;
        Ok(paths)
    }

    fn write(&self, subfolder: &Path, group: Group) -> Result<()> {
        let encoded = self.encoder.encode(&group.batches).map_err(cannot_write)?;
        drop(group);
        let mut written = lock(&self.written);
        let mut file = match written.open.iter().position(|(of, _)| of == subfolder) {
            Some(place) => written.open.remove(place).1,
            None => {
                let (file, path) =
                    self.staging.create(subfolder, &format!("-{:04}{}", written.paths.len(), self.ending))?;
                written.paths.push(path);
                self.encoder.start_file(file).map_err(cannot_write)?
            }
        };
        encoded.append_to(&mut file).map_err(cannot_write)?;
        let done = if file.bytes_written() >= self.file_bytes {
            Some(file)
        } else {
            written.open.push((subfolder.to_owned(), file));
            (written.open.len() > MOST_OPEN_FILES).then(|| written.open.remove(0).1)
        };
        drop(written);
        done.map_or(Ok(()), close)
    }
}

impl Waiting {
    /// Returns a row group, if one is due.
    fn add(&mut self, subfolder: PathBuf, batch: RecordBatch, group_bytes: usize) -> Option<(PathBuf, Group)> {
        let bytes = batch.get_array_memory_size();
        let group = self.groups.entry(subfolder.clone()).or_default();
        group.batches.push(batch);
        group.bytes += bytes;
        self.bytes += bytes;
        if group.bytes >= group_bytes { self.take(&subfolder) } else { self.take_excess() }
    }

    fn take_excess(&mut self) -> Option<(PathBuf, Group)> {
        if self.bytes <= MOST_WAITING_BYTES {
            return None;
        }
        let largest = self.groups.iter().max_by_key(|(_, group)| group.bytes)?.0.clone();
        self.take(&largest)
    }

    fn take(&mut self, subfolder: &Path) -> Option<(PathBuf, Group)> {
        self.groups.remove_entry(subfolder).inspect(|(_, group)| self.bytes -= group.bytes)
    }
}

fn close(file: FileWriter) -> Result<()> {
    file.into_inner().and_then(|file| Ok(file.sync_all()?)).map_err(cannot_write)
}

fn cannot_write(error: ParquetError) -> Error {
    let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
    Error::new(format!("cannot write a Parquet file: {cause}")).detail("Nothing of this commit was stored.")
}
