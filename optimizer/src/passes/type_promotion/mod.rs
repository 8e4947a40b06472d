//! Type promotion: does narrow unsigned arithmetic in a whole register, so that a 32- or 64-bit
//! machine need not mask every result.
//!
//! From an unsigned comparison, or a phi that a loop zero-extends, it gathers the *web* of narrow
//! values that are computed from one another. Values enter the web at *sources*, where they are
//! zero-extended, and leave at *sinks*, where they are truncated again. In between, the upper bits
//! stay clear.

mod rewrite;
mod roles;
mod target;
mod web;
mod wrapping;

use rustc_hash::FxHashSet;

use crate::ir::{CastOp, Cfg, Editor, InstId, Op, Value};
use target::Target;
use web::Web;

pub(super) fn run(editor: &mut Editor) {
    let Some(target) = editor
        .module
        .triple
        .as_deref()
        .and_then(Target::from_triple)
    else {
        return;
    };
    let in_loop = Cfg::new(editor.body()).blocks_in_loops();
    // No value is explored twice, which keeps the pass linear.
    let mut explored = FxHashSet::default();
    for inst in editor.body().all_insts().collect::<Vec<_>>() {
        if !editor.is_erased(inst)
            && !explored.contains(&Value::Inst(inst))
            && let Some((root, width)) = opportunity(editor, inst, target, &in_loop)
            && let Some(web) = Web::gather(editor, root, target, &mut explored)
            && web.is_profitable(editor, &in_loop)
        {
            rewrite::widen(editor, &web, width);
        }
    }
}

/// The value that `inst` would like wider, and how wide.
fn opportunity(
    editor: &Editor,
    inst: InstId,
    target: Target,
    in_loop: &[bool],
) -> Option<(InstId, u32)> {
    let width_of = |inst: InstId| editor.module.types.int_width(editor[inst].ty);
    let root = editor[inst]
        .operands
        .iter()
        .find_map(|operand| operand.as_inst())?;
    let width = match editor[inst].op {
        Op::Cast(CastOp::ZExt)
            if editor[root].op == Op::Phi && in_loop[editor.body().block_of(inst)?.index()] =>
        {
            width_of(inst)?
        }
        Op::ICmp(predicate) if !predicate.is_signed() => {
            target::legal_width_above(width_of(root)?)?
        }
        _ => return None,
    };
    (width <= target.register_width()).then_some((root, width))
}
