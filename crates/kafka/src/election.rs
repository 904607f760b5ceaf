//! Elects one active host among those that run a topology. The others stand by.
//!
//! The candidates form a consumer group that reads nothing, and the one that is assigned partition 0 leads.
//! The `range` assignor gives that to the lowest member id, and an id begins with the time at which its candidate
//! joined.
//! So the oldest candidate leads, and neither a new host nor one that comes back displaces it.
//!
//! A candidate needs partition 0 of all its topics. So two that have a topic in common never both lead, and two that
//! have none in common both do.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, Thread};
use std::time::{Duration, Instant, SystemTime};

use polybolt_config::Kafka;
use polybolt_connector::{Backoff, ConnectorEvent, Events, lock, retry, spawn};
use polybolt_core::Time;
use rdkafka::consumer::Consumer;

use crate::background_close::CloseInBackground;
use crate::error::{KafkaError, Result};
use crate::member::{Member, Rebalance};
use crate::offsets::{Offsets, TopicPartition};
use crate::retry::retry_request;
use crate::settings;

const HEARTBEAT_MS: u64 = 500;
const TICK: Duration = Duration::from_millis(50);
const REJOIN_BACKOFF: Backoff =
    Backoff::new(Duration::from_secs(1), Duration::from_secs(1)).interruptible();
const METADATA_TIMEOUT: Duration = Duration::from_secs(1);
const LEAVE_WAIT: Duration = Duration::from_secs(2);
/// What a rebalance may take besides waiting out a dead member's session.
const REBALANCE_SLACK: Duration = Duration::from_secs(5);
/// The user's settings that would change who is given partition 0.
const DROPPED: &[&str] =
    &["client.rack", "group.instance.id", "group.protocol", "group.remote.assignor"];

/// The consumer group in which the election is held.
#[derive(Clone)]
pub struct ElectionGroup {
    pub kafka: Kafka,
    pub group: String,
    /// The topics that only one host may read at a time.
    pub topics: Vec<String>,
}

/// Numbers each unbroken period in which this host leads.
pub type Term = u64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ElectionState {
    /// The group has not answered yet.
    Undecided,
    /// Another host leads.
    Standby,
    Leading(Term),
}

struct CandidateState {
    leader_state: ElectionState,
    /// The number of the latest term in which this host led.
    last_term: Term,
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
    fn may_have_expired(self, awake_at: Instant) -> bool {
        awake_at.elapsed() >= self.session - self.heartbeat
    }
}

/// This host's candidacy. Dropping it withdraws.
pub struct Election {
    state: Arc<Mutex<CandidateState>>,
    timing: Timing,
    candidate: Thread,
}

impl Election {
    /// Joins the election. Every change of leader state unparks the calling thread. Outages go to `events`.
    pub fn enter<E: ConnectorEvent + 'static>(
        election_group: ElectionGroup,
        events: Arc<Events<E>>,
    ) -> Result<Self> {
        let state = Arc::new(Mutex::new(CandidateState {
            leader_state: ElectionState::Undecided,
            last_term: 0,
            awake_at: Instant::now(),
            resigning: false,
            leaving: false,
            left: false,
            failure: None,
        }));
        let (timing, owner) = (Timing::of(&election_group.kafka), thread::current());
        let candidate = Candidate { election_group, timing, state: state.clone(), owner, events };
        Ok(Self { state, timing, candidate: spawn("kafka standby", move || candidate.run())? })
    }

    /// A host that wakes from a freeze is no longer `Leading`, even if no other thread has run yet.
    pub fn leader_state(&self) -> ElectionState {
        let state = lock(&self.state);
        let in_doubt = state.resigning || self.timing.may_have_expired(state.awake_at);
        if in_doubt { ElectionState::Undecided } else { state.leader_state }
    }

    /// Returns the error that has ended the candidacy, if there is one.
    pub fn check(&self) -> Result<()> {
        lock(&self.state).failure.take().map_or(Ok(()), Err)
    }

    /// Gives up this term, if it still runs, and joins again behind the other candidates.
    pub fn resign(&self, term: Term) {
        let mut state = lock(&self.state);
        state.resigning |= state.leader_state == ElectionState::Leading(term);
        self.candidate.unpark();
    }

    /// Withdraws, and waits briefly for the group to learn of it, so that a standby need not wait for the session to
    /// expire.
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
    election_group: ElectionGroup,
    timing: Timing,
    state: Arc<Mutex<CandidateState>>,
    owner: Thread,
    events: Arc<Events<E>>,
}

impl<E: ConnectorEvent> Candidate<E> {
    fn run(&self) {
        let mut outcome = self.await_cluster().and_then(|()| self.run_session());
        while outcome.is_ok() && self.await_cluster_again() {
            outcome = self.run_session();
        }
        let mut state = self.state();
        state.failure = outcome.err();
        state.left = true;
        self.owner.unpark();
    }

    /// Waits for the cluster between two sessions. Returns false if the host is leaving instead.
    ///
    /// These settings have worked before, so even a refused login or a missing topic counts as an outage.
    fn await_cluster_again(&self) -> bool {
        retry(REJOIN_BACKOFF, || {
            if self.state().leaving {
                return ControlFlow::Break(false);
            }
            match self.await_cluster() {
                Ok(()) => ControlFlow::Break(true),
                Err(_) if self.state().leaving => ControlFlow::Break(false),
                Err(error) => {
                    self.events.outage(&error);
                    ControlFlow::Continue(())
                }
            }
        })
    }

