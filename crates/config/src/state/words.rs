//! What a stateful bolt does, for people to read.

use std::time::Duration;

use polybolt_core::plan::{Join, Operator, Partner, TableVersion, WindowShape};

const DAY_SECONDS: u64 = 24 * 3600;

/// A few words, such as "windows of 1m every 10s".
pub fn operator_in_words(operator: &Operator) -> String {
    match operator {
        Operator::Total { .. } => "running totals".into(),
        Operator::Window(window, _) | Operator::WindowBolt(window) => match window.shape {
            WindowShape::Session(gap) => format!("sessions with a gap of {}", span(gap)),
            WindowShape::Fixed { size, every, .. } if size == every => {
                format!("windows of {}", span(size))
            }
            WindowShape::Fixed { size, every, .. } => {
                format!("windows of {} every {}", span(size), span(every))
            }
        },
        Operator::Dedupe(within) => format!("dedupe within {}", span(*within)),
        Operator::Join(Join { partner, .. }) => match partner {
            Partner::Table(TableVersion::Latest) => "table join".into(),
            Partner::Table(TableVersion::AsOf) => "table join as of each tuple".into(),
            Partner::Stream(within) => format!("join within {}", span(*within)),
        },
        Operator::Keyed { by_time: true, .. } => "keyed, by time".into(),
        Operator::Keyed { .. } => "keyed".into(),
    }
}

/// Days are not turned into months, which have 30.44 of them.
fn span(span: Duration) -> String {
    let days = span.as_secs() / DAY_SECONDS;
    match span - Duration::from_secs(days * DAY_SECONDS) {
        rest if days == 0 => humantime::format_duration(rest).to_string(),
        Duration::ZERO => format!("{days}d"),
        rest => format!("{days}d {}", humantime::format_duration(rest)),
    }
}
