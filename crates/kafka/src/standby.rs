//! Elects one active host among those that run a topology. The others stand by.
//!
//! The candidates form a consumer group that reads nothing, and the one that is given partition 0 leads. The `range`
//! assignor gives it to the lowest member id, and an id begins with the time at which its candidate joined. So the
//! longest-standing candidate leads, and neither a newcomer nor a host that comes back displaces it. A candidate needs
//! partition 0 of all its topics, so two that have a topic in common never both lead, and two that have none both do.

use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, Thread};
use std::time::{Duration, Instant, SystemTime};

use polybolt_config::Kafka;
use polybolt_connector::{ConnectorEvent, Events, lock, spawn};
use polybolt_core::Time;
use rdkafka::consumer::Consumer;

use crate::aside::Aside;
use crate::error::{KafkaError, Result};
use crate::member::{Change, Member};
use crate::offsets::{Offsets, Place};
use crate::patience::persist;
use crate::settings;

const HEARTBEAT_MS: u64 = 500;
const TICK: Duration = Duration::from_millis(50);
const RETURN_WAIT: Duration = Duration::from_secs(1);
const LEAVE_WAIT: Duration = Duration::from_secs(2);
/// What a rebalance may take besides waiting out a dead member's session.
const REBALANCE_SLACK: Duration = Duration::from_secs(5);
/// The user's settings that would change who is given partition 0.
const DROPPED: &[&str] =
    &["client.rack", "group.instance.id", "group.protocol", "group.remote.assignor"];

/// Where the candidates meet.
#[derive(Clone)]
pub struct Ballot {
    pub kafka: Kafka,
    pub group: String,
    /// What only one of them may read at a time.
    pub topics: Vec<String>,
}

/// One unbroken spell of leading.
pub type Term = u64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// The group has not answered yet.
    Undecided,
    /// Another host leads.
    Behind,
    Leading(Term),
}

struct State {
    standing: Standing,
    terms: Term,
    /// When the candidate's thread last ran.
    awake_at: Instant,
    resigning: bool,
    leaving: bool,
    left: bool,
    failure: Option<KafkaError>,
}

#[derive(Clone, Copy)]
struct Timing {
    session: Duration,
    heartbeat: Duration,
}

impl Timing {
    fn of(kafka: &Kafka) -> Self {
        let session = settings::session_timeout(kafka);
        let heartbeat_ms = settings::number(kafka, "heartbeat.interval.ms").unwrap_or(HEARTBEAT_MS);
        let heartbeat_ms = heartbeat_ms.min((session.as_millis() as u64).div_ceil(3));
        Self { session, heartbeat: Duration::from_millis(heartbeat_ms) }
    }

    /// Whether a process that last ran at `awake_at` may have been put out of the group since.
    fn has_lapsed(self, awake_at: Instant) -> bool {
        awake_at.elapsed() >= self.session - self.heartbeat
    }
}

/// This host's candidacy. Dropping it withdraws.
pub struct Election {
    state: Arc<Mutex<State>>,
    timing: Timing,
    candidate: Thread,
}

impl Election {
    /// Every change of standing unparks the calling thread. `events` hears of outages.
    pub fn enter<E: ConnectorEvent + 'static>(
        ballot: Ballot,
        events: Arc<Events<E>>,
    ) -> Result<Self> {
        let state = Arc::new(Mutex::new(State {
            standing: Standing::Undecided,
            terms: 0,
            awake_at: Instant::now(),
            resigning: false,
            leaving: false,
            left: false,
            failure: None,
        }));
        let (timing, owner) = (Timing::of(&ballot.kafka), thread::current());
        let candidate = Candidate { ballot, timing, state: state.clone(), owner, events };
        Ok(Self { state, timing, candidate: spawn("kafka standby", move || candidate.run())? })
    }

    /// A host that wakes from a freeze is no longer `Leading`, even if no other thread has run yet.
    pub fn standing(&self) -> Standing {
        let state = lock(&self.state);
        let in_doubt = state.resigning || self.timing.has_lapsed(state.awake_at);
        if in_doubt { Standing::Undecided } else { state.standing }
    }

    /// What has ended the candidacy, if anything has.
    pub fn check(&self) -> Result<()> {
        lock(&self.state).failure.take().map_or(Ok(()), Err)
    }

    /// Gives up this term, if it still runs, and joins again behind the other candidates.
    pub fn resign(&self, term: Term) {
        let mut state = lock(&self.state);
        state.resigning |= state.standing == Standing::Leading(term);
        self.candidate.unpark();
    }

    /// Withdraws, and gives the group a moment to hear of it, so that a standby need not wait out the session.
    pub fn leave(&self) {
        let deadline = Instant::now() + LEAVE_WAIT;
        self.withdraw();
        while !lock(&self.state).left && Instant::now() < deadline {
            thread::park_timeout(TICK);
        }
    }

    fn withdraw(&self) {
        lock(&self.state).leaving = true;
        self.candidate.unpark();
    }
}

impl Drop for Election {
    fn drop(&mut self) {
        self.withdraw();
    }
}

struct Candidate<E> {
    ballot: Ballot,
    timing: Timing,
    state: Arc<Mutex<State>>,
    owner: Thread,
    events: Arc<Events<E>>,
}

