//! Resolves the labels in `blockaddress` constants.

use rustc_hash::FxHashMap;

use super::{BlockId, GlobalId, Module, Name};

/// Indexes each function on first use, so the module must not change while this lives.
#[derive(Default)]
pub struct BlockLabels(FxHashMap<GlobalId, FxHashMap<Name, BlockId>>);

impl BlockLabels {
    /// The block of `function` that had this name or number in the source.
    pub fn find(&mut self, module: &Module, function: GlobalId, label: Name) -> Option<BlockId> {
        let body = module[function].body()?;
        let index = || {
            body.order
                .iter()
                .map(|&block| (body[block].name, block))
                .collect()
        };
        self.0
            .entry(function)
            .or_insert_with(index)
            .get(&label)
            .copied()
    }
}
