//! Removes definitions: function bodies, initializers and aliases.

use std::cmp::Reverse;

use firstbad_optimizer::ir::{Function, GlobalId, GlobalKind, Module, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Edits;
use super::prune::references;

type Set = FxHashSet<GlobalId>;

/// What a declaration may not have. Calling conventions and the like stay.
#[rustfmt::skip]
const OF_DEFINITIONS: [&str; 12] = [
    "private", "internal", "available_externally", "linkonce", "linkonce_odr", "weak", "weak_odr",
    "common", "appending", "dllexport", "external", "comdat",
];

/// Each definition, largest first.
pub fn definitions(module: &Module) -> Edits {
    let mut all = module.order.clone();
    all.retain(|&global| is_definition(module, global));
    all.sort_by_cached_key(|&global| Reverse(weight(module, global)));
    Edits::of(all, |module, chosen| {
        declare(module, &chosen.iter().copied().collect())
    })
}

/// Keeps only the function of this name; or else that, and all that it leads to.
pub fn around_function(module: &Module, name: &str) -> Edits {
    let named = module.find_global(name);
    let named = named.or_else(|| module.find_global(&format!("\"{name}\"")));
    let alone = named.map(|function| Set::from_iter([function]));
    let kept = alone.map(|alone| [alone.clone(), with_dependencies(module, alone)]);
    Edits::of(kept.into_iter().flatten().collect(), keep_only)
}

/// Keeps only the smaller half of the functions; or else the next quarter, and so on. To try these
/// in order is a binary search that compiles each function once, and the large ones last.
pub fn groups_of_functions(module: &Module) -> Edits {
    /// Few faults need several functions, so such a test must be this much cheaper to go first.
    const RARITY: usize = 4;
    /// The time that a compiler takes to start, in instructions that it could have compiled.
    const START_UP: usize = 500;

    let mut functions: Vec<GlobalId> = module.definitions().map(|(id, _)| id).collect();
    let weights: FxHashMap<GlobalId, usize> = (module.order.iter())
        .map(|&global| (global, weight(module, global)))
        .collect();
    functions.sort_by_key(|function| weights[function]);
    let cost = |kept: &Set| START_UP + kept.iter().map(|global| weights[global]).sum::<usize>();
    let mut groups = Vec::new();
    let mut rest = functions.as_slice();
    while !rest.is_empty() {
        let (group, larger) = rest.split_at(rest.len().div_ceil(2));
        let alone: Set = group.iter().copied().collect();
        let whole = with_dependencies(module, alone.clone());
        groups.extend([(cost(&alone), alone), (RARITY * cost(&whole), whole)]);
        rest = larger;
    }
    // Among tests that cost much the same, the one with most functions is likeliest to hold.
    groups.sort_by_key(|(cost, _)| cost / (2 * START_UP));
    Edits::of(
        groups.into_iter().map(|(_, kept)| kept).collect(),
        keep_only,
    )
}

fn keep_only(module: &mut Module, kept: &[Set]) {
    let is_dropped = |global: &GlobalId| !kept.iter().any(|set| set.contains(global));
    let dropped = module.order.iter().copied().filter(is_dropped).collect();
    declare(module, &dropped);
}

fn with_dependencies(module: &Module, mut globals: Set) -> Set {
    let mut pending: Vec<GlobalId> = globals.iter().copied().collect();
    while let Some(global) = pending.pop() {
        let found = references(module, [global]).into_iter();
        pending.extend(found.filter(|&other| globals.insert(other)));
    }
    globals
}

fn weight(module: &Module, global: GlobalId) -> usize {
    module[global].body().map_or(0, |body| body.inst_capacity())
}

pub(super) fn is_definition(module: &Module, global: GlobalId) -> bool {
    match &module[global].kind {
        GlobalKind::Variable { initializer, .. } => initializer.is_some(),
        GlobalKind::Alias { .. } | GlobalKind::IFunc { .. } => true,
        GlobalKind::Function(function) => function.body.is_some(),
    }
}

/// Turns definitions into declarations, and with them the aliases that lead to them.
fn declare(module: &mut Module, globals: &Set) {
    let mut orphans = Set::default();
    for global in module.order.clone() {
        let is_alias = matches!(
            module[global].kind,
            GlobalKind::Alias { .. } | GlobalKind::IFunc { .. }
        );
        if globals.contains(&global) {
            declare_one(module, global);
        } else if is_alias && !references(module, [global]).is_disjoint(globals) {
            orphans.insert(global);
        }
    }
    if !orphans.is_empty() {
        declare(module, &orphans);
    }
}

fn declare_one(module: &mut Module, id: GlobalId) {
    if !is_definition(module, id) {
        return;
    }
    let is_unwanted = |name: &str| OF_DEFINITIONS.contains(&name) || name.starts_with('!');
    let mut leading = module.without_attributes(module[id].leading, &is_unwanted);
    let mut trailing = module.without_attributes(module[id].trailing, &is_unwanted);
    let is_code = module.types.signature(module[id].value_type).is_some();
    let kind = match &module[id].kind {
        GlobalKind::Function(function) => GlobalKind::Function(Box::new(Function {
            param_attributes: function.param_attributes.clone(),
            ..Function::default()
        })),
        _ if is_code => {
            (leading, trailing) = (Symbol::EMPTY, Symbol::EMPTY);
            GlobalKind::Function(Box::default())
        }
        other => {
            let constant = matches!(other, GlobalKind::Variable { constant: true, .. });
            let text = format!("external {}", &module.symbols[leading]);
            leading = module.symbols.intern(text.trim_end());
            GlobalKind::Variable {
                constant,
                initializer: None,
            }
        }
    };
    let global = &mut module[id];
    (global.leading, global.trailing, global.kind) = (leading, trailing, kind);
}
