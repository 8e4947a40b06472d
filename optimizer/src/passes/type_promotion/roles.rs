//! The part that each kind of value can play in a web.

use super::target::Target;
use super::wrapping::SafeWrap;
use crate::ir::{BinOp, CallKind, CastOp, Editor, Flags, InstId, Op, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Stays narrow, and is zero-extended for its users.
    Source,
    /// Takes and gives wide values.
    Inner,
    /// An inner `add` or `sub` that may set the upper bits, unnoticed.
    Wrapping(SafeWrap),
    /// Takes wide values, and its result does not depend on their width.
    Reader,
    /// Needs its operands narrow again.
    Sink,
    /// A sink for its arguments and a source for its users.
    Call,
    /// Reads an index as signed, so it keeps the narrow value and stays out of the web.
    Bystander,
    /// Is widened where it is used.
    Constant,
}

impl Role {
    pub fn is_source(self) -> bool {
        matches!(self, Role::Source | Role::Call)
    }

    /// Whether its users will see a wide value.
    pub fn gives_wide(self) -> bool {
        self.is_source() || matches!(self, Role::Inner | Role::Wrapping(_))
    }

    pub fn takes_wide(self) -> bool {
        matches!(self, Role::Inner | Role::Wrapping(_) | Role::Reader)
    }
}

/// Assigns roles in a web whose widest values have `width` bits.
pub(super) struct Roles<'a, 'm> {
    pub editor: &'a Editor<'m>,
    pub target: Target,
    pub width: u32,
}

impl Roles<'_, '_> {
    /// `None` for a value that no web can hold.
    pub fn of(&self, value: Value) -> Option<Role> {
        let role = match value {
            Value::Inst(inst) => return self.of_instruction(inst),
            Value::Argument(_) => Role::Source,
            Value::Const(constant) if self.editor.module.constants.expr(constant).is_none() => {
                Role::Constant
            }
            _ => return None,
        };
        self.is_narrow(self.editor.type_of(value)).then_some(role)
    }

    fn of_instruction(&self, id: InstId) -> Option<Role> {
        let (module, inst) = (&*self.editor.module, &self.editor[id]);
        let operand = self.editor.type_of(*inst.operands.first()?);
        let is_full_width = |ty| module.types.int_width(ty) == Some(self.width);
        let is_narrow = self.is_narrow(inst.ty);
        Some(match &inst.op {
            Op::Store(_) | Op::Ret => Role::Sink,
            Op::GetElementPtr { .. } => Role::Bystander,
            Op::Switch if is_full_width(operand) => Role::Reader,
            Op::Switch => Role::Sink,
            Op::ICmp(predicate) if is_full_width(operand) && !predicate.is_signed() => Role::Reader,
            Op::ICmp(_) if is_full_width(operand) || module.types.is_pointer(operand) => Role::Sink,
            Op::Cast(CastOp::ZExt) if self.is_narrow(operand) && !is_narrow => Role::Sink,
            _ if !is_narrow => return None,
            Op::Load(_) => Role::Source,
            Op::Call(call)
                if matches!(
                    call.kind,
                    CallKind::Plain | CallKind::Tail | CallKind::NoTail
                ) && module.return_attribute(inst, "zeroext").is_some() =>
            {
                Role::Call
            }
            Op::Phi | Op::Select => Role::Inner,
            Op::Binary(op) => return self.of_arithmetic(id, *op),
            Op::Cast(CastOp::Trunc) if is_full_width(inst.ty) => Role::Source,
            Op::Cast(CastOp::Trunc) => Role::Inner,
            Op::Cast(CastOp::ZExt) if self.is_narrow(operand) => Role::Inner,
            // This is how a hoisted constant looks. Any other bitcast ties its result to the size
            // of an operand that cannot be widened.
            Op::Cast(CastOp::BitCast) if operand == inst.ty => Role::Inner,
            _ => return None,
        })
    }

    fn of_arithmetic(&self, inst: InstId, op: BinOp) -> Option<Role> {
        match op {
            BinOp::AShr | BinOp::SDiv | BinOp::SRem => None,
            BinOp::Add | BinOp::Sub | BinOp::Mul | BinOp::Shl
                if !self.editor[inst].flags.contains(Flags::NUW) =>
            {
                SafeWrap::of(self.editor, inst, self.target).map(Role::Wrapping)
            }
            _ => Some(Role::Inner),
        }
    }

    /// Booleans are left out: they are conditions, not numbers.
    fn is_narrow(&self, ty: Type) -> bool {
        self.editor
            .module
            .types
            .int_width(ty)
            .is_some_and(|width| (2..=self.width).contains(&width))
    }
}