impl<E: ConnectorEvent> Candidate<E> {
    fn run(&self) {
        let mut outcome = self.await_cluster().and_then(|()| self.stand());
        while outcome.is_ok() && !self.state().leaving {
            match self.await_cluster() {
                Ok(()) => outcome = self.stand(),
                // These settings have worked, so a refused login or a missing topic can pass.
                Err(error) if !self.state().leaving => {
                    self.events.outage(&error);
                    thread::park_timeout(RETURN_WAIT);
                }
                Err(_) => {}
            }
        }
        let mut state = self.state();
        (state.failure, state.left) = (outcome.err(), true);
        self.owner.unpark();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Is a member of the group for one session.
    fn stand(&self) -> Result<()> {
        let Ballot { group, topics, .. } = &self.ballot;
        let mut member = Aside::from(Member::new(&self.settings(), Some(group))?);
        member.wake_this_thread();
        member.subscribe(topics)?;
        let followed = self.follow(&member);
        self.unsettle();
        // First, or the client would join again under its old id as soon as it has let go.
        member.consumer.unsubscribe();
        member.leave(LEAVE_WAIT);
        followed
    }

    /// Time spent waiting for the cluster must not count as standing.
    fn await_cluster(&self) -> Result<()> {
        let Ballot { kafka, topics, .. } = &self.ballot;
        let scout = Aside::from(Member::new(kafka, None)?);
        let go_on = |outage: Option<&KafkaError>| {
            outage.inspect(|error| self.events.outage(error));
            !self.state().leaving
        };
        let look = |timeout| scout.places(topics, timeout);
        persist(scout.health(), look, go_on).map(drop)
    }

    fn settings(&self) -> Kafka {
        let mut kafka = self.ballot.kafka.clone();
        kafka.properties.retain(|name, _| !DROPPED.contains(&name.as_str()));
        let joined_ms = Time::from(SystemTime::now()).epoch_ms();
        let client = kafka.properties.get("client.id").map_or("polybolt", String::as_str);
        let own = [
            ("client.id", format!("{joined_ms:014}-{client}")),
            ("partition.assignment.strategy", "range".to_owned()),
            ("session.timeout.ms", self.timing.session.as_millis().to_string()),
            ("heartbeat.interval.ms", self.timing.heartbeat.as_millis().to_string()),
        ];
        kafka.properties.extend(own.map(|(name, value)| (name.to_owned(), value)));
        kafka
    }

    /// Returns when the session is over, or may be.
    fn follow(&self, member: &Member) -> Result<()> {
        self.state().awake_at = Instant::now();
        let (mut unsettled_since, mut was_assigned) = (Some(Instant::now()), false);
        while self.may_go_on() {
            member.serve();
            self.heed_errors(member)?;
            if member.has_lost_its_place() {
                break;
            }
            let change = member.notes().changes.pop_front();
            match change {
                // Every rebalance begins so. The lead changes hands only at its end.
                Some(Change::Revoke(places)) => {
                    member.unassign(&places)?;
                    unsettled_since = Some(Instant::now());
                }
                Some(Change::Assign(places)) => {
                    member.assign(&Offsets::new())?;
                    member.health().clear();
                    self.events.recovered();
                    let leads = self.wins_with(&places, member);
                    // The dead are out of the group by now, and of two that differ the later must go.
                    if !std::mem::replace(&mut was_assigned, true) && !leads {
                        member.refuse_strangers(&self.ballot.kafka, &self.ballot.topics)?;
                    }
                    self.decide(leads);
                    unsettled_since = None;
                }
                None => thread::park_timeout(TICK),
            }
            // The client does not watch its session during a rebalance.
            let longest = self.timing.session + REBALANCE_SLACK;
            if unsettled_since.is_some_and(|since| since.elapsed() >= longest) {
                self.unsettle();
                if member.health().knows_a_cause() {
                    self.events.outage(&member.health().silence());
                }
            }
        }
        Ok(())
    }

    /// Nobody is given a topic that has been deleted, which must not leave all standing by in silence.
    fn wins_with(&self, places: &[Place], member: &Member) -> bool {
        let has = |topic: &String| places.contains(&(topic.clone(), 0));
        let is_gone = |topic: &String| {
            let found = member.places(std::slice::from_ref(topic), RETURN_WAIT);
            matches!(found, Err(KafkaError::MissingTopic { .. }))
        };
        let topics = &self.ballot.topics;
        topics.iter().any(has) && topics.iter().all(|topic| has(topic) || is_gone(topic))
    }

    fn may_go_on(&self) -> bool {
        let mut state = self.state();
        let go_on = !(state.leaving || state.resigning || self.timing.has_lapsed(state.awake_at));
        if go_on {
            state.awake_at = Instant::now();
        }
        go_on
    }

    fn heed_errors(&self, member: &Member) -> Result<()> {
        let action = format!("join the group {}", member.group);
        let codes = std::mem::take(&mut member.notes().errors);
        let mut errors = codes.into_iter().map(|code| member.health().explain(&action, code));
        let lasts = |error: &KafkaError| error.kafka_code().is_some() && !error.is_outage();
        errors.find(lasts).map_or(Ok(()), Err)
    }

    fn decide(&self, leads: bool) {
        let mut state = self.state();
        state.standing = match state.standing {
            _ if !leads => Standing::Behind,
            Standing::Leading(term) => Standing::Leading(term),
            _ => {
                state.terms += 1;
                Standing::Leading(state.terms)
            }
        };
        self.owner.unpark();
    }

    fn unsettle(&self) {
        let mut state = self.state();
        (state.standing, state.resigning) = (Standing::Undecided, false);
        self.owner.unpark();
    }
}
