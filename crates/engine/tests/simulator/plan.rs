//! The plan that a scenario runs.

use std::sync::Arc;
use std::time::Duration;

use polybolt_core::plan::builder::{PlanBuilder, input};
use polybolt_core::plan::{
    BoltSpec, Grouping, Input, Kind, Pacing, PathSegment, PendingLimit, Pick, Plan, ProcessSpec,
    RateLimit, Retry, SinkKind, SourceKind, SourceSpec,
};
use polybolt_core::{ComponentId, StreamId};

use crate::scenario::{Bolt, Scenario, Style};

pub const DRAIN_TIMEOUT: Duration = Duration::from_secs(8);
const FIELDS: &[&str] = &["record", "path", "attempt"];
const MAX_AUTO_TASKS: u32 = 6;
const MAX_AUTO_CONCURRENCY: usize = 1024;

impl Scenario {
    /// The spout `records`, the bolts `bolt0` and on, and a sink `out` for those that feed no
    /// other.
    pub fn plan(&self) -> Arc<Plan> {
        let mut plan = PlanBuilder::default();
        let source = Kind::Source(self.source());
        let spout = plan.add("records", source, 1, vec![], &[("default", FIELDS)]);
        let mut ids: Vec<ComponentId> = Vec::new();
        for (index, bolt) in self.bolts.iter().enumerate() {
            let wired = |(from, grouping): &(Option<usize>, Grouping)| {
                input(from.map_or(spout, |from| ids[from]), grouping.clone())
            };
            let inputs = bolt.inputs.iter().map(wired).collect();
            let tasks = if bolt.auto { 1 } else { bolt.parallelism };
            let outputs = [("default", FIELDS), ("flood", &["padding"])];
            ids.push(plan.add(
                &format!("bolt{index}"),
                Kind::Bolt(bolt.spec()),
                tasks,
                inputs,
                &outputs,
            ));
        }
        if self.flood.is_some() {
            let flood = Input { stream: StreamId(1), ..input(ids[0], Grouping::Shuffle) };
            plan.add("drain", Kind::Bolt(plain_bolt()), 1, vec![flood], &[]);
        }
        let feeds_a_bolt = |index| {
            self.bolts.iter().flat_map(|bolt| &bolt.inputs).any(|(from, _)| *from == Some(index))
        };
        let last = (0..ids.len()).filter(|&index| !feeds_a_bolt(index));
        let inputs = last.map(|index| input(ids[index], Grouping::Shuffle)).collect();
        plan.add("out", Kind::Sink(SinkKind::File), 1, inputs, &[]);
        if self.dead_letters {
            plan.dead_letters(spout, SinkKind::File);
        }
        Arc::new(plan.build(None, DRAIN_TIMEOUT))
    }

    fn source(&self) -> SourceSpec {
        SourceSpec {
            picks: vec![part("record"), part("path"), Pick::Attempt],
            ordered: if self.ordered {
                polybolt_core::plan::Ordered::Key
            } else {
                polybolt_core::plan::Ordered::None
            },
            carry: if self.carry { vec![("offset", Pick::Offset)] } else { Vec::new() },
            retry: Retry { breaker: self.breaker, ..quick_retry(self.attempts) },
            pending: PendingLimit { count: self.max_pending, ..PendingLimit::default() },
            ..SourceSpec::new(SourceKind::Kafka)
        }
    }
}

impl Bolt {
    fn spec(&self) -> BoltSpec {
        let mut spec = plain_bolt();
        spec.tick = (self.style == Style::Keeping).then_some(Duration::from_millis(200));
        spec.pacing = Pacing {
            rate_limit: self
                .rate_limit
                .map(|count| RateLimit { count, period: Duration::from_secs(1) }),
            max_parallelism: self.auto.then_some(MAX_AUTO_TASKS),
            auto_parallelism: self.auto,
            auto_concurrency: self.auto,
        };
        if self.auto {
            spec.process.concurrency = MAX_AUTO_CONCURRENCY;
        }
        spec
    }
}

fn plain_bolt() -> BoltSpec {
    let process = ProcessSpec {
        timeout: Duration::from_secs(2),
        hold_timeout: Duration::from_secs(6),
        startup_timeout: Duration::from_secs(3),
        ..ProcessSpec::default()
    };
    BoltSpec { process, ..BoltSpec::default() }
}

/// The pick `value.KEY`.
pub fn part(key: &str) -> Pick {
    Pick::Value(vec![PathSegment::Key(key.into())])
}

pub fn quick_retry(attempts: Option<u32>) -> Retry {
    Retry { attempts, max_backoff: Duration::from_secs(1), ..Retry::default() }
}
