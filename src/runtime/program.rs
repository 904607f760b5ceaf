//! Running a program that builds a topology, for its description (protocol/builders.md).

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use polybolt_config::limits::MAX_DURATION;
use polybolt_config::{DESCRIPTION_START, DescriptionError, PROGRAM_VARIABLE};
use polybolt_core::{ExitCause, decoded};
use polybolt_subprocess::{OneShot, Output, Termination};

const TIMEOUT_VARIABLE: &str = "POLYBOLT_PROGRAM_TIMEOUT";
const TIMEOUT: Duration = Duration::from_secs(60);
const BUILD_TIMEOUT: Duration = Duration::from_secs(600);
/// Python and Ruby answer an interrupt with a trace, which shows where they hung.
const INTERRUPT_GRACE: Duration = Duration::from_secs(2);
const MAX_OUTPUT_BYTES: usize = 16 << 20;
const MAX_SHEBANG_BYTES: u64 = 256;

/// Why a program gave no topology.
#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    #[error("cannot run `{0}`: {1}")]
    NotRun(String, #[source] io::Error),
    #[error("it does not build")]
    NotBuilt,
    #[error("its build gave no one .dll: a project must have a single `TargetFramework`")]
    NoTarget,
    #[error("it {0}")]
    Failed(ExitCause),
    #[error("it did not finish in {} ({TIMEOUT_VARIABLE})", humantime::format_duration(*.0))]
    TimedOut(Duration),
    #[error("its build did not finish in {}", humantime::format_duration(BUILD_TIMEOUT))]
    BuildTimedOut,
    #[error("it printed more than {} MiB", MAX_OUTPUT_BYTES >> 20)]
    TooLong,
    #[error("{TIMEOUT_VARIABLE} must be a duration, such as `5m`")]
    BadTimeout,
    #[error("it ended without running a topology: build a `Topology`, and call its `run`")]
    NoTopology,
    #[error("it runs {0} topologies, and a program may run only one")]
    Several(usize),
    #[error("its description cannot be read: {0}")]
    Description(#[from] DescriptionError),
}

/// How a program is started.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Launch {
    /// With this command, followed by the program's path.
    Interpreter(Vec<String>),
    /// It is C# that has to be built first.
    BuildFirst,
}

impl Launch {
    /// How to start the file, or `None` if it is to be read as YAML.
    pub fn of(file: &Path) -> Option<Self> {
        let extension = file.extension().and_then(OsStr::to_str).map(str::to_ascii_lowercase);
        let usual = match extension.as_deref() {
            Some("yaml" | "yml" | "json") => return None,
            Some("cs" | "csproj") => return Some(Self::BuildFirst),
            Some("py") => Some("python3"),
            Some("rb") => Some("ruby"),
            Some("dll") => Some("dotnet"),
            _ => None,
        };
        interpreter(file).or_else(|| Some(vec![usual?.to_owned()])).map(Self::Interpreter)
    }
}

/// What the `#!` line of an executable file names. It is read here so that it may end in CRLF.
fn interpreter(file: &Path) -> Option<Vec<String>> {
    // Look only at regular files, since YAML that comes through a pipe can be read only once.
    file.metadata().ok().filter(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)?;
    let mut start = Vec::new();
    decoded(File::open(file).ok()?).take(MAX_SHEBANG_BYTES).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let line = start.lines().next()?.strip_prefix("#!")?.trim();
    let names_the_host = line.split_whitespace().any(|word| Path::new(word).ends_with("polybolt"));
    let words = line.splitn(2, char::is_whitespace).map(|word| word.trim().to_owned());
    (!line.is_empty() && !names_the_host).then(|| words.collect())
}

/// Builds and runs one program, and keeps its output.
pub(super) struct ProgramRunner<'a> {
    /// Its absolute path.
    pub file: &'a Path,
    pub folder: &'a Path,
    /// All that it and its compiler have printed, except the descriptions of topologies.
    pub printed: String,
}

