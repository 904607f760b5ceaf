//! A bolt's `window`.

use std::time::Duration;

use polybolt_core::plan::{TimeZone, Window, WindowShape};

use crate::checker::{CheckedMap, Checker, MILLISECOND, Setting};
use crate::diagnostic::Diagnostic;
use crate::limits::MAX_WINDOWS_OF_A_TUPLE;

const DAY: Duration = Duration::from_secs(24 * 3600);
/// These are read as 30.44 and 365.25 days, which nobody means by a window.
const CALENDAR_UNITS: &[&str] = &["M", "month", "months", "y", "yr", "yrs", "year", "years"];

impl Checker<'_> {
    pub(super) fn window<'n>(
        &mut self,
        bolt: &CheckedMap<'n>,
        map: &CheckedMap<'n>,
    ) -> Option<Window> {
        let emit = self.on_bolt_or_window(bolt, Some(map), "emit");
        let mut updates = emit
            .filter(|&it| self.choice(it, &[("final", false), ("updates", true)]) == Some(true));
        let kind = self.exclusive(map)?;
        let shape = if kind.key == "gap" {
            self.refuse_keys(map, &["every", "time_zone"], "a window with `size`", "remove it");
            if let Some(emit) = updates.take() {
                let message = "`emit: updates` has no effect on sessions, whose bounds may change";
                self.report.warn(emit.node.at, message, "remove it");
            }
            WindowShape::Session(self.span(kind, MILLISECOND)?)
        } else {
            self.fixed_window(map, kind)?
        };
        Some(Window { shape, emits_updates: updates.is_some() })
    }

    /// A key that may stand on the bolt or inside its `window`.
    pub(super) fn on_bolt_or_window<'n>(
        &mut self,
        bolt: &CheckedMap<'n>,
        window: Option<&CheckedMap<'n>>,
        key: &'static str,
    ) -> Option<Setting<'n>> {
        let inside = window.and_then(|window| window.get(key));
        if let (Some(_), Some(beside)) = (inside, bolt.get(key)) {
            let message = format!("`{key}` is both inside `window` and beside it");
            self.report.error(beside.node.key_at, message, "keep one of them");
        }
        inside.or(bolt.get(key))
    }

    fn fixed_window(&mut self, map: &CheckedMap<'_>, size: Setting<'_>) -> Option<WindowShape> {
        let (step, zone) = (map.get("every"), map.get("time_zone"));
        let (length, every) = (self.window_span(size), step.map(|every| self.window_span(every)));
        let found = zone.map(|zone| self.time_zone(zone));
        let (length, every) = (length?, every.unwrap_or(length)?);
        let at = step.unwrap_or(size).node.at;
        let overlapping = length.as_millis().div_ceil(every.as_millis());
        if every > length {
            let message = "`every` is longer than `size`, so some tuples would be in no window";
            self.report.error(at, message, "`size` is a window's length, and `every` its step");
        } else if overlapping > MAX_WINDOWS_OF_A_TUPLE as u128 {
            let message = format!(
                "a tuple would be in {overlapping} windows, and the limit is {MAX_WINDOWS_OF_A_TUPLE}"
            );
            self.report.error(at, message, "raise `every`");
        }
        let is_days = |span: Duration| span.as_millis().is_multiple_of(DAY.as_millis());
        if let Some(zone) = zone.filter(|_| !is_days(length) || !is_days(every)) {
            let message = "`time_zone` is for windows whose `size` and `every` are whole days";
            self.report.error(zone.node.key_at, message, "remove it, or write `size: 1day`");
        }
        Some(WindowShape::Fixed { size: length, every, zone: found.flatten() })
    }

    fn window_span(&mut self, setting: Setting<'_>) -> Option<Duration> {
        let span = self.span(setting, MILLISECOND)?;
        let mut units = setting.node.text()?.split(|it: char| !it.is_alphabetic());
        self.or_report((!units.any(|it| CALENDAR_UNITS.contains(&it))).then_some(span), || {
            Diagnostic::error(setting.node.at, "windows cannot follow months or years")
                .suggest("write days, like `30days`; a minute is `1m`")
        })
    }

    fn time_zone(&mut self, setting: Setting<'_>) -> Option<TimeZone> {
        let name = self.text(setting)?;
        let zone = self.outside.time_zone(name).filter(|zone| !zone.is_unknown());
        self.or_report(zone, || {
            let message = format!("this machine has no time zone named {}", setting.node.shown());
            Diagnostic::error(setting.node.at, message)
                .suggest("write it like `Europe/Berlin`, and install the package `tzdata`")
        })
    }
}
