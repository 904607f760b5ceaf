//! What lasts from batch to batch for a bolt whose state the host keeps, and which tuples it takes.

use std::time::Duration;

use polybolt_core::plan::{Join, Late, Operator, Partner, Plan, StateSpec, TableVersion};
use polybolt_core::state::StateId;
use polybolt_core::value::{self, write};
use polybolt_core::{ComponentId, StateSnapshot};

use super::agenda::Agenda;
use super::aggregates::write_as_map;
use super::arrivals::{Arrival, Arrivals};
use super::encoding::NIL;
use super::operators::{BuiltIn, RecordKeys, built_in};
use super::output::Output;
use super::panes::Shape;
use super::rejection::{MAX_KEY_BYTES, Rejection};
use super::rows::{BoltRows, Rows};
use super::table::Table;
use super::turns::{Program, returned_call};
use crate::input::settings_upstream;

/// What works on a bolt's keys.
#[derive(Debug)]
pub enum Worker {
    BuiltIn(Box<dyn BuiltIn>),
    Process(Program),
}

impl Worker {
    pub fn new(plan: &Plan, bolt: ComponentId, spec: &StateSpec) -> Self {
        match built_in(plan, plan.component(bolt), &spec.operator) {
            Some(operator) => Self::BuiltIn(operator),
            None => Self::Process(Program::new(plan, bolt, &spec.operator)),
        }
    }
}

/// When a tuple is late.
#[derive(Debug)]
enum Deadline {
    Never,
    /// Once the watermark has passed its time.
    OwnTime,
    Window(Shape),
}

/// Decides which tuples reach the operator, and under which key.
#[derive(Debug)]
struct Intake {
    /// The key's fields, by input.
    keys: Vec<Vec<usize>>,
    deadline: Deadline,
    late: Late,
    /// Each input's sender and fields, if late tuples must name them.
    senders: Option<Vec<(String, Vec<String>)>>,
    /// Whether the operator may store a whole tuple.
    stores_tuples: bool,
    table: Option<RecordKeys>,
    is_redrive: bool,
    key: Vec<u8>,
}

#[derive(Debug)]
pub struct Hosted {
    pub(super) rows: BoltRows,
    pub(super) agenda: Agenda,
    pub(super) worker: Worker,
    intake: Intake,
    /// Its last batch left something that was due.
    pub(super) is_behind: bool,
    /// How many keys that batch had.
    pub(super) keys_in_batch: usize,
    lag: Duration,
    /// By how much the latest of its late tuples missed.
    worst_miss: Option<Duration>,
}

impl Hosted {
    pub fn open(
        plan: &Plan,
        bolt: ComponentId,
        spec: &StateSpec,
        table: &mut Table,
        id: StateId,
        is_redrive: bool,
    ) -> Self {
        let component = plan.component(bolt);
        let deadline = match &spec.operator {
            Operator::Window(window, _) | Operator::WindowBolt(window) => {
                Deadline::Window(Shape::new(&window.shape))
            }
            // Its letter was made because the bolt failed it, and it was not late then.
            Operator::Keyed { .. } if is_redrive => Deadline::Never,
            other if other.has_late_tuples() => Deadline::OwnTime,
            _ => Deadline::Never,
        };
        let senders: Vec<_> = (component.inputs.iter())
            .map(|input| (plan.component(input.from), input.stream))
            .map(|(from, stream)| (from.name.clone(), from.outputs[stream.0].fields.clone()))
            .collect();
        let intake = Intake {
            keys: component.inputs.iter().map(|input| input.grouping.key().to_vec()).collect(),
            deadline,
            late: spec.late,
            senders: senders.windows(2).any(|pair| pair[0].1 != pair[1].1).then_some(senders),
            stores_tuples: matches!(
                spec.operator,
                Operator::Keyed { by_time: true, .. }
                    | Operator::Join(Join {
                        partner: Partner::Stream(_) | Partner::Table(TableVersion::AsOf),
                        ..
                    })
            ),
            table: spec.operator.table().map(|(input, _)| RecordKeys::new(plan, component, input)),
            is_redrive,
            key: Vec::new(),
        };
        Self {
            rows: BoltRows::open(table, id),
            agenda: Agenda::default(),
            worker: Worker::new(plan, bolt, spec),
            intake,
            is_behind: false,
            keys_in_batch: 0,
            lag: settings_upstream(plan, bolt)
                .map_or(Duration::ZERO, |(_, spout)| spout.event_time.lag),
            worst_miss: None,
        }
    }

