//! Finding the hosts that run on this machine, and asking one.

use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use super::{Answer, Envelope, Request, VERSION, at_socket, send};
use crate::runtime::folder::{self, Root};

const PATIENCE: Duration = Duration::from_secs(15);

/// Why a request was not carried out.
#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    /// No live host has that name.
    #[error("no topology named `{name}` is running; {running} (looked in {}, which POLYBOLT_RUNTIME_DIR sets)", root.display())]
    NotRunning {
        /// As it was asked for.
        name: String,
        /// What does run, in words.
        running: String,
        /// The runtime folder.
        root: PathBuf,
    },
    /// The runtime folder cannot be trusted or read.
    #[error("cannot use the runtime folder {}: {}", .0.display(), .1)]
    Folder(PathBuf, #[source] io::Error),
    /// The conversation broke off.
    #[error("the host {0} does not answer: {1}")]
    Silent(String, #[source] io::Error),
    /// The request names something that is not there.
    #[error("{0}")]
    Misused(String),
    /// The host tried, and could not.
    #[error("{0}")]
    Refused(String),
}

/// A live host on this machine.
#[derive(Debug, Clone)]
pub struct RunningHost {
    /// Its process id, a dash, and some letters, since containers that share a folder may share process ids too.
    pub id: String,
    folder: PathBuf,
}

/// The hosts of the named topology; never none.
pub fn running_hosts(name: &str) -> Result<Vec<RunningHost>, ControlError> {
    let root = Root::find();
    let topologies =
        root.topologies().map_err(|error| ControlError::Folder(root.path.clone(), error))?;
    let mut others = Vec::new();
    for (topology, shared) in topologies {
        let hosts =
            folder::hosts(&shared).into_iter().map(|(id, folder)| RunningHost { id, folder });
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
    pub fn goes_by(&self, id: &str) -> bool {
        self.id == id || self.id.split('-').next() == Some(id)
    }

    /// Passes each line of the answer to `show`, for as long as that returns true.
    pub fn ask(
        &self,
        request: &Request,
        mut show: impl FnMut(&str) -> bool,
    ) -> Result<(), ControlError> {
        let silent = |error: io::Error| {
            let timed_out = error.kind() == ErrorKind::WouldBlock;
            ControlError::Silent(
                self.id.clone(),
                if timed_out { ErrorKind::TimedOut.into() } else { error },
            )
        };
        let stream = self.connect().map_err(silent)?;
        stream.set_read_timeout(Some(PATIENCE)).map_err(silent)?;
        // A host that has closed already has said why.
        send(&stream, &Envelope { version: VERSION, request }).ok();
        for line in BufReader::new(&stream).lines() {
            match line.and_then(|line| Ok(serde_json::from_str(&line)?)).map_err(silent)? {
                Answer::Output(text) if !show(&text) => return Ok(()),
                Answer::Waiting | Answer::Output(_) => {}
                Answer::Done(text) => {
                    if !text.is_empty() {
                        show(&text);
                    }
                    return Ok(());
                }
                Answer::Refused(why) => return Err(ControlError::Refused(why)),
                Answer::Misused(why) => return Err(ControlError::Misused(why)),
            }
        }
        match request {
            Request::Tap { .. } => Ok(()),
            _ => Err(silent(io::Error::other("it has ended"))),
        }
    }

    fn connect(&self) -> io::Result<UnixStream> {
        at_socket(&self.folder, |path| UnixStream::connect(path))
    }
}
