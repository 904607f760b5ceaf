//! How other threads ask the engine for samples and send it commands. The engine's thread never waits for them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use mio::Waker;
use polybolt_core::value::Tuples;
use polybolt_core::{ControlCommand, Event, Reply, RequestId, Snapshot, TaskId};

/// A tap's samples are dropped while this much waits for its reader.
const MAX_UNREAD_BYTES: usize = 16 << 20;

/// The engine's measurements, and each running task's process id.
pub(super) struct EngineSample {
    pub snapshot: Snapshot,
    pub pids: Vec<(TaskId, i32)>,
}

enum EngineRequest {
    Sample(Sender<EngineSample>),
    Command(RequestId, ControlCommand, ReplySender),
    /// The command's [`ReplyReceiver`] has been dropped.
    Cancel(RequestId),
}

/// Where the replies to one command go.
struct ReplySender {
    replies: Sender<Reply>,
    /// The size of the tapped tuples in the channel. The receiver subtracts what it reads.
    unread_bytes: Arc<AtomicUsize>,
}

/// The requests that wait for the engine's thread.
pub(super) struct EngineInbox {
    requests: Receiver<EngineRequest>,
    sample_senders: Vec<Sender<EngineSample>>,
    reply_senders: HashMap<RequestId, ReplySender>,
}

/// Sends requests to the [`EngineInbox`] from any thread.
#[derive(Clone)]
pub(super) struct EngineHandle {
    requests: Sender<EngineRequest>,
    waker: Arc<Waker>,
    next_id: Arc<AtomicU64>,
}

/// The replies to one command. Dropping it ends a tap, and lets any other command run on.
pub(super) struct ReplyReceiver {
    id: RequestId,
    engine: EngineHandle,
    replies: Receiver<Reply>,
    unread_bytes: Arc<AtomicUsize>,
}

impl EngineInbox {
    pub fn new(waker: Arc<Waker>) -> (Self, EngineHandle) {
        let (sender, requests) = mpsc::channel();
        let inbox = Self { requests, sample_senders: Vec::new(), reply_senders: HashMap::new() };
        (inbox, EngineHandle { requests: sender, waker, next_id: Arc::default() })
    }

    /// Takes the waiting requests. Commands become events, and requests for samples wait for [`Self::send_samples`].
    pub fn receive(&mut self, events: &mut Vec<Event>) {
        for request in self.requests.try_iter() {
            match request {
                EngineRequest::Sample(sender) => self.sample_senders.push(sender),
                EngineRequest::Command(id, command, sender) => {
                    self.reply_senders.insert(id, sender);
                    events.push(Event::Control(id, command));
                }
                EngineRequest::Cancel(id) => {
                    if self.reply_senders.remove(&id).is_some() {
                        events.push(Event::Control(id, ControlCommand::Untap));
                    }
                }
            }
        }
    }

    /// Answers the requests for samples. Call it after a step, so that the measurements are current.
    pub fn send_samples(&mut self, mut sample: impl FnMut() -> EngineSample) {
        for sender in self.sample_senders.drain(..) {
            sender.send(sample()).ok();
        }
    }

    /// Passes a reply on. Any reply but a tap's tuples is the command's last.
    pub fn reply(&mut self, id: RequestId, reply: Reply) {
        let Reply::Tuples(sample) = reply else {
            if let Some(sender) = self.reply_senders.remove(&id) {
                sender.replies.send(reply).ok();
            }
            return;
        };
        if let Some(sender) = self.reply_senders.get(&id)
            && sender.unread_bytes.load(Ordering::Relaxed) < MAX_UNREAD_BYTES
        {
            sender.unread_bytes.fetch_add(sample.bytes().len(), Ordering::Relaxed);
            // Send a copy, so that a slow reader does not keep the engine's buffers alive.
            sender.replies.send(Reply::Tuples(Tuples::from_iter(sample.iter()).into())).ok();
        }
    }
}

impl EngineHandle {
    /// Waits for a sample from the engine's thread. Returns `None` once the run is over.
    pub fn sample(&self) -> Option<EngineSample> {
        let (sender, receiver) = mpsc::channel();
        self.send(EngineRequest::Sample(sender));
        receiver.recv().ok()
    }

    /// Sends a command, without waiting for its replies.
    pub fn command(&self, command: ControlCommand) -> ReplyReceiver {
        let id = RequestId(self.next_id.fetch_add(1, Ordering::Relaxed));
        let (sender, replies) = mpsc::channel();
        let unread_bytes = Arc::default();
        let sender = ReplySender { replies: sender, unread_bytes: Arc::clone(&unread_bytes) };
        self.send(EngineRequest::Command(id, command, sender));
        ReplyReceiver { id, engine: self.clone(), replies, unread_bytes }
    }

    fn send(&self, request: EngineRequest) {
        self.requests.send(request).ok();
        self.waker.wake().ok();
    }
}

impl ReplyReceiver {
    /// Waits for the next reply. `Disconnected` means that the run is over.
    pub fn next(&self, wait: Duration) -> Result<Reply, RecvTimeoutError> {
        let reply = self.replies.recv_timeout(wait)?;
        if let Reply::Tuples(sample) = &reply {
            self.unread_bytes.fetch_sub(sample.bytes().len(), Ordering::Relaxed);
        }
        Ok(reply)
    }
}

impl Drop for ReplyReceiver {
    fn drop(&mut self) {
        self.engine.send(EngineRequest::Cancel(self.id));
    }
}
