//! A host's processes: starting them, writing to them, letting them work, and reading them.

use polybolt_core::plan::Grouping;
use polybolt_core::{ChildCommand, ComponentId, Event, Exit, ExitCause, TaskId};

use super::World;
use super::child::{Child, Outcome};
use super::handler::Turn;
use super::keyed::Calls;
use crate::rules::Rule;
use crate::scenario::Role;
use crate::tuple::Tuple;

impl World<'_> {
    pub(super) fn child(&mut self, at: usize, task: TaskId) -> &mut Child {
        let child = self.hosts[at].children.get_mut(&task);
        child.unwrap_or_else(|| panic!("task {task} has no process"))
    }

    pub(super) fn start_process(&mut self, at: usize, task: TaskId) {
        let (scenario, ready_at) = (self.scenario, self.soon(80));
        let host = &mut self.hosts[at];
        let node = host.owners[&task.original()].0;
        let mut child = Child::new(node, scenario.nodes[node].role, host.tasks.start(), ready_at);
        let direct = scenario.subscribers(node).filter(|(_, how)| **how == Grouping::Direct);
        child.direct_tasks =
            direct.map(|(to, _)| self.plan.component(ComponentId(to)).tasks().collect()).collect();
        if task != task.original() && scenario.broken_replacements.contains(&self.now) {
            child.output.clear();
            child.exit = Some(ExitCause::Status(1));
        }
        assert!(host.children.insert(task, child).is_none(), "task {task} runs twice");
    }

    pub(super) fn promote(&mut self, at: usize, task: TaskId) {
        let children = &mut self.hosts[at].children;
        assert!(!children.contains_key(&task), "task {task} is replaced while it runs");
        if let Some(replacement) = children.remove(&task.replacement()) {
            children.insert(task, replacement);
        }
    }

    pub(super) fn send(&mut self, at: usize, task: TaskId, command: ChildCommand) {
        use ChildCommand::{Carrying, Tick, Tuples, Turns};
        let host = &mut self.hosts[at];
        let child = host.children.get_mut(&task).expect("a process to write to");
        if matches!(command, Tuples(_) | Carrying(..) | Turns(_) | Tick(_))
            && !host.believes_it_leads
        {
            let what = if matches!(command, Tick(_)) { "a tick" } else { "tuples" };
            self.verdict.broke(Rule::OnlyLeaderSends, || format!("h{at} sent task {task} {what}"));
        }
        let (delivery, origins) = match command {
            Tuples(delivery) => (delivery, Vec::new()),
            Carrying(delivery, origins) => (delivery, origins),
            Turns(turns) => {
                let turns = turns.ids.clone().zip(turns.tuples().map(Calls::decode));
                return turns.for_each(|(id, calls)| child.receive_calls(id, calls));
            }
            other => return child.receive(other),
        };
        let to = (child.node, child.process);
        host.tasks.send(self.scenario, to, &delivery, &origins, &mut self.verdict);
        self.history.origins += origins.iter().flatten().count();
        let share = self.history.shares.entry((child.node, task.0)).or_default();
        for (id, tuple) in delivery.ids.clone().zip(delivery.tuples().map(Tuple::decode)) {
            self.history.deliveries.push((self.now, child.node, tuple.id.record));
            share.insert(tuple.id.record);
            child.receive_tuple((id, tuple));
        }
    }

    pub(super) fn close_input(&mut self, at: usize, task: TaskId) {
        let child = self.child(at, task);
        child.close_input();
        let close = (child.node, child.ticks);
        self.history.closes.push(close);
    }

    pub(super) fn kill(&mut self, at: usize, task: TaskId) {
        let now = self.now;
        let child = self.child(at, task);
        child.die(ExitCause::Signal("SIGKILL"));
        child.busy_until = now;
    }

    /// Kills a process by chance, unless that could be taken for a record's last attempt.
    pub(super) fn crash(&mut self, at: usize, task: TaskId) {
        let child = &self.hosts[at].children[&task];
        let tuples: Vec<_> = child.open.values().chain(&child.share).copied().collect();
        let role = self.scenario.nodes[child.node].role;
        let has_no_lone_suspect = role == Role::Plain
            && child.late.is_empty()
            && !child.outcomes.iter().any(|(_, outcome)| *outcome == Outcome::Released)
            && tuples.iter().any(|tuple| tuple.id.account() != tuples[0].id.account());
        let is_free = matches!(role, Role::State(_)) || has_no_lone_suspect;
        if is_free || self.luck.affords(self.scenario, &tuples) {
            tuples.iter().for_each(|tuple| self.letters.note_failure(tuple.id));
            self.kill(at, task);
        }
    }

    pub(super) fn move_processes(&mut self, at: usize) {
        let Self { scenario, now, rng, luck, stores, letters, verdict, history, hosts, .. } = self;
        let (host, now) = (&mut hosts[at], *now);
        host.children.retain(|&task, child| {
            if child.wake_at().is_none_or(|due| due > now) {
                return true;
            }
            if child.output.is_empty() && child.exit.is_none() {
                let tasks = &mut host.tasks;
                child.work(&mut Turn { scenario, now, rng, luck, stores, letters, tasks, verdict });
                return true;
            }
            (child.is_ready, child.is_stalled) = (true, false);
            host.events.extend(child.output.drain(..).map(|message| Event::Child(task, message)));
            for ((id, tuple), outcome) in child.outcomes.drain(..) {
                match outcome {
                    Outcome::Acked => host.streaks.succeeded(child.node),
                    Outcome::Failed => host.streaks.failed(scenario, child.node, tuple),
                    Outcome::Kept => host.streaks.kept(),
                    Outcome::Postponed(wait) => {
                        history.postponed.push((now, tuple.id.record, wait))
                    }
                    Outcome::Released => {}
                }
                if outcome != Outcome::Kept {
                    child.open.remove(&id);
                }
            }
            let Some(cause) = child.exit.take() else { return true };
            if cause != ExitCause::Status(0) {
                host.has_lost_a_close |= child.is_closing;
                for &tuple in child.open.values().chain(&child.share) {
                    host.streaks.failed(scenario, child.node, tuple);
                }
            }
            host.tasks.end(child.process);
            let exit = Exit { cause, stderr: String::new(), hint: None };
            host.events.push(Event::Exited(task, exit));
            false
        });
    }
}
