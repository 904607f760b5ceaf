//! The circuit breaker of `retry.breaker`. Many different records that fail in a row are taken for
//! an outage.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use polybolt_core::{AssignmentId, ComponentId, Origin, Time};

use crate::backoff::backoff;
use crate::context::Context;

const FIRST_PROBE_WAIT: Duration = Duration::from_millis(50);
const MAX_PROBE_WAIT: Duration = Duration::from_secs(1);
/// Each probe takes more unread records than the last, up to this, to get past a long run of bad
/// ones.
const MAX_UNREAD_PER_PROBE: usize = 64;

#[derive(Debug)]
struct OpenState {
    /// The component whose success closes the breaker. With `None`, any finished record does.
    at: Option<ComponentId>,
    probes: u32,
    probe_at: Time,
}

#[derive(Debug)]
pub struct Breaker {
    limit: usize,
    /// The records that have failed at each component since its last success.
    failing: BTreeMap<ComponentId, BTreeSet<(AssignmentId, i64)>>,
    /// How many records have used up their attempts since a record last finished.
    exhausted: usize,
    pause: Option<OpenState>,
}

impl Breaker {
    pub fn new(limit: usize) -> Self {
        Self { limit, failing: BTreeMap::new(), exhausted: 0, pause: None }
    }

    pub fn is_open(&self) -> bool {
        self.pause.is_some()
    }

    /// Notes a charged failure, and returns whether the breaker is now open.
    pub fn failed(
        &mut self,
        now: Time,
        at: ComponentId,
        record: Origin,
        attempt: u32,
        exhausted: bool,
    ) -> bool {
        let failing = self.failing.entry(at).or_default();
        let record = (record.assignment, record.offset);
        // Others have succeeded here since this record first failed, so the record itself is bad.
        // Do not count its retries: those of bad records bunch up, and would look like an outage.
        if attempt > 1 && !failing.contains(&record) {
            return false;
        }
        failing.insert(record);
        self.exhausted += usize::from(exhausted);
        let at = (failing.len() >= self.limit).then_some(at);
        if at.is_some() || self.exhausted >= self.limit {
            self.pause = Some(OpenState { at, probes: 0, probe_at: now });
        }
        self.is_open()
    }

    /// Notes a success at a component, or with `None` of a whole record. Returns whether that
    /// closes the breaker.
    #[inline]
    pub fn succeeded(&mut self, at: Option<ComponentId>) -> bool {
        match at {
            Some(component) => {
                self.failing.remove(&component);
            }
            None => self.exhausted = 0,
        }
        self.pause.take_if(|pause| pause.at == at).is_some()
    }

    /// How many unread records a probe takes, if one is due.
    pub fn probe(&mut self, cx: &mut Context) -> Option<usize> {
        let pause = self.pause.as_mut().filter(|pause| cx.due(pause.probe_at))?;
        pause.probes = pause.probes.saturating_add(1);
        pause.probe_at = cx.now + backoff(FIRST_PROBE_WAIT, MAX_PROBE_WAIT, pause.probes);
        cx.due(pause.probe_at);
        Some((1 << (pause.probes - 1).min(16)).min(MAX_UNREAD_PER_PROBE))
    }
}
