//! The threads that let people see and steer a run: the sampler, the control socket, the page and `--watch`.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{io, thread};

use polybolt_config::{Connector, Endpoint, FileOrStdio, SinkConfig, Topology};
use polybolt_connector::RunOptions;
use polybolt_core::plan::Kind;

use super::desk::Line;
use super::{RunError, control, watch};
use crate::observe::{Board, Log, Meter, Sample, Site};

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
        let Some((mut snapshot, pids)) = self.line.look() else { return false };
        snapshot.scrub();
        self.board.post(Sample { snapshot, usages: meter.read(&pids) });
        true
    }
}

impl Monitoring {
    pub(super) fn start(
        self,
        topology: &Topology,
        options: &RunOptions,
        folder: &Path,
        line: Line,
    ) -> Result<(), RunError> {
        let plan = &topology.plan;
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
        let bar = self
            .progress
            .filter(|_| has_an_end(topology, options) && !prints_to_a_terminal(topology));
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

fn has_an_end(topology: &Topology, options: &RunOptions) -> bool {
    let ends = |(_, endpoint)| match endpoint {
        Endpoint::ReadsTopics(_) => options.until_end || !options.feeds.is_empty(),
        Endpoint::ReadsFile(file) => *file != FileOrStdio::Standard,
        Endpoint::WritesTopic(_) | Endpoint::WritesFile(_) => true,
    };
    let has_command_spout = topology.plan.iter().any(|(_, it)| matches!(it.kind, Kind::Spout(_)));
    options.redrive || (!has_command_spout && topology.endpoints().all(ends))
}

/// A bar would be drawn over such output.
fn prints_to_a_terminal(topology: &Topology) -> bool {
    let prints =
        |it: &Connector| matches!(it, Connector::Sink(SinkConfig::File(FileOrStdio::Standard)));
    io::IsTerminal::is_terminal(&io::stdout()) && topology.connectors.values().any(prints)
}
