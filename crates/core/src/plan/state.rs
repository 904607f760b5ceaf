//! The bolts whose state the host keeps.

use std::collections::BTreeSet;
use std::time::Duration;

pub use jiff::tz::TimeZone;

use super::{Grouping, Kind, Plan};
use crate::{ComponentId, StreamId};

/// What the host does with a bolt's state. Every input of the bolt is `fields`, with equally many, or `global`.
#[derive(Debug, Clone)]
pub struct StateSpec {
    /// What the bolt is.
    pub operator: Operator,
    /// Where its late tuples go.
    pub late: Late,
}

/// The kinds of bolt that have state. Those that the host runs itself emit on their first stream.
#[derive(Debug, Clone)]
pub enum Operator {
    /// A running total. It emits the key, and then each aggregate.
    Total {
        /// What it keeps.
        aggregates: Vec<Aggregate>,
        /// A key is forgotten this long after its latest tuple.
        ttl: Option<Duration>,
    },
    /// It emits the key, `window_start`, `window_end`, and then each aggregate.
    Window(Window, Vec<Aggregate>),
    /// It passes on a key's first tuple in this span of time.
    Dedupe(Duration),
    /// It has two inputs. It emits the fields of the left, and then those of the right, less its key.
    Join(Join),
    /// A process that is a `KeyedBolt`.
    Keyed {
        /// A key's tuples and timers come in the order of their times.
        by_time: bool,
        /// A key with no timer is forgotten this long after its latest tuple.
        ttl: Option<Duration>,
    },
    /// A process that is a `WindowBolt`.
    WindowBolt(Window),
}

/// Where a late tuple goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Late {
    /// To this stream. If all inputs have the same fields, so has the stream. Otherwise it has two: the name of the
    /// tuple's sender, and the tuple as a map.
    Stream(StreamId),
    /// To the dead letters of the first spout upstream.
    DeadLetters,
    /// Nowhere.
    Drop,
}

/// How tuples are put into windows.
#[derive(Debug, Clone)]
pub struct Window {
    /// Where windows begin and end.
    pub shape: WindowShape,
    /// An open window is also emitted after each batch that changes it. Sessions never are.
    pub emits_updates: bool,
}

/// Where windows begin and end.
#[derive(Debug, Clone)]
pub enum WindowShape {
    /// Tumbling or hopping.
    Fixed {
        /// The length of each.
        size: Duration,
        /// From one start to the next; at most `size`.
        every: Duration,
        /// Both spans are whole days, which begin at midnight here.
        zone: Option<TimeZone>,
    },
    /// One ends this long after its last tuple.
    Session(Duration),
}

/// A field's index in each of the bolt's inputs.
pub type InputField = Vec<usize>;

/// One column of a window or a running total.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Aggregate {
    /// Of tuples, or of those in which a field is not nil.
    Count(Option<InputField>),
    Sum(InputField),
    Mean(InputField),
    Min(InputField),
    Max(InputField),
    First(InputField),
    Last(InputField),
    Distinct(InputField),
    /// So many whole tuples, as maps, with the highest values of a field.
    Top(usize, InputField),
    /// The earliest values, up to so many.
    Collect(usize, InputField),
}

/// A join of two inputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Join {
    /// The index of the right input: the table, or the second of two streams.
    pub right: usize,
    /// What that input is.
    pub partner: Partner,
    /// A left tuple with no partner is emitted too, with nils.
    pub is_left: bool,
}

/// What the right input of a join is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Partner {
    /// A table.
    Table(TableVersion),
    /// A stream, whose tuples match within this span of time.
    Stream(Duration),
}

/// Which of a table's rows a tuple meets.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TableVersion {
    /// The present one.
    Latest,
    /// That of the tuple's own time.
    AsOf,
}

impl Operator {
    /// Whether a tuple can come too late for it.
    pub fn has_late_tuples(&self) -> bool {
        matches!(
            self,
            Self::Window(..)
                | Self::WindowBolt(_)
                | Self::Keyed { by_time: true, .. }
                | Self::Join(Join { partner: Partner::Stream(_), .. })
        )
    }

    /// The index of its input that is a table, and how that is read.
    pub fn table(&self) -> Option<(usize, TableVersion)> {
        match *self {
            Self::Join(Join { right, partner: Partner::Table(version), .. }) => {
                Some((right, version))
            }
            _ => None,
        }
    }
}

impl Grouping {
    /// The fields by which state is kept.
    pub fn key(&self) -> &[usize] {
        if let Self::Fields(fields) = self { fields } else { &[] }
    }
}

impl Plan {
    /// Each bolt whose state the host keeps, upstream first.
    pub fn states(&self) -> impl Iterator<Item = (ComponentId, &StateSpec)> {
        self.iter().filter_map(|(id, component)| Some((id, component.state.as_ref()?)))
    }

    /// Whether the host keeps the state of any bolt.
    pub fn has_state(&self) -> bool {
        self.states().next().is_some()
    }

    /// Sets each source's [`table`](super::SourceSpec::table). Call it once the graph is whole.
    pub fn mark_tables(&mut self) {
        let (mut tables, mut streams) = (Vec::new(), BTreeSet::new());
        for (id, spec) in self.states() {
            for (index, input) in self.component(id).inputs.iter().enumerate() {
                let above = self.upstream_of([input.from]);
                match spec.operator.table().filter(|table| table.0 == index) {
                    Some((_, version)) => tables.extend(above.into_iter().map(|it| (it, version))),
                    None => streams.extend(above),
                }
            }
        }
        for (id, version) in tables {
            if let Kind::Source(source) = &mut self.components[id.0].kind {
                source.table = source.table.max(Some(version));
                source.is_only_table = !streams.contains(&id);
            }
        }
    }
}
