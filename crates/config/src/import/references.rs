//! References to variables inside imported text.
//!
//! Imported text may itself hold `${`, so until it is written a reference is marked by two Unicode noncharacters.

const OPEN: char = '\u{fdd0}';
const CLOSE: char = '\u{fdd1}';
/// A variable that is never set, so that its default can supply a literal `$`.
pub(super) const DOLLAR: &str = "POLYBOLT_DOLLAR";

/// Text that stands for the variable.
pub(super) fn reference(variable: &str) -> String {
    format!("{OPEN}{variable}{CLOSE}")
}

pub(super) fn has_reference(text: &str) -> bool {
    text.contains(OPEN)
}

/// The text with its references as `${NAME}`, and nothing escaped.
pub(super) fn unescaped(text: &str) -> String {
    text.replace(OPEN, "${").replace(CLOSE, "}")
}

/// The text as a topology file must have it, so that only its references are substituted.
pub(super) fn escaped(text: &str) -> String {
    // A `$` just before a reference would escape it, so it comes from a default instead.
    let text =
        text.replace("${", "$${").replace(&format!("${OPEN}"), &format!("${{{DOLLAR}:-$}}{OPEN}"));
    unescaped(&text)
}

/// `db.password` as `DB_PASSWORD`.
pub(super) fn variable_name(key: &str) -> String {
    let usable = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' };
    let name: String = key.trim_start_matches('-').chars().map(usable).collect();
    if name.starts_with(|first: char| !first.is_ascii_digit()) { name } else { format!("_{name}") }
}
