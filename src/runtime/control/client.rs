//! Finding the hosts that run on this machine, and asking one.

use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use super::wire::{ControlResponse, Envelope, Request, VERSION, send, with_socket_path};
use crate::runtime::folder::{self, RuntimeRoot};

const READ_TIMEOUT: Duration = Duration::from_secs(15);

/// Why a request was not carried out.
#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    /// No live host has that name.
    #[error("no topology named `{name}` is running; {running} (looked in {}, which POLYBOLT_RUNTIME_DIR sets)", root.display())]
    NotRunning {
        /// As it was asked for.
        name: String,
        /// The part of the message that lists the topologies that are running.
        running: String,
        /// The runtime folder.
        root: PathBuf,
    },
    /// The runtime folder cannot be trusted or read.
    #[error("cannot use the runtime folder {}: {}", .0.display(), .1)]
    Folder(PathBuf, #[source] io::Error),
    /// The connection failed, timed out, or closed before the last response.
    #[error("the host {0} does not answer: {1}")]
    NoResponse(String, #[source] io::Error),
    /// The request names something that is not there.
    #[error("{0}")]
    BadRequest(String),
    /// The host tried, and could not.
    #[error("{0}")]
    Refused(String),
}

/// A live host on this machine.
#[derive(Debug, Clone)]
pub struct RunningHost {
    /// Its process id, a dash, and random letters. Containers that share the runtime folder may have equal process ids.
    pub id: String,
    folder: PathBuf,
}

/// The live hosts of the named topology. It is an error if there are none.
pub fn running_hosts(name: &str) -> Result<Vec<RunningHost>, ControlError> {
    let root = RuntimeRoot::find();
    let topologies =
        root.topologies().map_err(|error| ControlError::Folder(root.path.clone(), error))?;
    let mut others = Vec::new();
    for (topology, topology_folder) in topologies {
        let hosts = folder::hosts(&topology_folder)
            .into_iter()
            .map(|(id, folder)| RunningHost { id, folder });
        let live: Vec<_> = hosts.filter(|host| host.connect().is_ok()).collect();
        if !live.is_empty() {
            if topology == name {
                return Ok(live);
            }
            others.push(topology);
        }
    }
    let running = if others.is_empty() {
        "nor is any other".to_owned()
    } else {
        format!("these are: {}", others.join(", "))
    };
    Err(ControlError::NotRunning { name: name.to_owned(), running, root: root.path })
}

impl RunningHost {
    /// Whether `id` is its own, or its process id alone.
    pub fn has_id(&self, id: &str) -> bool {
        self.id == id || self.id.split('-').next() == Some(id)
    }

    /// Sends the request, and passes each line of the response to `show` for as long as that returns true.
    pub fn request(
        &self,
        request: &Request,
        mut show: impl FnMut(&str) -> bool,
    ) -> Result<(), ControlError> {
        let no_response = |error: io::Error| {
            let timed_out = error.kind() == ErrorKind::WouldBlock;
            ControlError::NoResponse(
                self.id.clone(),
                if timed_out { ErrorKind::TimedOut.into() } else { error },
            )
        };
        let stream = self.connect().map_err(no_response)?;
        stream.set_read_timeout(Some(READ_TIMEOUT)).map_err(no_response)?;
        // The write fails if the host has closed the connection. Its reason is still there to be read.
        send(&stream, &Envelope { version: VERSION, request }).ok();
        for line in BufReader::new(&stream).lines() {
            match line.and_then(|line| Ok(serde_json::from_str(&line)?)).map_err(no_response)? {
                ControlResponse::Output(text) if !show(&text) => return Ok(()),
                ControlResponse::Waiting | ControlResponse::Output(_) => {}
                ControlResponse::Done(text) => {
                    if !text.is_empty() {
                        show(&text);
                    }
                    return Ok(());
                }
                ControlResponse::Refused(why) => return Err(ControlError::Refused(why)),
                ControlResponse::Misused(why) => return Err(ControlError::BadRequest(why)),
            }
        }
        match request {
            Request::Tap { .. } => Ok(()),
            _ => Err(no_response(io::Error::other("it has ended"))),
        }
    }

    fn connect(&self) -> io::Result<UnixStream> {
        with_socket_path(&self.folder, |path| UnixStream::connect(path))
    }
}
