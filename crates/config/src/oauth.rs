//! `kafka.oauth`: the command that prints a cluster's tokens.

use std::time::Duration;

use crate::checker::{CheckedMap, Checker, Setting};
use crate::{Kafka, TokenCommand, keys};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The property that rules out tokens, if one does, and what it would have to be.
fn conflicting_property(kafka: &Kafka) -> Option<(&'static str, &'static str)> {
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
    /// The map's own token command, or else the inherited one. That is dropped if the properties choose another mechanism.
    pub fn oauth(&mut self, map: &CheckedMap<'_>, kafka: &Kafka) -> Option<TokenCommand> {
        let Some(setting) = map.get("oauth") else {
            return kafka.oauth.clone().filter(|_| conflicting_property(kafka).is_none());
        };
        if let Some((name, wanted)) = conflicting_property(kafka) {
            let message = format!("`oauth` cannot be used with this `{name}`");
            self.report.error(
                setting.node.key_at,
                message,
                format!("set the property to `{wanted}`"),
            );
        }
        self.token_command(setting)
    }

    pub fn token_command(&mut self, setting: Setting<'_>) -> Option<TokenCommand> {
        let map = self.nested_map(setting, &keys::OAUTH);
        let least = Duration::from_millis(1);
        let timeout = map.get("timeout").and_then(|timeout| self.duration(timeout, least));
        let command = self.required(&map, "command")?;
        Some(TokenCommand {
            command: self.command(command)?,
            cwd: self.folder.to_owned(),
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
        })
    }
}
