//! A cast of a cast.

use super::Applied;
use crate::arith::Int;
use crate::fold::Folder;
use crate::ir::{BinOp, CastOp, Editor, Flags, InstId, Op, Type, Value};
use crate::passes::instsimplify::merge_with_operand;

pub(super) fn merge_pair(editor: &mut Editor, cast: InstId, op: CastOp) -> Applied {
    let (merged, source) = merge_with_operand(editor, cast, op)?;
    editor.rewrite(cast, Op::Cast(merged), vec![source]);
    Some(())
}

/// `zext (trunc x)` back to the type of `x` only clears its upper bits.
pub(super) fn mask_instead(editor: &mut Editor, zext: InstId) -> Applied {
    let ty = editor[zext].ty;
    let trunc = editor
        .definition(editor[zext].operands[0])
        .filter(|inner| inner.op == Op::Cast(CastOp::Trunc))?;
    let source = Some(trunc.operands[0]).filter(|&source| editor.type_of(source) == ty)?;
    if trunc.flags.contains(Flags::NUW) {
        editor.replace(zext, source);
        return Some(());
    }
    let types = &editor.module.types;
    let mask =
        Int::all_ones(types.scalar_int_width(trunc.ty)?).zext_or_trunc(types.scalar_int_width(ty)?);
    let mask = editor.module.int(mask);
    let mask = editor.module.splat(ty, mask);
    editor.rewrite(
        zext,
        Op::Binary(BinOp::And),
        vec![source, Value::Const(mask)],
    );
    Some(())
}

/// `value` as type `to`: itself, a constant, or a new bitcast before `anchor`.
pub(super) fn bitcast(editor: &mut Editor, anchor: InstId, value: Value, to: Type) -> Value {
    if editor.type_of(value) == to {
        return value;
    }
    let folded = value.as_const().and_then(|constant| {
        Folder::new(editor.module, editor.function).cast(CastOp::BitCast, constant, to)
    });
    folded.map_or_else(
        || editor.build(anchor, Op::BITCAST, to, vec![value]),
        Value::Const,
    )
}
