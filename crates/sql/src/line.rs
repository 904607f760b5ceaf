//! A sink's line to its database: it connects again after trouble, and keeps up with changes to the table.

use std::rc::Rc;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use polybolt_connector::{Events, lock};
use polybolt_core::SinkEvent;

use crate::error::{Cure, Result, SqlError};
use crate::pace::Pace;
use crate::session::{self, Session};
use crate::shape::Shape;
use crate::sink::SqlSink;
use crate::table::Table;

/// How long a description of the table is trusted.
const FRESH: Duration = Duration::from_secs(2);
/// How long an answer may take before that is an outage.
const SILENCE: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// A table, and the row that each of the sink's inputs makes in it.
pub struct Target {
    pub table: Table,
    pub shapes: Vec<Shape>,
}

pub struct Line<'a> {
    pub job: &'a SqlSink,
    pub events: &'a Events<SinkEvent>,
    silence: &'a Silence,
    session: Option<Box<dyn Session>>,
    /// With when it was last seen to be so. Start-up is over once there is one.
    target: Option<(Rc<Target>, Instant)>,
}

impl<'a> Line<'a> {
    pub fn new(job: &'a SqlSink, events: &'a Events<SinkEvent>, silence: &'a Silence) -> Self {
        Self { job, events, silence, session: None, target: None }
    }

    pub fn pace(&self) -> Pace<'a> {
        Pace::new(self.job.sink.timeout, self.silence)
    }

    /// A line of its own to the same table, which connects when it is first used.
    pub fn another(&self) -> Self {
        Self { session: None, target: self.target.clone(), ..*self }
    }

    /// The table as it is now. No transaction may be open.
    pub fn target(&mut self) -> Result<Rc<Target>> {
        let (job, known) = (self.job, self.target.clone());
        if let Some((target, _)) = known.as_ref().filter(|(_, seen)| seen.elapsed() < FRESH) {
            return Ok(Rc::clone(target));
        }
        let target = self.persist(|session| match (describe(job, session)?, &known) {
            (table, Some((target, _))) if table == target.table => Ok(Rc::clone(target)),
            (table, _) => rehearse(job, session, table).map(Rc::new),
        })?;
        self.target = Some((Rc::clone(&target), Instant::now()));
        Ok(target)
    }

    /// Does some work once. An error ends any transaction.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut dyn Session) -> Result<T>) -> Result<T> {
        self.silence.begin();
        let SqlSink { sink, owner, .. } = self.job;
        let connect = || session::connect(&sink.database, sink.timeout, owner.is_some());
        let outcome = self.session.take().map_or_else(connect, Ok).and_then(|mut session| {
            let outcome = work(&mut *session);
            let sound = match &outcome {
                Ok(_) => true,
                Err(error) => error.cure() == Cure::DropRow && session.run("ROLLBACK").is_ok(),
            };
            self.session = sound.then_some(session);
            outcome
        });
        self.silence.end();
        outcome
    }

    /// Does some work again and again, for as long as waiting may cure its trouble.
    pub fn persist<T>(&mut self, mut work: impl FnMut(&mut dyn Session) -> Result<T>) -> Result<T> {
        // A connection that was closed while idle, or a deadlock, is not worth a word or a wait.
        let mut pause = if self.session.is_some() { Duration::ZERO } else { FIRST_PAUSE };
        loop {
            match self.attempt(&mut work) {
                Err(error) if self.may_pass(&error) && pause.is_zero() => {}
                Err(error) if self.may_pass(&error) => self.outage(error),
                outcome => return outcome,
            }
            thread::sleep(pause);
            pause = (2 * pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        }
    }

    pub fn may_pass(&self, error: &SqlError) -> bool {
        error.cure() == Cure::Wait || (error.cure() == Cure::Credentials && self.target.is_some())
    }

    pub fn outage(&self, error: SqlError) {
        self.events.outage(&error.at(&self.job.sink.database));
    }

    /// Ends a transaction without waiting for the database.
    pub fn hang_up(&mut self) {
        self.session = None;
    }
}

pub fn describe(job: &SqlSink, session: &mut dyn Session) -> Result<Table> {
    let name = &job.sink.table;
    session.describe(name)?.ok_or_else(|| SqlError::NoTable(name.clone()))
}

/// Matches the fields to the columns, and shows that the statements are allowed.
pub fn rehearse(job: &SqlSink, session: &mut dyn Session, table: Table) -> Result<Target> {
    let shapes = job.inputs.shapes(&job.sink, &table)?;
    session.begin()?;
    shapes.iter().try_for_each(|shape| session.write(&table, shape, &[]))?;
    session.run("ROLLBACK")?;
    Ok(Target { table, shapes })
}

/// Since when the database has owed an answer.
#[derive(Default)]
pub struct Silence(Mutex<Option<Instant>>);

impl Silence {
    pub fn begin(&self) {
        *lock(&self.0) = Some(Instant::now());
    }

    fn end(&self) {
        *lock(&self.0) = None;
    }

    /// Tells of a long one, which the sink's own thread cannot while it waits. It returns at `ended`.
    pub fn mind(&self, job: &SqlSink, ended: &Receiver<()>, events: &Events<SinkEvent>) {
        while ended.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
            let waited = lock(&self.0).map(|since| since.elapsed());
            if let Some(waited) = waited.filter(|waited| *waited >= SILENCE) {
                events.outage(&SqlError::Silent(waited.as_secs()).at(&job.sink.database));
            }
        }
    }
}
