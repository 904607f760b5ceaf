//! How a plan runs on many hosts. Under `cluster`, hops cut it into stages.

use std::collections::BTreeSet;

use super::{Grouping, Input, Kind, Plan};
use crate::ComponentId;

/// Writes the keyed inputs of one component to its repartition topic. They are this component's inputs too.
#[derive(Debug, Clone)]
pub struct Hop {
    /// The bolt or sink that they are for.
    pub to: ComponentId,
    /// The source that reads them back.
    pub reader: ComponentId,
    /// The name of the topic.
    pub topic: String,
    /// How many records may wait in it.
    pub max_lag: u64,
}

/// How far an input's grouping holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Scope {
    /// Over all the input, so on one host unless there is a `cluster`.
    #[default]
    Topology,
    /// Within each host.
    Host,
    /// Over all hosts, through a repartition topic.
    Hop,
}

impl Plan {
    /// Whether two hosts that shared the input would split a key, so that one must stand by.
    pub fn needs_one_host(&self) -> bool {
        let mut inputs = self.components.iter().flat_map(|component| &component.inputs);
        self.exactly_once.is_none() && !self.clustered && inputs.any(Input::spans_hosts)
    }

    /// Each hop, with its own id.
    pub fn hops(&self) -> impl Iterator<Item = (ComponentId, &Hop)> {
        // Callers ask for each component, so a plan with no hops is not searched.
        let components = self.iter().take_while(|_| self.clustered);
        components.filter_map(|(id, component)| match &component.kind {
            Kind::Hop(hop) => Some((id, hop)),
            _ => None,
        })
    }

    /// Whether the host has added the component, so that it is none of a child's business.
    pub fn is_internal(&self, id: ComponentId) -> bool {
        matches!(self.component(id).kind, Kind::DeadLetters(_) | Kind::Hop(_))
            || self.hops().any(|(_, hop)| hop.reader == id)
    }

    /// What feeds an input of `to` on this host.
    pub fn feeder(&self, to: ComponentId, input: &Input) -> ComponentId {
        let hop = self.hops().find(|(_, hop)| input.scope == Scope::Hop && hop.to == to);
        hop.map_or(input.from, |(_, hop)| hop.reader)
    }

    /// The component and all that feed it on this host, however indirectly.
    pub fn stage_above(&self, id: ComponentId) -> BTreeSet<ComponentId> {
        reach([id], |to| self.component(to).inputs.iter().map(|it| self.feeder(to, it)).collect())
    }

    /// These components and all that feed them on any host, however indirectly.
    pub fn upstream_of(&self, ids: impl IntoIterator<Item = ComponentId>) -> BTreeSet<ComponentId> {
        reach(ids, |id| self.component(id).inputs.iter().map(|input| input.from).collect())
    }
}

impl Input {
    /// Whether its grouping has to hold over all hosts.
    pub fn spans_hosts(&self) -> bool {
        self.scope == Scope::Topology && self.grouping != Grouping::Shuffle
    }
}

/// These components, and all that `next` leads to from them.
fn reach(
    first: impl IntoIterator<Item = ComponentId>,
    next: impl Fn(ComponentId) -> Vec<ComponentId>,
) -> BTreeSet<ComponentId> {
    let (mut found, mut ahead) = (BTreeSet::new(), Vec::from_iter(first));
    while let Some(id) = ahead.pop() {
        if found.insert(id) {
            ahead.extend(next(id));
        }
    }
    found
}
