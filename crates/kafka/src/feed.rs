//! Feeds: files streamed into the local broker, which keeps only the last 5 MiB of a partition.
//!
//! So a feed stays a bounded distance ahead of the slowest spout that reads its topic.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, Thread};

use polybolt_config::FileOrStdio;
use polybolt_connector::lock;
use polybolt_core::{ComponentId, Partition};
use polybolt_files::Lines;
use polybolt_formats::FeedEncoder;

use crate::error::{FeedError, KafkaError, Result};
use crate::native::Outgoing;
use crate::writer::{DeliveryReport, Produce, Writer};

/// One request at a time keeps the order. The size limit is so high that any line that can be read can be sent.
pub const PROPERTIES: &[(&str, &str)] = &[
    ("enable.idempotence", "false"),
    ("linger.ms", "1"),
    ("max.in.flight", "1"),
    ("message.max.bytes", "1000000000"),
];
const UNREAD_BYTES: usize = 3 << 20;
const RUN_BYTES: usize = 1 << 20;
/// More than Kafka's framing adds to a record, even alone in its batch.
const RECORD_OVERHEAD: usize = 100;

/// The files that go into one topic.
pub struct Feed {
    pub topic: String,
    pub files: Vec<FileOrStdio>,
    pub line_limit: usize,
    /// Absent if lines go in as they are.
    pub encoder: Option<FeedEncoder>,
}

/// Shared by the feeds and the spouts: how far each spout has read, and whether the feeds are done.
pub struct Feeds {
    /// The spouts that fill a join's table.
    tables: BTreeSet<ComponentId>,
    /// The topics with a spout that waits until another has read them to their end.
    awaited: BTreeSet<String>,
    state: Mutex<FeedProgress>,
    progress: Condvar,
}

struct FeedProgress {
    /// Each spout and topic, with the next offset to be read there.
    readers: Vec<(ComponentId, String, i64)>,
    /// The topics whose feeds have not ended.
    running: BTreeSet<String>,
    failure: Option<Arc<KafkaError>>,
    /// The spouts' threads.
    waiters: Vec<Thread>,
}

impl Feeds {
    pub fn new(
        running: BTreeSet<String>,
        readers: Vec<(ComponentId, String)>,
        tables: BTreeSet<ComponentId>,
        awaited: BTreeSet<String>,
    ) -> Self {
        let readers = readers.into_iter().map(|(spout, topic)| (spout, topic, 0)).collect();
        let state = FeedProgress { readers, running, failure: None, waiters: Vec::new() };
        Self { tables, awaited, state: Mutex::new(state), progress: Condvar::new() }
    }

    /// Unparks the calling thread whenever a feed ends.
    pub fn wake_this_thread(&self) {
        lock(&self.state).waiters.push(thread::current());
    }

    /// Whether every line is in its topic. A table goes by its own topics, since a stream's feed waits for it.
    pub fn are_done(&self, spout: ComponentId) -> Result<bool> {
        let state = lock(&self.state);
        let mut own = state.readers.iter().filter(|reader| reader.0 == spout);
        match &state.failure {
            Some(error) => Err(FeedError::Stopped(error.clone()).into()),
            None if self.tables.contains(&spout) => {
                Ok(own.all(|it| !state.running.contains(&it.1)))
            }
            None => Ok(state.running.is_empty()),
        }
    }

    /// Notes that a spout has read everything before `offset`.
    pub fn advance(&self, spout: ComponentId, topic: &str, offset: i64) {
        for (reader, read, next) in &mut lock(&self.state).readers {
            if *reader == spout && read == topic {
                *next = offset;
            }
        }
        self.progress.notify_all();
    }

    /// Writes the files to the topic, one after another.
    pub fn run(&self, mut writer: Writer, feed: Feed) {
        writer.wake_this_thread();
        let topic = feed.topic.clone();
        let fed = self.feed(&writer, feed);
        let mut state = lock(&self.state);
        state.running.remove(&topic);
        if let Err(error) = fed {
            state.failure = Some(Arc::new(error));
        }
        for thread in &state.waiters {
            thread.unpark();
        }
    }

