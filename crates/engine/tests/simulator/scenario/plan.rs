//! The plan that a scenario runs.

use std::sync::Arc;
use std::time::Duration;

use polybolt_core::plan::builder::{PlanBuilder, input};
use polybolt_core::plan::{
    self, BoltSpec, Component, DeadLetters, EventTime, ExactlyOnce, Grouping, Hop, Kind, Late,
    Operator, Ordered, Pacing, PathSegment, PendingLimit, Pick, Plan, ProcessSpec, RateLimit,
    Retry, Scope, SinkKind, SourceKind, SourceSpec, StateSpec, Stream,
};
use polybolt_core::{ComponentId, StreamId, TaskId};

use super::{Input, Node, Role, SPOUT, Scenario};
use crate::ms;
use crate::tuple::FIELDS;

pub const TIMEOUT: Duration = ms(2000);
pub const HOLD_TIMEOUT: Duration = ms(6000);
pub const BREAKER_TIMEOUT: Duration = ms(20_000);
pub const DIRECT_STREAM: StreamId = StreamId(1);
pub const FLOOD_STREAM: StreamId = StreamId(2);
const STREAMS: [(&str, &[&str]); 3] =
    [("default", &FIELDS), ("direct", &FIELDS), ("flood", &FIELDS)];
const DRAIN_TIMEOUT: Duration = ms(8000);
const MAX_AUTO_TASKS: u32 = 6;
const MAX_AUTO_CONCURRENCY: usize = 1024;

impl Scenario {
    pub fn plan(&self) -> Arc<Plan> {
        let mut builder = PlanBuilder::default();
        for (index, node) in self.nodes.iter().enumerate() {
            let (kind, outputs) = match node.role {
                Role::Spout => (Kind::Source(self.source()), &STREAMS[..1]),
                Role::Sink(kind) => (Kind::Sink(kind), &STREAMS[..0]),
                _ => (Kind::Bolt(node.spec()), &STREAMS[..]),
            };
            let inputs = node.inputs.iter().map(|(from, how)| self.wire(*from, how, node));
            let tasks = if node.auto { 1 } else { node.parallelism };
            let id = builder.add(&self.name(index), kind, tasks, inputs.collect(), outputs);
            if node.role == Role::Keyed {
                let operator = Operator::Keyed { by_time: false, ttl: None };
                builder.state(id, StateSpec { operator, late: Late::Drop });
            }
        }
        if self.dead_letters {
            builder.dead_letters(ComponentId(SPOUT), SinkKind::Kafka);
        }
        let batches = self.is_exactly_once().then(|| ExactlyOnce {
            batch_size: self.batch_size,
            interval: ms(200),
            staging_bytes: self.staging_bytes,
            state_memory: self.state_memory,
            ..ExactlyOnce::default()
        });
        let mut plan = Plan { clustered: self.cluster, ..builder.build(batches, DRAIN_TIMEOUT) };
        for (index, node) in self.nodes.iter().enumerate() {
            plan.components[index].keeps_order = node.has_key;
            self.add_hop(&mut plan, index);
        }
        Arc::new(plan)
    }

    fn wire(&self, from: usize, grouping: &Grouping, to: &Node) -> plan::Input {
        let stream = match grouping {
            _ if to.is_drain() => FLOOD_STREAM,
            Grouping::Direct => DIRECT_STREAM,
            _ => StreamId(0),
        };
        let scope = match self.cluster {
            true if self.hops(grouping) => Scope::Hop,
            true => Scope::Host,
            false => Scope::Topology,
        };
        plan::Input { stream, scope, ..input(ComponentId(from), grouping.clone()) }
    }

    fn source(&self) -> SourceSpec {
        let part = |name: &str| match name {
            "attempt" if !self.is_exactly_once() => Pick::Attempt,
            _ => Pick::Value(vec![PathSegment::Key(name.into())]),
        };
        let kind = if self.input == Input::File { SourceKind::File } else { SourceKind::Kafka };
        SourceSpec {
            picks: FIELDS.map(part).into(),
            event_time: EventTime { idle: Some(ms(5000)), ..EventTime::default() },
            ordered: self.ordered,
            carry: if self.carry { vec![("offset", Pick::Offset)] } else { Vec::new() },
            retry: Retry {
                attempts: self.attempts,
                max_backoff: ms(1000),
                breaker: self.breaker,
                breaker_timeout: BREAKER_TIMEOUT,
                ..Retry::default()
            },
            pending: PendingLimit { count: self.max_pending, ..PendingLimit::default() },
            ..SourceSpec::new(kind)
        }
    }

    /// Adds what `cluster` adds for a node's keyed inputs, if it has any.
    fn add_hop(&self, plan: &mut Plan, to: usize) {
        let hopping = plan.components[to].inputs.iter().filter(|it| it.scope == Scope::Hop);
        let inputs: Vec<_> =
            hopping.map(|it| plan::Input { scope: Scope::Topology, ..it.clone() }).collect();
        if inputs.is_empty() {
            return;
        }
        let (name, reader) = (self.name(to), ComponentId(plan.components.len()));
        let keeps_order = self.leads_to_order(to);
        let SourceSpec { retry, pending, .. } = self.source();
        let source = SourceSpec {
            ordered: if keeps_order { self.ordered } else { Ordered::None },
            retry,
            pending,
            dead_letters: Some(ComponentId(reader.0 + 2)),
            ..SourceSpec::new(SourceKind::Kafka)
        };
        let stream = Stream { name: "default".into(), fields: vec!["value".into()] };
        push(plan, format!("{name}.hop"), Kind::Source(source)).outputs.push(stream);
        let hop = Hop { to: ComponentId(to), reader, topic: name.clone(), max_lag: self.max_lag };
        let writer = push(plan, format!("{name}.hop_writer"), Kind::Hop(hop));
        (writer.inputs, writer.keeps_order) = (inputs, keeps_order);
        let letters = DeadLetters { spout: reader, store: SinkKind::Kafka };
        push(plan, format!("{name}.hop.dead_letters"), Kind::DeadLetters(letters));
    }
}

fn push(plan: &mut Plan, name: String, kind: Kind) -> &mut Component {
    let first_task = TaskId(plan.tasks().len() as u32 + 1);
    plan.components.push_mut(Component { first_task, ..Component::new(name, kind) })
}

impl Node {
    fn spec(&self) -> BoltSpec {
        let process = ProcessSpec {
            timeout: TIMEOUT,
            hold_timeout: HOLD_TIMEOUT,
            startup_timeout: ms(3000),
            concurrency: if self.auto { MAX_AUTO_CONCURRENCY } else { 1 },
            ..ProcessSpec::default()
        };
        let pacing = Pacing {
            rate_limit: self.rate_limit.map(|count| RateLimit { count, period: ms(1000) }),
            max_parallelism: self.auto.then_some(MAX_AUTO_TASKS),
            auto_parallelism: self.auto,
            auto_concurrency: self.auto,
        };
        let shards = if let Role::State(shards) = self.role { Some(shards) } else { None };
        BoltSpec { process, tick: self.tick, shards, pacing }
    }
}
