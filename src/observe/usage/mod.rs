//! The CPU time and memory of the host and its children. Where there is no `/proc` they read as zero.

#[cfg(target_os = "linux")]
mod linux;

use std::collections::BTreeMap;
use std::time::Duration;

#[cfg(target_os = "linux")]
use self::linux::{of_process_tree, read_host};
use polybolt_core::TaskId;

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

    /// The CPU time that it would have used with cores to spare. Other programs' load does not change this.
    ///
    /// A thread that wakes often and does little also waits for a core, so the wait is capped at a multiple of the CPU time.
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
pub struct UsageMeter(BTreeMap<TaskId, TaskUsage>);

#[derive(Debug, Default)]
struct TaskUsage {
    pid: i32,
    last: Usage,
    total: Usage,
}

impl UsageMeter {
    /// Measures the host and these tasks. A process that has just exited reads as zero.
    pub fn read(&mut self, pids: &[(TaskId, i32)]) -> Usages {
        let mut usages = Usages::default();
        for &(task, pid) in pids {
            let usage = self.0.entry(task).or_default();
            let now = of_process_tree(pid);
            let added = if usage.pid == pid { now.since(usage.last) } else { now };
            *usage =
                TaskUsage { pid, last: now, total: Usage { memory: 0, ..usage.total }.plus(added) };
            usages.tasks.insert(task, (pid, usage.total));
        }
        read_host(&mut usages);
        usages
    }
}

#[cfg(not(target_os = "linux"))]
fn of_process_tree(_pid: i32) -> Usage {
    Usage::default()
}

#[cfg(not(target_os = "linux"))]
fn read_host(_usages: &mut Usages) {}
