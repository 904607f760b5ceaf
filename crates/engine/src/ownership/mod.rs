//! Which work this host owns: all of it, none as a standby, or some partitions of each stage of a
//! cluster. Work is acquired, revoked or lost, and a bolt must not outlive the keys that it knew.

mod leadership;
mod permits;
mod renewal;

use polybolt_core::plan::{Hop, Kind, Plan};
use polybolt_core::{
    ComponentId, Event, JournalEvent, Level, LogCategory, Role, SinkEvent, SourceEvent, counted,
};

use self::leadership::Leadership;
pub use self::permits::Permits;
use self::renewal::{Renewal, drop_queues};
use crate::commit::Committer;
use crate::component::ComponentState;
use crate::context::{Context, Halt};

/// A hop, and the stage after it.
#[derive(Debug)]
struct HopStage {
    writer: ComponentId,
    reader: ComponentId,
    /// The spouts of the stage before.
    feeders: Vec<ComponentId>,
    bolts: Vec<ComponentId>,
    /// Those bolts, and the sinks and hops that end the stage.
    receivers: Vec<ComponentId>,
    max_lag: u64,
    lag: Option<u64>,
    is_lagging: bool,
    /// How many records the reader had read when its bolts were last renewed.
    renewed_at: u64,
    renewal: Renewal,
}

impl HopStage {
    fn new(plan: &Plan, writer: ComponentId, hop: &Hop) -> Self {
        let is_spout =
            |id: &ComponentId| matches!(plan.component(*id).kind, Kind::Source(_) | Kind::Spout(_));
        let is_bolt = |id: &ComponentId| matches!(plan.component(*id).kind, Kind::Bolt(_));
        let receivers: Vec<_> = (plan.iter().map(|(id, _)| id))
            .filter(|&id| id != hop.reader && plan.stage_above(id).contains(&hop.reader))
            .collect();
        Self {
            writer,
            reader: hop.reader,
            feeders: plan.stage_above(writer).into_iter().filter(is_spout).collect(),
            bolts: receivers.iter().copied().filter(is_bolt).collect(),
            receivers,
            max_lag: hop.max_lag,
            lag: None,
            is_lagging: false,
            renewed_at: 0,
            renewal: Renewal::default(),
        }
    }

    fn change_partitions(&mut self, cx: &mut Context, are_lost: bool) {
        let read = cx.totals[self.reader.0].read;
        let is_used = std::mem::replace(&mut self.renewed_at, read) != read
            || self.renewal.left_tuples
            || are_lost && !self.renewal.is_over();
        if !is_used || cx.halt.is_some() {
            return;
        }
        if are_lost {
            self.renewal.begin_abruptly(&self.bolts);
        } else {
            self.renewal.begin(cx, &self.bolts);
        }
        if !self.bolts.is_empty() {
            let text = "its partitions change, so the bolts of its stage restart".to_owned();
            cx.log(Level::Info, LogCategory::Lifecycle, self.reader, None, text);
        }
    }

    /// Holds the rebalance until the old processes have closed, so that a key's next owner starts
    /// after their last emit.
    fn renew(&mut self, cx: &mut Context, components: &mut [ComponentState]) {
        let ComponentState::Source(reader) = &components[self.reader.0] else { return };
        let is_rebalancing = reader.is_rebalancing();
        let has_key_waiters = is_rebalancing && reader.has_key_waiters();
        let is_busy = has_key_waiters || is_rebalancing && reader.records().in_flight(cx) > 0;
        if self.renewal.is_abrupt() {
            drop_queues(cx, &self.receivers);
        }
        self.renewal.advance(cx, components, has_key_waiters);
        if self.renewal.left_tuples && is_busy {
            self.renewal.begin(cx, &self.bolts);
        }
        if !self.renewal.is_over() {
            cx.permits.suspend(self.reader);
            cx.permits.keep_revoked(self.reader);
        }
    }

