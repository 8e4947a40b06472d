//! What is left to other tools: reading bitcode, and reducing what our parser cannot read.
//!
//! `llvm-reduce` and C-Vise are given a script that calls back into firstbad, so that they hold on
//! to the same failure as our own reducer would.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::search::Search;
use super::shrink::check_holds;
use super::{Case, Compiler, Here, Lab, Progress, Side, Sought};
use super::{command, defined, escaped, obstacle};
use crate::corpus::shell::Line;
use crate::error::advise;
use crate::probe::Test;
use crate::text::{last_lines, quoted};
use crate::verdict::Verdict;

pub const C_REDUCER: &str = "cvise";

/// The budget, if there is one, ends a reducer sooner.
const LONGEST_REDUCTION: Duration = Duration::from_secs(7 * 24 * 3600);

/// All that the script needs to judge a candidate.
#[derive(Serialize, Deserialize)]
struct Question {
    test: Test,
    name: String,
    sought: Sought,
    root: PathBuf,
    limit: Duration,
    /// Where the smallest candidate that held is kept.
    best: PathBuf,
    /// A file that grows by a byte for each candidate.
    tally: PathBuf,
}

/// The same case, with bitcode turned into text by the tools beside its compiler.
pub async fn as_text(lab: &mut Lab<'_>, case: Case) -> Result<Case> {
    if !case.is_bitcode() {
        return Ok(case);
    }
    let mut complaints = Vec::new();
    for (tool, flags) in [("llvm-dis", &[][..]), ("opt", &["-S"])] {
        let command = |path: &str| with_tool(&case, tool, &[flags, &["%s", "-o", path]].concat());
        match lab.product(command).await? {
            Ok(text) => return Ok(case.with_ir(text)),
            Err(why) => complaints.push(why),
        }
    }
    Err(advise(
        format!("cannot turn {} into text: {}", case.name, complaints[0]),
        "run the llvm-dis of the compiler's own version on it, and give the result instead",
    ))
}

/// A case that runs one tool of the build on the input.
fn with_tool(case: &Case, tool: &str, arguments: &[&str]) -> Case {
    let compiler = Compiler::of(case);
    let program = (compiler.as_ref()).map_or_else(|| tool.to_owned(), |c| c.sibling(tool));
    let is_of_build = compiler.is_some_and(|c| case.test.tools.contains(c.program));
    let mut case = case.with_lines(vec![line(&[&[program.as_str()], arguments].concat())]);
    // The system's tool must not stand in for one that the build lacks.
    case.test.tools.extend(is_of_build.then_some(program));
    case
}

fn line(words: &[&str]) -> Line {
    Line::of_arguments(
        &words
            .iter()
            .map(|&word| word.to_owned())
            .collect::<Vec<_>>(),
    )
}

/// `why` says what keeps our own reducer from the case.
pub async fn shrink(search: &mut Search<'_, '_>, why: &str) -> Result<()> {
    let case = search.best().clone();
    if defined::runs_the_program(&case) {
        return Err(obstacle(
            format!("{why}, and no other reducer would keep it free of undefined behaviour"),
            "reduce it with C-Vise or llvm-reduce, and a script that runs a sanitizer",
        ));
    }
    check_holds(search, &case).await?;
    search.drop_symbolizer().await?;
    command::cut(search).await?;
    let case = search.best().clone();
    if case.test.reproducer.is_untrusted() {
        return Err(obstacle(
            format!("{why}, and untrusted input is given to no other reducer"),
            "read it, and remove its `ORIGIN:` line if you trust it",
        ));
    }
    let folder = tempfile::tempdir_in(search.lab.folder())?;
    let question = Question {
        test: search.hastened(&case).test,
        name: case.name.clone(),
        sought: search.hastened_sought().clone(),
        root: search.lab.enter(Side::Failing).await?,
        limit: search.limit_for(&case),
        best: folder.path().join("best"),
        tally: folder.path().join("tally"),
    };
    let (tool, reducer) = reducer_command(&case, &question, folder.path(), search.lab.workers)?;
    search.stage = tool;
    let ending = watch(search, &reducer, &question.best).await;
    search.lab.runs += fs::read(&question.tally).map_or(0, |marks| marks.len());
    if let Ok(text) = fs::read(&question.best) {
        let smaller = case.with_text(text);
        if smaller.text.len() < case.text.len() {
            // It has been judged already, and the time may be up.
            search.adopt(smaller);
        }
    }
    match ending? {
        (Verdict::Passes, _) => Ok(()),
        (Verdict::Fails(_), log) => Err(obstacle(
            format!("{why}, and {tool} failed:\n{}", last_lines(&log, 5)),
            "check that the input is what the compiler was given",
        )),
        (Verdict::Untestable(_) | Verdict::CannotRun(_), _) => Err(obstacle(
            format!("{why}, and there is no {tool} to do it instead"),
            &format!("install or build {tool}"),
        )),
    }
}

