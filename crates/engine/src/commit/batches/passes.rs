//! Giving one batch to a bolt whose state the host keeps, and staging what that emits.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use polybolt_core::{ComponentId, DeadLetter, RecordStatus, Sender, Time};

use super::cursor::Cursor;
use super::flight::Flight;
use super::stage::Row;
use super::staging::{StageId, sender_of};
use super::stateful::Stateful;
use crate::context::{Context, Halt};
use crate::dataflow::{Address, Load, Span, Stamp, Tag, Target};
use crate::failure::{FailureCause, FailureKind};
use crate::input::{Supply, tuple_letter};
use crate::state::{Arrival, Exclusions, Judge, Output, Pass, Table};
use crate::time::Marks;

/// What is gathered before the engine turns to its other work.
const SLICE: Load = Load { tuples: 32_768, bytes: 8 << 20 };

#[derive(Debug)]
pub struct Passage {
    pub bolt: ComponentId,
    /// With the cursor over its tuples, once it has begun.
    pass: Option<(Pass, Cursor)>,
    /// It has had its slice of this step.
    resumes_at: Time,
    /// It has a dead letter with no place to go, so its batch must not be committed.
    is_stuck: bool,
    is_done: bool,
}

impl Passage {
    pub fn new(bolt: ComponentId) -> Self {
        Self { bolt, pass: None, resumes_at: Time(0), is_stuck: false, is_done: false }
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    pub fn is_retrying(&self) -> bool {
        self.is_stuck || self.pass.as_ref().is_some_and(|(pass, _)| pass.turns.is_retrying())
    }

    pub fn status(&self) -> Option<RecordStatus> {
        let status = self
            .pass
            .as_ref()
            .map_or(RecordStatus::Queued(self.bolt), |(pass, _)| pass.turns.status());
        (!self.is_done).then_some(status)
    }

    /// Notes that a turn has ended with no result: it has failed, or else was acked.
    pub fn turn_ended(&mut self, cx: &Context, index: u32, cause: Option<&Rc<FailureCause>>) {
        match (&mut self.pass, cause) {
            (Some((pass, _)), Some(cause)) => pass.turns.failed(index, cause),
            (Some((pass, _)), None) => pass.turns.acked(cx, index),
            (None, _) => {}
        }
    }

    /// Does what it can, and returns whether that may allow more.
    pub fn advance(
        &mut self,
        cx: &mut Context,
        flight: &mut Flight,
        stateful: &mut Stateful,
        table: &mut Table,
        supply: Supply,
    ) -> bool {
        let (bolt, txid, plan) = (self.bolt, flight.batch.txid, Arc::clone(&cx.plan));
        let Some(hosted) = stateful.hosted.as_mut().filter(|_| !self.is_done && !self.is_stuck)
        else {
            return false;
        };
        let has_answers = cx.answers.iter().any(|answers| answers.bolt == bolt);
        if !has_answers && !cx.due(self.resumes_at) || self.pass.is_none() && !table.admits(txid) {
            return false;
        }
        let (pass, cursor) = self.pass.get_or_insert_with(|| {
            let own = flight.cut.tuple_exclusions.iter().filter(|it| it.receiver == cx.name(bolt));
            let cursor = Cursor::open(flight.staging.get(StageId::Input(bolt)), 0);
            let (tuples, exclusions) = (cursor.rows_at_hand(), Exclusions::new(own));
            (Pass::new(hosted, bolt, flight.id, &flight.batch, tuples, exclusions), cursor)
        });
        let mut has_more = false;
        if !cursor.is_at_end() {
            let (stage, cut, mut late, mut taken) =
                (flight.staging.stage(StageId::Input(bolt)), &flight.cut, 0, 0);
            has_more = cursor.read(cx, stage, flight.id, SLICE, |row| {
                let Row { order, tuple, origin, .. } = row;
                let (stamp, partition) =
                    (row.stamp.unwrap_or(Stamp::at(0)), cut.partition_of(order.place()));
                let tuple = Arrival {
                    input: row.input as usize,
                    tuple,
                    origin,
                    stamp,
                    order,
                    partition,
                    txid,
                    index: 0,
                };
                taken += u64::from(!row.tuple.is_empty());
                late += u64::from(pass.add(hosted, table, tuple));
            });
            let totals = &mut cx.totals[bolt.0];
            let handled = if plan.component(bolt).process().is_some() { late } else { taken };
            (totals.late, totals.executed, totals.acked) =
                (totals.late + late, totals.executed + handled, totals.acked + handled);
        }
        if cursor.is_at_end() {
            if !pass.has_begun() {
                let marks = (
                    flight.marks.of_inputs(&plan, &flight.batch, bolt),
                    Marks::of_records(&plan, &flight.batch, bolt),
                );
                pass.begin(
                    hosted,
                    table,
                    &flight.batch,
                    marks,
                    plan.exactly_once.as_ref().map_or(0, |it| it.batch_size),
                );
            }
            let may_exclude = !flight.is_sealed(stateful.depth + 1);
            let (policy, spout) = (&mut stateful.policy, stateful.spout);
            has_more = pass.work(
                cx,
                hosted,
                table,
                &mut Judge { policy, spout, supply, txid, may_exclude, has_succeeded: false },
            );
        }
        let ended = pass.is_done().then(|| pass.end(hosted, table)).flatten();
        if let Some(error) = table.take_failure() {
            cx.fail_run(
                Halt::Abort,
                bolt,
                &format!("the local copy of its state cannot be read: {error}"),
            );
            self.is_stuck = true;
            return true;
        }
        let output = std::mem::take(&mut pass.output);
        stage_emits(cx, flight, bolt, &output);
        self.is_stuck = !stage_letters(cx, flight, bolt, stateful, output);
        if let Some((changes, mark)) = ended.filter(|_| !self.is_stuck) {
            flight.changes.extend((!changes.is_empty()).then(|| Arc::new(changes)));
            flight.marks.note(bolt, mark);
            (self.pass, self.is_done) = (None, true);
        } else if has_more {
            self.resumes_at = cx.now + Duration::from_micros(1);
            cx.due(self.resumes_at);
        }
        self.is_done || self.is_stuck
    }
}

fn stage_emits(cx: &mut Context, flight: &mut Flight, bolt: ComponentId, output: &Output) {
    cx.totals[bolt.0].emitted += output.len() as u64;
    let (task, mut emits) = (cx.plan.component(bolt).first_task, output.emits().peekable());
    while let Some(&((stream, ..), ..)) = emits.peek() {
        let run: Vec<_> = std::iter::from_fn(|| emits.next_if(|emit| emit.0.0 == stream)).collect();
        let sender = Sender { component: bolt, stream, task };
        for to in cx.router.subscribers(sender, Address::default()) {
            let stage =
                flight.staging.stage(StageId::Results { from: bolt, stream, to, direct: None });
            for &((_, order, stamp), tuple, origin) in &run {
                stage
                    .add(0, Row { order, attempt: 0, input: 0, stamp: Some(stamp), tuple, origin });
            }
        }
        if cx.router.tapped.contains(&(bolt, stream)) {
            let tuples = polybolt_core::value::Tuples::from_iter(run.iter().map(|emit| emit.1));
            cx.router.show(&Span::new(
                sender,
                flight.id,
                tuples.into(),
                vec![Tag::UNTRACKED; run.len()].into(),
            ));
        }
    }
}

/// Returns whether there is a place for them all.
fn stage_letters(
    cx: &mut Context,
    flight: &mut Flight,
    bolt: ComponentId,
    stateful: &Stateful,
    output: Output,
) -> bool {
    let plan = Arc::clone(&cx.plan);
    for letter in output.letters {
        let target =
            Target { sender: sender_of(&plan, bolt, letter.input as u32), to: bolt, direct: None };
        let sink = if letter.is_news {
            let name = format!(
                "a tuple of {} in batch {}",
                cx.name(target.sender.component),
                flight.batch.txid
            );
            let cause = FailureCause::new(
                bolt,
                plan.component(bolt).first_task,
                letter.error.clone(),
                FailureKind::Reject,
            );
            cx.note_error(bolt, None, &letter.error);
            cause.log_giving_up(cx, stateful.spout, &name, letter.attempts)
        } else {
            stateful.letter_sink(cx)
        };
        let Some(sink) = sink else { return false };
        let (component, error, attempts) = (cx.name(bolt), &*letter.error, letter.attempts);
        let why = DeadLetter {
            component,
            error,
            attempts,
            failed_at_ms: cx.now.epoch_ms(),
            raw: &[],
            receiver: None,
        };
        let origin = Some(&letter.origin[..]).filter(|origin| !origin.is_empty());
        let encoded = tuple_letter(&plan, target, (&letter.tuple, origin, Some(letter.stamp)), why);
        flight.staging.add_letter(sink, letter.order, 0, &encoded);
        letter.exclusion.into_iter().for_each(|exclusion| flight.exclude_tuple(exclusion));
    }
    true
}
