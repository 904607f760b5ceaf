//! Reads text as editors save it: with a byte-order mark, CRLF, blank lines, or no last line end.

use std::io::{self, BufRead, BufReader, Read};

use polybolt_config::FileOrStdio;
use polybolt_core::value::Tuples;
use polybolt_formats::decode::{BATCH_BYTES, BATCH_RECORDS};

use crate::error::{FileError, Result, failed_to};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const READ_BYTES: usize = 256 << 10;

/// Lines that could be read together without waiting.
#[derive(Debug, Default)]
pub struct Chunk {
    texts: Tuples,
    numbers: Vec<i64>,
    /// The number of the next line.
    pub end: i64,
    /// An estimate of the file's total lines, from the average length so far.
    pub estimated_lines: i64,
}

impl Chunk {
    /// Each line that is not blank, with its number counted from 0.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (i64, &[u8])> {
        self.numbers.iter().copied().zip(self.texts.iter())
    }

    /// The total length of its lines, in bytes.
    pub fn size(&self) -> usize {
        self.texts.size()
    }
}

/// An iterator of chunks. It waits for input only while it has no line to give.
pub struct Lines {
    reader: BufReader<Box<dyn Read + Send>>,
    path: String,
    limit: usize,
    line: Vec<u8>,
    number: i64,
    bytes_read: u64,
    /// The input's length in bytes, or zero if it is not known.
    length: u64,
    /// Held back until the lines before it have been given.
    error: Option<FileError>,
    ended: bool,
}

impl Lines {
    /// Reads lines of at most `limit` bytes. `path` names the input in errors.
    pub fn new(reader: impl Read + Send + 'static, path: String, limit: usize) -> Self {
        let reader = BufReader::with_capacity(READ_BYTES, Box::new(reader) as Box<dyn Read + Send>);
        Self {
            reader,
            path,
            limit,
            line: Vec::new(),
            number: 0,
            bytes_read: 0,
            length: 0,
            error: None,
            ended: false,
        }
    }

    /// Notes how many bytes there are to read.
    pub fn of_length(self, length: u64) -> Self {
        Self { length, ..self }
    }

    fn estimated_lines(&self) -> i64 {
        let bytes_left = self.length.saturating_sub(self.bytes_read) as f64;
        let lines_left = bytes_left * self.number as f64 / self.bytes_read.max(1) as f64;
        self.number.saturating_add(lines_left.ceil() as i64)
    }

    /// Reads a file as far as it goes now, so that a topology that appends to its own input still ends.
    pub fn open(file: &FileOrStdio, limit: usize) -> Result<Self> {
        let FileOrStdio::Path(path) = file else {
            return Ok(Self::new(io::stdin(), "standard input".to_owned(), limit));
        };
        let file = std::fs::File::open(path).map_err(failed_to("read", path.display()))?;
        let length = file.metadata().map_err(failed_to("read", path.display()))?.len();
        // Pipes and devices have no length.
        let most = if length == 0 { u64::MAX } else { length };
        Ok(Self::new(file.take(most), path.display().to_string(), limit).of_length(length))
    }

    fn read_into(&mut self, chunk: &mut Chunk) -> Result<()> {
        self.line.clear();
        let most = self.limit.saturating_add(BYTE_ORDER_MARK.len() + b"\r\n".len());
        let read = self.reader.by_ref().take(most as u64).read_until(b'\n', &mut self.line);
        if read.map_err(failed_to("read", &self.path))? == 0 {
            self.ended = true;
            return Ok(());
        }
        let mut text = self.line.strip_suffix(b"\n").unwrap_or(&self.line);
        text = text.strip_suffix(b"\r").unwrap_or(text);
        if self.number == 0 {
            // UTF-16 is refused here, since most of its lines would pass for UTF-8 with a NUL beside each letter.
            if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = text {
                return Err(FileError::Utf16(self.path.clone()));
            }
            text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
            if !self.line.ends_with(b"\n") && text.contains(&b'\r') {
                tracing::warn!("{} is read as one record: its lines end in CR, not LF", self.path);
            }
        }
        if text.len() > self.limit {
            let (path, line, limit) = (self.path.clone(), self.number + 1, self.limit);
            return Err(FileError::LongLine { path, line, limit });
        }
        if !text.trim_ascii_start().is_empty() {
            chunk.texts.push(text);
            chunk.numbers.push(self.number);
        }
        self.number += 1;
        self.bytes_read += self.line.len() as u64;
        chunk.end = self.number;
        Ok(())
    }
}

impl Iterator for Lines {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Result<Chunk>> {
        let mut chunk = Chunk::default();
        while !self.ended && chunk.numbers.len() < BATCH_RECORDS && chunk.size() < BATCH_BYTES {
            if !chunk.numbers.is_empty() && memchr::memchr(b'\n', self.reader.buffer()).is_none() {
                break;
            }
            if let Err(error) = self.read_into(&mut chunk) {
                self.error = Some(error);
                self.ended = true;
            }
        }
        chunk.estimated_lines = self.estimated_lines();
        if chunk.numbers.is_empty() { self.error.take().map(Err) } else { Some(Ok(chunk)) }
    }
}
