//! The passes, and how they are named. Each works on one function at a time.

mod pipeline;
mod type_promotion;

use crate::ir::{Editor, GlobalId, Module};
pub use pipeline::{Step, parse_pipeline};

#[derive(Debug)]
pub struct Pass {
    pub name: &'static str,
    /// What older releases of `opt` call it.
    pub aliases: &'static [&'static str],
    pub summary: &'static str,
    run: fn(&mut Editor),
}

pub const PASSES: &[Pass] = &[Pass {
    name: "typepromotion",
    aliases: &["type-promotion"],
    summary: "Widen narrow integer arithmetic to register width (ARM and AArch64)",
    run: type_promotion::run,
}];

impl Pass {
    pub fn named(name: &str) -> Option<&'static Pass> {
        PASSES
            .iter()
            .find(|pass| pass.name == name || pass.aliases.contains(&name))
    }

    /// Runs on one function, unless it is `optnone`. Says whether anything changed.
    pub fn run_on(&self, module: &mut Module, function: GlobalId) -> bool {
        if module.has_attribute(module[function].trailing, "optnone") {
            return false;
        }
        Editor::new(module, function).is_some_and(|mut editor| {
            (self.run)(&mut editor);
            editor.has_changed()
        })
    }

    /// Runs on every function.
    pub fn run(&self, module: &mut Module) {
        for function in module.order.clone() {
            self.run_on(module, function);
        }
    }
}
