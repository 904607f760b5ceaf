//! A plan for someone who is debugging: as `run --debug` changes it, and as `check --plan` shows it.

use super::limits::MAX_DURATION;
use super::{Kind, Plan, without_secrets};
use crate::model::{ComponentId, TaskId};

impl Plan {
    /// Gives a bolt one task that handles one thing at a time, and puts off every timeout that its stopping could set off.
    pub fn debug(&mut self, id: ComponentId) {
        let component = &mut self.components[id.0];
        let Kind::Bolt(bolt) = &mut component.kind else { return };
        (bolt.pacing.auto_parallelism, bolt.pacing.auto_concurrency) = (false, false);
        bolt.pacing.max_parallelism = Some(1);
        (bolt.process.timeout, bolt.process.startup_timeout) = (MAX_DURATION, MAX_DURATION);
        (bolt.process.concurrency, bolt.process.debugged) = (1, true);
        let (task, dropped) = (component.first_task, component.parallelism - 1);
        component.parallelism = 1;
        for other in &mut self.components {
            if other.first_task > task {
                other.first_task = TaskId(other.first_task.0 - dropped);
            }
            // A join may hold a tuple until its partner has been through the stopped bolt.
            other.process_mut().into_iter().for_each(|it| it.hold_timeout = MAX_DURATION);
        }
        self.drain_timeout = MAX_DURATION;
    }

    /// Every setting in force, without the secrets.
    pub fn listing(&self) -> String {
        let listing = format!("{:#?}", Self { secrets: Vec::new(), ..self.clone() });
        let as_listed = |secret: &String| {
            let quoted = format!("{secret:?}");
            quoted[1..quoted.len() - 1].to_owned()
        };
        let secrets: Vec<_> = self.secrets.iter().map(as_listed).collect();
        listing.lines().map(|line| without_secrets(line, &secrets)).collect::<Vec<_>>().join("\n")
    }

    /// Whether a bolt may be stopped in a debugger, so that a stall is no news.
    pub fn is_debugged(&self) -> bool {
        self.components.iter().filter_map(|it| it.process()).any(|process| process.debugged)
    }
}
