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

use super::doze::Doze;
use crate::observe::Notices;
use crate::process::{Family, Inbound, Outbound, Pid, Stderr};

/// A link's tokens are its key times this, plus the descriptor's number in the child.
const PIPES: usize = 3;
/// Enough to empty any pipe. A descendant that left the group could otherwise keep a dead child's pipe flowing.
const READS_AFTER_EXIT: usize = 32;

#[derive(Debug)]
struct Link {
    task: TaskId,
    component: ComponentId,
    pid: Pid,
    stdin: Outbound,
    stdout: Inbound,
    stderr: Stderr,
    session: Session,
    listening: bool,
    doze: Doze,
    /// How it broke the protocol; nothing that it says after that counts.
    breach: Option<String>,
}

#[derive(Debug)]
pub struct Children {
    plan: Arc<Plan>,
    /// The component of each task that there has been.
    owners: BTreeMap<TaskId, ComponentId>,
    pid_dir: PathBuf,
    family: Family,
    links: Slab<Link>,
    /// The link of each task or understudy that has a process.
    keys: BTreeMap<TaskId, usize>,
    messages: Vec<ChildMessage>,
}

impl Children {
    pub fn new(plan: Arc<Plan>, pid_dir: PathBuf) -> io::Result<Self> {
        let processes = plan.components.iter().map(|component| match &component.kind {
            Kind::Bolt(bolt) => bolt.pacing.max_parallelism.unwrap_or(component.parallelism),
            Kind::Spout(_) => component.parallelism,
            _ => 0,
        });
        let family = Family::new(processes.sum::<u32>() as usize)?;
        Ok(Self {
            links: Slab::new(),
            keys: BTreeMap::new(),
            owners: plan.tasks().into_iter().collect(),
            plan,
            pid_dir,
            family,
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
        let component = self.owners[&task.principal()];
        let Some(process) = self.plan.component(component).process() else { return Ok(()) };
        let (pid, mut pipes) = match self.family.spawn(process) {
            Ok(started) => started,
            Err(error) => {
                let cause = ExitCause::Unstartable(error.to_string());
                events.push(Event::Exited(task, Exit { cause, stderr: String::new(), hint: None }));
                return Ok(());
            }
        };
        let name = &self.plan.component(component).name;
        if process.debugged {
            tracing::info!("{name}[{task}]: debugging process {pid}, with its timeouts off");
        } else {
            tracing::debug!("{name}[{task}]: started as process {pid}");
        }
        let token = |descriptor| Token(self.links.vacant_key() * PIPES + descriptor);
        registry.register(&mut pipes.stdin, token(0), Interest::WRITABLE)?;
        registry.register(&mut pipes.stdout, token(1), Interest::READABLE)?;
        registry.register(&mut pipes.stderr, token(2), Interest::READABLE)?;
        let mut stdin = Outbound::new(pipes.stdin);
        let session = Session::new(
            Arc::clone(&self.plan),
            component,
            task.principal(),
            &self.pid_dir,
            stdin.buffer(),
        );
        let (stdout, stderr) = (Inbound::new(pipes.stdout), Stderr::new(pipes.stderr));
        let key = self.links.insert(Link {
            task,
            component,
            pid,
            stdin,
            stdout,
            stderr,
            session,
            listening: true,
            doze: Doze::new(matches!(self.plan.component(component).kind, Kind::Bolt(_))),
            breach: None,
        });
        self.keys.insert(task, key);
        Ok(())
    }

    /// Gives the task's understudy the task's own id.
    pub fn promote(&mut self, task: TaskId) {
        if let Some(key) = self.keys.remove(&task.understudy()) {
            self.links[key].task = task;
            self.keys.insert(task, key);
        }
    }

    /// Changes what later handshakes say of a bolt's tasks.
    pub fn renumber(&mut self, bolt: ComponentId, tasks: Vec<TaskId>) {
        self.owners.extend(tasks.iter().map(|&task| (task, bolt)));
        Arc::make_mut(&mut self.plan).components[bolt.0].renumber(tasks);
    }

    /// The process of each task that has one; understudies are left out.
    pub fn pids(&self) -> impl Iterator<Item = (TaskId, Pid)> {
        let all = self.links.iter().map(|(_, link)| (link.task, link.pid));
        all.filter(|(task, _)| *task == task.principal())
    }

    pub fn send(&mut self, task: TaskId, order: &ChildCommand) {
        if let Some(link) = self.link_mut(task) {
            link.session.send(order, link.stdin.buffer());
        }
    }

    pub fn listen(&mut self, task: TaskId, listening: bool) {
        self.link_mut(task).into_iter().for_each(|link| link.listening = listening);
    }

    pub fn close_input(&mut self, task: TaskId) {
        self.link_mut(task).into_iter().for_each(|link| link.stdin.close());
    }

    pub fn has_taken_input(&self, task: TaskId) -> bool {
        self.link(task).is_some_and(|link| link.stdin.is_drained())
    }

    pub fn kill(&self, task: TaskId) {
        self.link(task).into_iter().for_each(|link| self.family.kill(link.pid));
    }

    fn link(&self, task: TaskId) -> Option<&Link> {
        self.links.get(*self.keys.get(&task)?)
    }

    fn link_mut(&mut self, task: TaskId) -> Option<&mut Link> {
        self.links.get_mut(*self.keys.get(&task)?)
    }

    /// Notes that a pipe can be used again.
    pub fn wake(&mut self, Token(token): Token) {
        if let Some(link) = self.links.get_mut(token / PIPES) {
            match token % PIPES {
                0 => link.stdin.writable = true,
                1 => link.stdout.readable = true,
                _ => link.stderr.inbound.readable = true,
            }
        }
    }

    /// Writes what the pipes will take, and returns whether there is output to read without waiting.
    pub fn flush(&mut self) -> bool {
        self.links.iter_mut().fold(false, |readable, (_, link)| {
            link.stdin.flush();
            readable || link.listening && link.stdout.readable || link.stderr.inbound.readable
        })
    }

    /// When a child's output is next due to be read, whether or not its pipe says so.
    pub fn wake_at(&self) -> Option<Time> {
        self.links.iter().filter_map(|(_, link)| link.doze.until()).min()
    }

    /// Reads once from each pipe that has something, so that the engine can stop a flood before the next read.
    pub fn read(
        &mut self,
        now: Time,
        registry: &Registry,
        notices: &mut Notices,
        events: &mut Vec<Event>,
    ) -> io::Result<()> {
        for (key, link) in &mut self.links {
            if link.stderr.inbound.readable {
                link.read_stderr(now, notices, false);
            }
            if link.doze.until().map_or(link.listening && link.stdout.readable, |end| end <= now) {
                link.hear(now, registry, Token(key * PIPES + 1), &mut self.messages)?;
                events.extend(
                    self.messages.drain(..).map(|message| Event::Child(link.task, message)),
                );
                if link.breach.is_some() {
                    self.family.kill(link.pid);
                }
            }
        }
        Ok(())
    }

    /// Reports each child that has ended, after the rest of its output.
    pub fn reap(
        &mut self,
        now: Time,
        notices: &mut Notices,
        events: &mut Vec<Event>,
    ) -> io::Result<()> {
        while let Some((pid, cause)) = self.family.reap()? {
            let Some((key, _)) = self.links.iter().find(|(_, link)| link.pid == pid) else {
                continue;
            };
            let mut link = self.links.remove(key);
            self.keys.remove(&link.task);
            // Not every client makes the file.
            fs::remove_file(self.pid_dir.join(pid.to_string())).ok();
            (0..READS_AFTER_EXIT)
                .take_while(|_| link.read_stderr(now, notices, false))
                .for_each(drop);
            link.read_stderr(now, notices, true);
            (0..READS_AFTER_EXIT)
                .take_while(|_| link.read_stdout(&mut self.messages) > 0)
                .for_each(drop);
            let hint = link.session.greeting_hint();
            let cause = match link.breach.take() {
                Some(breach) => ExitCause::Protocol(breach),
                None => match (link.session.finish(link.stdout.bytes(), &mut self.messages), cause)
                {
                    (Ok(()), cause) => cause,
                    // Half a frame is only to be expected of a process that was killed.
                    (Err(_), killed @ ExitCause::Signal(_)) => killed,
                    (Err(error), cause) => ExitCause::Protocol(format!("{error}. It {cause}")),
                },
            };
            events.extend(self.messages.drain(..).map(|message| Event::Child(link.task, message)));
            events.push(Event::Exited(link.task, Exit { cause, stderr: link.stderr.tail(), hint }));
        }
        Ok(())
    }
}

impl Link {
    /// Reads its output, and watches that pipe only while it is not dozing.
    fn hear(
        &mut self,
        now: Time,
        registry: &Registry,
        token: Token,
        messages: &mut Vec<ChildMessage>,
    ) -> io::Result<()> {
        let was_dozing = self.doze.until().is_some();
        let bytes = if self.listening { self.read_stdout(messages) } else { 0 };
        self.doze.heard(now, bytes, messages, || !self.stdout.readable && !self.stdin.is_drained());
        match (was_dozing, self.doze.until().is_some()) {
            (false, true) => registry.deregister(self.stdout.pipe()),
            (true, false) => registry.register(self.stdout.pipe(), token, Interest::READABLE),
            _ => Ok(()),
        }
    }

    /// Returns how many bytes came.
    fn read_stdout(&mut self, messages: &mut Vec<ChildMessage>) -> usize {
        let before = self.stdout.bytes().len();
        if self.breach.is_some() || !self.stdout.fill() {
            self.stdout.readable = false;
            return 0;
        }
        let bytes = self.stdout.bytes().len() - before;
        match self.session.receive(self.stdout.bytes(), self.stdin.buffer(), messages) {
            Ok(consumed) => self.stdout.consume(consumed),
            Err(error) => self.breach = Some(error.to_string()),
        }
        bytes
    }

    fn read_stderr(&mut self, now: Time, notices: &mut Notices, at_end: bool) -> bool {
        let more = self.stderr.inbound.fill();
        let from = (self.component, Some(self.task.principal()));
        self.stderr.take_lines(at_end, |line| {
            notices.log(now, Level::Info, LogCategory::Output, from, line)
        });
        more
    }
}
