//! Gathers a web, and judges whether widening it pays.

use rustc_hash::FxHashSet;

use super::roles::{Role, Roles};
use super::target::Target;
use crate::ir::{Editor, InstId, Op, Value};

/// Values that must be widened together or not at all.
pub(super) struct Web {
    root: InstId,
    pub members: Vec<(Value, Role)>,
}

impl Web {
    /// Follows operands and users from `root`. Fails on a value that has no role, or that is in
    /// `explored` already.
    pub fn gather(
        editor: &Editor,
        root: InstId,
        target: Target,
        explored: &mut FxHashSet<Value>,
    ) -> Option<Web> {
        let types = &editor.module.types;
        let roles = Roles {
            editor,
            target,
            width: types.int_width(editor[root].ty)?,
        };
        let root_role = roles
            .of(Value::Inst(root))
            .filter(|&role| role.gives_wide() && role != Role::Call)?;
        let mut pending = vec![(Value::Inst(root), root_role)];
        let mut seen = FxHashSet::from_iter([Value::Inst(root)]);
        let mut members = Vec::new();
        while let Some((value, role)) = pending.pop() {
            if !matches!(role, Role::Constant | Role::Bystander) && !explored.insert(value) {
                return None;
            }
            members.push((value, role));
            let mut neighbours = Vec::new();
            if let (true, Some(inst)) = (role.takes_wide(), editor.definition(value)) {
                neighbours.extend(
                    inst.operands
                        .iter()
                        .filter(|&&operand| types.int_width(editor.type_of(operand)).is_some()),
                );
            }
            if role.gives_wide() {
                neighbours.extend(editor.users(value).rev().map(Value::Inst));
            }
            for neighbour in neighbours {
                if seen.insert(neighbour) {
                    pending.push((neighbour, roles.of(neighbour)?));
                }
            }
        }
        Some(Web { root, members })
    }

    /// Instruction selection sees one block at a time, and does well on its own within one.
    pub fn is_profitable(&self, editor: &Editor, in_loop: &[bool]) -> bool {
        let mut blocks = FxHashSet::default();
        let (mut widened, mut masks_saved, mut costly_arguments) = (0, 0, 0);
        let (mut starts_outside_loops, mut works_in_a_loop) = (false, false);
        for &(value, role) in &self.members {
            if matches!(role, Role::Constant | Role::Bystander) {
                continue;
            }
            let block = value
                .as_inst()
                .and_then(|inst| editor.body().block_of(inst));
            let is_in_loop = block.is_some_and(|block| in_loop[block.index()]);
            blocks.extend(block);
            if role.is_source() {
                starts_outside_loops |= !is_in_loop;
                costly_arguments += usize::from(is_unextended_argument(editor, value));
            } else if editor
                .definition(value)
                .is_some_and(|inst| inst.op != Op::Phi)
            {
                works_in_a_loop |= is_in_loop;
                widened += usize::from(role.takes_wide());
            }
            if let Role::Wrapping(wrap) = role {
                masks_saved += 1 + usize::from(wrap.moves_bound);
            }
        }
        editor[self.root].op == Op::Phi
            || (starts_outside_loops && works_in_a_loop)
            || (widened >= 2 && (blocks.len() > 1 || costly_arguments <= masks_saved))
    }
}

fn is_unextended_argument(editor: &Editor, value: Value) -> bool {
    let module = &*editor.module;
    let (Value::Argument(index), Some(function)) = (value, module[editor.function].function())
    else {
        return false;
    };
    let attributes = function.param_attributes[index as usize];
    !module.has_attribute(attributes, "zeroext") && !module.has_attribute(attributes, "signext")
}
