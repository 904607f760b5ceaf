//! Knowing when a source with an end has reached it.

use std::time::Duration;

use polybolt_core::SourceEvent;

use super::{ConsumerLoop, End};
use crate::error::Result;
use crate::offsets::{Offsets, Place};

const GROUP_WAIT: Duration = Duration::from_secs(2);

impl ConsumerLoop {
    /// Gives the partitions their ends. `highs` shows that one which starts beyond its end is not out of range.
    pub(super) fn apply_ends(&mut self, highs: &Offsets) {
        let Some(ends) = &self.ends else { return };
        self.held.set_ends(ends);
        for (place, &high) in highs {
            if let Some(index) = self.held.find(&place.0, place.1)
                && let next = self.held.slots()[index].next
                && next <= high
            {
                self.held.reach(index, next);
            }
        }
    }

    /// Reports the end once every partition is read to its end here, or committed to its end by the group.
    pub(super) fn look_for_end(&mut self, is_tick: bool) -> Result<()> {
        if let (End::Fed(feeds, _), None) = (&self.job.end, &self.ends)
            && feeds.are_done()?
        {
            let topics = self.job.subscription.topics.clone();
            let ends = self.persist(|member, timeout| {
                member.latest(&member.places(&topics, timeout)?, timeout)
            })?;
            self.ends = Some(ends.clone());
            self.apply_ends(&ends);
        }
        let Some(ends) = &self.ends else { return Ok(()) };
        let is_reading = || !self.held.slots().iter().all(|slot| slot.at_end);
        if self.ended || self.revocation.is_some() || !self.unsaved.is_empty() || is_reading() {
            return Ok(());
        }
        let is_elsewhere = |(topic, number): &&Place| self.held.find(topic, *number).is_none();
        let elsewhere: Vec<_> = ends.keys().filter(is_elsewhere).cloned().collect();
        if elsewhere.is_empty() || (is_tick && self.group_has_finished(&elsewhere, ends)) {
            self.ended = true;
            self.events.send(SourceEvent::Ended);
        }
        Ok(())
    }

    /// A failure to find out is no news: it is asked again, and the watchdog reports any outage.
    fn group_has_finished(&self, places: &[Place], ends: &Offsets) -> bool {
        let ask = || -> Result<bool> {
            let committed = self.member.committed(places, GROUP_WAIT)?;
            if places.iter().any(|place| committed.get(place) < ends.get(place)) {
                return Ok(false);
            }
            // An offset past the log's end is out of range, which its owner has yet to find.
            let highs = self.member.latest(places, GROUP_WAIT)?;
            Ok(places.iter().all(|place| committed.get(place) <= highs.get(place)))
        };
        ask().unwrap_or(false)
    }
}
