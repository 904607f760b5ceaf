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
        let mut outcome = self.admin().and_then(|admin| self.await_cluster(&admin));
        outcome = outcome.and_then(|()| self.run_session());
        while outcome.is_ok() && !self.candidacy().is_leaving() {
            outcome = self.admin().and_then(|admin| {
                if self.await_cluster_again(&admin) { self.run_session() } else { Ok(()) }
            });
        }
        if !self.candidacy().is_leaving() {
            (self.on_change)(outcome.err());
        }
    }

    fn admin(&self) -> Result<CloseInBackground<Member>> {
        Member::new(&self.election_group.kafka, None).map(CloseInBackground::from)
    }

    /// Waits for the cluster between two sessions. Returns false if the host is leaving instead.
    ///
    /// These settings have worked before, so even a refused login or a missing topic counts as an outage.
    fn await_cluster_again(&self, admin: &Member) -> bool {
        retry(REJOIN_BACKOFF, || {
            if self.candidacy().is_leaving() {
                return ControlFlow::Break(false);
            }
            match self.await_cluster(admin) {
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
    fn await_cluster(&self, admin: &Member) -> Result<()> {
        let (events, candidacy) = (&self.events, &self.candidacy);
        let keep_trying = |outage: Option<&KafkaError>| {
            if let Some(error) = outage {
                events.outage(error);
            }
            !lock(candidacy).is_leaving()
        };
        let ElectionGroup { topics, topics_exist, .. } = &self.election_group;
        let explain = |error| if *topics_exist { admin.not_known_yet(error) } else { error };
        let request = |timeout| admin.partitions(topics, timeout).map_err(explain);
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
                    let judge = |timeout| self.judge(&partitions, member, was_assigned, timeout);
                    let leads = match self.retry_in_session(member, judge) {
                        // The group has moved on, or this host has.
                        Err(error) if error.is_outage() => continue,
                        leads => leads?,
                    };
                    was_assigned = true;
                    self.candidacy().assign(leads);
                    (self.on_change)(None);
                }
                None => thread::park_timeout(TICK),
            }
            if self.candidacy().give_up_on_rebalance(Instant::now()) {
                (self.on_change)(None);
                self.events.outage(&member.health().diagnose());
            }
        }
        Ok(())
    }

    /// Retries a request for as long as the present assignment lasts, and keeps the session alive meanwhile.
    fn retry_in_session<T>(
        &self,
        member: &Member,
        request: impl FnMut(Duration) -> Result<T>,
    ) -> Result<T> {
        let (events, candidacy) = (&self.events, &self.candidacy);
        let answer = retry_request(member.health(), request, |outage| {
            if let Some(error) = outage {
                events.outage(error);
            }
            member.serve();
            !member.has_rebalance()
                && !member.is_assignment_lost()
                && lock(candidacy).renew_session(Instant::now())
        })?;
        events.recovered();
        Ok(answer)
    }

    /// Whether this assignment makes the host the leader.
    ///
    /// A deleted topic is assigned to nobody. It is ignored, or every host would stand by in silence.
    fn judge(
        &self,
        partitions: &[TopicPartition],
        member: &Member,
        was_assigned: bool,
        timeout: Duration,
    ) -> Result<bool> {
        let ElectionGroup { kafka, topics, .. } = &self.election_group;
        let has = |topic: &String| partitions.contains(&(topic.clone(), 0));
        let mut leads = topics.iter().any(has);
        for topic in topics.iter().filter(|topic| !has(topic)) {
            leads = leads
                && match member.partitions(std::slice::from_ref(topic), timeout) {
                    Err(error) if error.is_outage() => return Err(error),
                    found => matches!(found, Err(KafkaError::MissingTopic { .. })),
                };
        }
        // Dead members have left the group by now. If two topologies differ, the host that came later must go.
        if !was_assigned && !leads {
            member.check_fingerprints(kafka, topics, timeout)?;
        }
        Ok(leads)
    }

    fn handle_errors(&self, member: &Member) -> Result<()> {
        let action = format!("join the group {}", member.group);
        let codes = std::mem::take(&mut member.group_events().errors);
        if codes.contains(&Code::GroupAuthorizationFailed) {
            return Err(KafkaError::ElectionDenied(member.group.clone()));
        }
        let mut errors = codes.into_iter().map(|code| member.health().explain(&action, code));
        let is_permanent = |error: &KafkaError| error.kafka_code().is_some() && !error.is_outage();
        errors.find(is_permanent).map_or(Ok(()), Err)
    }
}
