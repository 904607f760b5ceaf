//! Finding the record behind a row that a sink has rejected and that several records share.
//!
//! Outside batches the other rows are written already, so retrying the records would write those
//! again, out of order. Instead each record gets a trial: it runs alone, and nothing of it is written.
//! The record whose trial makes the same row is the culprit. If none does, the row is the dead letter.

use std::collections::BTreeMap;

use polybolt_core::ComponentId;
use slab::Slab;

use super::letters::{give_up_shared, tuple_hash};
use crate::component::ComponentState;
use crate::context::Context;
use crate::dataflow::{Span, Tag, Target, Tree, TreeRoot, has_ticks};
use crate::failure::FailureCause;

/// A bolt with ticks needs a tick for each trial, so with one there are no more than this.
const MAX_SLOW_TRIALS: usize = 8;

/// A rejected row. It keeps its records open.
#[derive(Debug)]
pub struct Rejection {
    pub target: Target,
    pub tuple: Vec<u8>,
    pub tag: Tag,
    pub cause: FailureCause,
}

/// The search among the records that share one tree.
#[derive(Debug, Default)]
struct Search {
    rejections: Vec<Rejection>,
    /// How many trials run, once they have begun.
    running: Option<usize>,
    /// By sink and hash of a row: the records whose trials made it.
    makers: BTreeMap<(ComponentId, u64), Vec<Tree>>,
}

#[derive(Debug, Default)]
pub struct Attribution {
    searches: BTreeMap<Tree, Search>,
    /// For each trial: the shared tree, and that of its record.
    trials: Slab<(Tree, Tree)>,
}

impl Attribution {
    pub fn add(&mut self, rejection: Rejection) {
        self.searches.entry(rejection.tag.tree).or_default().rejections.push(rejection);
    }

    /// Notes that a trial has finished or failed.
    pub fn trial_ended(&mut self, root: TreeRoot) {
        let (shared, _) = self.trials.remove(root.index as usize);
        if let Some(Search { running: Some(running), .. }) = self.searches.get_mut(&shared) {
            *running -= 1;
        }
    }
}

/// Takes the rows of trials out of a span that is on its way to a sink.
pub fn withhold_trials(cx: &mut Context, sink: ComponentId, span: Span) -> Option<Span> {
    if !cx.ledger.has_trials() {
        return Some(span);
    }
    let mut withheld = Vec::new();
    for (tuple, tag) in span.iter().filter(|(_, tag)| cx.ledger.is_trial(tag.tree)) {
        let Attribution { searches, trials } = &mut cx.attribution;
        if let Some(&(shared, record)) =
            cx.ledger.root(tag.tree).map(|root| &trials[root.index as usize])
            && let Some(search) = searches.get_mut(&shared)
        {
            search
                .makers
                .entry((sink, tuple_hash(&cx.plan, span.sender, tuple)))
                .or_default()
                .push(record);
        }
        withheld.push(tag.tree);
    }
    let rest = span.filter(|tag| !cx.ledger.is_trial(tag.tree));
    cx.release(sink, withheld);
    rest
}

/// Begins the trials of new searches, and concludes those that are over.
pub fn attribute(cx: &mut Context, components: &[ComponentState]) {
    let mut searches = std::mem::take(&mut cx.attribution.searches);
    for (&shared, search) in searches.iter_mut().filter(|(_, search)| search.running.is_none()) {
        let running = search.running.insert(0);
        let (mut records, joins) = cx.ledger.ancestry(&[shared]);
        if records.len() > MAX_SLOW_TRIALS
            && joins.iter().any(|join| has_ticks(&cx.plan, join.bolt))
        {
            records.clear();
        }
        for (record, root) in records {
            if let Some(source) = components[root.spout.0]
                .as_source()
                .filter(|_| ![TreeRoot::ORPHAN, TreeRoot::TRIAL].contains(&root.kind))
            {
                let index = cx.attribution.trials.insert((shared, record)) as u32;
                source.records().send_trial(
                    cx,
                    root,
                    TreeRoot { kind: TreeRoot::TRIAL, index, ..root },
                );
                *running += 1;
            }
        }
    }
    for (_, search) in searches.extract_if(.., |_, search| search.running == Some(0)) {
        for Rejection { target, tuple, tag, cause } in search.rejections {
            match search.makers.get(&(target.to, tuple_hash(&cx.plan, target.sender, &tuple))) {
                Some(culprits) => cx.fail_attempts(culprits, cause),
                None if give_up_shared(cx, target, &tuple, tag, &cause.error) => continue,
                None => cx.fail_attempts(&[tag.tree], cause),
            }
            cx.ledger.release_resting(tag.tree);
        }
    }
    cx.attribution.searches = searches;
}
