//! Types for scalars, by YAML 1.2's core schema.

use serde_json::{Number, Value as Json};

use super::{Node, Scalar, Style, YamlValue};
use crate::Diagnostic;

impl Node {
    /// The value as JSON. A number that JSON cannot hold exactly is an error.
    pub fn to_json(&self) -> Result<Json, Diagnostic> {
        match &self.value {
            YamlValue::Scalar(_) if self.is_null() => Ok(Json::Null),
            YamlValue::Scalar(scalar) => typed(scalar).map_err(|(problem, suggestion)| {
                Diagnostic::error(self.at, format!("{} {problem}", self.shown()))
                    .suggest(suggestion)
            }),
            YamlValue::List(items) => items.iter().map(Node::to_json).collect(),
            YamlValue::Map(entries) => {
                entries.iter().map(|(key, value)| Ok((key.clone(), value.to_json()?))).collect()
            }
        }
    }
}

fn typed(scalar: &Scalar) -> Result<Json, (&'static str, &'static str)> {
    const QUOTE_IT: &str = "put it in quotes to make it text";
    let text = scalar.text.as_str();
    if scalar.style == Style::Text {
        return Ok(text.into());
    }
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if let Some((digits, radix)) = integer_digits(text, unsigned) {
        let number = i128::from_str_radix(digits, radix).ok().and_then(Number::from_i128);
        return number.map(Json::Number).ok_or(("does not fit in 64 bits", QUOTE_IT));
    }
    let float = text.parse::<f64>().ok().filter(|_| {
        unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.')
            && unsigned.contains(['.', 'e', 'E'])
    });
    if float.is_some() || [".inf", ".nan"].iter().any(|word| unsigned.eq_ignore_ascii_case(word)) {
        let number = float.and_then(Number::from_f64);
        return number.map(Json::Number).ok_or(("is not a finite number", QUOTE_IT));
    }
    match text {
        "true" | "True" | "TRUE" => Ok(true.into()),
        "false" | "False" | "FALSE" => Ok(false.into()),
        _ if scalar.style == Style::Tagged => {
            Err(("is not of the type that its tag says", "correct the value, or remove the tag"))
        }
        _ => Ok(text.into()),
    }
}

/// Digits with a leading zero are left as text: they are a code far more often than a number.
fn integer_digits<'t>(text: &'t str, unsigned: &str) -> Option<(&'t str, u32)> {
    let all = |digits: &str, radix| !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix));
    match (text.strip_prefix("0x"), text.strip_prefix("0o")) {
        (Some(digits), _) => all(digits, 16).then_some((digits, 16)),
        (_, Some(digits)) => all(digits, 8).then_some((digits, 8)),
        _ => (all(unsigned, 10) && (unsigned == "0" || !unsigned.starts_with('0')))
            .then_some((text, 10)),
    }
}
