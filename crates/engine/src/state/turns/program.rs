//! What a keyed bolt and a window bolt have in common: their calls, and the letters of those that are given up.

use polybolt_core::plan::{Operator, Plan, Stream};
use polybolt_core::value::{Value, json, write};
use polybolt_core::{Carried, ComponentId, cut, notes};

use super::exclusions::hash;
use super::keyed::KeyedRun;
use super::windowed::WindowRun;
use crate::dataflow::{Order, Stamp};
use crate::state::arrivals::{Arrival, Group, RANK_PLACE_BYTES, Rank};
use crate::state::encoding::{NIL, Reader};
use crate::state::head::Due;
use crate::state::output::Letter;
use crate::state::panes::Shape;
use crate::state::rejection::Rejection;
use crate::state::scope::Scope;
use crate::time::millis;

/// A turn takes no more calls once it is this large.
pub const TURN_BYTES: usize = 64 << 10;
/// In a letter's origin: `[value, calls]` of a turn that is not for a tuple. The letter's tuple has only the key.
const CALL: &str = "$call";
const QUOTED_KEY_BYTES: usize = 100;

/// What the topology says of a bolt that takes turns.
#[derive(Debug)]
pub struct Program {
    /// Set for a window bolt, with whether it emits updates.
    pub window: Option<(Shape, bool)>,
    pub by_time: bool,
    pub ttl: Option<i64>,
    pub outputs: Vec<Stream>,
    /// The first input's number of fields, and its key.
    first_input: (usize, Vec<usize>),
}

impl Program {
    pub fn new(plan: &Plan, bolt: ComponentId, operator: &Operator) -> Self {
        let (window, by_time, ttl) = match operator {
            Operator::Keyed { by_time, ttl } => (None, *by_time, ttl.map(millis)),
            Operator::WindowBolt(window) => {
                (Some((Shape::new(&window.shape), window.emits_updates)), false, None)
            }
            _ => (None, false, None),
        };
        let bolt = plan.component(bolt);
        let first_input = bolt.inputs.first().map(|input| {
            (
                plan.component(input.from).outputs[input.stream.0].fields.len(),
                input.grouping.key().to_vec(),
            )
        });
        Self {
            window,
            by_time,
            ttl,
            outputs: bolt.outputs.clone(),
            first_input: first_input.unwrap_or_default(),
        }
    }

    /// The hash and the letter of a turn that is not for a tuple. `turn` is its value and its calls.
    pub fn letter_of_turn(&self, key: &[u8], turn: &[u8], time: i64) -> (u64, Letter) {
        let ((fields, key_fields), mut tuple, mut origin) =
            (&self.first_input, Vec::new(), Vec::new());
        write::list(&mut tuple, *fields);
        for field in 0..*fields {
            let at = key_fields.iter().position(|&it| it == field);
            tuple.extend_from_slice(at.and_then(|at| Reader::new(key).nth(at)).unwrap_or(NIL));
        }
        write::map(&mut origin, 1);
        write::text(&mut origin, CALL);
        write::list(&mut origin, 2);
        origin.extend_from_slice(turn);
        let (stamp, order) = (Stamp::at(time), Order::at_time(time));
        let stand_in = Arrival {
            input: 0,
            tuple: &tuple,
            origin: &origin,
            stamp,
            order,
            partition: 0,
            txid: 0,
            index: 0,
        };
        (hash(&[key, turn], &[]), Letter::of(stand_in, String::new()))
    }
}

/// The hash and the letter of a tuple's call.
pub fn letter_of_tuple(key: &[u8], tuple: Arrival<'_>, rank: Rank) -> (u64, Letter) {
    (hash(&[key, tuple.tuple], &rank[..RANK_PLACE_BYTES]), Letter::of(tuple, String::new()))
}

/// The value and the calls of the turn that a redriven letter stands for, if it is not for a tuple.
#[inline]
pub fn returned_call(origin: &[u8]) -> Option<(&[u8], &[u8])> {
    let Value::Map(mut entries) = Value::of(origin) else { return None };
    let mut turn = Reader::new(entries.find(|(name, _)| *name == CALL)?.1);
    Some((turn.raw(), turn.raw()))
}

