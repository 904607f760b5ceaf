//! The bolts whose state the host keeps: built-in bolts, keyed bolts and window bolts.
//!
//! Their keys are read with the bolt. Their fields and outputs are [resolved](resolve) once their inputs are joined,
//! and then they are [checked](flow) against the graph around them.

mod aggregates;
mod flow;
mod resolve;
mod storage;
mod tables;
mod updates;
mod window;
mod words;

use std::time::Duration;

use polybolt_core::plan::{Kind, Operator, Partner, TableVersion, Window};

use self::aggregates::AggregateDraft;
pub use self::words::operator_in_words;
use crate::checker::{CheckedMap, Checker, MILLISECOND, Setting};
use crate::diagnostic::quote;
use crate::draft::Draft;
use crate::keys;

/// The stream of late tuples.
const LATE: &str = "late";

/// What a bolt's keys say of its state.
pub(super) struct StateDraft<'n> {
    /// The key that asks for it.
    pub key: &'n str,
    /// `None` if it could not be read.
    operator: Option<OperatorDraft<'n>>,
    /// `late: drop`.
    drops_late: Option<Setting<'n>>,
}

/// An operator whose fields and inputs are still names.
enum OperatorDraft<'n> {
    /// It names none.
    Ready(Operator),
    Total(Vec<AggregateDraft<'n>>, Option<Duration>),
    Window(Window, Vec<AggregateDraft<'n>>),
    Join {
        table: Option<Setting<'n>>,
        partner: Partner,
        is_left: bool,
    },
}

impl Checker<'_> {
    /// Reads a bolt that has no process. `kind` is its `aggregate`, `dedupe` or `join`.
    pub(super) fn built_in<'n>(
        &mut self,
        map: &CheckedMap<'n>,
        kind: Setting<'n>,
        draft: &mut Draft<'n>,
    ) {
        self.refuse_process_keys(map, kind);
        let window = map.get("window").filter(|_| kind.key == "aggregate");
        if kind.key != "aggregate" {
            let why = format!("`{}` has its own span, `within`", kind.key);
            self.refuse_keys(map, &["window"], "a bolt with `aggregate` or `command`", &why);
        }
        let window = window.map(|window| self.nested_map(window, &keys::WINDOW));
        if kind.key != "aggregate" || window.is_some() {
            self.refuse_keys(map, &["ttl"], "a running total", "remove it");
        }
        let operator = match (kind.key, &window) {
            ("aggregate", Some(window)) => {
                let (window, aggregates) = (self.window(map, window), self.aggregates(kind));
                window.zip(aggregates).map(|(window, all)| OperatorDraft::Window(window, all))
            }
            ("aggregate", None) => {
                let ttl = map.get("ttl").and_then(|ttl| self.span(ttl, MILLISECOND));
                let aggregates = self.aggregates(kind).filter(|_| !map.explains_absence("window"));
                aggregates.map(|all| OperatorDraft::Total(all, ttl))
            }
            ("dedupe", _) => self.dedupe(kind),
            _ => self.join_keys(kind),
        };
        let drops_late = self.late(map, window.as_ref());
        draft.stateful = Some(StateDraft { key: kind.key, operator, drops_late });
        draft.kind = Some(Kind::BuiltIn);
    }

    /// Reads `keyed` or `window` on a bolt that is a process, if it has either.
    pub(super) fn process_state<'n>(&mut self, map: &CheckedMap<'n>) -> Option<StateDraft<'n>> {
        let keyed = self.optional_feature(map, "keyed", &keys::KEYED);
        let window = map.get("window").map(|window| self.nested_map(window, &keys::WINDOW));
        let why = "a keyed bolt writes it as `keyed: {ttl: …}`";
        self.refuse_keys(map, &["ttl"], "a running total", why);
        let drops_late = self.late(map, window.as_ref());
        let (key, operator) = match (keyed, window) {
            (Some(keyed), None) => ("keyed", Some(self.keyed(&keyed))),
            (None, Some(window)) => ("window", self.window(map, &window).map(Operator::WindowBolt)),
            (Some(_), Some(window)) => {
                let message = format!("{} has both `keyed` and `window`", map.what);
                let suggestion = "keep `keyed` for a `KeyedBolt`, or `window` for a `WindowBolt`";
                self.report.error(window.node.key_at, message, suggestion);
                ("keyed", None)
            }
            (None, None) => {
                if let Some(late) = drops_late.filter(|_| !is_misspelt(map)) {
                    self.never_late(late);
                }
                return None;
            }
        };
        self.refuse_beside_turns(map, key);
        Some(StateDraft { key, operator: operator.map(OperatorDraft::Ready), drops_late })
    }

    fn keyed(&mut self, map: &CheckedMap<'_>) -> Operator {
        let orders = [("offset", false), ("time", true)];
        let by_time = map.get("order").and_then(|order| self.choice(order, &orders));
        let ttl = map.get("ttl").and_then(|ttl| self.span(ttl, MILLISECOND));
        Operator::Keyed { by_time: by_time.unwrap_or_default(), ttl }
    }

    fn dedupe<'n>(&mut self, setting: Setting<'n>) -> Option<OperatorDraft<'n>> {
        let map = self.nested_map(setting, &keys::DEDUPE);
        let within = self.required(&map, "within")?;
        Some(OperatorDraft::Ready(Operator::Dedupe(self.span(within, MILLISECOND)?)))
    }

    fn join_keys<'n>(&mut self, setting: Setting<'n>) -> Option<OperatorDraft<'n>> {
        let map = self.nested_map(setting, &keys::JOIN);
        let types = [("left", true), ("inner", false)];
        let is_left = map.get("type").and_then(|word| self.choice(word, &types));
        let kind = self.exclusive(&map)?;
        let (table, partner) = if kind.key == "table" {
            let version = match map.get("as_of").and_then(|flag| self.flag(flag)) {
                Some(true) => TableVersion::AsOf,
                _ => TableVersion::Latest,
            };
            (Some(self.text(kind).and(Some(kind))?), Partner::Table(version))
        } else {
            self.refuse_keys(&map, &["as_of"], "a join with `table`", "remove it");
            (None, Partner::Stream(self.span(kind, Duration::ZERO)?))
        };
        Some(OperatorDraft::Join { table, partner, is_left: is_left.unwrap_or(table.is_some()) })
    }

    /// Reads `late`. A bolt with no window has no use for `emit`, which stands beside it.
    fn late<'n>(
        &mut self,
        bolt: &CheckedMap<'n>,
        window: Option<&CheckedMap<'n>>,
    ) -> Option<Setting<'n>> {
        if window.is_none() && !bolt.explains_absence("window") {
            self.refuse_keys(bolt, &["emit"], "a bolt with `window`", "remove it");
        }
        let late = self.on_bolt_or_window(bolt, window, "late")?;
        self.choice(late, &[("drop", late)])
    }

    fn never_late(&mut self, late: Setting<'_>) {
        let message = "`late` has no effect: no tuple is late for this bolt";
        self.report.warn(late.node.key_at, message, "remove it");
    }

    fn refuse_process_keys(&mut self, map: &CheckedMap<'_>, kind: Setting<'_>) {
        let mut refused = keys::PROCESS.names();
        refused.retain(|key| *key != "parallelism");
        refused.extend(["keyed", "tick", "state", "rate_limit"]);
        refused.extend(["max_parallelism", "max_concurrency"]);
        let owner = "a bolt with `command`";
        self.refuse_keys(map, &refused, owner, &format!("the host runs `{}` itself", kind.key));
        self.refuse_keys(map, &["outputs"], owner, "this bolt's fields follow from its inputs");
        if let Some(parallelism) = map.get("parallelism") {
            let message =
                format!("`parallelism` has no effect: the host runs `{}` itself", kind.key);
            self.report.warn(parallelism.node.key_at, message, "remove it");
        }
    }

    /// A keyed bolt or a window bolt is sent turns, one at a time, and nothing else.
    fn refuse_beside_turns(&mut self, map: &CheckedMap<'_>, key: &str) {
        for (other, suggestion) in [
            ("state", "keep `state` only for a `State`, which has its own database"),
            ("tick", "a keyed bolt sets timers, and the host closes windows"),
            ("batch", "remove it: the host sends many keys in a frame"),
        ] {
            if let Some(setting) = map.get(other) {
                let message = format!("{} cannot go with `{key}`", quote(other));
                self.report.error(setting.node.key_at, message, suggestion);
            }
        }
        if let Some(setting) = map.get("concurrency") {
            let message =
                format!("`concurrency` has no effect with `{key}`: a task has one key at a time");
            self.report.warn(setting.node.key_at, message, "raise `parallelism` instead");
        }
    }
}

fn is_misspelt(bolt: &CheckedMap<'_>) -> bool {
    bolt.explains_absence("keyed") || bolt.explains_absence("window")
}
