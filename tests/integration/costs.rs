//! Searches of a really compiled project, which go by what each commit costs to rebuild.

use std::process::Stdio;

use crate::toy::{Files, Ran, Toy, eventually};

const UNITS: usize = 12;

/// Compiles the units whose depfiles say so, and logs each.
const BUILD: &str = r#"mkdir -p out
for source in src/*.c; do
  object=out/${source#src/}.o; stale=
  [ -f $object ] && for input in $(tr -d '\\' <${object%.o}.d | sed 's/.*://'); do
    [ $input -nt $object ] && stale=yes
  done
  if [ "$stale" ] || [ ! -f $object ]; then
    echo $source >>"$TOY/compiled"; cc -MMD -c $source -o $object || exit 1
  fi
done
cc out/*.o -o out/cc"#;

/// Each commit rewrites a line of its own: in the header for every eighth, else in a unit.
/// `line` gives that commit's line, as it stands at a later one. Setting `bug` makes the run fail.
fn history(line: impl Fn(usize, usize) -> String) -> Toy {
    history_with(line, |_, _| {})
}

fn history_with(line: impl Fn(usize, usize) -> String, edit: impl Fn(usize, &mut Files)) -> Toy {
    let toy = Toy::new(48, |n, files: &mut Files| {
        let own = |commit: usize| match commit <= n {
            true => format!("{}\n\n\n", line(commit, n)),
            false => format!("/* {commit} */\n\n\n"),
        };
        for unit in 0..UNITS {
            let commits = (1..=48).filter(|c| c % 8 != 0 && c % UNITS == unit);
            let body: String = commits.map(own).collect();
            let text = format!("#include \"all.h\"\nvoid unit{unit}(void) {{\n{body}}}\n");
            files.set(&format!("src/unit{unit}.c"), &text);
        }
        files.set(
            "src/all.h",
            &format!("extern int bug, other;\n#define ROUND {}\n", n / 8),
        );
        let calls: String = (0..UNITS)
            .map(|u| format!("void unit{u}(void); unit{u}();\n"))
            .collect();
        let main = format!("int bug, other;\nint main(void) {{\n{calls}return bug != 0;\n}}\n");
        files.set("src/main.c", &main);
        files.set("build.sh", BUILD);
        edit(n, files);
    });
    toy.write("crash.c", "// RUN: cc\n");
    toy
}

fn project(line: impl Fn(usize) -> String) -> Toy {
    history(|commit, _| line(commit))
}

fn setting(variable: impl Fn(usize) -> &'static str) -> Toy {
    project(|commit| format!("{} = {commit};", variable(commit)))
}

fn compiled(toy: &Toy) -> usize {
    std::fs::read_to_string(toy.path("compiled"))
        .unwrap()
        .lines()
        .count()
}

#[test]
fn undoes_groups_on_the_built_tip_and_shows_the_revert_before_the_proof() {
    let toy = setting(|commit| if commit == 13 { "bug" } else { "other" });
    let ran = toy.bisect_all(&["--state", "state"]);
    ran.assert_blames(&toy.commits[13]);
    assert_eq!(ran.json["revert"]["status"], "verified");
    let provisional = format!("Provisional: reverting {} (c13) cures", toy.short(13));
    let (before, after) = ran.stderr.split_once(&provisional).unwrap();
    assert!(before.contains("trial") && after.contains(toy.short(12)));
    assert!(!ran.stderr.contains("Toy author"));
    assert!(!toy.built().contains(&toy.commits[0]));
    assert!(
        compiled(&toy) < 5 * UNITS,
        "halving and a revert would compile about 7 times all"
    );
    assert!(!toy.path("state/work/saved").exists());

    // The worktree is left at the tip, with nothing to compile.
    let before = compiled(&toy);
    let mut build = toy.sealed("sh");
    assert!(
        build
            .arg("build.sh")
            .current_dir(toy.path("state/work/tree"))
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(
        toy.git_in(&toy.path("state/work/tree"), &["rev-parse", "HEAD"]),
        toy.commits[48]
    );
    assert_eq!(compiled(&toy), before);
    assert_eq!(toy.bisect_all(&["--state", "state"]).json["builds"], 0);
}

#[test]
fn a_log_that_points_at_a_commit_has_it_reverted_first() {
    let toy = project(|commit| match commit {
        21 => {
            r#"int puts(const char *); puts("error: cannot widen_masked_load in unit9"); bug = 1;"#
                .into()
        }
        _ => format!("other = {commit};"),
    });
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[21]);
    assert!(
        ran.json["builds"].as_u64() <= Some(7),
        "the tip, a trial or two, the revert, the proof"
    );
}

#[test]
fn a_revert_that_cures_does_not_make_its_commit_the_culprit() {
    // Reverting either cures, but only the second brings the failure.
    let toy = project(|commit| match commit {
        13 => "other |= 1;".into(),
        30 => "bug = other & 1;".into(),
        _ => format!("other |= {};", commit * 2),
    });
    toy.bisect_all(&[]).assert_blames(&toy.commits[30]);
}

