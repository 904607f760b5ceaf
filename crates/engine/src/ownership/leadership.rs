//! Owning all the work of a topology, or standing by. An election or the journal decides which.

use polybolt_core::plan::{Kind, SourceKind};
use polybolt_core::{ComponentId, LeaderState, Level, LogCategory, Recovery, Role};

use super::renewal::{Renewal, drop_queues};
use crate::commit::Committer;
use crate::component::ComponentState;
use crate::context::{Context, Halt};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Standing {
    #[default]
    Standby,
    Owner,
    /// It has owned the work, and cannot tell whether it still does, as in an outage. Its spouts stay
    /// in their groups, and its bolts keep their state.
    InDoubt,
}

#[derive(Debug, Default)]
pub struct Leadership {
    standing: Standing,
    /// It has lost the work, and its bolts still remember some of it.
    is_stale: bool,
    renewal: Renewal,
}

impl Leadership {
    pub fn acquire(
        &mut self,
        cx: &mut Context,
        committer: &mut Committer,
        recovery: Option<Recovery>,
    ) {
        if std::mem::replace(&mut self.standing, Standing::Owner) == Standing::Standby {
            committer.acquire(cx, recovery);
        }
    }

    /// `why` follows the news in the log.
    pub fn lose(
        &mut self,
        cx: &mut Context,
        committer: &mut Committer,
        components: &mut [ComponentState],
        why: &str,
    ) {
        log(
            cx,
            Level::Warn,
            &format!("this host was replaced, has dropped its work and is standing by{why}"),
        );
        if std::mem::take(&mut self.standing) != Standing::Standby && committer.lose(cx, components)
        {
            self.renewal
                .begin_abruptly(&components_where(cx, |kind| matches!(kind, Kind::Bolt(_))));
            self.is_stale = true;
        }
    }

    /// Takes a new result of the election.
    pub fn elect(
        &mut self,
        cx: &mut Context,
        committer: &mut Committer,
        components: &mut [ComponentState],
        state: LeaderState,
    ) {
        match (state, self.standing) {
            (LeaderState::Leader, before) => {
                let is_new = before == Standing::Standby;
                log(
                    cx,
                    Level::Info,
                    if is_new {
                        "this host is active"
                    } else {
                        "this host is still the active one"
                    },
                );
                self.acquire(cx, committer, None);
            }
            (LeaderState::Standby, Standing::Standby) => {
                let text = "standing by: another host is active, and only one may run a topology with keyed groupings and no `cluster`";
                log(cx, Level::Info, text);
            }
            (LeaderState::Standby, _) => self.lose(cx, committer, components, ""),
            (LeaderState::Unknown, Standing::Owner) => {
                log(
                    cx,
                    Level::Warn,
                    "this host may have been replaced, and delivers nothing until it knows",
                );
                self.standing = Standing::InDoubt;
            }
            (LeaderState::Unknown, _) => {}
        }
    }

    pub fn role(&self) -> Role {
        if self.standing == Standing::Standby { Role::Standby } else { Role::Active }
    }

    pub fn advance(&mut self, cx: &mut Context, components: &mut [ComponentState]) {
        let is_standby = self.standing == Standing::Standby;
        self.is_stale &= is_standby || !self.renewal.is_over();
        self.renewal.advance(cx, components, false);
        if self.is_stale {
            drop_queues(cx, &components_where(cx, |kind| !matches!(kind, Kind::DeadLetters(_))));
            if let Some(&spout) = components_where(cx, |kind| reads(kind, SourceKind::File)).first()
            {
                let why = "this host was replaced, and its new bolts would lack what this file has given; start it again";
                cx.fail_run(Halt::Abort, spout, why);
            }
        }
        cx.permits.set_stands_by(is_standby || self.is_stale);
        if cx.halt.is_some() && cx.permits.stands_by() {
            // A standby's bolts have nothing to finish, and their final ticks could overwrite the
            // active host's results.
            cx.halt = Some(Halt::Abort);
        }
        if cx.permits.stands_by() || cx.halt.is_none() && self.standing == Standing::InDoubt {
            cx.permits.suspend_all();
        }
    }
}

/// The host is no component, so its news goes under the name of a spout.
fn log(cx: &mut Context, level: Level, text: &str) {
    let spout = components_where(cx, |kind| reads(kind, SourceKind::Kafka)).first().copied();
    cx.log(level, LogCategory::Lifecycle, spout.unwrap_or(ComponentId(0)), None, text.to_owned());
}

fn reads(kind: &Kind, what: SourceKind) -> bool {
    matches!(kind, Kind::Source(spec) if spec.kind == what)
}

fn components_where(cx: &Context, wanted: impl Fn(&Kind) -> bool) -> Vec<ComponentId> {
    cx.plan.iter().filter(|(_, spec)| wanted(&spec.kind)).map(|(id, _)| id).collect()
}
