//! Giving one batch to an aggregator or a state: a share for each task or shard.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use polybolt_core::{
    Batch, Carried, ComponentId, LastWritten, RecordStatus, TaskId, TupleExclusion,
};

use super::cursor::Cursor;
use super::flight::letter_of;
use super::share::{Attempt, Circumstances, Share};
use super::staging::{Pieces, StageId, Staging, sender_of};
use super::stateful::Stateful;
use crate::context::Context;
use crate::dataflow::{
    BatchId, Copies, FIRST_SHARE_PLACE, Order, Place, Stamp, Tag, Target, Tree, TreeRoot,
};
use crate::failure::{FailureCause, FailureKind};
use crate::input::{PIECE, tuple_hash};
use crate::keys::owner;
use crate::task::BoltState;

/// The share that a task is being sent. It holds the share's tree open.
#[derive(Debug)]
struct Sending {
    share: u32,
    tree: Tree,
    task: TaskId,
    cursor: Cursor,
    /// The index of the cursor's next row, and the rows to send.
    row: usize,
    wanted: Range<usize>,
    is_part: bool,
}

/// The parts of a batch that its shares are made of.
#[derive(Debug)]
pub struct Material<'a> {
    pub batch: &'a Batch,
    pub staging: &'a mut Staging,
    pub exclusions: &'a [TupleExclusion],
    pub last_written: &'a LastWritten,
}

#[derive(Debug)]
pub struct Shares {
    pub bolt: ComponentId,
    id: BatchId,
    shares: Vec<Share>,
    /// The shares that are neither done nor begun.
    waiting: VecDeque<u32>,
    sending: Vec<Sending>,
}

impl Shares {
    pub fn new(bolt: ComponentId, id: BatchId, count: u32) -> Self {
        let shares = (0..count).map(|_| Share::default()).collect();
        Self { bolt, id, shares, waiting: (0..count).collect(), sending: Vec::new() }
    }

    pub fn is_done(&self) -> bool {
        self.waiting.is_empty() && !self.is_under_way()
    }

    /// Whether a task has any of it.
    pub fn is_under_way(&self) -> bool {
        self.shares.iter().any(|share| share.attempt.is_some())
    }

    /// Whether a share has failed and is not done.
    pub fn is_retrying(&self) -> bool {
        self.shares.iter().any(|share| !share.is_done && share.last_failure.is_some())
    }

