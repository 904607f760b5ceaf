//! The bar that a run with an end shows on a terminal.

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

const WITH_TOTAL: &str = "{wide_bar:.cyan/blue} {percent:>3}% {msg}, {eta} left";
const WITHOUT_TOTAL: &str = "{spinner:.cyan} {msg}, for {elapsed}";

/// How far a run has got, in records.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Progress {
    /// Those finished.
    pub done: u64,
    /// Those still to come, if that is known.
    pub left: Option<u64>,
    /// Those finished in a second, of late.
    pub rate: f64,
}

impl Progress {
    /// Shows it, on a bar that is made the first time and is wiped when dropped.
    pub(super) fn draw(self, bar: &mut Option<ProgressBar>) {
        let bar = bar.get_or_insert_with(|| {
            ProgressBar::no_length().with_position(self.done).with_finish(ProgressFinish::AndClear)
        });
        let template = if self.left.is_some() { WITH_TOTAL } else { WITHOUT_TOTAL };
        ProgressStyle::with_template(template).into_iter().for_each(|style| bar.set_style(style));
        bar.update(|state| {
            state.set_len(self.done.saturating_add(self.left.unwrap_or(0)));
            state.set_pos(self.done);
        });
        let (done, rate) = (HumanCount(self.done), HumanCount(self.rate as u64));
        bar.set_message(format!("{done} records, {rate}/s"));
    }
}
