//! The ack books: for each try of a record, how many of its tuples are still open.
//!
//! One host sees every emit and ack, so a count is exact. A tree lives until its last tuple is released,
//! even after its record has failed and been replayed under a new tree; that is why a late ack can never count twice.

use std::collections::{BTreeSet, HashMap};

use polybolt_core::{Carried, ComponentId};
use slab::Slab;

use crate::caution::{Caution, Cautions};

/// The tree that a tuple belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tree(u32);

impl Tree {
    /// The tree of a tuple that nobody waits for.
    pub const UNTRACKED: Self = Self(u32::MAX);
}

/// Who waits for a tree. Only the spout knows what its two numbers mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Root {
    pub spout: ComponentId,
    pub shelf: u32,
    pub index: u32,
}

#[derive(Debug)]
enum Parent {
    Root(Root),
    /// A tuple with several anchors keeps each of their trees open.
    Join(Box<[Tree]>),
    /// The spout no longer waits.
    Gone,
}

#[derive(Debug)]
struct Node {
    open: usize,
    parent: Parent,
}

#[derive(Debug, Default)]
pub struct Ledger {
    nodes: Slab<Node>,
    /// Apart from the nodes, because it is empty unless something has crashed.
    cautions: HashMap<Tree, Cautions>,
    /// By tree; empty unless a spout has `carry`.
    origins: Vec<Option<Carried>>,
}

impl Ledger {
    /// Starts a tree with `open` tuples, at least one.
    pub fn plant(&mut self, root: Root, open: usize) -> Tree {
        self.insert(open, Parent::Root(root))
    }

    /// The tree for a tuple anchored in all of `trees`. The caller holds it once, and must release it.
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
                let mut inherited = Cautions::default();
                for more in trees.iter().filter_map(|tree| self.cautions.get(tree)) {
                    inherited.merge(more);
                }
                let joined = self.insert(1, Parent::Join(trees.into()));
                self.set_cautions(joined, inherited);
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
    pub fn release(&mut self, tree: Tree, finished: &mut Vec<Root>) {
        let Some(node) = self.node(tree) else { return };
        node.open -= 1;
        if node.open > 0 {
            return;
        }
        if !self.cautions.is_empty() {
            self.cautions.remove(&tree);
        }
        if let Some(origin) = self.origins.get_mut(tree.0 as usize) {
            *origin = None;
        }
        match self.nodes.remove(tree.0 as usize).parent {
            Parent::Root(root) => finished.push(root),
            Parent::Join(trees) => self.release_all(&trees, finished),
            Parent::Gone => {}
        }
    }

    // Joins nest no deeper than the topology.
    fn release_all(&mut self, trees: &[Tree], finished: &mut Vec<Root>) {
        for &tree in trees {
            self.release(tree, finished);
        }
    }

    /// The trees above `trees` that a spout still waits for, each once.
    pub fn rooted(&self, trees: &[Tree]) -> Vec<(Tree, Root)> {
        let mut seen = BTreeSet::new();
        let mut ahead: Vec<Tree> = trees.iter().rev().copied().collect();
        let mut found = Vec::new();
        while let Some(tree) = ahead.pop() {
            if !seen.insert(tree) {
                continue;
            }
            match self.nodes.get(tree.0 as usize).map(|node| &node.parent) {
                Some(Parent::Root(root)) => found.push((tree, *root)),
                Some(Parent::Join(parents)) => ahead.extend(parents.iter().rev()),
                Some(Parent::Gone) | None => {}
            }
        }
        found
    }

    /// The tree, and every join that keeps it open.
    pub fn family(&self, tree: Tree) -> BTreeSet<Tree> {
        let mut family = BTreeSet::from([tree]);
        loop {
            let before = family.len();
            for (index, node) in &self.nodes {
                if matches!(&node.parent, Parent::Join(trees) if trees.iter().any(|one| family.contains(one)))
                {
                    family.insert(Tree(index as u32));
                }
            }
            if family.len() == before {
                return family;
            }
        }
    }

