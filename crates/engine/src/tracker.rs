//! The ack tracker: for each attempt of a record, how many tuples of its tree are still open.
//!
//! One host sees every emit and ack, so a count is exact. A tree lives until its last tuple is
//! released, even if its record has failed and been replayed under a new tree. So a late ack never
//! counts toward the replay.

use std::collections::{BTreeSet, HashMap};

use polybolt_core::{Carried, ComponentId};
use slab::Slab;

use crate::bisect::{BisectHint, BisectHints};

/// The tree that a tuple belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tree(u32);

impl Tree {
    /// The tree of a tuple that nobody waits for.
    pub const UNTRACKED: Self = Self(u32::MAX);
}

/// The spout that waits for a tree, and how that spout finds the record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TreeRoot {
    pub spout: ComponentId,
    /// Where the spout keeps the record: a page, `DETACHED` or `ORPHANS` for a source, a lane for a
    /// process, a txid for a batch.
    pub kind: u32,
    /// The record's position there.
    pub index: u32,
}

#[derive(Debug)]
enum Parent {
    TreeRoot(TreeRoot),
    /// A tuple with several anchors keeps each of their trees open.
    Join(Box<[Tree]>),
    /// The spout no longer waits.
    Gone,
}

#[derive(Debug)]
struct TreeNode {
    open: usize,
    parent: Parent,
}

#[derive(Debug, Default)]
pub struct AckTracker {
    nodes: Slab<TreeNode>,
    /// Kept apart from the nodes, because it is empty unless a crash or a batch has left suspects.
    hints: HashMap<Tree, BisectHints>,
    /// By tree; empty unless a spout has `carry`.
    origins: Vec<Option<Carried>>,
}

impl AckTracker {
    /// Registers a tree with `open` tuples, at least one.
    pub fn register(&mut self, root: TreeRoot, open: usize) -> Tree {
        self.insert(open, Parent::TreeRoot(root))
    }

    /// The tree for a tuple anchored in all of `trees`. The caller holds it once, and must release
    /// it.
    pub fn join(&mut self, mut trees: Vec<Tree>) -> Tree {
        trees.retain(|&tree| tree != Tree::UNTRACKED);
        let first = trees.first().copied();
        trees.sort_unstable();
        trees.dedup();
        for &tree in &trees {
            self.hold(tree, 1);
        }
        match trees[..] {
            [] => Tree::UNTRACKED,
            [only] => only,
            _ => {
                let mut inherited = BisectHints::default();
                for more in trees.iter().filter_map(|tree| self.hints.get(tree)) {
                    inherited.merge(more);
                }
                let joined = self.insert(1, Parent::Join(trees.into()));
                self.set_hints(joined, inherited);
                self.set_origin(joined, first.and_then(|first| self.origin(first)).cloned());
                joined
            }
        }
    }

    /// Adds open tuples to a tree.
    pub fn hold(&mut self, tree: Tree, tuples: usize) {
        if let Some(node) = self.node(tree) {
            node.open += tuples;
        }
    }

    /// Closes one tuple, and adds the roots that this finishes to `finished`.
    #[inline]
    pub fn release(&mut self, tree: Tree, finished: &mut Vec<TreeRoot>) {
        let Some(node) = self.node(tree) else { return };
        node.open -= 1;
        if node.open > 0 {
            return;
        }
        if !self.hints.is_empty() {
            self.hints.remove(&tree);
        }
        if let Some(origin) = self.origins.get_mut(tree.0 as usize) {
            *origin = None;
        }
        match self.nodes.remove(tree.0 as usize).parent {
            Parent::TreeRoot(root) => finished.push(root),
            Parent::Join(trees) => self.release_all(&trees, finished),
            Parent::Gone => {}
        }
    }

    // The recursion is bounded: joins nest no deeper than the topology.
    fn release_all(&mut self, trees: &[Tree], finished: &mut Vec<TreeRoot>) {
        for &tree in trees {
            self.release(tree, finished);
        }
    }

    /// The trees above `trees` that a spout still waits for, each once.
    pub fn live_roots(&self, trees: &[Tree]) -> Vec<(Tree, TreeRoot)> {
        let mut seen = BTreeSet::new();
        let mut ahead: Vec<Tree> = trees.iter().rev().copied().collect();
        let mut found = Vec::new();
        while let Some(tree) = ahead.pop() {
            if !seen.insert(tree) {
                continue;
            }
            match self.nodes.get(tree.0 as usize).map(|node| &node.parent) {
                Some(Parent::TreeRoot(root)) => found.push((tree, *root)),
                Some(Parent::Join(parents)) => ahead.extend(parents.iter().rev()),
                Some(Parent::Gone) | None => {}
            }
        }
        found
    }

    /// The tree, and every join that keeps it open.
    pub fn with_joins(&self, tree: Tree) -> BTreeSet<Tree> {
        let mut found = BTreeSet::from([tree]);
        loop {
            let before = found.len();
            for (index, node) in &self.nodes {
                if matches!(&node.parent, Parent::Join(trees) if trees.iter().any(|one| found.contains(one)))
                {
                    found.insert(Tree(index as u32));
                }
            }
            if found.len() == before {
                return found;
            }
        }
    }

