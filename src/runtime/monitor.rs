//! The threads that let people inspect and control a run: the sampler, the control socket, the page and `--watch`.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use polybolt_config::{Connector, Endpoint, FileOrStdio, SinkConfig, Topology};
use polybolt_connector::RunOptions;
use polybolt_core::plan::Kind;

use super::engine_handle::EngineHandle;
use super::error::RunError;
use super::sampler::Sampler;
use super::thread::spawn_auxiliary;
use super::{control, watch};
use crate::observe::{Logger, SampleStore, WebServer};

const SAMPLE_PERIOD: Duration = Duration::from_secs(1);

/// What a run offers besides its control socket.
#[derive(Default)]
pub struct Monitoring {
    /// Where the page is to be served.
    pub web_server: Option<WebServer>,
    /// Whether to restart bolts whose files change.
    pub watch: bool,
    /// The log under which to draw a progress bar, if the run has an end.
    pub progress: Option<Logger>,
}

impl Monitoring {
    pub(super) fn start(
        self,
        topology: &Topology,
        options: &RunOptions,
        folder: &Path,
        engine: EngineHandle,
    ) -> Result<(), RunError> {
        let plan = &topology.plan;
        let store = Arc::new(SampleStore::new(Arc::clone(plan)));
        let sampler = Arc::new(Sampler::new(store.clone(), engine.clone()));
        control::serve(folder, Arc::clone(plan), sampler.clone(), engine.clone())
            .map_err(|error| RunError::Folder(folder.to_owned(), error))?;
        if let Some(web_server) = self.web_server {
            web_server.serve(store.clone())?;
        }
        if self.watch {
            watch::start(Arc::clone(plan), engine)?;
        }
        let bar = self
            .progress
            .filter(|_| has_an_end(topology, options) && !prints_to_a_terminal(topology));
        // A feed stays only a little ahead of its spout, so with feeds the lag is not all that is left.
        let has_total = options.feeds.is_empty();
        spawn_auxiliary("sampler", move || {
            while sampler.sample() {
                if let Some(log) = &bar {
                    log.show_progress(store.progress(has_total));
                }
                thread::sleep(SAMPLE_PERIOD);
            }
        })?;
        Ok(())
    }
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
