//! The transactional producer that the journal and the Kafka sinks share. After any failure it is replaced, not reused.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use polybolt_config::Topic;
use polybolt_connector::spawn;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError as ClientError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseRecord, Producer as _};

use super::topic::KEY_PREFIX;
use super::watch::Watch;
use crate::error::{JournalError, KafkaError, Result};
use crate::health::code_of;
use crate::native::Outgoing;
use crate::offsets::{Offsets, list_of};
use crate::writer::{Extras, Outlet, Report, Writer};

/// How long records may wait with no answer before that is an outage.
const SILENCE: Duration = Duration::from_secs(3);
/// Nothing wakes this thread when a record is written, so it looks: soon at first, and seldom in an outage.
const SOONEST_LOOK: Duration = Duration::from_micros(500);
const LATEST_LOOK: Duration = Duration::from_millis(100);
const CONNECT_WAIT: Duration = Duration::from_millis(500);
const ABORT_WAIT: Duration = Duration::from_millis(100);
const ABORT_TRIES: usize = 20;

pub struct Producer {
    /// For the journal's topic, if there is one.
    main: Writer,
    others: HashMap<String, Writer>,
    /// No fewer than the records that the client holds. It reports only on those that fail.
    in_flight: usize,
    /// Why a record of the open transaction was not written.
    refusal: Option<Code>,
    reports: Vec<Report>,
    is_open: bool,
}

/// Takes no record after one that found the queue full, which it would overtake.
pub struct InOrder<'a> {
    writer: &'a Writer,
    is_full: Cell<bool>,
}

impl Outlet for InOrder<'_> {
    /// The client itself refuses the rest of these.
    fn write<'a>(&self, records: impl Iterator<Item = Outgoing<'a>>) -> Vec<(usize, Code)> {
        self.writer.write(records)
    }

    fn write_with(&self, record: Outgoing<'_>, extras: Extras<'_>) -> Result<(), Code> {
        if self.is_full.get() {
            return Err(Code::QueueFull);
        }
        let taken = self.writer.write_with(record, extras);
        self.is_full.set(taken == Err(Code::QueueFull));
        taken
    }
}

impl Producer {
    /// `topic` has the `transactional.id` among its properties.
    pub fn new(topic: &Topic) -> Result<Self> {
        let mut main = Writer::new(topic)?;
        main.wake_this_thread();
        let (others, reports) = (HashMap::new(), Vec::new());
        Ok(Self { main, others, in_flight: 0, refusal: None, reports, is_open: false })
    }

    /// Shuts out every earlier producer with this id, and decides its last transaction.
    pub fn fence(&mut self, watch: &mut Watch) -> Result<()> {
        // With no broker connected yet the client would wait half a second. Trouble shows in the next call.
        let _ = self.main.look_up(CONNECT_WAIT);
        self.call(watch, |writer, timeout| writer.producer.init_transactions(timeout))
    }

    pub fn begin(&mut self) -> Result<()> {
        self.main.producer.begin_transaction().map_err(|error| self.explain(&error))?;
        self.is_open = true;
        Ok(())
    }

