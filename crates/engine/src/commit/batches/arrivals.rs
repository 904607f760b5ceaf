//! Staging what arrives for stateful bolts and sinks, and what stateful bolts emit.

use std::mem;

use polybolt_core::{Action, ComponentId, SinkStep};

use super::cutter::Cutter;
use super::layout::{Durability, durability};
use super::stage::Stage;
use crate::component::ComponentState;
use crate::context::Context;
use crate::dataflow::{Intake, Load, Span};

/// Stages all that it can. A sink sets the pace, as it checks each tuple that it will be given.
pub fn stage(cx: &mut Context, components: &mut [ComponentState], cutter: &mut Cutter) {
    for (span, address) in mem::take(&mut cx.router.results) {
        let bolt = span.sender.component;
        let Some(span) = live(cx, bolt, span) else { continue };
        if let Some(flight) = cutter.flight_mut(span.batch) {
            for to in cx.router.subscribers(span.sender, address) {
                flight.staging.add_results(cx, to, address.direct, &span);
            }
        }
        cx.release(bolt, span.trees());
    }
    for (id, component) in (0..).map(ComponentId).zip(components) {
        let mut checker = match component {
            ComponentState::Sink(sink) if durability(&cx.plan, id) != Some(Durability::AtOnce) => {
                Some(sink)
            }
            _ => None,
        };
        while cx.router.inbox(id).intake() == Intake::Staged {
            let room = checker.as_mut().map_or(Load::UNBOUNDED, |sink| sink.room());
            let arrived = cx.router.inbox_mut(id).arrivals.pop_alike(room);
            if arrived.is_empty() {
                break;
            }
            let spans: Vec<_> = arrived.into_iter().filter_map(|span| live(cx, id, span)).collect();
            let flight = spans.first().and_then(|span| cutter.flight_mut(span.batch));
            let is_wanted = flight.is_some();
            if let Some(flight) = flight {
                spans.iter().for_each(|span| flight.staging.add_input(cx, id, span));
            }
            match checker.as_mut().filter(|_| is_wanted) {
                Some(sink) => {
                    let check = sink.hand_over(spans).map(SinkStep::Check);
                    cx.actions.extend(check.map(|check| Action::Transact(id, check)));
                }
                None => cx.discard(id, spans),
            }
        }
    }
}

/// Moves the largest stages to disk until the rest fit in `most` bytes.
pub fn spill(cx: &mut Context, cutter: &mut Cutter, most: usize) {
    let mut held = staged_bytes(cutter);
    if held <= most {
        return;
    }
    let all = cutter.flights.iter_mut().flat_map(|flight| flight.staging.iter_mut());
    let mut stages: Vec<&mut Stage> = all.map(|(_, stage)| stage).collect();
    stages.sort_by_key(|stage| stage.held());
    while let Some(stage) = stages.pop().filter(|_| held > most) {
        held -= stage.held();
        stage.spill(cx);
    }
}

pub fn staged_bytes(cutter: &Cutter) -> usize {
    cutter
        .flights
        .iter()
        .flat_map(|flight| flight.staging.iter())
        .map(|(_, stage)| stage.held())
        .sum()
}

/// Drops the tuples of void attempts.
fn live(cx: &mut Context, at: ComponentId, span: Span) -> Option<Span> {
    let (live, void) = span.without_void(&cx.ledger);
    cx.release(at, void);
    live
}
