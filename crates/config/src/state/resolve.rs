//! Finds a stateful bolt's fields in its inputs, and derives its outputs from them.

use polybolt_core::plan::{Aggregate, Grouping, Input, Join, Late, Operator, StateSpec, Stream};

use super::aggregates::AggregateDraft;
use super::{LATE, OperatorDraft};
use crate::checker::{Checker, Setting, collect_all};
use crate::diagnostic::{Location, quote};
use crate::draft::Draft;

const WINDOW_FIELDS: [&str; 2] = ["window_start", "window_end"];
/// The fields of the late stream when the inputs' differ.
const MIXED_LATE_FIELDS: [&str; 2] = ["component", "tuple"];

/// An input that has been joined to its stream.
struct Feed<'d> {
    from: &'d Draft<'d>,
    stream: &'d Stream,
    grouping: &'d Grouping,
    at: Location,
}

impl Feed<'_> {
    fn named<'f>(&self, fields: impl Iterator<Item = &'f String>) -> Vec<(String, Location)> {
        fields.map(|name| (name.clone(), self.at)).collect()
    }
}

impl Checker<'_> {
    /// Sets the state and the outputs of `drafts[index]`, if it asks for state. Those upstream must have theirs.
    pub(crate) fn resolve_state(
        &mut self,
        drafts: &mut [Draft<'_>],
        index: usize,
        inputs: &[Input],
    ) {
        if drafts[index].stateful.is_some() {
            let (state, outputs) = self.resolved(drafts, &drafts[index], inputs).unzip();
            (drafts[index].state, drafts[index].outputs) = (state, outputs);
        }
    }

    fn resolved(
        &mut self,
        drafts: &[Draft<'_>],
        bolt: &Draft<'_>,
        inputs: &[Input],
    ) -> Option<(StateSpec, Vec<Stream>)> {
        let written = bolt.stateful.as_ref()?;
        // An input that is missing here has been reported.
        if inputs.is_empty() || inputs.len() != bolt.node.get("inputs")?.one_or_many().len() {
            return None;
        }
        let feeds = inputs.iter().zip(&bolt.inputs).map(|(input, declared)| {
            let from = &drafts[input.from.0];
            let stream = &from.outputs.as_ref()?[input.stream.0];
            Some(Feed { from, stream, grouping: &input.grouping, at: declared.from.node.at })
        });
        let feeds: Vec<Feed<'_>> = feeds.collect::<Option<_>>()?;
        if !self.have_one_key(written.key, &feeds) {
            return None;
        }
        let at = bolt.place(&[written.key]);
        let (operator, fields) = match written.operator.as_ref()? {
            OperatorDraft::Ready(dedupe @ Operator::Dedupe(_)) => {
                (dedupe.clone(), Some(self.common_fields(&feeds)?))
            }
            OperatorDraft::Ready(operator) => (operator.clone(), None),
            OperatorDraft::Total(all, ttl) => {
                let (aggregates, fields) = self.aggregated(all, &feeds, &[], at)?;
                (Operator::Total { aggregates, ttl: *ttl }, Some(fields))
            }
            OperatorDraft::Window(window, all) => {
                let (aggregates, fields) = self.aggregated(all, &feeds, &WINDOW_FIELDS, at)?;
                (Operator::Window(window.clone(), aggregates), Some(fields))
            }
            &OperatorDraft::Join { table, partner, is_left } => {
                let right = self.right_input(table, &feeds, at)?;
                let fields = self.joined_fields(&feeds[1 - right], &feeds[right], at)?;
                (Operator::Join(Join { right, partner, is_left }), Some(fields))
            }
        };
        let mut outputs = match fields {
            Some(fields) => vec![Stream { name: "default".into(), fields }],
            None => bolt.outputs.clone()?,
        };
        if operator.has_late_tuples() {
            if outputs.iter().any(|stream| stream.name == LATE) {
                let message = "this bolt's stream `late` is the host's own, for its late tuples";
                self.report.error(bolt.place(&["outputs", LATE]), message, "choose another name");
                return None;
            }
            outputs.push(late_stream(&feeds));
        } else if let Some(late) = written.drops_late {
            self.never_late(late);
        }
        let late = if written.drops_late.is_some() { Late::Drop } else { Late::DeadLetters };
        Some((StateSpec { operator, late }, outputs))
    }

    /// Whether the inputs agree on a key. If not, it reports that.
    fn have_one_key(&mut self, key: &str, feeds: &[Feed<'_>]) -> bool {
        let is_keyed =
            |feed: &&Feed<'_>| matches!(feed.grouping, Grouping::Fields(_) | Grouping::Global);
        for feed in feeds.iter().filter(|feed| !is_keyed(feed)) {
            let message = format!("`{key}` keeps its state by key, and this input names none");
            let suggestion = format!(
                "write `{{from: {}, grouping: {{fields: [FIELD]}}}}`, or `grouping: global` for one key",
                polybolt_core::printable(feed.from.name)
            );
            self.report.error(feed.at, message, suggestion);
        }
        if !feeds.iter().all(|feed| is_keyed(&feed)) {
            return false;
        }
        let length = |feed: &Feed<'_>| feed.grouping.key().len();
        let other = feeds.iter().find(|feed| length(feed) != length(&feeds[0]));
        if let Some(other) = other {
            let (first, own) = (length(&feeds[0]), length(other));
            let message =
                format!("the inputs' keys must have equally many fields, not {first} and {own}");
            self.report.error(other.at, message, "keys are compared field by field, in order");
        }
        other.is_none()
    }

    fn common_fields(&mut self, feeds: &[Feed<'_>]) -> Option<Vec<String>> {
        let first = &feeds[0];
        let Some(other) = feeds.iter().find(|it| it.stream.fields != first.stream.fields) else {
            return Some(first.stream.fields.clone());
        };
        let message = format!(
            "`dedupe` passes tuples on as they are, and these fields are not those of {}",
            first.from.what()
        );
        self.report.error(other.at, message, "give every input the same fields, in one order");
        None
    }

    /// The aggregates, and the fields that the bolt emits. Its key is named as in its first input.
    fn aggregated(
        &mut self,
        drafts: &[AggregateDraft<'_>],
        feeds: &[Feed<'_>],
        bounds: &[&str],
        at: Location,
    ) -> Option<(Vec<Aggregate>, Vec<String>)> {
        let aggregates = collect_all(drafts.iter().map(|draft| {
            let uses = draft.field.iter().flat_map(|&name| feeds.iter().map(move |it| (name, it)));
            let indexes = uses.map(|(name, feed)| self.field(name, feed.from, feed.stream));
            Some(draft.with_field(collect_all(indexes)?))
        }));
        let first = &feeds[0];
        let mut named =
            first.named(first.grouping.key().iter().map(|&it| &first.stream.fields[it]));
        named.extend(bounds.iter().map(|&name| (name.to_owned(), first.at)));
        named.extend(drafts.iter().map(|it| (it.entry.key.to_owned(), it.entry.node.key_at)));
        let suggestion = match bounds {
            [] => "the bolt emits its key and then its aggregates, so rename one",
            _ => {
                "the bolt emits its key, `window_start`, `window_end` and its aggregates, so rename one"
            }
        };
        let fields = self.field_names(named, at, suggestion);
        aggregates.zip(fields)
    }

    fn right_input(
        &mut self,
        table: Option<Setting<'_>>,
        feeds: &[Feed<'_>],
        at: Location,
    ) -> Option<usize> {
        let [first, second] = feeds else {
            let message = format!("a join has two inputs, not {}", feeds.len());
            self.report.error(at, message, "for more, let another join read this one");
            return None;
        };
        let Some(table) = table else { return Some(1) };
        let names = match first.from.name == second.from.name {
            true => [first.stream.name.as_str(), second.stream.name.as_str()],
            false => [first.from.name, second.from.name],
        };
        let name = table.node.text()?;
        let right = names.iter().position(|it| *it == name);
        if right.is_none() {
            let message = format!("the table {} is no input of this join", table.node.shown());
            self.report.unknown(table.node.at, message, name, &names);
        }
        right
    }

    fn joined_fields(
        &mut self,
        left: &Feed<'_>,
        right: &Feed<'_>,
        at: Location,
    ) -> Option<Vec<String>> {
        let fields = right.stream.fields.iter().enumerate();
        let added = fields.filter(|(index, _)| !right.grouping.key().contains(index));
        let named =
            [left.named(left.stream.fields.iter()), right.named(added.map(|(_, name)| name))];
        let suggestion = format!(
            "a join emits the fields of both {} and {}, so rename one; in a spout, as `{{NAME: value.FIELD}}`",
            quote(left.from.name),
            quote(right.from.name)
        );
        self.field_names(named.concat(), at, &suggestion)
    }
}

fn late_stream(feeds: &[Feed<'_>]) -> Stream {
    let first = &feeds[0].stream.fields;
    let fields = match feeds.iter().all(|feed| feed.stream.fields == *first) {
        true => first.clone(),
        false => MIXED_LATE_FIELDS.map(str::to_owned).into(),
    };
    Stream { name: LATE.into(), fields }
}
