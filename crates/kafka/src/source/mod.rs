//! The Kafka spout: one thread that reads and decodes the records of the partitions that it owns.
//!
//! Each step handles the engine's commands, then changes of ownership, and only then reads. So a source that has lost
//! its partitions delivers no more of their records.

mod assignment;
mod end_poller;
mod ending;
mod fetch_size;
mod group;
mod holding;
mod journalled;
mod reader;
mod reading;
mod topic_watch;
mod watchdog;

use std::ops::Range;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use group::Group;
use journalled::Journalled;
use polybolt_config::{HopConfig, Subscription};
use polybolt_connector::{Clock, Events, JournalOffsets, RoleChange, SourceInbox};
use polybolt_core::{ComponentId, Partition, SourceEvent};
use polybolt_formats::decode::Batcher;
use reader::Reader;

use crate::error::{KafkaError, Result};
use crate::feed::Feeds;
use crate::journal::SharedLineage;
use crate::member::Member;

/// How often to do the work that no event triggers.
const TICK: Duration = Duration::from_millis(200);
const LEAVE_WAIT: Duration = Duration::from_secs(2);

/// When a source ends.
pub enum End {
    Never,
    /// At the ends that its topics have when it starts.
    Present,
    /// At the ends that its topics have when the feeds are done. It tells them how far this spout has read.
    Fed(Arc<Feeds>, ComponentId),
}

/// What a source reads, and how.
pub struct ConsumerSpec {
    pub subscription: Subscription,
    pub end: End,
    /// Whether the records are dead letters, whose original records are to be read.
    pub redrive: bool,
    pub batcher: Batcher,
    pub clock: Clock,
    /// Set under `exactly_once`.
    pub journal: Option<(JournalOffsets, SharedLineage)>,
    /// Whether the source is in its group only while the engine says that this host is the active one.
    pub awaits_lead: bool,
    /// Set if its topic is a repartition topic, which may not exist yet.
    pub hop: Option<HopConfig>,
}

/// What gives a source its partitions and keeps their offsets: a consumer group, or the journal.
trait Ownership {
    /// Returns false if everything has been read already.
    fn start(&mut self, reader: &mut Reader) -> Result<bool>;
    fn lead(&mut self, reader: &mut Reader, replay: Vec<(Partition, Range<i64>)>) -> Result<()>;
    fn stand_by(&mut self, reader: &mut Reader) -> Result<()>;
    /// Takes, restarts and gives up partitions, as is due before the next read.
    fn step(&mut self, reader: &mut Reader, is_tick: bool) -> Result<()>;
    fn may_read(&self) -> bool;
    fn may_end(&self) -> bool;
    /// Makes the last commit.
    fn close(&mut self, reader: &mut Reader) -> Result<()>;
}

/// Runs a source on the calling thread until it is closed.
pub fn run(
    member: Member,
    spec: ConsumerSpec,
    inbox: SourceInbox,
    events: Arc<Events<SourceEvent>>,
) {
    let mut ownership: Box<dyn Ownership> = match spec.journal.clone() {
        Some((offsets, lineage)) => Box::new(Journalled::new(offsets, lineage)),
        None => Box::new(Group::default()),
    };
    let mut reader = Reader::new(member, spec, inbox, events);
    if let Err(error) = read_until_closed(&mut reader, &mut *ownership) {
        // An outage ends the work only when a close cuts the waiting short.
        if !(reader.inbox.closing && error.is_outage()) {
            reader.events.fail(&error);
        }
        while reader.inbox.refresh() {
            reader.member.serve();
            thread::park_timeout(TICK);
        }
    }
    reader.member.serve();
    let committed = ownership.close(&mut reader);
    reader.member.leave(LEAVE_WAIT);
    match committed {
        Ok(()) => reader.events.send(SourceEvent::Closed),
        Err(error) => reader.events.fail(&KafkaError::LastCommit(Box::new(error))),
    }
}

fn read_until_closed(reader: &mut Reader, ownership: &mut dyn Ownership) -> Result<()> {
    reader.prepare()?;
    if !ownership.start(reader)? {
        reader.events.send(SourceEvent::Ended);
        reader.inbox.await_close();
        return Ok(());
    }
    let mut ticked = Instant::now();
    while reader.inbox.refresh() {
        let is_tick = ticked.elapsed() >= TICK;
        if is_tick {
            ticked = Instant::now();
        }
        reader.serve()?;
        reader.watch_topics()?;
        while let Some(role) = reader.inbox.roles.pop_front() {
            match role {
                RoleChange::Lead(replay) => ownership.lead(reader, replay)?,
                RoleChange::StandBy => ownership.stand_by(reader)?,
            }
        }
        ownership.step(reader, is_tick)?;
        reader.poll_registry()?;
        let reads = ownership.may_read() && reader.may_send() && !reader.records.is_empty();
        if reads {
            reader.read()?;
        }
        reader.report_polled_ends();
        if ownership.may_end() {
            reader.look_for_end(is_tick)?;
        }
        // What was read may call for another step, as at the end of a replay.
        if !reads && reader.inbox.roles.is_empty() {
            thread::park_timeout(TICK.saturating_sub(ticked.elapsed()));
        }
    }
    Ok(())
}
