//! Taking partitions on, each from the right offset, and giving them up.

use std::time::{Duration, Instant};

use polybolt_core::{AssignmentId, Position, SourceEvent};
use rdkafka::consumer::Consumer;

use super::{ConsumerLoop, Membership};
use crate::error::{KafkaError, Result};
use crate::member::Change;
use crate::offsets::{Offsets, Place, partition};
use crate::settings;

/// How long a revoke waits for its commit.
const COMMIT_WAIT: Duration = Duration::from_secs(5);

/// Partitions that the engine is finishing. Their [`Change`] stays first in line until it is answered.
pub struct Revocation {
    ids: Vec<AssignmentId>,
    deadline: Instant,
}

impl ConsumerLoop {
    /// Makes the changes that the group waits for, as far as the engine allows.
    pub(super) fn follow_group(&mut self) -> Result<()> {
        loop {
            let Some(change) = self.member.notes().changes.pop_front() else { return Ok(()) };
            let made = match &change {
                Change::Assign(places) => self.assign(places).map(|()| true),
                Change::Revoke(places) => self.revoke(places),
            };
            if !matches!(made, Ok(true)) {
                self.member.notes().changes.push_front(change);
                return made.map(drop);
            }
            self.save_starts()?;
        }
    }

    fn assign(&mut self, places: &[Place]) -> Result<()> {
        self.note_assignment()?;
        let others = self.starts.keys().filter(|place| !places.contains(place));
        let asked: Vec<_> = places.iter().chain(others).cloned().collect();
        let (committed, lows, highs) = self.persist(|member, timeout| {
            let committed = member.committed(&asked, timeout)?;
            Ok((committed, member.earliest(places, timeout)?, member.latest(places, timeout)?))
        })?;
        // All of the start is committed at once, or the next host would take the other partitions for new ones.
        self.starts.retain(|place, _| !committed.contains_key(place));
        let mut starts = Offsets::new();
        for place in places {
            let wanted = committed.get(place).or(self.starts.get(place)).copied();
            starts.insert(
                place.clone(),
                self.start_within(place, wanted, lows[place], highs[place])?,
            );
            let attached = self.records.attach(&place.0, place.1);
            attached
                .map_err(|code| self.member.explain(&format!("read {}", partition(place)), code))?;
        }
        self.member.assign(&starts)?;

        self.unsaved.extend(self.starts.clone());
        let (mut assigned, mut positions) = (Vec::new(), Vec::new());
        for (place, start) in starts {
            let committed = committed.get(&place).copied();
            if committed != Some(start) {
                self.unsaved.insert(place.clone(), start);
            }
            let assignment = self.held.add(place.clone(), start, committed);
            assigned.push((assignment, partition(&place)));
            positions.push(Position { assignment, offset: start });
        }
        self.apply_ends(&highs);
        (self.settled, self.ended) = (true, false);
        self.events.send(SourceEvent::Assigned(assigned));
        self.events.send(SourceEvent::Starts(positions));
        self.report_ends(&highs);
        Ok(())
    }

    /// Where to begin a partition that holds `low..high`. An offset above that is left for the fetch to judge,
    /// since `high` stops at an open transaction.
    pub(super) fn start_within(
        &mut self,
        place: &Place,
        wanted: Option<i64>,
        low: i64,
        high: i64,
    ) -> Result<i64> {
        let was_out_of_range = self.resets.remove(place);
        let offset = wanted.unwrap_or(low);
        if offset >= low && !(was_out_of_range && offset > high) {
            return Ok(offset);
        }
        let (name, partition) = (&self.events.name, partition(place));
        if !self.job.subscription.reset_out_of_range {
            return Err(KafkaError::OutOfRange { partition, offset, low, high });
        }
        if offset < low {
            let lost = low - offset;
            tracing::warn!(
                "{name}: lost up to {lost} records of {partition}, which were deleted before they were read; \
                 moving from offset {offset} to {low}"
            );
        } else {
            tracing::warn!(
                "{name}: offset {offset} is past the end of {partition}, which is {high}; starting again from {low}"
            );
        }
        Ok(low)
    }

    /// A fetch found no such offset, and the client has stopped reading that partition.
    pub(super) fn out_of_range(&mut self, place: Place, offset: i64) -> Result<()> {
        let one = [place.clone()];
        let (low, high) = self.persist(|member, timeout| {
            Ok((member.earliest(&one, timeout)?[&place], member.latest(&one, timeout)?[&place]))
        })?;
        if !(low..=high).contains(&offset) && !self.job.subscription.reset_out_of_range {
            return Err(KafkaError::OutOfRange { partition: partition(&place), offset, low, high });
        }
        self.resets.insert(place);
        if self.settled { self.rejoin() } else { Ok(()) }
    }

    /// Gives everything up and joins again: the one safe way to restart a partition under every protocol.
    pub(super) fn rejoin(&mut self) -> Result<()> {
        self.unsettle();
        self.member.consumer.unsubscribe();
        if self.membership == Membership::Outside {
            return Ok(());
        }
        self.member.subscribe(&self.job.subscription.topics)
    }

    pub(super) fn unsettle(&mut self) {
        self.settled = false;
        // What the engine cannot finish in time will have to be read again, here or elsewhere.
        if std::mem::take(&mut self.ended) {
            self.events.send(SourceEvent::Assigned(Vec::new()));
        }
    }

    /// Returns false while the engine is still finishing the partitions.
    fn revoke(&mut self, places: &[Place]) -> Result<bool> {
        let lost = self.member.has_lost_its_place();
        let Revocation { ids, deadline } = self.revocation.take().unwrap_or_else(|| {
            self.unsettle();
            self.inbox.released = false;
            let ids = self.held.ids_of(places);
            if !lost && !ids.is_empty() {
                self.events.send(SourceEvent::Revoking(ids.clone()));
            }
            let wait = settings::rebalance_timeout(&self.job.subscription.kafka) / 2;
            Revocation { ids, deadline: Instant::now() + wait }
        });
        if self.inbox.released && !lost {
            self.note_finished();
            if let Err(error) = self.commit_finished(COMMIT_WAIT) {
                tracing::warn!("{}: some records will be read again: {error}", self.events.name);
            }
        } else if !ids.is_empty() {
            if !lost && Instant::now() < deadline {
                self.revocation = Some(Revocation { ids, deadline });
                return Ok(false);
            }
            // The client commits what is stored as it lets go, unless the partitions are lost already.
            self.store();
            self.events.send(SourceEvent::Lost(ids.clone()));
        }
        self.held.remove(&ids);
        self.unsaved.retain(|(topic, number), _| self.held.find(topic, *number).is_some());
        self.records
            .retain(|message| self.held.find(message.topic(), message.partition()).is_some());
        self.member.unassign(places)?;
        // An incremental revoke need not be followed by an assignment.
        self.settled = !self.held.slots().is_empty();
        Ok(true)
    }
}
