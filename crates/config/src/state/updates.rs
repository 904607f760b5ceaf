//! A running total emits a key again whenever it changes. Whatever adds those tuples up counts the key many times.

use std::collections::BTreeMap;

use polybolt_core::plan::{Aggregate, Input, Operator};

use super::flow::late_stream_of;
use crate::checker::Checker;
use crate::diagnostic::quote;
use crate::draft::Draft;
use crate::{Connector, SinkConfig};

/// The updates in a component's tuples. Each number is the draft that made them.
#[derive(Default, Clone)]
struct Updates<'d> {
    /// Each tuple takes the place of an earlier one.
    whole: Option<usize>,
    /// The fields that hold a total so far. A plain bolt is taken to pass them on by name.
    totals: BTreeMap<&'d str, usize>,
}

impl Checker<'_> {
    pub(super) fn check_updates(
        &mut self,
        drafts: &[Draft<'_>],
        inputs: &[Vec<Input>],
        order: &[usize],
    ) {
        let mut emitted = vec![Updates::default(); drafts.len()];
        for &index in order {
            let reader = &drafts[index];
            let mut received = Updates::default();
            for (position, input) in inputs[index].iter().enumerate() {
                let (from, updates) = (&drafts[input.from.0], &emitted[input.from.0]);
                let Some(stream) = from.outputs.as_ref().and_then(|it| it.get(input.stream.0))
                else {
                    continue;
                };
                // A table keeps only a key's latest row.
                if late_stream_of(from) == Some(input.stream)
                    || reader.table_input() == Some(position)
                {
                    continue;
                }
                let total = |field: &str| updates.totals.get_key_value(field);
                let totals = stream.fields.iter().filter_map(|field| total(field));
                received.totals.extend(totals);
                received.whole = received.whole.or(updates.whole);
                let Some(added) = added_fields(reader, position, &stream.fields) else { continue };
                let origin = updates.whole.or(added.iter().find_map(|it| Some(*total(it)?.1)));
                if let Some(origin) = origin {
                    self.refuse_adding(reader, &drafts[origin]);
                }
            }
            emitted[index] = passed_on(reader, index, received);
        }
    }

    fn refuse_adding(&mut self, reader: &Draft<'_>, origin: &Draft<'_>) {
        let (at, cure) = match reader.state {
            Some(_) => (reader.place(&["aggregate"]), "aggregate the inputs of"),
            None => (reader.place(&["sql", "add"]), "remove `add`, to store each total of"),
        };
        let message = format!(
            "{} emits a key's total each time that it changes, so {} would count it many times",
            origin.what(),
            reader.what()
        );
        self.report.error(at, message, format!("{cure} {}", quote(origin.name)));
    }
}

/// The fields of an input that a component adds up, or `None` if it neither adds nor counts.
fn added_fields<'d>(
    reader: &'d Draft<'_>,
    position: usize,
    fields: &'d [String],
) -> Option<Vec<&'d String>> {
    if let Some(Connector::Sink(SinkConfig::Sql(sql))) = &reader.connector {
        return (!sql.add.is_empty())
            .then(|| sql.add.iter().filter(|it| fields.contains(it)).collect());
    }
    let (Operator::Total { aggregates, .. } | Operator::Window(_, aggregates)) =
        &reader.state.as_ref()?.operator
    else {
        return None;
    };
    let adding = aggregates.iter().filter_map(|aggregate| match aggregate {
        Aggregate::Count(_) => Some(None),
        Aggregate::Sum(field) | Aggregate::Mean(field) => Some(Some(&fields[field[position]])),
        _ => None,
    });
    adding.clone().next().map(|_| adding.flatten().collect())
}

fn passed_on<'d>(bolt: &'d Draft<'_>, index: usize, received: Updates<'d>) -> Updates<'d> {
    let own = || {
        let entries = bolt.node.get("aggregate").and_then(|it| it.entries()).unwrap_or_default();
        let totals = entries.iter().map(|(name, _)| (name.as_str(), index)).collect();
        Updates { whole: Some(index), totals }
    };
    match bolt.state.as_ref().map(|state| &state.operator) {
        Some(Operator::Total { .. }) => own(),
        Some(Operator::Window(window, _) | Operator::WindowBolt(window))
            if window.emits_updates =>
        {
            own()
        }
        Some(Operator::Join(_)) => received,
        // A bolt that remembers may turn totals into differences.
        Some(_) => Updates::default(),
        None if bolt.node.get("state").is_some() => Updates::default(),
        None => Updates { whole: None, ..received },
    }
}
