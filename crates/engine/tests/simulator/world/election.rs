//! Which host leads, under `exactly_once` or when a keyed topology has several hosts.

use polybolt_core::{Event, JournalEvent, LeaderState};

use super::World;
use super::agenda::{Job, Thread};

impl World<'_> {
    pub(super) fn has_election(&self) -> bool {
        self.scenario.is_exactly_once() || self.scenario.hosts > 1 && self.plan.needs_one_host()
    }

    pub(super) fn elect(&mut self) {
        if self.leader.is_some() || !self.has_election() {
            return;
        }
        // A journal goes through its old orders before it leads again.
        let is_candidate = |&at: &usize| {
            let host = &self.hosts[at];
            host.is_alive
                && !host.believes_it_leads
                && !host.has_left_election
                && host.events.is_empty()
                && self.agenda.busy_until(Thread::Journal(at)) < self.now
                && self.agenda.busy_until(Thread::Store(at)) < self.now
        };
        let candidates: Vec<_> = (0..self.hosts.len()).filter(is_candidate).collect();
        self.leader = self.rng.choice(candidates);
        let Some(at) = self.leader else { return self.call_election() };
        let (state, host) = (self.restore(at), &mut self.hosts[at]);
        host.believes_it_leads = true;
        host.events.push(match self.scenario.is_exactly_once() {
            true => Event::Journal(JournalEvent::Active(self.stores.recovery(state))),
            false => Event::LeaderState(LeaderState::Leader),
        });
    }

    /// Fences the host if it leads. It does not know that yet.
    pub(super) fn depose(&mut self, at: usize) {
        if self.leader.take_if(|leader| *leader == at).is_some() {
            self.call_election();
        }
    }

    /// Under `exactly_once` the old leader works on for a while, beside its successor.
    pub(super) fn replace_leader(&mut self) {
        let Some(host) = self.leader else { return };
        self.depose(host);
        let life = self.hosts[host].life;
        if self.scenario.is_exactly_once() && self.rng.bool() {
            let told_at = self.soon(600);
            self.agenda.add(told_at, Job::Dismiss { host, life });
        } else {
            self.dismiss(host, life);
        }
    }

    pub(super) fn dismiss(&mut self, at: usize, life: u32) {
        let host = &mut self.hosts[at];
        if !host.is_in(life) || host.has_left_election {
            return;
        }
        (host.believes_it_leads, host.produced) = (false, None);
        if self.scenario.is_exactly_once() {
            host.events.push(Event::Journal(JournalEvent::Replaced("it slept".into())));
        } else {
            host.events
                .extend([LeaderState::Unknown, LeaderState::Standby].map(Event::LeaderState));
            self.leave_groups(at);
        }
    }

    fn call_election(&mut self) {
        let at = self.soon(300);
        self.agenda.add(at, Job::Elect);
    }
}
