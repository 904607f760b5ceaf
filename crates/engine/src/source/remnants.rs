//! What is left of a try that has failed or was withdrawn: its other tuples, which still run through the topology.
//!
//! They finish nothing. But one may yet ask for a later retry, and one may yet write, so its record's key stays taken.

use polybolt_core::{Origin, RecordKey};

use super::stragglers::State;
use super::{REMNANTS, Source};
use crate::context::Context;
use crate::failure::{Blame, Verdict};
use crate::ledger::{Root, Tree};

#[derive(Debug)]
pub struct Remnant {
    pub tree: Tree,
    pub key: Option<RecordKey>,
    /// The straggler that waits for the next try. The origin tells it from one that has its number later.
    pub record: Option<(usize, Origin)>,
}

impl Source {
    /// Follows a tree that was cut from its record, if any of it is left.
    pub(super) fn follow(&mut self, cx: &mut Context, remnant: Remnant) {
        if cx.ledger.is_abandoned(remnant.tree) {
            if let Some(key) = remnant.key {
                self.lines.hold(key);
            }
            let tree = remnant.tree;
            let index = self.remnants.insert(remnant) as u32;
            cx.ledger.reroot(tree, Some(Root { spout: self.id, shelf: REMNANTS, index }));
        }
    }

    pub(super) fn remnant_finished(&mut self, root: Root) {
        let remnant = self.remnants.remove(root.index as usize);
        if let Some(key) = remnant.key {
            self.lines.release(key);
        }
    }

    pub(super) fn remnant_failed(&mut self, cx: &mut Context, blame: &Blame, root: Root) {
        let Remnant { tree, record, .. } = self.remnants[root.index as usize];
        if let (Verdict::Later(wait), Some((number, origin))) = (blame.verdict, record)
            && let Some(record) = self.stragglers.find(number, origin)
            && matches!(record.state, State::Waiting(until, _) if until < cx.now + wait)
        {
            self.stragglers.park(number, cx.now + wait);
        }
        if cx.ledger.is_abandoned(tree) {
            cx.ledger.reroot(tree, Some(root));
        } else {
            self.remnant_finished(root);
        }
    }
}
