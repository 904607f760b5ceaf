//! The file sink.
//!
//! It uses group commit: all that arrives during one write and sync goes into the next, so syncs cost little under
//! load.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use polybolt_config::FileOrStdio;
use polybolt_connector::{Backoff, Events, Sink, SinkHandle, Worker, retry};
use polybolt_core::{Delivery, SinkEvent};
use polybolt_formats::letters::{Letter, line};
use polybolt_formats::rows::Layouts;

use crate::appender::Appender;
use crate::error::{FileError, Result, failed_to};

/// A group takes no more deliveries past this size.
const GROUP_BYTES: usize = 4 << 20;
const BACKOFF: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_millis(250));

/// A sink that appends a JSON line for each tuple.
pub struct FileSink {
    file: FileOrStdio,
    content: LineContent,
}

impl FileSink {
    /// A sink of tuples with these fields.
    pub fn of_tuples(file: &FileOrStdio, layouts: Layouts) -> Self {
        Self { file: file.clone(), content: LineContent::Tuples(layouts) }
    }

    /// The sink of a spout's dead letters.
    pub fn of_letters(file: &FileOrStdio, spout: &str) -> Self {
        Self { file: file.clone(), content: LineContent::Letters(spout.to_owned()) }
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
enum LineContent {
    Tuples(Layouts),
    /// The dead letters of the spout with this name.
    Letters(String),
}

impl LineContent {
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
                    line::write(&Letter::from_tuple(spout, tuple)?, out);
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
    content: &LineContent,
    inbox: &Receiver<Delivery>,
    events: &Events<SinkEvent>,
) -> Result<()> {
    let mut target = match file {
        FileOrStdio::Path(path) => Some((Appender::new(path), path.display())),
        FileOrStdio::Standard => None,
    };
    let mut append = |lines: &[u8]| match &mut target {
        Some((file, path)) => file.append(lines).map_err(failed_to("write", path)),
        None => print(lines).map_err(failed_to("write", "standard output")),
    };
    let mut append_with_retries = |lines: &[u8]| -> Result<()> {
        retry(BACKOFF, || match append(lines) {
            // Standard output is not retried, since a partial write to it cannot be undone.
            Err(error) if error.is_outage() && *file != FileOrStdio::Standard => {
                events.outage(&error);
                ControlFlow::Continue(())
            }
            outcome => ControlFlow::Break(outcome),
        })?;
        events.recovered();
        Ok(())
    };

    let mut lines = Vec::new();
    append_with_retries(&lines)?;
    while let Ok(first) = inbox.recv() {
        let mut ids = Vec::new();
        for delivery in std::iter::once(first).chain(inbox.try_iter()) {
            content.write(&delivery, &mut lines)?;
            ids.push(delivery.ids);
            if lines.len() >= GROUP_BYTES {
                break;
            }
        }
        append_with_retries(&lines)?;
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