    /// Gives the lowest [`Root::index`] above each tree, which in a batch is a rank. It is quickest for runs of one tree.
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
            Parent::Root(root) => Some(root.index),
            Parent::Join(_) => self.rooted(&[tree]).iter().map(|(_, root)| root.index).min(),
            Parent::Gone => None,
        }
    }

    /// Changes who waits for a planted tree; with `None`, nobody does.
    pub fn reroot(&mut self, tree: Tree, root: Option<Root>) {
        if let Some(node) = self.node(tree) {
            node.parent = root.map_or(Parent::Gone, Parent::Root);
        }
    }

    /// Takes back a tree that was just planted, none of whose tuples has gone anywhere.
    pub fn uproot(&mut self, tree: Tree) {
        self.nodes.remove(tree.0 as usize);
    }

    /// Whether a tree has open tuples, and nobody waits for it.
    pub fn is_abandoned(&self, tree: Tree) -> bool {
        matches!(self.nodes.get(tree.0 as usize), Some(Node { parent: Parent::Gone, .. }))
    }

    /// Gives an open tree's tuples an origin.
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

    pub fn set_cautions(&mut self, tree: Tree, cautions: Cautions) {
        if !cautions.is_empty() {
            self.cautions.insert(tree, cautions);
        }
    }

    pub fn has_cautions(&self) -> bool {
        !self.cautions.is_empty()
    }

    /// How a tuple of this tree must be delivered to `bolt`.
    pub fn caution(&self, tree: Tree, bolt: ComponentId) -> Option<Caution> {
        self.cautions.get(&tree)?.at(bolt)
    }

    /// How many trees are open.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    fn insert(&mut self, open: usize, parent: Parent) -> Tree {
        Tree(self.nodes.insert(Node { open, parent }) as u32)
    }

    fn node(&mut self, tree: Tree) -> Option<&mut Node> {
        self.nodes.get_mut(tree.0 as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn root(index: u32) -> Root {
        Root { spout: ComponentId(0), shelf: 0, index }
    }

    fn release(ledger: &mut Ledger, tree: Tree) -> Vec<Root> {
        let mut finished = Vec::new();
        ledger.release(tree, &mut finished);
        finished
    }

    #[test]
    fn a_root_finishes_with_its_last_tuple() {
        let mut ledger = Ledger::default();
        let tree = ledger.plant(root(0), 1);
        ledger.hold(tree, 2);
        assert_eq!(release(&mut ledger, tree), []);
        assert_eq!(release(&mut ledger, tree), []);
        assert_eq!(release(&mut ledger, tree), [root(0)]);
        assert_eq!(ledger.len(), 0);
    }

    #[test]
    fn a_tuple_with_several_anchors_keeps_each_open() {
        let mut ledger = Ledger::default();
        let a = ledger.plant(root(0), 1);
        let b = ledger.plant(root(1), 1);
        let joined = ledger.join(vec![a, b, a, Tree::UNTRACKED]);
        assert_eq!(release(&mut ledger, a), []);
        assert_eq!(release(&mut ledger, b), []);
        assert_eq!(ledger.rooted(&[joined, a]), [(a, root(0)), (b, root(1))]);
        assert_eq!(release(&mut ledger, joined), [root(0), root(1)]);
        assert_eq!(ledger.len(), 0);
    }

    #[test]
    fn a_join_has_the_origin_of_its_first_anchor_and_a_new_tree_has_none() {
        let mut ledger = Ledger::default();
        let a = ledger.plant(root(0), 1);
        let b = ledger.plant(root(1), 1);
        ledger.set_origin(a, Some([1].into()));
        ledger.set_origin(b, Some([2].into()));
        let joined = ledger.join(vec![b, a]);
        assert_eq!(ledger.origin(joined), Some(&[2].into()));
        for tree in [a, b, joined] {
            release(&mut ledger, tree);
        }
        let reused = ledger.plant(root(2), 1);
        assert_eq!(ledger.origin(reused), None);
    }

    #[test]
    fn a_late_ack_of_an_abandoned_tree_finishes_nothing() {
        let mut ledger = Ledger::default();
        let first = ledger.plant(root(0), 1);
        ledger.reroot(first, None);
        let replay = ledger.plant(root(0), 1);
        assert_eq!(release(&mut ledger, first), []);
        assert_eq!(release(&mut ledger, replay), [root(0)]);
    }
}
