//! Replaces `${VAR}`, `${VAR:-default}` and `${file:PATH}` in parsed strings. What comes in is never parsed again.

use crate::Environment;
use crate::checker::Checker;
use crate::diagnostic::{Diagnostic, Location, quote};
use crate::limits::{MAX_EXPANDED_BYTES, MAX_FILE_BYTES};
use crate::secret_values::Secrets;
use crate::secrets::is_secret_name;
use crate::yaml::{Node, Scalar, Style, Template, YamlValue};

const FORMS: &str =
    "write `${NAME}`, `${NAME:-default}` or `${file:PATH}`, or `$${` for a plain `${`";

pub(super) fn substitute(
    root: &mut Node,
    outside: &dyn Environment,
    checker: &mut Checker<'_>,
    secrets: &mut Secrets,
) {
    Substitution { outside, checker, secrets, inserted_bytes: 0 }.node(root);
}

struct Substitution<'a, 'f> {
    outside: &'a dyn Environment,
    checker: &'a mut Checker<'f>,
    secrets: &'a mut Secrets,
    inserted_bytes: usize,
}

impl Substitution<'_, '_> {
    fn node(&mut self, node: &mut Node) {
        match &mut node.value {
            YamlValue::Scalar(scalar) if scalar.text.contains("${") => self.scalar(scalar, node.at),
            YamlValue::Scalar(_) => {}
            YamlValue::List(items) => {
                for item in items {
                    self.node(item);
                }
            }
            YamlValue::Map(entries) => {
                for (_, value) in entries {
                    self.node(value);
                }
            }
        }
    }

    fn scalar(&mut self, scalar: &mut Scalar, at: Location) {
        let mut text = String::new();
        let mut inserted = Vec::new();
        let mut failed = false;
        let mut rest = scalar.text.as_str();
        while let Some((before, after)) = rest.split_once("${") {
            text.push_str(before);
            if before.ends_with('$') {
                text.push('{');
                rest = after;
                continue;
            }
            let (reference, tail) = after.split_once('}').unzip();
            rest = tail.unwrap_or_default();
            let unclosed = || Diagnostic::error(at, "this `${` has no `}`").suggest(FORMS);
            match reference.ok_or_else(unclosed).and_then(|reference| self.value(reference, at)) {
                Ok(value) => {
                    inserted.push(text.len()..text.len() + value.len());
                    text.push_str(&value);
                }
                Err(diagnostic) => {
                    self.checker.report.add(diagnostic);
                    failed = true;
                }
            }
        }
        text.push_str(rest);
        if failed {
            self.checker.report.silence(at);
            return;
        }
        let written = std::mem::replace(&mut scalar.text, text);
        scalar.template = Some(Box::new(Template { written, inserted }));
        if scalar.style == Style::Plain {
            scalar.style = Style::Text;
        }
    }

    fn value(&mut self, reference: &str, at: Location) -> Result<String, Diagnostic> {
        if self.inserted_bytes > MAX_EXPANDED_BYTES {
            let message = format!("substitution adds more than {} MiB", MAX_EXPANDED_BYTES >> 20);
            return Err(Diagnostic::error(at, message));
        }
        if reference.contains("${") {
            return Err(Diagnostic::error(at, "one `${…}` cannot hold another").suggest(FORMS));
        }
        let value = match reference.strip_prefix("file:") {
            Some(path) => self.file(path, at),
            None => self.variable(reference, at),
        }?;
        self.inserted_bytes += value.len();
        Ok(value)
    }

    fn file(&mut self, path: &str, at: Location) -> Result<String, Diagnostic> {
        let unreadable = |why: String| {
            Diagnostic::error(at, format!("cannot read {}: {why}", quote(path)))
                .suggest("a relative path starts at this file's folder")
        };
        let text = self.outside.file(&self.checker.folder.join(path));
        let text = text.map_err(|error| unreadable(error.to_string()))?;
        if text.len() > MAX_FILE_BYTES {
            self.inserted_bytes += text.len();
            return Err(unreadable(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
        }
        let text = text.trim_end_matches(['\r', '\n']);
        self.secrets.add(text);
        Ok(text.to_owned())
    }

    fn variable(&mut self, reference: &str, at: Location) -> Result<String, Diagnostic> {
        let (name, default) = match reference.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (reference, None),
        };
        let well_formed = name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
        if !well_formed {
            let message = "this `${…}` names neither a variable nor a file";
            return Err(Diagnostic::error(at, message).suggest(FORMS));
        }
        // As in a shell, the default also stands in for an empty value.
        let value = self.outside.variable(name).filter(|set| !set.is_empty() || default.is_none());
        let value = value.or(default.map(str::to_owned)).ok_or_else(|| {
            Diagnostic::error(at, format!("the variable {} is not set", quote(name)))
                .suggest(format!("set it, or give a default: `${{{name}:-…}}`"))
        })?;
        if is_secret_name(name) {
            self.secrets.add(&value);
        }
        Ok(value)
    }
}
