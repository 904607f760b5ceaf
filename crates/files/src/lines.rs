//! Reads text as editors save it: in UTF-8 or UTF-16, with CRLF, blank lines, or no last line end.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use polybolt_config::FileOrStdio;
use polybolt_core::decoded;
use polybolt_core::value::Tuples;
use polybolt_formats::decode::{BATCH_BYTES, BATCH_RECORDS};

use crate::error::{FileError, Result, failed_to};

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
    /// The bytes of the lines so far, once decoded.
    bytes_read: u64,
    /// The bytes that the decoder has taken from the input.
    raw_bytes_read: Arc<AtomicU64>,
    /// The input's length in bytes, or zero if it is not known.
    length: u64,
    /// Held back until the lines before it have been given.
    error: Option<FileError>,
    ended: bool,
}

impl Lines {
    /// Reads lines of at most `limit` bytes. `path` names the input in errors.
    pub fn new(reader: impl Read + Send + 'static, path: String, limit: usize) -> Self {
        let raw_bytes_read = Arc::default();
        let text = decoded(CountingReader(reader, Arc::clone(&raw_bytes_read)));
        Self { raw_bytes_read, ..Self::of_text(text, path, limit) }
    }

    /// Reads a pipe or a terminal, whose lines are passed on as they come.
    fn of_stream(
        mut reader: impl BufRead + Send + 'static,
        path: String,
        limit: usize,
    ) -> Result<Self> {
        // The decoder waits for three bytes. A first line that is shorter must not wait for a second one.
        let mut start = Vec::new();
        reader.by_ref().take(2).read_until(b'\n', &mut start).map_err(failed_to("read", &path))?;
        let is_whole_line = start.ends_with(b"\n");
        let reader = io::Cursor::new(start).chain(reader);
        Ok(if is_whole_line {
            Self::of_text(reader, path, limit)
        } else {
            Self::new(reader, path, limit)
        })
    }

    fn of_text(text: impl Read + Send + 'static, path: String, limit: usize) -> Self {
        Self {
            reader: BufReader::with_capacity(READ_BYTES, Box::new(text)),
            path,
            limit,
            line: Vec::new(),
            number: 0,
            bytes_read: 0,
            raw_bytes_read: Arc::default(),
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
        if self.length == 0 {
            return self.number;
        }
        let (buffered, raw) =
            (self.reader.buffer().len() as f64, self.raw_bytes_read.load(Ordering::Relaxed));
        let growth = (self.bytes_read as f64 + buffered) / raw.max(1) as f64;
        let bytes_left = buffered + self.length.saturating_sub(raw) as f64 * growth;
        let lines_left = bytes_left * self.number as f64 / self.bytes_read.max(1) as f64;
        self.number.saturating_add(lines_left.ceil() as i64)
    }

    /// Reads a file as far as it goes now, so that a topology that appends to its own input still ends.
    pub fn open(file: &FileOrStdio, limit: usize) -> Result<Self> {
        let FileOrStdio::Path(path) = file else {
            return Self::of_stream(
                BufReader::new(io::stdin()),
                "standard input".to_owned(),
                limit,
            );
        };
        let file = std::fs::File::open(path).map_err(failed_to("read", path.display()))?;
        let length = file.metadata().map_err(failed_to("read", path.display()))?.len();
        let path = path.display().to_string();
        match length {
            // Pipes and devices have no length.
            0 => Self::of_stream(BufReader::new(file), path, limit),
            _ => Ok(Self::new(file.take(length), path, limit).of_length(length)),
        }
    }

    fn read_into(&mut self, chunk: &mut Chunk) -> Result<()> {
        self.line.clear();
        let most = self.limit.saturating_add(b"\r\n".len());
        let read = self.reader.by_ref().take(most as u64).read_until(b'\n', &mut self.line);
        if read.map_err(failed_to("read", &self.path))? == 0 {
            self.ended = true;
            return Ok(());
        }
        let mut text = self.line.strip_suffix(b"\n").unwrap_or(&self.line);
        text = text.strip_suffix(b"\r").unwrap_or(text);
        if self.number == 0 && !self.line.ends_with(b"\n") && text.contains(&b'\r') {
            tracing::warn!("{} is read as one record: its lines end in CR, not LF", self.path);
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
            let may_wait =
                self.length == 0 && memchr::memchr(b'\n', self.reader.buffer()).is_none();
            if may_wait && !chunk.numbers.is_empty() {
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

/// Refuses a file that does not start as UTF-8. Lines that were appended to it could not be read back.
pub(crate) fn check_utf8(file: impl Read) -> io::Result<()> {
    let mut start = Vec::new();
    file.take(4).read_to_end(&mut start)?;
    match str::from_utf8(&start) {
        Err(error) if error.error_len().is_some() => {
            Err(io::Error::other("lines are added to it in UTF-8: save it as UTF-8"))
        }
        _ => Ok(()),
    }
}

struct CountingReader<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for CountingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}
