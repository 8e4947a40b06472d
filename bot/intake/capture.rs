//! Makes a case that needs no headers, paths or settings of the machine that it came from.

use std::path::Path;

use anyhow::{Context, Result};

use super::Request;
use super::command::Command;
use super::toolchain::Toolchain;
use crate::corpus::Reproducer;
use crate::corpus::shell::Line;
use crate::error::advise;
use crate::reduce::{Case, Compiler, Lab, escaped, flag_groups};
use crate::text::last_lines;
use crate::verdict::Verdict;

/// The starts of flags that write files, or that only steer what is printed.
#[rustfmt::skip]
const ABOUT_OUTPUT: [&str; 14] = [
    "-M", "-Wp,-M", "-dependency-file", "-sys-header-deps", "-save-temps", "--serialize-diag",
    "-serialize-diag", "-fdiagnostics-", "-fcolor-", "-fansi-", "-fmessage-length",
    "-fcrash-diagnostics", "-ftime-trace", "-split-dwarf-",
];

/// The starts of flags that have done their work once the input is preprocessed.
#[rustfmt::skip]
const FOR_PREPROCESSOR: [&str; 16] = [
    "-I", "-D", "-U", "-F", "-W", "-i", "-pedantic", "--sysroot", "-nostdinc", "-resource-dir",
    "-main-file-name", "-stdlib", "--gcc-", "-fdebug-compilation-dir",
    "-fcoverage-compilation-dir", "-disable-free",
];

/// The flags that say what a C compiler is to produce.
pub const ACTIONS: [&str; 6] = [
    "-c",
    "-S",
    "-emit-obj",
    "-emit-llvm",
    "-emit-llvm-bc",
    "-fsyntax-only",
];

/// A lit test only has its compiler renamed, as from `llc-19` to `llc`.
pub fn of_lit(lab: &Lab, reproducer: Reproducer, request: &Request) -> Result<Case> {
    let bin = request.bin.as_deref();
    let bins = Vec::from_iter(bin.map(|bin| bin.display().to_string()));
    let mut case = Case::of_reproducer(reproducer, bins)?.context("a test is its own input")?;
    let Some(given) = Compiler::of(&case).map(|compiler| compiler.program.to_owned()) else {
        return Ok(case);
    };
    if given.ends_with("firstbad-opt") {
        return Ok(case);
    }
    let toolchain = Toolchain::find(&given, Path::new("."), bin, lab.folder())?;
    let rename = |word: &str| if word == given { toolchain.name } else { word }.to_owned();
    case.test.reproducer.lines = case.lines().iter().map(|l| l.map_words(rename)).collect();
    case.test.bins = toolchain.bins;
    Ok(case)
}

pub async fn of_command(
    lab: &mut Lab<'_>,
    command: &Command,
    toolchain: &Toolchain,
    notes: &mut Vec<String>,
) -> Result<Case> {
    let input = command.input_path();
    if !input.is_file() {
        let cause = format!("the command's input {} is not here", input.display());
        return Err(advise(
            cause,
            "put it there, or run this where the build ran",
        ));
    }
    let mut case = Case::of_command(&input, &[], toolchain.bins.clone())?;
    let mut flags = grouped(command.flags());
    flags.retain(|group| !matches!(inner(group), "-o" | "--o") && !inner(group).starts_with("-o="));
    let is_tool_of_llvm = ["opt", "llc"].contains(&toolchain.name);
    if !is_tool_of_llvm {
        flags.retain(|group| !starts_with_any(group, &ABOUT_OUTPUT));
        flags.extend(target_flag(lab, &case, toolchain, &flags).await?);
    }
    if case.is_c() {
        case = preprocess(lab, &case, command, toolchain, &flags).await?;
        let is_cc1 = flags.iter().any(|group| group[0] == "-cc1");
        flags.retain(|g| !starts_with_any(g, &FOR_PREPROCESSOR) && (is_cc1 || g[0] != "-x"));
        flags.push(vec!["-w".to_owned()]);
    }
    let (local, mut flags): (Vec<_>, Vec<_>) = flags.into_iter().partition(|g| names_a_path(g));
    if !local.is_empty() {
        let dropped = local.concat().join(" ");
        notes.push(format!(
            "These flags name paths, and were dropped: {dropped}."
        ));
    }
    if !is_tool_of_llvm && !flags.iter().any(|group| ACTIONS.contains(&&*group[0])) {
        flags.push(vec!["-c".to_owned()]);
    }
    let output = ["-o", "/dev/null"].map(str::to_owned);
    let words = [toolchain.name.to_owned()]
        .into_iter()
        .chain(flags.concat())
        .chain(output);
    Ok(case.with_lines(vec![Line::of_arguments(&words.collect::<Vec<_>>())]))
}

