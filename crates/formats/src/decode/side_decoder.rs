//! Decodes a record's key or its value. Each record is parsed once, and then tested and picked from.

use std::sync::Arc;

use polybolt_core::plan::PathSegment;
use polybolt_core::value::json::{self, Mode};
use polybolt_core::value::{is_utf8, write};
use polybolt_core::without_bom;

use super::error::DecodeError;
use super::filter::{Check, Operand};
use super::paths::{PathId, Paths};
use crate::debezium::ChangeReader;
use crate::framing::unframe;
use crate::reader::SchemaReader;
use crate::record::{Headers, put_bytes};
use crate::{Format, Formats, Framing, SchemaLanguage, Selection, Side};

/// The parts of a key or value that a spout tests or picks.
#[derive(Default)]
pub struct Projection {
    paths: Paths,
    selection: Selection,
    picks_whole: bool,
    any: bool,
    names_type: bool,
}

impl Projection {
    pub fn path(&mut self, steps: &[PathSegment]) -> PathId {
        self.any = true;
        // A list is decoded whole.
        self.selection.add(steps.iter().map_while(PathSegment::key));
        self.paths.add(steps)
    }

    /// Adds a part, and returns the path of each step toward it.
    pub fn trail(&mut self, steps: &[PathSegment]) -> Vec<PathId> {
        self.path(steps);
        (1..=steps.len()).map(|length| self.paths.add(&steps[..length])).collect()
    }

    /// Adds a part to pick. The whole value needs no path, and gives `None`.
    pub fn pick(&mut self, steps: &[PathSegment]) -> Option<PathId> {
        if !steps.is_empty() {
            return Some(self.path(steps));
        }
        self.selection.add([]);
        self.picks_whole = true;
        None
    }

    /// Asks for the name of each record's type.
    pub fn name_type(&mut self) {
        self.any = true;
        self.names_type = true;
    }
}

pub struct SideDecoder {
    side: Side,
    mode: DecodeMode,
    paths: Paths,
}

enum DecodeMode {
    Text,
    Bytes,
    Json {
        framing: Framing,
        /// Whether to search for paths. If not, the whole text is just transcoded.
        searches: bool,
        /// Where the JSON starts in the record last parsed.
        start: usize,
    },
    Schema {
        reader: Box<SchemaReader>,
        /// Whether the record is a file's line, in JSON.
        is_line: bool,
        /// The selected parts of the record last parsed.
        packed: Vec<u8>,
    },
    Debezium {
        reader: Box<ChangeReader>,
        /// All of the record last parsed.
        packed: Vec<u8>,
    },
}

impl SideDecoder {
    pub fn new(side: Side, formats: &Formats, projection: Projection, is_line: bool) -> Self {
        let format = if side == Side::Key { &formats.key } else { &formats.value };
        let json = |framing| DecodeMode::Json {
            framing,
            searches: projection.any || !projection.picks_whole,
            start: 0,
        };
        let mode = match format {
            // A key that nobody looks at cannot make its record a bad one.
            _ if side == Side::Key && !projection.any && !projection.picks_whole => {
                DecodeMode::Bytes
            }
            Format::Text => DecodeMode::Text,
            Format::Bytes => DecodeMode::Bytes,
            _ if formats.debezium => {
                let reader =
                    Box::new(ChangeReader::new(side, format, is_line, projection.names_type));
                DecodeMode::Debezium { reader, packed: Vec::new() }
            }
            Format::Json => json(Framing::None),
            Format::Schema(format) if matches!(format.language, SchemaLanguage::Json(_)) => {
                json(format.framing)
            }
            Format::Schema(format) => {
                let Projection { selection, names_type, .. } = projection;
                let reader =
                    Box::new(SchemaReader::new(Arc::clone(format), side, selection, names_type));
                DecodeMode::Schema { reader, is_line, packed: Vec::new() }
            }
        };
        Self { side, mode, paths: projection.paths }
    }

    /// Whether [`admits`](Self::admits) has anything to do.
    pub fn needs_parsing(&self) -> bool {
        !matches!(
            self.mode,
            DecodeMode::Text
                | DecodeMode::Bytes
                | DecodeMode::Json { framing: Framing::None, searches: false, .. }
        )
    }

    pub fn reader(&mut self) -> Option<&mut SchemaReader> {
        match &mut self.mode {
            DecodeMode::Schema { reader, .. } => Some(reader),
            DecodeMode::Debezium { reader, .. } => reader.schema_reader_mut(),
            _ => None,
        }
    }

    /// The reader that has read this key or value, which is the one last parsed.
    fn reader_of(&self, raw: Option<&[u8]>) -> Option<&SchemaReader> {
        match &self.mode {
            DecodeMode::Schema { reader, .. } => raw.map(|_| &**reader),
            DecodeMode::Debezium { reader, .. } => raw.and(reader.schema_reader()),
            _ => None,
        }
    }

