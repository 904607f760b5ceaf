//! Notes: what a record has that its plain value cannot show, such as the branch of an Avro union.
//!
//! They are the first entry of the record's origin, so they go wherever that goes, into hop records and dead letters
//! too. No bolt is shown them. A Kafka sink gets them as one more field after the last of each tuple.

use crate::Carried;
use crate::value::{Head, skip, write};

/// Their key in an origin. It ends with the version of their stored format.
pub const KEY: &str = "$notes1";

/// An origin's encoded notes, and the number and encoding of its other entries.
fn split(mut origin: &[u8]) -> Option<(&[u8], usize, &[u8])> {
    let Ok(Head::Map(count @ 1..)) = Head::read(&mut origin) else { return None };
    if Head::read(&mut origin) != Ok(Head::Text(KEY.as_bytes())) {
        return None;
    }
    let rest = skip(origin).ok()?;
    Some((&origin[..origin.len() - rest.len()], count - 1, rest))
}

/// The encoded notes of an origin, if it has any.
pub fn of(origin: &[u8]) -> Option<&[u8]> {
    split(origin).map(|(notes, ..)| notes)
}

/// An origin without its notes, unless that leaves nothing.
pub fn removed_from(origin: &Carried) -> Option<Carried> {
    let Some((_, count, entries)) = split(origin) else { return Some(origin.clone()) };
    (count > 0).then(|| {
        let mut map = Vec::new();
        write::map(&mut map, count);
        map.extend_from_slice(entries);
        map.into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_are_told_apart_from_what_a_spout_carries() {
        let carried = Carried::from(&b"\x81\xa6offset\x07"[..]);
        let both = Carried::from(&b"\x82\xa7$notes1\x92\xc0\x90\xa6offset\x07"[..]);
        let only = Carried::from(&b"\x81\xa7$notes1\x92\xc0\x90"[..]);
        assert_eq!([of(&carried), of(&both)], [None, Some(&b"\x92\xc0\x90"[..])]);
        assert_eq!(removed_from(&both), Some(carried.clone()));
        assert_eq!(removed_from(&carried), Some(carried));
        assert_eq!(removed_from(&only), None);
    }
}
