//! Setbacks: a failed batch or a lost lead. Work that is now useless is dropped or runs out, and then the gates go back.

use std::rc::Rc;
use std::time::Duration;

use polybolt_core::{ComponentId, Level, LogCategory, TaskId, Time, Txid, counted};

use super::specs::{settings_of, shards_of};
use super::step::Step;
use super::{Batches, Standing, needs_gap, offer_gap};
use crate::component::ComponentState;
use crate::context::{Context, Halt};
use crate::failure::{FailureCause, FailureKind};
use crate::tracker::TreeRoot;

/// The earliest batch that has failed. It is replayed with all after it.
#[derive(Debug)]
pub struct Setback {
    txid: Txid,
    replay_at: Time,
}

impl Batches {
    /// Notes one failure, with the roots that it cut off: none if only untracked tuples failed.
    pub fn failed(&mut self, cx: &mut Context, cause: &Rc<FailureCause>, roots: &[TreeRoot]) {
        let in_bolt = cx.plan.component(cause.at).process().is_some();
        let in_whole =
            cx.aggregators.contains(&cause.at) || shards_of(&cx.plan, cause.at).is_some();
        let (mut records, mut is_stale) = (0, false);
        for root in roots.iter().filter(|_| !in_whole) {
            let mut flights = self.flights.iter_mut();
            let Some(flight) = flights.find(|flight| flight.batch.txid as u32 == root.kind) else {
                is_stale = true;
                continue;
            };
            let txid = flight.batch.txid;
            if let Some(settings) = settings_of(&cx.plan, root.spout)
                && (in_bolt || !flight.sealed)
            {
                flight.troubles.failures.push((root.index, Rc::clone(cause)));
                if cause.kind == FailureKind::Charge {
                    self.breakers[cause.at.0].failed((txid, root.index), settings.retry.breaker);
                }
                self.set_back(cx, txid);
                records += 1;
            }
        }
        if records == 0 && in_bolt {
            self.mishap(cx, Rc::clone(cause));
        } else if records == 0 && !is_stale && matches!(self.standing, Standing::Leading(_)) {
            let why = format!(
                "it refuses a tuple, and no record can be left out to cure that: {}",
                cause.error
            );
            cx.fail_run(Halt::Abort, cause.at, &why);
        }
    }

    /// Whatever a process had made of its batch has gone with it.
    pub(super) fn lose_process(&mut self, cx: &mut Context, at: ComponentId, task: TaskId) {
        let gate = cx.router.gate(at);
        let (txid, open) = (gate.txid, !gate.shut);
        if let Some(flight) = self.flight(txid).filter(|_| open) {
            let error = "its process ended".to_owned();
            let cause = Rc::new(FailureCause { at, task, error, kind: FailureKind::Bystander });
            flight.troubles.last.get_or_insert((cause, None));
            self.set_back(cx, txid);
        }
    }

    /// Whether the batch may still be committed as it is being worked on.
    pub(super) fn is_sound(&self, txid: Txid) -> bool {
        matches!(self.standing, Standing::Leading(_))
            && self.setback.as_ref().is_none_or(|setback| txid < setback.txid)
    }

    /// The last batch that is worth any work.
    pub(super) fn last_useful(&self) -> Txid {
        match (&self.standing, &self.setback) {
            (Standing::Leading(_), None) => Txid::MAX,
            (Standing::Leading(_), Some(setback)) => setback.txid,
            _ => 0,
        }
    }

    pub(super) fn drop_the_useless(&mut self, cx: &mut Context) {
        let leading = matches!(self.standing, Standing::Leading(_));
        if leading && self.setback.is_none() {
            return;
        }
        let last = self.last_useful();
        for id in (0..self.progress.len()).map(ComponentId) {
            // Aggregators and states could show nothing about records.
            let whole = cx.aggregators.contains(&id) || shards_of(&cx.plan, id).is_some();
            let runs_on = leading && !whole && self.flight(last).is_some();
            drop_from(cx, id, last + u64::from(runs_on));
        }
    }