/// The line of commit 13 is rewritten by 25 and 37, which change nothing else.
fn reworked(versions: [&'static str; 3]) -> Toy {
    history(|commit, now| match commit {
        13 => versions[usize::from(now >= 25) + usize::from(now >= 37)].into(),
        25 | 37 => format!("/* {commit} */"),
        _ => format!("other = {commit};"),
    })
}

#[test]
fn later_commits_on_the_culprits_lines_are_grafted_and_not_checked_out() {
    let toy = reworked(["bug = 1;", "bug = 2;", "bug = 3;"]);
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[13]);
    assert_eq!(
        ran.json["revert"]["with"],
        serde_json::json!([toy.commits[25], toy.commits[37]])
    );
    assert!(!ran.stderr.contains("     later"));
    let grafted = format!("with {} grafted onto the culprit", toy.short(25));
    assert!(ran.stderr.contains(&grafted));
    assert_eq!(toy.bisect_all(&[]).json["builds"], 0);
}

#[test]
fn a_break_that_was_mended_is_not_blamed_although_its_revert_cures() {
    for again in ["bug = 1;", "bug = 3;"] {
        let toy = reworked(["bug = 1;", "bug = 0;", again]);
        toy.bisect_all(&[]).assert_blames(&toy.commits[37]);
    }
    // Mended on its own line, and broken again from another file.
    let toy = history(|commit, now| match commit {
        13 if now < 25 => "bug = 1;".into(),
        13 => "bug = other & 1;".into(),
        36 => "other |= 1;".into(),
        _ => format!("other |= {};", commit * 2),
    });
    toy.bisect_all(&[]).assert_blames(&toy.commits[36]);
}

#[test]
fn a_fix_and_a_second_break_that_the_revert_takes_along_are_tested() {
    let line = |commit, now| match commit {
        13 => {
            // The log points at the first break, which is therefore reverted first.
            let first = r#"int puts(const char *); puts("cannot widen_masked_load"); bug = 1;"#;
            let lines = [first, "bug = 0;", "bug = 2;"];
            lines[..=usize::from(now >= 25) + usize::from(now >= 37)].join("\n")
        }
        _ => format!("other = {commit};"),
    };
    // Their unit is too large for a graft to be cheap.
    let padding = " ".repeat(40_000);
    let toy = history(|commit, now| line(commit, now) + if commit == 1 { &padding } else { "" });
    toy.bisect_all(&[]).assert_blames(&toy.commits[37]);
}

#[test]
fn grafts_that_come_to_the_same_tree_are_each_made_once() {
    let toy = history(|commit, now| match commit {
        13 if (19..27).contains(&now) || now >= 35 => "bug = 2;".into(),
        13 => "bug = 1;".into(),
        19 | 27 | 35 => format!("/* {commit} */"),
        _ => format!("other = {commit};"),
    });
    toy.bisect_all(&[]).assert_blames(&toy.commits[13]);
}

fn bug_in(commits: &'static [usize]) -> impl Fn(usize, usize) -> String {
    |commit, _| match commits.contains(&commit) {
        true => "bug = 1;".into(),
        false => format!("other = {commit};"),
    }
}

#[test]
fn files_may_become_folders_and_folders_files() {
    let toy = history_with(bug_in(&[13]), |n, files| {
        files.set(if n < 14 { "src/a" } else { "src/a/x" }, "");
        files.set(if n < 26 { "src/b/x" } else { "src/b" }, "");
        files.keep(n < 15, "src/c", "");
        files.keep(n >= 25, "src/c/x", "");
    });
    toy.bisect_all(&[]).assert_blames(&toy.commits[13]);
}

#[test]
fn the_object_of_a_later_source_is_not_linked_into_an_earlier_commit() {
    let line = |commit, _| format!("other |= {};", if commit == 42 { 1 } else { commit * 2 });
    let toy = history_with(line, |n, files| {
        let late = "extern int other; void _Exit(int);
            __attribute__((destructor)) void late(void) { _Exit(other & 1); }";
        files.keep(n >= 46, "src/late.c", late);
        files.set("src/all.h", "extern int bug, other;\n");
    });
    toy.bisect_all(&[]).assert_blames(&toy.commits[46]);
}

#[test]
fn objects_outside_the_worktree_are_rebuilt_after_it_is_rewound() {
    let toy = history_with(bug_in(&[13, 30]), |_, files| {
        let outside = BUILD.replace("out", "../objects");
        let build = format!("cc -c tool.c\n{outside}\nmkdir -p out; cp ../objects/cc out");
        files.set("build.sh", &build);
        files.set("tool.c", "int tool;\n");
    });
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[13]);
    assert_eq!(ran.json["revert"]["status"], "does-not-fix");
}

