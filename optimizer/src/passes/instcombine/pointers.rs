//! Casts of pointers. Most of these rules matter only where pointers are typed.

use super::Applied;
use crate::fold::first_member_indices;
use crate::ir::{CastOp, Editor, InstId, Instruction, Op, Type, TypeKind, Value};
use crate::passes::instsimplify::{is_zero, is_zero_offset};

const SPACE_CAST: Op = Op::Cast(CastOp::AddrSpaceCast);

/// An `addrspacecast` should change nothing but the space. A bitcast before it changes the
/// pointee, where other rules can get at it.
pub(super) fn split_space_cast(editor: &mut Editor, cast: InstId) -> Applied {
    let (source, to) = (editor[cast].operands[0], editor[cast].ty);
    let from = editor.type_of(source);
    let types = &mut editor.module.types;
    let pointee = types
        .pointee(to)
        .filter(|&pointee| types.pointee(from) != Some(pointee))?;
    let middle = types.with_pointee(from, pointee);
    let retyped = editor.build(cast, Op::BITCAST, middle, vec![source]);
    editor.rewrite(cast, SPACE_CAST, vec![retyped]);
    Some(())
}

/// A `getelementptr` of zeros is only a bitcast, so a cast of it can start from its base.
pub(super) fn skip_zero_offset(editor: &mut Editor, cast: InstId, op: CastOp) -> Applied {
    let gep = editor[cast].operands[0]
        .as_inst()
        .filter(|&gep| matches!(editor[gep].op, Op::GetElementPtr { .. }))?;
    let base = editor[gep].operands[0];
    let types = &editor.module.types;
    if !is_zero_offset(editor, gep)
        || types.lanes(editor.type_of(base)) != types.lanes(editor[gep].ty)
    {
        return None;
    }
    // That would put the change of pointee back in, for `split_space_cast` to take out again.
    if op == CastOp::AddrSpaceCast && editor.type_of(base) != editor[gep].ty {
        return None;
    }
    editor.rewrite(cast, Op::Cast(op), vec![base]);
    Some(())
}

/// A bitcast from an aggregate to its first member says more as a `getelementptr`.
pub(super) fn index_first_member(editor: &mut Editor, cast: InstId) -> Applied {
    let (source, to) = (editor[cast].operands[0], editor[cast].ty);
    let from = editor.type_of(source);
    let types = &editor.module.types;
    // Only a bitcast may stand between a `musttail` call and its `ret`.
    if !types.is_pointer(from)
        || !types.is_pointer(to)
        || editor
            .definition(source)
            .is_some_and(|inst| inst.op.is_must_tail_call())
    {
        return None;
    }
    let aggregate = types.pointee(from)?;
    let indices = first_member_indices(editor.module, from, to)?;
    editor.rewrite(
        cast,
        Op::gep(aggregate),
        [source]
            .into_iter()
            .chain(indices.into_iter().map(Value::Const))
            .collect(),
    );
    Some(())
}

/// Indexes into an array in its own address space, and casts the element's address instead.
pub(super) fn index_before_space_cast(editor: &mut Editor, gep: InstId, array: Type) -> Applied {
    let [base, first, _, ..] = editor[gep].operands[..] else {
        return None;
    };
    let original = editor
        .definition(base)
        .filter(|inst| inst.op == SPACE_CAST)?
        .operands[0];
    let (from, to) = (editor.type_of(original), editor[gep].ty);
    let stays_in_array = is_zero(editor, first);
    let types = &mut editor.module.types;
    let is_plain_array = matches!(types[array], TypeKind::Array { .. })
        && types.pointee(from) == Some(array)
        && types.is_pointer(to);
    if !stays_in_array || !is_plain_array || types.index_type(from) != types.index_type(to) {
        return None;
    }
    let ty = types.with_pointee(from, types.pointee(to)?);
    let mut inner = Instruction {
        ty,
        name: Default::default(),
        ..editor[gep].clone()
    };
    inner.operands[0] = original;
    let element = editor.insert_before(gep, inner);
    editor.rewrite(gep, SPACE_CAST, vec![Value::Inst(element)]);
    Some(())
}
