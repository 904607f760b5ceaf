//! Compares what a case expects with what the subject sent, however it grouped that into reports.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::data::{abbreviate, same};
use super::state::{EmittedTuple, FailedInputs, LogEntry, Observed, SubjectState};
use super::turns::TurnResult;

/// Emits, acks, results and fails that are not listed must not happen; the rest is checked only if given.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expectation {
    pub emits: Vec<EmittedTuple>,
    pub acks: BTreeSet<u64>,
    /// Pairs of an id and a count: that input emits the numbers from 0 up to the count.
    counts: Vec<(u64, u64)>,
    /// Each of these inputs emits `enter` and then `leave`.
    spans: Vec<u64>,
    /// The emits are any batches of at most this size.
    batches_up_to: Option<usize>,
    /// Only emits with the same anchors keep their order.
    any_order: bool,
    /// Bounds on the peak number of spans that are open at once.
    overlap: Option<(usize, usize)>,
    /// In each list, an id's emits all come before those of the next.
    in_turn: Vec<Vec<u64>>,
    fails: Vec<FailedInputs>,
    results: Vec<TurnResult>,
    logs: Vec<LogEntry>,
    handled: Option<u64>,
    reports_at_least: usize,
    busy_us_at_least: f64,
    extend_ms: Option<f64>,
    metrics: BTreeMap<String, Vec<f64>>,
    pub fatal: Option<String>,
    pub pid_file: bool,
}

impl Expectation {
    pub fn of_echoes(first: u64, values: &[Value]) -> Self {
        let emits =
            (first..).zip(values).map(|(id, value)| EmittedTuple::anchored(value.clone(), id));
        Self {
            emits: emits.collect(),
            acks: (first..).take(values.len()).collect(),
            ..Self::default()
        }
    }

    /// `emits`, plus those that `counts` and `spans` stand for.
    fn all_emits(&self) -> Vec<EmittedTuple> {
        let counts = self.counts.iter().flat_map(|&(id, count)| {
            (0..count).map(move |number| EmittedTuple::anchored(number.into(), id))
        });
        let spans = self
            .spans
            .iter()
            .flat_map(|&id| ["enter", "leave"].map(|word| EmittedTuple::anchored(word.into(), id)));
        counts.chain(spans).chain(self.emits.iter().cloned()).collect()
    }

    /// Describes something that has yet to arrive. With `progress`, `read` and `handled` must catch up too.
    /// Returns `None` as soon as enough has arrived to pass or fail.
    pub fn awaited(&self, state: &SubjectState, progress: bool) -> Option<String> {
        let observed = &state.observed;
        let expected = finished(&self.acks, &self.fails) + self.results.len();
        let got = finished(&observed.acks, &observed.fails) + observed.results.len();
        let expected_emits = self.emits.len()
            + 2 * self.spans.len()
            + self.counts.iter().map(|&(_, count)| count as usize).sum::<usize>();
        let sent = state.inputs.len() as u64;
        let handled = self.handled.unwrap_or(sent);
        if got > expected
            || self.batches_up_to.is_none() && observed.emits.len() > expected_emits
            || observed.fatal.is_some()
        {
            None
        } else if got < expected && !state.turns.is_empty() {
            state.turns.keys().next().map(|id| format!("the result or the failure of turn {id}"))
        } else if got < expected {
            let ids = self.acks.iter().chain(self.fails.iter().flat_map(|fail| &fail.ids));
            let mut open = ids.filter(|id| {
                !observed.acks.contains(id)
                    && !observed.fails.iter().any(|fail| fail.ids.contains(id))
            });
            open.next().map(|id| {
                format!("the {} of {id}", if self.acks.contains(id) { "ack" } else { "fail" })
            })
        } else if let Some(emit) = self.next_emit(observed, expected_emits) {
            Some(format!("the emit {emit}"))
        } else if self.fatal.is_some() {
            Some("`fatal`".into())
        } else if progress && state.read < sent {
            Some(format!("`read` to reach {sent}; a bolt reports before it waits for input"))
        } else if progress && state.handled < handled {
            Some(format!("`handled` to reach {handled}; a bolt reports before it waits for input"))
        } else if !state.heartbeats.is_empty() {
            Some("the `sync` that answers a heartbeat".into())
        } else {
            let log = self
                .logs
                .iter()
                .find(|log| !observed.logs.iter().any(|seen| seen.text.contains(&log.text)));
            log.map(|log| format!("the log line {:?}", log.text))
        }
    }

