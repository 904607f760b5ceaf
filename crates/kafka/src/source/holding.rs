//! Leaves the partitions that are ahead in event time unread for a while.

use std::time::Duration;

use rdkafka::Offset;
use rdkafka::consumer::Consumer;

use super::Reader;
use crate::bookmarks::{Bookmarks, list_of};
use crate::error::{ClientFailure, Result};
use crate::offsets::list;

impl Reader {
    /// Pauses and resumes partitions, so that just those are paused which the engine holds.
    pub(super) fn apply_holds(&mut self) -> Result<()> {
        if self.paused == self.inbox.held {
            return Ok(());
        }
        let (mut held, mut released) = (Bookmarks::new(), Vec::new());
        for assigned in self.assignment.partitions() {
            match (self.paused.contains(&assigned.id), self.inbox.held.contains(&assigned.id)) {
                (false, true) => {
                    drop(held.insert(assigned.tp.clone(), assigned.bookmark(assigned.next)))
                }
                (true, false) => released.push(assigned.tp.clone()),
                _ => {}
            }
        }
        self.paused.clone_from(&self.inbox.held);
        let consumer = &self.member.consumer;
        if !held.is_empty() {
            // A pause drops what was fetched ahead. If none of it had been read, librdkafka would resume after it.
            let positions = list_of(&held);
            consumer.pause(&positions).map_err(ClientFailure::Call)?;
            consumer.seek_partitions(positions, Duration::ZERO).map_err(ClientFailure::Call)?;
        }
        if !released.is_empty() {
            let partitions = list(released.iter().map(|tp| (tp, Offset::Invalid)));
            consumer.resume(&partitions).map_err(ClientFailure::Call)?;
            // The thread of a broker that has nothing to fetch sleeps for up to a second, unless it gets a request.
            if let Ok(ends) = self.try_request(|member, timeout| member.latest(&released, timeout))
            {
                self.report_ends(&ends);
            }
        }
        Ok(())
    }
}
