//! `kafka.oauth`: the command that prints a cluster's tokens.

use std::time::Duration;

use crate::checker::{Checker, Setting, Table};
use crate::{Kafka, TokenCommand, keys};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The property that rules out tokens, if one does, and what it would have to be.
fn obstacle(kafka: &Kafka) -> Option<(&'static str, &'static str)> {
    let is_not = |name: &str, allowed: &[&str]| {
        let value = kafka.properties.get(name);
        value.is_some_and(|value| !allowed.iter().any(|one| one.eq_ignore_ascii_case(value)))
    };
    if is_not("security.protocol", &["SASL_SSL", "SASL_PLAINTEXT"]) {
        return Some(("security.protocol", "SASL_SSL"));
    }
    let mut mechanisms = ["sasl.mechanism", "sasl.mechanisms"].into_iter();
    mechanisms.find(|name| is_not(name, &["OAUTHBEARER"])).map(|name| (name, "OAUTHBEARER"))
}

impl Checker<'_> {
    /// The table's own command, or the one that `kafka` inherited unless its properties now sign in another way.
    pub fn oauth(&mut self, table: &Table<'_>, kafka: &Kafka) -> Option<TokenCommand> {
        let Some(setting) = table.get("oauth") else {
            return kafka.oauth.clone().filter(|_| obstacle(kafka).is_none());
        };
        if let Some((name, wanted)) = obstacle(kafka) {
            let message = format!("`oauth` cannot be used with this `{name}`");
            self.report.error(
                setting.node.key_at,
                message,
                format!("set the property to `{wanted}`"),
            );
        }
        self.token_command(setting)
    }

    fn token_command(&mut self, setting: Setting<'_>) -> Option<TokenCommand> {
        let table = self.inner(setting, &keys::OAUTH);
        let least = Duration::from_millis(1);
        let timeout = table.get("timeout").and_then(|timeout| self.duration(timeout, least));
        let command = self.required(&table, "command")?;
        Some(TokenCommand {
            command: self.command(command)?,
            cwd: self.folder.to_owned(),
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
        })
    }
}
