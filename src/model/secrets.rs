/// Hiding a shorter text would garble every line, and give it away besides.
const SHORTEST_SECRET: usize = 4;

/// `text` with each of `secrets` hidden.
pub fn redact(text: String, secrets: &[String]) -> String {
    let worth_hiding = secrets.iter().filter(|secret| secret.len() >= SHORTEST_SECRET);
    worth_hiding.fold(text, |text, secret| {
        if text.contains(secret) { text.replace(secret, "[redacted]") } else { text }
    })
}
