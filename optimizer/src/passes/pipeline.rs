//! The text of `-passes=`.

use super::{PASSES, Pass};

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Verify,
    Run(&'static Pass),
}

impl Step {
    pub fn named(name: &str) -> Option<Step> {
        if name == "verify" {
            Some(Step::Verify)
        } else {
            Pass::named(name).map(Step::Run)
        }
    }
}

/// Flattens a pipeline such as `function(instcombine<no-verify-fixpoint>,dce),verify`.
/// Parameters only tune LLVM's passes, so they are accepted and ignored.
pub fn parse_pipeline(text: &str) -> Result<Vec<Step>, String> {
    let malformed = || format!("invalid pipeline '{text}'");
    let mut steps = Vec::new();
    let mut depth = 0usize;
    let mut rest = text.trim();
    while !rest.is_empty() {
        let (name, after) = rest.split_at(rest.find(['<', '(', ')', ',']).unwrap_or(rest.len()));
        rest = if after.starts_with('<') {
            after.split_once('>').ok_or_else(malformed)?.1
        } else {
            after
        };
        let name = name.trim();
        if let ("function" | "module" | "cgscc", Some(inner)) = (name, rest.strip_prefix('(')) {
            depth += 1;
            rest = inner;
            continue;
        }
        steps.push(Step::named(name).ok_or_else(|| unknown_pass(name))?);
        while let Some(outer) = rest.strip_prefix(')') {
            depth = depth.checked_sub(1).ok_or_else(malformed)?;
            rest = outer;
        }
        if !rest.is_empty() {
            rest = rest.strip_prefix(',').ok_or_else(malformed)?;
        }
    }
    if depth == 0 {
        Ok(steps)
    } else {
        Err(malformed())
    }
}

fn unknown_pass(name: &str) -> String {
    let known: Vec<_> = PASSES.iter().map(|pass| pass.name).collect();
    format!(
        "unknown pass name '{name}'; the passes are {} and verify",
        known.join(", ")
    )
}
