//! Passing on what a keyed bolt's task says of its turns.

use polybolt_core::TupleId;
use polybolt_core::value::{self, Head, Tuples};

use super::task::BoltTask;
use crate::context::Context;
use crate::dataflow::{Tree, TreeRoot};
use crate::state::{Answer, Answers};

impl BoltTask {
    /// Finishes the turns that have these results, and returns whether there was any.
    pub(super) fn take_results(&mut self, cx: &mut Context, results: Tuples) -> bool {
        let mut indexes = Vec::with_capacity(results.len());
        for id in results.iter().map(id_of) {
            let mut index = None;
            if cx.plan.component(self.child.component).state.is_some() {
                self.answer(cx, id..id.saturating_add(1), "gave a result for", |cx, tree| {
                    index = cx.ledger.disown(tree).and_then(index_of);
                    cx.ledger.release(tree);
                });
            }
            indexes.push(index);
        }
        let Some(last) =
            results.iter().zip(&indexes).filter(|it| it.1.is_some()).map(|it| id_of(it.0)).max()
        else {
            return false;
        };
        self.work.answers.note_acked(last + 1);
        self.child.succeeded();
        cx.health.note_success(self.child.task);
        self.pass_on(cx, Answer::Results(results, indexes));
        true
    }

    pub(super) fn take_fetch(&mut self, cx: &mut Context, request: Vec<u8>) {
        let id = id_of(&request);
        self.note_mentioned(cx, id);
        let tree = self.work.in_flight.tag(id).map_or(Tree::UNTRACKED, |tag| tag.tree);
        let index = cx.ledger.root(tree).and_then(index_of);
        self.pass_on(cx, Answer::Fetch(request, index));
    }

    fn pass_on(&self, cx: &mut Context, answer: Answer) {
        let (bolt, task, batch) = (self.child.component, self.child.address(), self.work.batch);
        cx.answers.push(Answers { bolt, task, batch, answer });
    }
}

/// The id that a result or a fetch begins with. With none, it is one that no turn has.
#[inline]
fn id_of(list: &[u8]) -> TupleId {
    match Head::read(&mut value::fields(list).next().unwrap_or_default()) {
        Ok(Head::Uint(id)) => id.min(TupleId::MAX - 1),
        _ => TupleId::MAX - 1,
    }
}

fn index_of(root: TreeRoot) -> Option<u32> {
    (root.kind == TreeRoot::TURN).then_some(root.index)
}
