//! Cuts large jobs into ranges that are read at once, and adds up what came of them. Pure.

use super::{Job, Tally};

/// What a worker reads in one go.
#[derive(Debug)]
pub(super) struct Piece {
    /// Which job it is a part of.
    pub index: usize,
    pub job: Job,
    /// The most records to take.
    pub cap: u64,
}

impl Piece {
    pub(super) fn most_records(&self) -> u64 {
        self.job.width().min(self.cap)
    }
}

/// One job while its pieces are read.
pub(super) struct Assembly {
    pub tally: Tally,
    unfinished: usize,
    /// The offsets beyond the cap's width. How many of them to take is known only once the others are counted.
    tail: Option<Piece>,
    /// Where the piece starts that `tally.last_time` is from.
    time_from: i64,
}

impl Assembly {
    /// Cuts it after each of `cuts` offsets, which rise and lie inside its first `cap`.
    ///
    /// A range never holds more records than offsets, so those first offsets can be read in any order.
    pub(super) fn cut(index: usize, job: &Job, cap: u64, cuts: &[u64]) -> (Self, Vec<Piece>) {
        let (start, end) = (job.offsets.start, job.offsets.end);
        let piece = |offsets| Piece { index, job: Job { id: job.id.clone(), offsets }, cap };
        let (pieces, tail) = match cuts {
            _ if job.width() == 0 => (Vec::new(), None),
            [] => (vec![piece(start..end)], None),
            _ => {
                let head = job.width().min(cap);
                let edges: Vec<_> =
                    [&[0], cuts, &[head]].concat().into_iter().map(|edge| start + edge as i64).collect();
                let pieces = edges.windows(2).map(|edges| piece(edges[0]..edges[1])).collect();
                (pieces, (head < job.width()).then(|| piece(start + head as i64..end)))
            }
        };
        let tally = Tally { next_offset: start, ..Tally::default() };
        (Self { tally, unfinished: pieces.len(), tail, time_from: start }, pieces)
    }

    /// Returns the piece that could not be read before this one was.
    pub(super) fn add(&mut self, piece: &Piece, mut read: Tally) -> Option<Piece> {
        let tally = &mut self.tally;
        if (read.was_capped || read.records > 0) && piece.job.offsets.start >= self.time_from {
            (tally.last_time, self.time_from) = (read.last_time, piece.job.offsets.start);
        }
        tally.records += read.records;
        tally.rows += read.rows;
        tally.misfits += read.misfits;
        tally.without_list += read.without_list;
        tally.was_full |= read.was_full;
        tally.rejected += read.rejected;
        tally.highest_row = tally.highest_row.max(read.highest_row);
        tally.next_offset = tally.next_offset.max(read.next_offset);
        tally.was_capped |= read.was_capped;
        tally.tails.append(&mut read.tails);
        tally.notes.append(&mut read.notes);
        if self.unfinished == 1
            && let Some(tail) = self.tail.take()
        {
            return Some(Piece { cap: tail.cap - tally.records, ..tail });
        }
        self.unfinished -= 1;
        None
    }

    pub(super) fn is_complete(&self) -> bool {
        self.unfinished == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use kafka_import_base::PartitionId;

    /// As a worker would, in a log whose records have their offsets for times.
    fn read(log: &[i64], piece: &Piece) -> Tally {
        let within: Vec<_> = log.iter().copied().filter(|offset| piece.job.offsets.contains(offset)).collect();
        let (taken, left) = within.split_at(within.len().min(piece.cap as usize));
        Tally {
            records: taken.len() as u64,
            highest_row: taken.last().copied(),
            next_offset: left.first().copied().unwrap_or(piece.job.offsets.end),
            was_capped: !left.is_empty(),
            last_time: left.first().or(taken.last()).copied(),
            ..Tally::default()
        }
    }

    #[test]
    fn pieces_in_any_order_add_up_to_the_whole_job() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..3000 {
            let density = random.f32() * 1.5;
            let log: Vec<i64> = (0..100).filter(|_| random.f32() < density).collect();
            let id = PartitionId { topic: "t".into(), topic_id: None, partition: 0 };
            let job = Job { id, offsets: random.i64(0..30)..random.i64(30..100) };
            let cap = if random.bool() { random.u64(0..80) } else { u64::MAX };

            let cuts: Vec<_> = (1..job.width().min(cap)).filter(|_| random.u8(..30) == 0).collect();
            let (mut assembly, mut pieces) = Assembly::cut(0, &job, cap, &cuts);
            random.shuffle(&mut pieces);
            while let Some(piece) = pieces.pop() {
                assert!(!assembly.is_complete());
                pieces.extend(assembly.add(&piece, read(&log, &piece)));
            }

            assert!(assembly.is_complete());
            assert_eq!(assembly.tally, read(&log, &Piece { index: 0, job, cap }));
        }
    }
}
