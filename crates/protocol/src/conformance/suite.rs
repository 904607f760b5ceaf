//! Chooses the runs, and plays several at once.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::case::{Case, Codec, Dialect, Mode};
use super::conversation::Conversation;
use super::process::Program;
use super::{Error, Failure};

/// After this many timeouts the rest is not run, so that a hung adapter fails quickly.
const MAX_HANGS: usize = 4;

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
pub struct Outcome {
    pub name: String,
    #[serde(flatten)]
    pub mode: Mode,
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
    pub outcomes: Vec<Outcome>,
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
pub struct Run<'a> {
    case: &'a Case,
    mode: Mode,
}

impl Run<'_> {
    fn outcome(self, status: Status, message: String) -> Outcome {
        let (name, rule) = (self.case.name.clone(), self.case.rule.trim().to_owned());
        let (frames, stderr, seconds) = Default::default();
        Outcome { name, mode: self.mode, status, rule, message, frames, stderr, seconds }
    }

    /// The optional abilities that it takes. Under `--classic` that dialect is required.
    fn needs(&self, only_classic: bool) -> impl Iterator<Item = &str> {
        let classic = (self.mode.dialect == Dialect::Classic && !only_classic).then_some("classic");
        let msgpack = (self.mode.codec == Codec::Msgpack).then_some("msgpack");
        let subject = self.case.subject.name_and_ability().1;
        [classic, msgpack, subject, self.case.needs.as_deref()].into_iter().flatten()
    }

    /// Starts the program, and gives what `talk` learnt from it, if it did not fail.
    fn attempt<T>(
        self,
        program: &Program<'_>,
        hangs: &AtomicUsize,
        talk: impl FnOnce(&mut Conversation<'_>) -> Result<T, Failure>,
    ) -> Result<(Outcome, Option<T>), Error> {
        let started = Instant::now();
        let mut conversation = Conversation::start(program, self.case, self.mode)?;
        let (outcome, learnt) = match talk(&mut conversation) {
            Ok(learnt) => (self.outcome(Status::Passed, String::new()), Some(learnt)),
            Err(Failure::Kit(error)) => return Err(error),
            Err(failure) => {
                hangs.fetch_add(matches!(failure, Failure::Hang(_)).into(), Ordering::Relaxed);
                let link = &mut conversation.link;
                let (frames, stderr) =
                    (link.transcript.drain(..).collect(), link.process.last_words());
                (
                    Outcome { frames, stderr, ..self.outcome(Status::Failed, failure.to_string()) },
                    None,
                )
            }
        };
        Ok((Outcome { seconds: started.elapsed().as_secs_f64(), ..outcome }, learnt))
    }
}

pub fn select<'a>(
    cases: &'a [Case],
    only_classic: bool,
    only: Option<&str>,
) -> Result<Vec<Run<'a>>, Error> {
    let runs = cases.iter().flat_map(|case| Mode::all().map(move |mode| Run { case, mode }));
    let (chosen, others): (Vec<_>, Vec<_>) = runs
        .filter(|Run { case, mode }| case.applies_to(*mode))
        .filter(|Run { case, mode }| {
            !only_classic || mode.dialect == Dialect::Classic && !case.tests_fallback()
        })
        .partition(|run| run.case.name.contains(only.unwrap_or_default()));
    if chosen.is_empty() {
        let mut names: Vec<_> = others.iter().map(|run| run.case.name.clone()).collect();
        names.dedup();
        return Err(Error::NoMatch(only.unwrap_or_default().into(), names));
    }
    Ok(chosen)
}

pub fn run(program: &Program<'_>, runs: &[Run<'_>], only_classic: bool) -> Result<Results, Error> {
    let (started, hangs) = (Instant::now(), AtomicUsize::new(0));
    let asking = Case {
        name: "abilities".into(),
        rule: "The subject answers the handshake, becomes ready, and lists its abilities. (conformance.md#abilities)".into(),
        ..Case::default()
    };
    let dialect = if only_classic { Dialect::Classic } else { Dialect::Framed };
    let first = Run { case: &asking, mode: Mode { dialect, codec: Codec::Json } };
    let (asked, abilities) =
        first.attempt(program, &hangs, |conversation| conversation.abilities())?;
    let Some(abilities) = abilities else {
        let not_run = runs.iter().map(|run| {
            run.outcome(Status::NotRun, "the subject did not list its abilities".into())
        });
        let outcomes = [asked].into_iter().chain(not_run).collect();
        return Ok(Results { abilities: Vec::new(), outcomes, took: started.elapsed() });
    };

    let play = |run: &Run<'_>| {
        let lacks: Vec<_> = run
            .needs(only_classic)
            .filter(|need| !abilities.iter().any(|has| has == need))
            .collect();
        if !lacks.is_empty() {
            return Ok(run.outcome(Status::Unsupported, format!("needs {}", lacks.join(", "))));
        }
        if hangs.load(Ordering::Relaxed) >= MAX_HANGS {
            return Ok(run.outcome(Status::NotRun, format!("{MAX_HANGS} earlier runs timed out")));
        }
        Ok(run.attempt(program, &hangs, |conversation| conversation.play())?.0)
    };
    let outcomes = in_parallel(runs, play)?;
    Ok(Results { abilities, outcomes, took: started.elapsed() })
}

/// The outcomes, in the order of the runs. Each thread stops at its first error.
fn in_parallel(
    runs: &[Run<'_>],
    play: impl Fn(&Run<'_>) -> Result<Outcome, Error> + Sync,
) -> Result<Vec<Outcome>, Error> {
    let threads = thread::available_parallelism().map_or(1, usize::from).clamp(4, 8);
    let next = AtomicUsize::new(0);
    let work = || {
        let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let played =
            indexes.map_while(|index| Some(play(runs.get(index)?).map(|outcome| (index, outcome))));
        played.collect::<Result<Vec<_>, _>>()
    };
    let shares = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        let shares = workers
            .into_iter()
            .map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        shares.collect::<Result<Vec<_>, _>>()
    })?;
    let mut outcomes: Vec<_> = shares.into_iter().flatten().collect();
    outcomes.sort_by_key(|&(index, _)| index);
    Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
}
