//! Finds the functions that code outside the module could call despite their linkage.

use rustc_hash::FxHashSet;

use crate::ir::{ConstId, Constant, GlobalId, GlobalKind, Module, Op};

/// The functions whose address is in an exported variable or alias, or is passed to a declaration.
/// An address that is only stored or compared inside the module could be optimized away.
pub(super) fn escaping_functions(module: &Module) -> FxHashSet<GlobalId> {
    let mut pending: Vec<ConstId> = Vec::new();
    for &global in &module.order {
        let kept = [
            "private",
            "internal",
            "linkonce",
            "linkonce_odr",
            "available_externally",
            "appending",
        ];
        let exported = || {
            !module
                .attributes(module[global].leading)
                .iter()
                .any(|(name, _)| kept.contains(name))
        };
        match module[global].kind {
            GlobalKind::Variable {
                initializer: Some(constant),
                ..
            }
            | GlobalKind::Alias { target: constant }
                if exported() =>
            {
                pending.push(constant)
            }
            _ => {}
        }
    }
    for (_, body) in module.definitions() {
        for inst in body.all_insts().map(|inst| &body[inst]) {
            if matches!(inst.op, Op::Call(_))
                && module
                    .callee(inst)
                    .is_some_and(|callee| module[callee].body().is_none())
            {
                pending.extend(
                    inst.operands[1..]
                        .iter()
                        .filter_map(|operand| operand.as_const()),
                );
            }
        }
    }
    let (mut seen, mut escaping) = (FxHashSet::default(), FxHashSet::default());
    while let Some(constant) = pending.pop() {
        match &module.constants[constant] {
            Constant::Global(global) => _ = escaping.insert(*global),
            other if seen.insert(constant) => pending.extend(other.operands()),
            _ => {}
        }
    }
    escaping
}
