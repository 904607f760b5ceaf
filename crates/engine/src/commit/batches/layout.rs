//! Which bolts are stateful, and in what order a batch passes them.
//!
//! A component's depth is the number of stateful bolts on the longest path to it. A batch
//! finishes all that feeds one depth before the stateful bolts of that depth get any of it.

use std::collections::BTreeMap;

use polybolt_core::plan::{DeadLetters, Kind, Operator, Plan, SinkKind};
use polybolt_core::{BoltKind, ChildMessage, ComponentId, TaskId};

use crate::context::{Context, Halt};
use crate::dataflow::Intake;

/// How a sink's writes become durable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// As they are written, so a replay repeats them.
    AtOnce,
    OwnTransaction,
    JournalTransaction,
}

pub fn durability(plan: &Plan, id: ComponentId) -> Option<Durability> {
    match &plan.component(id).kind {
        Kind::Sink(SinkKind::Kafka)
        | Kind::DeadLetters(DeadLetters { store: SinkKind::Kafka, .. }) => {
            Some(Durability::JournalTransaction)
        }
        Kind::Sink(SinkKind::Sql) => Some(Durability::OwnTransaction),
        Kind::Sink(SinkKind::File) | Kind::DeadLetters(_) => Some(Durability::AtOnce),
        Kind::Source(_) | Kind::Spout(_) | Kind::Bolt(_) | Kind::BuiltIn | Kind::Hop(_) => None,
    }
}

pub fn shards_of(plan: &Plan, bolt: ComponentId) -> Option<u32> {
    if let Kind::Bolt(settings) = &plan.component(bolt).kind { settings.shards } else { None }
}

pub fn is_stateful_bolt(cx: &Context, id: ComponentId) -> bool {
    matches!(cx.plan.component(id).kind, Kind::Bolt(_) | Kind::BuiltIn) && cx.router.is_stateful(id)
}

/// Each stateful bolt with its depth. Call it once every process has said what it is.
pub fn stateful_bolts(cx: &Context) -> Vec<(ComponentId, u32)> {
    let (mut below, mut found) = (Vec::new(), Vec::new());
    for (id, component) in cx.plan.iter() {
        let depth = component.inputs.iter().map(|input| below[input.from.0]).max().unwrap_or(0);
        let is_stateful = is_stateful_bolt(cx, id);
        below.push(depth + u32::from(is_stateful));
        found.extend(is_stateful.then_some((id, depth)));
    }
    found
}

/// What each bolt's program is. Only its process can say that it is an aggregator.
#[derive(Debug, Default)]
pub struct Kinds {
    /// What each starting process has said.
    announced: BTreeMap<TaskId, BoltKind>,
    known: BTreeMap<ComponentId, BoltKind>,
}

impl Kinds {
    /// Sees a process's message, and returns the one that it amounts to.
    pub fn vet(&mut self, cx: &mut Context, task: TaskId, message: ChildMessage) -> ChildMessage {
        match message {
            ChildMessage::Handshake(_) => drop(self.announced.remove(&task)),
            ChildMessage::Kind(kind) => drop(self.announced.insert(task, kind)),
            ChildMessage::Ready => return self.vet_ready(cx, task),
            _ => {}
        }
        message
    }

    fn vet_ready(&mut self, cx: &mut Context, task: TaskId) -> ChildMessage {
        let (bolt, kind) =
            (cx.owners[task.index()], self.announced.remove(&task).unwrap_or_default());
        if *self.known.entry(bolt).or_insert(kind) != kind {
            let why = "its new program is another kind of bolt, which needs a new run";
            return ChildMessage::Fatal(why.to_owned());
        }
        let declared = match cx.plan.component(bolt).state.as_ref().map(|state| &state.operator) {
            Some(Operator::Keyed { .. }) => Some(BoltKind::Keyed),
            Some(_) => Some(BoltKind::Window),
            None => shards_of(&cx.plan, bolt).map(|_| BoltKind::State),
        };
        match (declared.filter(|&it| it != kind).and_then(declaration), declaration(kind)) {
            (Some((key, class)), _) => {
                let why = format!(
                    "it has `{key}`, but its program is not a `{class}` of a polybolt adapter"
                );
                cx.fail_run(Halt::Abort, bolt, &why);
            }
            (None, Some((key, class))) if declared.is_none() => {
                let why =
                    format!("its program is a `{class}`, so it needs `{key}` in the topology");
                cx.fail_run(Halt::Abort, bolt, &why);
            }
            _ => {}
        }
        if kind != BoltKind::Plain {
            cx.router.inbox_mut(bolt).set_intake(Intake::Staged);
        }
        ChildMessage::Ready
    }
}

/// The key that a kind of bolt needs in the topology, and its class in the adapters.
fn declaration(kind: BoltKind) -> Option<(&'static str, &'static str)> {
    match kind {
        BoltKind::Plain | BoltKind::Aggregator => None,
        BoltKind::State => Some(("state", "State")),
        BoltKind::Keyed => Some(("keyed", "KeyedBolt")),
        BoltKind::Window => Some(("window", "WindowBolt")),
    }
}
