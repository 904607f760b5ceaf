//! The bolts that the host runs itself. Each is shown one key at a time.

mod dedupe;
mod record_keys;
mod stream_join;
mod table_join;
mod total;
mod window;

use std::fmt::Debug;

use polybolt_core::plan::{Component, Join, Operator, Partner, Plan};
use polybolt_core::value::{self, write};

use self::dedupe::Dedupe;
pub use self::record_keys::RecordKeys;
use self::stream_join::StreamJoin;
use self::table_join::TableJoin;
use self::total::Total;
use self::window::Windows;
use super::aggregates::Columns;
use super::arrivals::Arrival;
use super::encoding::{NIL, Reader};
use super::head::Due;
use super::rows::Rows;
use super::scope::Scope;
use crate::time::millis;

pub trait BuiltIn: Debug {
    /// Takes a key's tuples, and does what is due. `body` is empty for a key with no state, and so is `new_body` left.
    fn run(
        &mut self,
        scope: &mut Scope<'_>,
        tuples: &[Arrival<'_>],
        body: &[u8],
        new_body: &mut Vec<u8>,
    ) -> Due;

    /// Appends a value that shows people a key's state.
    fn describe(&self, rows: &mut Rows<'_>, body: &[u8], out: &mut Vec<u8>);
}

/// What runs a bolt, unless it is a process.
pub fn built_in(plan: &Plan, bolt: &Component, operator: &Operator) -> Option<Box<dyn BuiltIn>> {
    Some(match operator {
        Operator::Total { aggregates, ttl } => {
            Box::new(Total::new(Columns::new(plan, bolt, aggregates), ttl.map(millis)))
        }
        Operator::Window(window, aggregates) => {
            Box::new(Windows::new(window, Columns::new(plan, bolt, aggregates)))
        }
        Operator::Dedupe(within) => Box::new(Dedupe { within: millis(*within) }),
        Operator::Join(join) => {
            let pairs = Pairs::new(plan, bolt, *join);
            match join.partner {
                Partner::Table(version) => Box::new(TableJoin::new(pairs, version)),
                Partner::Stream(within) => Box::new(StreamJoin::new(pairs, millis(within))),
            }
        }
        Operator::Keyed { .. } | Operator::WindowBolt(_) => return None,
    })
}

/// Begins a tuple that has a key's fields, and then so many more.
fn begin_with_key(key: &[u8], more: usize, out: &mut Vec<u8>) {
    let key = Reader::new(key);
    out.clear();
    write::list(out, key.len() + more);
    out.extend_from_slice(key.rest());
}

/// As in SQL, such a key equals no other.
fn has_nil(key: &[u8]) -> bool {
    value::fields(key).any(|field| field == NIL)
}

/// Makes a join's tuples.
#[derive(Debug)]
struct Pairs {
    join: Join,
    /// The right input's key, and how many other fields it has.
    key: Vec<usize>,
    others: usize,
    tuple: Vec<u8>,
}

impl Pairs {
    fn new(plan: &Plan, bolt: &Component, join: Join) -> Self {
        let right = &bolt.inputs[join.right];
        let (fields, key) =
            (plan.component(right.from).outputs[right.stream.0].fields.len(), right.grouping.key());
        let others = (0..fields).filter(|field| !key.contains(field)).count();
        Self { join, key: key.to_vec(), others, tuple: Vec::new() }
    }

    /// The left tuple's fields, and then the right's less its key. With no right tuple those are nil.
    #[inline]
    fn of(&mut self, left: &[u8], right: &[u8]) -> &[u8] {
        begin_with_key(left, self.others, &mut self.tuple);
        let others =
            Reader::new(right).enumerate().filter(|(at, _)| !self.key.contains(at)).map(|it| it.1);
        for value in others.chain(std::iter::repeat(NIL)).take(self.others) {
            self.tuple.extend_from_slice(value);
        }
        &self.tuple
    }
}
