//! Shares a scan's offsets out among its threads, so that all end at about the same time. Pure.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Job;
use super::pieces::{Assembly, Piece};

/// The rows that DuckDB stores together, by default.
pub(super) const ROW_GROUP: u64 = 122_880;
/// Below this, the part of a fetch that is read twice at each cut would cost more than the cut gains.
const LEAST_WIDTH: u64 = 25_000;
const TURNS_FOR_EACH_THREAD: u64 = 4;

/// What a worker takes at once.
pub(super) type Turn = Vec<Piece>;

/// Where jobs are cut.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cutting {
    /// Each that is wider, into equal pieces.
    Beyond(u64),
    /// Into turns of whole row groups. DuckDB writes a thread's last, partial row group again, with its neighbours.
    RowGroups,
}

impl Cutting {
    pub(super) const NEVER: Self = Self::Beyond(u64::MAX);

    pub(super) fn choose(most_records: u64, threads: usize, fills_table: bool) -> Self {
        match threads as u64 {
            ..=1 => Self::NEVER,
            threads if fills_table && most_records >= threads * ROW_GROUP => Self::RowGroups,
            threads => Self::Beyond(most_records.div_ceil(threads * TURNS_FOR_EACH_THREAD).max(LEAST_WIDTH)),
        }
    }

    pub(super) fn may_cut(self, width: u64) -> bool {
        !matches!(self, Self::Beyond(most) if width <= most)
    }

    /// An assembly for each job, and the turns, largest first so that none is left to run alone at the end.
    pub(super) fn apply(self, jobs: &[Job], cap: u64, threads: usize) -> (Vec<Assembly>, Vec<Turn>) {
        match self {
            Self::Beyond(width) => in_equal_pieces(jobs, cap, width),
            Self::RowGroups => in_row_groups(jobs, cap, threads as u64),
        }
    }
}

fn in_equal_pieces(jobs: &[Job], cap: u64, width: u64) -> (Vec<Assembly>, Vec<Turn>) {
    let cut = |(index, job): (usize, &Job)| {
        let head = job.width().min(cap);
        let count = head.div_ceil(width);
        let cuts = (1..count).map(|number| (u128::from(head) * u128::from(number) / u128::from(count)) as u64);
        Assembly::cut(index, job, cap, &cuts.collect::<Vec<_>>())
    };
    let (assemblies, mut pieces): (Vec<_>, Vec<Vec<_>>) = jobs.iter().enumerate().map(cut).unzip();
    // A job's pieces differ by one offset at most, and stay in the log's order.
    pieces.sort_by_key(|pieces| Reverse(pieces.first().map(Piece::most_records)));
    (assemblies, pieces.into_iter().flatten().map(|piece| vec![piece]).collect())
}

fn in_row_groups(jobs: &[Job], cap: u64, threads: u64) -> (Vec<Assembly>, Vec<Turn>) {
    let mut left = jobs.iter().map(|job| job.width().min(cap)).fold(0, u64::saturating_add);
    let (mut assemblies, mut turns, mut room) = (Vec::new(), Vec::<Turn>::new(), 0);
    for (index, job) in jobs.iter().enumerate() {
        let (head, mut taken, mut cuts, mut places) = (job.width().min(cap), 0, Vec::new(), Vec::new());
        while taken < head {
            if room == 0 {
                room = (left / (threads * TURNS_FOR_EACH_THREAD * ROW_GROUP)).max(1) * ROW_GROUP;
                turns.push(Turn::new());
            }
            let width = room.min(head - taken);
            (taken, room, left) = (taken + width, room - width, left.saturating_sub(width));
            cuts.extend((taken < head).then_some(taken));
            places.push(turns.len() - 1);
        }
        let (assembly, pieces) = Assembly::cut(index, job, cap, &cuts);
        pieces.into_iter().zip(places).for_each(|(piece, place)| turns[place].push(piece));
        assemblies.push(assembly);
    }
    (assemblies, turns)
}

/// All pieces, in the order in which threads of equal speed would come to them.
pub(super) fn in_likely_order(turns: &[Turn], threads: usize) -> Vec<&Piece> {
    let (mut free_at, mut starts) = (BinaryHeap::from(vec![Reverse(0u64); threads.max(1)]), Vec::new());
    for turn in turns {
        let Reverse(mut time) = free_at.pop().expect("there is a thread");
        for piece in turn {
            starts.push((time, piece));
            time = time.saturating_add(piece.most_records());
        }
        free_at.push(Reverse(time));
    }
    starts.sort_by_key(|(time, _)| *time);
    starts.into_iter().map(|(_, piece)| piece).collect()
}

#[cfg(test)]
mod tests {
    use kafka_import_base::PartitionId;

    use super::*;

    #[test]
    fn each_offset_is_in_one_piece_and_only_the_last_turn_ends_inside_a_row_group() {
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..500 {
            let job = |partition| {
                let (start, widest) = (random.i64(0..1000), 1 << random.u32(..24));
                let id = PartitionId { topic: "t".into(), topic_id: None, partition };
                Job { id, offsets: start..start + random.i64(0..widest) }
            };
            let jobs: Vec<_> = (0..20).map(job).collect();
            let (cap, threads) = (random.choice([u64::MAX, 300_000]).unwrap(), random.usize(2..9));
            for cutting in [Cutting::RowGroups, Cutting::Beyond(random.u64(LEAST_WIDTH..1_000_000))] {
                let (_, turns) = cutting.apply(&jobs, cap, threads);
                let mut pieces = in_likely_order(&turns, threads);
                pieces.sort_by_key(|piece| piece.job.offsets.start);
                for (index, job) in jobs.iter().enumerate() {
                    let own = pieces.iter().filter(|piece| piece.index == index);
                    let end = own.fold(job.offsets.start, |end, piece| {
                        assert_eq!(piece.job.offsets.start, end);
                        end + piece.most_records() as i64
                    });
                    assert_eq!(end, job.first(cap).offsets.end);
                }
                let is_whole =
                    |turn: &Turn| turn.iter().map(Piece::most_records).sum::<u64>().is_multiple_of(ROW_GROUP);
                assert!(cutting != Cutting::RowGroups || turns.iter().rev().skip(1).all(is_whole));
            }
        }
    }
}