    /// The stage before resumes only at half of `max_lag`, so that it does not flap.
    fn note_lag(&mut self, cx: &mut Context, lag: u64) {
        let was_lagging = self.is_lagging;
        self.lag = Some(lag);
        self.is_lagging = lag > if was_lagging { self.max_lag / 2 } else { self.max_lag };
        if self.is_lagging && !was_lagging {
            let text = format!(
                "{} wait for the next stage (`cluster.max_lag`), so this one reads no more for now",
                counted(lag as usize, "record")
            );
            cx.log(Level::Info, LogCategory::Lifecycle, self.writer, None, text);
        }
    }
}

#[derive(Debug)]
pub struct Ownership {
    /// It is set if there is a journal, or once there is an election.
    leadership: Option<Leadership>,
    stages: Vec<HopStage>,
}

impl Ownership {
    pub fn new(plan: &Plan, has_journal: bool) -> Self {
        Self {
            leadership: has_journal.then(Leadership::default),
            stages: plan.hops().map(|(id, hop)| HopStage::new(plan, id, hop)).collect(),
        }
    }

    pub fn role(&self) -> Role {
        self.leadership.as_ref().map_or(Role::Alone, Leadership::role)
    }

    /// The lag of the stage after a hop's writer, and whether the one before waits for it.
    pub fn lag_after(&self, writer: ComponentId) -> (Option<u64>, bool) {
        let stage = self.stages.iter().find(|stage| stage.writer == writer);
        stage.map_or((None, false), |stage| (stage.lag, stage.is_lagging))
    }

    /// Takes the events that give or take all the work, and hands any other back.
    pub fn handle(
        &mut self,
        cx: &mut Context,
        committer: &mut Committer,
        components: &mut [ComponentState],
        event: Event,
    ) -> Option<Event> {
        let leadership = &mut self.leadership;
        match event {
            Event::LeaderState(state) => {
                leadership.get_or_insert_default().elect(cx, committer, components, state)
            }
            // All is committed, so the bolts are only left to close, with no final tick.
            Event::Journal(JournalEvent::Replaced(_)) if committer.is_over() => {
                cx.halt = Some(Halt::Abort)
            }
            Event::Journal(_) if committer.is_over() => {}
            Event::Journal(JournalEvent::Active(recovery)) => {
                leadership.as_mut()?.acquire(cx, committer, Some(recovery))
            }
            Event::Journal(JournalEvent::Replaced(why)) => {
                leadership.as_mut()?.lose(cx, committer, components, &format!(": {why}"))
            }
            event => {
                self.watch_stages(cx, &event);
                return Some(event);
            }
        }
        None
    }

    /// It must fail no tree, because the event may remove that tree's record.
    fn watch_stages(&mut self, cx: &mut Context, event: &Event) {
        let (id, lag) = match event {
            Event::Sink(id, SinkEvent::Lag(lag)) => (*id, Some(*lag)),
            Event::Source(id, SourceEvent::Assigned(moved)) if !moved.is_empty() => (*id, None),
            Event::Source(id, SourceEvent::Revoking(_) | SourceEvent::Lost(_)) => (*id, None),
            _ => return,
        };
        for stage in self.stages.iter_mut().filter(|stage| id == stage.reader || id == stage.writer)
        {
            match lag {
                Some(lag) => stage.note_lag(cx, lag),
                None => stage
                    .change_partitions(cx, matches!(event, Event::Source(_, SourceEvent::Lost(_)))),
            }
        }
    }

    /// Renews bolts, and decides which components are suspended in this round.
    pub fn advance(
        &mut self,
        cx: &mut Context,
        components: &mut [ComponentState],
        is_running: bool,
    ) {
        cx.permits.renew();
        if !is_running || cx.halt == Some(Halt::Abort) {
            return;
        }
        if let Some(leadership) = &mut self.leadership {
            leadership.advance(cx, components);
        }
        for stage in &mut self.stages {
            stage.renew(cx, components);
            for &spout in stage.feeders.iter().filter(|_| stage.is_lagging) {
                cx.permits.hold_back(spout);
            }
        }
    }
}