    /// Takes the lead, or replays, once no task is still at work on what is given up. Returns whether it did.
    pub(super) fn recover(&mut self, cx: &mut Context, components: &mut [ComponentState]) -> bool {
        if matches!(self.standing, Standing::Elected(_)) {
            if self.step != Step::Processing || !self.is_still(cx, components, 0) {
                return false;
            }
            let standing = std::mem::replace(&mut self.standing, Standing::Standby);
            let Standing::Elected(recovery) = standing else { return false };
            for (index, component) in components.iter().enumerate() {
                let id = ComponentId(index);
                self.move_gate(cx, id, recovery.finished.txid + 1);
                if let (ComponentState::Bolt(bolt), Some(_)) = (component, shards_of(&cx.plan, id))
                {
                    bolt.forget(cx);
                }
            }
            self.take_the_lead(cx, recovery);
            return true;
        }
        let Some(Setback { txid, mut replay_at }) = self.setback else { return false };
        let is_oldest = self.flights.front().is_some_and(|flight| flight.batch.txid == txid);
        if is_oldest && self.step.awaits_outcome() {
            return false;
        }
        if is_oldest {
            self.step = Step::Processing;
        }
        // After a signal no retry starts.
        if cx.halt.is_some() {
            return self.abandon_from(cx, txid);
        }
        let all_sent = self.supplies.keys().all(|&spout| cx.router.gate(spout).txid > txid);
        if !all_sent || !self.is_still(cx, components, txid) {
            return false;
        }
        for flight in self.flights.iter_mut().filter(|flight| flight.batch.txid >= txid) {
            let wait = flight.judge(cx, &self.breakers).unwrap_or(Duration::ZERO);
            replay_at = replay_at.max(cx.now + wait);
        }
        self.setback = Some(Setback { txid, replay_at });
        // New code may be just what this batch needs.
        if is_oldest && needs_gap(components) {
            return offer_gap(components);
        }
        if cx.halt.is_none() && cx.due(replay_at) {
            self.replay(cx, txid);
        }
        self.setback.is_none() || cx.halt.is_some()
    }

    /// Leaves this batch and those after it to the next run. Returns whether there were any.
    pub(super) fn abandon_from(&mut self, cx: &mut Context, txid: Txid) -> bool {
        let kept = self.flights.iter().take_while(|flight| flight.batch.txid < txid).count();
        let mut abandoned = self.flights.split_off(kept);
        abandoned.iter_mut().for_each(|flight| flight.rewind(cx));
        if let Some(first) = abandoned.front() {
            let records = abandoned.iter().map(|flight| flight.cut.records as usize).sum();
            let text = format!(
                "leaves {} uncommitted, from batch {} on, for the next run to read",
                counted(records, "unfinished record"),
                first.batch.txid
            );
            self.log(cx, Level::Warn, LogCategory::Lifecycle, text);
        }
        !abandoned.is_empty()
    }

    fn replay(&mut self, cx: &mut Context, txid: Txid) {
        for flight in self.flights.iter_mut().filter(|flight| flight.batch.txid >= txid) {
            flight.batch.attempt = flight.batch.attempt.saturating_add(1);
            flight.rewind(cx);
        }
        for id in (0..self.progress.len()).map(ComponentId) {
            drop_from(cx, id, txid);
            if cx.router.gate(id).txid >= txid {
                self.move_gate(cx, id, txid);
            }
        }
        self.breakers.iter_mut().for_each(|breaker| breaker.replayed());
        self.setback = None;
    }

    /// Whether no bolt or sink has anything left of this batch and later ones.
    fn is_still(&self, cx: &mut Context, components: &mut [ComponentState], txid: Txid) -> bool {
        let mut still = true;
        for (id, component) in (0..).map(ComponentId).zip(components) {
            let gate = cx.router.gate(id);
            let (reached, waiting) = (gate.txid >= txid, gate.has_waiting(txid));
            still &= match component {
                ComponentState::Bolt(bolt) => !reached || bolt.settle(cx) && !waiting,
                ComponentState::Sink(sink) if txid == 0 => sink.is_idle(cx),
                ComponentState::Sink(sink) => {
                    !waiting && self.has_checked(id, sink, |other| other >= txid)
                }
                _ => true,
            };
        }
        still
    }

    /// Fails a bolt's batch at no record's charge.
    fn mishap(&mut self, cx: &mut Context, cause: Rc<FailureCause>) {
        let txid = cx.router.gate(cause.at).txid;
        if let Some(flight) = self.flight(txid) {
            flight.troubles.mishap.get_or_insert(cause);
            self.set_back(cx, txid);
        }
    }

    fn set_back(&mut self, cx: &Context, txid: Txid) {
        let setback = self.setback.get_or_insert(Setback { txid, replay_at: cx.now });
        setback.txid = setback.txid.min(txid);
    }
}

/// Drops what waits for a component, of this batch and later ones.
fn drop_from(cx: &mut Context, id: ComponentId, txid: Txid) {
    // A sink's queue holds the batch that is being committed, whatever its gate shows.
    let queued = match cx.plan.component(id).process() {
        Some(_) => cx.router.gate(id).txid >= txid,
        None => txid == 0,
    };
    let mut spans: Vec<_> = cx.router.gate_mut(id).take_from(txid).collect();
    if queued {
        spans.extend(cx.router.inbox_mut(id).take_all());
    }
    spans.iter().flat_map(|span| span.trees()).for_each(|&tree| cx.release(tree));
}
