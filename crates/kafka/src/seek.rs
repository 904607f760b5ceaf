//! Moving a stopped topology's offsets: in its group, and in its journal if it has one.

use std::fmt;

use polybolt_config::{Fingerprint, Start, Subscription, Topology};
use polybolt_core::{ComponentId, Partition};

use crate::background_close::CloseInBackground;
use crate::bookmarks::{Bookmark, Bookmarks};
use crate::error::{KafkaError, Result};
use crate::impatience::impatient_control;
use crate::journal::{Journal, JournalControl, JournalSpec, Purpose};
use crate::member::{Member, is_membership_error};
use crate::offsets::to_partition;
use crate::probe::retry_briefly;
use crate::retry::Waiter;
use crate::settings::overridden;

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
    let (control, outage) = impatient_control("seek");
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
    moved.map_err(|error| outage.explain(error).within(topology.name_of(spout)))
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