    /// Whether another batch would fire something even with no record.
    pub fn is_behind(&self) -> bool {
        self.is_behind
    }

    pub fn snapshot(&self) -> StateSnapshot {
        let summary = self.rows.summary;
        StateSnapshot {
            keys: summary.keys,
            bytes: summary.bytes,
            open: summary.open,
            watermark_ms: Some(summary.watermark).filter(|&it| it != i64::MIN && it != i64::MAX),
            held_by: None,
            lag_needed: self.worst_miss.map(|miss| self.lag + miss),
        }
    }

    /// Files a tuple under its key, unless it is late or too large. Returns whether it was late.
    #[inline]
    pub(super) fn take(
        &mut self,
        table: &mut Table,
        tuple: Arrival<'_>,
        arrivals: &mut Arrivals,
        output: &mut Output,
    ) -> bool {
        let (intake, time) = (&mut self.intake, tuple.stamp.time);
        let watermark = tuple.stamp.watermark.max(self.rows.summary.watermark);
        let last_chance = match &intake.deadline {
            _ if time >= watermark => i64::MAX,
            _ if intake.is_redrive && returned_call(tuple.origin).is_some() => i64::MAX,
            Deadline::Never => i64::MAX,
            Deadline::OwnTime => time,
            Deadline::Window(shape) => shape.last_chance(time),
        };
        if watermark > last_chance {
            self.worst_miss =
                self.worst_miss.max(Some(Duration::from_millis(watermark.abs_diff(last_chance))));
            intake.divert(tuple, watermark, output);
            return true;
        }
        let (fields, key) = (&intake.keys[tuple.input], &mut intake.key);
        key.clear();
        write::list(key, fields.len());
        for &field in fields {
            value::exact(value::fields(tuple.tuple).nth(field).unwrap_or(NIL), key);
        }
        let mut rows = Rows::of_key(table, &mut self.rows, key);
        let of_table = intake.table.as_mut().filter(|table| table.input == tuple.input);
        let stored = if intake.stores_tuples || of_table.is_some() {
            tuple.tuple.len() + tuple.origin.len()
        } else {
            0
        };
        let fits = Rejection::check_size("its key", key.len(), MAX_KEY_BYTES)
            .and_then(|()| Rejection::check_size("its row in the state", stored, rows.room()));
        match (fits, of_table) {
            (Err(why), _) => output.reject(tuple, &why),
            (Ok(()), Some(table)) => table.add(&mut rows, key, tuple, arrivals),
            (Ok(()), None) => arrivals.add(key, tuple),
        }
        false
    }
}

impl Intake {
    fn divert(&self, tuple: Arrival<'_>, watermark: i64, output: &mut Output) {
        match (self.late, &self.senders) {
            (Late::Drop, _) => {}
            (Late::DeadLetters, _) => {
                output.reject(tuple, &Rejection::Late { time: tuple.stamp.time, watermark })
            }
            (Late::Stream(stream), None) => {
                output.emit(stream, tuple.order, tuple.stamp, tuple.tuple, tuple.origin)
            }
            (Late::Stream(stream), Some(senders)) => {
                let ((sender, fields), mut named) = (&senders[tuple.input], Vec::new());
                write::list(&mut named, 2);
                write::text(&mut named, sender);
                write_as_map(fields, tuple.tuple, &mut named);
                output.emit(stream, tuple.order, tuple.stamp, &named, tuple.origin);
            }
        }
    }
}
