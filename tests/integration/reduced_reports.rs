//! Reduction as a part of triage.

use std::fs;

use crate::toy::{CRASH, Files, Ran, Toy};

const INPUT: &str = "; RUN: cc %s
define i32 @unrelated(i32 %a) {
  %r = sub i32 7, %a
  ret i32 %r
}
define void @f(i32 %a, ptr %p) {
  %x = mul i32 %a, 3
  %y = xor i32 %x, 5
  %z = shl i32 %y, 2
  %noise = add i32 %z, 1
  store i32 %noise, ptr %p
  ret void
}
";

/// From commit 40 the compiler crashes on `mul`, `xor` and `shl` together. Since commit 10 it has
/// crashed in the same way on a `mul` with no `xor`.
fn toy_with_an_older_bug() -> Toy {
    let has = |word: &str| format!("grep -q {word} \"$1\"");
    let crash_if = |condition: String| format!("if {condition}; then {CRASH} fi\n");
    let toy = Toy::new(44, |n, files| {
        let old = format!("{} && ! {}", has("mul"), has("xor"));
        files.keep(n >= 10, "src/old.sh", &crash_if(old));
        let new = ["mul", "xor", "shl"].map(has).join(" && ");
        files.keep(n >= 40, "src/new.sh", &crash_if(new));
    });
    toy.write("crash.ll", INPUT);
    toy
}

fn bisect(toy: &Toy, arguments: &[&str]) -> Ran {
    let ran = toy.bisect(&[&["--good", &toy.commits[0], "crash.ll"], arguments].concat());
    ran.assert_blames(&toy.commits[40]);
    ran
}

#[test]
fn a_reduced_input_does_not_slip_to_an_older_bug() {
    let toy = toy_with_an_older_bug();
    let ran = bisect(&toy, &["--artifact", "out"]);
    let reduced = &ran.json["reduced"];
    assert_eq!(reduced["after"]["instructions"], 4);
    assert_eq!(reduced["exposes_older_bug"], false);

    // Asking again runs and builds nothing.
    let built = toy.built();
    let again = bisect(&toy, &["--artifact", "out"]);
    assert_eq!(again.json["reduced"], *reduced);
    assert!(!again.stderr.contains("Reducing") && toy.built() == built);

    let file = fs::read_to_string(reduced["path"].as_str().unwrap()).unwrap();
    assert_eq!(reduced["text"], file);
    toy.write("crash.ll", file);
    bisect(&toy, &["--artifact", "out"]);
}

#[test]
fn without_stored_builds_it_costs_two_and_can_be_turned_off() {
    let toy = toy_with_an_older_bug();
    let off = bisect(&toy, &["--reduce-for", "0s"]);
    assert!(off.json["reduced"].is_null());
    let on = bisect(&toy, &[]);
    assert!(on.json["builds"].as_u64().unwrap() <= 2);
    let text = on.json["reduced"]["text"].as_str().unwrap();
    assert!(!text.contains("unrelated"));
    assert_eq!(bisect(&toy, &[]).json["builds"], 0);
    toy.write("crash.ll", text);
    bisect(&toy, &["--reduce-for", "0s"]);
}

/// An `opt` whose pass `lower` has always crashed on `shl`.
const OPT: &str = r#"#!/bin/sh
limit=-1 out=/dev/null
while [ $# -gt 0 ]; do
    case $1 in
    -passes=*) passes=$(echo "${1#*=}" | tr , ' ') ;;
    -opt-bisect-limit=*) limit=${1#*=} ;;
    -o) out=$2; shift ;;
    -*) ;;
    *) ir=$(grep -v RUN "$1") ;;
    esac
    shift
done
number=0
for pass in $passes; do
    [ $number = "$limit" ] && break
    number=$((number + 1))
    echo "BISECT: running pass ($number) $pass on f" >&2
    case $pass-$ir in
    combine-*) ir=$(echo "$ir" | sed 'REWRITE') ;;
    lower-*shl*) CRASH ;;
    esac
done
echo "$ir" >"$out"
"#;

#[test]
fn says_when_a_commit_only_exposed_an_older_bug() {
    let toy = Toy::new(44, |n, files: &mut Files| {
        let rewrite = if n >= 40 { "s/mul/shl/" } else { "" };
        files.set(
            "opt",
            &OPT.replace("REWRITE", rewrite).replace("CRASH", CRASH),
        );
        files.set("build.sh", "mkdir -p out && cp opt out");
    });
    let command = "opt -passes=tidy,combine,idle,lower -fast %s";
    let input = INPUT.replace("cc %s", command).replace("shl", "and");
    toy.write("crash.ll", input);
    let ran = bisect(&toy, &["--artifact", "out"]);
    let reduced = &ran.json["reduced"];
    assert_eq!(reduced["guilty_pass"], "lower");
    assert_eq!(reduced["exposes_older_bug"], true);
    let text = reduced["text"].as_str().unwrap();
    assert!(
        text.starts_with("; RUN: opt -passes=combine,lower %s\n"),
        "{text}"
    );

    let patch = ran.json["revert"]["patch_file"].as_str().unwrap();
    let report = fs::read_to_string(patch.replace("revert.patch", "report.md")).unwrap();
    assert!(report.contains("exposed an older bug") && report.contains("mul i32"));
}
