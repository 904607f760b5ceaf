//! What the journal keeps of the state in the host: where it is, whose it is, and what its rows depend on.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use polybolt_core::plan::{
    Aggregate, Component, Input, InputField, Join, Operator, Partner, Plan, TableVersion, Window,
    WindowShape,
};
use polybolt_core::state::StateId;
use serde::{Deserialize, Serialize};

use super::records::Marker;
use crate::error::StateError;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Catalogue {
    pub topic: String,
    pub topic_id: Option<String>,
    /// The last one in the topic.
    pub marker: Option<Marker>,
    pub bolts: BTreeMap<String, Entry>,
    /// Ids that no bolt has, and that may still have rows.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub dropped: BTreeSet<StateId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub id: StateId,
    shape: Shape,
    /// Of a bolt that stores tuples: the stream of each input.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    senders: Vec<String>,
}

/// What a bolt's rows depend on, by aspect. Later releases compare these texts, so they never change.
type Shape = BTreeMap<String, String>;

impl Catalogue {
    /// Fails if the plan would misread some state, or leave it with no bolt.
    pub fn check(&self, plan: &Plan) -> Result<(), StateError> {
        self.bolts.iter().try_for_each(|(name, entry)| entry.check(name, plan))
    }

    /// Gives an id to each bolt that has none, once the plan has passed the [check](Self::check).
    pub fn admit(&mut self, plan: &Plan) -> Result<(), StateError> {
        for (bolt, _) in plan.states() {
            let name = &plan.component(bolt).name;
            let id = self.bolts.get(name).map_or_else(|| self.free_id(), |entry| Ok(entry.id))?;
            self.bolts.extend(Entry::of(plan, name, id).map(|entry| (name.clone(), entry)));
        }
        Ok(())
    }

    /// An id that has no rows.
    pub fn free_id(&self) -> Result<StateId, StateError> {
        let used: BTreeSet<_> = self.bolts.values().map(|entry| entry.id).collect();
        let is_free = |id: &StateId| !used.contains(id) && !self.dropped.contains(id);
        (1..=StateId::MAX).find(is_free).ok_or(StateError::TooMany)
    }

    pub fn entry(&self, bolt: &str) -> Result<&Entry, StateError> {
        self.bolts.get(bolt).ok_or_else(|| {
            let names = Vec::from_iter(self.bolts.keys().map(String::as_str)).join(", ");
            let known = if names.is_empty() { "none".to_owned() } else { names };
            StateError::Unknown { bolt: bolt.to_owned(), known }
        })
    }

    pub fn ids(&self) -> BTreeMap<String, StateId> {
        self.bolts.iter().map(|(name, entry)| (name.clone(), entry.id)).collect()
    }
}

impl Entry {
    /// For the bolt with this name, if the host keeps its state.
    pub fn of(plan: &Plan, name: &str, id: StateId) -> Option<Self> {
        let component = plan.components.iter().find(|component| component.name == name)?;
        let bolt = Bolt { plan, component };
        let shape = shape_of(&bolt, &component.state.as_ref()?.operator);
        let senders = if shape.contains_key(INPUTS) { bolt.senders() } else { Vec::new() };
        Some(Self { id, shape, senders })
    }

    /// Fails unless the plan has a bolt of this name that can read these rows.
    pub fn check(&self, name: &str, plan: &Plan) -> Result<(), StateError> {
        let Self { shape, senders, .. } =
            Self::of(plan, name, self.id).ok_or_else(|| StateError::Orphaned(name.to_owned()))?;
        let refuse = |aspect: &str, stored, wanted| {
            Err(StateError::Reshaped { bolt: name.into(), aspect: aspect.into(), stored, wanted })
        };
        let aspects = self.shape.keys().chain(shape.keys()).map(String::as_str);
        let differs = |aspect: &&str| self.shape.get(*aspect) != shape.get(*aspect);
        if let Some(aspect) = [KIND].into_iter().chain(aspects).find(differs) {
            let show = |shape: &Shape| shape.get(aspect).cloned().unwrap_or_else(|| "none".into());
            return refuse(aspect, show(&self.shape), show(&shape));
        }
        // A sender may get a new name, but not another's place.
        if self.senders.iter().zip(&senders).any(|(old, new)| old != new && senders.contains(old)) {
            return refuse(
                "senders",
                list(self.senders.iter().cloned()),
                list(senders.into_iter()),
            );
        }
        Ok(())
    }
}

const KIND: &str = "kind";
const INPUTS: &str = "inputs";