/// Also joins `-Xclang -include -Xclang a.h` into one group.
fn grouped(flags: Vec<String>) -> Vec<Vec<String>> {
    let mut groups: Vec<Vec<String>> = Vec::new();
    for group in flag_groups(flags) {
        match groups.last_mut() {
            Some(last)
                if last[0] == "-Xclang"
                    && group[0] == "-Xclang"
                    && !inner(&group).starts_with('-') =>
            {
                last.extend(group);
            }
            _ => groups.push(group),
        }
    }
    groups
}

/// The flag itself, which `-Xclang` only passes on.
fn inner(group: &[String]) -> &str {
    match group {
        [wrapper, flag, ..] if wrapper == "-Xclang" => flag,
        _ => &group[0],
    }
}

fn starts_with_any(group: &[String], starts: &[&str]) -> bool {
    starts.iter().any(|start| inner(group).starts_with(start))
}

fn names_a_path(group: &[String]) -> bool {
    group.iter().any(|word| word.contains('/'))
}

/// Clang's own target is that of its machine, or comes from the name that it is called by.
async fn target_flag(
    lab: &mut Lab<'_>,
    case: &Case,
    toolchain: &Toolchain,
    flags: &[Vec<String>],
) -> Result<Option<Vec<String>>> {
    let has_target = |group: &Vec<String>| starts_with_any(group, &["--target", "-target", "-cc1"]);
    if !toolchain.name.starts_with("clang") || flags.iter().any(has_target) {
        return Ok(None);
    }
    let words = [
        escaped(&toolchain.program.to_string_lossy()),
        "-dumpmachine".to_owned(),
    ];
    let asking = case.with_lines(vec![Line::of_arguments(&words)]);
    let (verdict, said) = lab.log(&asking, lab.limit).await?;
    let target = last_lines(&said, 1);
    let is_answer = verdict == Verdict::Passes && !target.is_empty();
    Ok(is_answer.then(|| vec![format!("--target={target}")]))
}

async fn preprocess(
    lab: &mut Lab<'_>,
    case: &Case,
    command: &Command,
    toolchain: &Toolchain,
    flags: &[Vec<String>],
) -> Result<Case> {
    let path = |path: &Path| escaped(&path.to_string_lossy());
    let enter = Line::of_arguments(&["cd".to_owned(), path(&command.directory)]);
    // The file is read where it is, for the headers beside it; `__FILE__` stays as it was.
    let source = escaped(&command.arguments[command.input]);
    let kept = flags.iter().filter(|group| !ACTIONS.contains(&&*group[0]));
    let kept = kept
        .flatten()
        .map(|word| if word == "%s" { &source } else { word });
    let words: Vec<String> = [path(&toolchain.program)]
        .into_iter()
        .chain(kept.cloned())
        .collect();
    let preprocessing = |output: &str| {
        let ending = ["-E", "-P", "-w", "-o", output].map(str::to_owned);
        case.with_lines(vec![
            enter.clone(),
            Line::of_arguments(&[&words[..], &ending].concat()),
        ])
    };
    let text = lab.product(preprocessing).await?.map_err(|why| {
        advise(
            format!(
                "cannot preprocess {}: {why}",
                command.input_path().display()
            ),
            "run this where the build's headers are, or give the two files that clang left \
             after the crash",
        )
    })?;
    let mut case = case.with_text(text);
    let language = flags
        .iter()
        .find(|group| group[0] == "-x")
        .and_then(|group| group.get(1));
    let extension = match (language.map(String::as_str), case.name.rsplit('.').next()) {
        (_, Some(same @ ("m" | "mm"))) => same,
        (Some("c"), _) => "i",
        (None, Some("c" | "i")) if !toolchain.name.ends_with("++") => "i",
        _ => "ii",
    };
    case.name = Path::new(&case.name)
        .with_extension(extension)
        .display()
        .to_string();
    Ok(case)
}
