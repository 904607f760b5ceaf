//! Exactly once: a batch's rows and its txid go into one transaction.

use std::rc::Rc;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::Duration;

use polybolt_connector::SinkCommand;
use polybolt_core::{Batch, Delivery, SinkEvent, SinkStep, Txid};

use crate::commits::Commits;
use crate::error::{Cure, Result, SqlError};
use crate::groups::Group;
use crate::line::{Line, Target};
use crate::pace::Pace;
use crate::rows::Rows;

/// Keeps a batch that fails again and again from spinning.
const PAUSE: Duration = Duration::from_millis(200);

enum Transaction {
    Open(Txid, Rc<Target>),
    /// The batch is in the table already.
    Stored,
    /// There is none, for this reason.
    Lost(String),
}

struct BatchSink<'a> {
    line: Line<'a>,
    /// For checks, which also come while a transaction is open.
    checking: Line<'a>,
    pace: Pace<'a>,
    commits: Commits<'a>,
    transaction: Transaction,
    /// A batch that was refused in bulk. Row by row it may pass, as when two keys swap a unique value.
    refused: Option<Txid>,
    rows: Rows,
    checked: Group,
}

/// Follows the engine's steps until it has gone, or something fails for good.
pub fn run<'a>(
    mut line: Line<'a>,
    owner: &'a [String; 2],
    inbox: &Receiver<SinkCommand>,
) -> Result<()> {
    let commits = Commits::new(&line.target()?.table, owner);
    line.persist(|session| commits.create(session))?;
    let mut sink = BatchSink {
        checking: line.another(),
        pace: line.pace(),
        line,
        commits,
        transaction: none(),
        refused: None,
        rows: Rows::default(),
        checked: Group::default(),
    };
    inbox.iter().try_for_each(|order| match order {
        SinkCommand::Write(delivery) => sink.write(delivery),
        SinkCommand::Step(SinkStep::Check(delivery)) => sink.check(&delivery),
        SinkCommand::Step(SinkStep::Begin(batch)) => sink.begin(&batch),
        SinkCommand::Step(SinkStep::Commit) => sink.commit(),
        SinkCommand::Step(SinkStep::Rollback) => {
            sink.roll_back();
            Ok(())
        }
    })
}

fn none() -> Transaction {
    Transaction::Lost("no batch was begun".into())
}

impl BatchSink<'_> {
    fn check(&mut self, delivery: &Delivery) -> Result<()> {
        let target = match &self.transaction {
            Transaction::Open(_, target) => Rc::clone(target),
            _ => self.line.target()?,
        };
        let (table, shape) = (&target.table, self.line.job.inputs.shape_of(delivery.sender));
        let shape = &target.shapes[shape];
        self.checked.add(&self.line.job.inputs, &target, delivery);
        self.checked.settle(self.line.events, |rows| match shape.needs_trial(table) {
            true => self.checking.persist(|session| session.trial(table, shape, rows)),
            false => Ok(()),
        })
    }

    fn begin(&mut self, batch: &Batch) -> Result<()> {
        self.roll_back();
        let target = self.line.target()?;
        let is_new = self.line.persist(|session| self.commits.claim(session, batch))?;
        self.transaction =
            if is_new { Transaction::Open(batch.txid, target) } else { Transaction::Stored };
        Ok(())
    }

    fn write(&mut self, delivery: Delivery) -> Result<()> {
        if let Transaction::Open(txid, target) = &self.transaction {
            let txid = *txid;
            let shape = self.line.job.inputs.shape_of(delivery.sender);
            self.rows.clear();
            for (id, tuple) in delivery.ids.clone().zip(delivery.tuples()) {
                let cast = self.rows.push(id, tuple, &target.shapes, shape);
                cast.map_err(|why| SqlError::JournalledRow { txid, why })?;
            }
            let rows = self.rows.all();
            let at_once = if self.refused == Some(txid) { 1 } else { rows.len().max(1) };
            let written = rows.chunks(at_once).try_for_each(|rows| {
                self.line.attempt(|session| self.pace.write(session, target, rows))
            });
            if let Err(error) = written {
                self.transaction = Transaction::Lost(self.lose(txid, error)?);
            }
        }
        self.line.events.send(SinkEvent::Durable(vec![delivery.ids]));
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        let lost = match std::mem::replace(&mut self.transaction, none()) {
            Transaction::Open(txid, _) => {
                match self.line.attempt(|session| session.run("COMMIT")) {
                    Ok(()) => None,
                    Err(error) => Some(self.lose(txid, error)?),
                }
            }
            Transaction::Stored => None,
            Transaction::Lost(why) => Some(why),
        };
        if lost.is_none() {
            self.line.events.recovered();
        }
        self.line.events.send(lost.map_or(SinkEvent::Committed, SinkEvent::Aborted));
        Ok(())
    }

    fn roll_back(&mut self) {
        if let Transaction::Open(..) = std::mem::replace(&mut self.transaction, none()) {
            self.line.hang_up();
        }
    }

    /// Why the transaction is lost, if sending the batch again may help.
    fn lose(&mut self, txid: Txid, error: SqlError) -> Result<String> {
        let why = error.to_string();
        if self.line.may_pass(&error) {
            self.line.outage(error);
            thread::sleep(PAUSE);
        } else if error.cure() != Cure::DropRow {
            return Err(error);
        } else if self.refused.replace(txid) == Some(txid) {
            return Err(SqlError::JournalledRow { txid, why });
        }
        Ok(why)
    }
}
