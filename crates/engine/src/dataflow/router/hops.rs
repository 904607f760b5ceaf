//! The two ends of a hop: tuples become records of an internal topic, and records become those
//! tuples again.

use polybolt_core::plan::{Grouping, Input, Plan, Scope};
use polybolt_core::value::{self, Tuples, write};
use polybolt_core::{ComponentId, HopRecord};

use super::{Router, StreamRoute};
use crate::dataflow::{Ledger, Span};

/// The component and the stream that a hop's records name as their sender.
#[derive(Debug, Clone)]
pub struct HopSender {
    component: String,
    stream: String,
}

impl HopSender {
    pub(super) fn of(plan: &Plan, input: &Input) -> Self {
        let from = plan.component(input.from);
        Self { component: from.name.clone(), stream: from.outputs[input.stream.0].name.clone() }
    }

    /// Wraps each tuple as a record. The record's key is the hash of the tuple's key, so it chooses
    /// the partition.
    pub(super) fn wrap(&self, span: &Span, grouping: &Grouping, ledger: &Ledger) -> Span {
        let fields = if let Grouping::Fields(fields) = grouping { &fields[..] } else { &[] };
        let component = self.component.as_str();
        let stream = self.stream.as_str();
        let mut scratch = Vec::new();
        let mut record = Vec::new();
        let mut records = Tuples::default();
        for (tuple, tag) in span.iter() {
            let key = value::key_hash(tuple, fields, &mut scratch).to_be_bytes();
            let origin = ledger.origin(tag.tree).map(|origin| &origin[..]);
            scratch.clear();
            HopRecord { component, stream, tuple, origin }.encode(&mut scratch);
            record.clear();
            write::list(&mut record, 2);
            write::bytes(&mut record, &key);
            write::bytes(&mut record, &scratch);
            records.push(&record);
        }
        Span::new(span.sender, span.batch, records.into(), span.tags().into())
    }
}

impl Router {
    /// Gives each hop's reader one route for each of the hop's inputs, in their order.
    ///
    /// What a redrive reads goes back into the topic, since another host may own its key.
    pub fn join_hops(&mut self, plan: &Plan, redrive: bool) {
        for (writer, hop) in plan.hops() {
            let to = if redrive { writer } else { hop.to };
            let inputs = plan.component(writer).inputs.iter();
            self.routes[hop.reader.0] =
                inputs.map(|input| vec![StreamRoute::new(plan, to, input)]).collect();
        }
    }

    /// How many tuples have reached `to` over an input that passes through a hop.
    pub(super) fn carried_by_hop(&self, plan: &Plan, input: &Input, to: ComponentId) -> u64 {
        let mut hopping =
            plan.component(to).inputs.iter().filter(|other| other.scope == Scope::Hop);
        let index = hopping.position(|other| other == input).unwrap_or(0);
        self.routes[plan.feeder(to, input).0][index][0].carried
    }
}
