//! What both ends of the control socket share: its path and its messages.
//!
//! A client sends one [`Request`] as a line of JSON, and reads [`ControlResponse`]s, a line each, up to the last.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(super) const VERSION: u32 = 1;
/// How often a host sends [`ControlResponse::Waiting`] while a command is under way.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(1);

/// What is asked of a host. Components are given by name.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "command")]
pub enum Request {
    Status { json: bool },
    Tap { component: String, stream: Option<String>, count: Option<u64>, per_second: u32 },
    Pause { spout: Option<String> },
    Resume { spout: Option<String> },
    Scale { bolt: String, count: u32 },
    Restart { bolt: String },
}

/// One line from the host. `Done`, `Refused` and `Misused` end the response.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ControlResponse {
    /// A heartbeat.
    Waiting,
    /// A line to print, with more to come.
    Output(String),
    Done(String),
    /// The request is valid, but the host could not carry it out.
    Refused(String),
    /// The request is unreadable, or names something that is not there.
    Misused(String),
}

/// A request, with the version of the control protocol that it is written in.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Envelope<T> {
    pub version: u32,
    pub request: T,
}

/// Calls `act` with the path of the socket in `folder`.
///
/// A socket's path may have only 107 bytes, so on Linux it goes through a descriptor of the folder.
pub(super) fn with_socket_path<T>(
    folder: &Path,
    act: impl FnOnce(&str) -> io::Result<T>,
) -> io::Result<T> {
    if cfg!(not(target_os = "linux")) {
        return act(&folder.join("control").to_string_lossy());
    }
    let folder = File::open(folder)?;
    act(&format!("/proc/self/fd/{}/control", folder.as_raw_fd()))
}

/// Writes a message as one line of JSON.
pub(super) fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}
