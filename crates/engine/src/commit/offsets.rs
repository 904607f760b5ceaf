//! At least once: sinks write as tuples come, and each source commits its lowest unfinished offsets.

use std::sync::Arc;
use std::time::Duration;

use polybolt_core::plan::{Kind, Ordered, SourceKind};
use polybolt_core::{Action, Event, SourceCommand, SourceEvent, Time};

use crate::component::ComponentState;
use crate::context::Context;

const COMMIT_PERIOD: Duration = Duration::from_millis(200);

#[derive(Debug)]
pub struct Offsets {
    /// When the next commit is due. It is set whenever an offset may have moved.
    commit_at: Option<Time>,
}

impl Offsets {
    pub fn new(cx: &mut Context) -> Self {
        let plan = Arc::clone(&cx.plan);
        let is_ordered =
            |id| matches!(&plan.component(id).kind, Kind::Source(it) if it.ordered > Ordered::None);
        for (id, component) in plan.iter() {
            if component.keeps_order && plan.stage_above(id).into_iter().any(is_ordered) {
                cx.sequencer.serve(id, &mut cx.router);
            }
        }
        Self { commit_at: None }
    }

    pub fn note(&mut self, cx: &Context, event: &Event) {
        if let Event::Source(_, SourceEvent::Records(_)) = event {
            self.note_progress(cx);
        }
    }

    pub fn note_progress(&mut self, cx: &Context) {
        self.commit_at.get_or_insert(cx.now + COMMIT_PERIOD);
    }

    pub fn advance(&mut self, cx: &mut Context, components: &mut [ComponentState]) -> bool {
        if self.commit_at.take_if(|at| cx.due(*at)).is_some() {
            for source in components.iter_mut().filter_map(ComponentState::as_source_mut) {
                source.commit_offsets(cx);
            }
        }
        false
    }
}

/// Lets the Kafka spouts join their consumer groups.
pub fn lead(cx: &mut Context) {
    tell_kafka_spouts(cx, &SourceCommand::Lead(Vec::new()));
}

pub fn stand_by(cx: &mut Context) {
    tell_kafka_spouts(cx, &SourceCommand::StandBy);
}

fn tell_kafka_spouts(cx: &mut Context, command: &SourceCommand) {
    for (id, component) in cx.plan.iter() {
        if matches!(&component.kind, Kind::Source(spec) if spec.kind == SourceKind::Kafka) {
            cx.actions.push(Action::Source(id, command.clone()));
        }
    }
}
