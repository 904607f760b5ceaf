//! Readings from `/proc`.

use std::time::Duration;

use procfs::process::{Process, Task};

use super::{Usage, Usages};
use crate::process::process_tree;

/// The threads that read and decode records.
const READER_THREADS: [&str; 2] = ["kafka source", "file source"];

pub(super) fn read_host(usages: &mut Usages) {
    let Ok(host) = Process::myself() else { return };
    if let Ok(stat) = host.stat() {
        usages.host = of_process(stat.utime + stat.stime, stat.rss);
    }
    for thread in host.tasks().into_iter().flatten().flatten() {
        if thread.tid == host.pid {
            usages.engine = of_thread(&thread);
        } else if thread.stat().is_ok_and(|stat| READER_THREADS.contains(&stat.comm.as_str())) {
            usages.readers.insert(thread.tid, of_thread(&thread));
        }
    }
}

/// The usage of a process and its descendants.
pub(super) fn of_process_tree(pid: i32) -> Usage {
    let mut usage = Usage::default();
    for process in process_tree(pid) {
        let Ok(stat) = process.stat() else { continue };
        let of_ended_children = (stat.cutime + stat.cstime).max(0) as u64;
        usage = usage.plus(of_process(stat.utime + stat.stime + of_ended_children, stat.rss));
        for thread in process.tasks().into_iter().flatten().flatten() {
            usage.cpu_wait += of_thread(&thread).cpu_wait;
        }
    }
    usage
}

fn of_process(ticks: u64, pages: u64) -> Usage {
    let cpu = Duration::from_millis(ticks * 1000 / procfs::ticks_per_second());
    Usage { cpu, cpu_wait: Duration::ZERO, memory: pages * procfs::page_size() }
}

fn of_thread(thread: &Task) -> Usage {
    let Ok(times) = thread.schedstat() else { return Usage::default() };
    Usage {
        cpu: Duration::from_nanos(times.sum_exec_runtime),
        cpu_wait: Duration::from_nanos(times.run_delay),
        memory: 0,
    }
}
