//! Kills a child that holds too much memory, before the kernel would.
//!
//! When a cgroup runs out, Kubernetes and systemd kill every process in it. The host could then never charge the record
//! that caused it, and would meet it again at each start.
//!
//! The host may not own its cgroup, and `RLIMIT_DATA` counts what runtimes only reserve. So a thread polls instead,
//! more often the closer a limit is.

#[cfg(target_os = "linux")]
mod linux;
mod policy;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};
use nix::unistd::Pid;
use polybolt_connector::lock;

#[cfg(target_os = "linux")]
use self::linux::{cgroup_limit, held_by_host, held_by_tree};
use self::policy::{Holder, Verdict, judge};
use super::table::kill_group;
use crate::observe::human;

/// About the most that a process can allocate and touch in a second.
const FASTEST_GROWTH_BYTES: f64 = 4e9;
const MIN_PAUSE: Duration = Duration::from_millis(10);
const MAX_PAUSE: Duration = Duration::from_secs(1);
/// A pause is at least this many times the CPU time of the reading before it.
const PAUSE_PER_READING: u32 = 20;

#[derive(Debug)]
struct Watched {
    max_memory: Option<u64>,
    killed_for: Option<String>,
}

type WatchList = Mutex<BTreeMap<Pid, Watched>>;

/// How pages that several of a task's processes map are counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum SharedPages {
    /// This is quick, and never too low.
    InEach,
    Once,
}

/// Watches the children's memory. Its thread ends once it is dropped.
#[derive(Debug)]
pub(super) struct MemoryWatch {
    watched: Arc<WatchList>,
    thread: Thread,
}

impl MemoryWatch {
    pub fn start() -> io::Result<Self> {
        let watched = Arc::new(WatchList::default());
        let list = Arc::downgrade(&watched);
        let thread = thread::Builder::new().name("memory".to_owned()).spawn(move || {
            while let Some(pause) = list.upgrade().map(|list| check(&list)) {
                thread::park_timeout(pause);
            }
        })?;
        Ok(Self { watched, thread: thread.thread().clone() })
    }

    pub fn watch(&self, pid: Pid, max_memory: Option<u64>) {
        lock(&self.watched).insert(pid, Watched { max_memory, killed_for: None });
        self.thread.unpark();
    }

    /// Call it before the child is reaped, and its id can be reused. If the child was killed here, it says for what.
    pub fn forget(&self, pid: Pid) -> Option<String> {
        lock(&self.watched).remove(&pid)?.killed_for
    }
}

/// Says why, if this `max_memory` would not keep the kernel from stepping in.
pub fn unenforceable(max_memory: u64) -> Option<String> {
    if cfg!(not(target_os = "linux")) {
        return Some("`max_memory` works only on Linux".to_owned());
    }
    let limit = human::bytes(cgroup_limit().filter(|&limit| limit <= max_memory)?);
    Some(format!("`max_memory` is not below the cgroup's limit of {limit}, so it protects nothing"))
}

/// Kills a child if one must go, and returns the time until the next check.
fn check(list: &WatchList) -> Duration {
    let began = thread_cpu_time();
    let limit = cgroup_limit();
    // A child that has been killed is about to free its memory.
    let living: Vec<_> = (lock(list).iter())
        .filter(|(_, it)| it.killed_for.is_none() && (limit.is_some() || it.max_memory.is_some()))
        .map(|(&pid, it)| (pid, it.max_memory))
        .collect();
    let read = |shared| {
        let holder =
            |&(pid, max_memory)| Holder { pid, max_memory, held: held_by_tree(pid, shared) };
        judge(&Vec::from_iter(living.iter().map(holder)), held_by_host(), limit)
    };
    let verdict = match read(SharedPages::InEach) {
        Verdict::Kill(..) => read(SharedPages::Once),
        room => room,
    };
    match verdict {
        Verdict::Kill(pid, why) => {
            if let Some(watched) = lock(list).get_mut(&pid) {
                watched.killed_for = Some(why);
                kill_group(pid);
            }
            Duration::ZERO
        }
        Verdict::Room(bytes) => Duration::from_secs_f64(bytes as f64 / FASTEST_GROWTH_BYTES)
            .max(thread_cpu_time().saturating_sub(began) * PAUSE_PER_READING)
            .clamp(MIN_PAUSE, MAX_PAUSE),
    }
}

fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from).unwrap_or_default()
}

#[cfg(not(target_os = "linux"))]
fn cgroup_limit() -> Option<u64> {
    None
}

#[cfg(not(target_os = "linux"))]
fn held_by_host() -> u64 {
    0
}

#[cfg(not(target_os = "linux"))]
fn held_by_tree(_pid: Pid, _shared: SharedPages) -> u64 {
    0
}
