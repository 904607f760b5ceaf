//! The control socket, in each host's runtime folder.
//!
//! A client sends one [`Request`] as a line of JSON, and reads [`Answer`]s, a line each, up to the last.

mod client;
mod server;

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use client::{ControlError, RunningHost, running_hosts};
pub(super) use server::serve;

const VERSION: u32 = 1;
/// A host that has nothing to say yet says so this often.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// What is asked of a host. Components go by their names.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "command")]
#[allow(missing_docs)]
pub enum Request {
    Status { json: bool },
    Tap { component: String, stream: Option<String>, count: Option<u64>, per_second: u32 },
    Pause { spout: Option<String> },
    Resume { spout: Option<String> },
    Scale { bolt: String, count: u32 },
    Restart { bolt: String },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Waiting,
    Output(String),
    /// The last answers.
    Done(String),
    Refused(String),
    Misused(String),
}

#[derive(Debug, Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    request: T,
}

/// On Linux it goes through a descriptor of the folder, as a socket's path may have only 107 bytes.
fn at_socket<T>(folder: &Path, act: impl FnOnce(&str) -> io::Result<T>) -> io::Result<T> {
    if cfg!(not(target_os = "linux")) {
        return act(&folder.join("control").to_string_lossy());
    }
    let folder = File::open(folder)?;
    act(&format!("/proc/self/fd/{}/control", folder.as_raw_fd()))
}

fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}
