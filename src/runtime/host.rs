//! The loop of the one thread that owns the engine and the children's pipes.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use mio::{Events, Interest, Poll, Token, Waker};
use polybolt_config::Topology;
use polybolt_connector::{Clock, RunOptions};
use polybolt_core::{Action, Event, Notice, Time, Totals};
use polybolt_engine::{Engine, RunMode};
use polybolt_subprocess::system;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook_mio::v1_0::Signals;

use super::children::Children;
use super::connections::Connections;
use super::engine_handle::{EngineInbox, EngineSample};
use super::error::RunError;
use super::folder::RuntimeFolder;
use super::monitor::Monitoring;
use super::spill::Spills;
use crate::observe::NoticeLogger;

const MAILBOX: Token = Token(usize::MAX);
const SIGNALS: Token = Token(usize::MAX - 1);
/// A signal this soon after the first is the same one: `timeout` sends it to the process and to its group.
const DUPLICATE_SIGNAL_WINDOW: Duration = Duration::from_millis(100);

/// How a run went.
#[derive(Debug)]
pub struct RunOutcome {
    /// Why it failed, if it did.
    pub failure: Option<String>,
    /// By component.
    pub totals: Vec<Totals>,
    /// How long it took.
    pub elapsed: Duration,
}

/// Runs a topology to its end. Call it on the main thread: children die with the thread that started them.
///
/// Without `options` it is a dry run: the processes start and close, and no source or sink is opened.
pub fn run(
    topology: &Arc<Topology>,
    options: Option<(RunOptions, Monitoring)>,
) -> Result<RunOutcome, RunError> {
    let plan = &topology.plan;
    let mode = match &options {
        None => RunMode::DryRun,
        Some((options, _)) if options.redrive => RunMode::Redrive,
        Some((options, _)) if options.flushes() => RunMode::Flush,
        Some((options, _)) if options.until_end => RunMode::UntilEnd,
        Some(_) => RunMode::Run,
    };
    let clock = Clock::start();
    let began = clock.now();
    let poll = Poll::new()?;
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGCHLD])?;
    if !system::is_ignored(SIGHUP) {
        signals.add_signal(SIGHUP)?;
    }
    poll.registry().register(&mut signals, SIGNALS, Interest::READABLE)?;
    let folder = RuntimeFolder::claim(&plan.name, mode == RunMode::Redrive)?;
    let waker = Arc::new(Waker::new(poll.registry(), MAILBOX)?);
    let (inbox, engine_handle) = EngineInbox::new(Arc::clone(&waker));
    let mut host = Host {
        children: Children::new(Arc::clone(plan), folder.path().to_owned())?,
        connections: Connections::new(waker),
        inbox,
        engine: Engine::new(Arc::clone(plan), mode, began),
        notices: NoticeLogger::new(Arc::clone(plan)),
        spills: Spills::default(),
        readiness: Events::with_capacity(1024),
        events: Vec::new(),
        signalled_at: None,
        poll,
        signals,
        clock,
    };
    if let Some((options, monitoring)) = options {
        monitoring.start(topology, &options, folder.path(), engine_handle)?;
        host.connections.open(topology, options, clock)?;
    }
    let failure = host.run()?;
    Ok(RunOutcome { failure, totals: host.engine.totals().to_vec(), elapsed: clock.now() - began })
}

struct Host {
    engine: Engine,
    children: Children,
    connections: Connections,
    inbox: EngineInbox,
    notices: NoticeLogger,
    spills: Spills,
    poll: Poll,
    readiness: Events,
    signals: Signals,
    clock: Clock,
    /// What the engine is given in its next step.
    events: Vec<Event>,
    signalled_at: Option<Time>,
}

impl Host {
    fn run(&mut self) -> Result<Option<String>, RunError> {
        loop {
            let now = self.clock.now();
            let events = std::mem::take(&mut self.events);
            let events = self.connections.leader_change().into_iter().chain(events);
            for action in self.engine.step(now, events) {
                match action {
                    Action::Start(task) => {
                        self.children.start(task, self.poll.registry(), &mut self.events)?
                    }
                    Action::Send(task, command) => self.children.send(task, &command),
                    Action::SetReading(task, is_reading) => {
                        self.children.set_reading(task, is_reading)
                    }
                    Action::CloseInput(task) => self.children.close_input(task),
                    Action::Kill(task) => self.children.kill(task),
                    Action::Source(id, command) => self.connections.command(id, command),
                    Action::Write(id, delivery) => self.connections.write(id, delivery),
                    Action::Transact(id, step) => self.connections.transact(id, step),
                    Action::Journal(command) => self.connections.journal(command),
                    Action::Promote(task) => self.children.promote(task),
                    Action::Renumber(bolt, tasks) => self.children.renumber(bolt, tasks),
                    Action::Reply(id, reply) => self.inbox.reply(id, reply),
                    Action::Spill(id, spill) => self.events.extend(self.spills.handle(id, spill)),
                    Action::Log(Notice { level, category, component, task, text }) => {
                        self.notices.log(now, level, category, (component, task), &text);
                    }
                    Action::Finish(failure) => return Ok(failure),
                }
            }
            self.inbox.send_samples(|| {
                let pids = self.children.pids().map(|(task, pid)| (task, pid.as_raw()));
                EngineSample { snapshot: self.engine.snapshot(), pids: pids.collect() }
            });
            if !self.poll_events()? {
                return Ok(self.engine.failure().map(str::to_owned));
            }
        }
    }

    /// Waits for events, or until the engine wants a step. Returns whether to go on.
    fn poll_events(&mut self) -> Result<bool, RunError> {
        let busy = self.children.flush() || !self.events.is_empty();
        let timeout = if busy {
            Some(Duration::ZERO)
        } else {
            let wake_at = self.engine.wake_at().into_iter().chain(self.children.wake_at()).min();
            wake_at.map(|at| at - self.clock.now())
        };
        // The poll is interrupted when the host is stopped and continued. Poll again, so that what the children
        // wrote meanwhile is read before any timeout fires.
        while let Err(error) = self.poll.poll(&mut self.readiness, timeout) {
            if error.kind() != ErrorKind::Interrupted {
                return Err(error.into());
            }
        }
        let now = self.clock.now();
        let mut signalled = false;
        for ready in &self.readiness {
            match ready.token() {
                MAILBOX => {
                    self.events.extend(self.connections.events());
                    self.inbox.receive(&mut self.events);
                }
                SIGNALS => signalled = true,
                pipe => self.children.mark_ready(pipe),
            }
        }
        self.children.read(now, self.poll.registry(), &mut self.notices, &mut self.events)?;
        if signalled { self.handle_signals(now) } else { Ok(true) }
    }

    /// Returns whether to go on.
    fn handle_signals(&mut self, now: Time) -> Result<bool, RunError> {
        for signal in self.signals.pending() {
            if signal == SIGCHLD {
                self.children.reap(now, &mut self.notices, &mut self.events)?;
            } else if signal == SIGHUP && self.signalled_at.is_some() {
                // A terminal that closes may send several, and none of them asks for haste.
            } else if self.signalled_at.is_some_and(|first| now - first > DUPLICATE_SIGNAL_WINDOW) {
                tracing::warn!(
                    "a second signal: stopping at once; what is uncommitted will be read again"
                );
                return Ok(false);
            } else if self.signalled_at.is_none() {
                self.signalled_at = Some(now);
                tracing::info!(
                    "stopping: finishing what is in flight (a second signal stops at once)"
                );
                self.events.push(Event::Stop);
            }
        }
        Ok(true)
    }
}
