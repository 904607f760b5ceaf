//! The host's terminal, lent to a bolt that is being debugged.
//!
//! The bolt gets the terminal as its standard error, and runs in a session of its own. The terminal does not control that
//! session. So the kernel lets the bolt read it from outside the foreground group, and Ctrl-C still goes to the host.

use std::fs::File;
use std::io;

use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};

#[derive(Debug)]
pub(super) struct Terminal {
    file: File,
    modes: Termios,
}

impl Terminal {
    /// The controlling terminal, if there is one.
    pub fn open() -> Option<Self> {
        let file = File::options().read(true).write(true).open("/dev/tty").ok()?;
        Some(Self { modes: tcgetattr(&file).ok()?, file })
    }

    pub fn duplicate(&self) -> io::Result<File> {
        self.file.try_clone()
    }
}

impl Drop for Terminal {
    /// Restores the terminal's modes. A debugger that is killed at its prompt leaves it raw.
    fn drop(&mut self) {
        // Setting them needlessly would stop a host that runs in the background.
        if tcgetattr(&self.file).is_ok_and(|modes| modes != self.modes) {
            tcsetattr(&self.file, SetArg::TCSANOW, &self.modes).ok();
        }
    }
}
