//! Takes each function through the whole pipeline, as LLVM's function pass manager does.

use std::io::Write;

use super::crash::set_running;
use super::options::Options;
use crate::ir::{GlobalId, Module};
use crate::passes::Step;
use crate::verify::verify_global;

/// The error is the report of a function that a pass broke.
pub(super) fn run_passes(
    module: &mut Module,
    options: &Options,
    log: &mut dyn Write,
) -> Result<(), String> {
    let functions: Vec<_> = module.definitions().map(|(function, _)| function).collect();
    let mut runs = 0;
    for function in functions {
        let name = module.global_name(function);
        // The input was verified as a whole, so only a change calls for another look.
        let mut is_verified = !options.disable_verify;
        for &step in &options.steps {
            let Step::Run(pass) = step else {
                verify_once(module, function, None, &mut is_verified)?;
                continue;
            };
            runs += 1;
            if let Some(limit) = options.bisect_limit {
                let skip = (0..runs).contains(&limit);
                let _ = writeln!(
                    log,
                    "BISECT: {}running pass ({runs}) {} on {name}",
                    if skip { "NOT " } else { "" },
                    pass.name
                );
                if skip {
                    continue;
                }
            }
            set_running(Some((pass.name, name.clone())));
            is_verified &= !pass.run_on(module, function);
            if options.verify_each {
                verify_once(module, function, Some(pass.name), &mut is_verified)?;
            }
        }
        if !options.disable_verify {
            verify_once(module, function, None, &mut is_verified)?;
        }
    }
    set_running(None);
    Ok(())
}

fn verify_once(
    module: &Module,
    function: GlobalId,
    after: Option<&'static str>,
    is_verified: &mut bool,
) -> Result<(), String> {
    if std::mem::replace(is_verified, true) {
        return Ok(());
    }
    set_running(Some((
        after.unwrap_or("Module Verifier"),
        module.global_name(function),
    )));
    verify_global(module, function).map_err(|broken| {
        let after = after.map_or(String::new(), |pass| format!(" after pass \"{pass}\""));
        format!("{broken}\nLLVM ERROR: Broken function found{after}, compilation aborted!")
    })
}
