//! Bytes set aside for later: in memory while they are few, then in a file without a name.

use std::collections::BTreeSet;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use tempfile::SpooledTempFile;

use crate::error::{Error, Result};
use crate::threads::lock;

const IN_MEMORY_BYTES: usize = 4 << 20;
const LEAST_FREE_BYTES: u64 = 4 << 10;

/// A file of chunks of bytes.
pub struct Scratch(Mutex<Space>);

struct Space {
    file: SpooledTempFile,
    /// The length and start of each place that is no longer needed.
    free: BTreeSet<(u64, u64)>,
}

impl Default for Scratch {
    fn default() -> Self {
        Self(Mutex::new(Space { file: SpooledTempFile::new(IN_MEMORY_BYTES), free: BTreeSet::new() }))
    }
}

impl Scratch {
    pub(crate) fn put(&self, chunk: &[u8]) -> Result<Range<u64>> {
        let (Space { file, free }, length) = (&mut *lock(&self.0), chunk.len() as u64);
        let place = free.range((length, 0)..).next().copied().map_or(SeekFrom::End(0), |(room, start)| {
            free.remove(&(room, start));
            free.extend((room >= length + LEAST_FREE_BYTES).then_some((room - length, start + length)));
            SeekFrom::Start(start)
        });
        let start = file.seek(place).and_then(|start| file.write_all(chunk).map(|()| start));
        start.map(|start| start..start + length).map_err(failed)
    }

    pub(crate) fn get(&self, place: &Range<u64>, chunk: &mut Vec<u8>) -> Result<()> {
        chunk.resize((place.end - place.start) as usize, 0);
        let file = &mut lock(&self.0).file;
        file.seek(SeekFrom::Start(place.start)).and_then(|_| file.read_exact(chunk)).map_err(failed)
    }
}

fn failed(error: io::Error) -> Error {
    Error::new(format!("cannot keep records in a temporary file: {error}"))
        .hint("TMPDIR names the folder; check its space.")
}

/// A list of byte strings in a scratch file, which many shelves may share.
#[derive(Clone)]
pub struct Shelf {
    scratch: Arc<Scratch>,
    chunk_bytes: usize,
    /// Each with the rank of its first item.
    chunks: Vec<(u64, Range<u64>)>,
    open: Vec<u8>,
    open_rank: u64,
    items: u64,
}

impl Shelf {
    /// A writer and a reader each hold about `chunk_bytes` in memory.
    pub fn new(scratch: &Arc<Scratch>, chunk_bytes: usize) -> Self {
        Self { scratch: scratch.clone(), chunk_bytes, chunks: Vec::new(), open: Vec::new(), open_rank: 0, items: 0 }
    }

    pub fn len(&self) -> u64 {
        self.items
    }

    pub fn is_empty(&self) -> bool {
        self.items == 0
    }

    /// The size of all items.
    pub fn bytes(&self) -> u64 {
        self.chunks.iter().map(|(_, place)| place.end - place.start).sum::<u64>() + self.open.len() as u64
    }

    /// Adds the item that `write` appends. `rank` matters only to [`Self::sort`].
    #[inline]
    pub fn push(&mut self, rank: u64, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let start = self.open.len();
        if start == 0 {
            self.open_rank = rank;
        }
        self.open.extend([0; 4]);
        write(&mut self.open);
        let length = u32::try_from(self.open.len() - start - 4).map_err(|_| Error::new("a row is over 4 GiB"))?;
        self.open[start..start + 4].copy_from_slice(&length.to_ne_bytes());
        self.items += 1;
        if self.open.len() >= self.chunk_bytes { self.write_chunk() } else { Ok(()) }
    }

    fn write_chunk(&mut self) -> Result<()> {
        if !self.open.is_empty() {
            self.chunks.push((self.open_rank, self.scratch.put(&self.open)?));
            self.open.clear();
        }
        Ok(())
    }

    /// Moves what is still in memory to the file. Readers see only what is there.
    pub fn flush(&mut self) -> Result<()> {
        self.write_chunk().map(|()| self.open = Vec::new())
    }

    /// Takes over the items of a shelf in the same file.
    pub fn append(&mut self, mut other: Self) -> Result<()> {
        other.flush()?;
        self.chunks.append(&mut other.chunks);
        self.items += other.items;
        Ok(())
    }

    /// Orders whole chunks by their first ranks, which leaves the items roughly in the order of theirs.
    pub fn sort(&mut self) {
        self.chunks.sort_by_key(|(rank, _)| *rank);
    }

    pub fn reader(&self) -> ShelfReader {
        let chunks = self.chunks.clone().into_iter();
        ShelfReader { scratch: self.scratch.clone(), chunks, chunk: Vec::new(), item: 0..0, is_last: false }
    }

    /// It lets other shelves have each chunk's place once it has read it. Nothing may read this shelf afterwards.
    pub fn last_reader(&self) -> ShelfReader {
        ShelfReader { is_last: true, ..self.reader() }
    }
}

/// Reads a shelf, item by item or chunk by chunk.
pub struct ShelfReader {
    scratch: Arc<Scratch>,
    chunks: std::vec::IntoIter<(u64, Range<u64>)>,
    chunk: Vec<u8>,
    item: Range<usize>,
    is_last: bool,
}

impl ShelfReader {
    /// Moves to the next item, and gives it.
    #[inline]
    pub fn advance(&mut self) -> Result<Option<&[u8]>> {
        if self.item.end == self.chunk.len() && !self.load_chunk()? {
            return Ok(None);
        }
        self.item = item_at(&self.chunk, self.item.end);
        Ok(Some(self.item()))
    }

    /// The item that `advance` gave last.
    pub fn item(&self) -> &[u8] {
        &self.chunk[self.item.clone()]
    }

    /// The items of the next chunk; none at the end.
    pub fn next_chunk(&mut self) -> Result<Vec<&[u8]>> {
        self.load_chunk()?;
        let mut items = Vec::new();
        while self.item.end < self.chunk.len() {
            self.item = item_at(&self.chunk, self.item.end);
            items.push(&self.chunk[self.item.clone()]);
        }
        Ok(items)
    }

    fn load_chunk(&mut self) -> Result<bool> {
        self.item = 0..0;
        let Some((_, place)) = self.chunks.next() else {
            self.chunk = Vec::new();
            return Ok(false);
        };
        self.scratch.get(&place, &mut self.chunk)?;
        if self.is_last {
            lock(&self.scratch.0).free.insert((place.end - place.start, place.start));
        }
        Ok(true)
    }
}

fn item_at(chunk: &[u8], start: usize) -> Range<usize> {
    let length = u32::from_ne_bytes(*chunk[start..].first_chunk().expect("a chunk holds whole items"));
    start + 4..start + 4 + length as usize
}
