//! The rules of Confluent's data contracts, such as ENCRYPT. A client is to run them, and we run none.

use serde::Deserialize;

use super::{RegistryError, Result};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct RuleSet {
    domain_rules: Option<Vec<Rule>>,
    encoding_rules: Option<Vec<Rule>>,
    /// Who is to run them, if not everyone.
    enable_at: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rule {
    name: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    mode: Option<String>,
    disabled: Option<bool>,
}

/// What a client does with a schema.
#[derive(Clone, Copy)]
pub(super) enum Access {
    Read,
    Write,
}

impl RuleSet {
    /// Fails if a client would have to run a rule for this access.
    pub fn check(&self, access: Access, wanted: &str) -> Result<()> {
        let other_mode = match access {
            Access::Read => "WRITE",
            Access::Write => "READ",
        };
        let is_ours = !matches!(self.enable_at.as_deref(), Some("GATEWAY" | "SERVER" | "NONE"));
        let applies = |rule: &&Rule| {
            is_ours && rule.disabled != Some(true) && rule.mode.as_deref() != Some(other_mode)
        };
        let mut rules = self.domain_rules.iter().chain(&self.encoding_rules).flatten();
        let Some(Rule { name, kind, .. }) = rules.find(applies) else { return Ok(()) };
        let [name, kind] = [name, kind].map(|text| text.as_deref().unwrap_or_default());
        Err(RegistryError::Unsuitable {
            wanted: wanted.to_owned(),
            flaw: format!("has the {kind:.60} rule `{name:.60}`, and polybolt runs no rules"),
        })
    }
}
