//! Selects the cases and modes to run, and runs several at once.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::case::{Case, CaseCodec, CaseDialect, WireMode};
use super::conversation::Conversation;
use super::error::{CaseFailure, KitError};
use super::process::SubjectCommand;

/// After this many timeouts the rest is not run, so that a hung adapter fails quickly.
const MAX_TIMEOUTS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    Unsupported,
    NotRun,
}

/// How one case went in one mode.
#[derive(Debug, Serialize)]
pub struct CaseResult {
    pub name: String,
    #[serde(flatten)]
    pub mode: WireMode,
    pub status: Status,
    pub rule: String,
    /// Why it did not pass.
    pub message: String,
    pub frames: Vec<String>,
    pub stderr: String,
    pub seconds: f64,
}

#[derive(Debug)]
pub struct Results {
    pub abilities: Vec<String>,
    pub outcomes: Vec<CaseResult>,
    pub took: Duration,
}

impl Results {
    pub fn count(&self, status: Status) -> usize {
        self.outcomes.iter().filter(|outcome| outcome.status == status).count()
    }

    pub fn conforms(&self) -> bool {
        self.count(Status::Failed) + self.count(Status::NotRun) == 0
    }
}

#[derive(Clone, Copy)]
pub struct CaseRun<'a> {
    case: &'a Case,
    mode: WireMode,
}

impl CaseRun<'_> {
    fn outcome(self, status: Status, message: String) -> CaseResult {
        CaseResult {
            name: self.case.name.clone(),
            mode: self.mode,
            status,
            rule: self.case.rule.trim().to_owned(),
            message,
            frames: Vec::new(),
            stderr: String::new(),
            seconds: 0.0,
        }
    }

    /// The optional abilities that this run needs. With `--classic`, the classic dialect is not optional.
    fn needs(&self, only_classic: bool) -> impl Iterator<Item = &str> {
        let classic =
            (self.mode.dialect == CaseDialect::Classic && !only_classic).then_some("classic");
        let msgpack = (self.mode.codec == CaseCodec::Msgpack).then_some("msgpack");
        let subject = self.case.subject.name_and_ability().1;
        [classic, msgpack, subject, self.case.needs.as_deref()].into_iter().flatten()
    }

    /// Starts the subject and runs `script` against it. Returns the result, and the script's value if it passed.
    fn execute<T>(
        self,
        program: &SubjectCommand<'_>,
        timeouts: &AtomicUsize,
        script: impl FnOnce(&mut Conversation<'_>) -> Result<T, CaseFailure>,
    ) -> Result<(CaseResult, Option<T>), KitError> {
        let started = Instant::now();
        let mut conversation = Conversation::start(program, self.case, self.mode)?;
        let (outcome, value) = match script(&mut conversation) {
            Ok(value) => (self.outcome(Status::Passed, String::new()), Some(value)),
            Err(CaseFailure::Kit(error)) => return Err(error),
            Err(failure) => {
                if matches!(failure, CaseFailure::Timeout(_)) {
                    timeouts.fetch_add(1, Ordering::Relaxed);
                }
                let connection = &mut conversation.connection;
                let frames = connection.transcript.drain(..).collect();
                let stderr = connection.process.kill_and_read_stderr();
                (
                    CaseResult {
                        frames,
                        stderr,
                        ..self.outcome(Status::Failed, failure.to_string())
                    },
                    None,
                )
            }
        };
        Ok((CaseResult { seconds: started.elapsed().as_secs_f64(), ..outcome }, value))
    }
}

pub fn select<'a>(
    cases: &'a [Case],
    only_classic: bool,
    only: Option<&str>,
) -> Result<Vec<CaseRun<'a>>, KitError> {
    let runs =
        cases.iter().flat_map(|case| WireMode::all().map(move |mode| CaseRun { case, mode }));
    let (chosen, others): (Vec<_>, Vec<_>) = runs
        .filter(|CaseRun { case, mode }| case.applies_to(*mode))
        .filter(|CaseRun { case, mode }| {
            !only_classic || mode.dialect == CaseDialect::Classic && !case.tests_fallback()
        })
        .partition(|run| run.case.name.contains(only.unwrap_or_default()));
    if chosen.is_empty() {
        let mut names: Vec<_> = others.iter().map(|run| run.case.name.clone()).collect();
        names.dedup();
        return Err(KitError::NoMatch(only.unwrap_or_default().into(), names));
    }
    Ok(chosen)
}

pub fn run(
    program: &SubjectCommand<'_>,
    runs: &[CaseRun<'_>],
    only_classic: bool,
) -> Result<Results, KitError> {
    let started = Instant::now();
    let timeouts = AtomicUsize::new(0);
    let abilities_case = Case {
        name: "abilities".into(),
        rule: "The subject answers the handshake, becomes ready, and lists its abilities. (conformance.md#abilities)".into(),
        ..Case::default()
    };
    let dialect = if only_classic { CaseDialect::Classic } else { CaseDialect::Framed };
    let first =
        CaseRun { case: &abilities_case, mode: WireMode { dialect, codec: CaseCodec::Json } };
    let (abilities_result, abilities) =
        first.execute(program, &timeouts, |conversation| conversation.abilities())?;
    let Some(abilities) = abilities else {
        let not_run = runs.iter().map(|run| {
            run.outcome(Status::NotRun, "the subject did not list its abilities".into())
        });
        let outcomes = [abilities_result].into_iter().chain(not_run).collect();
        return Ok(Results { abilities: Vec::new(), outcomes, took: started.elapsed() });
    };

    let run_case = |run: &CaseRun<'_>| {
        let missing: Vec<_> = run
            .needs(only_classic)
            .filter(|need| !abilities.iter().any(|has| has == need))
            .collect();
        if !missing.is_empty() {
            return Ok(run.outcome(Status::Unsupported, format!("needs {}", missing.join(", "))));
        }
        if timeouts.load(Ordering::Relaxed) >= MAX_TIMEOUTS {
            return Ok(
                run.outcome(Status::NotRun, format!("{MAX_TIMEOUTS} earlier runs timed out"))
            );
        }
        Ok(run.execute(program, &timeouts, |conversation| conversation.run_case())?.0)
    };
    let outcomes = in_parallel(runs, run_case)?;
    Ok(Results { abilities, outcomes, took: started.elapsed() })
}

/// The outcomes, in the order of the runs. Each thread stops at its first error.
fn in_parallel(
    runs: &[CaseRun<'_>],
    run_case: impl Fn(&CaseRun<'_>) -> Result<CaseResult, KitError> + Sync,
) -> Result<Vec<CaseResult>, KitError> {
    let threads = thread::available_parallelism().map_or(1, usize::from).clamp(4, 8);
    let next = AtomicUsize::new(0);
    let work = || {
        let mut outcomes = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(run) = runs.get(index) else { return Ok::<_, KitError>(outcomes) };
            outcomes.push((index, run_case(run)?));
        }
    };
    let by_thread = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        let by_thread = workers
            .into_iter()
            .map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        by_thread.collect::<Result<Vec<_>, _>>()
    })?;
    let mut outcomes: Vec<_> = by_thread.into_iter().flatten().collect();
    outcomes.sort_by_key(|&(index, _)| index);
    Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
}
