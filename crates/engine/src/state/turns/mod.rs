//! Giving a process its keys in turns, as `protocol/keyed.md` describes.
//!
//! Each turn is a tuple with a tree of its own, so tasks treat it as any tuple. A key has one under way at a time.

mod collections;
mod effects;
mod exclusions;
mod keyed;
mod keyed_state;
mod program;
mod retries;
mod windowed;

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use polybolt_core::value::{Tuples, write};
use polybolt_core::{
    Action, ChildCommand, ComponentId, RecordStatus, Sender, StreamId, TaskId, Time, TupleExclusion,
};
use slab::Slab;

pub use self::collections::Collections;
pub use self::exclusions::Exclusions;
pub use self::keyed_state::{KeyedState, Timer};
use self::program::KeyRun;
pub use self::program::{Program, returned_call};
pub use self::retries::Judge;
use self::retries::{Decision, Retries};
use super::encoding::Reader;
use super::head::HeadRow;
use super::pass::Workspace;
use super::rejection::Rejection;
use super::scope::Firing;
use crate::context::Context;
use crate::dataflow::{BatchId, Load, Order, Span, SpanQueue, Tag, TreeRoot};
use crate::failure::{FailureCause, FailureKind};

/// What may wait for the bolt's tasks, and what is queued in one go.
const QUEUED: Load = Load { tuples: 8192, bytes: 2 << 20 };
const SPAN: Load = Load { tuples: 1024, bytes: 256 << 10 };
/// The most keys that are worked on at once, those that wait for a retry included.
const MAX_KEYS: usize = 65_536;

/// What a process has said of its turns. Each is given by its index among those under way, if it is one.
#[derive(Debug)]
pub enum Answer {
    Results(Tuples, Vec<Option<u32>>),
    Fetch(Vec<u8>, Option<u32>),
}

/// An answer that waits for its batch.
#[derive(Debug)]
pub struct Answers {
    pub bolt: ComponentId,
    pub task: TaskId,
    pub batch: BatchId,
    pub answer: Answer,
}

impl Answers {
    /// Lets a process go on whose turn no longer counts.
    pub fn dismiss(self, cx: &mut Context) {
        if let Answer::Fetch(..) = self.answer {
            cx.actions.push(Action::Send(
                self.task,
                ChildCommand::Entries(collections::NO_ENTRIES.to_vec()),
            ));
        }
    }
}

/// A key that is being worked on.
#[derive(Debug)]
struct Slot {
    number: usize,
    head: HeadRow,
    firing: Firing,
    run: KeyRun,
    /// The calls of the turn under way.
    calls: usize,
    /// Why that turn is to fail, whatever its result.
    spoiled: Option<Rejection>,
    retries: Option<Box<Retries>>,
}

#[derive(Debug)]
pub struct Turns {
    bolt: ComponentId,
    batch: BatchId,
    slots: Slab<Slot>,
    /// The keys that are ready for their next turns, and those that wait for a retry.
    ready: VecDeque<usize>,
    waiting: BTreeSet<(Time, usize)>,
    failed: Vec<(usize, Rc<FailureCause>)>,
    last_failure: Option<Rc<FailureCause>>,
    exclusions: Exclusions,
}

impl Turns {
    pub fn new(bolt: ComponentId, batch: BatchId, exclusions: Exclusions) -> Self {
        let (slots, ready, waiting, failed) = Default::default();
        Self { bolt, batch, slots, ready, waiting, failed, last_failure: None, exclusions }
    }

    pub fn is_idle(&self) -> bool {
        self.slots.is_empty()
    }

