//! The connectors' part in running on many hosts: the election of the active one, and the writers of hops.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use rdkafka::error::RDKafkaErrorCode as Code;

use super::error::{ConnectorError, Result};
use super::kafka::standby::{self, Ballot, Election};
use super::kafka::{self, Writer, company};
use super::link::{Events, Mailbox, spawn};
use super::{Connectors, Endpoint, SinkHandle, endpoints};
use crate::model::{ComponentId, SinkEvent, SourceEvent, Standing};
use crate::topology::{Hop, Shape, Subscription};

/// This host's candidacy to be the active one. Dropping it withdraws, so that a standby takes over at once.
pub struct Candidacy {
    election: Arc<Election>,
    /// The broker allows no election.
    is_barred: Arc<AtomicBool>,
}

impl Candidacy {
    /// It is right even in the first moment after a freeze.
    pub fn standing(&self) -> Standing {
        match self.election.standing() {
            _ if self.is_barred.load(Ordering::Relaxed) => Standing::Leading,
            standby::Standing::Leading(_) => Standing::Leading,
            standby::Standing::Behind => Standing::StandingBy,
            standby::Standing::Undecided => Standing::Undecided,
        }
    }
}

impl Drop for Candidacy {
    fn drop(&mut self) {
        self.election.leave();
    }
}

impl Connectors {
    /// Enters the election, if only one host may be active. Its troubles are those of the first Kafka spout.
    ///
    /// `nudge` is called whenever the standing may have changed.
    pub fn candidacy(
        &self,
        events: impl Fn(ComponentId, SourceEvent) + Send + Sync + 'static,
        nudge: impl Fn() + Send + 'static,
    ) -> Result<Option<Candidacy>> {
        let Some((spout, Subscription { kafka, group, topics, .. })) = self.electing_spout() else {
            return Ok(None);
        };
        let group = format!("{group}-standby");
        let ballot = Ballot {
            kafka: company::shaped(kafka, Shape::of(&self.plan)),
            group: group.clone(),
            topics: topics.clone(),
            secrets: self.plan.secrets.clone(),
        };
        let events =
            Events::new(&self.plan.component(spout).name, move |event| events(spout, event));
        let is_barred = Arc::new(AtomicBool::new(false));
        let (barred, (sender, entered)) = (is_barred.clone(), mpsc::channel());
        spawn("kafka election", move || {
            let election = Election::enter(ballot, events.clone()).map(Arc::new);
            let watched = election.as_ref().map(Arc::downgrade).unwrap_or_default();
            sender.send(election).ok();
            while let Some(checked) = watched.upgrade().map(|election| election.check()) {
                match checked {
                    // Rights that were granted for the spout's own group alone must go on being enough.
                    Err(error) if error.kafka_code() == Some(Code::GroupAuthorizationFailed) => {
                        tracing::warn!(
                            "this host may not join the group {group}, so it is active unasked; run no second one"
                        );
                        barred.store(true, Ordering::Relaxed);
                    }
                    Err(error) => events.fail(&error),
                    Ok(()) => {}
                }
                nudge();
                thread::park();
            }
        })?;
        let election = entered.recv().ok().transpose()?;
        Ok(election.map(|election| Candidacy { election, is_barred }))
    }

    /// The Kafka spout whose name comes first, if there is to be an election.
    pub(super) fn electing_spout(&self) -> Option<(ComponentId, &Subscription)> {
        let spouts = endpoints(&self.plan).filter_map(|(id, endpoint)| match endpoint {
            Endpoint::ReadsTopics(subscription) => Some((id, subscription)),
            _ => None,
        });
        let first = spouts.min_by_key(|&(id, _)| &self.plan.component(id).name);
        first.filter(|_| self.has_company() && self.plan.needs_one_host())
    }

    /// The subscription with a client id that shows other hosts what this one runs, unless the user has chosen one: quotas may go by it.
    pub(super) fn in_company(&self, subscription: &Subscription) -> Subscription {
        let mut subscription = subscription.clone();
        if self.has_company() && !subscription.kafka.properties.contains_key(company::CLIENT_ID) {
            subscription.kafka = company::shaped(&subscription.kafka, Shape::of(&self.plan));
        }
        subscription
    }

    /// Whether other hosts may be in this run's groups.
    fn has_company(&self) -> bool {
        !self.options.local && !self.options.redrive
    }

    pub(super) fn write_hop(
        &self,
        hop: &Hop,
        events: Arc<Events<SinkEvent>>,
    ) -> Result<SinkHandle> {
        let (hop, secrets) = (hop.clone(), self.plan.secrets.clone());
        let mailbox = Mailbox::spawn("kafka hop", move |inbox| {
            // The writer comes second, or its first question could make a broker create the topic its own way.
            let write = || -> Result<(), ConnectorError> {
                kafka::hop::prepare(&hop, &secrets, &events)?;
                let writer = Writer::new(&hop.topic, &secrets)?;
                kafka::sink::run(writer, kafka::sink::Content::Hop, &inbox, &events)
            };
            write().unwrap_or_else(|error| events.fail(&error));
        });
        mailbox.map(SinkHandle::from)
    }
}
