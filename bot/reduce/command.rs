//! Cuts a command down to the stage, the passes and the flags that matter.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::compiler::{alone, flag_groups, flag_name, stages_with_input};
use super::search::Search;
use super::{Case, Compiler, Family};
use crate::corpus::shell::Line;
use crate::verdict::Verdict;

/// Without these a command does another kind of job, or depends on the machine that it runs on.
#[rustfmt::skip]
const NEEDED_FLAGS: [&str; 18] = [
    "", "o", "S", "c", "E", "x", "cc1", "fsyntax-only", "emit-obj", "emit-llvm", "disable-output",
    "driver-mode", "passes", "p", "mtriple", "march", "triple", "target",
];

/// A crash needs none of the stages that check the compiler's output.
pub async fn keep_failing_stage(search: &mut Search<'_, '_>) -> Result<()> {
    let case = search.best().clone();
    if case.lines().iter().flat_map(Line::stages).nth(1).is_some() {
        search.stage = "commands";
        let stages: Vec<_> = stages_with_input(&case).cloned().collect();
        let cut = |stage: &_| Some(alone(&case, Clone::clone(stage)));
        search.first_of(stages.into_iter(), cut).await?;
    }
    Ok(())
}

pub async fn cut(search: &mut Search<'_, '_>) -> Result<()> {
    search.stage = "passes";
    spell_out_pipeline(search).await?;
    cut_pipeline(search).await?;
    search.stage = "flags";
    let case = search.best().clone();
    let Some(compiler) = Compiler::of(&case) else {
        return Ok(());
    };
    let groups = flag_groups(compiler.arguments());
    let optional: Vec<usize> = (0..groups.len())
        .filter(|&at| !NEEDED_FLAGS.contains(&flag_name(&groups[at][0])))
        .collect();
    let without = |chosen: &[usize]| {
        let kept = (0..groups.len()).filter(|&at| !chosen.iter().any(|&c| optional[c] == at));
        Some(compiler.with_arguments(kept.flat_map(|at| groups[at].clone())))
    };
    search.sweep(optional.len(), without).await.map(drop)
}

/// Has `opt` say what `-O2` or `default<O2>` stands for.
async fn spell_out_pipeline(search: &mut Search<'_, '_>) -> Result<()> {
    let case = search.best().clone();
    let Some(compiler) = Compiler::of(&case).filter(|c| c.family == Family::Opt) else {
        return Ok(());
    };
    let is_preset = |word: &String| is_level(word) || word.contains("<O");
    if !compiler.arguments().iter().any(is_preset) {
        return Ok(());
    }
    let listing = compiler.alone_with_output(&["-disable-output", "-print-pipeline-passes"]);
    if let (Verdict::Passes, log) = search.lab.log(&listing, search.lab.limit).await?
        && let Some(pipeline) = log.lines().last()
    {
        search
            .try_instead(with_pipeline(&compiler, pipeline))
            .await?;
    }
    Ok(())
}

async fn cut_pipeline(search: &mut Search<'_, '_>) -> Result<()> {
    type Edit = fn(&str) -> &str;
    let edits: [Edit; 2] = [|_| "", |pass| pass.split('<').next().unwrap_or(pass)];
    for edit in edits {
        let case = search.best().clone();
        let Some((compiler, pipeline)) = Compiler::of(&case).zip(pipeline_of(&case)) else {
            return Ok(());
        };
        let make = |chosen: &[usize]| {
            let cut = edit_passes(&pipeline, chosen, edit);
            (!cut.is_empty()).then(|| with_pipeline(&compiler, &cut))
        };
        search.sweep(passes_in(&pipeline).count(), make).await?;
    }
    // `opt` works out for itself which manager a pass needs.
    let case = search.best().clone();
    let flat = pipeline_of(&case).map(|all| passes_in(&all).collect::<Vec<_>>().join(","));
    let make = |flat: &String| Some(with_pipeline(&Compiler::of(&case)?, flat));
    search.first_of(flat.into_iter(), make).await.map(drop)
}

/// What follows `-passes=`.
pub fn pipeline_of(case: &Case) -> Option<String> {
    let groups = flag_groups(Compiler::of(case)?.arguments());
    let group = groups.iter().find(|group| names_pipeline(&group[0]))?;
    let attached = group[0].split_once('=').map(|(_, value)| value.to_owned());
    attached.or_else(|| group.get(1).cloned())
}

pub fn with_pipeline(compiler: &Compiler, pipeline: &str) -> Case {
    let mut groups = flag_groups(compiler.arguments());
    groups.retain(|group| !names_pipeline(&group[0]) && !is_level(&group[0]));
    let flag = format!("-passes={pipeline}");
    compiler.with_arguments([flag].into_iter().chain(groups.into_iter().flatten()))
}

fn names_pipeline(word: &str) -> bool {
    matches!(flag_name(word), "passes" | "p")
}

fn is_level(word: &str) -> bool {
    matches!(flag_name(word), "O0" | "O1" | "O2" | "O3" | "Os" | "Oz")
}

/// Each name with the bracket or comma after it.
fn pieces(pipeline: &str) -> impl Iterator<Item = (&str, &str)> {
    let pieces = pipeline.split_inclusive([',', '(', ')']);
    pieces.map(|piece| piece.split_at(piece.trim_end_matches([',', '(', ')']).len()))
}

fn is_pass((name, after): &(&str, &str)) -> bool {
    !name.is_empty() && *after != "("
}

/// The passes of a pipeline with their parameters, without the managers around them.
pub fn passes_in(pipeline: &str) -> impl Iterator<Item = &str> {
    pieces(pipeline).filter(is_pass).map(|(name, _)| name)
}

/// Applies `edit` to the chosen passes, and removes the managers that are left empty.
fn edit_passes(pipeline: &str, chosen: &[usize], edit: fn(&str) -> &str) -> String {
    static LEFTOVER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[^,()]+\(\)|(^|[,(]),|,(\)|$)").expect("it is valid"));
    let (mut text, mut numbers) = (String::new(), 0..);
    for piece @ (name, after) in pieces(pipeline) {
        let is_chosen = is_pass(&piece) && numbers.next().is_some_and(|n| chosen.contains(&n));
        text.extend([if is_chosen { edit(name) } else { name }, after]);
    }
    while LEFTOVER.is_match(&text) {
        text = LEFTOVER.replace_all(&text, "$1$2").into_owned();
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removing_passes_leaves_a_well_formed_pipeline() {
        let pipeline = "a,function<x>(b<y;z>,loop(c,d)),cgscc(function(e)),f";
        for (chosen, left) in [
            (
                &[0, 2, 5][..],
                "function<x>(b<y;z>,loop(d)),cgscc(function(e))",
            ),
            (&[2, 3, 4], "a,function<x>(b<y;z>),f"),
            (&[0, 1, 2, 3, 5], "cgscc(function(e))"),
            (&[0, 1, 2, 3, 4, 5], ""),
        ] {
            assert_eq!(edit_passes(pipeline, chosen, |_| ""), left);
        }
    }
}
