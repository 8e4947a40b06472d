//! Constants. They are interned in one canonical form, so equal literals have equal ids.

use std::ops::Index;

use super::ids::{Pool, id_type};
use super::{Flags, GlobalId, Module, Name, Op, Symbol, Type, TypeKind};
use crate::arith::{Float, Int};

id_type! {
    /// A constant in [`Constants`].
    ConstId
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Int(Int),
    Float(Float),
    /// `null`, `none` or `zeroinitializer`; never a scalar integer or float.
    Zero,
    Undef,
    Poison,
    /// The address of a global.
    Global(GlobalId),
    /// The members of a struct, array or vector. See [`Module::aggregate`].
    Aggregate(Vec<ConstId>),
    /// A vector with this in every lane.
    Splat(ConstId),
    /// An array of `i8`.
    Bytes(Vec<u8>),
    Expr(Expr),
    /// See [`BlockLabels`](super::BlockLabels).
    BlockAddress {
        function: GlobalId,
        block: Name,
    },
    /// `dso_local_equivalent @f` or `no_cfi @f`.
    Marked {
        keyword: Symbol,
        target: ConstId,
    },
    /// `ptrauth (...)`
    PtrAuth(Vec<ConstId>),
    /// A callee such as `asm sideeffect "nop", ""`.
    InlineAsm(Symbol),
}

/// A constant expression, which means what the same instruction would.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    pub op: Op,
    pub flags: Flags,
    pub operands: Vec<ConstId>,
}

impl Constant {
    /// The constants that this one is made of.
    pub fn operands(&self) -> &[ConstId] {
        match self {
            Constant::Aggregate(operands) | Constant::PtrAuth(operands) => operands,
            Constant::Expr(expr) => &expr.operands,
            Constant::Splat(target) | Constant::Marked { target, .. } => {
                std::slice::from_ref(target)
            }
            _ => &[],
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Constants(Pool<(Type, Constant)>);

impl Index<ConstId> for Constants {
    type Output = Constant;

    #[inline]
    fn index(&self, constant: ConstId) -> &Constant {
        &self.0.items[constant.index()].1
    }
}

impl Constants {
    /// Use [`Module`]'s constructors for zeros, aggregates and splats, which have a canonical form.
    pub fn intern(&mut self, ty: Type, constant: Constant) -> ConstId {
        ConstId::at(self.0.intern((ty, constant)))
    }

    #[inline]
    pub fn type_of(&self, constant: ConstId) -> Type {
        self.0.items[constant.index()].0
    }

    /// The value of a scalar integer.
    pub fn int(&self, constant: ConstId) -> Option<&Int> {
        match &self[constant] {
            Constant::Int(int) => Some(int),
            _ => None,
        }
    }

    /// The value of a scalar integer, or the one in every lane of a non-zero vector.
    pub fn uniform_int(&self, constant: ConstId) -> Option<&Int> {
        match self[constant] {
            Constant::Splat(lane) => self.int(lane),
            _ => self.int(constant),
        }
    }

    /// The unsigned value of a small integer, or of a vector that repeats one.
    pub fn uniform_index(&self, constant: ConstId) -> Option<u64> {
        if self.is_zero(constant) {
            Some(0)
        } else {
            self.uniform_int(constant)?.to_u64()
        }
    }

    /// Whether every bit is known to be clear.
    pub fn is_zero(&self, constant: ConstId) -> bool {
        match &self[constant] {
            Constant::Zero => true,
            Constant::Int(int) => int.is_zero(),
            Constant::Float(float) => float.bits() == 0,
            _ => false,
        }
    }

    pub fn is_undef_or_poison(&self, constant: ConstId) -> bool {
        matches!(self[constant], Constant::Undef | Constant::Poison)
    }

    pub fn expr(&self, constant: ConstId) -> Option<&Expr> {
        match &self[constant] {
            Constant::Expr(expr) => Some(expr),
            _ => None,
        }
    }
}

/// Making constants.
impl Module {
    pub fn int(&mut self, value: Int) -> ConstId {
        let ty = self.types.int(value.width());
        self.constants.intern(ty, Constant::Int(value))
    }

    pub fn float(&mut self, value: Float) -> ConstId {
        let ty = self.types.intern(TypeKind::Float(value.format()));
        self.constants.intern(ty, Constant::Float(value))
    }

    pub fn zero(&mut self, ty: Type) -> ConstId {
        let zero = match self.types[ty] {
            TypeKind::Int(width) => Constant::Int(Int::zero(width)),
            TypeKind::Float(format) => Constant::Float(Float::zero(format)),
            _ => Constant::Zero,
        };
        self.constants.intern(ty, zero)
    }

    pub fn undef(&mut self, ty: Type) -> ConstId {
        self.constants.intern(ty, Constant::Undef)
    }

    pub fn poison(&mut self, ty: Type) -> ConstId {
        self.constants.intern(ty, Constant::Poison)
    }

    pub fn address_of(&mut self, global: GlobalId) -> ConstId {
        self.constants
            .intern(self[global].ty, Constant::Global(global))
    }

    /// `lane` in every lane of `ty`, or `lane` itself if `ty` is a scalar.
    pub fn splat(&mut self, ty: Type, lane: ConstId) -> ConstId {
        if !self.types.is_vector(ty) {
            return lane;
        }
        let splat = match self.constants[lane] {
            Constant::Undef => Constant::Undef,
            Constant::Poison => Constant::Poison,
            _ if self.constants.is_zero(lane) => Constant::Zero,
            _ => Constant::Splat(lane),
        };
        self.constants.intern(ty, splat)
    }

    /// A struct, array or vector, as zero, undef, poison, a splat or bytes where it is one.
    pub fn aggregate(&mut self, ty: Type, members: Vec<ConstId>) -> ConstId {
        let constants = &self.constants;
        let all = |wanted: Constant| members.iter().all(|&member| constants[member] == wanted);
        let byte = |&member: &ConstId| Some(constants.int(member)?.low_u64() as u8);
        let canonical = if members.iter().all(|&member| constants.is_zero(member)) {
            Some(Constant::Zero)
        } else if all(Constant::Undef) {
            Some(Constant::Undef)
        } else if all(Constant::Poison) {
            Some(Constant::Poison)
        } else {
            match self.types[ty] {
                TypeKind::Vector { .. } if members.iter().all(|&member| member == members[0]) => {
                    Some(Constant::Splat(members[0]))
                }
                TypeKind::Array {
                    element: Type::I8, ..
                } => members
                    .iter()
                    .map(byte)
                    .collect::<Option<_>>()
                    .map(Constant::Bytes),
                _ => None,
            }
        };
        self.constants
            .intern(ty, canonical.unwrap_or(Constant::Aggregate(members)))
    }

    /// One member of a struct, array or vector, unless that is an expression or has no such member.
    pub fn member(&mut self, aggregate: ConstId, index: u64) -> Option<ConstId> {
        let ty = self.constants.type_of(aggregate);
        let known_lanes = self.types.lanes(ty).map(|lanes| lanes.count.into());
        if index >= known_lanes.or_else(|| self.types.member_count(ty))? {
            return None;
        }
        let member_type = self.types.member(ty, index)?;
        Some(match &self.constants[aggregate] {
            Constant::Aggregate(members) => members[index as usize],
            Constant::Splat(lane) => *lane,
            Constant::Bytes(bytes) => self.int(Int::new(8, bytes[index as usize].into())),
            Constant::Zero => self.zero(member_type),
            Constant::Undef => self.undef(member_type),
            Constant::Poison => self.poison(member_type),
            _ => return None,
        })
    }
}
