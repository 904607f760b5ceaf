//! From a topology file, or a program that builds one, to a checked topology.

use std::fs::File;
use std::io;
use std::path::{self, Path, PathBuf};

use polybolt_config::{
    BuilderProgram, Described, Diagnostic, Environment, Severity, TokenCommand, TokenSource,
    Topology, is_secret_name, read_text, without_secrets,
};
use polybolt_core::plan::Kind;
use polybolt_core::{Secret, cut};

use super::program::{Launch, ProgramError, ProgramRunner};

/// The log shows only this many last lines of what a program printed while it was loaded.
const MAX_SHOWN_LINES: usize = 200;
const MAX_SHOWN_LINE_BYTES: usize = 2000;

/// Why there is no topology.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The file cannot be read.
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, #[source] io::Error),
    /// It has errors, which have been printed.
    #[error("{} is not a valid topology", .0.display())]
    Invalid(PathBuf),
    /// It is a program, which failed. Its output has been printed.
    #[error("{} gave no topology: {}", .0.display(), .1)]
    Program(PathBuf, #[source] ProgramError),
    /// There is no such bolt to debug.
    #[error("the topology has no bolt named `{name}`; it has: {known}")]
    NoSuchBolt { name: String, known: String },
}

/// Reads and checks a topology, logs its errors and warnings, and registers its secrets.
///
/// `debug` names a bolt to make ready for a debugger.
pub fn load(file: &Path, debug: Option<&str>) -> Result<Topology, LoadError> {
    let mut topology = read(file, debug.is_some())?;
    for secret in &topology.secrets {
        secret.register();
    }
    let Some(bolt) = debug else { return Ok(topology) };
    let bolts: Vec<_> =
        topology.plan.iter().filter(|(_, it)| matches!(it.kind, Kind::Bolt(_))).collect();
    let Some(&(id, _)) = bolts.iter().find(|(_, component)| component.name == bolt) else {
        let names: Vec<_> = bolts.iter().map(|(_, component)| component.name.as_str()).collect();
        let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        return Err(LoadError::NoSuchBolt { name: bolt.to_owned(), known });
    };
    topology.debug(id);
    Ok(topology)
}

fn read(file: &Path, debug: bool) -> Result<Topology, LoadError> {
    let unreadable = |error| LoadError::Unreadable(file.to_owned(), error);
    let absolute = path::absolute(file).map_err(unreadable)?;
    let folder = absolute.parent().unwrap_or(&absolute);
    let topology = if let Some(launch) = Launch::of(file) {
        File::open(file).map_err(unreadable)?;
        let runner = ProgramRunner { file: &absolute, folder, printed: String::new() };
        from_program(file, runner, launch, debug)
            .map_err(|error| LoadError::Program(file.to_owned(), error))?
    } else {
        let text = Machine.file(file).map_err(unreadable)?;
        let parsed = polybolt_config::parse(&text, folder, &Machine);
        for diagnostic in &parsed.diagnostics {
            log_diagnostic(diagnostic, file, &text);
        }
        parsed.topology
    };
    topology.ok_or_else(|| LoadError::Invalid(file.to_owned()))
}

fn from_program(
    name: &Path,
    mut runner: ProgramRunner<'_>,
    launch: Launch,
    debug: bool,
) -> Result<Option<Topology>, ProgramError> {
    let mut secrets = secret_variables();
    let mut checked = Vec::new();
    let ran = runner.command(launch, debug).and_then(|command| {
        let mut descriptions = Vec::new();
        let ran = runner.describe(&command, &mut descriptions);
        let program =
            BuilderProgram { command: &command, folder: runner.folder, secrets: &secrets };
        checked.extend(descriptions.iter().take(2).map(|line| program.check(line, &Machine)));
        ran
    });
    secrets.extend(checked.iter().flatten().flat_map(|described| described.secrets.clone()));
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.expose().len()));
    log_program_output(name, &runner.printed, &secrets, ran.is_err());
    ran?;

    let Described { topology, diagnostics, sources, .. } =
        checked.pop().ok_or(ProgramError::NoTopology)??;
    let here = std::env::current_dir().unwrap_or_default();
    for (source, diagnostic) in &diagnostics {
        let shown = source.strip_prefix(&here).unwrap_or(source);
        log_diagnostic(
            diagnostic,
            if source == runner.file { name } else { shown },
            &sources[source],
        );
    }
    Ok(topology)
}

/// The values of all environment variables that are named like secrets.
///
/// A YAML file names the variables that it uses, but a program can read any of them.
fn secret_variables() -> Vec<Secret> {
    let secret = std::env::vars_os().filter(|(name, _)| is_secret_name(&name.to_string_lossy()));
    let values: Vec<_> = secret.map(|(_, value)| value.to_string_lossy().into_owned()).collect();
    values.iter().flat_map(|value| value.lines()).map(|line| Secret::new(line.trim())).collect()
}

fn log_program_output(name: &Path, printed: &str, secrets: &[Secret], failed: bool) {
    let lines = printed.lines().filter(|line| !line.trim().is_empty());
    let left_out = lines.clone().count().saturating_sub(MAX_SHOWN_LINES);
    if left_out > 0 {
        tracing::warn!("{}: {left_out} lines of its output are left out", name.display());
    }
    for line in lines.skip(left_out) {
        let line = without_secrets(&cut(line, MAX_SHOWN_LINE_BYTES), secrets);
        if failed {
            tracing::error!(bare = true, "{line}");
        } else {
            tracing::info!("{}: {line}", name.display());
        }
    }
}

fn log_diagnostic(diagnostic: &Diagnostic, file: &Path, text: &str) {
    let shown = diagnostic.render(&file.to_string_lossy(), text);
    match diagnostic.severity {
        Severity::Error => tracing::error!(bare = true, "{shown}"),
        Severity::Warning => tracing::warn!(bare = true, "{shown}"),
    }
}

/// This process's environment and file system.
struct Machine;

impl Environment for Machine {
    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn file(&self, path: &Path) -> io::Result<String> {
        read_text(path)
    }

    fn tokens(&self, command: TokenCommand) -> Option<TokenSource> {
        Some(polybolt_kafka::registry_tokens(command))
    }
}