    /// The next expected emit. Once one of its anchors is acked it is too late, so it is not waited for.
    fn next_emit(&self, observed: &Observed, expected_emits: usize) -> Option<EmittedTuple> {
        let next = (observed.emits.len() < expected_emits)
            .then(|| self.all_emits().swap_remove(observed.emits.len()));
        next.filter(|emit| emit.anchors.is_disjoint(&observed.acks))
    }

    /// Checks what was observed since the last expectation, and clears it.
    pub fn check(&self, state: &mut SubjectState, framed: bool) -> Result<(), String> {
        let observed = std::mem::take(&mut state.observed);
        match (&observed.fatal, &self.fatal) {
            (Some(seen), Some(text)) if seen.contains(text) => {}
            (Some(seen), _) => {
                return Err(format!("the subject reported the fatal error {:?}", abbreviate(seen)));
            }
            (None, _) => {}
        }
        self.check_fails(&observed, framed)?;
        // An extra emit ends the wait early, so a missing ack may still be on its way. Report the emit instead.
        let has_extra =
            self.batches_up_to.is_none() && observed.emits.len() > self.all_emits().len();
        if has_extra && observed.acks.is_subset(&self.acks) {
            self.check_emits(&observed)?;
        }
        if let Some(id) = observed.acks.symmetric_difference(&self.acks).next() {
            let verb = if self.acks.contains(id) { "did not ack" } else { "should not have acked" };
            return Err(format!("the subject {verb} {id}"));
        }
        match self.batches_up_to {
            Some(size) => check_batches(&observed, size, state)?,
            None => self.check_emits(&observed)?,
        }
        self.check_results(&observed)?;
        self.check_concurrency(&observed.emits)?;
        self.check_logs_and_metrics(&observed, state, framed)
    }

    fn check_fails(&self, observed: &Observed, framed: bool) -> Result<(), String> {
        for seen in &observed.fails {
            let ids = Vec::from_iter(&seen.ids);
            let Some(expected) =
                self.fails.iter().find(|expected| !expected.ids.is_disjoint(&seen.ids))
            else {
                return Err(format!(
                    "the subject should not have failed {ids:?}: {}",
                    abbreviate(&seen.error)
                ));
            };
            if framed && seen.ids != expected.ids {
                return Err(format!(
                    "the subject failed {ids:?} in one entry, where {:?} failed together",
                    Vec::from_iter(&expected.ids)
                ));
            }
            if !seen.error.contains(&expected.error) {
                return Err(format!(
                    "the error of {ids:?} should contain {:?}, but is {:?}",
                    expected.error,
                    abbreviate(&seen.error)
                ));
            }
            if seen.reject != expected.reject {
                return Err(format!(
                    "the failure of {ids:?} should have `reject` {}",
                    expected.reject
                ));
            }
            if seen.transient != expected.transient {
                return Err(format!(
                    "the failure of {ids:?} should have `transient` {}",
                    expected.transient
                ));
            }
            if let Some(call) = expected.call.filter(|_| seen.call != expected.call) {
                return Err(format!("the failure of {ids:?} should have `call` {call}"));
            }
            if seen.retry_after_ms != expected.retry_after_ms {
                let wanted =
                    expected.retry_after_ms.map_or("no".into(), |ms| format!("{ms} as its"));
                return Err(format!(
                    "the failure of {ids:?} should have {wanted} `retry_after_ms`"
                ));
            }
        }
        Ok(())
    }

    fn check_results(&self, observed: &Observed) -> Result<(), String> {
        let expected = Vec::from_iter(self.results.iter().map(|result| result.id));
        let seen = Vec::from_iter(observed.results.iter().map(|(id, _)| *id));
        if seen != expected {
            return Err(format!(
                "the subject gave results for the turns {seen:?}, not {expected:?}"
            ));
        }
        self.results
            .iter()
            .zip(&observed.results)
            .try_for_each(|(result, (_, turn))| result.check(turn))
    }

