//! The transactional producer that the journal and the Kafka sinks share. After any failure it is replaced, not reused.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use polybolt_config::Topic;
use polybolt_connector::spawn;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError as ClientError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseRecord, Producer as _};

use super::control::JournalControl;
use super::topic::KEY_PREFIX;
use crate::bookmarks::{Bookmarks, list_of};
use crate::error::{JournalError, KafkaError, Result};
use crate::health::code_of;
use crate::native::Outgoing;
use crate::pacer::Pacer;
use crate::retry::Waiter;
use crate::settings;
use crate::wait::{self, SHORTEST_TIMEOUT};
use crate::writer::{DeliveryReport, STALL_LIMIT, Writer};

/// Nothing wakes this thread when a record is written, so it polls: often at first, and seldom in an outage.
const SHORTEST_POLL: Duration = Duration::from_micros(500);
const LONGEST_POLL: Duration = Duration::from_millis(100);
/// A broker that takes this long to answer is slow. A transaction's first records wait for its coordinator too.
const GRACE: Duration = Duration::from_millis(200);
const CONNECT_WAIT: Duration = Duration::from_millis(500);
/// After a cut, offsets that get no answer for this long have been lost inside the client.
const WAIT_AFTER_CUT: Duration = Duration::from_secs(5);
/// So many rows go to the client in one call.
const ROWS_PER_CALL: usize = 2048;
const ABORT_WAIT: Duration = Duration::from_millis(100);
const ABORT_TRIES: usize = 20;

pub struct TransactionalProducer {
    /// For the journal's topic, if there is one.
    main: Writer,
    others: HashMap<String, Writer>,
    /// An upper bound on the records that the client holds. The client reports only on those that fail.
    in_flight: usize,
    /// Why a record of the open transaction was not written.
    refusal: Option<Code>,
    reports: Vec<DeliveryReport>,
    is_open: bool,
    /// `transaction.timeout.ms`.
    timeout: Duration,
    /// When the open transaction took its first record, which starts the broker's clock.
    started_at: Option<Instant>,
    /// How many connections had broken when the last transaction began.
    broken_before: Option<u64>,
    pacer: Pacer,
}

impl TransactionalProducer {
    /// `topic` has the `transactional.id` among its properties.
    pub fn new(topic: &Topic) -> Result<Self> {
        let mut main = Writer::new(topic)?;
        main.wake_this_thread();
        let timeout = settings::transaction_timeout(&topic.kafka);
        let (others, reports) = (HashMap::new(), Vec::new());
        Ok(Self {
            main,
            others,
            in_flight: 0,
            refusal: None,
            reports,
            is_open: false,
            timeout,
            started_at: None,
            broken_before: None,
            pacer: Pacer::new(GRACE + settings::linger(&topic.kafka)),
        })
    }

    /// Fences every earlier producer with this id, and completes or aborts its last transaction.
    pub fn fence(&mut self, control: &mut JournalControl) -> Result<()> {
        // With no broker connected yet the client would wait half a second. Trouble shows in the next call.
        let _ = self.main.check_own_topic(CONNECT_WAIT);
        self.call(control, |writer, timeout| writer.producer.init_transactions(timeout))
    }

    pub fn begin(&mut self) -> Result<()> {
        self.main.producer.begin_transaction().map_err(|error| self.explain(&error))?;
        self.is_open = true;
        self.started_at = None;
        self.broken_before = Some(self.main.broken_connections());
        Ok(())
    }

    /// Whether a connection has broken since the last transaction began, so that a request may still be on its way.
    ///
    /// The client repeats a request whose connection breaks, and the broker cannot tell one transaction of an epoch from
    /// another. So a late `EndTxn` would commit half of the next, and late offsets would replace its own.
    pub fn needs_new_epoch(&self) -> bool {
        self.broken_before.is_some_and(|before| before < self.main.broken_connections())
    }

    /// Whether the client is known to hold no record.
    pub fn is_idle(&self) -> bool {
        self.in_flight == 0
    }

    pub fn writer(&mut self, topic: &str) -> Result<&Writer> {
        self.check_deadline()?;
        if !self.others.contains_key(topic) {
            self.others.insert(topic.to_owned(), self.main.for_topic(topic)?);
        }
        Ok(&self.others[topic])
    }

