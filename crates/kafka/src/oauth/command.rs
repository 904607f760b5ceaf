//! Runs a token command once. Its failure is reported with anything that may be a token redacted.

use std::time::Duration;

use polybolt_config::{TokenCommand, secrets_within};
use polybolt_core::{ExitCause, Secret, scrub_with};
use polybolt_subprocess::{OneShot, Output, Termination};

use super::token::{Token, now_ms};
use crate::error::{TokenError, TokenFault};

const MAX_OUTPUT_BYTES: usize = 64 << 10;
const SHOWN_LINES: usize = 3;
const SHOWN_CHARS: usize = 500;
/// A word this long may be a token, if it also has a label or is in the output.
const SHORTEST_TOKEN: usize = 12;
/// A run of base64 this long, with a digit in it, counts as a token wherever it appears.
const SHORTEST_OPAQUE_RUN: usize = 20;

/// Runs the command.
pub fn fetch(source: &TokenCommand) -> Result<Token, TokenError> {
    let TokenCommand { command, cwd, timeout } = source;
    let failure = |fault, stderr| TokenError { program: command[0].clone(), fault, stderr };
    let (grace, max_bytes) = (Duration::ZERO, MAX_OUTPUT_BYTES);
    let one_shot = OneShot { command, cwd, env: &[], timeout: *timeout, grace, max_bytes };
    let started_ms = now_ms();
    let Output { termination, stdout, stderr } =
        one_shot.run().map_err(|error| failure(TokenFault::NotRun(error), String::new()))?;
    let token = match termination {
        Termination::Exited(ExitCause::Status(0)) => {
            Token::read(&stdout, started_ms, now_ms()).map_err(TokenFault::Output)
        }
        Termination::Exited(cause) => Err(TokenFault::Failed(cause)),
        Termination::TimedOut => Err(TokenFault::TimedOut(*timeout)),
        Termination::TooLong => Err(TokenFault::TooLong(MAX_OUTPUT_BYTES)),
    };
    let text = String::from_utf8_lossy;
    token.map_err(|fault| failure(fault, stderr_tail(&text(&stderr), &text(&stdout))))
}

/// The end of what a command wrote to standard error, on one line, without whatever may be a token.
fn stderr_tail(stderr: &str, stdout: &str) -> String {
    let lines: Vec<_> = stderr.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let end = lines[lines.len().saturating_sub(SHOWN_LINES)..].join(" ");

    let printed = stdout.split(|c: char| c.is_whitespace() || matches!(c, '"' | '\''));
    let labelled = secrets_within(&end).into_iter().map(|part| &end[part]);
    let bearers =
        end.split("Bearer ").skip(1).filter_map(|rest| rest.split([' ', '"', '\'']).next());
    let opaque = end
        .split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '_' | '+' | '='))
        .filter(|run| run.len() >= SHORTEST_OPAQUE_RUN && run.contains(|c: char| c.is_numeric()));
    let suspects = printed.chain(labelled).chain(bearers).chain(opaque);
    let hidden = suspects.filter(|word| word.len() >= SHORTEST_TOKEN).map(Secret::new).collect();

    // Redact before cutting: a secret that is cut in two would not be recognised later.
    let safe = scrub_with(end.as_str(), hidden);
    let excess = safe.chars().count().saturating_sub(SHOWN_CHARS);
    safe.chars().skip(excess).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reason_for_a_failure_is_kept_and_tokens_are_not() {
        Secret::new("old-one").register();
        Secret::new("Tr0ub.dor~abcdefghij0123456789").register();
        for (stderr, stdout, expected) in [
            ("one\n\ntwo\r\nthree\n four \n", "", "two three four"),
            ("cannot get token: no profile in /home/u/.aws/config", "", ""),
            ("bad Tr0ub.dor~abcdefghij0123456789", "", "bad [redacted]"),
            ("old-one was revoked", "", "[redacted] was revoked"),
            ("+ echo horse.battery.staple", r#"{"t":"horse.battery.staple"}"#, "+ echo [redacted]"),
            ("got access_token=horse.battery.staple", "", "got access_token=[redacted]"),
            ("> Bearer horse.battery.staple ok", "", "> Bearer [redacted] ok"),
            ("bad eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ1c2VyLTE3In0.", "", "bad [redacted].[redacted]."),
        ] {
            let expected = if expected.is_empty() { stderr } else { expected };
            assert_eq!(stderr_tail(stderr, stdout), expected);
        }
        assert_eq!(stderr_tail(&"é ".repeat(9000), "").chars().count(), SHOWN_CHARS);
    }
}
