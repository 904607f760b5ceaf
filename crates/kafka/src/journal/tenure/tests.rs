//! Hosts that fence each other, crash and lose answers, over a model of the broker.

use std::collections::VecDeque;
use std::path::Path;

use fastrand::Rng;
use polybolt_config::testing;
use polybolt_core::{Batch, OffsetRange, Txid};
use rdkafka::error::RDKafkaErrorCode as Code;

use super::*;
use crate::offsets::Offsets;

const SPOUT: ComponentId = ComponentId(0);

fn tenure(is_durable: bool, purpose: Purpose) -> Tenure {
    let text = "exactly_once: true\nspouts: {s: {kafka: {topics: [in], group: g}}}\n\
                sinks: {out: {inputs: [s], kafka: {topic: out}}}";
    let topology = testing::topology(text, Path::new("/"));
    let readers = topology.subscriptions().map(|(id, reads)| (id, reads.clone())).collect();
    Tenure::new(topology.plan.clone(), readers, is_durable, purpose)
}

fn failure(code: Code) -> KafkaError {
    JournalError::Transaction { code, why: "no".into() }.into()
}

fn starts(offset: i64) -> Input {
    Input::Starts([(SPOUT, Offsets::from([(("in".into(), 0), offset)]))].into())
}

/// Batch `txid` is the record at offset `txid - 1`.
fn commit(txid: Txid, finishes: bool) -> Input {
    let (batch, offset) = (Batch { txid, ..Batch::default() }, txid as i64);
    let (spout, partition) = (SPOUT, Partition::Kafka("in".into(), 0));
    if finishes {
        let offsets = vec![SpoutOffset { spout, partition, offset }];
        let finished = FinishedBatch { batch, offsets, last_written: Default::default() };
        return Input::Commit { entries: Vec::new(), finished: Some(finished) };
    }
    let ranges = vec![OffsetRange { spout, partition, offsets: offset - 1..offset, records: 1 }];
    Input::Commit {
        entries: vec![JournalEntry { batch, ranges, ..Default::default() }],
        finished: None,
    }
}

#[derive(Default)]
struct Broker {
    epoch: u32,
    journal: Option<Vec<u8>>,
    /// The last batch that was finished, and whether the next is journalled.
    progress: (Txid, bool),
}

struct Host {
    tenure: Tenure,
    epoch: Option<u32>,
    tasks: VecDeque<Task>,
    /// As the engine believes, while it believes that it leads.
    progress: Option<(Txid, bool)>,
    is_committing: bool,
    /// The engine's commands, and the journal's events. Both arrive late.
    commands: VecDeque<Input>,
    events: VecDeque<JournalEvent>,
}

impl Host {
    fn new(like: &Tenure) -> Self {
        let tenure = Tenure::new(like.plan.clone(), like.readers.clone(), true, Purpose::Run);
        let (tasks, commands, events) = Default::default();
        Self { tenure, epoch: None, tasks, progress: None, is_committing: false, commands, events }
    }

    /// Journals each batch and then finishes it.
    fn run_engine(&mut self) {
        match (self.events.pop_front(), self.progress) {
            (Some(JournalEvent::Active(Recovery { finished, pending, .. })), None) => {
                self.progress = Some((finished.txid, !pending.is_empty()));
                self.is_committing = false;
            }
            (Some(JournalEvent::Committed), Some((txid, is_pending))) if self.is_committing => {
                self.progress = Some((txid + u64::from(is_pending), !is_pending));
                self.is_committing = false;
            }
            (Some(JournalEvent::Replaced(_)), Some(_)) => {
                self.progress = None;
                self.commands.push_back(Input::Confirmed);
            }
            (None, Some((txid, is_pending))) if !self.is_committing => {
                self.commands.extend([Input::Begin, commit(txid + 1, is_pending)]);
                self.is_committing = true;
            }
            (None, _) => {}
            (Some(event), progress) => panic!("{event:?} at {progress:?}"),
        }
    }

    /// `is_troubled` says, each time that it is asked, whether something goes wrong.
    fn run_journal(&mut self, broker: &mut Broker, mut is_troubled: impl FnMut() -> bool) {
        let input = match self.tasks.pop_front() {
            Some(task) => self.perform(task, broker, &mut is_troubled),
            None if is_troubled() => Some(Input::Spoiled(failure(Code::RequestTimedOut))),
            None if is_troubled() => {
                Some(Input::Failed(JournalError::SessionExpired("g".into()).into()))
            }
            None => self.commands.pop_front(),
        };
        if let Some(input) = input {
            self.tasks.extend(self.tenure.step(input).unwrap());
        }
    }

