//! The world's pretend processes: starting them, letting them work, and telling whose they are.

use std::mem;
use std::time::Duration;

use polybolt_core::plan::Grouping;
use polybolt_core::{ChildCommand, Event, Exit, ExitCause, TaskId};

use super::World;
use crate::child::{Child, Turn};
use crate::oracle::Violation;
use crate::scenario::{Bolt, FAULT_PERIOD, Style};

/// A spout whose breaker is open with only bad records left waits for ever, as it should. So bad
/// records turn good after this long.
const BAD_RECORDS_LAST: Duration = Duration::from_secs(600);

impl World<'_> {
    pub(super) fn start(&mut self, task: TaskId) {
        let (index, bolt) = self.bolt_of(task);
        let ready_at = self.elapsed + Duration::from_millis(self.rng.u64(1..80));
        let mut child = Child::new(bolt, 10 * index, ready_at, self.report.observer.start());
        if task != task.original() && self.scenario.broken_replacements.contains(&self.elapsed) {
            child.output.clear();
            child.exit = Some(ExitCause::Status(1));
        }
        assert!(self.children.insert(task, child).is_none(), "task {task} runs twice");
    }

    pub(super) fn move_children(&mut self) -> Result<(), Violation> {
        let due = |(task, child): (&TaskId, &Child)| {
            child.wake_at().is_some_and(|at| at <= self.elapsed).then_some(*task)
        };
        for task in self.children.iter().filter_map(due).collect::<Vec<_>>() {
            let name = self.name_of(task);
            let bolt = self.index_of(task);
            let child = self.children.get_mut(&task).unwrap();
            if child.output.is_empty() && child.exit.is_none() {
                child.work(&mut Turn {
                    rng: &mut self.rng,
                    elapsed: self.elapsed,
                    faults: (self.elapsed < FAULT_PERIOD && name != "drain")
                        .then_some(&self.scenario.faults),
                    bad_records: self.elapsed < BAD_RECORDS_LAST,
                    flood: self
                        .scenario
                        .flood
                        .filter(|_| name == "bolt0" && self.elapsed < FAULT_PERIOD),
                });
                self.report
                    .oracle
                    .handled
                    .entry((name, task.0))
                    .or_default()
                    .extend(child.handled.drain(..).map(|tuple| tuple.record));
                let calls = mem::take(&mut child.calls);
                if let Some(bolt) = bolt {
                    for _ in 0..calls {
                        self.report.observer.call(self.scenario, self.elapsed, bolt)?;
                    }
                }
                continue;
            }
            let postponed =
                child.postponed.drain(..).map(|(record, wait)| (self.elapsed, record, wait));
            self.report.observer.postponed.extend(postponed);
            self.events.extend(child.output.drain(..).map(|message| Event::Child(task, message)));
            if let Some(cause) = child.exit.take() {
                self.report.observer.end(child.process);
                self.children.remove(&task);
                self.events
                    .push(Event::Exited(task, Exit { cause, stderr: String::new(), hint: None }));
            }
        }
        Ok(())
    }

    pub(super) fn kill(&mut self, task: TaskId) {
        let now = self.elapsed;
        let child = self.child(task);
        child.die(ExitCause::Signal("SIGKILL"));
        child.busy_until = now;
    }

    pub(super) fn child(&mut self, task: TaskId) -> &mut Child {
        self.children.get_mut(&task).unwrap_or_else(|| panic!("task {task} has no process"))
    }

    fn component_of(&self, task: TaskId) -> &polybolt_core::plan::Component {
        self.plan.component(self.owners[&task.original()])
    }

    /// Its bolt's place in the scenario.
    pub(super) fn index_of(&self, task: TaskId) -> Option<usize> {
        self.name_of(task).strip_prefix("bolt").map(|index| index.parse().unwrap())
    }

    pub(super) fn name_of(&self, task: TaskId) -> String {
        self.component_of(task).name.clone()
    }

    fn bolt_of(&self, task: TaskId) -> (u64, Bolt) {
        let drain = Bolt {
            fan_out: 0,
            per_tuple: Duration::from_micros(50),
            ..Bolt::new(Style::Plain, None, Grouping::Shuffle, 1)
        };
        let index = self.index_of(task);
        index.map_or((0, drain), |index| (index as u64, self.scenario.bolts[index].clone()))
    }

    pub(super) fn copy_number(&self, task: TaskId, command: &ChildCommand) -> u64 {
        let (ChildCommand::Tuples(delivery) | ChildCommand::Carrying(delivery, _)) = command else {
            return 0;
        };
        let mut inputs = self.component_of(task).inputs.iter();
        let to_all = inputs.any(|input| {
            input.from == delivery.sender.component && input.grouping == Grouping::All
        });
        if to_all { task.0.into() } else { 0 }
    }
}
