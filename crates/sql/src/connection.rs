//! A sink's connection to its database. It reconnects after an error, and notices changes to the table.

use std::ops::ControlFlow;
use std::rc::Rc;
use std::time::{Duration, Instant};

use polybolt_config::Database;
use polybolt_connector::{Backoff, Events, retry};
use polybolt_core::SinkEvent;

use crate::error::{ErrorClass, Result, SqlError};
use crate::mapping::TableMapping;
use crate::mysql::Mysql;
use crate::postgres::Postgres;
use crate::session::SqlSession;
use crate::spec::SqlSinkSpec;
use crate::sqlite::Sqlite;
use crate::watchdog::Watchdog;

/// How long a description of the table is trusted.
const TABLE_CACHE_TIME: Duration = Duration::from_secs(2);
const BACKOFF: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(1));

pub struct Connection<'a> {
    pub spec: &'a SqlSinkSpec,
    pub events: &'a Events<SinkEvent>,
    pub watchdog: &'a Watchdog,
    session: Option<Box<dyn SqlSession>>,
    /// The table's mapping, and when it was last checked. Start-up is over once this is set.
    target: Option<(Rc<TableMapping>, Instant)>,
}

impl<'a> Connection<'a> {
    pub fn new(
        spec: &'a SqlSinkSpec,
        events: &'a Events<SinkEvent>,
        watchdog: &'a Watchdog,
    ) -> Self {
        Self { spec, events, watchdog, session: None, target: None }
    }

    /// A second connection to the same table. It connects when it is first used.
    pub fn duplicate(&self) -> Self {
        Self { session: None, target: self.target.clone(), ..*self }
    }

    /// The current table and its mapping. No transaction may be open.
    pub fn target(&mut self) -> Result<Rc<TableMapping>> {
        let (spec, known) = (self.spec, self.target.clone());
        // A replica leaves out the columns that its table lacks, so it must see a new one at once.
        let trusted_for = if spec.config.is_replica { Duration::ZERO } else { TABLE_CACHE_TIME };
        if let Some((target, _)) = known.as_ref().filter(|(_, seen)| seen.elapsed() < trusted_for) {
            return Ok(Rc::clone(target));
        }
        let target =
            self.with_retries(|session| match (spec.describe_table(session)?, &known) {
                (table, Some((target, _))) if table == target.table => Ok(Rc::clone(target)),
                (table, _) => spec.dry_run(session, table).map(Rc::new),
            })?;
        self.target = Some((Rc::clone(&target), Instant::now()));
        Ok(target)
    }

    /// Runs `work` once, connecting first if need be. An error ends any transaction.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut dyn SqlSession) -> Result<T>) -> Result<T> {
        self.watchdog.arm();
        let outcome = self.run_in_session(work);
        self.watchdog.disarm();
        outcome
    }

    fn run_in_session<T>(
        &mut self,
        work: impl FnOnce(&mut dyn SqlSession) -> Result<T>,
    ) -> Result<T> {
        let SqlSinkSpec { config, owner, .. } = self.spec;
        let mut session = match self.session.take() {
            Some(session) => session,
            None => open_session(&config.database, config.timeout, owner.is_some())?,
        };
        let outcome = work(&mut *session);
        let is_reusable = match &outcome {
            Ok(_) => true,
            Err(error) => error.class() == ErrorClass::BadRow && session.run("ROLLBACK").is_ok(),
        };
        self.session = is_reusable.then_some(session);
        outcome
    }

    /// Runs `work` until it succeeds, or fails in a way that waiting cannot cure.
    pub fn with_retries<T>(
        &mut self,
        mut work: impl FnMut(&mut dyn SqlSession) -> Result<T>,
    ) -> Result<T> {
        // An open session may have been closed while idle, or may hit a deadlock.
        // Both are routine, so the first retry comes at once and reports no outage.
        if self.session.is_some() {
            match self.attempt(&mut work) {
                Err(error) if self.is_retriable(&error) => {}
                outcome => return outcome,
            }
        }
        retry(BACKOFF, || match self.attempt(&mut work) {
            Err(error) if self.is_retriable(&error) => {
                self.report_outage(error);
                ControlFlow::Continue(())
            }
            outcome => ControlFlow::Break(outcome),
        })
    }

    /// Whether waiting may cure the error. After start-up, refused credentials may just be in mid-rotation.
    pub fn is_retriable(&self, error: &SqlError) -> bool {
        error.class() == ErrorClass::Transient
            || (error.class() == ErrorClass::Auth && self.target.is_some())
    }

    pub fn report_outage(&self, error: SqlError) {
        self.events.outage(&error.at(&self.spec.config.database));
    }

    /// Ends a transaction without waiting for the database.
    pub fn disconnect(&mut self) {
        self.session = None;
    }
}

/// Connects to the database. `fenced` means that another host may be waiting for this one's transactions to end.
pub fn open_session(
    database: &Database,
    timeout: Duration,
    fenced: bool,
) -> Result<Box<dyn SqlSession>> {
    Ok(match database {
        Database::Sqlite(path) => Box::new(Sqlite::open(path, timeout)?),
        Database::Postgres(server) => Box::new(Postgres::connect(server, timeout, fenced)?),
        Database::Mysql(server) => Box::new(Mysql::connect(server, timeout, fenced)?),
    })
}