    fn perform(
        &mut self,
        task: Task,
        broker: &mut Broker,
        is_troubled: &mut impl FnMut() -> bool,
    ) -> Option<Input> {
        let timed_out = || Some(Input::Failed(failure(Code::OperationTimedOut)));
        let answer = match task {
            Task::Fence | Task::Read | Task::FindStarts | Task::Commit { .. } if is_troubled() => {
                return timed_out();
            }
            Task::Begin if self.epoch.is_some() => return None,
            Task::Begin => {
                panic!("a new producer would fence a rightful host, and not read its journal")
            }
            Task::Fence => {
                broker.epoch += 1;
                self.epoch = Some(broker.epoch);
                Input::Fenced
            }
            Task::Read => {
                Input::Read(broker.journal.as_ref().map(|it| Contents::decode(it).unwrap()))
            }
            Task::FindStarts => starts(self.tenure.contents().offset("g", "in", 0).unwrap_or(0)),
            Task::Commit { .. } if self.epoch != Some(broker.epoch) => {
                Input::Failed(failure(Code::Fenced))
            }
            Task::Commit { is_new } => {
                let contents = self.tenure.proposal().unwrap().contents.clone();
                let Recovery { finished, pending, .. } =
                    contents.recovery(&self.tenure.plan, true, |_, _| true).unwrap();
                let (txid, is_pending) = broker.progress;
                let next = (txid + u64::from(is_pending), !is_pending);
                let expected = if is_new { broker.progress } else { next };
                broker.progress = (finished.txid, !pending.is_empty());
                assert_eq!(broker.progress, expected, "no step is lost or made twice");
                assert_eq!(contents.offset("g", "in", 0), Some(finished.txid as i64));
                broker.journal = Some(contents.encode().unwrap());
                Input::Committed
            }
            Task::DropProducer => return self.epoch.take().and(None),
            Task::Tell(event) => {
                self.events.push_back(event);
                return None;
            }
            Task::Publish(_) | Task::Resign | Task::Outage(_) => return None,
        };
        // The broker has done it, but its answer may be lost.
        if is_troubled() { timed_out() } else { Some(answer) }
    }

    fn elect(&mut self) {
        if self.tasks.is_empty() {
            self.tasks.extend(self.tenure.step(Input::Elected).unwrap());
        }
    }
}

#[test]
fn each_batch_is_finished_once_however_wrong_the_election() {
    let like = tenure(true, Purpose::Run);
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let (mut broker, trouble) = (Broker::default(), rng.f64() / 10.0);
        let mut hosts = [(); 3].map(|()| Host::new(&like));
        for _ in 0..2000 {
            let host = &mut hosts[rng.usize(..3)];
            match rng.u8(..200) {
                0 => *host = Host::new(&like),
                1..10 => host.elect(),
                10..70 => host.run_engine(),
                _ => host.run_journal(&mut broker, || rng.f64() < trouble),
            }
        }

        let (host, before) = (&mut hosts[0], broker.progress.0);
        for _ in 0..100 {
            host.elect();
            host.run_engine();
            host.run_journal(&mut broker, || false);
        }
        assert!(broker.progress.0 > before + 1, "seed {seed}: a host that is left alone goes on");
    }
}

/// The events that these inputs bring.
fn told(tenure: &mut Tenure, inputs: impl IntoIterator<Item = Input>) -> Result<Vec<JournalEvent>> {
    let mut events = Vec::new();
    for input in inputs {
        let tasks = tenure.step(input)?.into_iter();
        events.extend(
            tasks.filter_map(|task| if let Task::Tell(it) = task { Some(it) } else { None }),
        );
    }
    Ok(events)
}

fn active(is_durable: bool, purpose: Purpose) -> Tenure {
    let mut tenure = tenure(is_durable, purpose);
    let takeover = [Input::Elected, Input::Fenced, Input::Read(None), starts(0), Input::Committed];
    let events = told(&mut tenure, takeover).unwrap();
    assert!(
        matches!(&events[..], [JournalEvent::Active(it)] if it.finished.is_durable == is_durable)
    );
    tenure
}

#[test]
fn an_expired_transaction_is_aborted_in_memory_and_ends_the_term_in_a_topic() {
    let expiry = || JournalError::Expired(std::time::Duration::from_secs(2));
    let inputs = || [Input::Begin, Input::Spoiled(expiry().into()), commit(1, false)];
    let why = "a transaction outlived transaction.timeout.ms (2s)";

    let mut in_memory = active(false, Purpose::Run);
    assert_eq!(told(&mut in_memory, inputs()).unwrap(), [JournalEvent::Aborted(why.into())]);
    let again = told(&mut in_memory, [Input::Begin, commit(1, false), Input::Committed]);
    assert_eq!(again.unwrap(), [JournalEvent::Committed]);

    for purpose in [Purpose::Run, Purpose::Redrive] {
        let events = told(&mut active(true, purpose), inputs());
        assert_eq!(events.unwrap(), [JournalEvent::Replaced(why.into())]);
    }
}

#[test]
fn an_error_that_no_new_producer_cures_stops_the_run() {
    for is_durable in [false, true] {
        let refusal = Input::Failed(failure(Code::TopicAuthorizationFailed));
        let inputs = [Input::Begin, commit(1, false), refusal];
        assert!(told(&mut active(is_durable, Purpose::Run), inputs).is_err());
    }
}

#[test]
fn a_seek_moves_past_an_unfinished_batch_only_by_abandoning_it() {
    let mut host = active(true, Purpose::Run);
    told(&mut host, [Input::Begin, commit(1, false), Input::Committed]).unwrap();
    let seek = |abandon| {
        let mut seek = tenure(true, Purpose::Seek { spout: SPOUT, abandon });
        let read = Input::Read(Some(host.contents().clone()));
        told(&mut seek, [Input::Elected, Input::Fenced, read, starts(40), Input::Committed])?;
        Ok(seek.contents)
    };

    assert!(matches!(seek(false), Err(KafkaError::Journal(JournalError::Unfinished(1)))));
    let contents = seek(true).unwrap();
    assert_eq!((contents.unfinished("s"), contents.offset("g", "in", 0)), (None, Some(40)));
}
