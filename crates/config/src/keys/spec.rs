//! The types that the table of keys is written in.

use std::sync::LazyLock;

use regex::Regex;

/// A Markdown link. The first group is its text.
#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[([^\[\]]+)\]\([^)]+\)").expect("a valid pattern"));

/// One row of the table.
#[derive(Clone, Copy)]
pub(crate) struct KeySpec {
    pub name: &'static str,
    pub value: ValueType,
    pub presence: Presence,
    /// Markdown with no final full stop. Links are relative to docs/, and editors show only their text.
    pub description: &'static str,
}

/// Whether a key must be given, and what holds if it is not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presence {
    Required,
    /// The map must have exactly one of the keys that are marked so.
    Exclusive,
    Optional,
    /// Optional, with its default in Markdown. The code that reads the key applies the default.
    DefaultIs(&'static str),
}

/// What a key's value may be.
#[derive(Clone, Copy)]
pub(crate) enum ValueType {
    Anything,
    Nil,
    /// Any scalar, since the checker reads `1.10` as text where text is wanted.
    Text,
    /// Text, for which a builder also takes its language's path objects.
    Path,
    /// A program and its arguments, as a list or a string.
    Command,
    Flag,
    /// A whole number from 1 to this.
    Count(usize),
    Size,
    Duration,
    Word(&'static [&'static str]),
    /// A list, or one item that stands for it.
    ListOf(&'static ValueType),
    /// A map whose keys the user chooses.
    MapOf(&'static ValueType),
    /// A map with known keys.
    Map(&'static MapSpec),
    AnyOf(&'static [ValueType]),
}

/// Keys that always stand together. Several maps may share a group.
#[derive(Clone, Copy)]
pub(crate) struct KeyGroup {
    /// A page in docs/ asks for the group's table by this name. If none does, its rows follow the key that holds it.
    #[cfg_attr(not(test), expect(dead_code, reason = "only the generator reads it"))]
    pub name: &'static str,
    pub keys: &'static [KeySpec],
}

/// The keys that one map of a topology may have. Error messages list them in this order.
#[derive(Clone, Copy)]
pub(crate) struct MapSpec {
    /// With `Keys` after it, this is the name of the map's class in a builder.
    #[cfg_attr(not(test), expect(dead_code, reason = "only the generator reads it"))]
    pub name: &'static str,
    pub groups: &'static [KeyGroup],
    /// If it is not empty, the map must have at least one of these keys.
    pub needs_any: &'static [&'static str],
    /// Spouts and bolts share the keys of a process, but only a bolt may set one to `auto`.
    pub takes_auto: bool,
}

pub(super) const fn key(
    name: &'static str,
    value: ValueType,
    presence: Presence,
    description: &'static str,
) -> KeySpec {
    KeySpec { name, value, presence, description }
}

pub(super) const fn group(name: &'static str, keys: &'static [KeySpec]) -> KeyGroup {
    KeyGroup { name, keys }
}

pub(super) const fn map(name: &'static str, groups: &'static [KeyGroup]) -> MapSpec {
    MapSpec { name, groups, needs_any: &[], takes_auto: false }
}

impl KeySpec {
    /// The description and the default as sentences without links, for an editor to show.
    pub fn summary(&self) -> String {
        let text = match self.presence {
            Presence::DefaultIs(default) => format!("{}. Default: {default}.", self.description),
            _ => format!("{}.", self.description),
        };
        LINK.replace_all(&text, "$1").into_owned()
    }
}

impl KeyGroup {
    pub fn names(&self) -> Vec<&'static str> {
        self.keys.iter().map(|key| key.name).collect()
    }
}

impl MapSpec {
    /// The keys of all its groups, each with the value that it takes in this map.
    pub fn keys(&self) -> impl Iterator<Item = KeySpec> {
        self.groups.iter().flat_map(|group| group.keys).map(|&key| match key.value {
            ValueType::AnyOf(&[value, ValueType::Word(["auto"])]) if !self.takes_auto => {
                KeySpec { value, ..key }
            }
            _ => key,
        })
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.keys().map(|key| key.name).collect()
    }

    /// The keys that exclude each other.
    pub fn exclusive_names(&self) -> Vec<&'static str> {
        self.keys().filter(|key| key.presence == Presence::Exclusive).map(|key| key.name).collect()
    }

    /// Sets of keys. The map must have exactly one key of each set.
    pub fn requirements(&self) -> Vec<Vec<&'static str>> {
        let required = self.keys().filter(|key| key.presence == Presence::Required);
        let sets = required.map(|key| vec![key.name]).chain([self.exclusive_names()]);
        sets.filter(|set| !set.is_empty()).collect()
    }
}
