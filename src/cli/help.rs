//! The examples in `--help`, and shell completions.

use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::arguments::Arguments;

/// Each is shown in the help of the command that it starts with.
const EXAMPLES: &[&str] = &[
    "new words --lang python",
    "run topology.yaml",
    "run topology.yaml --local --feed sentences=sentences.txt",
    "run topology.yaml --listen 9090 --watch",
    "run topology.yaml --until-end --flush",
    "check topology.yaml --start",
    "check topology.yaml --graph",
    "status words --watch",
    "tap words split -n 5",
    "pause words",
    "resume words",
    "scale words split 4",
    "restart words split",
    "redrive topology.yaml",
    "seek topology.yaml sentences --to 2026-01-31T08:00:00Z",
    "state get topology.yaml totals ann",
    "state dump topology.yaml totals > totals.jsonl",
    "state load topology.yaml totals totals.jsonl",
    "state rename topology.yaml totals revenue",
    "state drop topology.yaml totals",
    "conformance -- python3 -m polybolt.conformance",
    "import flux.yaml > topology.yaml",
    "schema > topology.schema.json",
    "completions bash > ~/.local/share/bash-completion/completions/polybolt",
    "completions fish > ~/.config/fish/completions/polybolt.fish",
];

/// The whole command line, each command with its examples.
pub(super) fn command_line() -> Command {
    Arguments::command().mut_subcommands(|command| {
        let lines: String = examples(&command).map(|line| format!("\n  polybolt {line}")).collect();
        command.after_help(format!("Examples:{lines}"))
    })
}

/// The script that teaches a shell the commands and their flags.
pub(super) fn completions(shell: Shell) -> String {
    // The generators would offer hidden commands too, so they get a copy without those.
    let whole = Arguments::command();
    let mut shown = Command::new("polybolt")
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments())
        .subcommands(whole.get_subcommands().filter(|command| !command.is_hide_set()));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut shown, "polybolt", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

fn examples(command: &Command) -> impl Iterator<Item = &'static str> {
    EXAMPLES.iter().copied().filter(|line| line.split(' ').next() == Some(command.get_name()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example() {
        for command in command_line().get_subcommands().filter(|command| !command.is_hide_set()) {
            assert!(examples(command).next().is_some(), "{}", command.get_name());
        }
    }

    #[test]
    fn every_example_is_a_valid_command_line() {
        for line in EXAMPLES {
            let words = line.split(' ').take_while(|word| *word != ">");
            command_line().try_get_matches_from(["polybolt"].into_iter().chain(words)).unwrap();
        }
    }
}
