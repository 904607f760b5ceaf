//! The file spout, and the redrive of a file of dead letters.
//!
//! A second thread does the reading, so that a silent pipe cannot keep the source from closing.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::mpsc::{self, TryRecvError};
use std::thread;
use std::time::Instant;

use polybolt_config::FileOrStdio;
use polybolt_connector::{
    Clock, ENDS_PERIOD, Events, JournalOffsets, Source, SourceHandle, SourceInbox, spawn,
};
use polybolt_core::{AssignmentId, Origin, Partition, Position, SourceEvent};
use polybolt_formats::decode::Batcher;
use polybolt_formats::letters::{BadLetter, line};
use polybolt_formats::record::Record;

use crate::error::{FileError, Result};
use crate::lines::{Chunk, Lines};
use crate::redrive::DeadLetterSnapshot;

const ASSIGNMENT: AssignmentId = AssignmentId(0);

/// A source that reads a file.
pub struct FileSource {
    /// What it reads.
    pub input: FileInput,
    /// Turns its records into tuples.
    pub batcher: Batcher,
    /// Stamps its records.
    pub clock: Clock,
    /// Set under `exactly_once`.
    pub journal: Option<JournalOffsets>,
}

/// What a [`FileSource`] reads.
pub enum FileInput {
    /// A record a line, each of at most this many bytes.
    Lines(FileOrStdio, usize),
    /// The spout's dead letters, in a redrive.
    DeadLetters(PathBuf),
    /// Nothing: this is a redrive, and the spout keeps no dead letters.
    Empty,
}

impl Source for FileSource {
    type Error = FileError;

    fn start(self, events: Arc<Events<SourceEvent>>) -> Result<SourceHandle> {
        let Self { input, batcher, clock, journal } = self;
        let work = move |inbox| {
            let reader = FileReader { batcher, clock, inbox, journal, events: &events };
            match input {
                FileInput::Lines(file, line_limit) => reader.read(file, line_limit),
                FileInput::DeadLetters(path) => reader.redrive(&path),
                FileInput::Empty => reader.idle(SourceEvent::Ended),
            }
        };
        Ok(SourceHandle::spawn("file source", work)?)
    }
}

struct FileReader<'a> {
    batcher: Batcher,
    clock: Clock,
    inbox: SourceInbox,
    journal: Option<JournalOffsets>,
    events: &'a Events<SourceEvent>,
}