fn shape_of(bolt: &Bolt<'_>, operator: &Operator) -> Shape {
    let (kind, mut aspects) = match operator {
        Operator::Total { aggregates, .. } => ("running total", vec![bolt.aggregates(aggregates)]),
        Operator::Window(window, aggregates) => {
            ("window", vec![describe_window(window), bolt.aggregates(aggregates)])
        }
        Operator::Dedupe(within) => ("dedupe", vec![("within", span(*within))]),
        Operator::Join(join) => bolt.join(join),
        Operator::Keyed { by_time: false, .. } => ("keyed bolt", Vec::new()),
        // It holds tuples, each with the index of its input.
        Operator::Keyed { by_time: true, .. } => ("keyed bolt in time order", vec![bolt.inputs()]),
        Operator::WindowBolt(window) => ("window bolt", vec![describe_window(window)]),
    };
    aspects.extend([(KIND, kind.to_owned()), ("key", bolt.key())]);
    aspects.into_iter().map(|(aspect, text)| (aspect.to_owned(), text)).collect()
}

type Aspect = (&'static str, String);

struct Bolt<'a> {
    plan: &'a Plan,
    component: &'a Component,
}

impl Bolt<'_> {
    fn fields(&self, input: usize) -> &[String] {
        let input = &self.component.inputs[input];
        &self.plan.component(input.from).outputs[input.stream.0].fields
    }

    fn key(&self) -> String {
        either(self.component.inputs.iter().enumerate().map(|(at, input)| {
            list(input.grouping.key().iter().map(|&field| self.fields(at)[field].clone()))
        }))
    }

    fn field(&self, field: &InputField) -> String {
        either(field.iter().enumerate().map(|(input, &at)| self.fields(input)[at].clone()))
    }

    fn aggregates(&self, aggregates: &[Aggregate]) -> Aspect {
        let describe = |aggregate: &Aggregate| {
            let (function, field) = match aggregate {
                Aggregate::Count(None) => return "count".to_owned(),
                Aggregate::Count(Some(field)) => ("count".to_owned(), field),
                Aggregate::Sum(field) => ("sum".to_owned(), field),
                Aggregate::Mean(field) => ("mean".to_owned(), field),
                Aggregate::Min(field) => ("min".to_owned(), field),
                Aggregate::Max(field) => ("max".to_owned(), field),
                Aggregate::First(field) => ("first".to_owned(), field),
                Aggregate::Last(field) => ("last".to_owned(), field),
                Aggregate::Distinct(field) => ("distinct".to_owned(), field),
                Aggregate::Top(most, field) => (format!("top {most}"), field),
                Aggregate::Collect(most, field) => (format!("collect {most}"), field),
            };
            format!("{function}({})", self.field(field))
        };
        ("aggregates", list(aggregates.iter().map(describe)))
    }

    fn inputs(&self) -> Aspect {
        let fields = |input| list(self.fields(input).iter().cloned());
        (INPUTS, list((0..self.component.inputs.len()).map(fields)))
    }

    fn senders(&self) -> Vec<String> {
        let name = |input: &Input| {
            let sender = self.plan.component(input.from);
            format!("{}.{}", sender.name, sender.outputs[input.stream.0].name)
        };
        self.component.inputs.iter().map(name).collect()
    }

    fn join(&self, &Join { right, partner, is_left }: &Join) -> (&'static str, Vec<Aspect>) {
        let mut aspects = vec![self.inputs()];
        let table = ("table", format!("input {}", right + 1));
        let (kind, more) = match partner {
            Partner::Table(TableVersion::Latest) => ("table join", vec![table]),
            Partner::Table(TableVersion::AsOf) => ("as_of join", vec![table]),
            Partner::Stream(within) => {
                let kind = if is_left { "left" } else { "inner" };
                ("stream join", vec![("within", span(within)), ("type", kind.to_owned())])
            }
        };
        aspects.extend(more);
        (kind, aspects)
    }
}

fn describe_window(window: &Window) -> Aspect {
    let text = match &window.shape {
        WindowShape::Session(gap) => format!("gap {}", span(*gap)),
        WindowShape::Fixed { size, every, zone } => {
            let zone = zone.as_ref().map(|zone| match zone.iana_name() {
                Some(name) => format!(" in {name}"),
                None => {
                    let offset = zone.to_offset(jiff::Timestamp::UNIX_EPOCH);
                    format!(" at {} s from UTC", offset.seconds())
                }
            });
            format!("size {} every {}{}", span(*size), span(*every), zone.unwrap_or_default())
        }
    };
    ("window", text)
}

fn span(duration: Duration) -> String {
    format!("{}ms", duration.as_millis())
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(items).join(", "))
}

/// What the inputs call something. Their order and number make no difference.
fn either(names: impl Iterator<Item = String>) -> String {
    Vec::from_iter(BTreeSet::from_iter(names)).join(" or ")
}
