//! The plan that a scenario of batches runs.

use std::sync::Arc;
use std::time::Duration;

use polybolt_core::plan::builder::{PlanBuilder, input};
use polybolt_core::plan::{
    BoltSpec, EventTime, ExactlyOnce, Grouping, Kind, Plan, ProcessSpec, SinkKind, SourceKind,
    SourceSpec,
};

use super::scenario::Scenario;
use crate::plan::{DRAIN_TIMEOUT, part, quick_retry};

const FIELDS: [&str; 3] = ["record", "key", "amount"];

impl Scenario {
    pub fn plan(&self) -> Arc<Plan> {
        let mut plan = PlanBuilder::default();
        let outputs = [("default", &FIELDS[..])];
        let shuffled = |from| input(from, Grouping::Shuffle);
        let records = plan.add("records", Kind::Source(self.source()), 1, vec![], &outputs);

        let mut bolt = |name, shards, inputs| {
            let process = ProcessSpec { timeout: Duration::from_secs(2), ..ProcessSpec::default() };
            let kind = Kind::Bolt(BoltSpec { process, shards, ..BoltSpec::default() });
            plan.add(name, kind, self.parallelism, inputs, &outputs)
        };
        let step = bolt("step", None, vec![input(records, self.grouping.clone())]);
        let after = self.shards.map(|shards| {
            let from = if self.aggregates { bolt("sum", None, vec![shuffled(step)]) } else { step };
            let by_key = input(from, Grouping::Fields(vec![1]));
            let totals = bolt("totals", Some(shards), vec![by_key]);
            bolt("after", None, vec![shuffled(totals), shuffled(records)])
        });

        let mut sink =
            |name, kind, from| plan.add(name, Kind::Sink(kind), 1, vec![shuffled(from)], &[]);
        sink("copies", SinkKind::Kafka, step);
        if let Some(after) = after {
            sink("news", SinkKind::Kafka, after);
        }
        if self.table {
            sink("table", SinkKind::Sql, step);
        }
        if self.dead_letters {
            plan.dead_letters(records, SinkKind::Kafka);
        }
        let batching = ExactlyOnce {
            batch_size: self.batch_size,
            interval: Duration::from_millis(200),
            staging_bytes: self.staging_bytes,
            ..ExactlyOnce::default()
        };
        Arc::new(plan.build(Some(batching), DRAIN_TIMEOUT))
    }

    fn source(&self) -> SourceSpec {
        SourceSpec {
            picks: FIELDS.map(part).into(),
            event_time: EventTime { field: None, idle: Duration::from_secs(5) },
            retry: quick_retry(self.attempts),
            ..SourceSpec::new(SourceKind::Kafka)
        }
    }
}
