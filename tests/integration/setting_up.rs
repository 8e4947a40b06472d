//! `firstbad init`, the example settings, and mistakes in the service's settings.

use std::fs;

use crate::served::{Served, project, settled};
use crate::toy::{Ran, Toy};

#[test]
fn what_init_writes_can_be_served() {
    let toy = Toy::new(0, |_, _| {});
    let run = |arguments: &[&str]| Ran::of(&mut toy.firstbad(arguments));
    run(&["init"]).assert_refuses("cannot open a git repository");
    assert_eq!(run(&["init", "--repo", "repo"]).status, 0);
    run(&["init", "--repo", "repo"]).assert_refuses("here already");
    run(&["status"]).assert_refuses("no service has run");
    // The corpus is still empty, which is no reason to refuse another question.
    assert_eq!(run(&["bisect", "--", "test", "-e", "out/cc"]).status, 1);
    assert!(run(&["doctor"]).stdout.contains("no reproducers"));
    toy.write("reproducers/a.c", "// RUN: out/cc %s\n");
    let _served = Served::start(&toy, &["--listen", "127.0.0.1:0"]);
    assert_eq!(settled(&toy)["reproducers"]["passes"], 1);
}

#[test]
fn the_example_settings_are_valid() {
    let toy = Toy::new(0, |_, _| {});
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/config")).unwrap() {
        let mut command = toy.firstbad(&["status", "--repo", "repo", "--config"]);
        Ran::of(command.arg(entry.unwrap().path())).assert_refuses("no service has run");
    }
}

#[test]
fn mistakes_are_refused_at_the_start() {
    let toy = project();
    for (flag, value, complaint) in [
        ("--poll", "0 2 30 2 *", "never comes due"),
        ("--poll", "nightly", "neither an interval"),
        ("--listen", "8787", "not an address"),
        ("--branch", "trunk", "`trunk` is not a commit"),
        ("--since", "v0", "`v0` is not a commit"),
        ("--corpus", "nowhere", "cannot read the corpus"),
    ] {
        Ran::of(&mut toy.firstbad(&["serve", flag, value])).assert_refuses(complaint);
    }
}
