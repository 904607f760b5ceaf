//! Where other threads' requests meet the engine's thread, which never waits for any of them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use mio::Waker;
use polybolt_core::value::Tuples;
use polybolt_core::{ControlCommand, Event, Reply, RequestId, Snapshot, TaskId};

/// A tap's samples are dropped while this much waits for its reader.
const MOST_UNREAD_BYTES: usize = 16 << 20;

/// The engine's measurements, and each running task's process id.
pub type Sight = (Snapshot, Vec<(TaskId, i32)>);

enum Request {
    Look(Sender<Sight>),
    Command(RequestId, ControlCommand, Asker),
    /// The asker has gone.
    Forget(RequestId),
}

struct Asker {
    replies: Sender<Reply>,
    unread_bytes: Arc<AtomicUsize>,
}

/// The engine's side.
pub struct Desk {
    requests: Receiver<Request>,
    lookers: Vec<Sender<Sight>>,
    askers: HashMap<RequestId, Asker>,
}

/// The other threads' side.
#[derive(Clone)]
pub struct Line {
    requests: Sender<Request>,
    waker: Arc<Waker>,
    next_id: Arc<AtomicU64>,
}

/// The replies to one command. Dropping it ends a tap, and lets any other command run on.
pub struct Replies {
    id: RequestId,
    line: Line,
    replies: Receiver<Reply>,
    unread_bytes: Arc<AtomicUsize>,
}

impl Desk {
    pub fn new(waker: Arc<Waker>) -> (Self, Line) {
        let (sender, requests) = mpsc::channel();
        let desk = Self { requests, lookers: Vec::new(), askers: HashMap::new() };
        (desk, Line { requests: sender, waker, next_id: Arc::default() })
    }

    /// Takes in what has been asked.
    pub fn receive(&mut self, events: &mut Vec<Event>) {
        for request in self.requests.try_iter() {
            match request {
                Request::Look(looker) => self.lookers.push(looker),
                Request::Command(id, command, asker) => {
                    self.askers.insert(id, asker);
                    events.push(Event::Control(id, command));
                }
                Request::Forget(id) => events.extend(
                    self.askers.remove(&id).map(|_| Event::Control(id, ControlCommand::Untap)),
                ),
            }
        }
    }

    /// Call it after a step, so that the measurements are of the present.
    pub fn show(&mut self, mut look: impl FnMut() -> Sight) {
        self.lookers.drain(..).for_each(|looker| drop(looker.send(look())));
    }

    pub fn reply(&mut self, id: RequestId, reply: Reply) {
        let Reply::Tuples(sample) = reply else {
            return self
                .askers
                .remove(&id)
                .into_iter()
                .for_each(|asker| drop(asker.replies.send(reply.clone())));
        };
        let has_room =
            |asker: &&Asker| asker.unread_bytes.load(Ordering::Relaxed) < MOST_UNREAD_BYTES;
        if let Some(asker) = self.askers.get(&id).filter(has_room) {
            asker.unread_bytes.fetch_add(sample.bytes().len(), Ordering::Relaxed);
            // A copy, so that a slow reader pins no page.
            asker.replies.send(Reply::Tuples(Tuples::from_iter(sample.iter()).into())).ok();
        }
    }
}

impl Line {
    /// Waits for the engine's thread. Nothing comes once the run is over.
    pub fn look(&self) -> Option<Sight> {
        let (looker, sight) = mpsc::channel();
        self.post(Request::Look(looker));
        sight.recv().ok()
    }

    pub fn ask(&self, command: ControlCommand) -> Replies {
        let id = RequestId(self.next_id.fetch_add(1, Ordering::Relaxed));
        let ((sender, replies), unread_bytes) = (mpsc::channel(), Arc::default());
        let asker = Asker { replies: sender, unread_bytes: Arc::clone(&unread_bytes) };
        self.post(Request::Command(id, command, asker));
        Replies { id, line: self.clone(), replies, unread_bytes }
    }

    fn post(&self, request: Request) {
        self.requests.send(request).ok();
        self.waker.wake().ok();
    }
}

impl Replies {
    /// `Disconnected` means that the run is over.
    pub fn next(&self, wait: Duration) -> Result<Reply, RecvTimeoutError> {
        self.replies.recv_timeout(wait).inspect(|reply| {
            if let Reply::Tuples(sample) = reply {
                self.unread_bytes.fetch_sub(sample.bytes().len(), Ordering::Relaxed);
            }
        })
    }
}

impl Drop for Replies {
    fn drop(&mut self) {
        self.line.post(Request::Forget(self.id));
    }
}