    fn feed(&self, writer: &Writer, feed: Feed) -> Result<()> {
        let Feed { topic, files, line_limit, mut encoder } = feed;
        if let Some(encoder) = &mut encoder {
            encoder.prepare(&topic)?;
        }
        let mut unread = VecDeque::new();
        for file in &files {
            for chunk in Lines::open(file, line_limit).map_err(FeedError::File)? {
                let chunk = chunk.map_err(FeedError::File)?;
                let Some(encoder) = &encoder else {
                    let plain = |(_, line)| Outgoing { id: 0, key: None, value: Some(line) };
                    self.pace(writer, &topic, &mut unread, chunk.iter().map(plain))?;
                    continue;
                };
                let encode = |(number, line)| {
                    encoder.encode(&topic, line).map_err(|source| {
                        let place = Partition::File(name_of(file)).record(number);
                        FeedError::Line { place, source }
                    })
                };
                let encoded = chunk.iter().map(encode).collect::<Result<Vec<_>, _>>()?;
                let records = encoded.iter().map(|(key, value)| Outgoing {
                    id: 0,
                    key: key.as_deref(),
                    value: value.as_deref(),
                });
                self.pace(writer, &topic, &mut unread, records)?;
            }
        }
        Ok(())
    }

    /// Sends records as the spouts make room.
    ///
    /// `unread` has the end offset and the size of each run of records that some spout has yet to read.
    fn pace<'a>(
        &self,
        writer: &Writer,
        topic: &str,
        unread: &mut VecDeque<(i64, usize)>,
        records: impl Iterator<Item = Outgoing<'a>>,
    ) -> Result<()> {
        let (mut records, mut run) = (records.peekable(), Vec::new());
        while records.peek().is_some() {
            // A schema's defaults can make a chunk of lines far larger.
            let mut size = 0;
            while let Some(record) = records.next_if(|_| size < RUN_BYTES) {
                let content = [record.key, record.value].into_iter().flatten().map(<[u8]>::len);
                size += content.sum::<usize>() + RECORD_OVERHEAD;
                run.push(record);
            }
            while unread.iter().map(|&(_, size)| size).sum::<usize>() + size > UNREAD_BYTES
                && let Some((end, _)) = unread.pop_front()
            {
                if self.awaited.contains(topic) {
                    return Err(FeedError::AwaitsItself(topic.to_owned()).into());
                }
                self.await_readers(topic, end);
            }
            unread.push_back((send(writer, run.drain(..))?, size));
        }
        Ok(())
    }

    fn await_readers(&self, topic: &str, offset: i64) {
        let behind = |state: &mut FeedProgress| {
            state.readers.iter().any(|(_, read, next)| read == topic && *next < offset)
        };
        let state = self.progress.wait_while(lock(&self.state), behind);
        drop(state.unwrap_or_else(PoisonError::into_inner));
    }
}

fn name_of(file: &FileOrStdio) -> String {
    match file {
        FileOrStdio::Standard => "standard input".to_owned(),
        FileOrStdio::Path(path) => path.display().to_string(),
    }
}

/// Returns the offset after the last record, once the broker has them all.
fn send<'a>(writer: &Writer, records: impl ExactSizeIterator<Item = Outgoing<'a>>) -> Result<i64> {
    let mut unanswered = records.len();
    let refused = writer.write(records);
    if let Some(&(_, code)) = refused.first() {
        return Err(writer.explain(code));
    }
    let (mut end, mut reports) = (0, Vec::new());
    while unanswered > 0 {
        if !writer.next_reports(&mut reports) {
            thread::park();
        }
        for DeliveryReport { outcome, .. } in &reports {
            end = end.max(outcome.map_err(|code| writer.explain(code))? + 1);
            unanswered -= 1;
        }
    }
    Ok(end)
}
