//! Each task's process, joined to its end of the protocol.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use mio::{Interest, Registry, Token};
use polybolt_core::plan::{Kind, Plan};
use polybolt_core::{
    ChildCommand, ChildMessage, ComponentId, Event, Exit, ExitCause, Level, LogCategory, TaskId,
    Time,
};
use polybolt_protocol::wire::Session;
use slab::Slab;

use super::coalesce::ReadCoalescer;
use crate::observe::NoticeLogger;
use crate::process::{Inbound, Outbound, Pid, ProcessTable, Stderr, unenforceable};

/// A pipe's poll token is its process's slab key times this, plus the pipe's descriptor number in the child.
const PIPES: usize = 3;
/// Enough reads to empty any pipe. There is a limit because a descendant that left the group could write for ever.
const READS_AFTER_EXIT: usize = 32;

/// One running process, with its pipes and its protocol state.
#[derive(Debug)]
struct TaskProcess {
    task: TaskId,
    component: ComponentId,
    pid: Pid,
    stdin: Outbound,
    stdout: Inbound,
    stderr: Stderr,
    session: Session,
    /// False while the engine has paused reads of its output.
    is_reading: bool,
    coalescer: ReadCoalescer,
    /// How it broke the protocol. Its output after that is ignored.
    violation: Option<String>,
}

/// The processes of all bolts and command spouts.
#[derive(Debug)]
pub(super) struct Children {
    plan: Arc<Plan>,
    /// The component of each task, also of tasks that scaling has removed.
    owners: BTreeMap<TaskId, ComponentId>,
    pid_dir: PathBuf,
    table: ProcessTable,
    processes: Slab<TaskProcess>,
    /// The key in `processes` of each running task or replacement process.
    keys: BTreeMap<TaskId, usize>,
    /// A buffer for the messages of one read.
    messages: Vec<ChildMessage>,
}

impl Children {
    pub fn new(plan: Arc<Plan>, pid_dir: PathBuf) -> io::Result<Self> {
        let max_tasks = plan.components.iter().map(|component| match &component.kind {
            Kind::Bolt(bolt) => bolt.pacing.max_parallelism.unwrap_or(component.parallelism),
            Kind::Spout(_) => component.parallelism,
            _ => 0,
        });
        for component in &plan.components {
            if let Some(why) = component.process().and_then(|it| unenforceable(it.max_memory?)) {
                tracing::warn!("{}: {why}", component.name);
            }
        }
        let table = ProcessTable::new(max_tasks.sum::<u32>() as usize)?;
        Ok(Self {
            processes: Slab::new(),
            keys: BTreeMap::new(),
            owners: plan.tasks().into_iter().collect(),
            plan,
            pid_dir,
            table,
            messages: Vec::new(),
        })
    }

    /// Starts a process. If that cannot be done, it is reported as an exit.
    pub fn start(
        &mut self,
        task: TaskId,
        registry: &Registry,
        events: &mut Vec<Event>,
    ) -> io::Result<()> {
        let component = self.owners[&task.original()];
        let Some(spec) = self.plan.component(component).process() else { return Ok(()) };
        let (pid, mut pipes) = match self.table.spawn(spec) {
            Ok(started) => started,
            Err(error) => {
                let cause = ExitCause::Unstartable(error.to_string());
                events.push(Event::Exited(task, Exit { cause, stderr: String::new(), hint: None }));
                return Ok(());
            }
        };
        let name = &self.plan.component(component).name;
        if spec.debugged {
            tracing::info!("{name}[{task}]: debugging process {pid}, with its timeouts off");
        } else {
            tracing::debug!("{name}[{task}]: started as process {pid}");
        }
        let token = |descriptor| Token(self.processes.vacant_key() * PIPES + descriptor);
        registry.register(&mut pipes.stdin, token(0), Interest::WRITABLE)?;
        registry.register(&mut pipes.stdout, token(1), Interest::READABLE)?;
        registry.register(&mut pipes.stderr, token(2), Interest::READABLE)?;
        let mut stdin = Outbound::new(pipes.stdin);
        let session = Session::new(
            Arc::clone(&self.plan),
            component,
            task.original(),
            &self.pid_dir,
            stdin.buffer(),
        );
        let stdout = Inbound::new(pipes.stdout);
        let stderr = Stderr::new(pipes.stderr);
        let key = self.processes.insert(TaskProcess {
            task,
            component,
            pid,
            stdin,
            stdout,
            stderr,
            session,
            is_reading: true,
            coalescer: ReadCoalescer::new(matches!(
                self.plan.component(component).kind,
                Kind::Bolt(_)
            )),
            violation: None,
        });
        self.keys.insert(task, key);
        Ok(())
    }

