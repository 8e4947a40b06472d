//! Finds the pass that does the damage, which need not be the one that the log names.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::command::{passes_in, pipeline_of, with_pipeline};
use super::search::Search;
use super::{Case, Compiler, Family, Parent, Side};
use crate::signature::Kind;

const NUMBER_THE_PASSES: &str = "-opt-bisect-limit=-1";

pub struct Guilty {
    /// As the compiler spells it.
    pub pass: String,
    /// The IR as it reaches the pass, with a command that starts there and fails in the same way.
    /// Only looked for if there is a parent to try it on.
    pub alone: Option<Case>,
}

pub async fn find(search: &mut Search<'_, '_>) -> Result<Option<Guilty>> {
    let Some(signature) = search.sought.signature().cloned() else {
        return Ok(None);
    };
    search.stage = "the guilty pass";
    let named = signature.suspect_pass().map(str::to_owned);
    let from_log = named.clone().map(|pass| Guilty { pass, alone: None });
    let case = search.best().clone();
    let Some(compiler) = Compiler::of(&case) else {
        return Ok(from_log);
    };
    let listing = match compiler.family {
        Family::Opt => compiler.with_options(&[NUMBER_THE_PASSES, "-verify-each"]),
        Family::Llc | Family::Clang => compiler.with_options(&[NUMBER_THE_PASSES]),
    };
    let (verdict, log) = search.lab.log(&listing, search.limit_for(&case)).await?;
    let passes: Vec<&str> = numbered_passes(&log).map(|(_, pass)| pass).collect();
    // A pass that crashes may only have met the broken IR of an earlier one.
    let broke_the_ir = compiler.family == Family::Opt
        && (verdict.signature()).is_some_and(|found| found.kind == Kind::Verifier);
    let number = match broke_the_ir {
        true => passes.len(),
        false => fewest_passes_that_fail(search, &compiler, passes.len()).await?,
    };
    let Some(&listed) = number.checked_sub(1).map(|index| &passes[index]) else {
        return Ok(from_log);
    };
    let pass = match named.filter(|_| !broke_the_ir && signature.kind != Kind::Verifier) {
        // The crash is in a pass that cannot be skipped, and this one only leads up to it.
        Some(_) if number < passes.len() => return Ok(from_log),
        Some(named) => named,
        None => listed.to_owned(),
    };
    let alone = match compiler.family {
        _ if search.lab.parent() == Parent::None || number == 1 => None,
        Family::Opt => alone_in_opt(search, &case, number).await?,
        Family::Llc => alone_in_llc(search, &compiler, number).await?,
        Family::Clang => None,
    };
    Ok(Some(Guilty { pass, alone }))
}

/// The place in the log and the name of each pass that was run.
fn numbered_passes(log: &str) -> impl Iterator<Item = (usize, &str)> {
    static RUNNING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^BISECT: running pass \([0-9]+\) (.+?) on ").expect("it is valid")
    });
    let names = RUNNING.captures_iter(log).filter_map(|found| found.get(1));
    names.map(|name| (name.start(), name.as_str()))
}

/// Zero if the failure needs none of the `count` passes that can be skipped.
async fn fewest_passes_that_fail(
    search: &mut Search<'_, '_>,
    compiler: &Compiler<'_>,
    count: usize,
) -> Result<usize> {
    let (mut least, mut enough) = (0, count);
    // After a crash or a hang, the last pass is by far the likeliest.
    let mut next = count.saturating_sub(1);
    while least < enough {
        let limited = compiler.with_options(&[&limit(next)]);
        match search.show_the_failure(&[limited]).await?[0] {
            true => enough = next,
            false => least = next + 1,
        }
        next = least.midpoint(enough);
    }
    Ok(enough)
}

fn limit(passes: usize) -> String {
    format!("-opt-bisect-limit={passes}")
}

async fn alone_in_opt(
    search: &mut Search<'_, '_>,
    case: &Case,
    number: usize,
) -> Result<Option<Case>> {
    /// The pipeline has been cut by now, so the pass is among its last few.
    const MOST_TRIED: usize = 8;
    let Some((compiler, pipeline)) = Compiler::of(case).zip(pipeline_of(case)) else {
        return Ok(None);
    };
    let stop_early =
        |path: &str| compiler.alone_with_output(&[&limit(number - 1), "-S", "-o", path]);
    let Ok(before) = search.lab.product(stop_early).await? else {
        return Ok(None);
    };
    let passes: Vec<&str> = passes_in(&pipeline).collect();
    for pass in passes.into_iter().rev().take(MOST_TRIED) {
        let alone = with_pipeline(&compiler, pass).with_text(before.as_slice());
        if search.fails_on(Side::Failing, &alone).await? {
            return Ok(Some(alone));
        }
    }
    Ok(None)
}

/// Only for the passes of `llc` that work on IR.
async fn alone_in_llc(
    search: &mut Search<'_, '_>,
    compiler: &Compiler<'_>,
    number: usize,
) -> Result<Option<Case>> {
    let options = [
        NUMBER_THE_PASSES,
        "-print-before-all",
        "-print-module-scope",
    ];
    let dumping = compiler.with_options(&options);
    let (_, log) = search.lab.log(&dumping, search.limit_for(&dumping)).await?;
    let Some((argument, before)) = dump_before(&log, number) else {
        return Ok(None);
    };
    let start = format!("-start-before={argument}");
    let alone = compiler
        .with_options(&[&start])
        .with_text(before.as_bytes());
    let fails = search.fails_on(Side::Failing, &alone).await?;
    Ok(fails.then_some(alone))
}

/// The name by which a pass is chosen, and the IR that was printed just before it ran.
fn dump_before(log: &str, number: usize) -> Option<(&str, &str)> {
    let (at, pass) = numbered_passes(log).nth(number - 1)?;
    let (_, dump) = log[..at].rsplit_once(&format!("\n*** IR Dump Before {pass} ("))?;
    let (heading, rest) = dump.split_once('\n')?;
    Some((heading.split_once(')')?.0, rest.split_once("BISECT: ")?.0))
}
