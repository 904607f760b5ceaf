//! How a command waits for Kafka. Unlike a host, it gives up in the end.

use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use polybolt_connector::{Events, lock};
use polybolt_core::{JournalCommand, JournalEvent};

use crate::error::{ClientFailure, JournalError, KafkaError};
use crate::journal::{JournalControl, JournalMessage};

/// Once the cluster has answered, a command gives up only when an outage has been reported for this long.
const PATIENCE: Duration = Duration::from_secs(300);
/// Reports that are further apart than this are of different outages.
const OUTAGE_GAP: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct LatestOutage(Arc<Mutex<Option<Outage>>>);

impl LatestOutage {
    /// Names the outage, if that is why the command gave up.
    pub fn explain(&self, error: KafkaError) -> KafkaError {
        match (error, lock(&self.0).take()) {
            (KafkaError::Journal(JournalError::Interrupted), Some(Outage { why, .. })) => {
                ClientFailure::Outage(why).into()
            }
            (error, _) => error,
        }
    }
}

struct Outage {
    why: String,
    since: Instant,
    reported_at: Instant,
}

/// A control that closes itself when an outage lasts, and the latest outage.
pub fn impatient_control(name: &str) -> (JournalControl, LatestOutage) {
    let (sender, inbox) = mpsc::channel();
    let outage = Arc::new(Mutex::new(None::<Outage>));
    let latest = outage.clone();
    let events = Events::new(name, move |event| {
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
    (JournalControl::new(inbox, events), LatestOutage(outage))
}
