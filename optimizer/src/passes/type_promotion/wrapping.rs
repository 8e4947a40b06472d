//! Range checks: the one place where arithmetic that wraps can still be widened.
//!
//! Any `add` or `sub` of a constant is a subtraction of some `amount` from `x`. In a wider type
//! the results that would have wrapped land at the top of the wider range instead, in the same
//! order. So an unsigned comparison with a constant gives the same answer, provided that a
//! constant lying among the wrapped results moves to the top with them.

use super::target::Target;
use crate::arith::Int;
use crate::ir::{BinOp, Editor, InstId, Op, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SafeWrap {
    /// The only user.
    pub comparison: InstId,
    /// Whether the comparison's constant lies among the wrapped results.
    pub moves_bound: bool,
}

impl SafeWrap {
    pub fn of(editor: &Editor, inst: InstId, target: Target) -> Option<SafeWrap> {
        let int = |value: &Value| editor.module.constants.int(value.as_const()?);
        let constant = int(&editor[inst].operands[1])?;
        let amount = match editor[inst].op {
            Op::Binary(BinOp::Add) => constant.neg(),
            Op::Binary(BinOp::Sub) => constant.clone(),
            _ => return None,
        };
        let [only_use] = editor.uses(Value::Inst(inst)) else {
            return None;
        };
        let comparison = &editor[only_use.user];
        if !matches!(comparison.op, Op::ICmp(predicate) if !predicate.is_signed() && !predicate.is_equality())
        {
            return None;
        }
        let bound = comparison.operands.iter().find_map(int)?;
        let lowest_wrapped = amount.neg();
        // Adding a little turns into subtracting a lot, which must not cost an instruction more.
        let is_cheap = amount.is_zero()
            || lowest_wrapped.is_negative()
            || target.can_subtract(amount.to_u64()?);
        let moves_bound = !amount.is_zero() && bound.cmp_unsigned(&lowest_wrapped).is_ge();
        is_cheap.then_some(SafeWrap {
            comparison: only_use.user,
            moves_bound,
        })
    }
}

/// The wide constant that is as far from the top of its range as `value` is from the top of its own.
pub(super) fn from_the_top(value: &Int, width: u32) -> Int {
    value.neg().zext_or_trunc(width).neg()
}