    /// For one offer of records.
    pub fn writer(&mut self, topic: &str) -> Result<InOrder<'_>> {
        if !self.others.contains_key(topic) {
            self.others.insert(topic.to_owned(), self.main.beside(topic)?);
        }
        Ok(InOrder { writer: &self.others[topic], is_full: Cell::new(false) })
    }

    /// Notes what became of an offer of records: `taken` were, and the first of the others met `refusal`.
    /// If the queue was full, it waits for room.
    pub fn offered(
        &mut self,
        taken: usize,
        refusal: Option<Code>,
        watch: &mut Watch,
    ) -> Result<()> {
        self.in_flight += taken;
        match refusal {
            None => Ok(()),
            Some(Code::QueueFull) if self.in_flight > 0 => self.drain_to(self.in_flight / 2, watch),
            // What finds an empty queue full is larger than the queue.
            Some(Code::QueueFull) => Err(self.failure(Code::MessageSizeTooLarge)),
            Some(code) => {
                self.serve();
                Err(self.failure(self.refusal.unwrap_or(code)))
            }
        }
    }

    pub fn write_journal(&mut self, topic: &str, parts: &[&[u8]], watch: &mut Watch) -> Result<()> {
        let mut number = 0;
        while let Some(&part) = parts.get(number) {
            let key = format!("{KEY_PREFIX}{number}");
            let record = BaseRecord::with_opaque_to(topic, 0).partition(0).key(&key).payload(part);
            let refusal = self.main.producer.send(record).err().map(|(error, _)| code_of(&error));
            let taken = usize::from(refusal.is_none());
            self.offered(taken, refusal, watch)?;
            number += taken;
        }
        Ok(())
    }

    /// If a connection is cut meanwhile, the client's call may outstay its timeout for good. So it has a thread of its own.
    pub fn write_offsets(
        &mut self,
        group: &Arc<ConsumerGroupMetadata>,
        offsets: &Offsets,
        watch: &mut Watch,
    ) -> Result<()> {
        let client = self.main.producer.clone();
        watch.persist(&client.context().health, |timeout| {
            let (client, group, list) = (client.clone(), group.clone(), list_of(offsets));
            let ((tell, outcome), waiter) = (mpsc::channel(), thread::current());
            spawn("kafka offsets", move || {
                tell.send(client.send_offsets_to_transaction(&list, &group, timeout)).ok();
                waiter.unpark();
            })?;
            let deadline = Instant::now() + timeout + SILENCE;
            while Instant::now() < deadline {
                thread::park_timeout(LATEST_LOOK);
                let answer = outcome.try_recv();
                self.serve();
                if let Ok(answer) = answer {
                    return answer.map_err(|error| self.explain(&error));
                }
            }
            Err(self.failed(Code::OperationTimedOut, "its offsets got no answer"))
        })
    }

    /// A commit that gets no answer may have been made, so it is repeated until there is one.
    pub fn commit(&mut self, watch: &mut Watch) -> Result<()> {
        // The client's own flush would wait in steps of 100 ms.
        self.drain_to(0, watch)?;
        self.call(watch, |writer, timeout| writer.producer.commit_transaction(timeout))?;
        self.is_open = false;
        Ok(())
    }

    /// Tries briefly to end an open transaction, which would hold up the readers of its topics until it expires.
    pub fn abort(&mut self) {
        for _ in 0..ABORT_TRIES * usize::from(self.is_open) {
            self.serve();
            match self.main.producer.abort_transaction(ABORT_WAIT) {
                Err(ClientError::Transaction(error)) if error.is_retriable() => {}
                _ => return,
            }
        }
    }

    /// Takes in the client's reports and news.
    pub fn serve(&mut self) {
        while self.main.next_reports(&mut self.reports) {
            let refusal = self.reports.iter().find_map(|(_, outcome)| outcome.err());
            // After a refusal the client drops the other records, which says nothing new.
            if matches!(self.refusal, None | Some(Code::PurgeQueue | Code::PurgeInflight)) {
                self.refusal = refusal.or(self.refusal);
            }
        }
        // A record that has failed counts until its report is taken.
        self.in_flight = self.main.producer.in_flight_count() as usize;
    }

    fn drain_to(&mut self, most: usize, watch: &mut Watch) -> Result<()> {
        let mut answered_at = Instant::now();
        loop {
            let before = self.in_flight;
            self.serve();
            if let Some(code) = self.refusal {
                return Err(self.failure(code));
            } else if self.in_flight <= most {
                return Ok(());
            } else if self.in_flight < before {
                answered_at = Instant::now();
            } else if answered_at.elapsed() >= SILENCE {
                self.main.death().map_or(Ok(()), |_| Err(self.failure(Code::Fatal)))?;
                watch.events.outage(&self.main.health().silence());
            }
            watch.check()?;
            thread::park_timeout((answered_at.elapsed() / 10).clamp(SOONEST_LOOK, LATEST_LOOK));
        }
    }

    fn call(
        &mut self,
        watch: &mut Watch,
        call: impl Fn(&Writer, Duration) -> KafkaResult<()>,
    ) -> Result<()> {
        let client = self.main.producer.clone();
        watch.persist(&client.context().health, |timeout| {
            self.serve();
            call(&self.main, timeout).map_err(|error| {
                self.serve();
                self.explain(&error)
            })
        })
    }

    /// An outage if the call is to be made again.
    fn explain(&self, error: &ClientError) -> KafkaError {
        match error {
            ClientError::Transaction(error) if !error.is_retriable() => match self.refusal {
                Some(code) => self.failure(code),
                None => self.failed(error.code(), &error.string()),
            },
            _ if self.main.death().is_some() => self.failure(Code::Fatal),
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
