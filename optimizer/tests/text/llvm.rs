//! Holds the file tests up against LLVM itself: release 22, or the one after `; LLVM:`.

use std::io::Write;
use std::process::{Command, Stdio};

use firstbad_optimizer::driver::Outcome;

use crate::cases::{TestFile, opt, split_definitions};

#[test]
#[ignore = "needs LLVM; run .ci/full"]
fn llvm_agrees_on_what_is_valid_and_reads_our_output() {
    for file in TestFile::all() {
        let release = file.directive("; LLVM:").unwrap_or("22");
        let reassemble = |text: &str| {
            let bitcode = llvm(&format!("llvm-as-{release}"), text.as_bytes())?;
            llvm(&format!("llvm-dis-{release}"), &bitcode)
                .map(|text| String::from_utf8(text).unwrap())
        };
        for case in file.cases() {
            let (printed, original) = (opt("", case), reassemble(case));
            assert_eq!(
                printed.outcome == Outcome::Succeeded,
                original.is_ok(),
                "{case}\n{original:?}"
            );
            if original.is_ok() {
                assert_eq!(
                    reassemble(&printed.output),
                    original,
                    "{}",
                    file.path.display()
                );
                reassemble(&opt(file.flags(), case).output)
                    .unwrap_or_else(|error| panic!("{}: {error}", file.path.display()));
            }
        }
    }
}

#[test]
#[ignore = "needs LLVM; run .ci/full"]
fn files_marked_so_give_what_llvm_gives() {
    let files: Vec<_> = TestFile::all()
        .into_iter()
        .filter(|file| file.directive("; SAME-AS-LLVM").is_some())
        .collect();
    assert!(!files.is_empty());
    for file in files {
        let tool = format!("opt-{} -S", file.directive("; LLVM:").unwrap_or("22"));
        let run = |flags, text: &str| {
            String::from_utf8(llvm(&format!("{tool} {flags}"), text.as_bytes()).unwrap()).unwrap()
        };
        let (theirs, ours) = (
            run(file.flags(), &file.text),
            run("", &opt(file.flags(), &file.text).output),
        );
        assert_eq!(bodies(&ours), bodies(&theirs), "{}", file.path.display());
    }
}

/// Without the comments that list predecessors.
fn bodies(module: &str) -> Vec<&str> {
    let lines = split_definitions(module)
        .0
        .into_iter()
        .flat_map(|lines| lines.into_iter().skip(1));
    lines
        .map(|line| line.split(';').next().unwrap_or(line).trim())
        .collect()
}

/// The command's output, or its complaint.
fn llvm(command: &str, input: &[u8]) -> Result<Vec<u8>, String> {
    let words: Vec<_> = command.split_whitespace().collect();
    let mut child = Command::new(words[0])
        .args(&words[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("cannot run {command}: {error}"));
    child.stdin.take().unwrap().write_all(input).unwrap();
    let result = child.wait_with_output().unwrap();
    if result.status.success() {
        Ok(result.stdout)
    } else {
        Err(String::from_utf8_lossy(&result.stderr).into_owned())
    }
}
