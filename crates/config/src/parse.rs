//! The way from a topology's text to its checked form.

use std::path::Path;

use crate::checker::Checker;
use crate::diagnostic::Diagnostic;
use crate::environment::Environment;
use crate::report::DiagnosticList;
use crate::secret_values::Secrets;
use crate::substitute::substitute;
use crate::topology::Topology;
use crate::yaml;

/// The outcome of [`parse`].
#[derive(Debug)]
pub struct Parsed {
    /// The topology, unless there is an error among the diagnostics.
    pub topology: Option<Topology>,
    /// Errors and warnings, in the file's order.
    pub diagnostics: Vec<Diagnostic>,
}

/// Checks a topology file. `folder` is the absolute path of the folder that holds it.
pub fn parse(text: &str, folder: &Path, outside: &dyn Environment) -> Parsed {
    let mut checker = Checker { report: DiagnosticList::default(), folder, outside };
    let mut secrets = Secrets::default();
    let root = yaml::build(text, &mut checker.report);
    let topology = root.and_then(|root| check_tree(root, &mut checker, &mut secrets));
    let secrets = secrets.into_list();
    let failed = checker.report.has_errors();
    let diagnostics = checker.report.finish(text, &secrets);
    let topology = topology.filter(|_| !failed).map(|topology| Topology { secrets, ..topology });
    Parsed { topology, diagnostics }
}

/// Substitutes variables, notes the secrets, and checks the result. Files and programs share this part.
pub(super) fn check_tree(
    mut root: yaml::Node,
    checker: &mut Checker<'_>,
    secrets: &mut Secrets,
) -> Option<Topology> {
    substitute(&mut root, checker.outside, checker, secrets);
    secrets.gather(&root);
    checker.document(&root)
}
