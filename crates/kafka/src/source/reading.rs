//! The hot path: from librdkafka's queue to one batch of tuples.

use std::sync::atomic::Ordering;

use polybolt_core::{Origin, Position, SourceEvent};
use polybolt_formats::decode::Batcher;
use polybolt_formats::letters::{self, BadLetter};
use polybolt_formats::record::{Headers, Record};
use rdkafka::error::RDKafkaErrorCode as Code;

use super::assignment::AssignedPartition;
use super::{End, Reader};
use crate::error::Result;
use crate::native::Message;
use crate::offsets::{TopicPartition, to_partition};

/// What cuts a batch short.
enum Interruption {
    /// A fetch failed at this offset.
    Fetch(TopicPartition, i64, Code),
    BadLetter(BadLetter),
}

impl Reader {
    /// Sends what is waiting, up to a full batch.
    pub(super) fn read(&mut self) -> Result<()> {
        self.spec.batcher.begin(self.spec.clock.now());
        let filled = self.fill_batch();
        let queued = self.records.len();
        if let Some(limits) =
            self.fetch_size.adjust(&mut self.records.backlogs, &self.assignment, queued)
        {
            self.records.limit(limits);
        }
        let moved = self.assignment.take_moved();
        if let End::Fed(feeds, spout) = &self.spec.end {
            for assigned in &moved {
                feeds.advance(*spout, &assigned.tp.0, assigned.next);
            }
        }
        if let Some((_, lineage)) = &self.spec.journal {
            for assigned in &moved {
                lineage.raise(&assigned.tp, &assigned.bookmark(assigned.next));
            }
        }
        let positions = moved
            .iter()
            .map(|assigned| Position { assignment: assigned.id, offset: assigned.next });
        let records = self.spec.batcher.finish(positions.collect());
        if !records.positions.is_empty() {
            self.inbox.credit -= 1;
            self.busy.store(true, Ordering::Relaxed);
            self.events.send(SourceEvent::Records(records));
        }
        match filled {
            Ok(()) => Ok(()),
            Err(Interruption::BadLetter(error)) => Err(error.into()),
            Err(Interruption::Fetch(tp, _, Code::AutoOffsetReset | Code::LogTruncation)) => {
                self.stopped.insert(tp);
                Ok(())
            }
            Err(Interruption::Fetch(tp, offset, code)) => {
                let action = format!("read {}", to_partition(&tp).record(offset));
                let error = self.member.health().explain(&action, code);
                // librdkafka goes on after a corrupt batch, so waiting would commit past its records.
                if code == Code::BadMessage { Err(error) } else { self.report_if_transient(error) }
            }
        }
    }

    /// Checks on a schema that is being fetched. Records wait in the queue meanwhile, and all other work goes on.
    pub(super) fn poll_registry(&mut self) -> Result<()> {
        if !self.spec.batcher.is_waiting() {
            return Ok(());
        }
        // Keep the watchdog quiet. It would find Kafka healthy, and report the registry's outage as over.
        self.busy.store(true, Ordering::Relaxed);
        Ok(self.spec.batcher.poll_registry(&self.events)?)
    }

    fn fill_batch(&mut self) -> Result<(), Interruption> {
        let batcher = &mut self.spec.batcher;
        let needs_headers = self.spec.redrive || batcher.needs_headers();
        // Records come in runs from one partition.
        let mut run = None;
        while !batcher.is_full()
            && let Some(message) = self.records.advance()
        {
            let identity = message.partition_identity();
            let found = match run {
                Some((last, found)) if last == identity => found,
                _ => {
                    run.insert((
                        identity,
                        self.assignment.find(message.topic(), message.partition()),
                    ))
                    .1
                }
            };
            let Some(index) = found else { continue };
            let (assigned, offset) = (&self.assignment.partitions()[index], message.offset());
            match message.error() {
                None if (assigned.next..assigned.end).contains(&offset) => {
                    let leader_epoch = message.leader_epoch();
                    let headers = needs_headers.then(|| copy_headers(message, &mut self.headers));
                    let record = record(message, assigned, headers.unwrap_or_default(), batcher);
                    let origin = Origin {
                        assignment: assigned.id,
                        offset,
                        timestamp_ms: record.timestamp_ms,
                    };
                    if self.spec.redrive {
                        letters::topic::read(&record)
                            .and_then(|letter| letter.redrive(&self.events.name, origin, batcher))
                            .map_err(|source| {
                                let place = to_partition(&assigned.tp).record(offset);
                                Interruption::BadLetter(BadLetter { place, source })
                            })?;
                    } else {
                        batcher.add(origin, &record);
                    }
                    if batcher.is_waiting() {
                        self.records.put_back();
                        break;
                    }
                    self.assignment.raise_epoch(index, leader_epoch);
                    self.assignment.reach(index, offset + 1);
                }
                // The log's end, a record past our own end, or one fetched again after a rebalance.
                None | Some(Code::PartitionEOF) => {
                    batcher.pass();
                    self.assignment.reach(index, offset);
                }
                Some(code) => return Err(Interruption::Fetch(assigned.tp.clone(), offset, code)),
            }
        }
        Ok(())
    }
}

#[inline]
fn record<'a>(
    message: &'a Message,
    assigned: &'a AssignedPartition,
    headers: Headers<'a>,
    batcher: &Batcher,
) -> Record<'a> {
    Record {
        topic: &assigned.tp.0,
        partition: assigned.tp.1,
        offset: message.offset(),
        timestamp_ms: message.timestamp_ms().unwrap_or(batcher.received_ms()),
        key: message.key(),
        value: message.value(),
        headers,
    }
}

fn copy_headers<'a>(message: &Message, out: &'a mut Vec<u8>) -> Headers<'a> {
    out.clear();
    message.each_header(|name, value| Headers::push(out, &name.to_string_lossy(), value));
    Headers(out)
}
