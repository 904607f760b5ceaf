//! Who is to blame when records share a tuple.

use polybolt_core::ComponentId;
use polybolt_core::plan::{Kind, Plan};

use super::ledger::Join;
use super::{BisectHint, BisectHints, Ledger, Tree, TreeRoot};
use crate::failure::{FailureCause, FailureKind};

pub const SHARED_WITH_FAILED: &str = "it shares a tuple with a record that failed";

/// Makes suspects of the records behind a failed tuple, if they are several and can still be parted.
pub fn blame(plan: &Plan, ledger: &Ledger, trees: &[Tree], cause: &mut FailureCause) {
    if !matches!(cause.kind, FailureKind::Charge | FailureKind::Reject)
        || !trees.iter().any(|&tree| ledger.is_join(tree))
    {
        return;
    }
    let (mut roots, joins) = ledger.ancestry(trees);
    roots.retain(|(_, root)| root.kind != TreeRoot::ORPHAN);
    // If another of its records has failed already, that one may be the culprit.
    let has_void = joins.iter().flat_map(|join| &join.parents).any(|&tree| ledger.is_void(tree));
    if (roots.len() > 1 || has_void) && !were_parted(plan, ledger, &roots, &joins) {
        cause.kind = FailureKind::Suspect;
        cause.hints = parting(plan, &joins);
    }
}

/// For a batch's tuple that has lost an anchor: the records that must be retried with that anchor,
/// and why.
pub fn spread(plan: &Plan, ledger: &Ledger, joined: Tree) -> Option<(Vec<Tree>, FailureCause)> {
    let (mut roots, joins) = ledger.ancestry(&[joined]);
    roots.retain(|(_, root)| root.kind != TreeRoot::ORPHAN);
    let own = joins.first().filter(|_| !roots.is_empty())?;
    // A bolt that keeps joining new tuples with void ones must not do so for ever.
    let is_stuck = own.was_born_void && were_parted(plan, ledger, &roots, &joins);
    let kind = if is_stuck { FailureKind::Charge } else { FailureKind::Bystander };
    let error = SHARED_WITH_FAILED.to_owned();
    let cause = FailureCause::new(own.bolt, plan.component(own.bolt).first_task, error, kind);
    let trees = roots.iter().map(|&(tree, _)| tree).collect();
    Some((trees, FailureCause { hints: parting(plan, &joins), ..cause }))
}

/// How to deliver a record so that these bolts join it with no other, unless they must.
pub fn apart(plan: &Plan, bolts: impl Iterator<Item = ComponentId>) -> BisectHints {
    let mut hints = BisectHints::default();
    bolts.for_each(|bolt| hints.tighten(bolt, BisectHint::after_sharing(1, has_ticks(plan, bolt))));
    hints
}

/// Whether the bolts joined these records although they were given one at a time.
fn were_parted(plan: &Plan, ledger: &Ledger, roots: &[(Tree, TreeRoot)], joins: &[&Join]) -> bool {
    joins.iter().all(|join| {
        let is_alone =
            |hint: BisectHint| hint.group == 1 && hint.until_acked >= has_ticks(plan, join.bolt);
        roots.iter().all(|&(tree, _)| ledger.hint(tree, join.bolt).is_some_and(is_alone))
    })
}

pub fn has_ticks(plan: &Plan, bolt: ComponentId) -> bool {
    matches!(&plan.component(bolt).kind, Kind::Bolt(bolt) if bolt.tick.is_some())
}

/// How to deliver the records, so that fewer of them share a tuple.
fn parting(plan: &Plan, joins: &[&Join]) -> BisectHints {
    let mut hints = BisectHints::default();
    for join in joins {
        hints.tighten(
            join.bolt,
            BisectHint::after_sharing(join.parents.len(), has_ticks(plan, join.bolt)),
        );
    }
    hints
}
