//! One SQL sink: its thread, and its probe.

use std::sync::Arc;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use polybolt_config::SqlConfig;
use polybolt_connector::{Events, Sink, SinkCommand, SinkHandle, Worker};
use polybolt_core::plan::Plan;
use polybolt_core::{ComponentId, SinkEvent};

use crate::commits::Commits;
use crate::connection::{Connection, open_session};
use crate::error::{self, SqlSinkError};
use crate::inbox::Inbox;
use crate::mapping::Inputs;
use crate::spec::SqlSinkSpec;
use crate::watchdog::Watchdog;
use crate::writer::Writer;

const PROBE_TIMEOUT: Duration = Duration::from_secs(8);

/// A sink that writes to a table.
pub struct SqlSink {
    spec: SqlSinkSpec,
}

impl SqlSink {
    /// The sink `id` of the plan. Nothing is connected to yet.
    pub fn new(plan: &Plan, id: ComponentId, config: &SqlConfig) -> Self {
        let names = [plan.name.clone(), plan.component(id).name.clone()];
        let owner = plan.exactly_once.is_some().then_some(names);
        Self { spec: SqlSinkSpec { config: config.clone(), inputs: Inputs::new(plan, id), owner } }
    }

    /// Says whether the tuples come from dead letters, which later changes to a replica may have overtaken.
    pub fn in_redrive(mut self, is_redrive: bool) -> Self {
        self.spec.inputs.is_redrive = is_redrive;
        self
    }

    fn run(&self, inbox: &mut Inbox, events: &Events<SinkEvent>) -> error::Result<()> {
        let watchdog = &Watchdog::default();
        thread::scope(|scope| {
            let (_working, ended) = mpsc::channel();
            scope.spawn(move || watchdog.run(&self.spec.config.database, &ended, events));
            Writer::open(Connection::new(&self.spec, events, watchdog))?.run(inbox)
        })
    }

    /// Checks the sink's connection, columns, key and rights, without changing anything.
    pub fn probe(&self) -> Result<(), SqlSinkError> {
        self.try_once().map_err(|error| error.at(&self.spec.config.database))
    }

    fn try_once(&self) -> error::Result<()> {
        let timeout = self.spec.config.timeout.min(PROBE_TIMEOUT);
        let mut session = open_session(&self.spec.config.database, timeout, false)?;
        let table = self.spec.describe_table(&mut *session)?;
        let target = self.spec.dry_run(&mut *session, table)?;
        match &self.spec.owner {
            Some(owner) => Commits::new(&target.table, owner).inspect(&mut *session),
            None => Ok(()),
        }
    }
}

impl Sink for SqlSink {
    type Error = SqlSinkError;

    fn start(self, events: Arc<Events<SinkEvent>>) -> Result<SinkHandle, SqlSinkError> {
        let worker = Worker::<SinkCommand>::spawn("sql sink", move |commands| {
            if let Err(error) = self.run(&mut Inbox::new(commands), &events) {
                events.fail(&error.at(&self.spec.config.database));
            }
        })?;
        Ok(worker.into())
    }
}
