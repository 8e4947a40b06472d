//! Combines casts with the instructions around them, until no rule applies.
//!
//! There is no limit on rounds, so no rule may undo another. Where two come close, a comment on
//! the guard between them says so.

mod casts;
mod memory;
mod phi_web;
mod pointers;

use super::instsimplify::simplify;
use super::worklist::run_round;
use crate::fold::Folder;
use crate::ir::{CastOp, Cfg, Editor, InstId, Op, Value};
use phi_web::Refusals;

/// What a rule returns: `Some` if it changed the function, so that `?` means "does not apply".
type Applied = Option<()>;

pub(super) fn run(editor: &mut Editor) {
    let cfg = Cfg::new(editor.body());
    loop {
        let mut refusals = Refusals::default();
        if !run_round(editor, &cfg, &mut |editor, inst| {
            _ = visit(editor, inst, &mut refusals)
        }) {
            return;
        }
    }
}

fn visit(editor: &mut Editor, inst: InstId, refusals: &mut Refusals) -> Applied {
    if let Some(simpler) = simplify(editor, inst, true) {
        editor.replace(inst, simpler);
        return Some(());
    }
    fold_operands(editor, inst);
    match editor[inst].op {
        Op::Cast(op) => casts::merge_pair(editor, inst, op)
            .or_else(|| pointers::skip_zero_offset(editor, inst, op))
            .or_else(|| match op {
                CastOp::ZExt => casts::mask_instead(editor, inst),
                CastOp::AddrSpaceCast => pointers::split_space_cast(editor, inst),
                CastOp::BitCast => pointers::index_first_member(editor, inst)
                    .or_else(|| phi_web::retype(editor, inst, refusals)),
                _ => None,
            }),
        Op::GetElementPtr { source, .. } => pointers::index_before_space_cast(editor, inst, source),
        Op::Load(_) => memory::load_as_used(editor, inst),
        Op::Store(_) => memory::store_as_made(editor, inst),
        _ => None,
    }
}

/// Folds the constant expressions among the operands.
fn fold_operands(editor: &mut Editor, inst: InstId) {
    for position in 0..editor[inst].operands.len() {
        let Value::Const(constant) = editor[inst].operands[position] else {
            continue;
        };
        if editor.module.constants.expr(constant).is_some() {
            let folded = Folder::new(editor.module, editor.function)
                .splitting_vector_addresses(true)
                .simplify(constant);
            if folded != constant {
                editor.set_operand(inst, position, Value::Const(folded));
            }
        }
    }
}
