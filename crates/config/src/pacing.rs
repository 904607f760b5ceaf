//! The keys that set a bolt's pace: `rate_limit`, and `auto` with its bounds.

use polybolt_core::plan::{MAX_TASKS, Pacing, ProcessSpec, RateLimit};

use crate::checker::{CheckedMap, Checker, MILLISECOND, Setting};
use crate::draft::Draft;
use crate::limits::{MAX_CONCURRENCY, MAX_COUNT, MAX_DURATION};
use crate::storm::StormConfig;

const MAX_AUTO_PARALLELISM: usize = 16;
const MAX_AUTO_CONCURRENCY: usize = 1024;

impl CheckedMap<'_> {
    /// A key that is set, and not to `auto`.
    pub(super) fn fixed(&self, key: &'static str) -> Option<Setting<'_>> {
        self.get(key).filter(|_| !self.is_auto(key))
    }

    fn is_auto(&self, key: &'static str) -> bool {
        self.get(key).is_some_and(|setting| setting.node.text() == Some("auto"))
    }
}

impl Checker<'_> {
    /// Reads these keys. Under `concurrency: auto` the process is told the upper bound, and the host does the limiting.
    pub(super) fn pacing(
        &mut self,
        map: &CheckedMap<'_>,
        config: &StormConfig,
        draft: &Draft<'_>,
        process: &mut ProcessSpec,
    ) -> Pacing {
        let auto_parallelism = map.is_auto("parallelism");
        let auto_concurrency = map.is_auto("concurrency");
        let max_tasks = map.get("max_parallelism").and_then(|setting| {
            let most = self.count(setting, 1..=MAX_TASKS)?;
            if most < draft.parallelism {
                let message = format!("the bolt starts with {} tasks", draft.parallelism);
                self.report.error(setting.node.at, message, "raise it, or lower `parallelism`");
            }
            Some(most)
        });
        let by_default = config.max_tasks.unwrap_or(MAX_AUTO_PARALLELISM);
        let max_tasks = max_tasks.or(auto_parallelism.then_some(by_default));
        let max_concurrency = map.get("max_concurrency").and_then(|setting| {
            if !auto_concurrency {
                let message = "`max_concurrency` has no effect without `concurrency: auto`";
                self.report.warn(setting.node.key_at, message, "remove it");
            }
            self.count(setting, 1..=MAX_CONCURRENCY)
        });
        if auto_concurrency {
            process.concurrency = max_concurrency.unwrap_or(MAX_AUTO_CONCURRENCY);
        }
        if auto_concurrency && map.get("batch").is_some() {
            let message = "`auto` counts tuples, but with `batch` the concurrency counts batches";
            self.report.error(draft.place(&["concurrency"]), message, "give a number");
        }
        if auto_parallelism && draft.inputs.iter().any(|input| input.is_direct()) {
            let message =
                "a bolt with a `direct` input cannot be scaled: its feeders name its tasks";
            self.report.error(draft.place(&["parallelism"]), message, "give a number");
        }
        Pacing {
            rate_limit: map.get("rate_limit").and_then(|limit| self.rate_limit(limit)),
            max_parallelism: max_tasks.map(|most| most as u32),
            auto_parallelism,
            auto_concurrency,
        }
    }

    pub(super) fn refuse_auto(&mut self, spout: &CheckedMap<'_>) {
        if let Some(setting) = spout.get("parallelism").filter(|_| spout.is_auto("parallelism")) {
            self.report.error(setting.node.at, "only a bolt can be scaled", "give a number");
        }
    }

    fn rate_limit(&mut self, setting: Setting<'_>) -> Option<RateLimit> {
        self.or_report(setting.node.text().and_then(parse_rate), || {
            let error = setting.must_be(&format!("from 1 to {MAX_COUNT} tuples in a span of time"));
            error.suggest("write it like `100/s`, `500/min` or `30/10s`")
        })
    }
}

fn parse_rate(text: &str) -> Option<RateLimit> {
    let (count, span) = text.split_once('/')?;
    let (count, span) = (count.trim().replace('_', "").parse().ok()?, span.trim());
    let one = if span.starts_with(char::is_alphabetic) { "1" } else { "" };
    let period = humantime::parse_duration(&format!("{one}{span}")).ok()?;
    ((1..=MAX_COUNT).contains(&count) && (MILLISECOND..=MAX_DURATION).contains(&period))
        .then_some(RateLimit { count, period })
}
