//! What a SQL sink and the spouts that feed it mean for each other.

use std::collections::BTreeSet;

use polybolt_core::plan::{Kind, PathSegment, Pick, Stream};
use polybolt_formats::Predicate;
use polybolt_formats::debezium::CHANGE_FIELD;
use polybolt_formats::decode::{Check, Operand};

use super::FieldTest;
use crate::Connector;
use crate::draft::Draft;

/// The indexes of all that a component's tuples may come from. Aggregates and a table's rows make no tuple of a record.
pub fn upstream_of(drafts: &[Draft<'_>], component: usize) -> BTreeSet<usize> {
    let (mut found, mut ahead) = (BTreeSet::new(), vec![component]);
    while let Some(at) = ahead.pop() {
        let draft = &drafts[at];
        let is_aggregate = draft.stateful.as_ref().is_some_and(|it| it.key == "aggregate");
        for (position, input) in draft.inputs.iter().enumerate() {
            if is_aggregate || draft.table_input() == Some(position) {
                continue;
            }
            let from = drafts.iter().position(|draft| Some(draft.name) == input.from.node.text());
            ahead.extend(from.filter(|&from| found.insert(from)));
        }
    }
    found
}

pub fn reads_debezium(draft: &Draft<'_>) -> bool {
    matches!(&draft.connector, Some(Connector::Source(source)) if source.decoding.formats.debezium)
}

pub fn has_changes(stream: &Stream) -> bool {
    stream.fields.iter().any(|field| field == CHANGE_FIELD)
}

/// Tells a spout which parts of a value a record must have, so that a sink does not delete by their absence.
///
/// Those are the picks that the sink tests, which bolts are taken to pass on by name. If there is none, or the sink asks
/// in so many words for an absent part, it is enough that the record has any of the spout's picks.
pub fn require_tested_parts(spout: &mut Draft<'_>, delete_when: &[FieldTest]) {
    let passes_nil = |it: &FieldTest| Check::new(&it.test).passes(Operand::Nil);
    let (Some(Kind::Source(source)), Some(Connector::Source(config)), Some([stream])) =
        (&spout.kind, &mut spout.connector, spout.outputs.as_deref())
    else {
        return;
    };
    if delete_when.is_empty() || !delete_when.iter().all(passes_nil) {
        return;
    }
    let picks = || stream.fields.iter().zip(&source.picks);
    let path = |pick: &Pick, rest: &[PathSegment]| match pick {
        Pick::Value(steps) => Some([steps, rest].concat()),
        _ => None,
    };
    let tested = delete_when.iter().filter(|it| !matches!(it.test, Predicate::Exists(_)));
    let mut paths: Vec<_> = tested
        .filter_map(|it| path(picks().find(|(name, _)| **name == it.field)?.1, &it.path))
        .collect();
    if paths.is_empty() {
        paths.extend(picks().filter_map(|(_, pick)| path(pick, &[])));
    }
    // Every record but a tombstone has the whole of its value.
    if !paths.is_empty() && !paths.iter().any(Vec::is_empty) {
        config.decoding.required.push(paths);
    }
}
