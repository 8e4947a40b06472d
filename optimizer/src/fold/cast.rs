//! Casts of constants.

use std::cmp::Ordering;

use super::{Folder, merge_casts};
use crate::ir::{CastOp, ConstId, Expr, Flags, Op, Type};

impl Folder<'_> {
    /// The cast's value, or else the cast as an expression.
    pub fn cast(&mut self, op: CastOp, value: ConstId, to: Type) -> Option<ConstId> {
        self.evaluate_cast(op, Flags::NONE, value, to)
            .or_else(|| self.expression(&Op::Cast(op), Flags::NONE, to, vec![value]))
    }

    /// Truncates an integer or a vector of them, or widens it with `extension`.
    pub(super) fn resize(
        &mut self,
        value: ConstId,
        to: Type,
        extension: CastOp,
    ) -> Option<ConstId> {
        let types = &self.module.types;
        let op = match types
            .scalar_bits(self.type_of(value))
            .cmp(&types.scalar_bits(to))
        {
            Ordering::Less => extension,
            Ordering::Equal => CastOp::BitCast,
            Ordering::Greater => CastOp::Trunc,
        };
        self.cast(op, value, to)
    }

    pub(super) fn evaluate_cast(
        &mut self,
        op: CastOp,
        flags: Flags,
        value: ConstId,
        to: Type,
    ) -> Option<ConstId> {
        let from = self.type_of(value);
        assert!(
            self.module.types.check_cast(op, from, to).is_ok(),
            "Illegal cast (wrong type or size)"
        );
        if from == to {
            return Some(value);
        }
        if self.module.types.is_target(from) || self.module.types.is_target(to) {
            return None;
        }
        if self.is_poison(value) {
            return Some(self.module.poison(to));
        }
        if let Some(folded) = self.cast_of_expression(op, value, to) {
            return Some(folded);
        }
        if op == CastOp::BitCast {
            return self.bitcast(value, to);
        }
        if self.module.types.is_vector(to) && op != CastOp::AddrSpaceCast {
            return self.lanewise(to, &[value], &|folder, to, lanes| {
                folder
                    .evaluate_cast(op, flags, lanes[0], to)
                    .or_else(|| folder.expression(&Op::Cast(op), flags, to, lanes.to_vec()))
            });
        }
        match op {
            // Null need not be the same address in two spaces.
            CastOp::AddrSpaceCast => self.is_undef(value).then(|| self.module.undef(to)),
            CastOp::PtrToInt | CastOp::PtrToAddr | CastOp::IntToPtr => (self.is_undef(value)
                || self.module.constants.is_zero(value))
            .then(|| self.module.zero(to)),
            _ => self.arithmetic(&Op::Cast(op), flags, to, &[value]),
        }
    }

    fn cast_of_expression(&mut self, op: CastOp, value: ConstId, to: Type) -> Option<ConstId> {
        let Expr {
            op: inner,
            operands,
            ..
        } = self.module.constants.expr(value)?.clone();
        let (source, middle) = (self.type_of(operands[0]), self.type_of(value));
        match (inner, op) {
            (Op::Cast(first), _) => self.cast(
                merge_casts(&self.module.types, [first, op], [source, middle, to])?,
                operands[0],
                to,
            ),
            (Op::GetElementPtr { .. }, CastOp::PtrToInt) => self.address_as_integer(value, to),
            (Op::GetElementPtr { .. }, CastOp::BitCast) if self.is_same_address(value) => {
                self.cast(op, operands[0], to)
            }
            _ => None,
        }
    }
}
