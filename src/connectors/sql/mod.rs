//! The SQL sink, for SQLite, PostgreSQL and MySQL.
//!
//! A database describes its [`table`]; each input's fields are matched to the columns ([`shape`]); tuples are [`cast`]
//! to [`rows`] in the host, so that every database is equally strict; and a [`session`] writes them in bulk.

mod batches;
mod cast;
mod commits;
mod condition;
mod error;
mod groups;
mod line;
mod mysql;
mod pace;
mod postgres;
mod rows;
mod session;
mod shape;
mod sqlite;
mod table;
#[cfg(test)]
mod tests;
mod tls;

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

pub use error::SqlError;
use line::{Line, Silence};
use shape::Inputs;

use super::link::{Events, Mailbox};
use super::{ConnectorError, SinkHandle, SinkOrder};
use crate::model::{ComponentId, SinkEvent};
use crate::topology::{Component, Kind, Plan, Sink, SqlSink};

const PROBE_TIMEOUT: Duration = Duration::from_secs(8);

/// One sink of a plan.
struct Job {
    sink: SqlSink,
    inputs: Inputs,
    /// Under `exactly_once`, the names of the topology and the sink.
    owner: Option<[String; 2]>,
}

impl Job {
    fn new(plan: &Plan, id: ComponentId, sink: &SqlSink) -> Self {
        let names = [plan.name.clone(), plan.component(id).name.clone()];
        let owner = plan.exactly_once.is_some().then_some(names);
        Self { sink: sink.clone(), inputs: Inputs::new(plan, id), owner }
    }

    fn run(
        &self,
        inbox: &mut Receiver<SinkOrder>,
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

    fn probe(&self) -> error::Result<()> {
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

/// Starts a sink's thread.
pub fn start(
    plan: &Plan,
    id: ComponentId,
    sink: &SqlSink,
    events: Arc<Events<SinkEvent>>,
) -> Result<SinkHandle, ConnectorError> {
    let job = Job::new(plan, id, sink);
    let mailbox = Mailbox::<SinkOrder>::spawn("sql sink", move |mut inbox| {
        job.run(&mut inbox, &events)
            .unwrap_or_else(|error| events.fail(&error.at(&job.sink.database)));
    });
    mailbox.map(SinkHandle::from)
}

/// Tries each SQL sink's connection, columns, key and rights, all at once. Nothing is changed.
pub fn probe(plan: &Plan) -> Vec<ConnectorError> {
    thread::scope(|scope| {
        let start = |(id, component): (ComponentId, &Component)| {
            let Kind::Sink(Sink::Sql(sink)) = &component.kind else { return None };
            let (job, name) = (Job::new(plan, id, sink), component.name.clone());
            Some(scope.spawn(move || Some(job.probe().err()?.at(&job.sink.database).within(&name))))
        };
        let trials: Vec<_> = plan.iter().filter_map(start).collect();
        let outcomes = trials.into_iter().map(|trial| trial.join());
        outcomes.filter_map(|ended| ended.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}