impl FileReader<'_> {
    /// Delivers each line of a file as a record.
    fn read(mut self, file: FileOrStdio, line_limit: usize) {
        let name = match &file {
            FileOrStdio::Standard => "stdin".to_owned(),
            FileOrStdio::Path(path) => name_of(path),
        };
        let open = move || Lines::open(&file, line_limit);
        self.deliver(&name, open, |origin, text, batcher| {
            let Origin { offset, timestamp_ms, .. } = origin;
            let record = Record {
                topic: &name,
                offset,
                timestamp_ms,
                value: Some(text),
                ..Record::default()
            };
            batcher.add(origin, &record);
            Ok(())
        });
        self.events.send(SourceEvent::Closed);
    }

    /// Delivers what the spout's dead letters hold, and at the close removes those that were finished.
    fn redrive(mut self, path: &Path) {
        let opened = DeadLetterSnapshot::take(path)
            .and_then(|taken| taken.map(|snapshot| Ok((snapshot.lines()?, snapshot))).transpose());
        let (lines, snapshot) = match opened {
            Ok(Some(opened)) => opened,
            Ok(None) => {
                self.idle(SourceEvent::Ended);
                return;
            }
            Err(error) => {
                self.idle(SourceEvent::Failed(error.to_string()));
                return;
            }
        };
        let spout = &self.events.name;
        let mut reader = line::LetterReader::default();
        let finished = self.deliver(
            &name_of(path),
            || Ok(lines),
            |origin, text, batcher| {
                let letter = reader.read(text);
                letter.and_then(|letter| letter.redrive(spout, origin, batcher)).map_err(|source| {
                    let place = Partition::File(path.display().to_string()).record(origin.offset);
                    BadLetter { place, source }.into()
                })
            },
        );
        loop {
            match snapshot.remove(spout, finished) {
                Ok(()) => {
                    self.events.send(SourceEvent::Closed);
                    return;
                }
                // Another spout that shares the file is rewriting it.
                Err(ref error @ FileError::Io { ref source, .. })
                    if source.kind() == std::io::ErrorKind::WouldBlock =>
                {
                    self.events.outage(error)
                }
                Err(error) => {
                    self.events.fail(&error);
                    return;
                }
            }
        }
    }

    /// Says why there is nothing to read, and waits to be closed.
    fn idle(mut self, why: SourceEvent) {
        self.await_leadership();
        self.events.send(why);
        self.inbox.await_close();
        self.events.send(SourceEvent::Closed);
    }

    /// Under `exactly_once`, waits until this host is the leader.
    ///
    /// One wait is enough, since a host that reads a file never becomes leader twice: either its journal is in memory,
    /// or this is a redrive.
    fn await_leadership(&mut self) {
        while self.journal.is_some() && self.inbox.refresh() && self.inbox.roles.is_empty() {
            thread::park();
        }
    }

    /// Runs until told to close, and returns the number of the first unfinished line.
    fn deliver(
        &mut self,
        name: &str,
        open: impl FnOnce() -> Result<Lines> + Send + 'static,
        mut add: impl FnMut(Origin, &[u8], &mut Batcher) -> Result<()>,
    ) -> i64 {
        self.await_leadership();
        let partition = Partition::File(name.to_owned());
        self.events.send(SourceEvent::Assigned(vec![(ASSIGNMENT, partition)]));
        let at = |offset| vec![Position { assignment: ASSIGNMENT, offset }];
        self.events.send(SourceEvent::Starts(at(0)));
        let lines = Arc::new(AtomicI64::new(0));
        let mut chunks = match read_ahead(open, lines.clone()) {
            Ok(chunks) => Some(chunks),
            Err(error) => {
                self.events.fail(&error);
                None
            }
        };
        let (mut finished, mut read_to) = (0, 0);
        let mut end_reported_at = Instant::now();
        loop {
            let open = self.inbox.refresh();
            if let Some(position) = self.inbox.finished.drain(..).next_back() {
                finished = position.offset;
            }
            if !open {
                let journalled = self.journal.as_ref().map(JournalOffsets::get);
                return journalled.and_then(|at| at.into_values().next()).unwrap_or(finished);
            }
            if chunks.is_some() && end_reported_at.elapsed() >= ENDS_PERIOD {
                end_reported_at = Instant::now();
                self.events.send(SourceEvent::Ends(at(lines.load(Ordering::Relaxed))));
            }
            let may_send = self.inbox.credit > 0 && !self.inbox.held.contains(&ASSIGNMENT);
            let next = chunks.as_ref().filter(|_| may_send).map(mpsc::Receiver::try_recv);
            match next {
                None if chunks.is_none() => thread::park(),
                None | Some(Err(TryRecvError::Empty)) => {
                    thread::park_timeout(ENDS_PERIOD.saturating_sub(end_reported_at.elapsed()))
                }
                Some(Err(TryRecvError::Disconnected)) => {
                    chunks = None;
                    self.events.send(SourceEvent::Ends(at(read_to)));
                    self.events.send(SourceEvent::Ended);
                }
                Some(Ok(chunk)) => {
                    read_to = chunk.as_ref().map_or(read_to, |chunk| chunk.end);
                    if let Err(error) = chunk.and_then(|chunk| self.send(&chunk, &mut add)) {
                        chunks = None;
                        self.events.fail(&error);
                    }
                }
            }
        }
    }

    /// Sends the chunk's lines as one batch. After an error or a close, it sends only the lines before that point.
    fn send(
        &mut self,
        chunk: &Chunk,
        add: &mut impl FnMut(Origin, &[u8], &mut Batcher) -> Result<()>,
    ) -> Result<()> {
        self.batcher.begin(self.clock.now());
        let (offset, outcome) = self.add_lines(chunk, add);
        let records = self.batcher.finish(vec![Position { assignment: ASSIGNMENT, offset }]);
        self.inbox.credit -= 1;
        self.events.send(SourceEvent::Records(records));
        outcome
    }

    /// Adds the chunk's lines to the batch. Returns the number of the first line that was not added, and any error.
    fn add_lines(
        &mut self,
        chunk: &Chunk,
        add: &mut impl FnMut(Origin, &[u8], &mut Batcher) -> Result<()>,
    ) -> (i64, Result<()>) {
        let timestamp_ms = self.batcher.received_ms();
        for (offset, text) in chunk.iter() {
            let origin = Origin { assignment: ASSIGNMENT, offset, timestamp_ms };
            // A line whose schema has to be fetched is not added, so it is offered again.
            loop {
                match self.await_registry() {
                    Ok(true) => {}
                    Ok(false) => return (offset, Ok(())),
                    Err(error) => return (offset, Err(error)),
                }
                if let Err(error) = add(origin, text, &mut self.batcher) {
                    return (offset, Err(error));
                }
                if !self.batcher.is_waiting() {
                    break;
                }
            }
        }
        (chunk.end, Ok(()))
    }

    /// Waits for the schema registry, which decoding a dead letter may need. Returns false if the source was closed
    /// first.
    #[inline]
    fn await_registry(&mut self) -> Result<bool> {
        while self.batcher.is_waiting() {
            self.batcher.poll_registry(self.events)?;
            if !self.inbox.refresh() {
                return Ok(false);
            }
            if self.batcher.is_waiting() {
                thread::park();
            }
        }
        Ok(true)
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// Reads on a thread of its own, which wakes this one for each chunk and at the end.
fn read_ahead(
    open: impl FnOnce() -> Result<Lines> + Send + 'static,
    estimated_lines: Arc<AtomicI64>,
) -> Result<mpsc::Receiver<Result<Chunk>>> {
    let (sender, chunks) = mpsc::sync_channel(1);
    let source = thread::current();
    spawn("file reader", move || {
        // Returns false if the source has closed, and so wants no more.
        let pass_on = |chunk: Result<Chunk>| {
            if let Ok(chunk) = &chunk {
                estimated_lines.store(chunk.estimated_lines, Ordering::Relaxed);
            }
            let sent = sender.send(chunk).is_ok();
            if sent {
                source.unpark();
            }
            sent
        };
        match open() {
            Ok(lines) => {
                for chunk in lines {
                    if !pass_on(chunk) {
                        break;
                    }
                }
            }
            Err(error) => {
                pass_on(Err(error));
            }
        }
        drop(sender);
        source.unpark();
    })?;
    Ok(chunks)
}
