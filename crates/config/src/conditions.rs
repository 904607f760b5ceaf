//! A spout's `where`.

use polybolt_core::plan::Pick;
use polybolt_formats::{Condition, Formats, Literal, Predicate};
use regex::bytes::RegexBuilder;
use serde_json::Value as Json;

use crate::checker::{Checker, Setting, collect_all};
use crate::diagnostic::quote;
use crate::keys;

impl Checker<'_> {
    pub fn conditions(
        &mut self,
        setting: Option<Setting<'_>>,
        formats: &Formats,
    ) -> Vec<Condition> {
        let mut conditions = Vec::new();
        for entry in self.entries(setting) {
            let at = entry.node.key_at;
            match self.pick(entry.key, at, formats) {
                Some(Pick::Attempt | Pick::ReceivedAt | Pick::Headers) => {
                    let message = format!("`where` cannot test {}", quote(entry.key));
                    self.report.error(at, message, "add it to `outputs`, and test it in a bolt");
                }
                Some(pick) => {
                    let tests = self.tests(entry, &pick).unwrap_or_default().into_iter();
                    conditions.extend(tests.map(|test| Condition { pick: pick.clone(), test }));
                }
                None => {}
            }
        }
        conditions
    }

    /// A value, a list of values, or a map of tests that must all pass.
    pub fn tests(&mut self, setting: Setting<'_>, pick: &Pick) -> Option<Vec<Predicate>> {
        let node = setting.node;
        if node.items().is_some_and(<[_]>::is_empty) || node.entries().is_some_and(<[_]>::is_empty)
        {
            let message = format!("the test of {} is empty", quote(setting.key));
            self.report.error(node.at, message, "list the values to keep, or remove the test");
            return None;
        }
        let Some(entries) = node.entries() else {
            let values = collect_all(setting.each().map(|value| self.expected_value(value, pick)))?;
            return Some(vec![Predicate::OneOf(values)]);
        };
        self.checked_map(node, format!("the test of {}", quote(setting.key)), &keys::TESTS);
        collect_all(entries.iter().map(|(key, node)| {
            let test = Setting { key, node };
            match key.as_str() {
                "exists" => self.flag(test).map(Predicate::Exists),
                "matches" => self.pattern(test),
                "not" => self.negation(test, pick),
                _ => None,
            }
        }))
    }

    fn negation(&mut self, setting: Setting<'_>, pick: &Pick) -> Option<Predicate> {
        let only = <[Predicate; 1]>::try_from(self.tests(setting, pick)?).ok();
        let [test] = self.or_report(only, || setting.must_be("a single test"))?;
        Some(Predicate::Not(Box::new(test)))
    }

    /// The value to compare a part with. If the part is always text or always a number, the value is read as that type.
    fn expected_value(&mut self, setting: Setting<'_>, pick: &Pick) -> Option<Literal> {
        self.or_report(setting.node.scalar(), || setting.must_be("a value or a list of values"))?;
        let Some(text) = setting.node.text() else { return Some(Literal::Nil) };
        match pick {
            Pick::Value(path) if path.is_empty() => Some(Literal::Text(text.into())),
            Pick::Key | Pick::Topic | Pick::Type | Pick::KeyType => {
                Some(Literal::Text(text.into()))
            }
            Pick::Value(_) | Pick::DecodedKey(_) => {
                Some(match self.ok_or_report(setting.node.to_json(), |diagnostic| diagnostic)? {
                    Json::Bool(flag) => Literal::Bool(flag),
                    // The float may have lost digits.
                    Json::Number(number) if number.is_f64() => Literal::Number(text.into()),
                    Json::Number(number) => Literal::Number(number.to_string()),
                    _ => Literal::Text(text.into()),
                })
            }
            _ => {
                let number = text.parse::<i64>().ok().map(|it| Literal::Number(it.to_string()));
                self.or_report(number, || setting.must_be("a whole number"))
            }
        }
    }

    fn pattern(&mut self, setting: Setting<'_>) -> Option<Predicate> {
        match RegexBuilder::new(self.any_text(setting)?).size_limit(1 << 20).build() {
            Ok(pattern) => Some(Predicate::Matches(pattern)),
            Err(error) => {
                // The lines before the last quote the pattern.
                let error = error.to_string();
                let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                self.report.add(setting.must_be("a regular expression").suggest(why));
                None
            }
        }
    }
}
