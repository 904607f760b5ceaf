//! The results, for people and for CI.

use std::io;
use std::path::Path;
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde_json::json;

use super::data::abbreviate;
use super::suite::{CaseResult, Results, Status};

/// A line for each case, then the first failure of each in full, then the totals.
pub fn text(results: &Results) -> String {
    let cases = || results.outcomes.chunk_by(|one, next| one.name == next.name);
    let width = results.outcomes.iter().map(|outcome| outcome.name.len()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for runs in cases() {
        for (status, label) in [
            (Status::Failed, "FAILED"),
            (Status::Passed, "ok"),
            (Status::Unsupported, "not supported"),
        ] {
            let alike: Vec<_> = runs.iter().filter(|run| run.status == status).collect();
            let Some(first) = alike.first() else { continue };
            let modes: Vec<_> = alike.iter().map(|run| run.mode.to_string()).collect();
            let why = if status == Status::Unsupported {
                format!(" ({})", first.message)
            } else {
                String::new()
            };
            lines.push(format!("{label:13}  {:width$}  {}{why}", first.name, modes.join(", ")));
        }
    }
    for failed in cases().filter_map(|runs| runs.iter().find(|run| run.status == Status::Failed)) {
        lines.push(format!("\nFAILED {} ({})\n{}", failed.name, failed.mode, details(failed)));
    }
    let not_run = results.outcomes.iter().find(|outcome| outcome.status == Status::NotRun);
    let not_run = not_run
        .map(|first| format!(", {} not run as {}", results.count(Status::NotRun), first.message));
    lines.push(format!(
        "\n{} passed, {} failed, {} not supported{} ({:.1} s)\n",
        results.count(Status::Passed),
        results.count(Status::Failed),
        results.count(Status::Unsupported),
        not_run.unwrap_or_default(),
        results.took.as_secs_f64()
    ));
    lines.join("\n")
}

fn details(failed: &CaseResult) -> String {
    let mut lines = vec![
        format!("  rule: {}", failed.rule),
        format!("  seen: {}", failed.message.replace('\n', "\n        ")),
    ];
    lines.push("  last frames (> from the host, < from the subject):".into());
    lines.extend(failed.frames.iter().map(|frame| format!("    {frame}")));
    if !failed.stderr.is_empty() {
        lines.push("  standard error:".into());
        lines.extend(failed.stderr.lines().map(|line| format!("    {}", abbreviate(line))));
    }
    lines.join("\n")
}

pub fn json(results: &Results) -> String {
    let summary = json!({
        "abilities": results.abilities,
        "passed": results.count(Status::Passed),
        "failed": results.count(Status::Failed),
        "unsupported": results.count(Status::Unsupported),
        "not_run": results.count(Status::NotRun),
        "seconds": results.took.as_secs_f64(),
        "results": results.outcomes,
    });
    format!("{summary:#}\n")
}

pub fn junit(results: &Results, path: &Path) -> io::Result<()> {
    let mut suite = TestSuite::new("conformance");
    for outcome in &results.outcomes {
        let mut status = match outcome.status {
            Status::Passed => TestCaseStatus::success(),
            Status::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Status::Unsupported | Status::NotRun => TestCaseStatus::skipped(),
        };
        status.set_message(&outcome.message);
        if outcome.status == Status::Failed {
            status.set_description(details(outcome));
        }
        let mut case = TestCase::new(&outcome.name, status);
        case.set_classname(outcome.mode.to_string())
            .set_time(Duration::from_secs_f64(outcome.seconds));
        suite.add_test_case(case);
    }
    let mut report = Report::new("polybolt conformance");
    report.set_time(results.took).add_test_suite(suite);
    std::fs::write(path, report.to_string().map_err(io::Error::other)?)
}
