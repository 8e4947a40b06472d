//! Shrinks an input and its command while a failure holds, and finds the guilty pass.
//!
//! A `case` is an input with its command, and the `lab` runs cases on builds. The `search` keeps
//! the smallest one that holds; `shrink` feeds it smaller IR (made by `edits`), `command` shorter
//! commands, and `external` what other reducers find. `docs/reduction.md` describes the whole.

mod case;
mod command;
mod compiler;
mod defined;
mod edits;
mod external;
mod guilty;
mod lab;
mod search;
mod shrink;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::error::advise;
use crate::signature::{Kind, Signature};
use crate::verdict::Verdict;
pub use case::{Case, Size, escaped, is_input_name};
pub use compiler::{Compiler, Family, flag_groups, flag_name, unversioned};
pub use external::{as_text, is_interesting};
use lab::OutOfTime;
pub use lab::{Builds, Here, Lab, Parent, Side};
use search::Search;

/// What a candidate must do to be kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Sought {
    /// Fail in this way, and pass on the parent if there is one.
    Failure(Box<Signature>),
    /// Succeed, as `llvm-reduce`'s scripts do.
    Success,
}

pub struct Reduction {
    /// The case as it was given, once it is text.
    pub original: Case,
    pub reduced: Case,
    pub guilty_pass: Option<String>,
    /// The IR as it reaches the guilty pass makes the parent fail in the same way.
    pub exposes_older_bug: bool,
    /// `false` if the time budget ended it.
    pub is_finished: bool,
    /// Why the input was left as it is, if it was.
    pub obstacle: Option<anyhow::Error>,
}

pub struct Progress<'a> {
    /// What is being removed, such as `blocks`.
    pub stage: &'a str,
    pub best: &'a Case,
    /// `best` is new.
    pub is_better: bool,
    pub runs: usize,
}

pub type Watcher<'a> = &'a (dyn Fn(Progress) + Sync);

/// Something about the input or the machine that rules out reducing it.
#[derive(Debug, thiserror::Error)]
#[error("the input cannot be reduced")]
struct Obstacle;

fn obstacle(cause: impl Into<String>, next_step: &str) -> anyhow::Error {
    advise(cause, next_step).context(Obstacle)
}

/// Checking the result and finding the guilty pass may take a little longer than `budget`.
pub async fn reduce(
    lab: &mut Lab<'_>,
    case: Case,
    sought: Sought,
    budget: Option<Duration>,
    watcher: Watcher<'_>,
) -> Result<Reduction> {
    let mut original = external::as_text(lab, case).await?;
    lab.allow(budget);
    let mut search = Search::new(lab, original.clone(), sought, watcher);
    let mut ending = shrink_in_time(&mut search).await?;
    original.shape = search.first().shape;
    let mut guilty = conclude(&mut search, budget).await?;

    if search.lab.parent() != Parent::None && search.retreat(&[Side::Parent]).await? {
        guilty = None;
        if search.lab.parent() == Parent::Stored {
            search.ask_parent_always().await?;
            search.lab.allow(budget.map(|all| all / 2));
            ending = shrink_in_time(&mut search).await?;
            guilty = conclude(&mut search, budget).await?;
        }
    }
    let alone = guilty.as_ref().and_then(|guilty| guilty.alone.as_ref());
    let exposes_older_bug = match alone.filter(|_| search.lab.parent() != Parent::None) {
        Some(alone) => search.fails_on(Side::Parent, alone).await?,
        None => false,
    };
    let (is_finished, obstacle) = ending;
    Ok(Reduction {
        original,
        reduced: search.best().clone(),
        guilty_pass: guilty.map(|guilty| guilty.pass),
        exposes_older_bug,
        is_finished,
        obstacle,
    })
}

/// The pass that does the damage in `case` as it stands, if it can be found within `budget`.
pub async fn guilty_pass(
    lab: &mut Lab<'_>,
    case: Case,
    sought: Sought,
    budget: Duration,
) -> Result<Option<String>> {
    lab.allow(Some(budget));
    match guilty::find(&mut Search::new(lab, case, sought, &|_| {})).await {
        Err(error) if error.is::<OutOfTime>() => Ok(None),
        found => Ok(found?.map(|guilty| guilty.pass)),
    }
}

/// Says whether it finished, and what kept it from starting.
async fn shrink_in_time(search: &mut Search<'_, '_>) -> Result<(bool, Option<anyhow::Error>)> {
    match shrink::shrink(search).await {
        Ok(()) => Ok((true, None)),
        Err(error) if error.is::<OutOfTime>() => Ok((false, None)),
        Err(error) if error.is::<Obstacle>() => Ok((true, Some(error))),
        Err(error) => Err(error),
    }
}

/// Finds the guilty pass, and checks the best case without the search's short cuts.
async fn conclude(
    search: &mut Search<'_, '_>,
    budget: Option<Duration>,
) -> Result<Option<guilty::Guilty>> {
    search.lab.allow(None);
    search.confirm().await?;
    search.lab.allow(budget.map(|all| all / 2));
    let guilty = guilty::find(search).await;
    search.lab.allow(None);
    match guilty {
        Err(error) if error.is::<OutOfTime>() => Ok(None),
        found => found,
    }
}

impl Sought {
    /// The failure that a case shows as it stands.
    pub async fn of_first_run(lab: &mut Lab<'_>, case: &Case) -> Result<Self> {
        let command = case.commands().join("; ");
        match lab.verdict(Side::Failing, case).await? {
            Verdict::Fails(signature) if is_reducible(&signature) => Ok(Self::Failure(signature)),
            Verdict::Fails(signature) => Err(advise(
                format!(
                    "this failure would hold for nearly any input: {}\n{}",
                    signature.title, signature.excerpt
                )
                .trim_end(),
                "check the command; or say what is interesting with --test SCRIPT",
            )),
            Verdict::Passes => Err(advise(
                format!("`{command}` passes, so there is no failure to keep"),
                "check the compiler's version and flags; a script that exits 0 on interesting \
                 input goes after --test",
            )),
            Verdict::Untestable(why) | Verdict::CannotRun(why) => Err(advise(
                format!("`{command}` cannot be run: {why}"),
                "check that its programs are installed and on PATH",
            )),
        }
    }

    pub fn signature(&self) -> Option<&Signature> {
        match self {
            Self::Failure(signature) => Some(signature),
            Self::Success => None,
        }
    }

    fn is_shown_by(&self, verdict: &Verdict) -> bool {
        match self {
            Self::Failure(sought) => verdict.signature().is_some_and(|s| s.matches(sought)),
            Self::Success => *verdict == Verdict::Passes,
        }
    }
}

/// Whether it is sure enough that a case can be reduced to spend builds on it.
pub fn is_worth_a_build(case: &Case) -> bool {
    let runs_it = defined::runs_the_program(case);
    if case.is_c() {
        let is_clang = Compiler::of(case).is_some_and(|found| found.family == Family::Clang);
        let is_trusted = !case.test.reproducer.is_untrusted();
        return is_clang && is_trusted && !runs_it && which::which(external::C_REDUCER).is_ok();
    }
    shrink::read(case).is_ok_and(|module| {
        module.definitions().next().is_some() && (!runs_it || defined::can_be_run(&module))
    })
}

/// The other kinds say that something is missing or refused, as it is from most smaller inputs.
pub fn is_reducible(signature: &Signature) -> bool {
    use Kind::{CheckMismatch, Rejected, TestFailed, UnexpectedPass};
    !matches!(
        signature.kind,
        CheckMismatch | Rejected | TestFailed | UnexpectedPass
    )
}
