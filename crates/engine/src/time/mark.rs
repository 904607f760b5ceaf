//! A component's watermark in one batch, from those of its inputs.

use std::collections::BTreeMap;

use polybolt_core::plan::{Kind, Plan, TableVersion};
use polybolt_core::{Batch, ComponentId, Ending, SpoutTime};

/// How far a component's output has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    /// It is `i64::MIN` until there is one.
    watermark: i64,
    /// It holds back no input that is not idle.
    pub is_idle: bool,
    /// Even so, a result of this time may yet come.
    ceiling: i64,
}

impl Mark {
    const END: Self = Self { watermark: i64::MAX, is_idle: false, ceiling: i64::MAX };

    pub fn of_spout(time: Option<&SpoutTime>) -> Self {
        let watermark = time.and_then(|time| time.watermark).unwrap_or(i64::MIN);
        Self { watermark, is_idle: time.is_some_and(|time| time.idle), ceiling: i64::MAX }
    }

    /// The least of those that are not idle. If all are, the one that has come furthest.
    pub fn least(marks: impl IntoIterator<Item = Self>) -> Self {
        let nothing = Self { watermark: i64::MIN, is_idle: true, ceiling: i64::MAX };
        marks.into_iter().fold(nothing, |a, b| {
            let watermark = match (a.is_idle, b.is_idle) {
                (true, true) => a.watermark.max(b.watermark),
                (false, false) => a.watermark.min(b.watermark),
                (true, false) => b.watermark,
                (false, true) => a.watermark,
            };
            Self { watermark, is_idle: a.is_idle && b.is_idle, ceiling: a.ceiling.min(b.ceiling) }
        })
    }

    pub fn watermark(self) -> i64 {
        self.watermark.min(self.ceiling)
    }

    /// For a bolt that still has a result of this time to emit.
    pub fn holding(self, time: i64) -> Self {
        Self { ceiling: self.ceiling.min(time), ..self }
    }
}

/// The watermarks of one batch.
#[derive(Debug, Default)]
pub struct Marks {
    /// Those of the bolts with state that the batch has passed.
    passed: BTreeMap<ComponentId, Mark>,
}

impl Marks {
    pub fn note(&mut self, bolt: ComponentId, output: Mark) {
        self.passed.insert(bolt, output);
    }

    /// The watermark of a bolt's inputs. At the end of the input it is past every time.
    pub fn of_inputs(&self, plan: &Plan, batch: &Batch, bolt: ComponentId) -> Mark {
        self.trace(plan, bolt, |name| match batch.ending {
            Ending::Open => Mark::of_spout(batch.times.get(name)),
            Ending::Firing | Ending::Final => Mark::END,
        })
    }

    /// The watermark of a bolt's spouts, as their records have made it.
    pub fn of_records(plan: &Plan, batch: &Batch, bolt: ComponentId) -> i64 {
        Self::default().trace(plan, bolt, |name| Mark::of_spout(batch.times.get(name))).watermark()
    }

    fn trace(&self, plan: &Plan, bolt: ComponentId, of_spout: impl Fn(&str) -> Mark) -> Mark {
        let mut marks: Vec<Mark> = Vec::with_capacity(bolt.0 + 1);
        for (id, component) in plan.iter().take(bolt.0 + 1) {
            let input = |index: usize| marks[component.inputs[index].from.0];
            let table = component.state.as_ref().and_then(|state| state.operator.table());
            marks.push(match (self.passed.get(&id), &component.kind, table) {
                (Some(&output), ..) if id != bolt => output,
                (_, Kind::Source(_), _) => of_spout(&component.name),
                (.., Some((at, TableVersion::AsOf))) if !input(at).is_idle => {
                    input(1 - at).holding(input(at).watermark())
                }
                (.., Some((at, _))) => input(1 - at),
                _ => Mark::least((0..component.inputs.len()).map(input)),
            });
        }
        marks[bolt.0]
    }
}