    /// Gives the task's replacement process the task's own id.
    pub fn promote(&mut self, task: TaskId) {
        if let Some(key) = self.keys.remove(&task.replacement()) {
            self.processes[key].task = task;
            self.keys.insert(task, key);
        }
    }

    /// Changes what later handshakes say of a bolt's tasks.
    pub fn renumber(&mut self, bolt: ComponentId, tasks: Vec<TaskId>) {
        self.owners.extend(tasks.iter().map(|&task| (task, bolt)));
        Arc::make_mut(&mut self.plan).components[bolt.0].renumber(tasks);
    }

    /// The process of each task that has one. Replacement processes are left out.
    pub fn pids(&self) -> impl Iterator<Item = (TaskId, Pid)> {
        let all = self.processes.iter().map(|(_, process)| (process.task, process.pid));
        all.filter(|(task, _)| *task == task.original())
    }

    pub fn send(&mut self, task: TaskId, command: &ChildCommand) {
        if let Some(process) = self.process_mut(task) {
            process.session.send(command, process.stdin.buffer());
        }
    }

    pub fn set_reading(&mut self, task: TaskId, is_reading: bool) {
        if let Some(process) = self.process_mut(task) {
            process.is_reading = is_reading;
        }
    }

    pub fn close_input(&mut self, task: TaskId) {
        if let Some(process) = self.process_mut(task) {
            process.stdin.close();
        }
    }

    pub fn kill(&self, task: TaskId) {
        if let Some(process) = self.process(task) {
            self.table.kill(process.pid);
        }
    }

    fn process(&self, task: TaskId) -> Option<&TaskProcess> {
        self.processes.get(*self.keys.get(&task)?)
    }

    fn process_mut(&mut self, task: TaskId) -> Option<&mut TaskProcess> {
        self.processes.get_mut(*self.keys.get(&task)?)
    }

    /// Notes that a pipe can be used again.
    pub fn mark_ready(&mut self, Token(token): Token) {
        if let Some(process) = self.processes.get_mut(token / PIPES) {
            match token % PIPES {
                0 => process.stdin.writable = true,
                1 => process.stdout.readable = true,
                _ => process.stderr.inbound.readable = true,
            }
        }
    }

    /// Writes what the pipes will take, and returns whether there is output to read without waiting.
    pub fn flush(&mut self) -> bool {
        let mut is_readable = false;
        for (_, process) in &mut self.processes {
            process.stdin.flush();
            is_readable = is_readable
                || (process.is_reading && process.stdout.readable)
                || process.stderr.inbound.readable;
        }
        is_readable
    }

    /// When the next delayed read is due. Its pipe is not polled until then.
    pub fn wake_at(&self) -> Option<Time> {
        self.processes.iter().filter_map(|(_, process)| process.coalescer.next_read_at()).min()
    }

    /// Reads once from each pipe that has something, so that the engine can stop a flood before the next read.
    pub fn read(
        &mut self,
        now: Time,
        registry: &Registry,
        notices: &mut NoticeLogger,
        events: &mut Vec<Event>,
    ) -> io::Result<()> {
        for (key, process) in &mut self.processes {
            if process.stderr.inbound.readable {
                process.read_stderr(now, notices, false);
            }
            let is_due = match process.coalescer.next_read_at() {
                Some(at) => at <= now,
                None => process.is_reading && process.stdout.readable,
            };
            if is_due {
                process.read_coalesced(
                    now,
                    registry,
                    Token(key * PIPES + 1),
                    &mut self.messages,
                )?;
                events.extend(
                    self.messages.drain(..).map(|message| Event::Child(process.task, message)),
                );
                if process.violation.is_some() {
                    self.table.kill(process.pid);
                }
            }
        }
        Ok(())
    }

