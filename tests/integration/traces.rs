//! What a reproducer executes, as a clue: real programs under the real tracer.

use crate::toy::{Files, Ran, Toy};

/// The compiler ends as its argument says, after using a thread, a child and a shared library.
const MAIN: &str = r#"#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
int in_thread(void), in_child(void), in_library(void);
static void *work(void *unused) {
  in_thread();
  return unused;
}
int main(int count, char **words) {
  pthread_t threads[8];
  for (int n = 0; n < 8; n++) pthread_create(threads + n, 0, work, 0);
  for (int n = 0; n < 8; n++) pthread_join(threads[n], 0);
  if (!fork()) _exit(in_child());
  wait(0);
  in_library();
  if (!strcmp(words[1], "crash")) raise(SIGSEGV);
  if (!strcmp(words[1], "trap")) raise(SIGTRAP);
  while (!strcmp(words[1], "hang")) pause();
  return 3;
}
"#;

/// Commit `n` changes the function, and the file, at position `n - 1`.
const FUNCTIONS: [&str; 5] = ["in_thread", "in_child", "in_library", "idle", "unlinked"];

const BUILD: &str = "cc -shared -fPIC in_library.c -o libpart.so && \
    cc main.c in_thread.c in_child.c idle.c -L. -lpart -Wl,-rpath,'$ORIGIN' -pthread -o compiler";

fn sources(n: usize, files: &mut Files) {
    files.set("main.c", MAIN);
    for (position, name) in FUNCTIONS.iter().enumerate() {
        let result = u8::from(n > position);
        files.set(
            &format!("{name}.c"),
            &format!("int {name}(void) {{\n  return {result};\n}}\n"),
        );
    }
    (0..=n).for_each(|note| files.remove(&format!("notes/{note}")));
}

fn built(more: &str) -> Toy {
    let toy = Toy::new(FUNCTIONS.len(), sources);
    let mut build = toy.sealed("sh");
    build
        .args(["-c", &format!("{BUILD} {more}")])
        .current_dir(&toy.repo);
    assert_eq!(Ran::of(&mut build).status, 0);
    toy
}

fn traced(toy: &Toy, flags: &[&str], command: &[&str]) -> Ran {
    let mut suspects = toy.firstbad(&["suspects", "--good", &toy.commits[0]]);
    Ran::of(
        suspects
            .args(flags)
            .arg("--")
            .args(command)
            .current_dir(&toy.repo),
    )
}

#[track_caller]
fn assert_tells_what_ran(toy: &Toy, ran: &Ran) {
    let all = ran.json["suspects"].as_array().unwrap();
    let of = |n: usize| {
        all.iter()
            .find(|found| found["commit"] == toy.commits[n])
            .unwrap()
    };
    for n in 1..=3 {
        assert_eq!(
            of(n)["why"][0],
            format!("changes `{}`, which ran", FUNCTIONS[n - 1])
        );
    }
    assert_eq!(of(4)["why"][0], "changes only code that did not run");
    assert_eq!(of(5)["why"][0], "changes only code of other programs");
    let probability = |n| of(n)["probability"].as_f64().unwrap();
    assert!(probability(1) > 5.0 * probability(4) && probability(5) > 0.0);
}

#[test]
fn follows_scripts_threads_children_and_libraries() {
    for linking in ["", "-no-pie"] {
        let toy = built(linking);
        let ran = traced(&toy, &["--json"], &["sh", "-c", "true | ./compiler exit"]);
        assert_tells_what_ran(&toy, &ran);
    }
}

#[test]
fn a_crash_keeps_its_signal_and_its_trace() {
    let toy = built("");
    assert_tells_what_ran(&toy, &traced(&toy, &["--json"], &["./compiler", "crash"]));
    for (how, signal) in [("crash", "SIGSEGV"), ("trap", "SIGTRAP")] {
        assert!(
            traced(&toy, &[], &["./compiler", how])
                .stdout
                .contains(signal)
        );
    }
}

#[test]
fn a_hang_has_told_what_it_ran() {
    let toy = built("");
    let ran = traced(&toy, &["--json", "--timeout=5s"], &["./compiler", "hang"]);
    assert_tells_what_ran(&toy, &ran);
}

#[test]
fn what_is_stripped_is_not_held_against_a_commit() {
    let toy = built("-s");
    let text = traced(&toy, &[], &["./compiler", "exit"]).stdout;
    assert!(text.contains("`in_library`, which ran") && !text.contains("changes only code"));
    assert!(
        traced(&toy, &[], &["false"])
            .stderr
            .contains("check --built")
    );
    traced(&toy, &[], &["./nothing"]).assert_refuses("cannot be run");
}
