//! The Fetch request, for any number of partitions of one leader.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use kafka_import_base::{Error, Result};

use super::batches::{Aborted, Extent};
use crate::source::wire::{Api, Input, Output, check, malformed};

/// The first version with zstd (Kafka 2.1), and the last that only a leader answers.
pub(super) const FETCH: Api = (1, 10);

/// One partition's part of a request.
#[derive(Debug)]
pub(super) struct Asked {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub bytes: usize,
}

/// One partition's part of an answer.
pub struct Chunk {
    /// The one that was asked for.
    pub offset: i64,
    pub bytes: Bytes,
    pub aborted: Vec<Aborted>,
    pub(super) extent: Extent,
}

impl Chunk {
    /// Where the next fetch starts.
    pub fn end(&self) -> i64 {
        self.extent.end
    }
}

/// The broker fills the answer in the order of `parts`. Only the first may get more than it asks for.
pub(super) fn request(parts: &[Asked], bytes: usize, wait: Duration) -> Output {
    const NONE: i32 = -1;
    const READ_COMMITTED: u8 = 1;
    let (replica, least_bytes, session, session_epoch, leader_epoch, follower_start) = (NONE, 1, 0, NONE, NONE, -1);
    let topics: Vec<_> = parts.chunk_by(|one, next| one.topic == next.topic).collect();
    let request = Output::default().i32(replica).i32(wait.as_millis() as i32).i32(least_bytes).i32(bytes as i32);
    let request = request.raw(&[READ_COMMITTED]).i32(session).i32(session_epoch).list(&topics, |out, parts| {
        out.string(&parts[0].topic).list(parts, |out, part| {
            out.i32(part.partition).i32(leader_epoch).i64(part.offset).i64(follower_start).i32(part.bytes as i32)
        })
    });
    let forgotten_topics = 0;
    request.i32(forgotten_topics)
}

/// By topic and partition: the error code, the last stable offset, the aborted transactions and the batches.
type Found<'a> = HashMap<(&'a [u8], i32), (i16, i64, Vec<Aborted>, Bytes)>;

fn parse(body: &Bytes) -> Result<Found<'_>> {
    let mut input = Input(body);
    let (code, _session) = (input.i16()?, input.i32()?);
    check(code)?;
    let mut found = HashMap::new();
    input.list(|input| {
        let topic = input.string()?;
        input.list(|input| {
            let (partition, code) = (input.i32()?, input.i16()?);
            let (_high_watermark, stable_end, _earliest) = (input.i64()?, input.i64()?, input.i64()?);
            let aborted = input.list(|input| Ok((input.i64()?, input.i64()?)))?;
            found.insert((topic, partition), (code, stable_end, aborted, body.slice_ref(input.bytes()?)));
            Ok(())
        })
    })?;
    Ok(found)
}

/// The last stable offset of each of `parts`.
pub(super) fn stable_ends(body: &Bytes, parts: &[Asked]) -> Result<Vec<i64>> {
    let found = parse(body)?;
    let end = |part: &Asked| {
        let (code, stable_end, ..) = found.get(&(part.topic.as_bytes(), part.partition)).ok_or_else(malformed)?;
        check(*code).map(|()| *stable_end)
    };
    parts.iter().map(end).collect()
}

/// What the answer has for each of `parts`, if it names it.
pub(super) fn read_answer(body: &Bytes, parts: &[Asked]) -> Result<Vec<Option<Result<Chunk>>>> {
    let mut found = parse(body)?;
    let chunk = |offset, (code, stable_end, aborted, bytes): (_, _, _, Bytes)| {
        check(code)?;
        let extent = Extent::of(&bytes, offset)?;
        // Readers ask only for offsets that were below the stable end.
        if extent.end == offset && offset >= stable_end {
            return Err(Error::outage(format!("the leader has no batch at offset {offset}")));
        }
        Ok(Chunk { offset, bytes, aborted, extent })
    };
    let own =
        parts.iter().map(|part| Some(chunk(part.offset, found.remove(&(part.topic.as_bytes(), part.partition))?)));
    Ok(own.collect())
}

/// For tests: the chunks that `body` has for `offset` of the first two partitions of topic `t`.
pub fn chunks_of_answer(body: &[u8], offset: i64) -> Vec<Chunk> {
    let parts = [0, 1].map(|partition| Asked { topic: "t".into(), partition, offset, bytes: 0 });
    read_answer(&Bytes::copy_from_slice(body), &parts).into_iter().flatten().flatten().flatten().collect()
}
