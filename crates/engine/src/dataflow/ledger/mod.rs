//! The ack ledger: for each attempt of a record, how many tuples of its tree are still open.
//!
//! One host sees every emit and ack, so a count is exact. A tree lives until its last tuple is
//! released, even if its attempt is void and the record has been replayed under a new tree. So a
//! late ack never counts toward the replay.

mod tree;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use polybolt_core::{Carried, ComponentId, notes};
use slab::Slab;

pub use self::tree::{Copies, Outcome, Tree, TreeRoot};
use super::{BatchId, BisectHint, BisectHints, Place, Stamp};

#[derive(Debug)]
struct Node {
    open: Copies,
    root: Option<TreeRoot>,
    batch: BatchId,
    /// In a batch, the serial number of the attempt. Otherwise the record's place, or 0.
    number: u64,
    is_void: bool,
    is_join: bool,
    is_trial: bool,
    /// It outlives its last tuple, until its batch is unpinned.
    is_pinned: bool,
}

/// A tuple with several anchors keeps each of their trees open.
#[derive(Debug)]
pub struct Join {
    pub parents: Box<[Tree]>,
    pub bolt: ComponentId,
    /// One of its anchors was void before it was emitted.
    pub was_born_void: bool,
}

#[derive(Debug, Default)]
pub struct Ledger {
    nodes: Slab<Node>,
    joins: BTreeMap<Tree, Join>,
    /// In a batch, records that share a tuple stand or fall together. So their trees are kept.
    pinned: BTreeMap<BatchId, Vec<Tree>>,
    /// Kept apart from the nodes, because it is empty unless a failure has left suspects.
    hints: HashMap<Tree, BisectHints>,
    /// By tree; empty unless a spout has `carry`.
    origins: Vec<Option<Carried>>,
    /// By tree, if the plan has state in the host.
    stamps: Option<Vec<Stamp>>,
    last_attempt: u64,
    /// How many trees are void, and whether a join may have lost an anchor since the last look.
    voids: usize,
    may_be_broken: bool,
    trials: usize,
    /// The roots whose trees have finished, until their owners are told.
    pub finished: Vec<Outcome>,
    /// The places of the records that have left every bolt, until the sequencer is told.
    pub settled: Vec<Place>,
}

impl Ledger {
    pub fn new(keeps_stamps: bool) -> Self {
        Self { stamps: keeps_stamps.then(Vec::new), ..Self::default() }
    }

    /// Registers a tree with one running tuple, which the caller releases after it has routed the
    /// others.
    #[inline]
    pub fn register(&mut self, root: TreeRoot, batch: BatchId, place: Place) -> Tree {
        let number = if batch.is_some() { self.next_attempt() } else { place };
        self.insert(Some(root), batch, number)
    }

    /// A serial number above that of every attempt so far.
    #[inline]
    pub fn next_attempt(&mut self) -> u64 {
        self.last_attempt += 1;
        self.last_attempt
    }

    /// The tree for a tuple that `bolt` anchored in all of `trees`, with one running tuple for the
    /// caller to release. `has_lost_anchor` says that another anchor has failed already.
    pub fn join(&mut self, mut trees: Vec<Tree>, bolt: ComponentId, has_lost_anchor: bool) -> Tree {
        trees.retain(|&tree| tree != Tree::UNTRACKED);
        let Some(&first) = trees.first() else { return Tree::UNTRACKED };
        trees.sort_unstable();
        trees.dedup();
        let Node { batch, number, .. } = self.nodes[first.0 as usize];
        if trees.len() == 1 && !(has_lost_anchor && batch.is_some()) {
            self.hold(first, Copies::RUNNING);
            return first;
        }
        let was_born_void = has_lost_anchor || trees.iter().any(|&tree| self.is_void(tree));
        let is_one_attempt = trees.iter().all(|&tree| self.attempt(tree) == number);
        let number = if is_one_attempt && !was_born_void { number } else { self.next_attempt() };
        let mut inherited = BisectHints::default();
        for more in trees.iter().filter_map(|tree| self.hints.get(tree)) {
            inherited.merge(more);
        }
        // What several records have made is no one record key's row of a table.
        let stamp = trees.iter().filter_map(|&tree| self.stamp(tree)).reduce(|one, other| {
            let later = if one.time > other.time { one } else { other };
            if one.record_key() == other.record_key() { later } else { later.without_key() }
        });
        let joined = self.insert_join(Join { parents: trees.into(), bolt, was_born_void }, number);
        self.set_stamp(joined, stamp);
        self.add_hints(joined, &inherited);
        // One record's notes might match an equal value of another.
        self.set_origin(joined, self.origin(first).and_then(notes::removed_from));
        if batch.is_some() {
            self.may_be_broken |= was_born_void;
            for &tree in self.joins[&joined].parents.iter().chain([&joined]) {
                if !std::mem::replace(&mut self.nodes[tree.0 as usize].is_pinned, true) {
                    self.pinned.entry(batch).or_default().push(tree);
                }
            }
        }
        joined
    }

