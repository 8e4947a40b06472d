//! Picks the functions that can be checked on their own.

use rustc_hash::FxHashSet;

use crate::interp::Program;
use crate::ir::{ConstId, Constant, GlobalKind, Op};

/// The addresses that a module uses for more than a direct call.
///
/// An optimizer that sees every call of an internal function may rely on what those pass and use,
/// so the function need not refine its original on other inputs. One whose address is still taken
/// afterwards had callers that the optimizer could not see.
pub(super) fn addresses_taken(program: &Program) -> FxHashSet<u64> {
    let module = program.module;
    let mut pending: Vec<ConstId> = Vec::new();
    for &global in &module.order {
        match module[global].kind {
            GlobalKind::Variable { initializer, .. } => pending.extend(initializer),
            GlobalKind::Alias { target } => pending.push(target),
            _ => {}
        }
    }
    for (_, body) in module.definitions() {
        for inst in body.all_insts().map(|inst| &body[inst]) {
            let operands = &inst.operands[usize::from(matches!(inst.op, Op::Call(_)))..];
            pending.extend(operands.iter().filter_map(|operand| operand.as_const()));
        }
    }
    let (mut seen, mut taken) = (FxHashSet::default(), FxHashSet::default());
    while let Some(constant) = pending.pop() {
        match &module.constants[constant] {
            Constant::Global(global) => _ = taken.insert(program.address_of(*global)),
            other if seen.insert(constant) => pending.extend(other.operands()),
            _ => {}
        }
    }
    taken
}
