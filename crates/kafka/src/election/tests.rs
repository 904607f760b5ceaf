//! Candidates that freeze, resign and come back, in a model of their group.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use fastrand::Rng;
use polybolt_core::LeaderState;

use super::candidacy::{Candidacy, Term, Timing};

const STEP: Duration = Duration::from_millis(100);
const TIMING: Timing =
    Timing { session: Duration::from_secs(3), heartbeat: Duration::from_millis(500) };

struct Host {
    candidacy: Candidacy,
    is_in_session: bool,
    frozen_until: Instant,
    heartbeat_at: Instant,
    /// What the group has said and the host has yet to hear: a revocation, or whether it leads.
    unheard: VecDeque<Option<bool>>,
    /// The last term in which it was seen to lead, and whether it has been seen not to since.
    seen: (Term, bool),
}

struct Group {
    hosts: Vec<Host>,
    /// Oldest first.
    members: Vec<usize>,
    now: Instant,
}

impl Group {
    fn new(count: usize) -> Self {
        let now = Instant::now();
        let host = |_| Host {
            candidacy: Candidacy::new(TIMING, now),
            is_in_session: false,
            frozen_until: now,
            heartbeat_at: now,
            unheard: VecDeque::new(),
            seen: (0, true),
        };
        Self { hosts: (0..count).map(host).collect(), members: Vec::new(), now }
    }

    fn step(&mut self) {
        self.now += STEP;
        let (now, before) = (self.now, self.members.clone());
        self.members.retain(|&id| now - self.hosts[id].heartbeat_at < TIMING.session);
        let mut has_joiner = false;
        for (id, host) in self.hosts.iter_mut().enumerate() {
            if now < host.frozen_until {
                continue;
            } else if !host.is_in_session {
                host.candidacy.begin_session(now);
                (host.is_in_session, host.heartbeat_at, has_joiner) = (true, now, true);
                self.members.push(id);
            } else if !host.candidacy.renew_session(now) {
                host.candidacy.end_session();
                host.is_in_session = false;
                host.unheard.clear();
                self.members.retain(|&member| member != id);
            } else {
                if now - host.heartbeat_at >= TIMING.heartbeat {
                    host.heartbeat_at = now;
                }
                match host.unheard.pop_front() {
                    Some(None) => host.candidacy.revoke(now),
                    Some(Some(leads)) => host.candidacy.assign(leads),
                    None => {}
                }
                host.candidacy.give_up_on_rebalance(now);
            }
        }
        if has_joiner || self.members != before {
            for (age, &id) in self.members.iter().enumerate() {
                self.hosts[id].unheard.extend([None, Some(age == 0)]);
            }
        }
    }

    /// Asks every host, as one that woke at this moment would.
    fn leaders(&mut self) -> Vec<usize> {
        let mut leaders = Vec::new();
        for (id, host) in self.hosts.iter_mut().enumerate() {
            let Some(term) = host.candidacy.term(self.now) else {
                host.seen.1 = true;
                continue;
            };
            let (last, was_broken) = std::mem::replace(&mut host.seen, (term, false));
            assert_eq!(term > last, was_broken, "a term is one unbroken period");
            leaders.push(id);
        }
        leaders
    }
}

#[test]
fn two_hosts_never_lead_at_once_and_one_does_when_all_is_calm() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut group = Group::new(rng.usize(1..5));
        for step in 0..1000 {
            let (now, id) = (group.now, rng.usize(..group.hosts.len()));
            let host = &mut group.hosts[id];
            match rng.u8(..40) {
                _ if step >= 800 => {}
                0 => host.frozen_until = now + rng.u32(..50) * STEP,
                1 => host.candidacy.resign(host.seen.0),
                _ => {}
            }
            group.step();
            assert!(group.leaders().len() <= 1, "seed {seed}, step {step}");
        }
        assert_eq!(group.leaders(), group.members[..1], "seed {seed}");
    }
}

fn leader() -> (Candidacy, Instant) {
    let now = Instant::now();
    let mut candidacy = Candidacy::new(TIMING, now);
    candidacy.begin_session(now);
    candidacy.assign(true);
    (candidacy, now)
}

#[test]
fn a_leader_keeps_its_term_through_a_rebalance_unless_that_never_ends() {
    let (mut candidacy, began) = leader();
    candidacy.revoke(began);
    candidacy.assign(true);
    candidacy.revoke(began);

    let mut times = (1..200).map(|step| began + step * STEP);
    let gave_up_at = times.find(|&now| {
        assert!(candidacy.renew_session(now) && candidacy.term(now) == Some(1));
        candidacy.give_up_on_rebalance(now)
    });

    assert_eq!(gave_up_at, Some(began + Duration::from_secs(8)));
    assert_eq!(candidacy.leader_state(gave_up_at.unwrap()), LeaderState::Unknown);
}

#[test]
fn resigning_a_term_that_is_over_leaves_the_next_alone() {
    let (mut candidacy, now) = leader();
    candidacy.end_session();
    candidacy.begin_session(now);
    candidacy.assign(true);

    candidacy.resign(1);

    assert_eq!(candidacy.term(now), Some(2));
}
