//! Checks each file in `tests/files/` against the `; =>` comments in it.
//!
//! After each function, they give its new body or say `unchanged`. At the end of a case, they give
//! any error, and any other line that the printer added (`+`) or dropped (`-`).
//! `UPDATE_EXPECT=1 cargo test` rewrites them.

use firstbad_optimizer::driver::Outcome;
use firstbad_optimizer::parse::parse;
use firstbad_optimizer::refine;

use crate::cases::{SEPARATOR, TestFile, opt, split_definitions};

const MARK: &str = "; =>";

#[test]
fn files_give_the_results_written_in_them() {
    let mut failures = Vec::new();
    for file in TestFile::all() {
        let actual = file
            .cases()
            .map(|case| with_results(file.flags(), case))
            .collect::<Vec<_>>()
            .join(SEPARATOR);
        if actual == file.text {
            continue;
        }
        if std::env::var_os("UPDATE_EXPECT").is_some() {
            std::fs::write(&file.path, actual).unwrap();
            continue;
        }
        let agreed = actual
            .lines()
            .zip(file.text.lines())
            .take_while(|(a, b)| a == b)
            .count();
        let excerpt: Vec<_> = actual.lines().skip(agreed).take(12).collect();
        failures.push(format!(
            "{}:{}: got\n{}",
            file.path.display(),
            agreed + 1,
            excerpt.join("\n")
        ));
    }
    assert!(
        failures.is_empty(),
        "{}\n\nIf that is right, run again with UPDATE_EXPECT=1.",
        failures.join("\n\n")
    );
}

#[test]
fn every_output_reads_back_as_itself() {
    for file in TestFile::all() {
        for run in file
            .cases()
            .map(|case| opt(file.flags(), case))
            .filter(|run| run.outcome == Outcome::Succeeded)
        {
            assert_eq!(opt("", &run.output), run, "{}", file.path.display());
        }
    }
}

#[test]
fn no_output_does_what_its_input_could_not() {
    let options = refine::Options {
        inputs: 32,
        exhaustive_bits: 8,
        fuel: 1000,
        ..Default::default()
    };
    let mut functions_run = 0;
    for file in TestFile::all() {
        for case in file.cases() {
            let run = opt(file.flags(), case);
            if run.outcome == Outcome::Succeeded {
                let report = refine::check(
                    &parse(case).unwrap(),
                    &parse(&run.output).unwrap(),
                    &options,
                );
                assert!(
                    report.counterexamples.is_empty(),
                    "{}: {report}",
                    file.path.display()
                );
                functions_run += report.run;
            }
        }
    }
    assert!(functions_run > 100);
}

#[test]
fn line_endings_and_colours_change_nothing() {
    for file in TestFile::all() {
        for case in file.cases() {
            let windows = format!("\u{feff}{}", case.replace('\n', "\r\n"));
            let coloured = case.replace("i32", "\x1b[1;32mi32\x1b[0m");
            for saved in [windows, case.replace('\n', "\r"), coloured] {
                assert_eq!(
                    opt(file.flags(), saved),
                    opt(file.flags(), case),
                    "{}",
                    file.path.display()
                );
            }
        }
    }
}

/// The case, with fresh results in the place of those it had.
fn with_results(flags: &str, case: &str) -> String {
    let source: String = case
        .split_inclusive('\n')
        .filter(|line| !line.starts_with(MARK))
        .collect();
    let run = opt(flags, &source);
    if run.outcome != Outcome::Succeeded {
        return source + &marked(run.errors.lines());
    }
    let (before, others_before) = split_definitions(&source);
    let (after, others_after) = split_definitions(&run.output);
    let mut results = before
        .iter()
        .zip(&after)
        .map(|(before, after)| match before == after {
            true => marked(["unchanged"]),
            false => marked(&after[usize::from(before[0] == after[0])..]),
        });
    let mut text = String::new();
    for line in source.split_inclusive('\n') {
        text += line;
        if line == "}\n" {
            text += &results.next().expect("a function was lost");
        }
    }
    text + &only_in("-", &others_before, &others_after)
        + &only_in("+", &others_after, &others_before)
}

fn only_in(sign: &str, lines: &[&str], others: &[&str]) -> String {
    marked(
        lines
            .iter()
            .filter(|line| !others.contains(line))
            .map(|line| format!("{sign} {line}")),
    )
}

fn marked(lines: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    lines
        .into_iter()
        .map(|line| format!("{MARK} {line}").trim_end().to_owned() + "\n")
        .collect()
}
