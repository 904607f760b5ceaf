//! The engine's side of a source or a sink, for tests.
#![allow(missing_docs, clippy::panic, clippy::unwrap_used, reason = "only tests call these")]

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use polybolt_core::value::Tuples;
use polybolt_core::value::samples::{packed, shown};
use polybolt_core::*;

use crate::{Events, Sink, SinkHandle, Source, SourceHandle};

const TIMEOUT: Duration = Duration::from_secs(60);

pub struct TestSource {
    pub handle: SourceHandle,
    events: Receiver<SourceEvent>,
}

/// Everything that a source sent, up to its end or its failure.
#[derive(Debug, Default)]
pub struct SourceOutput {
    /// As JSON.
    pub tuples: Vec<String>,
    /// The tuples of dead letters, each as `OFFSET: SENDER to RECEIVER: JSON`.
    pub returned: Vec<String>,
    pub positions: Vec<Position>,
    pub skipped: u64,
    pub failure: Option<String>,
}

impl TestSource {
    pub fn start(name: &str, source: impl Source) -> Self {
        let (sender, events) = mpsc::channel();
        let send = move |event| drop(sender.send(event));
        Self { handle: source.start(Events::new(name, send)).unwrap(), events }
    }

    /// Skips `Starts` and `Ends`, which may come at any time.
    pub fn next(&self) -> SourceEvent {
        loop {
            match self.events.recv_timeout(TIMEOUT).unwrap() {
                SourceEvent::Starts(_) | SourceEvent::Ends(_) => {}
                event => return event,
            }
        }
    }

    /// Waits until the first partition's end offset is reported to be in `range`.
    pub fn await_end(&self, range: std::ops::Range<i64>) {
        let events = std::iter::repeat_with(|| self.events.recv_timeout(TIMEOUT).unwrap());
        let is_it =
            |event| matches!(event, SourceEvent::Ends(ends) if range.contains(&ends[0].offset));
        assert!(events.take(60).any(is_it), "no end in {range:?}");
    }

    pub fn read(&self) -> SourceOutput {
        let mut output = SourceOutput::default();
        self.handle.send(SourceCommand::Credit(1));
        loop {
            match self.next() {
                SourceEvent::Records(records) => {
                    output.tuples.extend(records.tuples.iter().map(shown));
                    output.returned.extend(records.returned.iter().map(shown_returned));
                    output.positions.extend(records.positions);
                    output.skipped += records.skipped;
                    self.handle.send(SourceCommand::Credit(1));
                }
                SourceEvent::Ended => return output,
                SourceEvent::Failed(why) => return SourceOutput { failure: Some(why), ..output },
                _ => {}
            }
        }
    }

    /// Returns the events that came before `Closed`.
    pub fn close(&self, finished: Vec<Position>) -> Vec<SourceEvent> {
        self.handle.send(SourceCommand::Close(finished));
        let events = std::iter::repeat_with(|| self.next());
        events.take_while(|event| !matches!(event, SourceEvent::Closed)).collect()
    }

    /// Reads to the end and finishes every record.
    pub fn drain(self) -> SourceOutput {
        let output = self.read();
        self.close(output.positions.clone());
        output
    }
}

fn shown_returned(ReturnedTuple { origin, receiver, record }: &ReturnedTuple) -> String {
    let HopRecord { component, tuple, .. } = HopRecord::decode(record).unwrap();
    format!("{}: {component} to {receiver}: {}", origin.offset, shown(tuple))
}

pub struct TestSink {
    pub handle: SinkHandle,
    events: Receiver<SinkEvent>,
    next_id: TupleId,
    pub sender: Sender,
}

impl TestSink {
    /// Its tuples come from the first stream of `component`.
    pub fn start(name: &str, sink: impl Sink, component: ComponentId) -> Self {
        let (sender, events) = mpsc::channel();
        let send = move |event| drop(sender.send(event));
        let handle = sink.start(Events::new(name, send)).unwrap();
        let sender = Sender { component, stream: StreamId(0), task: TaskId(1) };
        Self { handle, events, next_id: 0, sender }
    }

    pub fn next(&self) -> SinkEvent {
        self.events.recv_timeout(TIMEOUT).unwrap()
    }

    pub fn send(&mut self, tuples: Tuples) {
        let (first, range) = (self.next_id, 0..tuples.len());
        self.next_id += range.end as u64;
        let slices = vec![Slice { tuples: Arc::new(tuples), range }];
        let (sender, ids) = (self.sender, first..self.next_id);
        self.handle.write(Delivery { sender, ids, slices, keys: Vec::new() });
    }

    /// Waits for one answer to each tuple, and returns the ids that were rejected.
    pub fn write(&mut self, tuples: Tuples) -> Vec<TupleId> {
        let (first, mut answered, mut rejected) = (self.next_id, Vec::new(), Vec::new());
        self.send(tuples);
        while (answered.len() as u64) < self.next_id - first {
            match self.next() {
                SinkEvent::Committed | SinkEvent::Aborted(_) => {
                    panic!("nothing was to be committed")
                }
                SinkEvent::Durable(ranges) => answered.extend(ranges.into_iter().flatten()),
                SinkEvent::Rejected(id, _) => {
                    answered.push(id);
                    rejected.push(id);
                }
                SinkEvent::Outage(_) | SinkEvent::Lag(_) => {}
                SinkEvent::Failed(why) => panic!("{why}"),
            }
        }
        answered.sort_unstable();
        assert_eq!(answered, Vec::from_iter(first..self.next_id));
        rejected
    }
}

/// Tuples from their JSON.
pub fn tuples(texts: &[&str]) -> Tuples {
    texts.iter().map(|text| packed(text)).collect()
}
