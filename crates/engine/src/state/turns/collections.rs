//! A key's lists and maps. Each entry has a row, named by its collection and then by its index or key.

use std::ops::ControlFlow;

use polybolt_core::value::{self, write};

use crate::state::encoding::{Reader, after};
use crate::state::rejection::{MAX_KEY_BYTES, Rejection};
use crate::state::rows::{ENTRY, Rows};

/// The answer to a fetch from a collection that is not there.
pub const NO_ENTRIES: &[u8] = &[0x93, 0, 0x90, 0xc0];
const PAGE_ENTRIES: usize = 1000;
const PAGE_BYTES: usize = 1 << 20;

/// The names and old values of the rows that a turn has written.
pub type Undo = Vec<(Vec<u8>, Vec<u8>)>;

#[derive(Debug, Clone)]
pub struct Collection {
    pub name: String,
    pub is_list: bool,
    size: u64,
}

/// Those that have entries.
#[derive(Debug, Clone, Default)]
pub struct Collections(Vec<Collection>);

impl Collections {
    pub fn read(list: Reader<'_>) -> Self {
        let one = |encoded| {
            let mut parts = Reader::new(encoded);
            Some(Collection {
                name: parts.text()?.to_owned(),
                is_list: parts.uint() > 0,
                size: parts.uint(),
            })
        };
        Self(list.filter_map(one).collect())
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        write::list(out, self.0.len());
        for Collection { name, is_list, size } in &self.0 {
            write::list(out, 3);
            write::text(out, name);
            write::uint(out, (*is_list).into());
            write::uint(out, *size);
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Collection> {
        self.0.iter()
    }

    pub fn append(
        &mut self,
        rows: &mut Rows<'_>,
        undo: &mut Undo,
        name: &str,
        value: &[u8],
    ) -> Result<(), Rejection> {
        Rejection::check_size("an entry of a list", name.len() + value.len(), rows.room())?;
        let list = self.open(name, true)?;
        let mut row = prefix(name);
        write::uint(&mut row, list.size);
        list.size += 1;
        rows.write_listed(&row, value, 0);
        undo.push((row, Vec::new()));
        Ok(())
    }

    /// Sets an entry of a map, or with an empty value removes it.
    pub fn put(
        &mut self,
        rows: &mut Rows<'_>,
        undo: &mut Undo,
        name: &str,
        key: &[u8],
        value: &[u8],
    ) -> Result<(), Rejection> {
        let row = entry(name, key)?;
        Rejection::check_size("an entry of a map", row.len() + value.len(), rows.room())?;
        let map = self.open(name, false)?;
        let old = if map.size > 0 { rows.read_listed(&row) } else { Vec::new() };
        map.size =
            (map.size + u64::from(!value.is_empty())).saturating_sub(u64::from(!old.is_empty()));
        self.0.retain(|it| it.size > 0);
        if old != value {
            rows.write_listed(&row, value, old.len());
            undo.push((row, old));
        }
        Ok(())
    }

    /// Removes one collection, or with no name all.
    pub fn remove(&mut self, rows: &mut Rows<'_>, undo: &mut Undo, name: Option<&str>) {
        for removed in self.0.extract_if(.., |it| name.is_none_or(|name| name == it.name)) {
            undo.append(&mut rows.remove_all(&prefix(&removed.name)));
        }
    }

    /// Answers a fetch.
    pub fn answer(
        &self,
        rows: &mut Rows<'_>,
        name: &str,
        request: &str,
        argument: &[u8],
    ) -> Result<Vec<u8>, Rejection> {
        let Some(collection) = self.0.iter().find(|it| it.name == name) else {
            return Ok(NO_ENTRIES.to_vec());
        };
        let (start, mut answer) = (prefix(name), Vec::new());
        write::list(&mut answer, 3);
        write::uint(&mut answer, collection.size);
        let (entries, mut count, mut cursor) = (write::Open::new(&mut answer), 0, None);
        let mut add = |row: &[u8], value: &[u8]| {
            if count == PAGE_ENTRIES || answer.len() >= PAGE_BYTES {
                cursor = Some(row[start.len()..].to_vec());
                return ControlFlow::Break(());
            }
            count += 1;
            write::list(&mut answer, 2);
            answer.extend_from_slice(&row[start.len()..]);
            answer.extend_from_slice(value);
            ControlFlow::Continue(())
        };
        match (request, value::Value::of(argument)) {
            ("size", _) => {}
            ("get", _) => {
                let row = entry(name, argument)?;
                let value = rows.read_listed(&row);
                let _ = (!value.is_empty()).then(|| add(&row, &value));
            }
            ("page", value::Value::Nil) => rows.scan(&start, &after(&start), add),
            ("page", value::Value::Bytes(cursor)) if cursor.len() <= MAX_KEY_BYTES => {
                rows.scan(&[&start, cursor].concat(), &after(&start), add)
            }
            _ => return Err(Rejection::Protocol("a fetch has an unknown request or cursor")),
        }
        entries.close_list(&mut answer, count);
        match cursor {
            Some(cursor) => write::bytes(&mut answer, &cursor),
            None => write::nil(&mut answer),
        }
        Ok(answer)
    }

    /// Shows each entry's index or key, and its value.
    pub fn each(rows: &mut Rows<'_>, name: &str, mut visit: impl FnMut(&[u8], &[u8])) {
        let start = prefix(name);
        rows.each(&start, |row, value| visit(&row[start.len()..], value));
    }

    fn open(&mut self, name: &str, is_list: bool) -> Result<&mut Collection, Rejection> {
        let collection = match self.0.iter().position(|it| it.name == name) {
            Some(at) => &mut self.0[at],
            None => self.0.push_mut(Collection { name: name.to_owned(), is_list, size: 0 }),
        };
        if collection.is_list == is_list {
            Ok(collection)
        } else {
            Err(Rejection::TwoKinds(name.to_owned()))
        }
    }
}

fn prefix(name: &str) -> Vec<u8> {
    let mut prefix = vec![ENTRY];
    write::text(&mut prefix, name);
    prefix
}

/// The shortest msgpack of whole numbers from 0 up sorts as they do.
fn entry(name: &str, key: &[u8]) -> Result<Vec<u8>, Rejection> {
    let mut row = prefix(name);
    value::exact(key, &mut row);
    Rejection::check_size("a map's name and key", row.len(), MAX_KEY_BYTES).map(|()| row)
}
