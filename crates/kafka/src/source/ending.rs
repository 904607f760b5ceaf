//! Knowing when a source with an end has reached it.

use polybolt_core::{Position, SourceEvent};

use super::{End, Reader, end_poller};
use crate::error::Result;
use crate::offsets::{Offsets, TopicPartition};

impl Reader {
    /// Keeps the engine told of the partitions' ends, for as long as the present consumer lasts.
    pub(super) fn poll_ends(&mut self) -> Result<()> {
        self.end_poller = Some(end_poller::start(&self.member)?);
        Ok(())
    }

    pub(super) fn report_polled_ends(&mut self) {
        while let Some(ends) = self.end_poller.as_ref().and_then(|ends| ends.try_recv().ok()) {
            self.report_ends(&ends);
        }
    }

    /// Sends the engine the end offsets of the partitions that are still assigned.
    ///
    /// A source that is to end reports nothing beyond the offset at which it will stop.
    pub(super) fn report_ends(&mut self, ends: &Offsets) {
        self.fetch_size.note_ends(ends);
        let positions = self.assignment.partitions().iter().filter_map(|assigned| {
            let offset = assigned.end.min(*ends.get(&assigned.tp)?).max(assigned.next);
            Some(Position { assignment: assigned.id, offset })
        });
        let positions: Vec<_> = positions.collect();
        if !positions.is_empty() {
            self.events.send(SourceEvent::Ends(positions));
        }
    }

    /// Sets the offset at which each partition stops.
    ///
    /// A partition that starts beyond that offset is finished, if `highs` shows that it is not out of range.
    pub(super) fn apply_ends(&mut self, highs: &Offsets) {
        let Some(ends) = &mut self.ends else { return };
        // A truncated log may never reach its old end again.
        for (tp, end) in ends.iter_mut() {
            *end = highs.get(tp).map_or(*end, |&high| high.min(*end));
        }
        self.assignment.set_ends(ends);
        for (tp, &high) in highs {
            if let Some(index) = self.assignment.find(&tp.0, tp.1)
                && let next = self.assignment.partitions()[index].next
                && next <= high
            {
                self.assignment.reach(index, next);
            }
        }
    }

    /// Reports the end once every partition is read to its end here, or committed to its end by the group.
    pub(super) fn look_for_end(&mut self, is_tick: bool) -> Result<()> {
        if let (End::Fed(feeds, spout), None) = (&self.spec.end, &self.ends)
            && feeds.are_done(*spout)?
        {
            let partitions = self.partitions()?;
            let ends = self.highs(&partitions)?;
            self.ends = Some(ends.clone());
            self.apply_ends(&ends);
        }
        let Some(ends) = &self.ends else { return Ok(()) };
        if self.ended || !self.assignment.is_at_end() {
            return Ok(());
        }
        let is_elsewhere =
            |(topic, number): &&TopicPartition| self.assignment.find(topic, *number).is_none();
        let elsewhere: Vec<_> = ends.keys().filter(is_elsewhere).cloned().collect();
        if elsewhere.is_empty() || (is_tick && self.group_has_finished(&elsewhere, &ends.clone())) {
            self.ended = true;
            self.events.send(SourceEvent::Ended);
        }
        Ok(())
    }

    /// A failed request counts as no. It is made again later, and the watchdog reports any outage.
    fn group_has_finished(&mut self, partitions: &[TopicPartition], ends: &Offsets) -> bool {
        let finished = self.try_request(|member, timeout| {
            let committed = member.committed(partitions, timeout)?;
            if partitions.iter().any(|tp| committed.get(tp) < ends.get(tp)) {
                return Ok(false);
            }
            // An offset past the log's end is out of range, which its owner has yet to find.
            let highs = member.latest(partitions, timeout)?;
            Ok(partitions.iter().all(|tp| committed.get(tp) <= highs.get(tp)))
        });
        finished.unwrap_or(false)
    }
}
