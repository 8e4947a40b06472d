//! Finds a command's compiler on this machine, and lets it be run by the name that a build of the
//! compiler gives it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::command::portable_name;
use crate::error::advise;

pub struct Toolchain {
    pub program: PathBuf,
    /// What a reproducer calls it, such as `clang++`.
    pub name: &'static str,
    /// The folders for `PATH`: one with `name` in it, then the one that has its fellow tools.
    pub bins: Vec<String>,
}

impl Toolchain {
    /// `given` is the program as a command in `directory` names it. A link is made in `scratch`.
    pub fn find(given: &str, directory: &Path, bin: Option<&Path>, scratch: &Path) -> Result<Self> {
        let file_name = given.rsplit('/').next().unwrap_or(given);
        let stated = portable_name(given).unwrap_or("cc");
        let is_for_cxx = stated.ends_with("++");
        let found = match bin {
            Some(bin) => {
                let stand_in = match stated {
                    "cc" => "clang",
                    "c++" => "clang++",
                    other => other,
                };
                let names = [file_name, stated, stand_in];
                (names.iter()).find_map(|name| which::which_in(name, Some(bin), directory).ok())
            }
            None => which::which_in(given, std::env::var_os("PATH"), directory)
                .or_else(|_| which::which(file_name))
                .or_else(|error| match llvm_version_in(given) {
                    Some(version) => which::which(format!("{stated}-{version}")),
                    None => Err(error),
                })
                .ok(),
        };
        let program = std::path::absolute(found.ok_or_else(|| {
            advise(
                format!("the command runs {given}, which is not here"),
                "install it, or name a folder that holds the same compiler with --bin",
            )
        })?)?;
        let real = program.canonicalize()?;
        let name = match (stated, portable_name(&real.to_string_lossy())) {
            ("cc" | "c++", Some("clang")) if is_for_cxx => "clang++",
            ("cc" | "c++", Some(real)) => real,
            _ => stated,
        };
        let links = tempfile::tempdir_in(scratch)?.keep();
        std::os::unix::fs::symlink(&real, links.join(name))?;
        let bins = [&links, real.parent().unwrap_or(&real)];
        Ok(Self {
            program,
            name,
            bins: bins.map(|bin| bin.display().to_string()).into(),
        })
    }
}

/// `19` for `/opt/llvm-19/bin/clang`.
fn llvm_version_in(path: &str) -> Option<&str> {
    let after = path.split_once("llvm-")?.1;
    let version = after.split(|c: char| !c.is_ascii_digit()).next()?;
    (!version.is_empty()).then_some(version)
}
