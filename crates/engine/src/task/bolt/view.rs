//! A bolt's measurements, summed over its tasks.

use std::time::Duration;

use polybolt_core::{BoltSnapshot, TaskSnapshot, TopKey};

use super::BoltState;
use super::meter::Workload;
use super::tuner::Knob;
use crate::context::Context;

impl BoltState {
    /// Accounts for the time since the last step.
    pub fn elapse(&mut self, cx: &Context, span: Duration) -> Workload {
        let mut load = Workload::default();
        for task in &mut self.tasks {
            task.elapse(cx, span, &mut self.meter, &mut load);
        }
        if self.is_throttled(cx) {
            self.meter.throttled += span;
        }
        self.extend_sample(cx, span, &load);
        Workload { executed: self.meter.executed, ..load }
    }

    pub fn snapshot(&self, cx: &Context) -> BoltSnapshot {
        let top_key = cx.router.inbox(self.id).top_key();
        BoltSnapshot {
            concurrency: self.tasks[0].handlers(),
            is_classic: self.tasks[0].is_classic(),
            handler_time: self.meter.handler_time.clone(),
            busy: self.meter.busy,
            capacity: self.meter.capacity,
            throttled: self.meter.throttled,
            top_key: top_key
                .map(|(lane, share)| TopKey { share, task: self.tasks[lane].child.task }),
            auto_concurrency: self.controls_concurrency(),
            auto_parallelism: self.tuner.controls(Knob::Parallelism),
            changing: self.is_changing(),
        }
    }

    pub fn task_snapshots(&self, cx: &Context) -> Vec<TaskSnapshot> {
        let inbox = cx.router.inbox(self.id);
        self.tasks.iter().map(|task| task.snapshot(inbox.len_of(Some(task.lane)))).collect()
    }
}
