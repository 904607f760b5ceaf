//! A record's key or its value: opened once, then tested and picked from.

use std::sync::Arc;

use polybolt_core::plan::PathSegment;
use polybolt_core::value::json::{self, Mode};
use polybolt_core::value::{is_utf8, write};

use super::DecodeError;
use super::filter::{Check, Seen};
use super::paths::{PathId, Paths};
use crate::framing::unframe;
use crate::reader::SchemaReader;
use crate::record::{Headers, put_bytes};
use crate::{Format, Framing, SchemaLanguage, Selection, Side};

/// What a spout wants of one half of its records.
#[derive(Default)]
pub struct Wants {
    paths: Paths,
    selection: Selection,
    picks_whole: bool,
    any: bool,
}

impl Wants {
    pub fn path(&mut self, steps: &[PathSegment]) -> PathId {
        self.any = true;
        // A list is decoded whole.
        self.selection.add(steps.iter().map_while(PathSegment::key));
        self.paths.add(steps)
    }

    /// The whole needs no path.
    pub fn pick(&mut self, steps: &[PathSegment]) -> Option<PathId> {
        if !steps.is_empty() {
            return Some(self.path(steps));
        }
        self.selection.add([]);
        self.picks_whole = true;
        None
    }
}

pub struct Half {
    side: Side,
    how: How,
    paths: Paths,
}

enum How {
    Text,
    Bytes,
    Json {
        framing: Framing,
        /// If not, transcoding the whole is all there is to do.
        searches: bool,
        /// Where the JSON starts in the record last opened.
        start: usize,
    },
    Schema {
        reader: Box<SchemaReader>,
        /// Whether the record is a file's line, in JSON.
        is_line: bool,
        /// The wanted parts of the record last opened.
        packed: Vec<u8>,
    },
}

impl Half {
    pub fn new(side: Side, format: &Format, wants: Wants, is_line: bool) -> Self {
        let json =
            |framing| How::Json { framing, searches: wants.any || !wants.picks_whole, start: 0 };
        let how = match format {
            // A key that nobody looks at cannot make its record a bad one.
            _ if side == Side::Key && !wants.any && !wants.picks_whole => How::Bytes,
            Format::Text => How::Text,
            Format::Bytes => How::Bytes,
            Format::Json => json(Framing::None),
            Format::Schema(format) if matches!(format.language, SchemaLanguage::Json(_)) => {
                json(format.framing)
            }
            Format::Schema(format) => {
                let reader = Box::new(SchemaReader::new(Arc::clone(format), side, wants.selection));
                How::Schema { reader, is_line, packed: Vec::new() }
            }
        };
        Self { side, how, paths: wants.paths }
    }

    /// Whether [`admits`](Self::admits) has anything to do.
    pub fn needs_opening(&self) -> bool {
        !matches!(
            self.how,
            How::Text | How::Bytes | How::Json { framing: Framing::None, searches: false, .. }
        )
    }

    pub fn reader(&mut self) -> Option<&mut SchemaReader> {
        if let How::Schema { reader, .. } = &mut self.how { Some(reader) } else { None }
    }

    pub fn is_waiting(&self) -> bool {
        matches!(&self.how, How::Schema { reader, .. } if reader.is_waiting())
    }

    /// Opens a record, and says whether it passes the checks.
    #[inline]
    pub fn admits(
        &mut self,
        checks: &[(PathId, Check)],
        raw: Option<&[u8]>,
        headers: Headers<'_>,
    ) -> Result<bool, DecodeError> {
        self.open(raw, headers)?;
        for (path, check) in checks {
            if !self.passes(*path, check, raw)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Finds the parts that tests and picks need.
    #[inline]
    fn open(&mut self, raw: Option<&[u8]>, headers: Headers<'_>) -> Result<(), DecodeError> {
        let side = self.side;
        match (&mut self.how, raw) {
            (How::Json { framing, searches, start }, Some(raw)) => {
                let framed = unframe(*framing, side, raw, headers, None);
                let text =
                    framed.map_err(|error| DecodeError::Schema(side.name(), error.into()))?.body;
                *start = raw.len() - text.len();
                if *searches {
                    self.paths
                        .search(text)
                        .map_err(|error| DecodeError::Json(side.name(), error))?;
                }
            }
            (How::Schema { reader, is_line, packed }, Some(raw)) => {
                packed.clear();
                let read = if *is_line {
                    reader.read_line(raw, packed)
                } else {
                    reader.read(raw, headers, packed)
                };
                read.map_err(|error| DecodeError::Schema(side.name(), error))?;
                self.paths.search_packed(packed);
            }
            _ => {}
        }
        Ok(())
    }

    /// A part of the record last opened, or all of it, as JSON or as msgpack. In a tombstone all are absent.
    #[inline]
    fn part<'a>(&'a self, path: Option<PathId>, raw: Option<&'a [u8]>) -> Option<&'a [u8]> {
        let content = match &self.how {
            How::Text | How::Bytes => raw?,
            How::Json { start, .. } => &raw?[*start..],
            How::Schema { packed, .. } => raw.map(|_| packed.as_slice())?,
        };
        path.map_or(Some(content), |path| self.paths.found(path, content))
    }

    fn passes(&self, path: PathId, check: &Check, raw: Option<&[u8]>) -> Result<bool, DecodeError> {
        match (self.part(Some(path), raw), &self.how) {
            (Some(part), How::Schema { .. }) => Ok(check.passes(Seen::of(part))),
            (part, _) => {
                check.passes_json(part).map_err(|error| DecodeError::Json(self.side.name(), error))
            }
        }
    }

    #[inline]
    pub fn write(
        &self,
        path: Option<PathId>,
        raw: Option<&[u8]>,
        out: &mut Vec<u8>,
    ) -> Result<(), DecodeError> {
        match (self.part(path, raw), &self.how) {
            (Some(text), How::Text) if is_utf8(text) => write::utf8(out, text),
            (Some(_), How::Text) => return Err(DecodeError::NotUtf8(self.side.name())),
            (Some(text), How::Json { .. }) => json::parse(text, Mode::Plain, out)
                .map_err(|error| DecodeError::Json(self.side.name(), error))?,
            (Some(packed), How::Schema { .. }) => out.extend_from_slice(packed),
            (bytes, _) => put_bytes(out, bytes),
        }
        Ok(())
    }
}
