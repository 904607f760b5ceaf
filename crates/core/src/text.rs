//! The one rule for showing text that a user, a child or a record wrote, and words that messages share.

use std::fmt::Write;

/// `1 record`, `2 records`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// At most this many bytes of the text, and `…` if it had more.
pub fn cut(text: &str, bytes: usize) -> String {
    let (kept, rest) = text.split_at(text.floor_char_boundary(bytes));
    format!("{kept}{}", if rest.is_empty() { "" } else { "…" })
}

/// Whether a character is invisible, steers a terminal, or changes the order of those around it.
pub fn is_unprintable(character: char) -> bool {
    character.is_control()
        || (character.is_whitespace() && character != ' ')
        || matches!(character, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
        || matches!(character, '\u{2060}'..='\u{2069}' | '\u{061c}' | '\u{feff}')
        || matches!(character, '\u{e0000}'..='\u{e007f}')
}

/// The text on one line, with every unprintable character spelled out.
pub fn printable(text: &str) -> String {
    printable_but(text, &[])
}

/// The same, but for the characters that are `kept` as they are.
pub fn printable_but(text: &str, kept: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unprintable(character) && !kept.contains(&character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// JSON that means the same, with every unprintable character in its strings as an escape.
pub fn printable_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        // A string cannot hold a bare line end, so that one is layout.
        if is_unprintable(character) && character != '\n' {
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(shown, "\\u{unit:04x}");
            }
        } else {
            shown.push(character);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "é\x1b[2J\u{9b}\u{202e}\u{e0041}\t\n";

    #[test]
    fn what_cannot_be_seen_is_spelled_out() {
        assert_eq!(printable(HOSTILE), r"é\u{1b}[2J\u{9b}\u{202e}\u{e0041}\t\n");
        assert_eq!(printable_but("a\r\n", &['\n']), "a\\r\n");
    }

    #[test]
    fn json_keeps_its_meaning() {
        let shown = printable_json(&serde_json::json!(HOSTILE).to_string());
        assert!(!shown.contains(is_unprintable), "{shown}");
        assert_eq!(serde_json::from_str::<String>(&shown).unwrap(), HOSTILE);
    }
}
