//! The ways in which a module can be made smaller. Nothing here runs a compiler.
//!
//! A [`Pass`] lists the edits that it could make to a module, and the search picks among them.
//! Edits are crude: `surgery` mends a function afterwards, and `prune` drops what is left unused.

mod blocks;
mod decorations;
mod globals;
mod instructions;
mod prune;
mod signatures;
mod surgery;

use firstbad_optimizer::ir::{Body, GlobalId, Module};

pub use globals::{around_function, groups_of_functions};
pub use prune::prune;
use surgery::{Mending, Surgery};

pub struct Pass {
    pub name: &'static str,
    pub choice: Choice,
    pub edits: fn(&Module) -> Edits,
}

#[derive(Clone, Copy)]
pub enum Choice {
    /// Any set of the edits can be made together.
    Many,
    /// They are alternatives, the most promising first.
    One,
}

/// The order is from the largest steps to the smallest.
pub const PASSES: [Pass; 13] = [
    many("globals", globals::definitions),
    many("attributes and metadata", decorations::all),
    many("blocks", blocks::removals),
    many("stretches of code", instructions::stretches),
    many("instructions", instructions::to_arguments),
    many("branches", blocks::edges),
    many("jumps", blocks::folds),
    many("calls", instructions::inlinings),
    Pass {
        name: "early returns",
        choice: Choice::One,
        edits: signatures::early_returns,
    },
    many("detours", instructions::bypasses),
    many("values", instructions::to_zeros),
    many("operands", instructions::operands),
    many("arguments", signatures::unused_parts),
];

const fn many(name: &'static str, edits: fn(&Module) -> Edits) -> Pass {
    Pass {
        name,
        choice: Choice::Many,
        edits,
    }
}

/// Numbered edits of one module.
pub struct Edits {
    pub count: usize,
    apply: Box<Apply>,
}

type Apply = dyn Fn(&mut Module, &[usize]) + Send + Sync;

impl Edits {
    /// Makes the chosen edits, given in rising order, to a copy of the module they were listed for.
    pub fn apply(&self, module: &mut Module, chosen: &[usize]) {
        (self.apply)(module, chosen);
    }

    fn of<T: Clone + Send + Sync + 'static>(
        items: Vec<T>,
        apply: impl Fn(&mut Module, &[T]) + Send + Sync + 'static,
    ) -> Self {
        Self {
            count: items.len(),
            apply: Box::new(move |module, chosen| {
                let chosen: Vec<T> = chosen.iter().map(|&index| items[index].clone()).collect();
                apply(module, &chosen);
            }),
        }
    }

    /// Edits inside functions, each of which is mended afterwards.
    fn in_bodies<T: Copy + Send + Sync + 'static>(
        module: &Module,
        list: impl Fn(&Body) -> Vec<T>,
        mending: Mending,
        apply: fn(&mut Surgery, &[T]),
    ) -> Self {
        let in_function = |(function, body)| list(body).into_iter().map(move |at| (function, at));
        let items: Vec<(GlobalId, T)> = module.definitions().flat_map(in_function).collect();
        Self::of(items, move |module, chosen| {
            for same_function in chosen.chunk_by(|a, b| a.0 == b.0) {
                let places: Vec<T> = same_function.iter().map(|item| item.1).collect();
                let mut surgery = Surgery::begin(module, same_function[0].0);
                apply(&mut surgery, &places);
                surgery.finish(mending);
            }
        })
    }
}
