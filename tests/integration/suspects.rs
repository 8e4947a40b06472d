//! `firstbad suspects`: from a log to a ranked blamelist.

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
