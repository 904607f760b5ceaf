//! The CPU time and memory of the host and its children, from `/proc`.

use std::collections::BTreeMap;
use std::time::Duration;

use procfs::process::{Process, Task};

use crate::model::TaskId;

/// A task's descendants count as its own, up to this many processes.
const MOST_PROCESSES: usize = 64;
/// The threads that read and decode records.
const READERS: [&str; 2] = ["kafka source", "file source"];

/// What a process or thread has used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    /// Time on a core.
    pub cpu: Duration,
    /// Time ready to run, with no core free.
    pub cpu_wait: Duration,
    /// Resident bytes now.
    pub memory: u64,
}

impl Usage {
    /// What was used after `earlier`, and the memory now.
    pub fn since(self, earlier: Self) -> Self {
        let cpu_wait = self.cpu_wait.saturating_sub(earlier.cpu_wait);
        Self { cpu: self.cpu.saturating_sub(earlier.cpu), cpu_wait, ..self }
    }

    /// The time that it would have run on a machine with cores to spare, which other programs' load does not change.
    ///
    /// Threads that wake often and do little also queue for a core, so waiting counts only in proportion to running.
    pub fn cpu_wanted(self) -> Duration {
        self.cpu + self.cpu_wait.min(self.cpu * 20)
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            cpu: self.cpu + other.cpu,
            cpu_wait: self.cpu_wait + other.cpu_wait,
            memory: self.memory + other.memory,
        }
    }
}

/// One reading of everything.
#[derive(Debug, Clone, Default)]
pub struct Usages {
    /// Each running task's process id, and its use over all its restarts.
    pub tasks: BTreeMap<TaskId, (i32, Usage)>,
    /// The host's own process.
    pub host: Usage,
    /// Its main thread.
    pub engine: Usage,
    /// Its sources' threads, by their ids.
    pub readers: BTreeMap<i32, Usage>,
}

/// Adds readings up, so that a task's times go on rising when its process is replaced.
#[derive(Debug, Default)]
pub struct Meter(BTreeMap<TaskId, Tally>);

#[derive(Debug, Default)]
struct Tally {
    pid: i32,
    last: Usage,
    total: Usage,
}

impl Meter {
    /// A process that has just gone reads as nothing.
    pub fn read(&mut self, pids: &[(TaskId, i32)]) -> Usages {
        let mut usages = Usages::default();
        for &(task, pid) in pids {
            let (tally, now) = (self.0.entry(task).or_default(), of_family(pid));
            let added = if tally.pid == pid { now.since(tally.last) } else { now };
            *tally =
                Tally { pid, last: now, total: Usage { memory: 0, ..tally.total }.plus(added) };
            usages.tasks.insert(task, (pid, tally.total));
        }
        let Ok(host) = Process::myself() else { return usages };
        if let Ok(stat) = host.stat() {
            usages.host = of_process(stat.utime + stat.stime, stat.rss);
        }
        for thread in host.tasks().into_iter().flatten().flatten() {
            if thread.tid == host.pid {
                usages.engine = of_thread(&thread);
            } else if thread.stat().is_ok_and(|stat| READERS.contains(&stat.comm.as_str())) {
                usages.readers.insert(thread.tid, of_thread(&thread));
            }
        }
        usages
    }
}

/// A command may be a wrapper that leaves the work to a child of its own.
fn of_family(pid: i32) -> Usage {
    let (mut usage, mut waiting) = (Usage::default(), vec![pid]);
    for _ in 0..MOST_PROCESSES {
        let Some(pid) = waiting.pop() else { break };
        let Ok(process) = Process::new(pid) else { continue };
        let Ok(stat) = process.stat() else { continue };
        let of_ended_children = (stat.cutime + stat.cstime).max(0) as u64;
        usage = usage.plus(of_process(stat.utime + stat.stime + of_ended_children, stat.rss));
        for thread in process.tasks().into_iter().flatten().flatten() {
            usage.cpu_wait += of_thread(&thread).cpu_wait;
            if thread.tid == pid {
                waiting.extend(thread.children().into_iter().flatten().map(|child| child as i32));
            }
        }
    }
    usage
}

fn of_process(ticks: u64, pages: u64) -> Usage {
    let cpu = Duration::from_millis(ticks * 1000 / procfs::ticks_per_second());
    Usage { cpu, cpu_wait: Duration::ZERO, memory: pages * procfs::page_size() }
}

fn of_thread(thread: &Task) -> Usage {
    thread.schedstat().map_or_else(
        |_| Usage::default(),
        |times| Usage {
            cpu: Duration::from_nanos(times.sum_exec_runtime),
            cpu_wait: Duration::from_nanos(times.run_delay),
            memory: 0,
        },
    )
}
