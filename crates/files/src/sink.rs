//! The file sink. All that arrives during one write and sync goes into the next, so syncs cost little under load.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::Duration;

use polybolt_config::FileOrStdio;
use polybolt_connector::{Events, Sink, SinkHandle, Worker};
use polybolt_core::{Delivery, SinkEvent};
use polybolt_formats::letters::{Letter, line};
use polybolt_formats::rows::Layouts;

use crate::appender::{Appender, Unfinished};
use crate::error::{FileError, Result, failed_to};

/// A group takes no more deliveries past this size.
const GROUP_BYTES: usize = 4 << 20;
const RETRY: Duration = Duration::from_millis(250);

/// A sink that appends a JSON line for each tuple.
pub struct FileSink {
    file: FileOrStdio,
    content: Content,
}

impl FileSink {
    /// A sink of tuples with these fields.
    pub fn of_tuples(file: &FileOrStdio, layouts: Layouts) -> Self {
        Self { file: file.clone(), content: Content::Tuples(layouts) }
    }

    /// The sink of a spout's dead letters.
    pub fn of_letters(file: &FileOrStdio, spout: &str) -> Self {
        Self { file: file.clone(), content: Content::Letters(spout.to_owned()) }
    }
}

impl Sink for FileSink {
    type Error = FileError;

    fn start(self, events: Arc<Events<SinkEvent>>) -> Result<SinkHandle> {
        let worker = Worker::spawn("file sink", move |inbox| {
            if let Err(error) = run(&self.file, &self.content, &inbox, &events) {
                events.fail(&error);
            }
        })?;
        Ok(worker.into())
    }
}

/// What the lines hold.
enum Content {
    Tuples(Layouts),
    /// The dead letters of the spout with this name.
    Letters(String),
}

impl Content {
    fn write(&self, delivery: &Delivery, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Tuples(layouts) => {
                let layout = layouts.of(delivery.sender);
                for tuple in delivery.tuples() {
                    layout.write_object(tuple, out);
                    out.push(b'\n');
                }
            }
            Self::Letters(spout) => {
                for tuple in delivery.tuples() {
                    line::write(&Letter::open(spout, tuple)?, out);
                    out.push(b'\n');
                }
            }
        }
        Ok(())
    }
}

/// Writes deliveries until the engine has gone, or something fails for good.
fn run(
    file: &FileOrStdio,
    content: &Content,
    inbox: &Receiver<Delivery>,
    events: &Events<SinkEvent>,
) -> Result<()> {
    let unfinished = match content {
        Content::Tuples(_) => Unfinished::Cut,
        Content::Letters(_) => Unfinished::KeepIfJson,
    };
    let mut target = match file {
        FileOrStdio::Path(path) => Some((Appender::new(path, unfinished), path.display())),
        FileOrStdio::Standard => None,
    };
    let mut append = |lines: &[u8]| match &mut target {
        Some((file, path)) => file.append(lines).map_err(failed_to("write", path)),
        None => print(lines).map_err(failed_to("write", "standard output")),
    };
    let mut persist = |lines: &[u8]| loop {
        match append(lines) {
            // What standard output has taken cannot be taken back and written again.
            Err(error) if error.is_outage() && *file != FileOrStdio::Standard => {
                events.outage(&error)
            }
            done => return done.map(|()| events.recovered()),
        }
        thread::sleep(RETRY);
    };

    let mut lines = Vec::new();
    persist(&lines)?;
    while let Ok(first) = inbox.recv() {
        let mut ids = Vec::new();
        for delivery in std::iter::once(first).chain(inbox.try_iter()) {
            content.write(&delivery, &mut lines)?;
            ids.push(delivery.ids);
            if lines.len() >= GROUP_BYTES {
                break;
            }
        }
        persist(&lines)?;
        events.send(SinkEvent::Durable(ids));
        lines.clear();
        lines.shrink_to(2 * GROUP_BYTES);
    }
    Ok(())
}

fn print(lines: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(lines)?;
    stdout.flush()
}