#[inline]
pub fn write_call(tuple: Arrival<'_>, out: &mut Vec<u8>) {
    let origin = Some(tuple.origin)
        .filter(|it| !it.is_empty())
        .and_then(|it| notes::removed_from(&Carried::from(it)));
    write::list(out, 3 + usize::from(origin.is_some()));
    write::uint(out, tuple.input as u64);
    write::int(out, tuple.stamp.time);
    out.extend_from_slice(tuple.tuple);
    origin.iter().for_each(|origin| out.extend_from_slice(origin));
}

/// One key's work in one batch.
#[derive(Debug)]
pub enum KeyRun {
    Keyed(KeyedRun),
    Window(Box<WindowRun>),
}

impl KeyRun {
    #[inline]
    pub fn open(program: &Program, scope: &mut Scope<'_>, group: Group, body: &[u8]) -> Self {
        match &program.window {
            None => Self::Keyed(KeyedRun::open(program, scope, group, body)),
            Some(_) => Self::Window(Box::new(WindowRun::open(scope.arrivals, group, body))),
        }
    }

    /// Appends the value and the calls of its next turn, with at most so many tuples. Returns the number of calls, which
    /// is 0 once it is done.
    #[inline]
    pub fn write_turn(
        &mut self,
        program: &Program,
        scope: &mut Scope<'_>,
        most: usize,
        out: &mut Vec<u8>,
    ) -> usize {
        match self {
            Self::Keyed(run) => run.write_turn(program, scope, most, out),
            Self::Window(run) => run.write_turn(program, scope, most, out),
        }
    }

    /// Takes a turn's value, its number of calls made, and its effects. After an error it must be [undone](Self::undo).
    #[inline]
    pub fn finish(
        &mut self,
        program: &Program,
        scope: &mut Scope<'_>,
        result: (&[u8], usize),
        effects: Reader<'_>,
    ) -> Result<(), Rejection> {
        match self {
            Self::Keyed(run) => run.finish(program, scope, result, effects),
            Self::Window(run) => run.finish(program, scope, result, effects),
        }
    }

    pub fn fetch(&mut self, scope: &mut Scope<'_>, request: &[u8]) -> Result<Vec<u8>, Rejection> {
        match self {
            Self::Keyed(run) => run.fetch(scope, request),
            Self::Window(_) => Err(Rejection::Protocol("a window bolt has nothing to fetch")),
        }
    }

    pub fn undo(&mut self, scope: &mut Scope<'_>) {
        if let Self::Keyed(run) = self {
            run.undo(&mut scope.rows);
        }
    }

    /// The hash and the letter of the last turn's first call.
    pub fn first_call(&mut self, program: &Program, scope: &mut Scope<'_>) -> (u64, Letter) {
        match self {
            Self::Keyed(run) => run.first_call(program, scope),
            Self::Window(run) => run.first_call(program, scope),
        }
    }

    /// Whether the last turn's calls can be made in several turns. Those of a window's result cannot.
    pub fn is_divisible(&self, scope: &Scope<'_>) -> bool {
        !matches!(self, Self::Window(run) if run.is_on_result(scope))
    }

    /// Names its first call for the log.
    pub fn describe_first_call(&self, scope: &Scope<'_>) -> String {
        let what = match self {
            Self::Keyed(run) if run.is_on_timer() => "a timer",
            Self::Window(run) if run.is_on_result(scope) => "a window",
            _ => "a tuple",
        };
        let mut key = Vec::new();
        json::write(scope.rows.key, &mut key);
        format!("{what} of the key {}", cut(&String::from_utf8_lossy(&key), QUOTED_KEY_BYTES))
    }

    /// Goes on without that call.
    pub fn skip_first_call(&mut self, program: &Program, scope: &mut Scope<'_>) {
        match self {
            Self::Keyed(run) => run.skip_first_call(scope),
            Self::Window(run) => run.skip_first_call(program, scope),
        }
    }

    #[inline]
    pub fn save(&mut self, program: &Program, scope: &mut Scope<'_>, body: &mut Vec<u8>) -> Due {
        match self {
            Self::Keyed(run) => run.save(program, scope, body),
            Self::Window(run) => run.save(program, scope, body),
        }
    }
}
