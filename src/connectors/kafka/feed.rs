//! Feeds: files streamed into the local broker, which keeps only the last 5 MiB of a partition.
//!
//! So a feed stays a bounded distance ahead of the slowest spout that reads its topic.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread::{self, Thread};

use super::native::Outgoing;
use super::writer::{Outlet, Writer};
use crate::connectors::error::{ConnectorError, Result};
use crate::connectors::file::Lines;
use crate::connectors::link::lock;
use crate::model::ComponentId;
use crate::topology::File;

/// One request at a time keeps the order, and any line that can be read can be sent.
pub const PROPERTIES: &[(&str, &str)] = &[
    ("enable.idempotence", "false"),
    ("linger.ms", "1"),
    ("max.in.flight", "1"),
    ("message.max.bytes", "1000000000"),
];
const UNREAD_BYTES: usize = 3 << 20;
/// More than Kafka's framing adds to a record, even alone in its batch.
const RECORD_OVERHEAD: usize = 100;

/// What the feeds and the spouts know of each other.
pub struct Feeds {
    state: Mutex<State>,
    progress: Condvar,
}

struct State {
    /// Each spout and topic, with the next offset to be read there.
    readers: Vec<(ComponentId, String, i64)>,
    running: usize,
    failure: Option<String>,
    /// The spouts' threads.
    sleepers: Vec<Thread>,
}

impl Feeds {
    pub fn new(running: usize, readers: Vec<(ComponentId, String)>) -> Self {
        let readers = readers.into_iter().map(|(spout, topic)| (spout, topic, 0)).collect();
        let state = State { readers, running, failure: None, sleepers: Vec::new() };
        Self { state: Mutex::new(state), progress: Condvar::new() }
    }

    /// Unparks the calling thread whenever a feed ends.
    pub fn wake_this_thread(&self) {
        lock(&self.state).sleepers.push(thread::current());
    }

    /// Whether every line is in its topic.
    pub fn are_done(&self) -> Result<bool> {
        let state = lock(&self.state);
        match &state.failure {
            Some(why) => Err(ConnectorError::FeedStopped(why.clone())),
            None => Ok(state.running == 0),
        }
    }

    /// Notes that a spout has read everything before `offset`.
    pub fn advance(&self, spout: ComponentId, topic: &str, offset: i64) {
        for reader in &mut lock(&self.state).readers {
            if reader.0 == spout && reader.1 == topic {
                reader.2 = offset;
            }
        }
        self.progress.notify_all();
    }

    /// Writes the files to the topic, one after another.
    pub fn run(&self, mut writer: Writer, topic: &str, files: &[File], line_limit: usize) {
        writer.wake_this_thread();
        let fed = self.feed(&writer, topic, files, line_limit);
        let mut state = lock(&self.state);
        state.running -= 1;
        if let Err(error) = fed {
            state.failure = Some(error.to_string());
        }
        state.sleepers.iter().for_each(Thread::unpark);
    }

    fn feed(&self, writer: &Writer, topic: &str, files: &[File], line_limit: usize) -> Result<()> {
        // The end and the size of each chunk that a spout has yet to read.
        let mut unread: VecDeque<(i64, usize)> = VecDeque::new();
        for file in files {
            for chunk in Lines::open(file, line_limit)? {
                let chunk = chunk?;
                let size = chunk.size() + chunk.iter().len() * RECORD_OVERHEAD;
                while unread.iter().map(|&(_, size)| size).sum::<usize>() + size > UNREAD_BYTES
                    && let Some((end, _)) = unread.pop_front()
                {
                    self.await_readers(topic, end);
                }
                unread.push_back((send(writer, chunk.iter().map(|(_, line)| line))?, size));
            }
        }
        Ok(())
    }

    fn await_readers(&self, topic: &str, offset: i64) {
        let behind = |state: &mut State| {
            state.readers.iter().any(|(_, read, next)| read == topic && *next < offset)
        };
        let state = self.progress.wait_while(lock(&self.state), behind);
        drop(state.unwrap_or_else(PoisonError::into_inner));
    }
}

/// Returns the offset after the last line, once the broker has them all.
fn send<'a>(writer: &Writer, lines: impl ExactSizeIterator<Item = &'a [u8]>) -> Result<i64> {
    let mut unanswered = lines.len();
    let refused = writer.write(lines.map(|line| Outgoing { id: 0, key: None, value: Some(line) }));
    if let Some(&(_, code)) = refused.first() {
        return Err(writer.explain(code));
    }
    let (mut end, mut reports) = (0, Vec::new());
    while unanswered > 0 {
        if !writer.next_reports(&mut reports) {
            thread::park();
        }
        for (_, outcome) in &reports {
            end = end.max(outcome.map_err(|code| writer.explain(code))? + 1);
            unanswered -= 1;
        }
    }
    Ok(end)
}
