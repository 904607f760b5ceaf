//! Carrying out a scenario's faults, and the operator's commands.

use polybolt_core::{ControlCommand, Event, RequestId, TaskId};

use super::World;
use crate::ms;
use crate::rules::Streaks;
use crate::scenario::{BREAKER_TIMEOUT, Fault, TIMEOUT};

impl World<'_> {
    pub fn strike(&mut self, fault: Fault) {
        let living: Vec<_> = (0..self.hosts.len()).filter(|&at| self.hosts[at].is_alive).collect();
        let anyone = self.rng.choice(&living).copied();
        let Some(at) = self.leader.filter(|_| self.rng.u8(..4) > 0).or(anyone) else { return };
        self.history.log.push(format!("{:?} h{at} FAULT {fault:?}", self.now));
        if self.is_traced {
            println!("{:?} h{at} FAULT {fault:?}", self.now);
        }
        match (fault, self.victim(at)) {
            (Fault::Crash, Some(task)) => self.crash(at, task),
            (Fault::Stall, Some(task)) => {
                let until = self.soon(TIMEOUT.as_millis() as u64 / 2);
                self.child(at, task).stall(until);
            }
            (Fault::Wedge, Some(task)) => self.child(at, task).is_wedged = true,
            (Fault::Crash | Fault::Stall | Fault::Wedge, None) => {}
            (Fault::Rebalance, _) => self.rebalance(at),
            (Fault::SinkOutage, _) => self.agenda.down_until = self.soon(4000),
            (Fault::Signal, _) => {
                self.hosts[at].is_signalled = true;
                self.hosts[at].events.push(Event::Stop);
            }
            (Fault::HostKill, _) => self.bury(at),
            (Fault::Takeover, _) => self.replace_leader(),
            (Fault::Abort | Fault::LostAnswer, _) => self.armed = Some(fault),
            (Fault::Command(command), _) => {
                living.into_iter().for_each(|at| self.command(at, command));
            }
            (Fault::Snapshot, _) => self.hosts[0].is_snapshot_due = true,
        }
    }

    /// Runs `resume` on a host whose breaker stays open, once every outage is over.
    pub(super) fn operate(&mut self) {
        if !self.scenario.operator || self.now < BREAKER_TIMEOUT + ms(5000) {
            return;
        }
        for at in 0..self.hosts.len() {
            let host = &mut self.hosts[at];
            let is_paused = host.is_alive && Streaks::is_open(&host.engine.snapshot());
            if std::mem::replace(&mut host.was_paused, is_paused) && is_paused {
                host.was_paused = false;
                self.command(at, ControlCommand::Resume(None));
            }
        }
    }

    fn command(&mut self, at: usize, command: ControlCommand) {
        let host = &mut self.hosts[at];
        let request = RequestId(self.rng.u64(..));
        host.unanswered.insert(request);
        host.events.push(Event::Control(request, command));
    }

    fn victim(&mut self, at: usize) -> Option<TaskId> {
        let running = self.hosts[at].children.iter().filter(|(_, child)| child.is_running());
        self.rng.choice(running.map(|(&task, _)| task).collect::<Vec<_>>())
    }
}
