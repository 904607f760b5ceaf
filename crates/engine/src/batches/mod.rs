//! Exactly-once batches: cutting them, passing them through the topology, replaying and committing them.
//!
//! Bolts and sinks are fed as in any run. What differs is who fills their queues, and when: see [`Gate`](super::gate::Gate).

mod commit;
mod cut;
mod cutting;
mod flight;
mod flow;
mod intake;
mod lead;
mod replay;
mod report;
mod specs;
mod stage;
mod step;
mod troubles;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use polybolt_core::plan::{BoltSpec, ExactlyOnce, Kind};
use polybolt_core::{
    Action, BoltKind, ChildMessage, ComponentId, Event, JournalCommand, JournalEvent, Level,
    LogCategory, Recovery, SinkEvent, SourceCommand, SpillId, TaskId, Time, Txid,
};

use self::flight::Flight;
use self::flow::Progress;
use self::lead::{Lead, Supply};
use self::replay::Setback;
use self::specs::{settings_of, shards_of};
use self::step::Step;
use self::troubles::BatchBreaker;
use crate::component::ComponentState;
use crate::context::{Context, Halt};
use crate::gate::Gate;

/// What this host is to the journal.
#[derive(Debug)]
enum Standing {
    Standby,
    /// It leads once the work of its last lead has run out.
    Elected(Recovery),
    Leading(Box<Lead>),
    /// Every batch that will be committed is.
    Retired,
}

#[derive(Debug)]
pub struct Batches {
    settings: ExactlyOnce,
    /// Dead letters say nothing of how far the topics have come, so the watermark stays.
    redrives: bool,
    standing: Standing,
    supplies: BTreeMap<ComponentId, Supply>,
    /// The batches that are cut and not yet committed, oldest first.
    flights: VecDeque<Flight>,
    /// How far the oldest has come in its commit.
    step: Step,
    setback: Option<Setback>,
    /// By component.
    progress: Vec<Progress>,
    breakers: Vec<BatchBreaker>,
    /// What each starting process has said that it is.
    announced: HashMap<TaskId, BoltKind>,
    last_file: SpillId,
    committed: Option<Txid>,
    /// When to look again whether the oldest batch moves, and which it was.
    stall_watch: (Time, Option<Txid>),
    journal_closed: bool,
}

impl Batches {
    pub fn new(cx: &mut Context, settings: &ExactlyOnce, redrives: bool) -> Self {
        let plan = Arc::clone(&cx.plan);
        for (id, component) in plan.iter() {
            let staged = !matches!(component.kind, Kind::Bolt(BoltSpec { shards: None, .. }));
            cx.router.inbox_mut(id).gate = Gate::new(staged);
        }
        let sources = plan.iter().filter(|&(id, _)| settings_of(&plan, id).is_some());
        Self {
            settings: settings.clone(),
            redrives,
            standing: Standing::Standby,
            supplies: sources.map(|(id, _)| (id, Supply::default())).collect(),
            flights: VecDeque::new(),
            step: Step::Processing,
            setback: None,
            progress: plan.iter().map(|_| Progress::default()).collect(),
            breakers: plan.iter().map(|_| BatchBreaker::default()).collect(),
            announced: HashMap::new(),
            last_file: SpillId(0),
            committed: None,
            stall_watch: (Time(0), None),
            journal_closed: false,
        }
    }

    /// Takes note of an event from `component`, and hands it back if the component's own part needs it too.
    pub fn handle(
        &mut self,
        cx: &mut Context,
        component: ComponentId,
        event: Event,
    ) -> Option<Event> {
        match event {
            Event::Source(id, event) => {
                return self.handle_source(cx, id, event).map(|event| Event::Source(id, event));
            }
            Event::Sink(_, SinkEvent::Committed) => {
                self.handle_outcome(cx, Some(component), Ok(()))
            }
            Event::Sink(_, SinkEvent::Aborted(ref why)) => {
                self.handle_outcome(cx, Some(component), Err(why))
            }
            Event::Child(task, ChildMessage::Handshake(_)) => {
                self.announced.remove(&task);
            }
            Event::Child(task, ChildMessage::Kind(kind)) => {
                self.announced.insert(task, kind);
            }
            Event::Child(task, ChildMessage::Ready) if task != task.original() => {
                return Some(Event::Child(task, self.vet(cx, component, task)));
            }
            Event::Child(task, ChildMessage::Ready) => self.note_kind(cx, component, task),
            Event::Exited(task, _) if task == task.original() => {
                self.lose_process(cx, component, task)
            }
            _ => {}
        }
        Some(event)
    }

    /// Takes an event that is no component's.
    pub fn handle_own(&mut self, cx: &mut Context, event: Event) {
        match event {
            Event::Journal(event) => self.handle_journal(cx, event),
            Event::Spilled(file, read) => self.handle_file(cx, file, read),
            _ => {}
        }
    }

    fn handle_journal(&mut self, cx: &mut Context, event: JournalEvent) {
        match event {
            JournalEvent::Active(_) | JournalEvent::Replaced(_)
                if matches!(self.standing, Standing::Retired) => {}
            JournalEvent::Active(recovery) => self.standing = Standing::Elected(recovery),
            JournalEvent::Committed => self.handle_outcome(cx, None, Ok(())),
            JournalEvent::Aborted(why) => self.handle_outcome(cx, None, Err(&why)),
            JournalEvent::Replaced(why) => {
                let text = format!(
                    "this host was replaced, has dropped its work and is standing by: {why}"
                );
                self.log(cx, Level::Warn, LogCategory::Lifecycle, text);
                self.stand_by(cx);
            }
            JournalEvent::Outage(why) => self.log(cx, Level::Warn, LogCategory::Outage, why),
            JournalEvent::Failed(why) => {
                self.journal_closed = true;
                cx.fail_run(Halt::Abort, self.speaker(), &why);
            }
            JournalEvent::Closed => self.journal_closed = true,
        }
    }

