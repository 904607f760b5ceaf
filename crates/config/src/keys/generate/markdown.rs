//! The tables in docs/. A region's argument names the groups whose keys it lists.
//!
//! A group that no page names is listed under the first key that holds it, as `retry.attempts` is under `retry`. So
//! every key is in some table.

use std::collections::{HashMap, HashSet};

use super::regions;
use super::walk::maps_in;
use crate::keys::spec::{KeyGroup, KeySpec, MapSpec, Presence};

/// Takes each page's path and text, and gives them back with the tables filled in.
pub(super) fn fill_pages(topology: &MapSpec, pages: &[(String, String)]) -> Vec<(String, String)> {
    let arguments = pages.iter().flat_map(|(_, text)| text.lines().filter_map(regions::argument));
    let mut layout = TableLayout {
        named: arguments.flat_map(str::split_whitespace).collect(),
        ..TableLayout::default()
    };
    for group in topology.groups {
        assert!(layout.named.contains(group.name), "no page lists the group `{}`", group.name);
        layout.add(group);
    }
    let fill = |(path, text): &(String, String)| {
        let page = path.trim_start_matches("docs/");
        (path.clone(), regions::fill(text, |groups| layout.table(groups, page)))
    };
    pages.iter().map(fill).collect()
}

#[derive(Default)]
struct TableLayout<'p> {
    /// The groups that some page names.
    named: HashSet<&'p str>,
    groups: HashMap<&'static str, &'static KeyGroup>,
    /// The other groups, by the names of the group and the key that they are listed under.
    nested: HashMap<(&'static str, &'static str), Vec<&'static KeyGroup>>,
}

impl TableLayout<'_> {
    fn add(&mut self, group: &'static KeyGroup) {
        self.groups.insert(group.name, group);
        for key in group.keys {
            for inner in maps_in(key.value).iter().flat_map(|map| map.groups) {
                if let Some(first) = self.groups.get(inner.name) {
                    assert_eq!(first.names(), inner.names(), "two groups are `{}`", inner.name);
                    continue;
                }
                if !self.named.contains(inner.name) {
                    self.nested.entry((group.name, key.name)).or_default().push(inner);
                }
                self.add(inner);
            }
        }
    }

    /// A group's keys with their dotted paths, each followed by those listed under it.
    fn rows(&self, group: &KeyGroup, prefix: &str) -> Vec<(String, KeySpec)> {
        let mut rows = Vec::new();
        for key in group.keys {
            let path = format!("{prefix}{}", key.name);
            rows.push((path.clone(), *key));
            for inner in self.nested.get(&(group.name, key.name)).into_iter().flatten() {
                rows.extend(self.rows(inner, &format!("{path}.")));
            }
        }
        rows
    }

    fn table(&self, groups: &str, page: &str) -> String {
        let rows = groups.split_whitespace().flat_map(|name| match self.groups.get(name) {
            Some(group) => self.rows(group, ""),
            None => panic!("{page} names the group `{name}`, which is not in the table"),
        });
        let rows: Vec<_> = rows.collect();
        let has_defaults = rows.iter().any(|(path, key)| !default(path, key).is_empty());
        let mut table = String::from(if has_defaults {
            "\n| Key | Default | Meaning |\n|---|---|---|\n"
        } else {
            "\n| Key | Meaning |\n|---|---|\n"
        });
        for (path, key) in &rows {
            table += &cell(&format!("`{path}`"));
            if has_defaults {
                table += &cell(&default(path, key));
            }
            table += &cell(key.description);
            table += "|\n";
        }
        table.replace(&format!("]({page}#"), "](#") + "\n"
    }
}

fn default(path: &str, key: &KeySpec) -> String {
    match (key.presence, path.rsplit('.').nth(1)) {
        (Presence::Required, Some(parent)) => format!("required in `{parent}`"),
        (Presence::Required, None) => "required".into(),
        (Presence::DefaultIs(default), _) => default.into(),
        (Presence::Exclusive | Presence::Optional, _) => String::new(),
    }
}

fn cell(text: &str) -> String {
    if text.is_empty() { "| ".into() } else { format!("| {} ", text.replace('|', r"\|")) }
}
