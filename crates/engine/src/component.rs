//! The state of one component, of whichever kind.

use polybolt_core::plan::Kind;
use polybolt_core::{ChildMessage, ComponentId, Exit, SinkEvent, TaskId};

use crate::RunMode;
use crate::context::Context;
use crate::dataflow::BatchId;
use crate::input::SourceState;
use crate::sink::SinkState;
use crate::task::BoltState;
use crate::task::Child;
use crate::task::SpoutState;

#[derive(Debug)]
pub enum ComponentState {
    Source(Box<SourceState>),
    Spout(Box<SpoutState>),
    Bolt(Box<BoltState>),
    /// Its batches run it.
    BuiltIn,
    Sink(Box<SinkState>),
}

impl ComponentState {
    pub fn new(cx: &mut Context, id: ComponentId, kind: &Kind, mode: RunMode) -> Self {
        match kind {
            Kind::Source(settings) => {
                Self::Source(Box::new(SourceState::new(cx, id, settings, mode != RunMode::Run)))
            }
            Kind::Spout(settings) => Self::Spout(Box::new(SpoutState::new(cx, id, settings))),
            Kind::Bolt(settings) => Self::Bolt(Box::new(BoltState::new(cx, id, settings))),
            Kind::BuiltIn => Self::BuiltIn,
            Kind::Sink(_) | Kind::DeadLetters(_) | Kind::Hop(_) => {
                Self::Sink(Box::new(SinkState::new(cx, id)))
            }
        }
    }

    pub fn as_source(&self) -> Option<&SourceState> {
        if let Self::Source(source) = self { Some(source) } else { None }
    }

    pub fn as_source_mut(&mut self) -> Option<&mut SourceState> {
        if let Self::Source(source) = self { Some(source) } else { None }
    }

    /// Returns whether a bolt has acked anything.
    pub fn handle_child(&mut self, cx: &mut Context, task: TaskId, message: ChildMessage) -> bool {
        match self {
            Self::Bolt(bolt) => return bolt.handle(cx, task, message),
            Self::Spout(spout) => spout.handle(cx, task, message),
            Self::Source(_) | Self::BuiltIn | Self::Sink(_) => {}
        }
        false
    }

    pub fn handle_exit(&mut self, cx: &mut Context, task: TaskId, exit: Exit) {
        match self {
            Self::Bolt(bolt) => bolt.exited(cx, task, exit),
            Self::Spout(spout) => spout.exited(cx, task, exit),
            Self::Source(_) | Self::BuiltIn | Self::Sink(_) => {}
        }
    }

    /// Returns whether anything was written.
    pub fn handle_sink(&mut self, cx: &mut Context, event: SinkEvent) -> bool {
        if let Self::Sink(sink) = self { sink.handle(cx, event) } else { false }
    }

    /// Back-pressure: a child is not read while a queue that it feeds is full.
    pub fn regulate_reading(&mut self, cx: &mut Context) {
        match self {
            Self::Bolt(bolt) => bolt.regulate_reading(cx),
            _ => self.each_child(|child| {
                let may_emit = cx.router.may_emit(child.component, BatchId::NONE);
                child.set_reading(cx, may_emit);
            }),
        }
    }

    /// Whether each of its processes has been ready once.
    pub fn has_started(&self) -> bool {
        match self {
            Self::Spout(spout) => {
                spout.children().all(|child| child.was_ever_ready || child.is_closed())
            }
            Self::Bolt(bolt) => bolt.children().all(|child| child.was_ever_ready),
            Self::Source(_) | Self::BuiltIn | Self::Sink(_) => true,
        }
    }

    /// Whether its processes are closed for good. For a sink: whether it has written all that it
    /// was given.
    pub fn is_over(&self, cx: &Context) -> bool {
        match self {
            Self::Spout(spout) => spout.children().all(Child::is_closed),
            Self::Bolt(bolt) => bolt.children().all(Child::is_closed),
            Self::Sink(sink) => sink.is_idle(cx),
            Self::Source(_) | Self::BuiltIn => true,
        }
    }

    /// Whether it will bring no more records in, unless something fails.
    pub fn is_exhausted(&self, cx: &Context) -> bool {
        match self {
            Self::Source(source) => source.is_exhausted(cx),
            Self::Spout(spout) => spout.is_exhausted(cx),
            Self::Bolt(_) | Self::BuiltIn | Self::Sink(_) => true,
        }
    }

    /// How many of its records are in the topology now.
    pub fn in_flight(&self, cx: &Context) -> usize {
        match self {
            Self::Source(source) => source.records().in_flight(cx),
            Self::Spout(spout) => spout.in_flight(),
            Self::Bolt(_) | Self::BuiltIn | Self::Sink(_) => 0,
        }
    }

    pub fn each_child(&mut self, action: impl FnMut(&mut Child)) {
        match self {
            Self::Spout(spout) => spout.children_mut().for_each(action),
            Self::Bolt(bolt) => bolt.children_mut().for_each(action),
            Self::Source(_) | Self::BuiltIn | Self::Sink(_) => {}
        }
    }
}