    /// A tree of one running tuple that belongs to `parent`, and has an origin and a stamp of its own.
    pub fn branch(
        &mut self,
        parent: Tree,
        bolt: ComponentId,
        origin: Option<Carried>,
        stamp: Option<Stamp>,
    ) -> Tree {
        let join = Join { parents: [parent].into(), bolt, was_born_void: false };
        let branch = self.insert_join(join, self.attempt(parent));
        self.set_origin(branch, origin);
        self.set_stamp(branch, stamp);
        branch
    }

    /// Adds open tuples to a tree that has a running one.
    #[inline]
    pub fn hold(&mut self, tree: Tree, copies: Copies) {
        if let Some(node) = self.nodes.get_mut(tree.0 as usize) {
            node.open.running += copies.running;
            node.open.resting += copies.resting;
        }
    }

    /// Closes one running tuple.
    #[inline]
    pub fn release(&mut self, tree: Tree) {
        let Some(node) = self.nodes.get_mut(tree.0 as usize) else { return };
        node.open.running -= 1;
        if node.open.running > 0 {
            return;
        }
        let rests = node.open.resting > 0;
        if node.is_join {
            self.release_parents(tree, rests);
        } else if !node.batch.is_some() && node.number > 0 && !node.is_void {
            self.settled.push(node.number);
        }
        if !rests {
            self.finish(tree);
        }
    }

    /// Closes one resting tuple.
    #[inline]
    pub fn release_resting(&mut self, tree: Tree) {
        let Some(node) = self.nodes.get_mut(tree.0 as usize) else { return };
        node.open.resting -= 1;
        if node.open == Copies::default() {
            if node.is_join {
                self.release_resting_parents(tree);
            }
            self.finish(tree);
        }
    }

    /// Frees the trees that were kept for this batch.
    pub fn unpin(&mut self, batch: BatchId) {
        for tree in self.pinned.remove(&batch).unwrap_or_default() {
            let node = &mut self.nodes[tree.0 as usize];
            node.is_pinned = false;
            if node.open == Copies::default() {
                self.free(tree);
            }
        }
    }

    /// Makes an attempt void, and returns who waited for it. Nobody does from now on.
    pub fn void(&mut self, tree: Tree) -> Option<Outcome> {
        let node = self.nodes.get_mut(tree.0 as usize)?;
        self.voids += usize::from(!std::mem::replace(&mut node.is_void, true));
        self.may_be_broken |= node.is_pinned;
        Some(Outcome { root: node.root.take()?, batch: node.batch, is_shared: node.is_pinned })
    }

    /// Marks a new tree, so that no sink is given its tuples.
    pub fn mark_trial(&mut self, tree: Tree) {
        self.nodes[tree.0 as usize].is_trial = true;
        self.trials += 1;
    }

    pub fn has_trials(&self) -> bool {
        self.trials > 0
    }

    pub fn is_trial(&self, tree: Tree) -> bool {
        self.nodes.get(tree.0 as usize).is_some_and(|node| node.is_trial)
    }

    /// Whether a bolt has joined a trial with a record that counts.
    pub fn mixes_trials(&self, tree: Tree) -> bool {
        let has_trial = |&parent: &Tree| self.is_trial(parent) || self.mixes_trials(parent);
        self.has_trials()
            && !self.is_trial(tree)
            && self.joins.get(&tree).is_some_and(|join| join.parents.iter().any(has_trial))
    }

    pub fn root(&self, tree: Tree) -> Option<TreeRoot> {
        self.nodes.get(tree.0 as usize)?.root
    }