    /// Notes the outcome of queueing records: `taken` were queued, and the first of the others failed with `refusal`.
    /// If the queue was full, it waits for room.
    pub fn handle_queued(
        &mut self,
        taken: usize,
        refusal: Option<Code>,
        control: &mut JournalControl,
    ) -> Result<()> {
        self.in_flight += taken;
        self.started_at.get_or_insert_with(Instant::now);
        match refusal {
            None => Ok(()),
            Some(Code::QueueFull) if self.in_flight > 0 => {
                self.drain_to(self.in_flight / 2, control)
            }
            // A record that does not fit into an empty queue is larger than the queue.
            Some(Code::QueueFull) => Err(self.failure(Code::MessageSizeTooLarge)),
            Some(code) => {
                self.serve();
                Err(self.failure(self.refusal.unwrap_or(code)))
            }
        }
    }

    pub fn write_journal(
        &mut self,
        topic: &str,
        parts: &[&[u8]],
        control: &mut JournalControl,
    ) -> Result<()> {
        let mut number = 0;
        while let Some(&part) = parts.get(number) {
            let key = format!("{KEY_PREFIX}{number}");
            let record = BaseRecord::with_opaque_to(topic, 0).partition(0).key(&key).payload(part);
            let refusal = self.main.producer.send(record).err().map(|(error, _)| code_of(&error));
            let taken = usize::from(refusal.is_none());
            self.handle_queued(taken, refusal, control)?;
            number += taken;
        }
        Ok(())
    }

