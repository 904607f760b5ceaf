//! Formats numbers, times and errors for people.

use std::time::Duration;

use indicatif::HumanCount;
use polybolt_core::plan::Plan;
use polybolt_core::{OldestRecord, RecordStatus, cut, printable};

const MAX_GIST_BYTES: usize = 200;

/// `1,200`.
pub(super) fn count(count: u64) -> String {
    HumanCount(count).to_string()
}

/// `1 record`, `1,200 records`. [`polybolt_core::counted`] leaves out the commas.
pub(super) fn counted_with_commas(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

pub(super) fn rate(per_second: f64) -> String {
    match per_second {
        0.001..9.95 => format!("{per_second:.1}/s"),
        _ => format!("{}/s", count(per_second.round() as u64)),
    }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

pub(super) fn time(seconds: f64) -> String {
    match seconds {
        ..=0.0 => "0".to_owned(),
        ..1e-3 => format!("{} µs", rounded(seconds * 1e6)),
        ..1.0 => format!("{} ms", rounded(seconds * 1e3)),
        ..120.0 => format!("{} s", rounded(seconds)),
        ..7200.0 => format!("{} min", rounded(seconds / 60.0)),
        ..172_800.0 => format!("{} h", rounded(seconds / 3600.0)),
        _ => format!("{} days", rounded(seconds / 86_400.0)),
    }
}

pub(super) fn duration(duration: Duration) -> String {
    time(duration.as_secs_f64())
}

pub fn bytes(bytes: u64) -> String {
    match bytes as f64 / f64::from(1 << 20) {
        _ if (1..1 << 20).contains(&bytes) => format!("{} KiB", bytes.div_ceil(1024)),
        mebibytes @ ..1024.0 => format!("{mebibytes:.0} MiB"),
        mebibytes => format!("{:.1} GiB", mebibytes / 1024.0),
    }
}

/// A time in UTC, to the second.
pub(super) fn date(epoch_ms: i64) -> String {
    jiff::Timestamp::from_millisecond(epoch_ms)
        .map_or_else(|_| epoch_ms.to_string(), |time| format!("{time:.0}"))
}

/// Rising numbers, as in `0-3, 7`.
pub(super) fn ranges(numbers: &[i32]) -> String {
    let runs = numbers.chunk_by(|a, b| a.abs_diff(*b) == 1).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    Vec::from_iter(runs).join(", ")
}

fn rounded(number: f64) -> String {
    format!("{number:.*}", usize::from(number < 99.95))
}

/// The line of an error that says what happened: the first, or in a Python trace the last.
pub(super) fn gist(error: &str) -> String {
    let mut lines = error.lines().map(str::trim).filter(|line| !line.is_empty());
    let first = lines.next().unwrap_or_default();
    let is_trace = first.ends_with("(most recent call last):");
    let line = if is_trace { lines.next_back().unwrap_or(first) } else { first };
    printable(&cut(line, MAX_GIST_BYTES))
}

pub(super) fn record(oldest: &OldestRecord) -> String {
    oldest
        .place
        .as_ref()
        .map_or("a record".to_owned(), |(partition, offset)| partition.record(*offset))
}

pub(super) fn record_status(plan: &Plan, status: &RecordStatus) -> String {
    let name = |id| &plan.component(id).name;
    match *status {
        RecordStatus::Held(bolt, task) => format!("held by {} task {task}", name(bolt)),
        RecordStatus::Queued(component) => format!("queued for {}", name(component)),
        RecordStatus::Writing(sink) => format!("being written by {}", name(sink)),
        RecordStatus::Retrying(at, _) => {
            format!("waiting for a retry, after failing at {}", name(at))
        }
        RecordStatus::BehindKey => "waiting for an earlier record of its key".to_owned(),
        RecordStatus::Unknown => "on its way".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_take_the_unit_that_suits_them() {
        let times = [0.000_042, 0.0204, 0.25, 3.0, 600.0].map(time);
        assert_eq!(times, ["42.0 µs", "20.4 ms", "250 ms", "3.0 s", "10.0 min"]);
        assert_eq!([0.0, 0.4, 1234.6].map(rate), ["0/s", "0.4/s", "1,235/s"]);
    }

    #[test]
    fn neighbours_are_written_as_a_range() {
        assert_eq!(ranges(&[0, 1, 2, 5, 7, 8]), "0-2, 5, 7-8");
    }

    #[test]
    fn the_gist_of_an_error_is_one_safe_line() {
        assert_eq!(
            gist("Traceback (most recent call last):\n  File x\nKeyError: 1\n"),
            "KeyError: 1"
        );
        assert_eq!(gist("bad \x1b[2J\n  at line 3"), r"bad \u{1b}[2J");
        assert!(gist(&"é".repeat(500)).ends_with("é…"));
    }
}
