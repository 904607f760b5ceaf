//! What a token command prints.

use std::ffi::CString;

use polybolt_config::parse_time;
use polybolt_core::decoded;
use serde_json::{Map, Value};

use crate::error::BadOutput;

/// A token is never trusted for longer than this, so even an expiry in the wrong unit leads to a renewal.
const LONGEST_LIFE_MS: i64 = 24 * 3600 * 1000;
/// Ours, OAuth's, and the Azure CLI's.
const TOKEN_KEYS: [&str; 3] = ["token", "access_token", "accessToken"];

/// A token that librdkafka will take. It has no `Debug`, so that it cannot be logged.
pub struct Token {
    pub value: CString,
    pub expires_at_ms: i64,
    /// SASL extensions: names and values in turn.
    pub extensions: Vec<CString>,
}

impl Token {
    /// Reads the output of a command that was started at `started_ms`, and has ended by `now_ms`.
    pub fn read(output: &[u8], started_ms: i64, now_ms: i64) -> Result<Self, BadOutput> {
        let fields: Map<String, Value> =
            serde_json::from_reader(decoded(output)).map_err(|_| BadOutput::NotAnObject)?;
        let value = TOKEN_KEYS.iter().find_map(|key| fields.get(*key)).ok_or(BadOutput::NoToken)?;
        Ok(Self {
            value: value.as_str().and_then(word).ok_or(BadOutput::Malformed)?,
            expires_at_ms: expiry(&fields, started_ms, now_ms)?.min(now_ms + LONGEST_LIFE_MS),
            extensions: extensions(fields.get("extensions")).ok_or(BadOutput::BadExtensions)?,
        })
    }
}

/// The wall clock in epoch milliseconds, by which tokens expire.
pub fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

fn word(text: &str) -> Option<CString> {
    let is_word = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
    CString::new(text).ok().filter(|_| is_word)
}

fn expiry(fields: &Map<String, Value>, started_ms: i64, now_ms: i64) -> Result<i64, BadOutput> {
    // Each key with its unit, the milliseconds in that, and where it counts from.
    let forms = [
        ("expires_at", "epoch milliseconds or an RFC 3339 time", 1.0, 0),
        ("expires_on", "epoch seconds", 1000.0, 0),
        ("expires_in", "seconds", 1000.0, started_ms),
    ];
    let mut given = forms.into_iter().filter_map(|form| Some((form, fields.get(form.0)?)));
    let ((key, unit, scale, from_ms), value) = given.next().ok_or(BadOutput::NoExpiry)?;
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    let at_ms = match number.filter(|number: &f64| number.is_finite()) {
        Some(number) => Some(from_ms.saturating_add((number * scale) as i64)),
        None => value.as_str().filter(|_| key == "expires_at").and_then(|at| parse_time(at).ok()),
    };
    let at_ms = at_ms.ok_or(BadOutput::BadExpiry(key, unit))?;
    if at_ms > now_ms { Ok(at_ms) } else { Err(BadOutput::Expired(key, unit)) }
}

fn extensions(given: Option<&Value>) -> Option<Vec<CString>> {
    let mut texts = Vec::new();
    for (name, value) in given.map_or(Some(&Map::new()), Value::as_object)? {
        // SASL keeps `auth` for the token.
        let is_name = name != "auth" && name.bytes().all(|byte| byte.is_ascii_alphabetic());
        texts.extend([word(name).filter(|_| is_name)?, word(value.as_str()?)?]);
    }
    Some(texts)
}

#[cfg(test)]
mod tests {
    use super::*;

    const STARTED: i64 = 1_800_000_000_000;

    fn read(output: &str) -> Result<Token, BadOutput> {
        Token::read(output.as_bytes(), STARTED, STARTED + 500)
    }

    #[test]
    fn every_form_of_expiry_gives_the_same_time() {
        for output in [
            r#"{"token": "t.k", "expires_at": 1800000060000}"#,
            r#"{"token": "t.k", "expires_at": "2027-01-15T08:01:00Z"}"#,
            r#"{"access_token": "t.k", "token_type": "Bearer", "expires_in": 60}"#,
            r#"{"access_token": "t.k", "expires_in": "86399", "expires_on": "1800000060"}"#,
            "\u{feff}{\r\n \"accessToken\": \"t.k\",\r\n \"expires_on\": 1800000060\r\n}\r\n\r\n",
        ] {
            let token = read(output).unwrap();
            assert_eq!(
                (&*token.value, token.expires_at_ms),
                (c"t.k", STARTED + 60_000),
                "{output}"
            );
        }
    }

    #[test]
    fn an_expiry_too_far_off_counts_as_a_day() {
        let token = read(r#"{"token": "t", "expires_in": 1e300}"#).unwrap();
        assert_eq!(token.expires_at_ms, STARTED + 500 + LONGEST_LIFE_MS);
    }

    #[test]
    fn extensions_are_names_and_values_in_turn() {
        let token = read(r#"{"token": "t", "expires_in": 9, "extensions": {"pool": "p-1"}}"#);
        assert_eq!(token.unwrap().extensions, [c"pool", c"p-1"].map(CString::from));
    }

    #[test]
    fn bad_output_is_named_and_never_quoted() {
        for (output, expected) in [
            ("", "no JSON object"),
            ("hunter2 1800000060000", "no JSON object"),
            (r#""hunter2""#, "no JSON object"),
            (r#"{"hunter2": 1}"#, "no `token`"),
            (r#"{"token": "", "expires_in": 9}"#, "empty"),
            (r#"{"token": "hunter2\u0001a=b", "expires_in": 9}"#, "visible ASCII"),
            (r#"{"token": "hunter2"}"#, "no expiry"),
            (r#"{"token": "t", "expires_in": "hunter2"}"#, "`expires_in` that is not seconds"),
            (r#"{"token": "t", "expires_in": "NaN"}"#, "not seconds"),
            (r#"{"token": "t", "expires_in": 0.4}"#, "expired already"),
            (r#"{"token": "t", "expires_at": 1800000060}"#, "as epoch milliseconds"),
            (r#"{"token": "t", "expires_in": 9, "extensions": {"auth": "x"}}"#, "`extensions`"),
            (r#"{"token": "t", "expires_in": 9, "extensions": ["hunter2"]}"#, "`extensions`"),
        ] {
            let error = read(output).err().unwrap().to_string();
            assert!(error.contains(expected) && !error.contains("hunter2"), "{output}: {error}");
        }
    }
}