    /// Adds records to partition 0 of a topic, in order.
    pub fn write_rows<'a>(
        &mut self,
        topic: &str,
        rows: impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)>,
        control: &mut JournalControl,
    ) -> Result<()> {
        let (mut rows, mut next) = (rows.fuse(), Vec::new());
        loop {
            next.extend(rows.by_ref().take(ROWS_PER_CALL - next.len()));
            if next.is_empty() {
                return Ok(());
            }
            let record = |(id, &(key, value))| Outgoing { id, key: Some(key), value };
            let refused = self.writer(topic)?.write_to(0, next.iter().enumerate().map(record));
            // A full queue refuses all that follow too. Any other refusal ends the transaction.
            let (taken, refusal) =
                refused.first().map_or((next.len(), None), |&(at, code)| (at, Some(code)));
            self.handle_queued(taken, refusal, control)?;
            next.drain(..taken);
        }
    }

    /// Adds a group's offsets to the transaction.
    ///
    /// The client's call may never return once a connection has been cut, so it runs on a thread of its own.
    pub fn write_offsets(
        &mut self,
        group: &Arc<ConsumerGroupMetadata>,
        offsets: &Bookmarks,
        control: &mut JournalControl,
    ) -> Result<()> {
        let client = self.main.producer.clone();
        control.retry_request(&client.context().health, |_| {
            self.check_deadline()?;
            // The client fails the transaction if this timeout runs out.
            let timeout = self.timeout;
            let (client, group, list) = (client.clone(), group.clone(), list_of(offsets));
            let (sender, outcome) = mpsc::channel();
            let waiter = thread::current();
            spawn("kafka offsets", move || {
                sender.send(client.send_offsets_to_transaction(&list, &group, timeout)).ok();
                waiter.unpark();
            })?;
            let began = Instant::now();
            while !wait::is_over(
                began + if self.needs_new_epoch() { WAIT_AFTER_CUT } else { timeout },
            ) {
                self.park(LONGEST_POLL);
                let answer = outcome.try_recv();
                self.serve();
                if let Ok(answer) = answer {
                    return answer.map_err(|error| self.explain(&error));
                }
                self.check_deadline()?;
            }
            Err(self.failed(Code::OperationTimedOut, "its offsets got no answer"))
        })
    }

    /// A commit that gets no answer may have been made, so it is awaited until there is one.
    pub fn commit(&mut self, control: &mut JournalControl) -> Result<()> {
        // The client's own flush would wait in steps of 100 ms.
        self.drain_to(0, control)?;
        self.call(control, |writer, timeout| writer.producer.commit_transaction(timeout))?;
        self.is_open = false;
        self.serve();
        Ok(())
    }

    /// Tries briefly to end an open transaction, which would hold up the readers of its topics until it expires.
    pub fn abort(&mut self) {
        if !self.is_open {
            return;
        }
        for _ in 0..ABORT_TRIES {
            self.serve();
            match self.main.producer.abort_transaction(ABORT_WAIT) {
                Err(ClientError::Transaction(error)) if error.is_retriable() => {}
                _ => return,
            }
        }
    }

    /// Handles the client's delivery reports and errors.
    pub fn serve(&mut self) {
        while self.main.next_reports(&mut self.reports) {
            let refusal = self.reports.iter().find_map(|report| report.outcome.err());
            // After one failure the client purges the other records. Keep the real cause, not the purge.
            if matches!(self.refusal, None | Some(Code::PurgeQueue | Code::PurgeInflight)) {
                self.refusal = refusal.or(self.refusal);
            }
        }
        // A record that has failed counts until its report is taken.
        let held = self.main.producer.in_flight_count() as usize;
        if held < std::mem::replace(&mut self.in_flight, held) {
            self.pacer.answered(Instant::now(), held);
            self.main.set_paused(false);
        }
    }

    /// Gives up a transaction that the broker is about to abort.
    ///
    /// The broker looks for those only every 10 s, and its refusal would wait behind the records that are on their way.
    fn check_deadline(&self) -> Result<()> {
        match self.started_at {
            Some(started_at) if started_at.elapsed() >= self.timeout => {
                Err(JournalError::Expired(self.timeout).into())
            }
            _ => Ok(()),
        }
    }

    fn drain_to(&mut self, most: usize, control: &mut JournalControl) -> Result<()> {
        let mut last_progress = Instant::now();
        loop {
            let before = self.in_flight;
            self.serve();
            if let Some(code) = self.refusal {
                return Err(self.failure(code));
            } else if self.in_flight <= most {
                return Ok(());
            } else if self.in_flight < before {
                last_progress = Instant::now();
            } else if last_progress.elapsed() >= STALL_LIMIT {
                if self.main.fatal_error().is_some() {
                    return Err(self.failure(Code::Fatal));
                }
                control.events.outage(&self.main.health().diagnose());
            }
            control.check()?;
            self.check_deadline()?;
            self.park((last_progress.elapsed() / 10).clamp(SHORTEST_POLL, LONGEST_POLL));
        }
    }

    /// Sleeps for at most this long, and keeps a client that holds records from spinning meanwhile.
    fn park(&mut self, mut wait: Duration) {
        if !self.is_idle() {
            wait = wait.min(self.pacer.advance(Instant::now()));
            self.main.set_paused(self.pacer.is_paused());
        }
        thread::park_timeout(wait);
    }

    /// The client goes on with such a call after its timeout, and the next call resumes it. Nothing is sent twice.
    fn call(
        &mut self,
        control: &mut JournalControl,
        call: impl Fn(&Writer, Duration) -> KafkaResult<()>,
    ) -> Result<()> {
        let client = self.main.producer.clone();
        control.retry_request(&client.context().health, |_| {
            self.serve();
            call(&self.main, SHORTEST_TIMEOUT).map_err(|error| {
                self.serve();
                self.explain(&error)
            })
        })
    }

    /// The error for a failed call. It is an outage if the call is to be retried.
    fn explain(&self, error: &ClientError) -> KafkaError {
        match error {
            ClientError::Transaction(error) if !error.is_retriable() => match self.refusal {
                Some(code) => self.failure(code),
                None => self.failed(error.code(), &error.string()),
            },
            _ if self.main.fatal_error().is_some() => self.failure(Code::Fatal),
            error => self.main.health().explain("make a transaction", code_of(error)),
        }
    }

    fn failure(&self, code: Code) -> KafkaError {
        self.failed(code, &format!("a record was not written: {code}"))
    }

    fn failed(&self, code: Code, why: &str) -> KafkaError {
        let fatal = self.main.producer.client().fatal_error();
        let (code, why) = fatal.unwrap_or_else(|| (code, why.to_owned()));
        JournalError::Transaction { code, why }.into()
    }
}
