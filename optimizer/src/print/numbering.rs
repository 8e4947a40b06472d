//! Numbers for the values, blocks and globals that have no name.

use crate::ir::{Body, GlobalId, GlobalKind, Module, Name, Type};

/// Each table is indexed by id, and has `None` for what is not in the function. Everything else
/// gets a number, though only the unnamed use one up.
#[derive(Default)]
pub(super) struct Numbering {
    pub arguments: Vec<Option<u32>>,
    pub blocks: Vec<Option<u32>>,
    pub insts: Vec<Option<u32>>,
}

impl Numbering {
    pub fn of(body: &Body) -> Self {
        let mut number = counter();
        let mut numbering = Self {
            arguments: body
                .arguments
                .iter()
                .map(|argument| number(argument.name))
                .collect(),
            blocks: vec![None; body.block_capacity()],
            insts: vec![None; body.inst_capacity()],
        };
        for &block in &body.order {
            numbering.blocks[block.index()] = number(body[block].name);
            for inst in body
                .insts(block)
                .filter(|&inst| body[inst].ty != Type::VOID)
            {
                numbering.insts[inst.index()] = number(body[inst].name);
            }
        }
        numbering
    }
}

/// Variables, aliases, ifuncs, then functions: the order in which LLVM prints and numbers them.
pub(super) fn printing_order(module: &Module) -> Vec<GlobalId> {
    let mut order = module.order.clone();
    order.retain(|&global| {
        !module[global]
            .function()
            .is_some_and(|function| function.is_implicit)
    });
    order.sort_by_key(|&global| match module[global].kind {
        GlobalKind::Variable { .. } => 0,
        GlobalKind::Alias { .. } => 1,
        GlobalKind::IFunc { .. } => 2,
        GlobalKind::Function(_) => 3,
    });
    order
}

/// By global, in the manner of [`Numbering`].
pub(super) fn number_globals(module: &Module) -> Vec<Option<u32>> {
    let mut numbers = vec![None; module.global_capacity()];
    let mut number = counter();
    for global in printing_order(module) {
        numbers[global.index()] = number(module[global].name);
    }
    numbers
}

fn counter() -> impl FnMut(Name) -> Option<u32> {
    let mut next = 0;
    move |name| {
        let number = next;
        next += u32::from(!matches!(name, Name::Text(_)));
        Some(number)
    }
}