    pub fn has_voids(&self) -> bool {
        self.voids > 0
    }

    /// Whether the tree's tuples are of no use. One with several anchors is of no use to a batch if
    /// any anchor is void. Outside batches it may be a repeat, so it counts while any anchor does.
    #[inline]
    pub fn is_void(&self, tree: Tree) -> bool {
        let Some(node) = self.nodes.get(tree.0 as usize) else { return false };
        node.is_void || node.is_join && self.has_void_parents(tree, node.batch)
    }

    /// [`is_void`](Self::is_void), remembering its last answer, as neighbours often share a tree.
    pub fn void_test(&self) -> impl FnMut(Tree) -> bool {
        let mut last = (Tree::UNTRACKED, false);
        move |tree| {
            if last.0 != tree {
                last = (tree, self.is_void(tree));
            }
            last.1
        }
    }

    /// The serial number of the attempt that made a batch's tuple.
    #[inline]
    pub fn attempt(&self, tree: Tree) -> u64 {
        self.nodes.get(tree.0 as usize).map_or(0, |node| node.number)
    }

    pub fn batch(&self, tree: Tree) -> BatchId {
        self.nodes.get(tree.0 as usize).map_or(BatchId::NONE, |node| node.batch)
    }

    #[inline]
    pub fn is_join(&self, tree: Tree) -> bool {
        self.nodes.get(tree.0 as usize).is_some_and(|node| node.is_join)
    }

    /// The joins in batches that have a void anchor, and have not been made void yet.
    pub fn broken_joins(&mut self) -> Vec<Tree> {
        if !std::mem::take(&mut self.may_be_broken) {
            return Vec::new();
        }
        let is_broken = |&tree: &Tree| {
            let node = &self.nodes[tree.0 as usize];
            (node.is_pinned && !node.is_void && self.is_void(tree)).then_some(tree)
        };
        self.joins.keys().filter_map(is_broken).collect()
    }

    /// The trees above `trees` that someone waits for, and the joins on the way; each once.
    pub fn ancestry(&self, trees: &[Tree]) -> (Vec<(Tree, TreeRoot)>, Vec<&Join>) {
        let mut seen = BTreeSet::new();
        let mut ahead: Vec<Tree> = trees.iter().rev().copied().collect();
        let (mut roots, mut joins) = (Vec::new(), Vec::new());
        while let Some(tree) = ahead.pop() {
            let Some(node) = self.nodes.get(tree.0 as usize).filter(|_| seen.insert(tree)) else {
                continue;
            };
            roots.extend(node.root.map(|root| (tree, root)));
            if node.is_join {
                let join = &self.joins[&tree];
                ahead.extend(join.parents.iter().rev());
                joins.push(join);
            }
        }
        (roots, joins)
    }

    /// The places of the attempts above a tree that is in no batch, but for void ones.
    pub fn places(&self, tree: Tree) -> impl Iterator<Item = Place> {
        let roots = self.ancestry(&[tree]).0.into_iter().map(|(tree, _)| tree);
        roots.filter(|&tree| !self.is_void(tree)).map(|tree| self.attempt(tree))
    }

    /// The tree, and every join that keeps it open.
    pub fn with_joins(&self, tree: Tree) -> BTreeSet<Tree> {
        let mut found = BTreeSet::from([tree]);
        loop {
            let before = found.len();
            for (&joined, join) in &self.joins {
                if join.parents.iter().any(|parent| found.contains(parent)) {
                    found.insert(joined);
                }
            }
            if found.len() == before {
                return found;
            }
        }
    }

    /// Changes who waits for a registered tree.
    pub fn reroot(&mut self, tree: Tree, root: TreeRoot) {
        if let Some(node) = self.nodes.get_mut(tree.0 as usize) {
            node.root = Some(root);
        }
    }

    /// Whether a tree has open tuples, and nobody waits for it.
    pub fn is_orphaned(&self, tree: Tree) -> bool {
        self.nodes.get(tree.0 as usize).is_some_and(|node| {
            node.is_void && !node.is_join && node.root.is_none() && node.open != Copies::default()
        })
    }

    /// Sets what `carry` sends with an open tree's tuples.
    pub fn set_origin(&mut self, tree: Tree, origin: Option<Carried>) {
        if origin.is_some() {
            self.origins.resize(self.origins.len().max(tree.0 as usize + 1), None);
            self.origins[tree.0 as usize] = origin;
        }
    }

