//! One SQL sink: its thread, and its probe.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use polybolt_config::SqlConfig;
use polybolt_connector::{Events, Sink, SinkCommand, SinkHandle, Worker};
use polybolt_core::plan::Plan;
use polybolt_core::{ComponentId, SinkEvent};

use crate::error::{self, SqlSinkError};
use crate::line::{self, Line, Silence};
use crate::shape::Inputs;
use crate::{batches, commits, groups, session};

const PROBE_TIMEOUT: Duration = Duration::from_secs(8);

/// A sink that writes to a table.
pub struct SqlSink {
    pub(crate) sink: SqlConfig,
    pub(crate) inputs: Inputs,
    /// Under `exactly_once`, the names of the topology and the sink.
    pub(crate) owner: Option<[String; 2]>,
}

impl SqlSink {
    /// The sink `id` of the plan. Nothing is connected to yet.
    pub fn new(plan: &Plan, id: ComponentId, sink: &SqlConfig) -> Self {
        let names = [plan.name.clone(), plan.component(id).name.clone()];
        let owner = plan.exactly_once.is_some().then_some(names);
        Self { sink: sink.clone(), inputs: Inputs::new(plan, id), owner }
    }

    fn run(
        &self,
        inbox: &mut Receiver<SinkCommand>,
        events: &Events<SinkEvent>,
    ) -> error::Result<()> {
        let silence = &Silence::default();
        thread::scope(|scope| {
            let (_working, ended) = mpsc::channel();
            scope.spawn(move || silence.mind(self, &ended, events));
            let mut line = Line::new(self, events, silence);
            line.target()?;
            events.recovered();
            match &self.owner {
                Some(owner) => batches::run(line, owner, inbox),
                None => groups::run(line, inbox),
            }
        })
    }

    /// Tries its connection, columns, key and rights. Nothing is changed.
    pub fn probe(&self) -> Result<(), SqlSinkError> {
        self.try_once().map_err(|error| error.at(&self.sink.database))
    }

    fn try_once(&self) -> error::Result<()> {
        let timeout = self.sink.timeout.min(PROBE_TIMEOUT);
        let mut session = session::connect(&self.sink.database, timeout, false)?;
        let table = line::describe(self, &mut *session)?;
        let target = line::rehearse(self, &mut *session, table)?;
        match &self.owner {
            Some(owner) => commits::Commits::new(&target.table, owner).inspect(&mut *session),
            None => Ok(()),
        }
    }
}

impl Sink for SqlSink {
    type Error = SqlSinkError;

    fn start(self, events: Arc<Events<SinkEvent>>) -> Result<SinkHandle, SqlSinkError> {
        let worker = Worker::<SinkCommand>::spawn("sql sink", move |mut inbox| {
            if let Err(error) = self.run(&mut inbox, &events) {
                events.fail(&error.at(&self.sink.database));
            }
        })?;
        Ok(worker.into())
    }
}
