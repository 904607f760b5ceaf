//! Real engines among simulated processes, topics, sinks and stores, on a simulated clock.

mod agenda;
mod child;
mod election;
mod faults;
mod handler;
mod history;
mod host;
mod journal;
mod keyed;
mod luck;
mod processes;
mod reader;
mod sinks;
mod sources;
mod state;
mod stores;
mod topic;
mod trace;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use polybolt_core::plan::Plan;
use polybolt_core::{ComponentId, Event, Time};

use self::agenda::{Agenda, Job};
pub use self::history::History;
use self::host::Host;
use self::luck::Luck;
use self::stores::Stores;
use self::topic::Topic;
pub use self::topic::event_time;
use crate::rules::{Letters, Rule, Verdict, Writes};
use crate::scenario::{Fault, Input, SPOUT, Scenario};
use crate::{ms, setting};

const EPOCH: Time = Time(1_800_000_000_000_000);
/// A run that has finished nothing for this long never will.
const PATIENCE: Duration = Duration::from_secs(600);

pub struct World<'a> {
    scenario: &'a Scenario,
    plan: Arc<Plan>,
    rng: Rng,
    pub now: Duration,
    agenda: Agenda,
    /// One that ends is replaced in its place.
    pub hosts: Vec<Host>,
    leader: Option<usize>,
    /// By the source that reads it.
    pub topics: BTreeMap<ComponentId, Topic>,
    pub stores: Stores,
    luck: Luck,
    /// A fault that waits for the next commit.
    armed: Option<Fault>,
    /// When something was last written or committed for the first time.
    progressed_at: Duration,
    /// No host is started any more.
    is_ending: bool,
    is_traced: bool,

    pub writes: Writes,
    pub letters: Letters,
    pub verdict: Verdict,
    pub history: History,
}

impl<'a> World<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        let (plan, mut rng) = (scenario.plan(), Rng::with_seed(!scenario.seed));
        let mut topics = BTreeMap::from([(ComponentId(SPOUT), Topic::input(scenario, &mut rng))]);
        topics.extend(plan.hops().map(|(_, hop)| (hop.reader, Topic::hop(hop, &mut rng))));
        let mut world = Self {
            scenario,
            plan,
            rng,
            now: Duration::ZERO,
            agenda: Agenda::default(),
            hosts: Vec::new(),
            leader: None,
            topics,
            stores: Stores::default(),
            luck: Luck::default(),
            armed: None,
            progressed_at: Duration::ZERO,
            is_ending: false,
            is_traced: setting("TRACE").is_some(),
            writes: Writes::default(),
            letters: Letters::default(),
            verdict: Verdict::default(),
            history: History::default(),
        };
        world.hosts = (0..scenario.hosts).map(|_| world.new_host()).collect();
        for &(at, fault) in &scenario.faults {
            world.agenda.add(at, Job::Fault(fault));
        }
        world.agenda.add(ms(20), Job::Elect);
        world.agenda.add(ms(500), Job::Look);
        world
    }

    /// Runs until every host has ended, or until it is plain that one never will.
    pub fn run(&mut self) {
        self.run_until(|_| false);
        if !self.scenario.is_exactly_once() && self.is_all_committed() {
            self.writes.check_end(self.scenario, &self.letters, &mut self.verdict);
        }
    }

    /// Returns whether it came to that.
    pub fn run_until(&mut self, is_enough: impl Fn(&Self) -> bool) -> bool {
        while !is_enough(self) {
            let is_over = self.is_ending && self.hosts.iter().all(|host| !host.is_alive);
            if is_over || self.verdict.has(Rule::NoSpin) {
                return false;
            }
            self.now = self.next_time().max(self.now);
            self.verdict.now = self.now;
            if self.now > self.progressed_at + PATIENCE {
                let how = self.describe_stall();
                self.verdict.broke(Rule::NoStall, || how);
                return false;
            }
            self.turn();
        }
        true
    }

    fn next_time(&self) -> Duration {
        let living = self.hosts.iter().filter(|host| host.is_alive);
        let hosts = living.filter_map(|host| host.wake_at(&self.topics));
        hosts.chain(self.agenda.next_time()).min().unwrap_or(Duration::MAX)
    }

    fn turn(&mut self) {
        while let Some(job) = self.agenda.take_due(self.now) {
            match job {
                Job::Order { host, life, .. } | Job::Store { host, life, .. }
                    if !self.hosts[host].is_in(life) => {}
                Job::Order { host, action, .. } => self.carry_out(host, action),
                Job::Store { host, txid, changes, .. } => self.store(host, txid, &changes),
                Job::Fault(fault) => self.strike(fault),
                Job::Boot(_) if self.is_ending => {}
                Job::Boot(host) => self.hosts[host] = self.new_host(),
                Job::Elect => self.elect(),
                Job::Dismiss { host, life } => self.dismiss(host, life),
                Job::Look => self.look(),
            }
        }
        for host in 0..self.hosts.len() {
            if self.hosts[host].is_alive {
                self.move_processes(host);
                self.poll_sources(host);
                self.step(host);
            }
        }
    }

    /// What happens twice a second outside the hosts.
    fn look(&mut self) {
        self.agenda.add(self.now + ms(500), Job::Look);
        self.report_lags();
        self.report_ends();
        self.operate();
        let may_end = self.scenario.input == Input::Live && self.now >= self.scenario.lasts;
        if may_end && self.is_all_committed() {
            self.end();
        }
    }

    /// Stops every host for good.
    fn end(&mut self) {
        self.is_ending = true;
        for host in self.hosts.iter_mut().filter(|host| !host.is_signalled) {
            host.is_signalled = true;
            host.events.push(Event::Stop);
        }
    }

    fn is_all_committed(&self) -> bool {
        self.topics.values().all(|topic| topic.lag() == 0)
    }

    /// A moment from now, within this many milliseconds.
    fn soon(&mut self, within: u64) -> Duration {
        self.now + Duration::from_micros(self.rng.u64(10..within * 1000))
    }
}
