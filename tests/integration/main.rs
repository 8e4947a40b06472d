//! Tests of the `firstbad` program, on real git repositories with a toy compiler.

mod backups;
mod browser;
mod caching;
mod chat;
mod clones;
mod cluster;
mod costs;
mod dashboard;
mod delivery;
mod demo;
mod endurance;
mod errors;
mod flakiness;
mod gitea;
mod histories;
mod installation;
mod intake;
mod interruptions;
mod ir;
mod isolated;
mod migrations;
mod mishaps;
mod outages;
mod outside_tools;
mod reduced_reports;
mod reduction;
mod reproducers;
mod reverts;
mod sandbox;
mod saved_files;
mod served;
mod service;
mod setting_up;
mod slurm;
mod soak;
mod stand_in;
mod submodules;
mod suspects;
mod toy;
mod traces;
mod vendors;

#[test]
fn every_file_here_is_a_module() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration");
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let is_listed = include_str!("main.rs").contains(&format!("mod {name};"));
        assert!(is_listed || name == "main", "{name} is not in main.rs");
    }
}
