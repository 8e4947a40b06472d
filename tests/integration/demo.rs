//! The demo, which builds the real optimizer at each commit that it tests.

use std::path::Path;
use std::process::Command;

use crate::toy::Ran;

const BUILT: &str = env!("CARGO_BIN_EXE_firstbad");

/// Returns the faults found, having checked each against where it was planted.
pub fn run_demo(firstbad: &Path, arguments: &[&str]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(firstbad);
    command
        .current_dir(&folder)
        .args(["demo", "--json", "--no-serve", "--dir"])
        .arg(folder.path())
        .args(arguments);
    let ran = Ran::of(&mut command);
    assert_eq!(ran.status, 0);
    let check = |found: &serde_json::Value| {
        assert_eq!(found["culprit"].as_str().unwrap(), found["planted"]);
        assert_eq!(found["revert"]["status"], "verified");
        found["fault"].as_str().unwrap().to_owned()
    };
    ran.json["regressions"]
        .as_array()
        .unwrap()
        .iter()
        .map(check)
        .collect()
}

#[test]
fn finds_and_reverts_the_type_promotion_fault() {
    assert_eq!(
        run_demo(BUILT.as_ref(), &["--fault", "type-promotion-bitcast"]),
        ["type-promotion-bitcast"]
    );
}

#[test]
#[ignore = "takes minutes; run .ci/full"]
fn finds_and_reverts_every_fault() {
    assert_eq!(run_demo(BUILT.as_ref(), &[]).len(), 6);
}
