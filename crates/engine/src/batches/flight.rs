//! A batch from its cut to its last commit.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use polybolt_core::plan::{Pick, SourceSpec};
use polybolt_core::value::Tuples;
use polybolt_core::{
    Batch, ComponentId, DeadLetter, Exclusion, JournalEntry, Sender, Slice, StreamId, Time,
};

use super::cut::{Cut, Rank};
use super::stage::Stage;
use super::troubles::Troubles;
use crate::context::Context;
use crate::queue::{Load, Span};
use crate::source::{PIECE, route, with_numbers};
use crate::tracker::{Tree, TreeRoot};

/// The journal keeps this much of an excluded record's error.
const JOURNALLED_ERROR_BYTES: usize = 256;

#[derive(Debug)]
pub struct Flight {
    pub batch: Batch,
    pub cut: Cut,
    pub cut_at: Time,
    pub excluded: BTreeMap<Rank, Exclusion>,
    pub troubles: Troubles,
    /// Its commit may have begun, here or on another host, so its records can no longer change.
    pub sealed: bool,
    /// The attempt that the journal holds; 0 if none.
    pub journalled: u32,
    pub stages: BTreeMap<ComponentId, Stage>,
    /// The next record of each spout to send, once it has sent any.
    unsent: BTreeMap<ComponentId, Rank>,
}

impl Flight {
    pub fn new(cx: &Context, batch: Batch, cut: Cut) -> Self {
        let undecodable = cut.runs.iter().filter_map(|ranked| {
            let record = ranked.run.undecodable()?;
            let exclusion = Exclusion {
                range: ranked.extent,
                offset: record.origin.offset,
                component: cx.name(cut.extents[ranked.extent].spout).to_owned(),
                error: format!("it cannot be decoded: {}", record.error),
                attempts: 1,
            };
            Some((ranked.rank, exclusion))
        });
        Self {
            excluded: undecodable.collect(),
            batch,
            cut,
            cut_at: cx.now,
            troubles: Troubles::default(),
            sealed: false,
            journalled: 0,
            stages: BTreeMap::new(),
            unsent: BTreeMap::new(),
        }
    }

    pub fn entry(&self) -> JournalEntry {
        // Those that cannot be decoded too, since a replay may have a schema that this attempt lacked.
        let exclusions = self.excluded.values().map(|exclusion| Exclusion {
            error: polybolt_core::cut(&exclusion.error, JOURNALLED_ERROR_BYTES),
            ..exclusion.clone()
        });
        let (batch, extents) = (self.batch.clone(), self.cut.extents.clone());
        JournalEntry {
            batch,
            ranges: extents,
            exclusions: exclusions.collect(),
            ..JournalEntry::default()
        }
    }

    /// Starts the tree of what an aggregator's task or a state's shard emits. Those rank after the records.
    pub fn register_share(&self, cx: &mut Context, bolt: ComponentId, share: u32) -> Tree {
        cx.tracker.register(self.root(bolt, self.cut.records + share), 1)
    }

    /// Sends a spout's records as far as there is room, and returns whether all are sent.
    pub fn send(&mut self, cx: &mut Context, spout: ComponentId, settings: &SourceSpec) -> bool {
        let Range { start, end } = self.cut.ranks_of(spout);
        let mut rank = self.unsent.get(&spout).copied().unwrap_or(start);
        while rank < end {
            let room = cx.router.room(spout).min(PIECE);
            if self.excluded.contains_key(&rank) {
                rank += 1;
            } else if room.tuples > 0 {
                let slice = self.piece(rank, room);
                let count = slice.range.len() as Rank;
                self.route(cx, spout, rank, self.stamped(slice, &settings.picks));
                rank += count;
            } else {
                break;
            }
        }
        self.unsent.insert(spout, rank);
        rank == end
    }

    /// The dead letters of a spout's excluded records.
    pub fn letters(&self, cx: &Context, spout: ComponentId) -> Span {
        let letters = self.excluded.iter().filter_map(|(&rank, exclusion)| {
            let (extent, page, index) = self.cut.find(rank);
            let Exclusion { component, error, attempts, .. } = exclusion;
            let (raw, failed_at_ms) = (page.raw(index), cx.now.epoch_ms());
            let letter = DeadLetter {
                raw,
                component,
                error,
                attempts: *attempts,
                failed_at_ms,
                receiver: None,
            };
            (extent.spout == spout).then(|| letter.encode())
        });
        let letters: Tuples = letters.collect();
        let trees = std::iter::repeat_n(Tree::UNTRACKED, letters.len()).collect();
        Span::new(sender(cx, spout), letters.into(), trees)
    }

    /// Drops all that was made of its records.
    pub fn rewind(&mut self, cx: &mut Context) {
        self.unsent.clear();
        std::mem::take(&mut self.stages).into_values().for_each(|stage| stage.discard(cx));
    }

    /// The tuples from `rank` on that share a run, fit the room and are not excluded; at least one.
    fn piece(&self, rank: Rank, room: Load) -> Slice {
        let ranked = self.cut.run_of(rank);
        let mut slice = ranked.run.slice((rank - ranked.rank) as usize);
        let gap = self.excluded.range(rank..).next().map_or(Rank::MAX, |(&gap, _)| gap - rank);
        let fitting = slice.tuples.fitting(slice.range.clone(), room.bytes).max(1);
        slice.range.end = slice.range.start + fitting.min(room.tuples).min(gap as usize);
        slice
    }

    /// A batch's records share its time and its attempt.
    fn stamped(&self, slice: Slice, picks: &[Pick]) -> Slice {
        let number = |field| match picks.get(field) {
            Some(Pick::Attempt) => Some(self.batch.attempt.into()),
            Some(Pick::ReceivedAt) => Some(self.batch.time_ms.unsigned_abs()),
            _ => None,
        };
        if (0..picks.len()).all(|field| number(field).is_none()) {
            return slice;
        }
        slice.iter().map(|tuple| with_numbers(tuple, number)).collect::<Tuples>().into()
    }

    fn route(&self, cx: &mut Context, spout: ComponentId, first: Rank, slice: Slice) {
        let (sender, ranks) = (sender(cx, spout), first..first + slice.range.len() as Rank);
        let copies = cx.router.copies(sender);
        let register = |rank| cx.tracker.register(self.root(spout, rank), copies.max(1));
        let trees: Rc<[Tree]> = ranks.clone().map(register).collect();
        let (_, page, start) = self.cut.find(first);
        for (index, &tree) in (start..).zip(trees.iter()) {
            let Some(carried) = page.carried(index) else { break };
            cx.tracker.set_origin(tree, Some(carried));
        }
        for (rank, hints) in self.troubles.hints(ranks) {
            cx.tracker.set_hints(trees[(rank - first) as usize], hints.clone());
        }
        route(cx, &Span::new(sender, slice, trees), copies);
    }

    fn root(&self, spout: ComponentId, rank: Rank) -> TreeRoot {
        TreeRoot { spout, kind: self.batch.txid as u32, index: rank }
    }
}

fn sender(cx: &Context, spout: ComponentId) -> Sender {
    Sender { component: spout, stream: StreamId(0), task: cx.plan.component(spout).first_task }
}
