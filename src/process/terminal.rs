//! The host's terminal, lent to a bolt that is being debugged.
//!
//! The bolt gets it as standard error, in a session of its own. There it is not the controlling terminal, so the kernel
//! lets the bolt read it from outside the foreground group, and Ctrl-C still comes to the host.

use std::fs::File;
use std::io;

use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};

#[derive(Debug)]
pub struct Terminal {
    file: File,
    modes: Termios,
}

impl Terminal {
    /// The controlling terminal, if there is one.
    pub fn open() -> Option<Self> {
        let file = File::options().read(true).write(true).open("/dev/tty").ok()?;
        Some(Self { modes: tcgetattr(&file).ok()?, file })
    }

    pub fn lend(&self) -> io::Result<File> {
        self.file.try_clone()
    }
}

impl Drop for Terminal {
    /// A debugger that is killed at its prompt leaves the terminal raw.
    fn drop(&mut self) {
        // Setting them needlessly would stop a host that runs in the background.
        if tcgetattr(&self.file).is_ok_and(|modes| modes != self.modes) {
            tcsetattr(&self.file, SetArg::TCSANOW, &self.modes).ok();
        }
    }
}
