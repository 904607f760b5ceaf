//! A topology for someone who is debugging: as `run --debug` changes it, and as `check --plan` shows it.

use std::sync::Arc;

use polybolt_core::plan::Kind;
use polybolt_core::{ComponentId, Secret, TaskId};

use crate::limits::MAX_DURATION;
use crate::{Topology, without_secrets};

impl Topology {
    /// Prepares a bolt for a debugger. It gets one task with no concurrency, and no timeout fires while it is stopped.
    pub fn debug(&mut self, id: ComponentId) {
        let plan = Arc::make_mut(&mut self.plan);
        let component = &mut plan.components[id.0];
        let Kind::Bolt(bolt) = &mut component.kind else { return };
        bolt.pacing.auto_parallelism = false;
        bolt.pacing.auto_concurrency = false;
        bolt.pacing.max_parallelism = Some(1);
        bolt.process.timeout = MAX_DURATION;
        bolt.process.startup_timeout = MAX_DURATION;
        bolt.process.concurrency = 1;
        bolt.process.debugged = true;
        let (task, dropped) = (component.first_task, component.parallelism - 1);
        component.parallelism = 1;
        for other in &mut plan.components {
            if other.first_task > task {
                other.first_task = TaskId(other.first_task.0 - dropped);
            }
            // A join may hold a tuple until its partner has been through the stopped bolt.
            if let Some(process) = other.process_mut() {
                process.hold_timeout = MAX_DURATION;
            }
        }
        plan.drain_timeout = MAX_DURATION;
    }

    /// Every setting in force, without the secrets.
    pub fn listing(&self) -> String {
        let listing = format!("{self:#?}");
        let as_listed = |secret: &Secret| {
            let quoted = format!("{:?}", secret.expose());
            Secret::new(&quoted[1..quoted.len() - 1])
        };
        let secrets: Vec<_> = self.secrets.iter().map(as_listed).collect();
        listing.lines().map(|line| without_secrets(line, &secrets)).collect::<Vec<_>>().join("\n")
    }
}
