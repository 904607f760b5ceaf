//! Moving a stopped topology's offsets, in its journal and in the group alike.

use std::sync::{Arc, Mutex, mpsc};

use polybolt_config::Start;
use polybolt_connector::{Events, lock};
use polybolt_core::{ComponentId, JournalCommand, JournalEvent};

use super::{Bookmarks, Job, Journal, Order};
use crate::error::{JournalError, KafkaError, Result};
use crate::offsets::partition;
use crate::seek::Moved;

/// About as many seconds, since an outage is reported once a second.
const PATIENCE: usize = 5;

/// It takes the lead like any host, so nothing can commit meanwhile.
pub fn seek(job: Job, spout: ComponentId, to: &Start, abandon: bool) -> Result<Vec<Moved>> {
    let ((orders, inbox), outages) = (mpsc::channel(), Arc::new(Mutex::new(Vec::new())));
    let heard = outages.clone();
    let events = Events::new("journal", move |event| {
        let JournalEvent::Outage(why) = event else { return };
        lock(&heard).push(why);
        if lock(&heard).len() >= PATIENCE {
            orders.send(Order::Command(JournalCommand::Close)).ok();
        }
    });
    let mut journal = Journal::new(job, inbox, events);
    let moved = journal.seek(spout, to, abandon);
    journal.withdraw();
    moved.map_err(|error| match (error, lock(&outages).pop()) {
        (KafkaError::Journal(JournalError::Interrupted), Some(why)) => KafkaError::ClientDead(why),
        (error, _) => error,
    })
}

impl Journal {
    fn seek(&mut self, spout: ComponentId, to: &Start, abandon: bool) -> Result<Vec<Moved>> {
        self.prepare()?;
        self.await_turn()?;
        self.fence_and_read()?;
        let name = &self.job.plan.component(spout).name;
        match self.contents.unfinished(name) {
            Some(txid) if !abandon => return Err(JournalError::Unfinished(txid).into()),
            Some(txid) => {
                tracing::warn!("{name}: its records in batch {txid} and later ones are given up");
                self.contents.abandon(name);
            }
            None => {}
        }
        let (member, topics) = (self.reader(spout)?, &self.job.readers[&spout].topics);
        let (before, after) = self.watch.persist(member.health(), |timeout| {
            let places = member.places(topics, timeout)?;
            Ok((member.committed(&places, timeout)?, member.resolve(to, &places, timeout)?))
        })?;
        let moved =
            |(at, &to)| Moved { partition: partition(at), from: before.get(at).copied(), to };
        let moved = after.iter().map(moved).collect();
        self.begin()?;
        self.commit(self.contents.clone(), Bookmarks::from([(spout, after)]))?;
        Ok(moved)
    }
}
