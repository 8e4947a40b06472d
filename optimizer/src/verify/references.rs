//! Finds constants that still mention a removed global or block.

use rustc_hash::FxHashSet;

use crate::ir::{BlockLabels, ConstId, Constant, Module};

pub(super) const COMPLAINT: &str = "Referencing global in another module!";

pub(super) struct References<'a> {
    module: &'a Module,
    /// By global. Empty if none was removed.
    removed: Vec<bool>,
    sound: FxHashSet<ConstId>,
    labels: BlockLabels,
}

impl<'a> References<'a> {
    pub fn new(module: &'a Module) -> Self {
        let mut removed = Vec::new();
        if module.order.len() < module.global_capacity() {
            removed.resize(module.global_capacity(), true);
            module
                .order
                .iter()
                .for_each(|global| removed[global.index()] = false);
        }
        Self {
            module,
            removed,
            sound: FxHashSet::default(),
            labels: BlockLabels::default(),
        }
    }

    /// Whether everything that `constant` mentions is still in the module.
    pub fn are_present(&mut self, constant: ConstId) -> bool {
        let module = self.module;
        let is_present = |index: usize| self.removed.get(index) != Some(&true);
        match &module.constants[constant] {
            Constant::Global(global) => is_present(global.index()),
            Constant::BlockAddress { function, block } => {
                is_present(function.index())
                    && self.labels.find(module, *function, *block).is_some()
            }
            whole if whole.operands().is_empty() || self.sound.contains(&constant) => true,
            whole => {
                whole.operands().iter().all(|&part| self.are_present(part))
                    && self.sound.insert(constant)
            }
        }
    }
}