    /// The shares that had tuples.
    pub fn written(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.shares).filter(|(_, share)| share.rows > 0).map(|(number, _)| number)
    }

    pub fn status(&self, bolt: &BoltState, lanes: usize) -> Option<RecordStatus> {
        let (number, share) = (0..).zip(&self.shares).find(|(_, share)| !share.is_done)?;
        Some(match (&share.last_failure, share.attempt) {
            (Some(cause), _) => RecordStatus::Retrying(cause.at, cause.error.clone()),
            (None, Some(_)) => RecordStatus::Held(self.bolt, bolt.task(owner(number, lanes))),
            (None, None) => RecordStatus::Queued(self.bolt),
        })
    }

    /// Begins the shares that are due, and sends what the tasks have room for. Returns whether it did
    /// anything.
    pub fn advance(
        &mut self,
        cx: &mut Context,
        bolt: &mut BoltState,
        stateful: &Stateful,
        material: &mut Material<'_>,
    ) -> bool {
        let (lanes, mut moved) = (cx.router.inbox(self.bolt).lanes(), false);
        for mut sending in std::mem::take(&mut self.sending) {
            let lane = owner(sending.share, lanes);
            if self.send(cx, bolt, stateful, material, &mut sending, lane, &mut moved) {
                self.sending.push(sending);
            }
        }
        let may_begin = !bolt.is_using_gap();
        for _ in (0..self.waiting.len()).filter(|_| may_begin) {
            let Some(number) = self.waiting.pop_front() else { break };
            let lane = owner(number, lanes);
            let is_free = bolt.is_ready(lane)
                && cx.router.inbox(self.bolt).queue(self.id, Some(lane)).is_none()
                && !self.sending.iter().any(|it| owner(it.share, lanes) == lane);
            if !is_free || !cx.due(self.shares[number as usize].next().0) {
                self.waiting.push_back(number);
                continue;
            }
            let mut sending = self.begin(cx, bolt, stateful, material, number, lane);
            moved = true;
            if self.send(cx, bolt, stateful, material, &mut sending, lane, &mut moved) {
                self.sending.push(sending);
            }
        }
        moved
    }

    pub fn finished(
        &mut self,
        cx: &mut Context,
        stateful: &mut Stateful,
        batch: &Batch,
        number: u32,
    ) {
        let share = &mut self.shares[number as usize];
        share.succeeded(cx, stateful, self.bolt, batch.txid);
        if !share.is_done {
            self.waiting.push_back(number);
        }
    }

    /// Returns a tuple to leave out, if one is found.
    pub fn failed(
        &mut self,
        cx: &mut Context,
        stateful: &mut Stateful,
        cause: &Rc<FailureCause>,
        circumstances: Circumstances<'_>,
        number: u32,
    ) -> Option<TupleExclusion> {
        for sending in self.sending.extract_if(.., |sending| sending.share == number) {
            cx.ledger.release(sending.tree);
        }
        self.waiting.push_back(number);
        self.shares[number as usize].failed(cx, stateful, cause, circumstances)
    }

    /// Fails the share that a process was being sent when it ended, even if it had no tuple yet.
    pub fn process_ended(&self, cx: &mut Context, task: TaskId) {
        for sending in self.sending.iter().filter(|sending| sending.task == task) {
            let error = "its task ended".to_owned();
            cx.fail_attempts(
                &[sending.tree],
                FailureCause::new(self.bolt, task, error, FailureKind::Bystander),
            );
        }
    }

    pub fn abandon(self, cx: &mut Context) {
        for attempt in self.shares.iter().filter_map(|share| share.attempt) {
            cx.void(attempt.tree);
        }
        cx.release(self.bolt, self.sending.iter().map(|sending| sending.tree));
    }

    fn begin(
        &mut self,
        cx: &mut Context,
        bolt: &mut BoltState,
        stateful: &Stateful,
        material: &Material<'_>,
        number: u32,
        lane: usize,
    ) -> Sending {
        let share = &mut self.shares[number as usize];
        let tree = cx.ledger.register(
            TreeRoot { spout: self.bolt, kind: TreeRoot::SHARE, index: number },
            self.id,
            0,
        );
        cx.ledger.set_stamp(tree, Some(Stamp::at(material.batch.watermark_ms)));
        let part = share.next().1;
        if let Some(tally) = cx.tallies.get_mut(self.id).filter(|_| part.is_some()) {
            tally.voids.insert(cx.ledger.attempt(tree));
        }
        let stored =
            material.last_written.get(cx.name(self.bolt)).and_then(|it| it.get(number as usize));
        let attempt = material.batch.attempt.saturating_add(share.tries);
        let batch =
            Batch { attempt, last_written: stored.copied().unwrap_or(0), ..material.batch.clone() };
        bolt.begin(cx, lane, self.id, batch, stateful.shards.map(|_| number));
        share.tries += 1;
        share.attempt = Some(Attempt { tree, tuples: 0, hash: 0, place: 0 });
        let cursor = Cursor::open(material.staging.get(StageId::Input(self.bolt)), number);
        let (is_part, wanted) = (part.is_some(), part.unwrap_or(0..usize::MAX));
        Sending { share: number, tree, task: bolt.task(lane), cursor, row: 0, wanted, is_part }
    }

    /// Queues the next tuples once the last have been sent, and at last the `complete`. Returns whether
    /// any of that is left.
    #[allow(clippy::too_many_arguments, reason = "each is borrowed from another owner")]
    fn send(
        &mut self,
        cx: &mut Context,
        bolt: &mut BoltState,
        stateful: &Stateful,
        material: &mut Material<'_>,
        sending: &mut Sending,
        lane: usize,
        moved: &mut bool,
    ) -> bool {
        while cx.router.inbox(self.bolt).queue(self.id, Some(lane)).is_none() {
            if sending.cursor.is_at_end() || sending.row >= sending.wanted.end {
                let place =
                    FIRST_SHARE_PLACE | (self.bolt.0 as Place) << 32 | Place::from(sending.share);
                bolt.complete(cx, lane, Tag::new(sending.tree, Order::at(place)));
                *moved = true;
                return false;
            }
            if !self.queue_piece(cx, stateful, material, sending, lane) {
                break;
            }
            *moved = true;
        }
        true
    }

    /// Returns whether the cursor has moved.
    fn queue_piece(
        &mut self,
        cx: &mut Context,
        stateful: &Stateful,
        material: &mut Material<'_>,
        sending: &mut Sending,
        lane: usize,
    ) -> bool {
        let (plan, now, to) = (Arc::clone(&cx.plan), cx.now, self.bolt);
        let Sending { tree, cursor, row: index, wanted, is_part, .. } = sending;
        let share = &mut self.shares[sending.share as usize];
        let Some(attempt) = &mut share.attempt else { return false };
        let name = &plan.component(to).name;
        let own = material.exclusions.iter().filter(|it| it.receiver == *name);
        let exclusions: BTreeMap<_, _> = own.map(|it| (it.hash, it)).collect();
        let (mut pieces, mut origins, mut letters) = (Pieces::default(), Vec::new(), Vec::new());
        let stage = material.staging.stage(StageId::Input(to));
        let has_moved = cursor.read(cx, stage, self.id, PIECE, |row| {
            *index += 1;
            if !wanted.contains(&(*index - 1)) {
                return;
            }
            if wanted.len() == 1 || !exclusions.is_empty() {
                let sender = sender_of(&plan, to, row.input);
                attempt.hash = tuple_hash(&plan, sender, row.tuple);
                if let Some(why) = exclusions.get(&attempt.hash) {
                    let target = Target { sender, to, direct: None };
                    return letters.extend(
                        (!*is_part).then(|| (row.order, letter_of(&plan, now, target, row, why))),
                    );
                }
            }
            (attempt.tuples, attempt.place) = (attempt.tuples + 1, row.order.place());
            origins.push(((!row.origin.is_empty()).then(|| Carried::from(row.origin)), row.stamp));
            pieces.push(row, Tag::new(*tree, row.order));
        });
        share.rows = share.rows.max(*index);
        // What it emits at its end has the time of its latest tuple.
        let latest = origins
            .iter()
            .filter_map(|it| it.1)
            .chain(cx.ledger.stamp(*tree))
            .map(|it| it.time)
            .max();
        cx.ledger.set_stamp(*tree, latest.map(Stamp::at));
        for (tag, own) in pieces.tags_mut().zip(origins) {
            match own {
                (None, None) => cx.ledger.hold(*tree, Copies::RUNNING),
                (origin, stamp) => {
                    *tag = Tag::new(cx.ledger.branch(*tree, to, origin, stamp), tag.order())
                }
            }
        }
        for span in pieces.into_spans(&plan, to, self.id) {
            cx.router.inbox_mut(to).queue_mut(self.id, Some(lane)).push(span);
        }
        for (order, letter) in letters {
            let Some(sink) = stateful.letter_sink(cx) else { break };
            material.staging.add_letter(sink, order, cx.ledger.attempt(*tree), &letter);
        }
        has_moved
    }
}
