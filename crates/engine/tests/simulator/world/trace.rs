//! One line for each event (`<`) and action (`>`), with tuples as `r7/1.0`: see `Identity`.

use std::time::Duration;

use polybolt_core::plan::{Kind, Plan};
use polybolt_core::value::{self, Head, Tuples};
use polybolt_core::{
    Action, ChildCommand, ChildMessage, ComponentId, DeadLetter, Delivery, Event, HopRecord,
    SinkStep, SourceEvent, Spill, TaskId,
};

use super::keyed::Calls;
use crate::tuple::Tuple;

/// The most tuples shown on a line.
const SHOWN: usize = 40;

pub fn event(plan: &Plan, now: Duration, host: usize, event: &Event) {
    let text = match event {
        Event::Child(task, ChildMessage::Emit(emit)) => {
            let (tuples, anchors) = (list(emit.tuples.iter()), &emit.anchors);
            format!("{} emits {tuples} on {} for {anchors:?}", named(plan, *task), emit.stream.0)
        }
        Event::Child(task, ChildMessage::Results(results)) => {
            format!("{} gives {} results", named(plan, *task), results.len())
        }
        Event::Child(task, message) => format!("{} {message:?}", named(plan, *task)),
        Event::Exited(task, exit) => format!("{} {}", named(plan, *task), exit.cause),
        Event::Source(id, SourceEvent::Records(page)) => {
            let torn: Tuples = page.undecodable.iter().map(|record| &record.raw).collect();
            let to: Vec<_> = page.positions.iter().map(|it| (it.assignment.0, it.offset)).collect();
            let (tuples, torn) = (list(page.tuples.iter()), list(torn.iter()));
            format!("{} reads {tuples} and torn {torn} to {to:?}", name(plan, *id))
        }
        Event::Source(id, event) => format!("{} {event:?}", name(plan, *id)),
        Event::Sink(id, event) => format!("{} {event:?}", name(plan, *id)),
        Event::Spilled(file, read) => format!("{file:?} {:?} bytes", read.as_ref().map(Vec::len)),
        other => format!("{other:?}"),
    };
    println!("{now:?} h{host} < {text}");
}

pub fn action(plan: &Plan, now: Duration, host: usize, action: &Action) {
    let text = match action {
        Action::Send(task, ChildCommand::Tuples(given) | ChildCommand::Carrying(given, _)) => {
            format!("{} gets {}", named(plan, *task), delivery(given))
        }
        Action::Send(task, ChildCommand::Turns(given)) => {
            let turns: Vec<_> = given.tuples().take(SHOWN).map(Calls::decode).collect();
            format!("{} gets {:?} {turns:?}", named(plan, *task), given.ids)
        }
        Action::Send(task, command) => format!("{} {command:?}", named(plan, *task)),
        Action::Write(id, given) if matches!(plan.component(*id).kind, Kind::DeadLetters(_)) => {
            let letters = given
                .tuples()
                .filter_map(DeadLetter::decode)
                .map(|it| (tuple_in(it.raw), it.receiver, it.component, it.attempts));
            format!("{} writes {:?} {:?}", name(plan, *id), given.ids, letters.collect::<Vec<_>>())
        }
        Action::Write(id, given) => format!("{} writes {}", name(plan, *id), delivery(given)),
        Action::Transact(id, SinkStep::Check(given)) => {
            format!("{} checks {}", name(plan, *id), delivery(given))
        }
        Action::Transact(id, step) => format!("{} {step:?}", name(plan, *id)),
        Action::Source(id, command) => format!("{} {command:?}", name(plan, *id)),
        Action::Spill(file, Spill::Append(pieces)) => {
            format!("{file:?} takes {} bytes", pieces.iter().map(Vec::len).sum::<usize>())
        }
        Action::Log(notice) => format!("{} logs: {}", name(plan, notice.component), notice.text),
        other => format!("{other:?}"),
    };
    println!("{now:?} h{host} > {text}");
}

fn name(plan: &Plan, id: ComponentId) -> &str {
    &plan.component(id).name
}

/// A task that scaling has added is not in the plan.
fn named(plan: &Plan, task: TaskId) -> String {
    let owner = plan.components.iter().find(|it| it.tasks().any(|own| own == task.original()));
    let mark = if task == task.original() { "" } else { "'" };
    format!("{}#{task}{mark}", owner.map_or("added", |owner| &owner.name))
}

fn delivery(given: &Delivery) -> String {
    format!("{:?} {}", given.ids, list(given.tuples()))
}

fn list<'a>(tuples: impl Iterator<Item = &'a [u8]>) -> String {
    format!("{:?}", tuples.take(SHOWN).map(tuple_in).collect::<Vec<_>>())
}

/// Looks inside a hop's record, and inside a tuple that ends in one.
fn tuple_in(bytes: &[u8]) -> Tuple {
    let record = match value::fields(bytes).last().map(|mut last| Head::read(&mut last)) {
        Some(Ok(Head::Bytes(record))) => record,
        _ => bytes,
    };
    Tuple::decode(HopRecord::decode(record).map_or(bytes, |record| record.tuple))
}
