//! Moving a stopped topology's offsets, in its journal and in the group alike.

use std::sync::{Arc, Mutex, mpsc};

use polybolt_config::Start;
use polybolt_connector::{Events, lock};
use polybolt_core::{ComponentId, JournalCommand, JournalEvent};

use super::control::JournalMessage;
use super::{Journal, JournalSpec, OffsetsBySpout};
use crate::error::{ClientFailure, JournalError, KafkaError, Result};
use crate::offsets::to_partition;
use crate::seek::Moved;

/// A seek gives up after about this many seconds of outage, since an outage is reported once a second.
const MAX_OUTAGE_REPORTS: usize = 5;

/// Moves a spout's offsets. It becomes the leader like any host, so that nothing else can commit meanwhile.
pub fn seek(
    spec: JournalSpec,
    spout: ComponentId,
    to: &Start,
    abandon: bool,
) -> Result<Vec<Moved>> {
    let (sender, inbox) = mpsc::channel();
    let outages = Arc::new(Mutex::new(Vec::new()));
    let reported = outages.clone();
    let events = Events::new("journal", move |event| {
        let JournalEvent::Outage(why) = event else { return };
        lock(&reported).push(why);
        if lock(&reported).len() >= MAX_OUTAGE_REPORTS {
            sender.send(JournalMessage::Command(JournalCommand::Close)).ok();
        }
    });
    let mut journal = Journal::new(spec, inbox, events);
    let moved = journal.seek(spout, to, abandon);
    journal.withdraw();
    moved.map_err(|error| match (error, lock(&outages).pop()) {
        (KafkaError::Journal(JournalError::Interrupted), Some(why)) => {
            ClientFailure::Outage(why).into()
        }
        (error, _) => error,
    })
}

impl Journal {
    fn seek(&mut self, spout: ComponentId, to: &Start, abandon: bool) -> Result<Vec<Moved>> {
        self.prepare()?;
        self.await_leadership()?;
        self.fence_and_read()?;
        let name = &self.spec.plan.component(spout).name;
        match self.contents.unfinished(name) {
            Some(txid) if !abandon => return Err(JournalError::Unfinished(txid).into()),
            Some(txid) => {
                tracing::warn!("{name}: its records in batch {txid} and later ones are given up");
                self.contents.abandon(name);
            }
            None => {}
        }
        let (member, topics) = (self.reader(spout)?, &self.spec.readers[&spout].topics);
        let (before, after) = self.control.retry_request(member.health(), |timeout| {
            let partitions = member.partitions(topics, timeout)?;
            Ok((member.committed(&partitions, timeout)?, member.resolve(to, &partitions, timeout)?))
        })?;
        let moved =
            |(tp, &to)| Moved { partition: to_partition(tp), from: before.get(tp).copied(), to };
        let moved = after.iter().map(moved).collect();
        self.begin()?;
        self.commit(self.contents.clone(), OffsetsBySpout::from([(spout, after)]))?;
        Ok(moved)
    }
}