    fn state(&self) -> MutexGuard<'_, CandidateState> {
        lock(&self.state)
    }

    /// Joins the group, and stays for one session.
    fn run_session(&self) -> Result<()> {
        let ElectionGroup { group, topics, .. } = &self.election_group;
        let mut member = CloseInBackground::from(Member::new(&self.settings(), Some(group))?);
        member.wake_this_thread();
        member.subscribe(topics)?;
        let followed = self.follow_group(&member);
        self.mark_undecided();
        // Unsubscribe first, or the client would join again under its old id as soon as it gave up its partitions.
        member.consumer.unsubscribe();
        member.leave(LEAVE_WAIT);
        followed
    }

    /// Waits for the cluster before joining, so that time spent waiting does not count toward a candidate's age.
    fn await_cluster(&self) -> Result<()> {
        let ElectionGroup { kafka, topics, .. } = &self.election_group;
        let admin = CloseInBackground::from(Member::new(kafka, None)?);
        let keep_trying = |outage: Option<&KafkaError>| {
            if let Some(error) = outage {
                self.events.outage(error);
            }
            !self.state().leaving
        };
        let request = |timeout| admin.partitions(topics, timeout);
        retry_request(admin.health(), request, keep_trying)?;
        Ok(())
    }

    fn settings(&self) -> Kafka {
        let mut kafka = self.election_group.kafka.clone();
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
    fn follow_group(&self, member: &Member) -> Result<()> {
        self.state().awake_at = Instant::now();
        let mut rebalancing_since = Some(Instant::now());
        let mut was_assigned = false;
        while self.renew_session() {
            member.serve();
            self.handle_errors(member)?;
            if member.is_assignment_lost() {
                break;
            }
            let rebalance = member.group_events().rebalances.pop_front();
            match rebalance {
                // Every rebalance begins with a revocation. The leader changes only when the rebalance ends.
                Some(Rebalance::Revoke(partitions)) => {
                    member.unassign(&partitions)?;
                    rebalancing_since = Some(Instant::now());
                }
                Some(Rebalance::Assign(partitions)) => {
                    member.assign(&Offsets::new())?;
                    member.health().clear();
                    self.events.recovered();
                    let leads = self.wins_with(&partitions, member);
                    // Dead members have left the group by now. If two topologies differ, the host that came later must
                    // go.
                    if !was_assigned && !leads {
                        member.check_fingerprints(
                            &self.election_group.kafka,
                            &self.election_group.topics,
                        )?;
                    }
                    was_assigned = true;
                    self.set_outcome(leads);
                    rebalancing_since = None;
                }
                None => thread::park_timeout(TICK),
            }
            // The client does not watch its session during a rebalance.
            let longest = self.timing.session + REBALANCE_SLACK;
            if rebalancing_since.is_some_and(|since| since.elapsed() >= longest) {
                self.mark_undecided();
                if member.health().knows_a_cause() {
                    self.events.outage(&member.health().diagnose());
                }
            }
        }
        Ok(())
    }

    /// Whether this assignment makes the host the leader.
    ///
    /// A deleted topic is assigned to nobody. It is ignored, or every host would stand by in silence.
    fn wins_with(&self, partitions: &[TopicPartition], member: &Member) -> bool {
        let has = |topic: &String| partitions.contains(&(topic.clone(), 0));
        let is_deleted = |topic: &String| {
            let found = member.partitions(std::slice::from_ref(topic), METADATA_TIMEOUT);
            matches!(found, Err(KafkaError::MissingTopic { .. }))
        };
        let topics = &self.election_group.topics;
        topics.iter().any(has) && topics.iter().all(|topic| has(topic) || is_deleted(topic))
    }

    fn renew_session(&self) -> bool {
        let mut state = self.state();
        let is_live =
            !(state.leaving || state.resigning || self.timing.may_have_expired(state.awake_at));
        if is_live {
            state.awake_at = Instant::now();
        }
        is_live
    }

    fn handle_errors(&self, member: &Member) -> Result<()> {
        let action = format!("join the group {}", member.group);
        let codes = std::mem::take(&mut member.group_events().errors);
        let mut errors = codes.into_iter().map(|code| member.health().explain(&action, code));
        let is_permanent = |error: &KafkaError| error.kafka_code().is_some() && !error.is_outage();
        errors.find(is_permanent).map_or(Ok(()), Err)
    }

    fn set_outcome(&self, leads: bool) {
        let mut state = self.state();
        state.leader_state = match state.leader_state {
            _ if !leads => ElectionState::Standby,
            ElectionState::Leading(term) => ElectionState::Leading(term),
            _ => {
                state.last_term += 1;
                ElectionState::Leading(state.last_term)
            }
        };
        self.owner.unpark();
    }

    fn mark_undecided(&self) {
        let mut state = self.state();
        state.leader_state = ElectionState::Undecided;
        state.resigning = false;
        self.owner.unpark();
    }
}
