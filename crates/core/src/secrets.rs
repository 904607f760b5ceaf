/// Hiding a shorter text would garble every line, and give it away besides.
pub const SHORTEST_SECRET: usize = 4;
const HIDDEN: &str = "[redacted]";

/// `text` with each of `secrets` hidden, and the start of one where `…` shows that the text was cut.
pub fn redact(mut text: String, secrets: &[String]) -> String {
    for secret in secrets.iter().filter(|secret| secret.len() >= SHORTEST_SECRET) {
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
        let secrets = ["horse-battery".to_owned()];
        let text = "a horse-battery, a horse-ba…\nand a horse".to_owned();
        assert_eq!(redact(text, &secrets), "a [redacted], a [redacted]…\nand a horse");
    }
}
