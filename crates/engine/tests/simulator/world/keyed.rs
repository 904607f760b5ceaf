//! A simulated keyed bolt.

use polybolt_core::value::{self, write};
use polybolt_core::{ChildMessage, TupleId};

use super::child::{Child, Outcome};
use super::handler::Turn;
use crate::scenario::{Flaw, Node};
use crate::tuple::Tuple;

/// What the host sends of one key.
#[derive(Debug)]
pub struct Calls {
    value: u64,
    pub tuples: Vec<Tuple>,
}

impl Calls {
    pub fn decode(turn: &[u8]) -> Self {
        let [_, mut value, calls] = Vec::from_iter(value::fields(turn))[..] else {
            panic!("{turn:?} is no turn")
        };
        let tuple = |call| Tuple::decode(value::fields(call).nth(2).expect("a tuple's call"));
        let value = rmp::decode::read_int(&mut value).unwrap_or(0);
        Self { value, tuples: value::fields(calls).map(tuple).collect() }
    }
}

impl Child {
    pub(super) fn make_calls(&mut self, id: TupleId, calls: Calls, turn: &mut Turn) {
        let (node, chances, Calls { mut value, tuples }) =
            (turn.node(self), turn.scenario.chances, calls);
        let mut emits = Vec::new();
        for (call, &tuple) in tuples.iter().enumerate() {
            let trouble = (turn.trouble(self, &[tuple]))
                .or_else(|| turn.bad_luck(chances.fail, Flaw::Fail, &[tuple]))
                .or_else(|| turn.bad_luck(chances.hang, Flaw::Hang, &[tuple]));
            if let Some(trouble) = trouble {
                self.outcomes.push(((id, tuple), Outcome::Failed));
                return self.suffer(trouble, &[id], Some(call), &[tuple], turn);
            }
            let counted = Node::count(&mut value, tuple.id);
            emits.extend((0..node.fan_out).map(|index| (call, counted.step(self.node, index))));
        }
        let mut result = Vec::new();
        write::list(&mut result, 4);
        [id, value, tuples.len() as u64].into_iter().for_each(|it| write::uint(&mut result, it));
        write::list(&mut result, emits.len());
        for (call, emitted) in emits {
            write::list(&mut result, 4);
            write::text(&mut result, "emit");
            write::uint(&mut result, call as u64);
            write::text(&mut result, "default");
            result.extend(Tuple::new(emitted).encode());
        }
        self.outcomes.push(((id, tuples[0]), Outcome::Released));
        self.output.push(ChildMessage::Results([result].iter().collect()));
    }
}
