//! Operations on one lane. The numbers themselves are the business of [`crate::arith`].
//!
//! Undef may be read as any one value, so where the result is not simply undef it is read as zero.
//! Undefined behaviour may become anything, so it becomes poison.

use super::Folder;
use crate::arith::{self, Fault, Int, Scalar, ScalarType};
use crate::ir::{BinOp, CastOp, ConstId, Constant, Flags, Op, Type, TypeKind};

impl Folder<'_> {
    /// A binary operation, a negation, a comparison, or a cast between numbers.
    pub(super) fn arithmetic(
        &mut self,
        op: &Op,
        flags: Flags,
        ty: Type,
        operands: &[ConstId],
    ) -> Option<ConstId> {
        if operands.iter().any(|&operand| self.is_poison(operand)) {
            return Some(self.module.poison(ty));
        }
        let reaches_every_result = matches!(
            op,
            Op::Binary(BinOp::Add | BinOp::Sub | BinOp::Xor) | Op::FNeg | Op::Cast(CastOp::Trunc)
        );
        if reaches_every_result && operands.iter().any(|&operand| self.is_undef(operand)) {
            return Some(self.module.undef(ty));
        }
        let numbers: Vec<_> = operands
            .iter()
            .map(|&operand| self.number(operand))
            .collect::<Option<_>>()?;
        if numbers
            .iter()
            .any(|number| matches!(number, Scalar::Float(float) if float.is_subnormal()))
            && self.may_flush_subnormals()
        {
            return None;
        }
        let truth = |holds| Scalar::Int(Int::from_bool(holds));
        let result = match (op, numbers.as_slice()) {
            (Op::Binary(op), [left, right]) => arith::binary(*op, flags, left, right),
            (Op::FNeg, [Scalar::Float(value)]) => arith::fneg(flags, *value).map(Scalar::Float),
            (Op::ICmp(predicate), [Scalar::Int(left), Scalar::Int(right)]) => {
                arith::icmp(*predicate, flags, left, right).map(truth)
            }
            (Op::FCmp(predicate), [Scalar::Float(left), Scalar::Float(right)]) => {
                arith::fcmp(*predicate, flags, *left, *right).map(truth)
            }
            (Op::Cast(op), [value]) => arith::cast(*op, flags, value, self.number_type(ty)?),
            _ => return None,
        };
        Some(match result {
            Ok(number) => self.constant(number),
            Err(Fault::Poison | Fault::UndefinedBehaviour) => self.module.poison(ty),
        })
    }

    fn may_flush_subnormals(&self) -> bool {
        let attributes = self.module.attributes(self.module[self.function].trailing);
        attributes.iter().any(|(name, mode)| {
            name.starts_with("\"denormal-fp-math") && !matches!(*mode, "\"ieee\"" | "\"ieee,ieee\"")
        })
    }

    pub(super) fn select(
        &mut self,
        condition: ConstId,
        yes: ConstId,
        no: ConstId,
    ) -> Option<ConstId> {
        let choose = |folder: &mut Self, ty, operands: &[ConstId]| match &folder.module.constants
            [operands[0]]
        {
            Constant::Poison => Some(folder.module.poison(ty)),
            Constant::Int(holds) if !holds.is_zero() => Some(operands[1]),
            Constant::Int(_) | Constant::Undef => Some(operands[2]),
            _ => None,
        };
        let (ty, operands) = (self.type_of(yes), [condition, yes, no]);
        if self.type_of(condition) == Type::I1 {
            choose(self, ty, &operands)
        } else {
            self.lanewise(ty, &operands, &choose)
        }
    }

    pub(super) fn freeze(&mut self, value: ConstId, ty: Type) -> Option<ConstId> {
        match self.module.constants[value] {
            _ if self.module.types.is_target(ty) => None,
            Constant::Undef | Constant::Poison => Some(self.module.zero(ty)),
            Constant::Int(_) | Constant::Float(_) | Constant::Zero | Constant::Global(_) => {
                Some(value)
            }
            _ => None,
        }
    }

    /// The value of a scalar, where undef and the null pointer are zero.
    pub(super) fn number(&self, constant: ConstId) -> Option<Scalar> {
        let ty = self.type_of(constant);
        match &self.module.constants[constant] {
            Constant::Int(int) => Some(Scalar::Int(int.clone())),
            Constant::Float(float) => Some(Scalar::Float(*float)),
            Constant::Undef | Constant::Zero if self.module.types.is_pointer(ty) => {
                Some(Scalar::Int(Int::zero(64)))
            }
            Constant::Undef => self
                .number_type(ty)
                .map(|ty| Scalar::from_bits(ty, Int::zero(ty.width()))),
            _ => None,
        }
    }

    pub(super) fn number_type(&self, ty: Type) -> Option<ScalarType> {
        match self.module.types[ty] {
            TypeKind::Int(width) => Some(ScalarType::Int(width)),
            TypeKind::Float(format) => Some(ScalarType::Float(format)),
            _ => None,
        }
    }

    pub(super) fn constant(&mut self, number: Scalar) -> ConstId {
        match number {
            Scalar::Int(int) => self.module.int(int),
            Scalar::Float(float) => self.module.float(float),
        }
    }
}
