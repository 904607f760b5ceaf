/// The parts of a value that are needed. A decoder may leave the others out of its maps.
#[derive(Debug, Default, Clone)]
pub struct Selection {
    is_whole: bool,
    keys: Vec<(String, Selection)>,
}

static WHOLE: Selection = Selection { is_whole: true, keys: Vec::new() };

impl Selection {
    /// All of a value.
    pub fn whole() -> &'static Self {
        &WHOLE
    }

    /// Adds all that lies under a path of keys.
    pub fn add<'a>(&mut self, path: impl IntoIterator<Item = &'a str>) {
        let mut at = self;
        for key in path {
            let index = match at.keys.iter().position(|(known, _)| known == key) {
                Some(index) => index,
                None => {
                    at.keys.push((key.to_owned(), Self::default()));
                    at.keys.len() - 1
                }
            };
            at = &mut at.keys[index].1;
        }
        at.is_whole = true;
    }

    /// What is wanted of a map's entry, if anything.
    pub(super) fn under(&self, key: &str) -> Option<&Self> {
        if self.is_whole {
            return Some(&WHOLE);
        }
        self.keys.iter().find(|(known, _)| known == key).map(|(_, part)| part)
    }

    /// The wanted entries of a map, unless all are.
    pub(super) fn keys(&self) -> Option<&[(String, Self)]> {
        (!self.is_whole).then_some(&self.keys)
    }
}
