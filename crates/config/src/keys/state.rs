//! The keys of the bolts whose state the host keeps.

use super::spec::Presence::*;
use super::spec::ValueType::*;
use super::spec::{KeyGroup, MapSpec, group, key, map};
use crate::limits::MAX_KEPT_VALUES;

pub(super) const HOST_STATE: KeyGroup = group("host-state", &[
    key("aggregate", MapOf(&AnyOf(&[Word(&["count"]), Map(&AGGREGATE)])), Exclusive,
        "[Aggregates](state.md#aggregates) by the name of the field that each gives: `{clicks: \
         count, cents: {sum: cents}}`. With no `window` they are running totals"),
    key("dedupe", Map(&DEDUPE), Exclusive,
        "[Passes on](state.md#drop-duplicates) each key's first tuple"),
    key("join", Map(&JOIN), Exclusive,
        "[Joins](state.md#join-a-table) a stream to a table, or two streams"),
    key("window", Map(&WINDOW), Optional,
        "Puts tuples into [windows](state.md#windows) of event time, for `aggregate` or for a \
         `command` that is a `WindowBolt`"),
    key("keyed", AnyOf(&[Flag, Map(&KEYED)]), DefaultIs("off"),
        "`true`, or its settings, for a `command` that is a [`KeyedBolt`](state.md#keyed-bolts)"),
    key("ttl", Duration, DefaultIs("for ever"),
        "A running total forgets a key this long after its latest tuple, in event time"),
]);

/// These stand on the bolt, or inside its `window`.
pub(super) const RESULTS: KeyGroup = group("results", &[
    key("emit", Word(&["final", "updates"]), DefaultIs("`final`"),
        "`final` emits a window once, when it closes. `updates` also emits it after each batch \
         that changes it"),
    key("late", Word(&["drop"]), DefaultIs("the stream `late`, or dead letters"),
        "`drop` discards [late tuples](state.md#late-tuples), which are still counted"),
]);

pub(crate) const WINDOW: MapSpec = map("Window", &[group("window", &[
    key("size", Duration, Exclusive,
        "The length of each window"),
    key("every", Duration, DefaultIs("`size`"),
        "The time from one window's start to the next, so that they overlap"),
    key("gap", Duration, Exclusive,
        "In place of `size`: a session ends this long after its last tuple"),
    key("time_zone", Text, DefaultIs("`UTC`"),
        "Where windows of whole days begin at midnight, such as `Europe/Berlin`"),
]), RESULTS]);

pub(crate) const AGGREGATE: MapSpec = map("Aggregate", &[group("aggregate", &[
    key("count", Text, Exclusive,
        "The tuples in which this field is not nil. A bare `count` counts all tuples"),
    key("sum", Text, Exclusive,
        "The sum of this field"),
    key("mean", Text, Exclusive,
        "Its mean, as a float"),
    key("min", Text, Exclusive,
        "Its least number, or text"),
    key("max", Text, Exclusive,
        "Its greatest"),
    key("first", Text, Exclusive,
        "Its earliest value, by event time"),
    key("last", Text, Exclusive,
        "Its latest"),
    key("distinct", Text, Exclusive,
        "The exact number of its different values"),
    key("top", Map(&TOP), Exclusive,
        "A list of whole tuples, as maps, with the highest first"),
    key("collect", AnyOf(&[Text, Map(&COLLECT)]), Exclusive,
        "A list of a field's earliest values, by event time"),
    key("limit", Count(MAX_KEPT_VALUES), Optional,
        "The limit of a `collect` that only names its field: `{collect: page, limit: 50}`"),
])]);

pub(crate) const TOP: MapSpec = map("Top", &[group("top", &[
    key("n", Count(MAX_KEPT_VALUES), Required,
        "How many"),
    key("by", Text, Required,
        "The field that ranks them"),
])]);

pub(crate) const COLLECT: MapSpec = map("Collect", &[group("collect", &[
    key("field", Text, Required,
        "The field"),
    key("limit", Count(MAX_KEPT_VALUES), Required,
        "The most values. Later ones are left out"),
])]);

pub(crate) const DEDUPE: MapSpec = map("Dedupe", &[group("dedupe", &[
    key("within", Duration, Required,
        "How long a key's later tuples are dropped, in event time from its first"),
])]);

pub(crate) const JOIN: MapSpec = map("Join", &[group("join", &[
    key("table", Text, Exclusive,
        "The input that is a table, by its `from`; or by its `stream`, if both have one `from`"),
    key("as_of", Flag, DefaultIs("`false`"),
        "A tuple meets the table's row of its own time, and not the present one"),
    key("within", Duration, Exclusive,
        "In place of `table`: tuples of two streams match if their times are at most this far apart"),
    key("type", Word(&["left", "inner"]), DefaultIs("`left` for a table, `inner` for streams"),
        "`left` also emits a tuple that has no partner, with nils. `inner` drops it"),
])]);

pub(crate) const KEYED: MapSpec = map("Keyed", &[group("keyed", &[
    key("order", Word(&["offset", "time"]), DefaultIs("`offset`"),
        "`offset` gives a key's tuples as they are read. `time` gives its tuples and timers in the \
         order of their times, once the watermark has passed them"),
    key("ttl", Duration, DefaultIs("for ever"),
        "A key with no timer is forgotten this long after its latest tuple, in event time"),
])]);
