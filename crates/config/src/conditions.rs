//! A spout's `where`.

use polybolt_core::plan::Pick;
use polybolt_formats::{Condition, Formats, Literal, PartType, Predicate};
use regex::bytes::RegexBuilder;
use serde_json::Value as Json;

use crate::checker::{Checker, Setting, collect_all};
use crate::diagnostic::quote;
use crate::keys;
use crate::schemas::types_at;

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
                Some(Pick::Attempt | Pick::ReceivedAt | Pick::Headers | Pick::HeaderList) => {
                    let message = format!("`where` cannot test {}", quote(entry.key));
                    self.report.error(at, message, "add it to `outputs`, and test it in a bolt");
                }
                Some(pick) => {
                    let mut tests = self.tests(entry, &pick).unwrap_or_default();
                    if let Some(types) = types_of(&pick, formats) {
                        tests.iter_mut().for_each(|test| self.fit_to_schema(entry, test, &types));
                    }
                    if let Some(names) = type_names(&pick, formats) {
                        tests.iter().for_each(|test| self.known_types(entry, test, &names));
                    }
                    let tests = tests.into_iter();
                    conditions.extend(tests.map(|test| Condition { pick: pick.clone(), test }));
                }
                None => {}
            }
        }
        conditions
    }

    /// Refuses a test whose outcome the schema decides, since it would skip every record or none.
    fn fit_to_schema(&mut self, entry: Setting<'_>, test: &mut Predicate, types: &[PartType]) {
        let wanted = match test {
            Predicate::Not(test) => return self.fit_to_schema(entry, test, types),
            Predicate::Exists(true) if types.is_empty() => "there".to_owned(),
            Predicate::Matches(_) if !types.iter().any(PartType::is_text) => "text".to_owned(),
            Predicate::OneOf(literals) => {
                let is_ruled_out = |it: &&Literal| !types.iter().any(|kind| kind.can_equal(it));
                match literals.iter().filter(|it| **it != Literal::Nil).find(is_ruled_out) {
                    Some(Literal::Text(text)) => format!("the text {}", quote(text)),
                    Some(Literal::Number(text)) => format!("the number {text}"),
                    Some(_) => "a bool".to_owned(),
                    None if types == [PartType::Decimal] => return as_numbers(literals),
                    None => return,
                }
            }
            _ => return,
        };
        let types: Vec<_> = types.iter().map(PartType::to_string).collect();
        let held = if types.is_empty() { "nil".to_owned() } else { types.join(" or ") };
        let message = format!("by the schema, {} is never {wanted}", quote(entry.key));
        self.report.error(entry.node.at, message, format!("it is always {held}"));
    }

    /// Refuses a test for a type that the schema does not have.
    fn known_types(&mut self, entry: Setting<'_>, test: &Predicate, names: &[&str]) {
        match test {
            Predicate::Not(test) => self.known_types(entry, test, names),
            Predicate::OneOf(literals) => {
                for literal in literals {
                    if let Literal::Text(wanted) = literal
                        && !names
                            .iter()
                            .any(|name| format!(".{name}").ends_with(&format!(".{wanted}")))
                    {
                        let message = format!("the schema has no type {}", quote(wanted));
                        self.report.unknown(entry.node.at, message, wanted, names);
                    }
                }
            }
            _ => {}
        }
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

/// What a part of the key or the value can be, if a schema's file says.
fn types_of(pick: &Pick, formats: &Formats) -> Option<Vec<PartType>> {
    let types = match pick {
        Pick::Value(steps) if !steps.is_empty() => types_at(&formats.value, steps),
        Pick::DecodedKey(steps) => types_at(&formats.key, steps),
        _ => None,
    };
    types.map(Result::unwrap_or_default)
}

/// The names that `type` or `key_type` can hold, if a schema's file says.
fn type_names<'f>(pick: &Pick, formats: &'f Formats) -> Option<Vec<&'f str>> {
    match pick {
        Pick::Type => formats.value.type_names(),
        Pick::KeyType => formats.key.type_names(),
        _ => None,
    }
}

/// So `"19.99"` equals a decimal with more places.
fn as_numbers(literals: &mut [Literal]) {
    for literal in literals {
        if let Literal::Text(text) = literal {
            *literal = Literal::Number(std::mem::take(text));
        }
    }
}
