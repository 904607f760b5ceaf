//! Each task's process, joined to its end of the protocol.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use mio::{Interest, Registry, Token};

use crate::model::{
    ComponentId, Event, Exit, ExitCause, Level, Message, Order, TaskId, Time, Topic,
};
use crate::observe::Notices;
use crate::process::{Family, Inbound, Outbound, Pid, Stderr};
use crate::topology::Plan;
use crate::wire::Session;

/// A task's tokens are its index times this, plus the descriptor's number in the child.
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
    /// How it broke the protocol; nothing that it says after that counts.
    breach: Option<String>,
}

#[derive(Debug)]
pub struct Children {
    plan: Arc<Plan>,
    tasks: Vec<(TaskId, ComponentId)>,
    pid_dir: PathBuf,
    family: Family,
    links: Vec<Option<Link>>,
    messages: Vec<Message>,
}

impl Children {
    pub fn new(plan: Arc<Plan>, pid_dir: PathBuf) -> io::Result<Self> {
        let tasks = plan.tasks();
        let family = Family::new(
            tasks.iter().filter(|(_, id)| plan.component(*id).process().is_some()).count(),
        )?;
        Ok(Self {
            links: tasks.iter().map(|_| None).collect(),
            plan,
            tasks,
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
        let component = self.tasks[task.index()].1;
        let Some(process) = self.plan.component(component).process() else { return Ok(()) };
        let (pid, mut pipes) = match self.family.spawn(process) {
            Ok(started) => started,
            Err(error) => {
                let cause = ExitCause::Unstartable(error.to_string());
                events.push(Event::Exited(task, Exit { cause, stderr: String::new(), hint: None }));
                return Ok(());
            }
        };
        tracing::debug!(
            "{}[{task}]: started as process {pid}",
            self.plan.component(component).name
        );
        let token = |descriptor| Token(task.index() * PIPES + descriptor);
        registry.register(&mut pipes.stdin, token(0), Interest::WRITABLE)?;
        registry.register(&mut pipes.stdout, token(1), Interest::READABLE)?;
        registry.register(&mut pipes.stderr, token(2), Interest::READABLE)?;
        let mut stdin = Outbound::new(pipes.stdin);
        let session = Session::new(Arc::clone(&self.plan), task, &self.pid_dir, stdin.buffer());
        let (stdout, stderr) = (Inbound::new(pipes.stdout), Stderr::new(pipes.stderr));
        self.links[task.index()] = Some(Link {
            task,
            component,
            pid,
            stdin,
            stdout,
            stderr,
            session,
            listening: true,
            breach: None,
        });
        Ok(())
    }

    pub fn send(&mut self, task: TaskId, order: &Order) {
        if let Some(link) = &mut self.links[task.index()] {
            link.session.send(order, link.stdin.buffer());
        }
    }

    pub fn listen(&mut self, task: TaskId, listening: bool) {
        self.links[task.index()].iter_mut().for_each(|link| link.listening = listening);
    }

    pub fn close_input(&mut self, task: TaskId) {
        self.links[task.index()].iter_mut().for_each(|link| link.stdin.close());
    }

    pub fn has_taken_input(&self, task: TaskId) -> bool {
        self.links[task.index()].as_ref().is_some_and(|link| link.stdin.is_drained())
    }

    pub fn kill(&self, task: TaskId) {
        self.links[task.index()].iter().for_each(|link| self.family.kill(link.pid));
    }

    /// Notes that a pipe can be used again.
    pub fn wake(&mut self, Token(token): Token) {
        if let Some(Some(link)) = self.links.get_mut(token / PIPES) {
            match token % PIPES {
                0 => link.stdin.writable = true,
                1 => link.stdout.readable = true,
                _ => link.stderr.inbound.readable = true,
            }
        }
    }

    /// Writes what the pipes will take, and returns whether there is output to read without waiting.
    pub fn flush(&mut self) -> bool {
        self.links.iter_mut().flatten().fold(false, |readable, link| {
            link.stdin.flush();
            readable || link.listening && link.stdout.readable || link.stderr.inbound.readable
        })
    }

    /// Reads once from each pipe that has something, so that the engine can stop a flood before the next read.
    pub fn read(&mut self, now: Time, notices: &mut Notices, events: &mut Vec<Event>) {
        for link in self.links.iter_mut().flatten() {
            if link.stderr.inbound.readable {
                link.read_stderr(now, notices, false);
            }
            if link.listening && link.stdout.readable {
                link.read_stdout(&mut self.messages);
                events.extend(
                    self.messages.drain(..).map(|message| Event::Child(link.task, message)),
                );
                if link.breach.is_some() {
                    self.family.kill(link.pid);
                }
            }
        }
    }

    /// Reports each child that has ended, after the rest of its output.
    pub fn reap(
        &mut self,
        now: Time,
        notices: &mut Notices,
        events: &mut Vec<Event>,
    ) -> io::Result<()> {
        while let Some((pid, cause)) = self.family.reap()? {
            let Some(mut link) =
                self.links.iter_mut().find_map(|link| link.take_if(|link| link.pid == pid))
            else {
                continue;
            };
            // Not every client makes the file.
            fs::remove_file(self.pid_dir.join(pid.to_string())).ok();
            (0..READS_AFTER_EXIT)
                .take_while(|_| link.read_stderr(now, notices, false))
                .for_each(drop);
            link.read_stderr(now, notices, true);
            (0..READS_AFTER_EXIT)
                .take_while(|_| link.read_stdout(&mut self.messages))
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
    fn read_stdout(&mut self, messages: &mut Vec<Message>) -> bool {
        if self.breach.is_some() || !self.stdout.fill() {
            self.stdout.readable = false;
            return false;
        }
        match self.session.receive(self.stdout.bytes(), self.stdin.buffer(), messages) {
            Ok(consumed) => self.stdout.consume(consumed),
            Err(error) => self.breach = Some(error.to_string()),
        }
        true
    }

    fn read_stderr(&mut self, now: Time, notices: &mut Notices, at_end: bool) -> bool {
        let more = self.stderr.inbound.fill();
        let from = (self.component, Some(self.task));
        self.stderr
            .take_lines(at_end, |line| notices.log(now, Level::Info, Topic::Output, from, line));
        more
    }
}
