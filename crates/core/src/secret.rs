//! Passwords and tokens, and keeping them out of the text that leaves the process.
//!
//! Servers and children quote secrets in their errors, so no type can keep one out of every message. Instead each
//! secret is [registered](Secret::register), and text is [scrubbed](scrub) once, on its way out: in the log, a snapshot,
//! an answer to a command, a dead letter or the journal. Code that shortens text before that must mark the cut with
//! [`cut`](crate::cut), so that the start of a secret is still recognised. Otherwise it must scrub first.

use std::cmp::Reverse;
use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

/// Hiding a shorter text would garble every line, and give it away besides.
pub const SHORTEST_SECRET: usize = 4;
const HIDDEN: &str = "[redacted]";

/// Longest first, so that hiding one never leaves the rest of another.
static REGISTERED: RwLock<Vec<Secret>> = RwLock::new(Vec::new());

/// A password, a token or a key. It has no `Display`, and its `Debug` shows nothing.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(Arc<str>);

impl Secret {
    /// Wraps the text. It does not register it.
    pub fn new(text: impl Into<Arc<str>>) -> Self {
        Self(text.into())
    }

    /// The text itself, for the server that asks for it.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Has [`scrub`] hide it from now on, also as it looks when JSON or `Debug` quotes it.
    pub fn register(&self) {
        let mut registered = REGISTERED.write().unwrap_or_else(PoisonError::into_inner);
        for spelling in self.spellings() {
            if !registered.contains(&spelling) {
                registered.push(spelling);
            }
        }
        registered.sort_by_key(|secret| Reverse(secret.0.len()));
    }

    /// Undoes [`register`](Self::register), for a token that has long been replaced.
    pub fn unregister(&self) {
        let spellings = self.spellings();
        let mut registered = REGISTERED.write().unwrap_or_else(PoisonError::into_inner);
        registered.retain(|secret| !spellings.contains(secret));
    }

    fn spellings(&self) -> [Self; 3] {
        let unquoted = |quoted: String| Self::new(&quoted[1..quoted.len() - 1]);
        let json = serde_json::Value::from(self.expose()).to_string();
        [self.clone(), unquoted(json), unquoted(format!("{:?}", self.expose()))]
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}

/// Hides every registered secret in text that is about to leave the process.
pub fn scrub(text: impl Into<String>) -> String {
    redact(text.into(), &REGISTERED.read().unwrap_or_else(PoisonError::into_inner))
}

/// [`scrub`], and hides `suspects` too. They are taken together, so that hiding one never splits another.
pub fn scrub_with(text: impl Into<String>, mut suspects: Vec<Secret>) -> String {
    suspects.extend_from_slice(&REGISTERED.read().unwrap_or_else(PoisonError::into_inner));
    suspects.sort_by_key(|secret| Reverse(secret.0.len()));
    redact(text.into(), &suspects)
}

/// `text` with each of `secrets` hidden, and the start of one where `…` shows that the text was cut.
pub fn redact(mut text: String, secrets: &[Secret]) -> String {
    for secret in
        secrets.iter().map(Secret::expose).filter(|secret| secret.len() >= SHORTEST_SECRET)
    {
        if text.contains(secret) {
            text = text.replace(secret, HIDDEN);
        }
        if text.contains('…') {
            text = text.split_inclusive('…').map(|part| without_start_of(secret, part)).collect();
        }
    }
    text
}

fn without_start_of(secret: &str, part: &str) -> String {
    let kept = part.strip_suffix('…').and_then(|cut| {
        let lengths = SHORTEST_SECRET..secret.len().min(cut.len() + 1);
        lengths.rev().find_map(|length| cut.strip_suffix(secret.get(..length)?))
    });
    kept.map_or_else(|| part.to_owned(), |kept| format!("{kept}{HIDDEN}…"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_whole_or_cut_short() {
        let secrets = [Secret::new("horse-battery")];
        let text = "a horse-battery, a horse-ba…\nand a horse".to_owned();
        assert_eq!(redact(text, &secrets), "a [redacted], a [redacted]…\nand a horse");
    }

    #[test]
    fn only_a_registered_secret_is_scrubbed_and_in_json_too() {
        let secret = Secret::new("quote\"staple");
        let text = r#"quote"staple and "quote\"staple""#;
        assert_eq!(scrub(text), text);

        secret.register();
        assert_eq!(scrub(text), r#"[redacted] and "[redacted]""#);

        secret.unregister();
        assert_eq!(scrub(text), text);
    }

    #[test]
    fn a_secret_is_scrubbed_as_debug_escapes_it() {
        Secret::new("cafe\u{301}-staple").register();
        assert_eq!(scrub(format!("{:?}", "cafe\u{301}-staple")), r#""[redacted]""#);
    }

    #[test]
    fn a_secret_does_not_show_when_its_owner_is_printed() {
        assert_eq!(format!("{:?}", Some(Secret::new("horse-battery"))), "Some([redacted])");
    }
}