    /// Takes what was read from a stage's file, or the reason why the file is of no use.
    fn handle_file(&mut self, cx: &mut Context, file: SpillId, read: Result<Vec<u8>, String>) {
        let mut stages = self.flights.iter_mut().flat_map(|flight| &mut flight.stages);
        match (stages.find(|(_, stage)| stage.file == file), read) {
            (Some((_, stage)), Ok(bytes)) => stage.fetched(bytes),
            (Some((&id, _)), Err(why)) => cx.fail_run(Halt::Abort, id, &why),
            (None, _) => {}
        }
    }

    /// Notes that a component has finished a tuple.
    pub fn succeeded(&mut self, at: ComponentId) {
        self.breakers[at.0].succeeded();
    }

    /// Does what it can, and returns whether that may allow more.
    pub fn advance(&mut self, cx: &mut Context, components: &mut [ComponentState]) -> bool {
        if cx.halt == Some(Halt::Abort) {
            self.retire(cx);
        }
        self.drop_the_useless(cx);
        let mut moved = self.recover(cx, components);
        moved |= self.flights.is_empty() && offer_gap(components);
        moved |= self.cut(cx, !needs_gap(components));
        moved |= self.flow(cx, components);
        moved |= self.commit(cx, components);
        self.watch_for_stall(cx, components);
        self.share_load(components);
        if self.flights.is_empty() && (cx.halt.is_some() || self.has_run_dry()) {
            self.retire(cx);
        }
        moved
    }

    /// Whether every batch that will be committed is.
    pub fn is_over(&self) -> bool {
        matches!(self.standing, Standing::Retired)
    }

    pub fn close(&mut self, cx: &mut Context) {
        self.retire(cx);
        cx.actions.push(Action::Journal(JournalCommand::Close));
    }

    pub fn is_closed(&self) -> bool {
        self.journal_closed
    }

    fn retire(&mut self, cx: &mut Context) {
        self.abandon_from(cx, 0);
        self.drop_commit(cx);
        self.standing = Standing::Retired;
    }

    fn stand_by(&mut self, cx: &mut Context) {
        if matches!(std::mem::replace(&mut self.standing, Standing::Standby), Standing::Leading(_))
        {
            for (&id, supply) in &mut self.supplies {
                supply.stand_by();
                cx.actions.push(Action::Source(id, SourceCommand::StandBy));
            }
        }
        self.flights.drain(..).for_each(|mut flight| flight.rewind(cx));
        self.setback = None;
        self.drop_commit(cx);
    }

    /// What a replacement's `Ready` amounts to: one of another kind than its bolt must never count as ready.
    fn vet(&mut self, cx: &Context, bolt: ComponentId, replacement: TaskId) -> ChildMessage {
        let aggregator = cx.aggregators.contains(&bolt).then_some(BoltKind::Aggregator);
        let wanted = aggregator.or(shards_of(&cx.plan, bolt).map(|_| BoltKind::State));
        if self.announced.remove(&replacement).unwrap_or_default() == wanted.unwrap_or_default() {
            return ChildMessage::Ready;
        }
        ChildMessage::Fatal(
            "its new program is another kind of bolt, which needs a new run".to_owned(),
        )
    }

    fn note_kind(&mut self, cx: &mut Context, bolt: ComponentId, task: TaskId) {
        let kind = self.announced.remove(&task).unwrap_or_default();
        let has_shards = shards_of(&cx.plan, bolt).is_some();
        if has_shards != (kind == BoltKind::State) {
            let why = match has_shards {
                true => "it has `state`, but its program is not a `State` of a polybolt adapter",
                false => "its program is a `State`, so it needs `state` in the topology",
            };
            cx.fail_run(Halt::Abort, bolt, why);
        }
        if cx.aggregators.contains(&bolt) != (kind == BoltKind::Aggregator) {
            cx.aggregators.retain(|&other| other != bolt);
            cx.aggregators.extend((kind == BoltKind::Aggregator).then_some(bolt));
            self.lose_process(cx, bolt, task);
        }
    }

    fn flight(&mut self, txid: Txid) -> Option<&mut Flight> {
        self.flights.iter_mut().find(|flight| flight.batch.txid == txid)
    }

    /// The journal is no component, so its news goes under the name of the first spout.
    fn speaker(&self) -> ComponentId {
        self.supplies.keys().next().copied().unwrap_or(ComponentId(0))
    }

    fn log(&self, cx: &mut Context, level: Level, topic: LogCategory, text: String) {
        cx.log(level, topic, self.speaker(), None, text);
    }
}

/// Whether a bolt that is being scaled or restarted waits for a moment with no batch under way, or is using one.
fn needs_gap(components: &[ComponentState]) -> bool {
    components
        .iter()
        .any(|component| matches!(component, ComponentState::Bolt(bolt) if bolt.needs_gap()))
}

/// Returns whether any bolt took it.
fn offer_gap(components: &mut [ComponentState]) -> bool {
    let bolts = components.iter_mut().filter_map(|component| {
        if let ComponentState::Bolt(bolt) = component { Some(bolt) } else { None }
    });
    bolts.map(|bolt| bolt.use_gap()).filter(|&taken| taken).count() > 0
}
