//! A task's processes. Its command may be a wrapper that leaves the work to a child.

use procfs::process::Process;

/// A task's descendants count as its own, up to this many processes.
const MAX_PROCESSES: usize = 64;

/// A process and its descendants. Those that end meanwhile are left out.
pub fn process_tree(pid: i32) -> Vec<Process> {
    let mut tree = Vec::new();
    let mut waiting = vec![pid];
    while tree.len() < MAX_PROCESSES
        && let Some(pid) = waiting.pop()
    {
        let Ok(process) = Process::new(pid) else { continue };
        // A child is listed under the thread that started it.
        for thread in process.tasks().into_iter().flatten().flatten() {
            waiting.extend(thread.children().into_iter().flatten().map(u32::cast_signed));
        }
        tree.push(process);
    }
    tree
}