impl ProgramRunner<'_> {
    /// The command that starts the program. C# is built first, and is optimised unless `debug` is set.
    pub fn command(&mut self, launch: Launch, debug: bool) -> Result<Vec<String>, ProgramError> {
        let file = self.file.to_string_lossy().into_owned();
        if let Launch::Interpreter(interpreter) = launch {
            return Ok([interpreter, vec![file]].concat());
        }
        tracing::info!("building {file}");
        let configuration = if debug { "Debug" } else { "Release" };
        let mut build = vec!["dotnet", "build", &file, "-c", configuration];
        build.extend(["--disable-build-servers", "-t:Build", "--getProperty:TargetPath"]);
        // By default a single-file program downloads a native compiler, which is not used here.
        build.extend(file.ends_with(".cs").then_some("-p:PublishAot=false"));
        let build: Vec<String> = build.into_iter().map(str::to_owned).collect();
        let (termination, stdout) = self.run(&build, &[("DOTNET_NOLOGO", "1")], BUILD_TIMEOUT)?;
        let target = stdout.lines().next_back().filter(|last| last.ends_with(".dll"));
        let others = stdout.lines().filter(|&line| Some(line) != target);
        self.printed.extend(others.flat_map(|line| ["\n", line]));
        match termination {
            Termination::Exited(ExitCause::Status(0)) => {
                Ok(vec!["dotnet".to_owned(), target.ok_or(ProgramError::NoTarget)?.to_owned()])
            }
            Termination::TimedOut => Err(ProgramError::BuildTimedOut),
            Termination::Exited(_) | Termination::TooLong => Err(ProgramError::NotBuilt),
        }
    }

    /// Runs the program, and adds the descriptions that it prints to `descriptions`.
    ///
    /// They are added even if it then fails, because they name the secrets to hide in its output.
    pub fn describe(
        &mut self,
        command: &[String],
        descriptions: &mut Vec<String>,
    ) -> Result<(), ProgramError> {
        let timeout = std::env::var(TIMEOUT_VARIABLE).map_or(Ok(TIMEOUT), |text| {
            let timeout = humantime::parse_duration(&text).map_err(|_| ProgramError::BadTimeout);
            timeout.map(|timeout| timeout.min(MAX_DURATION))
        })?;
        let env = [(PROGRAM_VARIABLE, "describe"), ("POLYBOLT_CHILD", "1")];
        let (termination, stdout) = self.run(command, &env, timeout)?;
        let mut others = String::new();
        for line in stdout.lines() {
            match line.strip_prefix(DESCRIPTION_START) {
                Some(description) => descriptions.push(description.to_owned()),
                None => others.extend([line, "\n"]),
            }
        }
        // Once an adapter starts, it redirects standard output to standard error. So these lines came first.
        self.printed.insert_str(0, &others);
        match (termination, descriptions.len()) {
            (Termination::Exited(ExitCause::Status(0)), 0) => Err(ProgramError::NoTopology),
            (Termination::Exited(ExitCause::Status(0)), 1) => Ok(()),
            (Termination::Exited(ExitCause::Status(0)), count) => Err(ProgramError::Several(count)),
            (Termination::Exited(cause), _) => Err(ProgramError::Failed(cause)),
            (Termination::TimedOut, _) => Err(ProgramError::TimedOut(timeout)),
            (Termination::TooLong, _) => Err(ProgramError::TooLong),
        }
    }

    /// Returns its standard output, and keeps its standard error.
    fn run(
        &mut self,
        command: &[String],
        env: &[(&str, &str)],
        timeout: Duration,
    ) -> Result<(Termination, String), ProgramError> {
        let one_shot = OneShot {
            command,
            cwd: self.folder,
            env,
            timeout,
            grace: INTERRUPT_GRACE,
            max_bytes: MAX_OUTPUT_BYTES,
        };
        let Output { termination, stdout, stderr } =
            one_shot.run().map_err(|error| ProgramError::NotRun(command[0].clone(), error))?;
        self.printed.extend(["\n", &String::from_utf8_lossy(&stderr)]);
        Ok((termination, String::from_utf8_lossy(&stdout).into_owned()))
    }
}
