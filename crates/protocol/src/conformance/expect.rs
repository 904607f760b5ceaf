//! What a case expects, held against what the subject has said, however that was grouped into reports.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::data::{brief, same};
use super::ledger::{Emit, Fail, Ledger, Log, News};

/// Emits, acks and fails that are not listed must not happen; the rest is checked only if given.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expectation {
    pub emits: Vec<Emit>,
    pub acks: BTreeSet<u64>,
    /// Each id listed with the number of tuples, 0 and up, that it gives.
    counts: Vec<(u64, u64)>,
    /// Each id listed gives `enter` and `leave`.
    spans: Vec<u64>,
    /// The emits are any batches of at most this size.
    batches_up_to: Option<usize>,
    /// Only emits with the same anchors keep their order.
    any_order: bool,
    /// The least and the most that the greatest number of open spans may be.
    overlap: Option<(usize, usize)>,
    /// In each list, an id's emits all come before those of the next.
    in_turn: Vec<Vec<u64>>,
    fails: Vec<Fail>,
    logs: Vec<Log>,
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
        let emits = (first..).zip(values).map(|(id, value)| Emit::anchored(value.clone(), id));
        Self {
            emits: emits.collect(),
            acks: (first..).take(values.len()).collect(),
            ..Self::default()
        }
    }

    /// `emits`, with what `counts` and `spans` stand for.
    fn all_emits(&self) -> Vec<Emit> {
        let counts = self.counts.iter().flat_map(|&(id, count)| {
            (0..count).map(move |number| Emit::anchored(number.into(), id))
        });
        let spans = self
            .spans
            .iter()
            .flat_map(|&id| ["enter", "leave"].map(|word| Emit::anchored(word.into(), id)));
        counts.chain(spans).chain(self.emits.iter().cloned()).collect()
    }

    /// Something that has yet to come, in words. With `progress`, `read` and `handled` are due too.
    /// It is `None` as soon as enough has come to judge, right or wrong.
    pub fn awaited(&self, ledger: &Ledger, progress: bool) -> Option<String> {
        let news = &ledger.news;
        let (due, got) = (finished(&self.acks, &self.fails), finished(&news.acks, &news.fails));
        let emits_due = self.emits.len()
            + 2 * self.spans.len()
            + self.counts.iter().map(|&(_, count)| count as usize).sum::<usize>();
        let (sent, handled) =
            (ledger.inputs.len() as u64, self.handled.unwrap_or(ledger.inputs.len() as u64));
        if got > due
            || self.batches_up_to.is_none() && news.emits.len() > emits_due
            || news.fatal.is_some()
        {
            None
        } else if got < due {
            let ids = self.acks.iter().chain(self.fails.iter().flat_map(|fail| &fail.ids));
            let mut open = ids.filter(|id| {
                !news.acks.contains(id) && !news.fails.iter().any(|fail| fail.ids.contains(id))
            });
            open.next().map(|id| {
                format!("the {} of {id}", if self.acks.contains(id) { "ack" } else { "fail" })
            })
        } else if let Some(emit) = self.emit_to_come(news, emits_due) {
            Some(format!("the emit {emit}"))
        } else if self.fatal.is_some() {
            Some("`fatal`".into())
        } else if progress && ledger.read < sent {
            Some(format!("`read` to reach {sent}; a bolt reports before it waits for input"))
        } else if progress && ledger.handled < handled {
            Some(format!("`handled` to reach {handled}; a bolt reports before it waits for input"))
        } else if !ledger.heartbeats.is_empty() {
            Some("the `sync` that answers a heartbeat".into())
        } else {
            let log = self
                .logs
                .iter()
                .find(|log| !news.logs.iter().any(|seen| seen.text.contains(&log.text)));
            log.map(|log| format!("the log line {:?}", log.text))
        }
    }

    /// An emit is not waited for once its anchors are acked, as it would be too late.
    fn emit_to_come(&self, news: &News, emits_due: usize) -> Option<Emit> {
        let next =
            (news.emits.len() < emits_due).then(|| self.all_emits().swap_remove(news.emits.len()));
        next.filter(|emit| emit.anchors.is_disjoint(&news.acks))
    }

    /// Judges the news, and clears it.
    pub fn judge(&self, ledger: &mut Ledger, framed: bool) -> Result<(), String> {
        let news = std::mem::take(&mut ledger.news);
        match (&news.fatal, &self.fatal) {
            (Some(seen), Some(text)) if seen.contains(text) => {}
            (Some(seen), _) => {
                return Err(format!("the subject reported the fatal error {:?}", brief(seen)));
            }
            (None, _) => {}
        }
        self.judge_fails(&news, framed)?;
        // A spare emit ends the wait, so an ack that is missing may only be on its way.
        let has_spare = self.batches_up_to.is_none() && news.emits.len() > self.all_emits().len();
        if has_spare && news.acks.is_subset(&self.acks) {
            self.judge_emits(&news)?;
        }
        if let Some(id) = news.acks.symmetric_difference(&self.acks).next() {
            let verb = if self.acks.contains(id) { "did not ack" } else { "should not have acked" };
            return Err(format!("the subject {verb} {id}"));
        }
        match self.batches_up_to {
            Some(size) => judge_batches(&news, size, ledger)?,
            None => self.judge_emits(&news)?,
        }
        self.judge_turns(&news.emits)?;
        self.judge_extras(&news, ledger, framed)
    }

    fn judge_fails(&self, news: &News, framed: bool) -> Result<(), String> {
        for seen in &news.fails {
            let ids = Vec::from_iter(&seen.ids);
            let Some(due) = self.fails.iter().find(|due| !due.ids.is_disjoint(&seen.ids)) else {
                return Err(format!(
                    "the subject should not have failed {ids:?}: {}",
                    brief(&seen.error)
                ));
            };
            if framed && seen.ids != due.ids {
                return Err(format!(
                    "the subject failed {ids:?} in one entry, where {:?} failed together",
                    Vec::from_iter(&due.ids)
                ));
            }
            if !seen.error.contains(&due.error) {
                return Err(format!(
                    "the error of {ids:?} should contain {:?}, but is {:?}",
                    due.error,
                    brief(&seen.error)
                ));
            }
            if seen.reject != due.reject {
                return Err(format!("the failure of {ids:?} should have `reject` {}", due.reject));
            }
            if seen.retry_after_ms != due.retry_after_ms {
                let wanted = due.retry_after_ms.map_or("no".into(), |ms| format!("{ms} as its"));
                return Err(format!(
                    "the failure of {ids:?} should have {wanted} `retry_after_ms`"
                ));
            }
        }
        Ok(())
    }

    fn judge_emits(&self, news: &News) -> Result<(), String> {
        let mut due = self.all_emits();
        let mut seen: Vec<_> = news.emits.iter().collect();
        if self.any_order {
            due.sort_by(|one, other| one.anchors.cmp(&other.anchors));
            seen.sort_by_key(|emit| &emit.anchors);
        }
        for (due, seen) in due.iter().zip(&seen) {
            let route = |emit: &'_ Emit| {
                (emit.stream.clone(), emit.anchors.clone(), emit.task, emit.tracked)
            };
            if !same(&due.value, &seen.value) || route(due) != route(seen) {
                return Err(format!("expected the emit {due}\nbut got the emit  {seen}"));
            }
        }
        match (due.get(seen.len()), seen.get(due.len())) {
            (Some(missing), _) => Err(format!("the subject did not emit {missing}")),
            (_, Some(spare)) => Err(format!("the subject should not have emitted {spare}")),
            _ => Ok(()),
        }
    }

    fn judge_turns(&self, emits: &[Emit]) -> Result<(), String> {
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

    fn judge_extras(&self, news: &News, ledger: &Ledger, framed: bool) -> Result<(), String> {
        let is_logged = |log: &&Log| {
            news.logs.iter().any(|seen| seen.level == log.level && seen.text.contains(&log.text))
        };
        if let Some(Log { level, text }) = self.logs.iter().find(|log| !is_logged(log)) {
            return Err(format!("the subject did not log {text:?} at the level {level}"));
        }
        if let Some(handled) = self.handled.filter(|&handled| framed && handled != ledger.handled) {
            return Err(format!(
                "the subject's `handled` is {}, but the handler of {handled} has not run",
                ledger.handled
            ));
        }
        if news.reports_with_acks < self.reports_at_least {
            return Err("the subject kept all its acks until the end of a long frame".into());
        }
        if news.busy_us < self.busy_us_at_least {
            return Err(format!(
                "the subject's `busy_us` came to {}, under {}",
                news.busy_us, self.busy_us_at_least
            ));
        }
        if let Some(due) = self.extend_ms.filter(|_| news.extend_ms != self.extend_ms) {
            return Err(format!("the subject did not report an `extend_ms` of {due}"));
        }
        match self.metrics.iter().find(|&(name, due)| ledger.metrics.get(name) != Some(due)) {
            Some((name, due)) => Err(format!(
                "the {name} should come to {due:?}, not {:?}",
                ledger.metrics.get(name).unwrap_or(&Vec::new())
            )),
            None => Ok(()),
        }
    }
}

fn finished(acks: &BTreeSet<u64>, fails: &[Fail]) -> usize {
    acks.len() + fails.iter().map(|fail| fail.ids.len()).sum::<usize>()
}

/// Where the clock may cut batches anywhere: each acked tuple is in one batch, of one group, which lists its args.
fn judge_batches(news: &News, size: usize, ledger: &Ledger) -> Result<(), String> {
    for emit in &news.emits {
        let tuples: Vec<_> = emit.anchors.iter().map(|&id| ledger.tuple(id)).collect();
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
    let mut batched: Vec<_> = news.emits.iter().flat_map(|emit| &emit.anchors).collect();
    batched.sort_unstable();
    if batched.iter().copied().eq(&news.acks) {
        return Ok(());
    }
    Err(format!(
        "the subject acked {:?}, but its batches hold {batched:?}",
        Vec::from_iter(&news.acks)
    ))
}