    /// Reports each child that has ended, after the rest of its output.
    pub fn reap(
        &mut self,
        now: Time,
        notices: &mut NoticeLogger,
        events: &mut Vec<Event>,
    ) -> io::Result<()> {
        while let Some((pid, cause)) = self.table.reap()? {
            let Some((key, _)) = self.processes.iter().find(|(_, process)| process.pid == pid)
            else {
                continue;
            };
            let mut process = self.processes.remove(key);
            self.keys.remove(&process.task);
            // Not every client makes the file.
            fs::remove_file(self.pid_dir.join(pid.to_string())).ok();
            process.read_after_exit(now, notices, &mut self.messages);
            let hint = process.session.handshake_hint();
            let cause = match process.violation.take() {
                Some(violation) => ExitCause::Protocol(violation),
                None => match (
                    process.session.finish(process.stdout.bytes(), &mut self.messages),
                    cause,
                ) {
                    (Ok(()), cause) => cause,
                    // Half a frame is only to be expected of a process that was killed.
                    (Err(_), killed @ (ExitCause::Signal(_) | ExitCause::OutOfMemory(_))) => killed,
                    (Err(error), cause) => ExitCause::Protocol(format!("{error}. It {cause}")),
                },
            };
            events
                .extend(self.messages.drain(..).map(|message| Event::Child(process.task, message)));
            events.push(Event::Exited(
                process.task,
                Exit { cause, stderr: process.stderr.tail(), hint },
            ));
        }
        Ok(())
    }
}

impl TaskProcess {
    /// Reads its output. The pipe is taken out of the poll for as long as its reads are delayed.
    fn read_coalesced(
        &mut self,
        now: Time,
        registry: &Registry,
        token: Token,
        messages: &mut Vec<ChildMessage>,
    ) -> io::Result<()> {
        let was_delayed = self.coalescer.next_read_at().is_some();
        let bytes = if self.is_reading { self.read_stdout(messages) } else { 0 };
        self.coalescer.handle_read(now, bytes, messages, || {
            !self.stdout.readable && !self.stdin.is_drained()
        });
        match (was_delayed, self.coalescer.next_read_at().is_some()) {
            (false, true) => registry.deregister(self.stdout.pipe()),
            (true, false) => registry.register(self.stdout.pipe(), token, Interest::READABLE),
            _ => Ok(()),
        }
    }

    /// Reads what a dead process has left in its pipes.
    fn read_after_exit(
        &mut self,
        now: Time,
        notices: &mut NoticeLogger,
        messages: &mut Vec<ChildMessage>,
    ) {
        for _ in 0..READS_AFTER_EXIT {
            if !self.read_stderr(now, notices, false) {
                break;
            }
        }
        self.read_stderr(now, notices, true);
        for _ in 0..READS_AFTER_EXIT {
            if self.read_stdout(messages) == 0 {
                break;
            }
        }
    }

    /// Reads once, and returns how many bytes came.
    fn read_stdout(&mut self, messages: &mut Vec<ChildMessage>) -> usize {
        let before = self.stdout.bytes().len();
        if self.violation.is_some() || !self.stdout.fill() {
            self.stdout.readable = false;
            return 0;
        }
        let bytes = self.stdout.bytes().len() - before;
        match self.session.receive(self.stdout.bytes(), self.stdin.buffer(), messages) {
            Ok(consumed) => self.stdout.consume(consumed),
            Err(error) => self.violation = Some(error.to_string()),
        }
        bytes
    }

    /// Reads once, logs the lines, and returns whether anything came.
    fn read_stderr(&mut self, now: Time, notices: &mut NoticeLogger, at_end: bool) -> bool {
        let more = self.stderr.inbound.fill();
        let from = (self.component, Some(self.task.original()));
        self.stderr.take_lines(at_end, |line| {
            notices.log(now, Level::Info, LogCategory::Output, from, line)
        });
        more
    }
}