    /// The name of its type. A tombstone has none.
    pub fn type_name(&self, raw: Option<&[u8]>) -> Option<&str> {
        Some(self.reader_of(raw)?.type_name()).filter(|name| !name.is_empty())
    }

    /// Its [notes](polybolt_core::notes), which may be empty.
    pub fn notes(&self, raw: Option<&[u8]>) -> &[u8] {
        self.reader_of(raw).map_or(&[], SchemaReader::notes)
    }

    pub fn is_waiting(&self) -> bool {
        match &self.mode {
            DecodeMode::Schema { reader, .. } => reader.is_waiting(),
            DecodeMode::Debezium { reader, .. } => {
                reader.schema_reader().is_some_and(SchemaReader::is_waiting)
            }
            _ => false,
        }
    }

    /// Parses a record, and says whether it passes the checks.
    #[inline]
    pub fn admits(
        &mut self,
        checks: &[(PathId, Check)],
        raw: Option<&[u8]>,
        headers: Headers<'_>,
    ) -> Result<bool, DecodeError> {
        self.parse(raw, headers)?;
        for (path, check) in checks {
            if !self.passes(*path, check, raw)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Finds the parts that tests and picks need.
    #[inline]
    fn parse(&mut self, raw: Option<&[u8]>, headers: Headers<'_>) -> Result<(), DecodeError> {
        let side = self.side;
        match (&mut self.mode, raw) {
            (DecodeMode::Json { framing, searches, start }, Some(raw)) => {
                let framed = unframe(*framing, side, raw, headers, None);
                let text =
                    framed.map_err(|error| DecodeError::Schema(side.name(), error.into()))?.body;
                *start = raw.len() - text.len();
                if *searches {
                    let found = self.paths.search(without_bom(text));
                    let shape = found.map_err(|error| DecodeError::Json(side.name(), error))?;
                    self.paths.fit(shape, side)?;
                }
            }
            (DecodeMode::Schema { reader, is_line, packed }, Some(raw)) => {
                packed.clear();
                let read = if *is_line {
                    reader.read_line(raw, packed)
                } else {
                    reader.read(raw, headers, packed)
                };
                read.map_err(|error| DecodeError::Schema(side.name(), error))?;
                let shape = self.paths.search_packed(packed);
                self.paths.fit(shape, side)?;
            }
            (DecodeMode::Debezium { reader, packed }, Some(raw)) => {
                packed.clear();
                let read = reader.read(raw, headers, packed);
                read.map_err(|error| DecodeError::Schema(side.name(), error))?;
                let shape = self.paths.search_packed(packed);
                self.paths.fit(shape, side)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// A part of the record last parsed, or all of it, as JSON or as msgpack. In a tombstone every part is absent.
    #[inline]
    fn part<'a>(&'a self, path: Option<PathId>, raw: Option<&'a [u8]>) -> Option<&'a [u8]> {
        let content = match &self.mode {
            DecodeMode::Text | DecodeMode::Bytes => raw?,
            DecodeMode::Json { start, .. } => without_bom(&raw?[*start..]),
            DecodeMode::Schema { packed, .. } | DecodeMode::Debezium { packed, .. } => {
                raw.map(|_| packed.as_slice())?
            }
        };
        path.map_or(Some(content), |path| self.paths.found(path, content))
    }

    /// Whether the record last parsed has the part at the end of a trail, or a nil in place of what would hold it.
    pub fn has(&self, trail: &[PathId], raw: Option<&[u8]>) -> bool {
        match trail.iter().rposition(|&path| self.part(Some(path), raw).is_some()) {
            Some(last) if last + 1 < trail.len() => {
                self.passes(trail[last], &Check::Exists(false), raw).unwrap_or(false)
            }
            last => last.is_some(),
        }
    }

    fn passes(&self, path: PathId, check: &Check, raw: Option<&[u8]>) -> Result<bool, DecodeError> {
        match (self.part(Some(path), raw), &self.mode) {
            (Some(part), DecodeMode::Schema { .. }) => Ok(check.passes(Operand::of_schema(part))),
            (Some(part), DecodeMode::Debezium { .. }) => Ok(check.passes(Operand::of(part))),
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
        match (self.part(path, raw), &self.mode) {
            (Some(text), DecodeMode::Text) if is_utf8(text) => write::utf8(out, text),
            (Some(_), DecodeMode::Text) => return Err(DecodeError::NotUtf8(self.side.name())),
            (Some(text), DecodeMode::Json { .. }) => json::parse(text, Mode::Plain, out)
                .map_err(|error| DecodeError::Json(self.side.name(), error))?,
            (Some(packed), DecodeMode::Schema { .. } | DecodeMode::Debezium { .. }) => {
                out.extend_from_slice(packed)
            }
            (bytes, _) => put_bytes(out, bytes),
        }
        Ok(())
    }
}