    /// Returns a function from a tree to the lowest [`TreeRoot::index`] above it, which in a batch
    /// is a rank. The function caches its last answer.
    pub fn ranks(&self) -> impl FnMut(Tree) -> Option<u32> {
        let mut last = (Tree::UNTRACKED, None);
        move |tree| {
            if last.0 != tree {
                last = (tree, self.rank(tree));
            }
            last.1
        }
    }

    fn rank(&self, tree: Tree) -> Option<u32> {
        match &self.nodes.get(tree.0 as usize)?.parent {
            Parent::TreeRoot(root) => Some(root.index),
            Parent::Join(_) => self.live_roots(&[tree]).iter().map(|(_, root)| root.index).min(),
            Parent::Gone => None,
        }
    }

    /// Changes who waits for a registered tree. With `None`, the tree is orphaned.
    pub fn reroot(&mut self, tree: Tree, root: Option<TreeRoot>) {
        if let Some(node) = self.node(tree) {
            node.parent = root.map_or(Parent::Gone, Parent::TreeRoot);
        }
    }

    /// Cancels a tree that was just registered. None of its tuples may have been queued.
    pub fn cancel(&mut self, tree: Tree) {
        self.nodes.remove(tree.0 as usize);
    }

    /// Whether a tree has open tuples, and nobody waits for it.
    pub fn is_orphaned(&self, tree: Tree) -> bool {
        matches!(self.nodes.get(tree.0 as usize), Some(TreeNode { parent: Parent::Gone, .. }))
    }

    /// Sets what `carry` sends with an open tree's tuples.
    pub fn set_origin(&mut self, tree: Tree, origin: Option<Carried>) {
        if origin.is_some() {
            self.origins.resize(self.origins.len().max(tree.0 as usize + 1), None);
            self.origins[tree.0 as usize] = origin;
        }
    }

    pub fn has_origins(&self) -> bool {
        !self.origins.is_empty()
    }

    pub fn origin(&self, tree: Tree) -> Option<&Carried> {
        self.origins.get(tree.0 as usize)?.as_ref()
    }

    pub fn set_hints(&mut self, tree: Tree, hints: BisectHints) {
        if !hints.is_empty() {
            self.hints.insert(tree, hints);
        }
    }

    pub fn has_hints(&self) -> bool {
        !self.hints.is_empty()
    }

    /// How a tuple of this tree must be delivered to `bolt`.
    pub fn hint(&self, tree: Tree, bolt: ComponentId) -> Option<BisectHint> {
        self.hints.get(&tree)?.at(bolt)
    }

    /// How many trees are open.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    fn insert(&mut self, open: usize, parent: Parent) -> Tree {
        Tree(self.nodes.insert(TreeNode { open, parent }) as u32)
    }

    fn node(&mut self, tree: Tree) -> Option<&mut TreeNode> {
        self.nodes.get_mut(tree.0 as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn root(index: u32) -> TreeRoot {
        TreeRoot { spout: ComponentId(0), kind: 0, index }
    }

    fn release(tracker: &mut AckTracker, tree: Tree) -> Vec<TreeRoot> {
        let mut finished = Vec::new();
        tracker.release(tree, &mut finished);
        finished
    }

    #[test]
    fn a_root_finishes_with_its_last_tuple() {
        let mut tracker = AckTracker::default();
        let tree = tracker.register(root(0), 1);
        tracker.hold(tree, 2);
        assert_eq!(release(&mut tracker, tree), []);
        assert_eq!(release(&mut tracker, tree), []);
        assert_eq!(release(&mut tracker, tree), [root(0)]);
        assert_eq!(tracker.len(), 0);
    }

    #[test]
    fn a_tuple_with_several_anchors_keeps_each_open() {
        let mut tracker = AckTracker::default();
        let a = tracker.register(root(0), 1);
        let b = tracker.register(root(1), 1);
        let joined = tracker.join(vec![a, b, a, Tree::UNTRACKED]);
        assert_eq!(release(&mut tracker, a), []);
        assert_eq!(release(&mut tracker, b), []);
        assert_eq!(tracker.live_roots(&[joined, a]), [(a, root(0)), (b, root(1))]);
        assert_eq!(release(&mut tracker, joined), [root(0), root(1)]);
        assert_eq!(tracker.len(), 0);
    }

    #[test]
    fn a_join_has_the_origin_of_its_first_anchor_and_a_new_tree_has_none() {
        let mut tracker = AckTracker::default();
        let a = tracker.register(root(0), 1);
        let b = tracker.register(root(1), 1);
        tracker.set_origin(a, Some([1].into()));
        tracker.set_origin(b, Some([2].into()));
        let joined = tracker.join(vec![b, a]);
        assert_eq!(tracker.origin(joined), Some(&[2].into()));
        for tree in [a, b, joined] {
            release(&mut tracker, tree);
        }
        let reused = tracker.register(root(2), 1);
        assert_eq!(tracker.origin(reused), None);
    }

    #[test]
    fn a_late_ack_of_an_abandoned_tree_finishes_nothing() {
        let mut tracker = AckTracker::default();
        let first = tracker.register(root(0), 1);
        tracker.reroot(first, None);
        let replay = tracker.register(root(0), 1);
        assert_eq!(release(&mut tracker, first), []);
        assert_eq!(release(&mut tracker, replay), [root(0)]);
    }
}
