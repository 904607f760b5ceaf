//! The topology that a program describes (protocol/builders.md), checked as a file's is.
//!
//! The steps become the same tree that YAML would give. One line of a program may set many keys, so a position in this
//! tree is only a serial number. The positions that diagnostics name are later looked up in the program's source.

mod source_map;
mod steps;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use polybolt_core::{Secret, redact};

use crate::checker::Checker;
use crate::parse::check_tree;
use crate::report::DiagnosticList;
use crate::secret_values::Secrets;
use crate::{Diagnostic, Environment, Topology, diagnostic, secrets};

pub use steps::DescriptionError;

/// The environment variable that tells a program to describe its topology, or to serve as a component.
pub const PROGRAM_VARIABLE: &str = "POLYBOLT_TOPOLOGY";
/// The prefix of the line of output in which a program describes its topology.
pub const DESCRIPTION_START: &str = "polybolt-topology ";

/// A program that builds a topology.
#[derive(Debug, Clone, Copy)]
pub struct BuilderProgram<'a> {
    /// The command that starts it. The same command starts each component that is a class in it.
    pub command: &'a [String],
    /// The absolute path of the folder that holds it.
    pub folder: &'a Path,
    /// The values of the secret variables that it could read.
    pub secrets: &'a [Secret],
}

/// The outcome of [`BuilderProgram::check`].
#[derive(Debug)]
pub struct Described {
    /// The topology, unless there is an error among the diagnostics.
    pub topology: Option<Topology>,
    /// Errors and warnings in order, each with the source file that it is about.
    pub diagnostics: Vec<(PathBuf, Diagnostic)>,
    /// The text of those files; empty if one cannot be read.
    pub sources: HashMap<PathBuf, String>,
    /// What must not be shown of the program's other output.
    pub secrets: Vec<Secret>,
}

impl BuilderProgram<'_> {
    /// Checks a description: what follows [`DESCRIPTION_START`] on its line.
    pub fn check(
        &self,
        line: &str,
        outside: &dyn Environment,
    ) -> Result<Described, DescriptionError> {
        let mut checker =
            Checker { report: DiagnosticList::default(), folder: self.folder, outside };
        let steps::Assembly { root, classes, source_map } =
            steps::assemble(line, self.command, &mut checker.report)?;
        let mut secrets = Secrets::default();
        // The program may have put a secret under a key of any name.
        for secret in self.secrets.iter().map(Secret::expose) {
            if root.holds(secret) {
                secrets.add(secret);
            }
        }
        let topology = check_tree(root, &mut checker, &mut secrets);
        let secrets = secrets.into_list();
        let mut topology = topology.filter(|_| !checker.report.has_errors());
        if let Some(topology) = &mut topology {
            topology.secrets.clone_from(&secrets);
            let plan = Arc::make_mut(&mut topology.plan);
            for class in plan.components.iter_mut().filter(|it| classes.contains(&it.name)) {
                let request = format!("serve:{}", class.name);
                if let Some(process) = class.process_mut() {
                    process.env.insert(PROGRAM_VARIABLE.to_owned(), request);
                }
            }
        }

        let mut sources = HashMap::new();
        let locate = |mut found: Diagnostic| {
            let file = self.folder.join(source_map.file_of(found.at));
            let text = sources.entry(file.clone());
            let text: &String = text.or_insert_with(|| outside.file(&file).unwrap_or_default());
            found.at = source_map.in_source(found.at, text);
            found.hide(diagnostic::lines(text).nth(found.at.line.saturating_sub(1)), &secrets);
            (file, found)
        };
        let mut diagnostics: Vec<_> =
            checker.report.finish("", &secrets).into_iter().map(locate).collect();
        diagnostics.sort_by_key(|(file, found)| (file.clone(), found.at));
        Ok(Described { topology, diagnostics, sources, secrets })
    }
}

/// Masks these secrets in a line of a program's output.
///
/// Whatever looks like a secret is masked too, because a stack trace may quote the program's source.
pub fn without_secrets(line: &str, known: &[Secret]) -> String {
    let line = redact(line.to_owned(), known);
    secrets::mask(&line, &secrets::suspect_parts(&line))
}
