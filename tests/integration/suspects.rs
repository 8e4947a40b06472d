//! `firstbad suspects`: from a log to a ranked blamelist.

use std::fs::{self, File};

use serde_json::Value;

use crate::toy::{Ran, Toy};

const ASSERTION: &str =
    "cc: /b/lib/Fold.cpp:31: int foldCast(int): Assertion `Width == 32' failed.\n";

/// Each commit changes a function in a file of its own, but number 40 changes `foldCast`.
fn history() -> Toy {
    Toy::new(64, |n, files| {
        for file in 1..=64 {
            let (path, name) = match file {
                40 => ("lib/Fold.cpp".to_owned(), "foldCast".to_owned()),
                _ => (format!("lib/Part{file}.cpp"), format!("part{file}")),
            };
            let result = u8::from(n >= file);
            files.set(
                &path,
                &format!("int {name}(int a) {{\n  return {result};\n}}\n"),
            );
        }
    })
}

fn suspects(toy: &Toy, log: impl AsRef<[u8]>, more: &[&str]) -> Ran {
    let mut command = toy.firstbad(&["suspects", "--json", "--good", &toy.commits[0]]);
    command
        .arg("--repo")
        .arg(&toy.repo)
        .arg("--log")
        .arg(toy.write("log", log));
    Ran::of(command.args(more))
}

fn listed(ran: &Ran) -> &[Value] {
    ran.json["suspects"].as_array().unwrap()
}

fn probability(suspect: &Value) -> f64 {
    suspect["probability"].as_f64().unwrap()
}

#[test]
fn an_assertion_singles_out_the_commit_that_changed_its_function() {
    let toy = history();
    let ran = suspects(&toy, ASSERTION, &[]);
    let all = listed(&ran);
    assert_eq!(all.len(), 64);
    assert_eq!(all[0]["commit"], toy.commits[40]);
    assert!(probability(&all[0]) > 0.4, "{}", all[0]);
    assert!(all[0]["why"].to_string().contains("Fold.cpp"), "{}", all[0]);
    assert!(all.is_sorted_by(|a, b| probability(a) >= probability(b)));
    assert!(probability(&all[63]) > 0.04 / 64.0);
    assert!((all.iter().map(probability).sum::<f64>() - 1.0).abs() < 1e-9);
}

#[test]
fn the_noise_of_a_ci_log_changes_nothing() {
    let toy = history();
    let mut log = "\u{feff}".to_owned();
    for n in 0..3000 {
        let part = n % 30;
        log += &format!("2026-01-02T03:04:05.678Z [{n}/3000] Building lib/Part{part}.cpp\r\n");
        log += &format!("2026-01-02T03:04:05.678Z copying part{part} to Part{part}.cpp.{n}\r\n");
    }
    log += &format!(
        "2026-01-02T03:04:06.678Z \x1b[31m{}\x1b[0m\r\n",
        ASSERTION.trim()
    );
    assert_eq!(
        suspects(&toy, log, &[]).json,
        suspects(&toy, ASSERTION, &[]).json
    );
}

#[test]
fn a_useless_log_leaves_like_commits_level() {
    let toy = history();
    for log in [
        &b""[..],
        b"exit status 1\n",
        b"1c1\n< 3\n---\n> 4\n",
        b"\xff\0\xfe\x1b",
    ] {
        let ran = suspects(&toy, log, &[]);
        assert_eq!(listed(&ran).len(), 64);
        assert!(
            listed(&ran)
                .iter()
                .all(|suspect| (probability(suspect) * 64.0 - 1.0).abs() < 1e-9)
        );
    }
}

#[test]
fn a_pass_singles_out_its_file() {
    let toy = Toy::new(64, |n, files| {
        files.keep(n >= 9, "lib/CodeGen/TypePromotion.cpp", "int a;\n");
    });
    let log = "Stack dump:\n0.\tProgram arguments: llc a.ll\n\
               1.\tRunning pass 'Type Promotion' on function '@f'\n";
    let first = &suspects(&toy, log, &[]).json["suspects"][0];
    assert_eq!(first["commit"], toy.commits[9]);
    assert!(probability(first) > 0.4 && first["why"].to_string().contains("guilty pass"));
}

#[test]
fn reads_standard_input_and_leaves_commits_out() {
    let toy = history();
    let mut command = toy.firstbad(&["suspects", "--good=HEAD~30", "--log=-", "--exclude=HEAD"]);
    let log = File::open(toy.write("log", ASSERTION)).unwrap();
    let text = Ran::of(command.current_dir(&toy.repo).stdin(log)).stdout;
    assert!(text.contains("29 commits") && !text.contains(toy.short(64)));
    assert!(text.lines().nth(3).unwrap().contains(toy.short(40)));
    assert!(!toy.path(".local").exists());
    suspects(&toy, "", &["--bad", &toy.commits[0]]).assert_refuses("are both");
    suspects(&toy, "", &["--exclude=nothing"]).assert_refuses("is not a commit");
}

#[test]
fn a_missing_file_and_an_unmarked_git_folder_are_no_obstacle() {
    let mut toy = history();
    let blob = toy.git(&["rev-parse", "HEAD:lib/Fold.cpp"]);
    let moved = toy.path("moved");
    fs::rename(toy.repo.join(".git"), &moved).unwrap();
    fs::remove_file(moved.join("config")).unwrap();
    fs::remove_file(
        moved
            .join("objects")
            .join(&blob[..2])
            .join(blob[2..].trim()),
    )
    .unwrap();
    toy.repo = moved;
    assert_eq!(
        listed(&suspects(&toy, ASSERTION, &[]))[0]["commit"],
        toy.commits[40]
    );
}
