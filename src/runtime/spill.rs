//! The files of staged tuples that do not fit in memory. They have no name, so none outlives the host.
//!
//! The engine's own thread writes them. They are never synced, and a disk that cannot keep up must slow the engine anyway.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;

use polybolt_core::{Event, Spill, SpillId};

#[derive(Debug, Default)]
pub(super) struct Spills(HashMap<SpillId, File>);

impl Spills {
    /// Appends to, reads or deletes a file. Returns an event for the engine after a read or an error.
    pub fn handle(&mut self, id: SpillId, spill: Spill) -> Option<Event> {
        let outcome = self.execute(id, spill).map_err(|error| {
            let folder = std::env::temp_dir();
            format!(
                "its staged tuples pass `staging_bytes` and cannot be kept in {}: {error}; TMPDIR chooses another folder",
                folder.display()
            )
        });
        outcome.transpose().map(|read| Event::Spilled(id, read))
    }

    fn execute(&mut self, id: SpillId, spill: Spill) -> io::Result<Option<Vec<u8>>> {
        let file = match self.0.entry(id) {
            Entry::Occupied(file) => file.into_mut(),
            Entry::Vacant(place) => place.insert(tempfile::tempfile()?),
        };
        match spill {
            Spill::Append(pieces) => {
                let mut writer = BufWriter::new(file);
                for piece in &pieces {
                    writer.write_all(piece)?;
                }
                writer.flush()?;
            }
            Spill::Read(ranges) => {
                let mut bytes = Vec::new();
                for range in ranges {
                    let start = bytes.len();
                    bytes.resize(start + (range.end - range.start) as usize, 0);
                    file.read_exact_at(&mut bytes[start..], range.start)?;
                }
                return Ok(Some(bytes));
            }
            Spill::Delete => {
                self.0.remove(&id);
            }
        }
        Ok(None)
    }
}
