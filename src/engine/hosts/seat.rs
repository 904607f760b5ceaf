//! Being the one active host of a keyed topology, or standing by.

use std::sync::Arc;

use super::renewal::Renewal;
use crate::engine::context::{Blame, Context, Halt, Verdict};
use crate::engine::part::Part;
use crate::model::{Action, ComponentId, Level, Role, SourceCommand, Standing, Topic};
use crate::topology::{Kind, Reader};

#[derive(Debug, Default)]
pub struct Seat {
    standing: Standing,
    /// Its Kafka spouts are in their groups. Doubt alone, as in an outage, takes neither that nor its bolts' memory away.
    has_joined: bool,
    /// It has led, and has seen another host lead since.
    is_replaced: bool,
    renewal: Renewal,
}

impl Seat {
    pub fn hear(&mut self, cx: &mut Context, standing: Standing) {
        let was_leading = std::mem::replace(&mut self.standing, standing) == Standing::Leading;
        let (level, text, command) = match standing {
            Standing::Leading if self.has_joined => {
                (Level::Info, "this host is still the active one", None)
            }
            Standing::Leading => {
                (Level::Info, "this host is active", Some(SourceCommand::Lead(Vec::new())))
            }
            Standing::StandingBy if self.has_joined => {
                let bolts = cx.plan.iter().filter(|(_, it)| matches!(it.kind, Kind::Bolt(_)));
                self.renewal.begin(cx, &bolts.map(|(id, _)| id).collect::<Vec<_>>());
                self.is_replaced = true;
                (
                    Level::Warn,
                    "this host was replaced, drops its work and is standing by",
                    Some(SourceCommand::StandBy),
                )
            }
            Standing::StandingBy => {
                let text = "standing by: another host is active, and only one may run a topology with keyed groupings and no `cluster`";
                (Level::Info, text, None)
            }
            Standing::Undecided if was_leading => (
                Level::Warn,
                "this host may have been replaced, and delivers nothing until it knows",
                None,
            ),
            Standing::Undecided => return,
        };
        let plan = Arc::clone(&cx.plan);
        let is_kafka =
            |kind: &Kind| matches!(kind, Kind::Source(it) if matches!(it.reader, Reader::Kafka(_)));
        for (index, (spout, _)) in plan.iter().filter(|(_, it)| is_kafka(&it.kind)).enumerate() {
            if index == 0 {
                cx.log(level, Topic::Life, spout, None, text.to_owned());
            }
            cx.actions.extend(command.clone().map(|command| Action::Source(spout, command)));
        }
        self.has_joined = command.map_or(self.has_joined, |it| it != SourceCommand::StandBy);
    }

    pub fn role(&self) -> Role {
        if self.has_joined { Role::Active } else { Role::Standby }
    }

    pub fn advance(&mut self, cx: &mut Context, parts: &mut [Part]) {
        self.is_replaced &= !(self.has_joined && self.renewal.is_over());
        if self.is_replaced {
            drop_queues(cx);
        }
        self.renewal.advance(cx, parts);
        if cx.halt.is_some() && (!self.has_joined || self.is_replaced) {
            // Its bolts have nothing to finish, and their final ticks would speak over the active host's.
            cx.halt = Some(Halt::Abort);
        }
        if cx.halt.is_none() && (self.standing != Standing::Leading || self.is_replaced) {
            cx.held.fill(true);
        }
    }
}

/// Fails all that waits for bolts and sinks. Whoever has its record now will send it again.
fn drop_queues(cx: &mut Context) {
    for at in (0..cx.plan.components.len()).map(ComponentId) {
        let component = cx.plan.component(at);
        if !matches!(component.kind, Kind::DeadLetters(_)) && !cx.router.inbox(at).is_empty() {
            let (task, error) = (component.first_task, "this host was replaced".to_owned());
            let spans: Vec<_> = cx.router.inbox_mut(at).take_all().collect();
            let trees: Vec<_> = spans.iter().flat_map(|span| span.trees()).copied().collect();
            cx.fail(&trees, Blame { at, task, error, verdict: Verdict::Bystander });
        }
    }
}
