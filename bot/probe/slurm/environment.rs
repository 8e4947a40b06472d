//! Which of our environment variables a job gets. Slurm keeps them on its controller's disk.

use std::collections::BTreeSet;
use std::ffi::OsString;

use crate::config::Slurm;
use crate::process;

/// What Slurm's commands need to find their controller.
const FOR_CLIENT: &str = "PATH LD_LIBRARY_PATH SLURM_CONF SLURM_CONF_SERVER";

/// What builds and tests commonly read without naming it, as patterns.
const USUAL: &str = "HOME USER LOGNAME SHELL LANG LC_* TZ XDG_CONFIG_HOME XDG_CACHE_HOME \
    GIT_CONFIG_NOSYSTEM GIT_CONFIG_GLOBAL AR AS LD PKG_CONFIG_PATH MAKEFLAGS NINJA_STATUS CMAKE_* \
    CCACHE_DIR CCACHE_BASEDIR SCCACHE_DIR CARGO_HOME CARGO_BUILD_* CARGO_PROFILE_* RUSTUP_HOME \
    RUSTC_WRAPPER RUST_BACKTRACE PYTHONPATH VIRTUAL_ENV CONDA_PREFIX LLVM_* *SAN_OPTIONS \
    *SAN_SYMBOLIZER_PATH SOURCE_DATE_EPOCH";

const SIGNS_OF_SECRETS: [&str; 6] = ["TOKEN", "SECRET", "PASSW", "KEY", "CREDENTIAL", "JWT"];

pub fn for_client() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter(|(name, _)| FOR_CLIENT.split(' ').any(|wanted| name == wanted))
}

/// `named` are those that the build and the tests are seen to read.
pub fn for_job(settings: &Slurm, named: &BTreeSet<String>) -> Vec<(OsString, OsString)> {
    let is_passed = |(name, _): &(OsString, OsString)| {
        (name.to_str()).is_some_and(|name| is_passed(name, &settings.export, named))
    };
    std::env::vars_os().filter(is_passed).collect()
}

fn is_passed(name: &str, exported: &[String], named: &BTreeSet<String>) -> bool {
    let matches = |pattern: &str| glob::Pattern::new(pattern).is_ok_and(|p| p.matches(name));
    let is_wanted = named.contains(name)
        || USUAL.split_whitespace().any(matches)
        || exported.iter().any(|pattern| matches(pattern));
    let capitals = name.to_uppercase();
    let looks_secret = SIGNS_OF_SECRETS.iter().any(|sign| capitals.contains(sign));
    let is_insisted_on = exported.iter().any(|other| other == name);
    !process::is_our_secret(name) && (is_insisted_on || is_wanted && !looks_secret)
}

#[cfg(test)]
mod tests {
    use super::is_passed;

    #[test]
    fn a_secret_is_passed_only_if_it_is_listed_by_name_and_never_one_of_ours() {
        let exported = ["SITE_*", "LICENSE_KEY", "GITHUB_TOKEN"].map(String::from);
        let named = ["TARGET", "NPM_TOKEN"].map(String::from).into();
        for name in ["HOME", "ASAN_OPTIONS", "TARGET", "SITE_ROOT", "LICENSE_KEY"] {
            assert!(is_passed(name, &exported, &named), "{name}");
        }
        for name in ["DATABASE_URL", "NPM_TOKEN", "SITE_PASSWORD", "GITHUB_TOKEN"] {
            assert!(!is_passed(name, &exported, &named), "{name}");
        }
    }
}
