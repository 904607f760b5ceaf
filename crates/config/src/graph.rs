//! Joins the drafts into a graph without cycles, puts it in order and numbers its tasks.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use polybolt_core::plan::{Component, DeadLetters, Grouping, Input, Kind, MAX_TASKS, number_tasks};
use polybolt_core::{ComponentId, StreamId};

use crate::Connector;
use crate::checker::Checker;
use crate::diagnostic::{Location, quote};
use crate::draft::{Draft, InputDraft};

/// For each draft, the index of each draft that it reads, and the position of that input.
pub(super) type Upstreams = Vec<Vec<(usize, Location)>>;

/// The components, upstream first, and the settings of those that the host runs itself.
pub(super) struct Graph {
    pub components: Vec<Component>,
    pub connectors: BTreeMap<ComponentId, Connector>,
}

impl Checker<'_> {
    /// Unless `all_sections_read`, an unknown name may be in a section that had an error, so it is not reported.
    pub fn graph(&mut self, mut drafts: Vec<Draft<'_>>, all_sections_read: bool) -> Option<Graph> {
        let senders = self.senders(&drafts, all_sections_read);
        let upstreams: Upstreams = (senders.iter().zip(&drafts))
            .map(|(senders, reader)| {
                let inputs = senders.iter().zip(&reader.inputs);
                inputs.filter_map(|(&from, input)| Some((from?, input.from.node.at))).collect()
            })
            .collect();
        let order = self.order(&drafts, &upstreams);
        let mut inputs = vec![Vec::new(); drafts.len()];
        let mut first_readers = HashMap::new();
        // A built-in bolt's outputs follow from its inputs, so each is joined before those that read it.
        for &index in &order {
            inputs[index] = self.join_inputs(&drafts, index, &senders[index], &mut first_readers);
            self.resolve_state(&mut drafts, index, &inputs[index]);
        }
        self.check_states(&mut drafts, &inputs, &order);
        self.sql_sinks(&mut drafts);
        self.conflicts(&drafts, &upstreams, &order);
        self.count_tasks(&drafts);
        if self.report.has_errors() {
            return None;
        }
        assemble(drafts, inputs, &order)
    }

    /// For each input of each draft, the index of the draft that it names.
    fn senders(
        &mut self,
        drafts: &[Draft<'_>],
        all_sections_read: bool,
    ) -> Vec<Vec<Option<usize>>> {
        let names: Vec<&str> = drafts.iter().map(|draft| draft.name).collect();
        let indexes: HashMap<&str, usize> =
            names.iter().copied().zip(0..names.len()).rev().collect();
        let mut sender = |input: &InputDraft<'_>| {
            let node = input.from.node;
            let name = node.text().unwrap_or_default();
            if all_sections_read && !indexes.contains_key(name) {
                let message = format!("there is no spout or bolt named {}", node.shown());
                self.report.unknown(node.at, message, name, &names);
            }
            indexes.get(name).copied()
        };
        drafts.iter().map(|reader| reader.inputs.iter().map(&mut sender).collect()).collect()
    }

    /// `first_readers` has the first reader of each stream, and whether its grouping is `direct`.
    fn join_inputs(
        &mut self,
        drafts: &[Draft<'_>],
        index: usize,
        senders: &[Option<usize>],
        first_readers: &mut HashMap<(usize, StreamId), (usize, bool)>,
    ) -> Vec<Input> {
        let reader = &drafts[index];
        let (mut inputs, mut streams) = (Vec::new(), HashSet::new());
        for (declared, &from) in reader.inputs.iter().zip(senders) {
            let Some(from) = from else { continue };
            let Some(input) = self.join(declared, reader, from, drafts) else { continue };
            let (at, direct) = (declared.from.node.at, input.grouping == Grouping::Direct);
            let (first, first_is_direct) =
                *first_readers.entry((from, input.stream)).or_insert((index, direct));
            if !streams.insert((from, input.stream)) {
                let message = format!("{} reads this stream twice", reader.what());
                self.report.error(at, message, "keep one input for each stream");
            } else if direct && matches!(drafts[from].kind, Some(Kind::Source(_))) {
                let message = "a Kafka or file spout cannot name a task, as `direct` needs";
                self.report.error(at, message, "choose another grouping");
            } else if direct != first_is_direct {
                let (first, second) = (drafts[first].what(), reader.what());
                let message =
                    format!("only one of {first} and {second} reads this stream with `direct`");
                self.report.error(at, message, "give the direct tuples their own stream");
            }
            inputs.push(input);
        }
        inputs
    }

    /// The drafts upstream first, and otherwise in the file's order. Each cycle is reported, and then broken.
    fn order(&mut self, drafts: &[Draft<'_>], upstreams: &Upstreams) -> Vec<usize> {
        let mut readers = vec![Vec::new(); drafts.len()];
        for (reader, upstreams) in upstreams.iter().enumerate() {
            for &(from, _) in upstreams {
                readers[from].push(reader);
            }
        }
        let mut waiting: Vec<usize> = upstreams.iter().map(Vec::len).collect();
        let mut left: BTreeSet<usize> = (0..drafts.len()).collect();
        let mut order = Vec::new();
        while let Some(&first) = left.first() {
            let next = match left.iter().find(|&&index| waiting[index] == 0) {
                Some(&ready) => ready,
                None => self.cycle(first, &left, drafts, upstreams),
            };
            left.remove(&next);
            for &reader in &readers[next] {
                waiting[reader] -= 1;
            }
            order.push(next);
        }
        order
    }

    /// Reports a cycle, and returns a draft on it. Every draft in `left` reads another, so walking upstream finds one.
    fn cycle(
        &mut self,
        mut current: usize,
        left: &BTreeSet<usize>,
        drafts: &[Draft<'_>],
        upstreams: &Upstreams,
    ) -> usize {
        let mut walked: Vec<(usize, Location)> = Vec::new();
        let mut steps = HashMap::new();
        while let Some(&(from, at)) =
            upstreams[current].iter().find(|(from, _)| left.contains(from))
        {
            if let Some(start) = steps.insert(current, walked.len()) {
                let downstream = walked[start..].iter().rev().map(|&(index, _)| index);
                let chain: Vec<String> = [current]
                    .into_iter()
                    .chain(downstream)
                    .map(|i| quote(drafts[i].name))
                    .collect();
                let message = format!("these inputs form a cycle: {}", chain.join(" -> "));
                self.report.error(at, message, "to loop, write to a topic that a spout reads");
                break;
            }
            walked.push((current, at));
            current = from;
        }
        current
    }

    fn count_tasks(&mut self, drafts: &[Draft<'_>]) {
        let tasks =
            |draft: &Draft<'_>| draft.parallelism + usize::from(draft.dead_letters.is_some());
        if let Some(largest) = drafts.iter().max_by_key(|draft| draft.parallelism) {
            let at = largest.place(&["parallelism"]);
            self.within_limit(drafts.iter().map(tasks).sum(), MAX_TASKS, "tasks in all", at);
        }
    }
}

fn assemble(drafts: Vec<Draft<'_>>, inputs: Vec<Vec<Input>>, order: &[usize]) -> Option<Graph> {
    let mut ids = vec![ComponentId(0); order.len()];
    for (id, &index) in order.iter().enumerate() {
        ids[index] = ComponentId(id);
    }
    let mut placed: Vec<_> = ids.iter().copied().zip(drafts.into_iter().zip(inputs)).collect();
    placed.sort_by_key(|(id, _)| *id);
    let mut components = Vec::new();
    let mut connectors = BTreeMap::new();
    let mut letter_sinks = Vec::new();
    for (id, (draft, inputs)) in placed {
        let mut kind = draft.kind?;
        if let (Kind::Source(source), Some(store)) = (&mut kind, draft.dead_letters) {
            let sink = ComponentId(order.len() + letter_sinks.len());
            source.dead_letters = Some(sink);
            let letters = Kind::DeadLetters(DeadLetters { spout: id, store: store.kind() });
            letter_sinks.push(Component::new(format!("{}.dead_letters", draft.name), letters));
            connectors.insert(sink, Connector::DeadLetters(store));
        }
        if let Some(connector) = draft.connector {
            connectors.insert(id, connector);
        }
        let renumber = |input: Input| Input { from: ids[input.from.0], ..input };
        components.push(Component {
            parallelism: draft.parallelism as u32,
            inputs: inputs.into_iter().map(renumber).collect(),
            outputs: draft.outputs?,
            state: draft.state,
            ..Component::new(draft.name.to_owned(), kind)
        });
    }
    components.append(&mut letter_sinks);
    number_tasks(&mut components);
    Some(Graph { components, connectors })
}
