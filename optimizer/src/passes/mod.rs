//! The passes, and how they are named. Each works on one function at a time.

mod dce;
mod instcombine;
mod instsimplify;
mod pipeline;
mod type_promotion;
mod worklist;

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

pub const PASSES: &[Pass] = &[
    Pass {
        name: "dce",
        aliases: &[],
        summary: "Erase instructions that are unused and have no effect",
        run: dce::run,
    },
    Pass {
        name: "instcombine",
        aliases: &[],
        summary: "Combine casts with casts, phis, loads, stores and addresses",
        run: instcombine::run,
    },
    Pass {
        name: "instsimplify",
        aliases: &["constprop"],
        summary: "Fold constants and apply identities (also: constprop)",
        run: instsimplify::run,
    },
    Pass {
        name: "typepromotion",
        aliases: &["type-promotion"],
        summary: "Widen narrow integer arithmetic to register width (ARM and AArch64)",
        run: type_promotion::run,
    },
];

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