    fn check_emits(&self, observed: &Observed) -> Result<(), String> {
        let mut expected = self.all_emits();
        let mut seen: Vec<_> = observed.emits.iter().collect();
        if self.any_order {
            expected.sort_by(|one, other| one.anchors.cmp(&other.anchors));
            seen.sort_by_key(|emit| &emit.anchors);
        }
        for (expected, seen) in expected.iter().zip(&seen) {
            let route = |emit: &'_ EmittedTuple| {
                (emit.stream.clone(), emit.anchors.clone(), emit.task, emit.tracked)
            };
            if !same(&expected.value, &seen.value) || route(expected) != route(seen) {
                return Err(format!("expected the emit {expected}\nbut got the emit  {seen}"));
            }
        }
        match (expected.get(seen.len()), seen.get(expected.len())) {
            (Some(missing), _) => Err(format!("the subject did not emit {missing}")),
            (_, Some(extra)) => Err(format!("the subject should not have emitted {extra}")),
            _ => Ok(()),
        }
    }

    fn check_concurrency(&self, emits: &[EmittedTuple]) -> Result<(), String> {
        for ids in &self.in_turn {
            let turns =
                emits.iter().filter_map(|emit| ids.iter().position(|id| emit.anchors.contains(id)));
            if !turns.is_sorted() {
                return Err(format!(
                    "the handlers of {ids:?} should have run one at a time, in that order"
                ));
            }
        }
        let Some((least, most)) = self.overlap else { return Ok(()) };
        let (mut open, mut peak) = (0usize, 0);
        for emit in emits {
            open = (open + usize::from(emit.value == "enter"))
                .saturating_sub(usize::from(emit.value == "leave"));
            peak = peak.max(open);
        }
        if (least..=most).contains(&peak) {
            return Ok(());
        }
        Err(format!(
            "going by the order of the emits, {peak} handlers ran at once; it should be from {least} to {most}"
        ))
    }

    fn check_logs_and_metrics(
        &self,
        observed: &Observed,
        state: &SubjectState,
        framed: bool,
    ) -> Result<(), String> {
        let is_logged = |log: &&LogEntry| {
            observed
                .logs
                .iter()
                .any(|seen| seen.level == log.level && seen.text.contains(&log.text))
        };
        if let Some(LogEntry { level, text }) = self.logs.iter().find(|log| !is_logged(log)) {
            return Err(format!("the subject did not log {text:?} at the level {level}"));
        }
        if let Some(handled) = self.handled.filter(|&handled| framed && handled != state.handled) {
            return Err(format!(
                "the subject's `handled` is {}, but the handler of {handled} has not run",
                state.handled
            ));
        }
        if observed.reports_with_acks < self.reports_at_least {
            return Err("the subject kept all its acks until the end of a long frame".into());
        }
        if observed.busy_us < self.busy_us_at_least {
            return Err(format!(
                "the subject's `busy_us` came to {}, under {}",
                observed.busy_us, self.busy_us_at_least
            ));
        }
        if let Some(expected) = self.extend_ms.filter(|_| observed.extend_ms != self.extend_ms) {
            return Err(format!("the subject did not report an `extend_ms` of {expected}"));
        }
        match self
            .metrics
            .iter()
            .find(|&(name, expected)| state.metrics.get(name) != Some(expected))
        {
            Some((name, expected)) => Err(format!(
                "the {name} should come to {expected:?}, not {:?}",
                state.metrics.get(name).unwrap_or(&Vec::new())
            )),
            None => Ok(()),
        }
    }
}

fn finished(acks: &BTreeSet<u64>, fails: &[FailedInputs]) -> usize {
    acks.len() + fails.iter().map(|fail| fail.ids.len()).sum::<usize>()
}

/// Checks batches that a timer may have cut anywhere. Each acked tuple must be in exactly one batch.
/// A batch holds tuples of one group, and its emit lists their args.
fn check_batches(observed: &Observed, size: usize, state: &SubjectState) -> Result<(), String> {
    for emit in &observed.emits {
        let tuples: Vec<_> = emit.anchors.iter().map(|&id| state.tuple(id)).collect();
        let args = tuples.iter().map(|tuple| tuple[1].clone()).collect();
        if tuples.len() > size
            || tuples.iter().any(|tuple| tuple[0] != tuples[0][0])
            || !same(&args, &emit.value)
        {
            return Err(format!(
                "the emit {emit} is not the args of up to {size} anchors of one group"
            ));
        }
    }
    let mut batched: Vec<_> = observed.emits.iter().flat_map(|emit| &emit.anchors).collect();
    batched.sort_unstable();
    if batched.iter().copied().eq(&observed.acks) {
        return Ok(());
    }
    Err(format!(
        "the subject acked {:?}, but its batches hold {batched:?}",
        Vec::from_iter(&observed.acks)
    ))
}
