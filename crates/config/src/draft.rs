//! A component as it is written, before its inputs are joined to other components' streams.

use polybolt_core::plan::{Grouping, Kind, Scope, StateSpec, Stream};

use crate::checker::Setting;
use crate::connectors::{Connector, LetterStore};
use crate::diagnostic::{Location, quote};
use crate::state::StateDraft;
use crate::yaml::Node;

/// The section of the topology that a component is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ComponentType {
    Spout,
    Bolt,
    Sink,
}

impl ComponentType {
    pub fn word(self) -> &'static str {
        match self {
            Self::Spout => "spout",
            Self::Bolt => "bolt",
            Self::Sink => "sink",
        }
    }
}

/// A component as far as it could be read. A part that is `None` has been reported, and causes no further errors.
pub(super) struct Draft<'n> {
    pub name: &'n str,
    pub component_type: ComponentType,
    pub node: &'n Node,
    pub kind: Option<Kind>,
    /// Set along with `kind`, for a source or a sink.
    pub connector: Option<Connector>,
    pub parallelism: usize,
    pub inputs: Vec<InputDraft<'n>>,
    pub outputs: Option<Vec<Stream>>,
    pub dead_letters: Option<LetterStore>,
    /// Set for a bolt that asks the host to keep its state.
    pub stateful: Option<StateDraft<'n>>,
    /// Made from `stateful`, once every input is joined.
    pub state: Option<StateSpec>,
}

impl Draft<'_> {
    /// How a message names it: "bolt `split`".
    pub fn what(&self) -> String {
        format!("{} {}", self.component_type.word(), quote(self.name))
    }

    /// The position of the input that is its table, if it is such a join.
    pub fn table_input(&self) -> Option<usize> {
        Some(self.state.as_ref()?.operator.table()?.0)
    }

    /// The place of the deepest of these nested keys that is written.
    pub fn place(&self, keys: &[&str]) -> Location {
        let mut node = self.node;
        for key in keys {
            node = node.get(key).unwrap_or(node);
        }
        node.key_at
    }
}

/// An input as it is written.
pub(super) struct InputDraft<'n> {
    pub from: Setting<'n>,
    pub stream: Option<Setting<'n>>,
    /// `None` if it could not be read.
    pub grouping: Option<GroupingDraft<'n>>,
    pub scope: Scope,
}

pub(super) enum GroupingDraft<'n> {
    Plain(Grouping),
    /// `fields` or `partial_key`, with its list.
    Keyed(Setting<'n>),
}

impl InputDraft<'_> {
    pub fn is_partial_key(&self) -> bool {
        matches!(self.grouping, Some(GroupingDraft::Keyed(fields)) if fields.key == "partial_key")
    }

    pub fn is_direct(&self) -> bool {
        matches!(self.grouping, Some(GroupingDraft::Plain(Grouping::Direct)))
    }

    /// Whether its grouping should hold over all hosts, but cannot be passed through an internal topic.
    pub fn cannot_hop(&self) -> bool {
        let is_all = matches!(self.grouping, Some(GroupingDraft::Plain(Grouping::All)));
        self.scope == Scope::Topology && (is_all || self.is_direct() || self.is_partial_key())
    }

    /// Whether equal keys may go to different tasks.
    pub fn ignores_keys(&self) -> bool {
        matches!(&self.grouping, Some(GroupingDraft::Plain(grouping)) if *grouping != Grouping::Global)
            || self.is_partial_key()
    }
}
