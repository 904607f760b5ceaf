//! The hot path: from librdkafka's queue to one batch of tuples.

use std::sync::atomic::Ordering;

use polybolt_core::{Origin, Position, SourceEvent};
use polybolt_formats::decode::Batcher;
use polybolt_formats::letters::{self, BadLetter};
use polybolt_formats::record::{Headers, Record};
use rdkafka::error::RDKafkaErrorCode as Code;

use super::held::Slot;
use super::{ConsumerLoop, End};
use crate::error::Result;
use crate::native::Message;
use crate::offsets::{Place, partition};

/// What cuts a batch short.
enum Interruption {
    /// A fetch failed at this offset.
    Fetch(Place, i64, Code),
    BadLetter(BadLetter),
}

impl ConsumerLoop {
    /// Sends what is waiting, up to a full batch.
    pub(super) fn read(&mut self) -> Result<()> {
        self.job.batcher.begin(self.job.clock.now());
        let gathered = self.gather();
        let moved = self.held.take_moved();
        if let End::Fed(feeds, spout) = &self.job.end {
            moved.iter().for_each(|slot| feeds.advance(*spout, &slot.place.0, slot.next));
        }
        let positions =
            moved.iter().map(|slot| Position { assignment: slot.id, offset: slot.next });
        let records = self.job.batcher.finish(positions.collect());
        if !records.positions.is_empty() {
            self.inbox.credit -= 1;
            self.busy.store(true, Ordering::Relaxed);
            self.events.send(SourceEvent::Records(records));
        }
        match gathered {
            Ok(()) => Ok(()),
            Err(Interruption::BadLetter(error)) => Err(error.into()),
            Err(Interruption::Fetch(
                place,
                offset,
                Code::AutoOffsetReset | Code::LogTruncation,
            )) => self.out_of_range(place, offset),
            Err(Interruption::Fetch(place, offset, code)) => {
                let action = format!("read {}", partition(&place).record(offset));
                let error = self.member.health().explain(&action, code);
                // librdkafka goes on after a corrupt batch, so waiting would commit past its records.
                if code == Code::BadMessage { Err(error) } else { self.bear(error) }
            }
        }
    }

    /// Records wait in the queue while their schema is fetched, and all else goes on.
    pub(super) fn attend_registry(&mut self) -> Result<()> {
        if !self.job.batcher.is_waiting() {
            return Ok(());
        }
        // The watchdog would take Kafka's health for the end of the registry's outage.
        self.busy.store(true, Ordering::Relaxed);
        Ok(self.job.batcher.attend(&self.events)?)
    }

    fn gather(&mut self) -> Result<(), Interruption> {
        let batcher = &mut self.job.batcher;
        let needs_headers = self.job.redrive || batcher.needs_headers();
        // Records come in runs from one partition.
        let mut run = None;
        while !batcher.is_full()
            && let Some(message) = self.records.advance()
        {
            let identity = message.partition_identity();
            let found = match run {
                Some((last, found)) if last == identity => found,
                _ => run.insert((identity, self.held.find(message.topic(), message.partition()))).1,
            };
            let Some(index) = found else { continue };
            let (slot, offset) = (&self.held.slots()[index], message.offset());
            match message.error() {
                None if (slot.next..slot.end).contains(&offset) => {
                    let headers = needs_headers.then(|| copy_headers(message, &mut self.headers));
                    let record = record(message, slot, headers.unwrap_or_default(), batcher);
                    let origin =
                        Origin { assignment: slot.id, offset, timestamp_ms: record.timestamp_ms };
                    if self.job.redrive {
                        let letter = letters::topic::read(&record).map_err(|source| {
                            let place = partition(&slot.place).record(offset);
                            Interruption::BadLetter(BadLetter { place, source })
                        })?;
                        letter.redrive(&self.events.name, origin, batcher);
                    } else {
                        batcher.add(origin, &record);
                    }
                    if batcher.is_waiting() {
                        self.records.put_back();
                        break;
                    }
                    self.held.reach(index, offset + 1);
                }
                // The log's end, a record past our own end, or one fetched again after a rebalance.
                None | Some(Code::PartitionEOF) => {
                    batcher.pass();
                    self.held.reach(index, offset);
                }
                Some(code) => return Err(Interruption::Fetch(slot.place.clone(), offset, code)),
            }
        }
        Ok(())
    }
}

#[inline]
fn record<'a>(
    message: &'a Message,
    slot: &'a Slot,
    headers: Headers<'a>,
    batcher: &Batcher,
) -> Record<'a> {
    Record {
        topic: &slot.place.0,
        partition: slot.place.1,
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
