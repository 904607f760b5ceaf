//! Moving a stopped topology's offsets: in its group, and in its journal if it has one.

use std::fmt;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use polybolt_config::{Fingerprint, Start, Subscription, Topology};
use polybolt_connector::{Events, lock};
use polybolt_core::{ComponentId, JournalCommand, JournalEvent, Partition};

use crate::background_close::CloseInBackground;
use crate::bookmarks::{Bookmark, Bookmarks};
use crate::error::{ClientFailure, JournalError, KafkaError, Result};
use crate::journal::{Journal, JournalControl, JournalMessage, JournalSpec, Purpose};
use crate::member::{Member, is_membership_error};
use crate::offsets::to_partition;
use crate::probe::retry_briefly;
use crate::retry::Waiter;
use crate::settings::overridden;

/// Once the cluster has answered, a seek gives up only when an outage has been reported for this long.
const PATIENCE: Duration = Duration::from_secs(300);
/// Reports that are further apart than this are of different outages.
const OUTAGE_GAP: Duration = Duration::from_secs(10);

/// What a seek did to one partition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Moved {
    /// The partition whose offset was set.
    pub partition: Partition,
    /// The group's offset before, if it had one.
    pub from: Option<i64>,
    /// Its offset now.
    pub to: i64,
}

impl fmt::Display for Moved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.from {
            Some(from) => write!(f, "{}: from offset {from} to {}", self.partition, self.to),
            None => write!(f, "{}: from no offset to {}", self.partition, self.to),
        }
    }
}

/// Moves the offsets of a Kafka spout's group, which must have no live member.
///
/// `abandon` gives up its records in unfinished batches.
pub fn seek(
    topology: &Topology,
    (spout, subscription): (ComponentId, &Subscription),
    to: &Start,
    abandon: bool,
) -> Result<Vec<Moved>> {
    let (control, outage) = impatient_control();
    let moved = if topology.journal.is_some() {
        let spec = JournalSpec {
            plan: topology.plan.clone(),
            fingerprint: Fingerprint::of(topology),
            topic: topology.journal.clone(),
            state: None,
            flushes: false,
            readers: [(spout, subscription.clone())].into(),
            sinks: Vec::new(),
            offsets: Default::default(),
            lineages: [(spout, Default::default())].into(),
            local: false,
            purpose: Purpose::Seek { spout, abandon },
        };
        let mut journal = Journal::new(spec, control);
        let moved = move_offsets(Store::Journal(&mut journal, spout), subscription, to);
        journal.withdraw();
        moved
    } else {
        move_offsets(Store::Group(control), subscription, to)
    };
    let explain = |error| match (error, lock(&outage).take()) {
        (KafkaError::Journal(JournalError::Interrupted), Some(Outage { why, .. })) => {
            ClientFailure::Outage(why).into()
        }
        (error, _) => error,
    };
    moved.map_err(|error| explain(error).within(topology.name_of(spout)))
}

fn move_offsets(
    mut store: Store<'_>,
    subscription: &Subscription,
    to: &Start,
) -> Result<Vec<Moved>> {
    let Subscription { kafka, topics, group, .. } = subscription;
    let kafka = match store {
        // Only under `read_committed` does a request for the group's offsets wait for a transaction that is ending.
        Store::Journal(..) => overridden(kafka, [("isolation.level", "read_committed")]),
        Store::Group(_) => kafka.clone(),
    };
    let member = CloseInBackground::from(Member::new(&kafka, Some(group))?);
    retry_briefly(&member, |member, timeout| member.partitions(topics, timeout).map(drop))?;
    let (before, after) = store.take_over()?.retry_request(member.health(), |timeout| {
        let partitions = member.partitions(topics, timeout)?;
        Ok((member.committed(&partitions, timeout)?, member.resolve(to, &partitions, timeout)?))
    })?;
    let moved = |(tp, to): (_, &Bookmark)| Moved {
        partition: to_partition(tp),
        from: before.get(tp).copied(),
        to: to.offset,
    };
    let moved = after.iter().map(moved).collect();
    store.commit(&member, &after)?;
    Ok(moved)
}

/// What keeps a spout's offsets.
enum Store<'a> {
    Group(JournalControl),
    Journal(&'a mut Journal, ComponentId),
}

impl Store<'_> {
    fn take_over(&mut self) -> Result<&mut JournalControl> {
        match self {
            Self::Group(control) => Ok(control),
            Self::Journal(journal, _) => journal.take_over().map(|()| &mut journal.control),
        }
    }

    fn commit(self, member: &Member, offsets: &Bookmarks) -> Result<()> {
        match self {
            Self::Journal(journal, spout) => journal.set_offsets(spout, offsets),
            // The coordinator takes a commit from outside the group only while the group is empty.
            Self::Group(mut control) => control.retry_request(member.health(), |timeout| {
                member.commit(offsets, timeout).map_err(|error| match error.kafka_code() {
                    Some(code) if is_membership_error(code) => {
                        KafkaError::GroupActive(member.group.clone())
                    }
                    _ => error,
                })
            }),
        }
    }
}

struct Outage {
    why: String,
    since: Instant,
    reported_at: Instant,
}

/// A control that closes itself when an outage lasts, and the latest outage.
fn impatient_control() -> (JournalControl, Arc<Mutex<Option<Outage>>>) {
    let (sender, inbox) = mpsc::channel();
    let outage = Arc::new(Mutex::new(None::<Outage>));
    let latest = outage.clone();
    let events = Events::new("seek", move |event| {
        let JournalEvent::Outage(why) = event else { return };
        let (mut latest, now) = (lock(&latest), Instant::now());
        let ongoing = latest.take().filter(|last| now - last.reported_at < OUTAGE_GAP);
        let since = ongoing.map_or(now, |last| last.since);
        if since == now {
            tracing::warn!("waiting: {why}");
        }
        *latest = Some(Outage { why, since, reported_at: now });
        if now - since >= PATIENCE {
            sender.send(JournalMessage::Command(JournalCommand::Close)).ok();
        }
    });
    (JournalControl::new(inbox, events), outage)
}