fn reducer_command(
    case: &Case,
    question: &Question,
    folder: &Path,
    workers: usize,
) -> Result<(&'static str, Case)> {
    let [script, stated, input, output] = ["interesting.sh", "question.json", &case.name, "out.ll"]
        .map(|name| folder.join(name).display().to_string());
    fs::write(&stated, serde_json::to_vec(question)?)?;
    fs::write(&input, &case.text)?;
    // C-Vise passes no argument, but starts the script beside a candidate of the input's name.
    let ourselves = quoted(&std::env::current_exe()?.to_string_lossy());
    let (stated, name) = (quoted(&stated), quoted(&case.name));
    let call = format!("exec {ourselves} interesting -- {stated} \"${{1:-$name}}\"");
    fs::write(&script, format!("#!/bin/sh\nname={name}\n{call}\n"))?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o700))?;

    let workers = if case.test.runs_alone { 1 } else { workers }.to_string();
    let [script, input, output] = [script, input, output].map(|path| escaped(&path));
    if !case.is_c() {
        let arguments = ["-j", &workers, "--test", &script, "-o", &output, &input];
        return Ok(("llvm-reduce", with_tool(case, "llvm-reduce", &arguments)));
    }
    let lines = vec![
        line(&["cd", &escaped(&folder.to_string_lossy())]),
        line(&[C_REDUCER, "--n", &workers, &script, &escaped(&case.name)]),
    ];
    Ok((C_REDUCER, case.with_lines(lines)))
}

/// Runs a reducer, and meanwhile shows the watcher what it has found.
async fn watch(
    search: &mut Search<'_, '_>,
    reducer: &Case,
    best: &Path,
) -> Result<(Verdict, String)> {
    let (watcher, stage, runs) = (search.watcher(), search.stage, search.lab.runs);
    let mut shown = search.best().clone();
    let mut running = std::pin::pin!(search.lab.log(reducer, LONGEST_REDUCTION));
    loop {
        if let Ok(ending) = tokio::time::timeout(Duration::from_millis(500), &mut running).await {
            return ending;
        }
        if let Some(text) = fs::read(best).ok().filter(|t| t.len() < shown.text.len()) {
            shown = shown.with_text(text);
            watcher(Progress {
                stage,
                best: &shown,
                is_better: true,
                runs,
            });
        }
    }
}

/// Judges a candidate of another reducer, and keeps it if it is the smallest so far.
pub async fn is_interesting(question: &Path, candidate: &Path) -> Result<bool> {
    let question: Question = serde_json::from_slice(&fs::read(question)?)?;
    let case = Case {
        test: question.test,
        name: question.name,
        text: fs::read(candidate)?.into(),
        has_run_lines: false,
        shape: None,
    };
    let mut here = Here(question.root);
    let mut lab = Lab::open(&mut here, 1, question.limit)?;
    let verdict = lab.verdict(Side::Failing, &case).await?;
    let mut tally = fs::File::options()
        .create(true)
        .append(true)
        .open(&question.tally)?;
    tally.write_all(b".")?;
    let holds = question.sought.is_shown_by(&verdict);
    let smallest = fs::metadata(&question.best).map_or(u64::MAX, |best| best.len());
    if holds && (case.text.len() as u64) < smallest {
        crate::files::replace(&question.best, &case.text)?;
    }
    Ok(holds)
}