    /// Whether a key waits for a retry.
    pub fn is_retrying(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn status(&self) -> RecordStatus {
        match self.last_failure.as_ref().filter(|_| self.is_retrying()) {
            Some(cause) => RecordStatus::Retrying(self.bolt, cause.error.clone()),
            None => RecordStatus::Queued(self.bolt),
        }
    }

    /// Notes that a turn has failed.
    pub fn failed(&mut self, index: u32, cause: &Rc<FailureCause>) {
        self.failed.push((index as usize, Rc::clone(cause)));
    }

    /// Notes that a turn was acked, and so has no result.
    pub fn acked(&mut self, cx: &Context, index: u32) {
        let why = Rejection::Protocol("it acked a turn, and gave no result");
        self.failed(index, &self.cause(cx.plan.component(self.bolt).first_task, &why));
    }

    /// Takes the answers and failures so far, and queues turns. Returns whether it has room for more at once.
    pub(super) fn advance(
        &mut self,
        cx: &mut Context,
        program: &Program,
        workspace: &mut Workspace<'_>,
        judge: &mut Judge<'_>,
        next: &mut usize,
    ) -> bool {
        let is_own = |it: &mut Answers| (it.bolt, it.batch) == (self.bolt, self.batch);
        for answers in Vec::from_iter(cx.answers.extract_if(.., is_own)) {
            self.take(cx, program, workspace, judge, answers);
        }
        for (index, cause) in std::mem::take(&mut self.failed) {
            self.judge(cx, program, workspace, judge, index, cause);
        }
        while let Some(&(_, index)) =
            self.waiting.first().filter(|it| cx.halt.is_none() && cx.due(it.0))
        {
            self.waiting.pop_first();
            self.ready.push_back(index);
        }
        let queued =
            |cx: &Context| cx.router.inbox(self.bolt).queue(self.batch, None).map(SpanQueue::load);
        let mut room = QUEUED.minus(queued(cx).unwrap_or_default());
        for _ in 0..QUEUED.tuples / SPAN.tuples {
            let has_more = !self.ready.is_empty()
                || *next < workspace.arrivals.keys() && self.slots.len() < MAX_KEYS;
            if !has_more || room.tuples == 0 {
                return false;
            }
            room = room.minus(self.queue(cx, program, workspace, next));
        }
        true
    }

    fn take(
        &mut self,
        cx: &mut Context,
        program: &Program,
        workspace: &mut Workspace<'_>,
        judge: &mut Judge<'_>,
        answers: Answers,
    ) {
        match &answers.answer {
            Answer::Results(results, indexes) => {
                for (result, index) in results.iter().zip(indexes) {
                    let Some(index) =
                        index.map(|it| it as usize).filter(|&it| self.slots.contains(it))
                    else {
                        continue;
                    };
                    match self.finish_turn(cx, program, workspace, judge, index, result) {
                        Ok(()) => {}
                        Err(Rejection::Overtaken(calls)) => {
                            let slot = &mut self.slots[index];
                            slot.run.undo(&mut workspace.scope(slot.number, &mut slot.firing));
                            slot.retries.get_or_insert_default().most = calls;
                            self.ready.push_front(index);
                        }
                        Err(why) => {
                            cx.totals[self.bolt.0].failed += 1;
                            self.failed.push((index, self.cause(answers.task, &why)));
                        }
                    }
                }
            }
            Answer::Fetch(request, index) => {
                let index = index
                    .map(|it| it as usize)
                    .filter(|it| self.failed.iter().all(|(failed, _)| failed != it));
                let Some(slot) = index.and_then(|index| self.slots.get_mut(index)) else {
                    return answers.dismiss(cx);
                };
                match slot.run.fetch(&mut workspace.scope(slot.number, &mut slot.firing), request) {
                    Ok(entries) => {
                        cx.actions.push(Action::Send(answers.task, ChildCommand::Entries(entries)))
                    }
                    Err(why) => {
                        slot.spoiled.get_or_insert(why);
                        answers.dismiss(cx);
                    }
                }
            }
        }
    }

    #[inline]
    fn finish_turn(
        &mut self,
        cx: &mut Context,
        program: &Program,
        workspace: &mut Workspace<'_>,
        judge: &mut Judge<'_>,
        index: usize,
        result: &[u8],
    ) -> Result<(), Rejection> {
        let (slot, mut result) = (&mut self.slots[index], Reader::new(result));
        slot.spoiled.take().map_or(Ok(()), Err)?;
        let (_, value) = (result.raw(), result.raw());
        let done = if result.len() > 0 { result.uint() as usize } else { slot.calls };
        if !(1..=slot.calls).contains(&done) {
            return Err(Rejection::Protocol("its `done` is not from 1 to the number of calls"));
        }
        let mut scope = workspace.scope(slot.number, &mut slot.firing);
        slot.run.finish(program, &mut scope, (value, done), result.list())?;
        // The task has counted the turn as one.
        let totals = &mut cx.totals[self.bolt.0];
        (totals.executed, totals.acked) =
            (totals.executed + done as u64 - 1, totals.acked + done as u64);
        judge.succeeded(cx, self.bolt, slot.number);
        slot.retries.iter_mut().for_each(|retries| retries.succeeded());
        self.ready.push_front(index);
        Ok(())
    }

    fn judge(
        &mut self,
        cx: &mut Context,
        program: &Program,
        workspace: &mut Workspace<'_>,
        judge: &mut Judge<'_>,
        index: usize,
        cause: Rc<FailureCause>,
    ) {
        let Some(slot) = self.slots.get_mut(index) else { return };
        let mut scope = workspace.scope(slot.number, &mut slot.firing);
        let cause = match slot.spoiled.take() {
            Some(why) => Rc::new(failure(self.bolt, cause.task, &why)),
            None => cause,
        };
        let (hash, mut letter) = slot.run.first_call(program, &mut scope);
        let what = slot.run.describe_first_call(&scope);
        slot.run.undo(&mut scope);
        let tuples = if slot.run.is_divisible(&scope) { slot.calls } else { 1 };
        if cause.kind.is_own()
            && tuples == 1
            && let Some(why) = self.exclusions.take_alike(hash)
        {
            scope.output.letters.push(letter.excluded_by(why));
            slot.run.skip_first_call(program, &mut scope);
            slot.retries = None;
            return self.ready.push_back(index);
        }
        match judge.judge(
            cx,
            slot.retries.get_or_insert_default(),
            &cause,
            (slot.number, tuples),
            &what,
        ) {
            Decision::RetryAt(time) if time <= cx.now => self.ready.push_back(index),
            Decision::RetryAt(time) => drop(self.waiting.insert((time, index))),
            Decision::GiveUp(attempts) => {
                let (receiver, error) = (cx.name(self.bolt).to_owned(), cause.error.clone());
                let exclusion =
                    TupleExclusion { component: receiver.clone(), receiver, hash, error, attempts };
                (letter.error, letter.attempts, letter.is_news) =
                    (exclusion.error.clone(), attempts, false);
                letter.exclusion = Some(exclusion);
                scope.output.letters.push(letter);
                slot.run.skip_first_call(program, &mut scope);
                self.ready.push_back(index);
            }
        }
        self.last_failure = Some(cause);
    }

    /// Queues one span of turns, and puts away the keys that have none left. Returns what it has queued.
    fn queue(
        &mut self,
        cx: &mut Context,
        program: &Program,
        workspace: &mut Workspace<'_>,
        next: &mut usize,
    ) -> Load {
        let sender = Sender {
            component: self.bolt,
            stream: StreamId(0),
            task: cx.plan.component(self.bolt).first_task,
        };
        let (mut turns, mut tags, mut turn) = (Tuples::default(), Vec::new(), Vec::new());
        for _ in 0..4 * SPAN.tuples {
            if tags.len() == SPAN.tuples || turns.size() >= SPAN.bytes {
                break;
            }
            let Some(index) =
                self.ready.pop_front().or_else(|| self.open(program, workspace, next))
            else {
                break;
            };
            if !self.write_turn(program, workspace, index, &mut turn) {
                let mut slot = self.slots.remove(index);
                turn.clear();
                let mut scope = workspace.scope(slot.number, &mut slot.firing);
                let due = slot.run.save(program, &mut scope, &mut turn);
                workspace.save(slot.number, &slot.head, &turn, due);
                continue;
            }
            let root = TreeRoot { spout: self.bolt, kind: TreeRoot::TURN, index: index as u32 };
            let tag = Tag::new(cx.ledger.register(root, self.batch, 0), Order::NONE);
            match self.slots[index].retries.as_ref().filter(|it| !it.hints.is_empty()) {
                Some(retries) => {
                    cx.ledger.add_hints(tag.tree, &retries.hints);
                    let mut span = Span::single(sender, self.batch, &turn, tag);
                    span.hint = retries.hints.at(self.bolt);
                    cx.router.inbox_mut(self.bolt).queue_mut(self.batch, None).push(span);
                }
                None => {
                    turns.push(&turn);
                    tags.push(tag);
                }
            }
        }
        let load = Load { tuples: tags.len(), bytes: turns.size() };
        if !tags.is_empty() {
            let span = Span::new(sender, self.batch, turns.into(), tags.into());
            cx.router.inbox_mut(self.bolt).queue_mut(self.batch, None).push(span);
        }
        load
    }

    /// Takes up the next key, if there is one and room for it.
    #[inline]
    fn open(
        &mut self,
        program: &Program,
        workspace: &mut Workspace<'_>,
        next: &mut usize,
    ) -> Option<usize> {
        let (number, arrivals) = (*next, workspace.arrivals);
        if number == arrivals.keys() || self.slots.len() >= MAX_KEYS {
            return None;
        }
        *next += 1;
        workspace.warm(number);
        let (mut head, mut firing) = (HeadRow::default(), Firing::new(number));
        let mut scope = workspace.scope(number, &mut firing);
        head.load(&mut scope.rows);
        let run = KeyRun::open(program, &mut scope, arrivals.key(number).1, head.body());
        Some(self.slots.insert(Slot {
            number,
            head,
            firing,
            run,
            calls: 0,
            spoiled: None,
            retries: None,
        }))
    }

    /// Replaces `turn` with a key's next one, and returns whether it has one.
    #[inline]
    fn write_turn(
        &mut self,
        program: &Program,
        workspace: &mut Workspace<'_>,
        index: usize,
        turn: &mut Vec<u8>,
    ) -> bool {
        let slot = &mut self.slots[index];
        let mut scope = workspace.scope(slot.number, &mut slot.firing);
        // In a replay any call may be one that was given up, so each is looked at alone.
        let most = if self.exclusions.is_empty() {
            slot.retries.as_ref().map_or(usize::MAX, |it| it.most)
        } else {
            1
        };
        loop {
            turn.clear();
            write::list(turn, 3);
            turn.extend_from_slice(scope.rows.key);
            slot.calls = slot.run.write_turn(program, &mut scope, most, turn);
            if slot.calls == 0 || self.exclusions.is_empty() {
                return slot.calls > 0;
            }
            let (hash, letter) = slot.run.first_call(program, &mut scope);
            let Some(why) = self.exclusions.take(hash) else { return true };
            scope.output.letters.push(letter.excluded_by(why));
            slot.run.skip_first_call(program, &mut scope);
        }
    }

    fn cause(&self, task: TaskId, why: &Rejection) -> Rc<FailureCause> {
        Rc::new(failure(self.bolt, task, why))
    }
}

fn failure(bolt: ComponentId, task: TaskId, why: &Rejection) -> FailureCause {
    let kind = if let Rejection::TooLarge { .. } = why {
        FailureKind::Reject
    } else {
        FailureKind::Charge
    };
    FailureCause::new(bolt, task, why.to_string(), kind)
}
