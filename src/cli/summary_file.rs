//! The file of `--summary`. It may replace an earlier summary, and nothing else.

use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, BufReader, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

/// The keys by which a summary is known.
#[derive(Deserialize)]
struct Summary {
    #[serde(rename = "seconds")]
    _seconds: f64,
    #[serde(rename = "spouts")]
    _spouts: IgnoredAny,
}

/// Makes `text` the file's content. If the file is our standard output or error, `text` follows what is there.
pub(super) fn write(path: &Path, text: &str) -> io::Result<()> {
    let mut file = OpenOptions::new().append(true).create(true).open(path)?;
    let found = file.metadata()?;
    if let Some(stream) = standard_stream(&found) {
        file = stream;
    } else if found.is_file() && found.len() > 0 {
        if serde_json::from_reader::<_, Summary>(BufReader::new(File::open(path)?)).is_err() {
            let why = "the file holds something other than a summary; name another, or delete it";
            return Err(io::Error::new(ErrorKind::AlreadyExists, why));
        }
        file.set_len(0)?;
    }
    file.write_all(text.as_bytes())
}

/// The stream that leads to this file. Its position is shared with those who write there, as a new handle's is not.
fn standard_stream(file: &Metadata) -> Option<File> {
    let streams =
        [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
    streams.into_iter().flatten().map(File::from).find(|stream| {
        stream.metadata().is_ok_and(|found| (found.dev(), found.ino()) == (file.dev(), file.ino()))
    })
}
