//! Leader state: being the one active host of a keyed topology, or standing by.

use polybolt_core::plan::{Kind, SourceKind};
use polybolt_core::{Action, ComponentId, LeaderState, Level, LogCategory, Role, SourceCommand};

use super::renewal::{Renewal, drop_queues};
use crate::component::ComponentState;
use crate::context::{Context, Halt};

#[derive(Debug, Default)]
pub struct Leadership {
    state: LeaderState,
    /// Its Kafka spouts are in their consumer groups. While the election is undecided, as in an
    /// outage, they stay there and the bolts keep their state.
    has_joined: bool,
    /// It has led, and has seen another host lead since.
    is_replaced: bool,
    renewal: Renewal,
}

impl Leadership {
    pub fn handle(&mut self, cx: &mut Context, state: LeaderState) {
        let was_leading = std::mem::replace(&mut self.state, state) == LeaderState::Leader;
        let (level, text, command) = match state {
            LeaderState::Leader if self.has_joined => {
                (Level::Info, "this host is still the active one", None)
            }
            LeaderState::Leader => {
                (Level::Info, "this host is active", Some(SourceCommand::Lead(Vec::new())))
            }
            LeaderState::Standby if self.has_joined => {
                self.renewal
                    .begin_abruptly(&components_where(cx, |kind| matches!(kind, Kind::Bolt(_))));
                self.is_replaced = true;
                (
                    Level::Warn,
                    "this host was replaced, drops its work and is standing by",
                    Some(SourceCommand::StandBy),
                )
            }
            LeaderState::Standby => {
                let text = "standing by: another host is active, and only one may run a topology with keyed groupings and no `cluster`";
                (Level::Info, text, None)
            }
            LeaderState::Unknown if was_leading => (
                Level::Warn,
                "this host may have been replaced, and delivers nothing until it knows",
                None,
            ),
            LeaderState::Unknown => return,
        };
        let is_kafka =
            |kind: &Kind| matches!(kind, Kind::Source(spec) if spec.kind == SourceKind::Kafka);
        for (index, spout) in components_where(cx, is_kafka).into_iter().enumerate() {
            if index == 0 {
                cx.log(level, LogCategory::Lifecycle, spout, None, text.to_owned());
            }
            if let Some(command) = &command {
                cx.actions.push(Action::Source(spout, command.clone()));
            }
        }
        if let Some(command) = command {
            self.has_joined = command != SourceCommand::StandBy;
        }
    }

    pub fn role(&self) -> Role {
        if self.has_joined { Role::Active } else { Role::Standby }
    }

    pub fn advance(&mut self, cx: &mut Context, components: &mut [ComponentState]) {
        if self.has_joined && self.renewal.is_over() {
            self.is_replaced = false;
        }
        self.renewal.advance(cx, components, false);
        if self.is_replaced {
            drop_queues(cx, &components_where(cx, |kind| !matches!(kind, Kind::DeadLetters(_))));
            let is_file =
                |kind: &Kind| matches!(kind, Kind::Source(spec) if spec.kind == SourceKind::File);
            if let Some(&spout) = components_where(cx, is_file).first() {
                let why = "this host was replaced, and its new bolts would lack what this file has given; start it again";
                cx.fail_run(Halt::Abort, spout, why);
            }
        }
        cx.stands_by = !self.has_joined || self.is_replaced;
        if cx.halt.is_some() && cx.stands_by {
            // A standby's bolts have nothing to finish, and their final ticks could overwrite the
            // active host's results.
            cx.halt = Some(Halt::Abort);
        }
        if cx.halt.is_none() && (self.state != LeaderState::Leader || self.is_replaced) {
            cx.suspended.fill(true);
        }
    }
}

fn components_where(cx: &Context, wanted: impl Fn(&Kind) -> bool) -> Vec<ComponentId> {
    cx.plan.iter().filter(|(_, spec)| wanted(&spec.kind)).map(|(id, _)| id).collect()
}
