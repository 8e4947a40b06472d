//! Replaces an instruction with a constant or with a value that already exists.

use super::worklist::run_round;
use crate::arith::Int;
use crate::fold::{Folder, merge_casts};
use crate::ir::{BinOp, CastOp, Cfg, Editor, InstId, IntPredicate, Op, Value};

pub(super) fn run(editor: &mut Editor) {
    let cfg = Cfg::new(editor.body());
    let visit = &mut |editor: &mut Editor, inst| {
        if let Some(simpler) = simplify(editor, inst, false) {
            editor.replace(inst, simpler);
        }
    };
    while run_round(editor, &cfg, visit) {}
}

/// See [`Folder::splitting_vector_addresses`] for the last argument.
pub(super) fn simplify(
    editor: &mut Editor,
    id: InstId,
    splits_vector_addresses: bool,
) -> Option<Value> {
    let inst = &editor[id];
    if (inst.op.is_pure() || inst.op == Op::Freeze)
        && let Some(operands) = editor.constant_operands(id)
    {
        let (op, flags, ty) = (inst.op.clone(), inst.flags, inst.ty);
        let mut folder = Folder::new(editor.module, editor.function)
            .splitting_vector_addresses(splits_vector_addresses);
        if let Some(folded) = folder.fold(&op, flags, ty, &operands) {
            return Some(Value::Const(folded));
        }
    }
    let inst = &editor[id];
    match (&inst.op, inst.operands.as_slice()) {
        (&Op::Binary(op), &[left, right]) if !op.is_float() => identity(editor, op, left, right)
            .or_else(|| {
                op.is_commutative()
                    .then(|| identity(editor, op, right, left))?
            }),
        (&Op::Cast(op), &[value]) => round_trip(editor, id, op, value),
        (&Op::ICmp(predicate), &[left, right]) if left == right => {
            Some(self_comparison(editor, id, predicate))
        }
        (Op::Select, &[condition, yes, no]) => match uniform_int(editor, condition) {
            Some(holds) => Some(if holds.is_zero() { no } else { yes }),
            None => (yes == no).then_some(yes),
        },
        (Op::Phi, incoming) => {
            let mut others = incoming.iter().filter(|&&value| value != Value::Inst(id));
            let first = others.next()?;
            others.all(|other| other == first).then_some(*first)
        }
        (Op::GetElementPtr { .. }, &[base, ..]) => {
            (is_zero_offset(editor, id) && editor.type_of(base) == inst.ty).then_some(base)
        }
        (Op::ExtractValue(path), &[aggregate]) => {
            let insertion = editor.definition(aggregate)?;
            matches!(&insertion.op, Op::InsertValue(inserted) if inserted == path)
                .then(|| insertion.operands[1])
        }
        _ => None,
    }
}

/// Whether every index of a `getelementptr` is zero.
pub(super) fn is_zero_offset(editor: &Editor, gep: InstId) -> bool {
    editor[gep].operands[1..]
        .iter()
        .all(|&index| is_zero(editor, index))
}

pub(super) fn is_zero(editor: &Editor, value: Value) -> bool {
    value
        .as_const()
        .is_some_and(|constant| editor.module.constants.is_zero(constant))
}

/// The integer in a scalar constant, or in every lane of a vector.
fn uniform_int(editor: &Editor, value: Value) -> Option<Int> {
    if is_zero(editor, value) {
        return editor
            .module
            .types
            .scalar_int_width(editor.type_of(value))
            .map(Int::zero);
    }
    editor
        .module
        .constants
        .uniform_int(value.as_const()?)
        .cloned()
}

fn identity(editor: &mut Editor, op: BinOp, left: Value, right: Value) -> Option<Value> {
    use BinOp::*;
    let ty = editor.type_of(left);
    let constant = uniform_int(editor, right);
    let is = |test: fn(&Int) -> bool| constant.as_ref().is_some_and(test);
    match op {
        Add | Sub | Or | Xor | Shl | LShr | AShr if is(Int::is_zero) => Some(left),
        Mul | UDiv | SDiv if is(Int::is_one) => Some(left),
        And if is(Int::is_all_ones) => Some(left),
        And | Or if left == right => Some(left),
        Mul | And if is(Int::is_zero) => Some(right),
        Or if is(Int::is_all_ones) => Some(right),
        URem | SRem if is(Int::is_one) => Some(Value::Const(editor.module.zero(ty))),
        Sub | Xor if left == right => Some(Value::Const(editor.module.zero(ty))),
        _ => None,
    }
}

/// A cast that changes nothing, or that undoes the one before it.
fn round_trip(editor: &Editor, cast: InstId, op: CastOp, value: Value) -> Option<Value> {
    let ty = editor[cast].ty;
    if editor.type_of(value) == ty {
        return Some(value);
    }
    let (merged, source) = merge_with_operand(editor, cast, op)?;
    (merged == CastOp::BitCast && editor.type_of(source) == ty).then_some(source)
}

/// The one cast, and its operand, that does the work of `cast` and the cast that feeds it.
pub(super) fn merge_with_operand(
    editor: &Editor,
    cast: InstId,
    op: CastOp,
) -> Option<(CastOp, Value)> {
    let inner = editor.definition(editor[cast].operands[0])?;
    let Op::Cast(first) = inner.op else {
        return None;
    };
    let source = inner.operands[0];
    let merged = merge_casts(
        &editor.module.types,
        [first, op],
        [editor.type_of(source), inner.ty, editor[cast].ty],
    )?;
    Some((merged, source))
}

fn self_comparison(editor: &mut Editor, inst: InstId, predicate: IntPredicate) -> Value {
    let ty = editor[inst].ty;
    let holds = editor
        .module
        .int(Int::from_bool(predicate.accepts(std::cmp::Ordering::Equal)));
    Value::Const(editor.module.splat(ty, holds))
}
