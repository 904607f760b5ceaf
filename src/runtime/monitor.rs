//! The threads that let people see and steer a run: the sampler, the control socket, the page and `--watch`.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{io, thread};

use super::desk::Line;
use super::{RunError, control, watch};
use crate::connectors::Options;
use crate::observe::{Board, Log, Meter, Sample, Site};
use crate::topology::{File, Kind, Plan, Reader, Sink};

const PERIOD: Duration = Duration::from_secs(1);

/// What a run offers besides its control socket.
#[derive(Debug, Default)]
pub struct Monitoring {
    /// Where the page is to be served.
    pub site: Option<Site>,
    /// Whether to restart bolts whose files change.
    pub watch: bool,
    /// The log below which a run with an end shows its progress.
    pub progress: Option<Log>,
}

/// Takes samples for the board.
pub struct Sampler {
    pub board: Arc<Board>,
    line: Line,
    /// Held for a whole sample, which keeps them in order.
    meter: Mutex<Meter>,
}

impl Sampler {
    /// Returns false once the run is over.
    pub fn sample(&self) -> bool {
        let mut meter = self.meter.lock().unwrap_or_else(PoisonError::into_inner);
        let sample =
            self.line.look().map(|(snapshot, pids)| Sample { snapshot, usages: meter.read(&pids) });
        sample.map(|sample| self.board.post(sample)).is_some()
    }
}

impl Monitoring {
    pub(super) fn start(
        self,
        plan: &Arc<Plan>,
        options: &Options,
        folder: &Path,
        line: Line,
    ) -> Result<(), RunError> {
        let board = Arc::new(Board::new(Arc::clone(plan)));
        let sampler =
            Arc::new(Sampler { board: board.clone(), line: line.clone(), meter: Mutex::default() });
        control::serve(folder, Arc::clone(plan), sampler.clone(), line.clone())
            .map_err(|error| RunError::Folder(folder.to_owned(), error))?;
        if let Some(site) = self.site {
            tracing::info!("the page is at http://{}/", site.address()?);
            site.serve(board.clone())?;
        }
        if self.watch {
            watch::start(Arc::clone(plan), line)?;
        }
        let bar =
            self.progress.filter(|_| has_an_end(plan, options) && !prints_to_a_terminal(plan));
        // Feeds stay only a little ahead of the spouts.
        let has_total = options.feeds.is_empty();
        spawn("sampler", move || {
            while sampler.sample() {
                bar.iter().for_each(|log| log.show(board.progress(has_total)));
                thread::sleep(PERIOD);
            }
        })?;
        Ok(())
    }
}

pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name(name.to_owned()).spawn(work).map(drop)
}

fn has_an_end(plan: &Plan, options: &Options) -> bool {
    options.redrive
        || plan.components.iter().all(|component| match &component.kind {
            Kind::Source(source) => match &source.reader {
                Reader::Kafka(_) => options.until_end || !options.feeds.is_empty(),
                Reader::File(file) => *file != File::Standard,
            },
            kind => !matches!(kind, Kind::Spout(_)),
        })
}

/// A bar would be drawn over such output.
fn prints_to_a_terminal(plan: &Plan) -> bool {
    let prints = |kind: &Kind| matches!(kind, Kind::Sink(Sink::File(File::Standard)));
    io::IsTerminal::is_terminal(&io::stdout())
        && plan.components.iter().any(|component| prints(&component.kind))
}
