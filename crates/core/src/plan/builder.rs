//! Plans for tests that have no topology file.

use std::time::Duration;

use super::{
    Component, DeadLetters, ExactlyOnce, Grouping, Input, Kind, Plan, Scope, SinkKind, StateSpec,
    Stream, number_tasks,
};
use crate::{ComponentId, StreamId};

/// Collects components, upstream first.
#[derive(Debug, Default)]
pub struct PlanBuilder {
    components: Vec<Component>,
}

impl PlanBuilder {
    /// Adds a component. Each of `outputs` is a stream's name and its fields.
    pub fn add(
        &mut self,
        name: &str,
        kind: Kind,
        parallelism: usize,
        inputs: Vec<Input>,
        outputs: &[(&str, &[&str])],
    ) -> ComponentId {
        let stream = |&(name, fields): &(&str, &[&str])| Stream {
            name: name.into(),
            fields: fields.iter().map(|&field| field.into()).collect(),
        };
        let (parallelism, outputs) = (parallelism as u32, outputs.iter().map(stream).collect());
        let component = Component::new(name.into(), kind);
        self.components.push(Component { parallelism, inputs, outputs, ..component });
        ComponentId(self.components.len() - 1)
    }

    /// Gives a source a sink of dead letters. Call it after every [`add`](Self::add).
    pub fn dead_letters(&mut self, spout: ComponentId, store: SinkKind) {
        let name = format!("{}.dead_letters", self.components[spout.0].name);
        let sink = self.add(&name, Kind::DeadLetters(DeadLetters { spout, store }), 1, vec![], &[]);
        if let Kind::Source(source) = &mut self.components[spout.0].kind {
            source.dead_letters = Some(sink);
        }
    }

    /// Has the host keep a bolt's state.
    pub fn state(&mut self, bolt: ComponentId, state: StateSpec) {
        self.components[bolt.0].state = Some(state);
    }

    /// The plan, for one host.
    pub fn build(mut self, exactly_once: Option<ExactlyOnce>, drain_timeout: Duration) -> Plan {
        number_tasks(&mut self.components);
        let mut plan = Plan {
            name: "test".into(),
            components: self.components,
            exactly_once,
            clustered: false,
            drain_timeout,
            max_frame_bytes: 64 << 20,
        };
        plan.mark_tables();
        plan
    }
}

/// A subscription to the first stream of `from`.
pub fn input(from: ComponentId, grouping: Grouping) -> Input {
    Input { from, stream: StreamId(0), grouping, scope: Scope::default() }
}