    /// Sets the event time of an open tree's tuples, if the plan has a use for it.
    #[inline]
    pub fn set_stamp(&mut self, tree: Tree, stamp: Option<Stamp>) {
        if let (Some(stamps), Some(stamp)) = (&mut self.stamps, stamp) {
            stamps.resize(stamps.len().max(tree.0 as usize + 1), stamp);
            stamps[tree.0 as usize] = stamp;
        }
    }

    #[inline]
    pub fn stamp(&self, tree: Tree) -> Option<Stamp> {
        self.stamps.as_ref()?.get(tree.0 as usize).copied()
    }

    /// Takes the root from a tree, so that its end is told to nobody.
    #[inline]
    pub fn disown(&mut self, tree: Tree) -> Option<TreeRoot> {
        self.nodes.get_mut(tree.0 as usize)?.root.take()
    }

    pub fn has_origins(&self) -> bool {
        !self.origins.is_empty()
    }

    #[inline]
    pub fn origin(&self, tree: Tree) -> Option<&Carried> {
        self.origins.get(tree.0 as usize)?.as_ref()
    }

    pub fn add_hints(&mut self, tree: Tree, hints: &BisectHints) {
        if !hints.is_empty() {
            self.hints.entry(tree).or_default().merge(hints);
        }
    }

    pub fn has_hints(&self) -> bool {
        !self.hints.is_empty()
    }

    /// How a tuple of this tree must be delivered to `bolt`.
    pub fn hint(&self, tree: Tree, bolt: ComponentId) -> Option<BisectHint> {
        self.hints.get(&tree)?.at(bolt)
    }

    /// How many trees are kept.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    fn insert(&mut self, root: Option<TreeRoot>, batch: BatchId, number: u64) -> Tree {
        let (open, is_join) = (Copies::RUNNING, root.is_none());
        let node = Node {
            open,
            root,
            batch,
            number,
            is_void: false,
            is_join,
            is_trial: false,
            is_pinned: false,
        };
        Tree(self.nodes.insert(node) as u32)
    }

    fn insert_join(&mut self, join: Join, number: u64) -> Tree {
        for &parent in &join.parents {
            self.hold(parent, Copies::RUNNING);
        }
        let joined = self.insert(None, self.batch(join.parents[0]), number);
        if join.parents.iter().all(|&parent| self.is_trial(parent)) {
            self.mark_trial(joined);
        }
        self.joins.insert(joined, join);
        joined
    }

    fn has_void_parents(&self, tree: Tree, batch: BatchId) -> bool {
        let join = &self.joins[&tree];
        let mut voids = join.parents.iter().map(|&parent| self.is_void(parent));
        if batch.is_some() { join.was_born_void || voids.any(|it| it) } else { voids.all(|it| it) }
    }

    // The recursion is bounded: joins nest no deeper than the topology.
    fn release_parents(&mut self, tree: Tree, rests: bool) {
        for parent in self.joins[&tree].parents.clone() {
            if rests {
                self.hold(parent, Copies::RESTING);
            }
            self.release(parent);
        }
    }

    fn release_resting_parents(&mut self, tree: Tree) {
        for parent in self.joins[&tree].parents.clone() {
            self.release_resting(parent);
        }
    }

    #[inline]
    fn finish(&mut self, tree: Tree) {
        let node = &mut self.nodes[tree.0 as usize];
        let is_shared = node.is_pinned;
        if let Some(root) = node.root {
            self.finished.push(Outcome { root, batch: node.batch, is_shared });
        }
        if !is_shared {
            self.free(tree);
        } else if node.is_void {
            node.root = None;
        }
    }

    #[inline]
    fn free(&mut self, tree: Tree) {
        let node = self.nodes.remove(tree.0 as usize);
        self.voids -= usize::from(node.is_void);
        self.trials -= usize::from(node.is_trial);
        if node.is_join {
            self.joins.remove(&tree);
        }
        if !self.hints.is_empty() {
            self.hints.remove(&tree);
        }
        if let Some(origin) = self.origins.get_mut(tree.0 as usize) {
            *origin = None;
        }
    }
}

#[cfg(test)]
mod tests;