#[test]
fn a_rewound_worktree_is_installed_again_before_it_is_tested() {
    let toy = history_with(bug_in(&[13]), |_, files| {
        files.set("build.sh", &format!("{BUILD}\ncp out/cc ../installed"));
        let check = "cmp out/cc ../installed || touch \"$TOY/stale\"; ../installed";
        files.set("check.sh", check);
    });
    let ask = || toy.bisect(&["--good", &toy.commits[0], "--", "sh", "check.sh"]);
    ask().assert_blames(&toy.commits[13]);
    let again = ask();
    again.assert_blames(&toy.commits[13]);
    assert_eq!(again.json["builds"], 0);
    assert!(!toy.path("stale").exists());
}

#[test]
fn an_interrupted_search_goes_on_with_its_trials() {
    let toy = history_with(bug_in(&[13]), |_, files| {
        let stop = "[ $(wc -l <\"$TOY/builds.log\") = 3 ] && touch \"$TOY/waiting\" && sleep 600";
        files.set("build.sh", &format!("{stop}\n{BUILD}"));
    });
    let mut command = toy.bisect_command(&["--good", &toy.commits[0], "crash.c"]);
    let mut first = command.stderr(Stdio::null()).spawn().unwrap();
    eventually(|| toy.path("waiting").exists());
    first.kill().unwrap();
    first.wait().unwrap();

    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[13]);
    assert!(ran.stderr.contains(" commits, it "), "groups are undone");
    assert!(!toy.built().contains(&toy.commits[0]));
}

#[test]
fn two_causes_that_no_single_revert_cures() {
    let toy = setting(|commit| {
        if commit == 13 || commit == 30 {
            "bug"
        } else {
            "other"
        }
    });
    let ran = toy.bisect_all(&[]);
    ran.assert_blames(&toy.commits[13]);
    assert_eq!(ran.json["revert"]["status"], "does-not-fix");
}

#[test]
fn groups_that_do_not_build_and_a_misleading_log_cost_only_time() {
    let toy = project(|commit| match commit {
        5 => "int misled_variable = 0;".into(),
        17 => "other = misled_variable;".into(),
        30 => "bug = 1; int puts(const char *); puts(\"unit5.c:3: unit5: misled_\" \"variable\");"
            .into(),
        _ => format!("other = {commit};"),
    });
    toy.bisect_all(&[]).assert_blames(&toy.commits[30]);
}

#[test]
fn a_good_end_that_fails_is_found_out() {
    let mut toy = setting(|commit| if commit == 1 { "bug" } else { "other" });
    toy.commits.drain(..3);
    toy.bisect_all(&[]).assert_blames_nobody("no-good-commit");
}

#[test]
fn without_a_good_commit_it_looks_ever_further_back() {
    let toy = setting(|commit| if commit == 21 { "bug" } else { "other" });
    toy.bisect(&["crash.c"]).assert_blames(&toy.commits[21]);
}

#[test]
fn seven_slots_take_four_rounds_of_builds_for_500_commits() {
    // Nothing in a diff gives the culprit away.
    let toy = Toy::new(0, |_, _| {});
    let mut commits = toy.commits.clone();
    for n in 1..=500 {
        let mut files = Files::usual(0);
        files.set("src/a.sh", &format!("exit $(( {n} >= 317 ))\n"));
        commits.push(toy.commit(commits.last(), &files));
    }
    // A build's round is one more than the latest that had finished when it started.
    let build =
        "r=$(( $(cat \"$TOY\"/$(echo rounds)/* | sort -n | tail -1) + 1 )); sleep 2; sh build.sh
        echo $r >\"$TOY\"/$(echo rounds)/$(git rev-parse HEAD).$$";
    toy.write("rounds/start", "0\n");
    let ends = ["--good", &commits[0], "--bad", &commits[500]];
    let flags = ["--slots", "7", "--build", build, "crash.c"];
    let ran = Ran::of(&mut toy.bisect_command(&[ends.as_slice(), &flags].concat()));
    ran.assert_blames(&commits[317]);
    let first_round = |commit: &String| {
        let files = std::fs::read_dir(toy.path("rounds")).unwrap().flatten();
        let own = files.filter(|file| file.file_name().to_string_lossy().starts_with(commit));
        let round = |file: std::fs::DirEntry| std::fs::read_to_string(file.path()).unwrap();
        own.map(|file| round(file).trim().parse::<usize>().unwrap())
            .min()
            .unwrap()
    };
    assert!(first_round(&commits[316]).max(first_round(&commits[317])) <= 4);
}

#[test]
fn a_fix_that_needs_a_commit_in_another_file_is_not_missed_by_its_graft() {
    // 25 mends the line of 13, but only together with 14. Then 37 breaks that line again.
    let versions = ["bug = 1;", "other |= 1;", "bug = 3;"];
    let clue = r#"int puts(const char *); puts("error: cannot widen_masked_load in unit1");"#;
    let toy = history(|commit, now| match commit {
        3 => "bug |= other & 1;".into(),
        13 => {
            let version = versions[usize::from(now >= 25) + usize::from(now >= 37)];
            format!("{clue}\n\n\n{version}")
        }
        14 => "other = 0;".into(),
        25 | 37 => format!("/* {commit} */"),
        _ => format!("other |= {};", commit * 2),
    });
    toy.bisect_all(&[]).assert_blames(&toy.commits[37]);
}
