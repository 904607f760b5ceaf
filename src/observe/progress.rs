//! The bar that a run with an end shows on a terminal.

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

const WITH_TOTAL: &str = "{wide_bar:.cyan/blue} {percent:>3}% {msg}, {eta} left";
const WITHOUT_TOTAL: &str = "{spinner:.cyan} {msg}, for {elapsed}";

/// How far a run has got, in records.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RunProgress {
    /// Those finished.
    pub done: u64,
    /// Those still to come, if that is known.
    pub left: Option<u64>,
    /// Those finished per second, over the last few seconds.
    pub rate: f64,
}

impl RunProgress {
    /// Updates the bar, and creates it on the first call. Dropping the bar clears it from the terminal.
    pub(super) fn draw(self, bar: &mut Option<ProgressBar>) {
        let bar = bar.get_or_insert_with(|| {
            ProgressBar::no_length().with_position(self.done).with_finish(ProgressFinish::AndClear)
        });
        let template = if self.left.is_some() { WITH_TOTAL } else { WITHOUT_TOTAL };
        if let Ok(style) = ProgressStyle::with_template(template) {
            bar.set_style(style);
        }
        bar.update(|state| {
            state.set_len(self.done.saturating_add(self.left.unwrap_or(0)));
            state.set_pos(self.done);
        });
        let done = HumanCount(self.done);
        let rate = HumanCount(self.rate as u64);
        bar.set_message(format!("{done} records, {rate}/s"));
    }
}
