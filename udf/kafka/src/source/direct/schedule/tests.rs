//! The schedule against a broker that fills its answers as Kafka does.

use std::time::Duration;

use bytes::Bytes;

use super::super::batches::Extent;
use super::*;

const MEMORY: usize = 16 << 20;
static FILLER: [u8; 8 << 20] = [0; 8 << 20];

/// A partition whose batches are all alike.
#[derive(Clone, Copy)]
struct Log {
    end: i64,
    batch_offsets: i64,
    batch_bytes: usize,
}

/// Each log is partition 0 of the topic that its place names.
fn answer(logs: &[Log], request: &Request) -> Vec<Option<Result<Chunk>>> {
    let (mut room, mut is_first) = (request.bytes, true);
    let chunk = |part: &Asked| {
        let log = logs[part.topic.parse::<usize>().unwrap()];
        let start = part.offset / log.batch_offsets * log.batch_offsets;
        let left = ((log.end - start) as usize).div_ceil(log.batch_offsets as usize);
        let batches = (part.bytes.min(room) / log.batch_bytes).max(std::mem::take(&mut is_first).into()).min(left);
        let (bytes, end) = (batches * log.batch_bytes, log.end.min(start + batches as i64 * log.batch_offsets));
        room = room.saturating_sub(bytes);
        let offsets = (end - start) as usize;
        let extent = Extent { end: end.max(part.offset), offsets, bytes, largest_batch: log.batch_bytes };
        Some(Ok(Chunk {
            offset: part.offset,
            bytes: Bytes::from_static(&FILLER[..bytes]),
            aborted: Vec::new(),
            extent,
        }))
    };
    request.parts.iter().map(chunk).collect()
}

fn schedule(readers: usize) -> Schedule {
    Schedule::new(Sizing::new(0, MEMORY / readers, [u64::MAX; 2], Duration::from_secs(30)), readers, MEMORY)
}

fn range(topic: usize, offsets: Range<i64>) -> OffsetRange {
    OffsetRange { topic: topic.to_string(), partition: 0, offsets }
}

#[test]
fn many_small_ranges_take_one_request_for_each_leader() {
    let (mut schedule, logs) = (schedule(2), [Log { end: 100, batch_offsets: 10, batch_bytes: 500 }; 300]);
    (0..logs.len()).for_each(|topic| schedule.expect(range(topic, 0..100), Address::new("b", topic as u16 % 3)));
    let requests: Vec<_> = std::iter::from_fn(|| schedule.next_request()).collect();
    requests.iter().for_each(|request| schedule.settle(request, answer(&logs, request)));
    assert_eq!((requests.len(), schedule.incomplete.len()), (3, 0));
}

#[test]
fn every_range_is_read_in_order_and_within_the_memory() {
    let mut random = fastrand::Rng::with_seed(17);
    for _ in 0..300 {
        let log = |_| Log {
            end: random.i64(1..3000),
            batch_offsets: random.i64(5..500),
            batch_bytes: 1 << random.u32(6..21),
        };
        let logs: Vec<_> = (0..40).map(log).collect();
        let (readers, leader) = (random.usize(1..4), |topic: usize| Address::new("b", topic as u16 % 3));
        let (mut schedule, mut waiting) = (schedule(readers), VecDeque::new());
        for _ in 0..60 {
            let topic = random.usize(..logs.len());
            let start = random.i64(0..logs[topic].end);
            // Some are not expected, some are longer than expected, and some are never opened.
            if random.u8(..5) > 0 {
                schedule.expect(range(topic, start..random.i64(start..=logs[topic].end)), leader(topic));
            }
            waiting.extend((random.u8(..9) > 0).then_some((topic, start..logs[topic].end)));
        }
        let (mut reading, mut under_way) = (Vec::new(), Vec::new());
        for step in 0.. {
            assert!(step < 1_000_000, "no end");
            while reading.len() < readers
                && let Some((topic, left)) = waiting.pop_front()
            {
                reading.push((schedule.open(range(topic, left.clone()), leader(topic)), left));
            }
            if reading.is_empty() {
                break;
            }
            under_way.extend(std::iter::from_fn(|| schedule.next_request()));
            assert!(schedule.held_bytes <= MEMORY, "{}", schedule.held_bytes);
            if !under_way.is_empty() && random.bool() {
                let request = under_way.swap_remove(random.usize(..under_way.len()));
                assert_eq!(
                    HashSet::<_>::from_iter(request.parts.iter().map(|part| &part.topic)).len(),
                    request.ids.len()
                );
                schedule.settle(&request, answer(&logs, &request));
                schedule.sizing.adapt(request.bytes, request.bytes, Duration::from_millis(random.u64(..1200)), true);
            }
            let place = random.usize(..reading.len());
            let (id, left) = &mut reading[place];
            if let Some(chunk) = schedule.take(*id).unwrap() {
                assert_eq!(chunk.offset, left.start);
                left.start = chunk.extent.end;
            }
            if left.is_empty() {
                schedule.close(reading.swap_remove(place).0);
            }
        }
    }
}

#[test]
fn trouble_counts_only_once_a_range_is_open() {
    let (mut schedule, leader) = (schedule(1), Address::new("b", 1));
    let fail = |schedule: &mut Schedule| {
        let request = schedule.next_request().unwrap();
        schedule.settle(&request, vec![Some(Err(Error::outage("down")))]);
        assert!(schedule.next_request().is_none());
    };
    schedule.expect(range(0, 0..5), leader.clone());
    fail(&mut schedule);
    let id = schedule.open(range(0, 0..5), leader);
    assert!(schedule.take(id).is_ok());
    fail(&mut schedule);
    assert!(schedule.take(id).is_err());
}
