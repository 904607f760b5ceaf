//! The thread that keeps this host in the election's group, and tells its [`Candidacy`] what the group says.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use polybolt_config::Kafka;
use polybolt_connector::{Backoff, ConnectorEvent, Events, lock, retry};
use polybolt_core::Time;
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::candidacy::{Candidacy, Timing};
use super::{ElectionGroup, LEAVE_WAIT};
use crate::background_close::CloseInBackground;
use crate::error::{KafkaError, Result};
use crate::member::{Member, Rebalance};
use crate::offsets::{Offsets, TopicPartition};
use crate::retry::retry_request;

const TICK: Duration = Duration::from_millis(50);
const REJOIN_BACKOFF: Backoff =
    Backoff::new(Duration::from_secs(1), Duration::from_secs(1)).interruptible();
const METADATA_TIMEOUT: Duration = Duration::from_secs(1);
/// The user's settings that would change who is given partition 0.
const DROPPED: &[&str] =
    &["client.rack", "group.instance.id", "group.protocol", "group.remote.assignor"];

pub struct Candidate<E> {
    pub election_group: ElectionGroup,
    pub timing: Timing,
    pub candidacy: Arc<Mutex<Candidacy>>,
    pub events: Arc<Events<E>>,
    pub on_change: Box<dyn Fn(Option<KafkaError>) + Send>,
}

impl<E: ConnectorEvent> Candidate<E> {
    pub fn run(self) {
        let mut outcome = self.await_cluster().and_then(|()| self.run_session());
        while outcome.is_ok() && self.await_cluster_again() {
            outcome = self.run_session();
        }
        let ElectionGroup { group, is_optional, .. } = &self.election_group;
        let is_kept_out =
            |error: &KafkaError| error.kafka_code() == Some(Code::GroupAuthorizationFailed);
        match outcome {
            _ if self.candidacy().is_leaving() => {}
            Err(error) if *is_optional && is_kept_out(&error) => {
                tracing::warn!(
                    "this host may not join the group {group}, so it is active unasked; run no second one"
                );
                self.candidacy().lead_unopposed();
                (self.on_change)(None);
            }
            outcome => (self.on_change)(outcome.err()),
        }
    }

    /// Waits for the cluster between two sessions. Returns false if the host is leaving instead.
    ///
    /// These settings have worked before, so even a refused login or a missing topic counts as an outage.
    fn await_cluster_again(&self) -> bool {
        retry(REJOIN_BACKOFF, || {
            if self.candidacy().is_leaving() {
                return ControlFlow::Break(false);
            }
            match self.await_cluster() {
                Ok(()) => ControlFlow::Break(true),
                Err(_) if self.candidacy().is_leaving() => ControlFlow::Break(false),
                Err(error) => {
                    self.events.outage(&error);
                    ControlFlow::Continue(())
                }
            }
        })
    }

    fn candidacy(&self) -> MutexGuard<'_, Candidacy> {
        lock(&self.candidacy)
    }

    /// Joins the group, and stays for one session.
    fn run_session(&self) -> Result<()> {
        let ElectionGroup { group, topics, .. } = &self.election_group;
        let mut member = CloseInBackground::from(Member::new(&self.settings(), Some(group))?);
        member.wake_this_thread();
        member.subscribe(topics)?;
        let followed = self.follow_group(&member);
        self.candidacy().end_session();
        (self.on_change)(None);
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
            !self.candidacy().is_leaving()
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
        self.candidacy().begin_session(Instant::now());
        let mut was_assigned = false;
        while self.candidacy().renew_session(Instant::now()) {
            member.serve();
            self.handle_errors(member)?;
            if member.is_assignment_lost() {
                break;
            }
            let rebalance = member.group_events().rebalances.pop_front();
            match rebalance {
                Some(Rebalance::Revoke(partitions)) => {
                    member.unassign(&partitions)?;
                    self.candidacy().revoke(Instant::now());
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
                    self.candidacy().assign(leads);
                    (self.on_change)(None);
                }
                None => thread::park_timeout(TICK),
            }
            if self.candidacy().give_up_on_rebalance(Instant::now()) {
                (self.on_change)(None);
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

    fn handle_errors(&self, member: &Member) -> Result<()> {
        let action = format!("join the group {}", member.group);
        let codes = std::mem::take(&mut member.group_events().errors);
        let mut errors = codes.into_iter().map(|code| member.health().explain(&action, code));
        let is_permanent = |error: &KafkaError| error.kafka_code().is_some() && !error.is_outage();
        errors.find(is_permanent).map_or(Ok(()), Err)
    }
}
