//! Prometheus's text format.
//!
//! The `prometheus-client` crate writes only OpenMetrics, which `promtool` complains of, and leaves label values unescaped.

use std::collections::BTreeMap;
use std::fmt::Write;

use polybolt_core::{Histogram, printable};

/// Metrics, each with its series together, in whatever order they were added.
#[derive(Debug, Default)]
pub(super) struct Exposition(BTreeMap<&'static str, String>);

/// What tells one series from another.
#[derive(Debug, Clone, Default)]
pub(super) struct Labels(String);

impl Labels {
    pub fn and(&self, name: &str, value: impl ToString) -> Self {
        // Double the backslashes first. Otherwise `printable` would give a newline and a literal `\n` the same label.
        let shown = printable(&value.to_string().replace('\\', r"\\"));
        let escaped = shown.replace('\\', r"\\").replace('"', "\\\"");
        let comma = if self.0.is_empty() { "" } else { "," };
        Self(format!("{}{comma}{name}=\"{escaped}\"", self.0))
    }
}

impl Exposition {
    /// A counter if its name ends in `_total`, and otherwise a gauge.
    pub fn add(&mut self, name: &'static str, help: &str, labels: &Labels, value: f64) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        series(self.metric(name, kind, help), name, "", labels, value);
    }

    /// Its buckets end at 1, 2.5 and 5 times each of these powers of ten.
    pub fn histogram(
        &mut self,
        name: &'static str,
        help: &str,
        labels: &Labels,
        histogram: &Histogram,
        powers: std::ops::RangeInclusive<i32>,
    ) {
        let text = self.metric(name, "histogram", help);
        for (power, digits) in powers.flat_map(|power| [(power, 1.0), (power, 2.5), (power, 5.0)]) {
            let scale = 10f64.powi(power.abs());
            let bound = if power < 0 { digits / scale } else { digits * scale };
            series(
                text,
                name,
                "_bucket",
                &labels.and("le", bound),
                histogram.count_up_to(bound) as f64,
            );
        }
        series(text, name, "_bucket", &labels.and("le", "+Inf"), histogram.count as f64);
        series(text, name, "_sum", labels, histogram.sum);
        series(text, name, "_count", labels, histogram.count as f64);
    }

    pub fn finish(self) -> String {
        self.0.into_values().collect()
    }

    fn metric(&mut self, name: &'static str, kind: &str, help: &str) -> &mut String {
        let heading = || format!("# HELP polybolt_{name} {help}\n# TYPE polybolt_{name} {kind}\n");
        self.0.entry(name).or_insert_with(heading)
    }
}

fn series(text: &mut String, name: &str, suffix: &str, Labels(labels): &Labels, value: f64) {
    writeln!(text, "polybolt_{name}{suffix}{{{labels}}} {value}").ok();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_cannot_leave_its_quotes_or_pass_for_another() {
        let shown = |value| Labels::default().and("name", value).0;
        assert_eq!(shown("a\"} 1\nb\x1b"), r#"name="a\"} 1\\nb\\u{1b}""#);
        assert_ne!(shown("\n"), shown("\\n"));
    }
}
