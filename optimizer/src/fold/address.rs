//! Constant `getelementptr`s, and the offsets that they stand for.

use super::Folder;
use crate::arith::Int;
use crate::ir::{BinOp, CastOp, ConstId, Expr, Flags, InRange, Module, Op, Type, TypeKind};

impl Folder<'_> {
    /// Gives a `getelementptr` its canonical form, in which every array index has the index type.
    pub(super) fn evaluate_gep(
        &mut self,
        op: &Op,
        flags: Flags,
        ty: Type,
        base: ConstId,
        indices: &[ConstId],
    ) -> Option<ConstId> {
        let &Op::GetElementPtr {
            source,
            in_range: InRange::None,
        } = op
        else {
            return None;
        };
        if self.is_poison(base) || indices.iter().any(|&index| self.is_poison(index)) {
            return Some(self.module.poison(ty));
        }
        if ty == self.type_of(base)
            && indices
                .iter()
                .all(|&index| self.module.constants.is_zero(index))
        {
            return Some(base);
        }
        let index_type = self.module.types.index_type(ty)?;
        let mut operands = vec![base];
        for (index, step) in indices.iter().zip(self.steps(source, indices)?) {
            operands.push(match step {
                Step::Field { .. } => *index,
                Step::Elements { .. } => {
                    let own_shape = self
                        .module
                        .types
                        .with_scalar(self.type_of(*index), index_type);
                    let resized = self.resize(*index, own_shape, CastOp::SExt)?;
                    let shape = self.module.types.with_scalar(ty, index_type);
                    if shape == own_shape {
                        resized
                    } else {
                        self.module.splat(shape, resized)
                    }
                }
            });
        }
        // Nothing is in bounds of null: this is the `offsetof` idiom, and wants its number.
        let flags = if self.module.constants.is_zero(base) {
            Flags::NONE
        } else {
            flags
        };
        self.expression(op, flags, ty, operands)
    }

    /// `ptrtoint` of a `getelementptr` that starts from null, or from another number.
    pub(super) fn address_as_integer(&mut self, address: ConstId, to: Type) -> Option<ConstId> {
        // An offset is one number, so a vector of addresses has to be taken apart first.
        if self.module.types.is_vector(to) {
            return self.addresses_as_integers(address, to);
        }
        let offset = self.offset_from_null(address)?;
        self.resize(offset, to, CastOp::ZExt)
    }

    fn addresses_as_integers(&mut self, addresses: ConstId, to: Type) -> Option<ConstId> {
        let gep = self
            .module
            .constants
            .expr(addresses)
            .filter(|_| self.splits_vector_addresses)?
            .clone();
        let pointer = self.module.types.scalar(self.type_of(addresses));
        self.lanewise(to, &gep.operands, &|folder, to, operands| {
            let address = folder.fold(&gep.op, gep.flags, pointer, operands)?;
            folder.cast(CastOp::PtrToInt, address, to)
        })
    }

    fn offset_from_null(&mut self, address: ConstId) -> Option<ConstId> {
        let ty = self.type_of(address);
        let index_type = self
            .module
            .types
            .index_type(ty)
            .filter(|_| self.module.types.is_integral_pointer(ty))?;
        if self.module.constants.is_zero(address) {
            return Some(self.module.zero(index_type));
        }
        let Expr { op, operands, .. } = self.module.constants.expr(address)?.clone();
        let (base, indices) = (operands[0], &operands[1..]);
        let source = match op {
            Op::GetElementPtr { source, .. } => source,
            Op::Cast(CastOp::IntToPtr)
                if self.module.types.size_in_bits(ty)
                    == self.module.types.size_in_bits(index_type) =>
            {
                return self.resize(base, index_type, CastOp::ZExt);
            }
            Op::BITCAST if self.module.types.is_pointer(self.type_of(base)) => {
                return self.offset_from_null(base);
            }
            _ => return None,
        };
        let width = self.module.types.int_width(index_type)?;
        let mut offset = self.offset_from_null(base)?;
        for (&index, step) in indices.iter().zip(self.steps(source, indices)?) {
            let distance = match step {
                Step::Field { offset } => self.module.int(Int::new(width, offset.into())),
                Step::Elements { stride } => {
                    let factors = [
                        self.resize(index, index_type, CastOp::SExt)?,
                        self.module.int(Int::new(width, stride.into())),
                    ];
                    self.arithmetic(&Op::Binary(BinOp::Mul), Flags::NONE, index_type, &factors)?
                }
            };
            offset = self.arithmetic(
                &Op::Binary(BinOp::Add),
                Flags::NONE,
                index_type,
                &[offset, distance],
            )?;
        }
        Some(offset)
    }

    /// Whether a `getelementptr` changes nothing but the type pointed to.
    pub(super) fn is_same_address(&self, address: ConstId) -> bool {
        let (types, constants) = (&self.module.types, &self.module.constants);
        constants.expr(address).is_some_and(|gep| {
            matches!(
                gep.op,
                Op::GetElementPtr {
                    in_range: InRange::None,
                    ..
                }
            ) && types.lanes(self.type_of(gep.operands[0])) == types.lanes(self.type_of(address))
                && gep.operands[1..]
                    .iter()
                    .all(|&index| constants.is_zero(index))
        })
    }

    /// What each index does to the address, in bytes.
    fn steps(&self, source: Type, indices: &[ConstId]) -> Option<Vec<Step>> {
        let types = &self.module.types;
        let mut steps = vec![Step::Elements {
            stride: types.alloc_size(source)?,
        }];
        let mut outer = source;
        for &index in indices.iter().skip(1) {
            let field = self.module.constants.uniform_index(index).unwrap_or(0);
            let inner = types.member(outer, field)?;
            steps.push(match types[outer] {
                TypeKind::Array { .. } => Step::Elements {
                    stride: types.alloc_size(inner)?,
                },
                // Lanes are packed, so their addresses make sense only if they need no padding.
                TypeKind::Vector { .. } => Step::Elements {
                    stride: types
                        .alloc_size(inner)
                        .filter(|bytes| Some(bytes * 8) == types.size_in_bits(inner))?,
                },
                _ => Step::Field {
                    offset: types.struct_layout(outer)?.offsets[field as usize],
                },
            });
            outer = inner;
        }
        Some(steps)
    }
}

enum Step {
    Elements { stride: u64 },
    Field { offset: u64 },
}

/// The zero indices that lead from one typed pointer to another, if `to` points to the first
/// member (of the first member, and so on) of what `from` points to.
pub fn first_member_indices(module: &mut Module, from: Type, to: Type) -> Option<Vec<ConstId>> {
    let (mut outer, wanted) = (module.types.pointee(from)?, module.types.pointee(to)?);
    module.types.alloc_size(outer)?;
    let array_index = module.types.index_type(from)?;
    let mut indices = vec![module.zero(array_index)];
    while outer != wanted {
        let is_struct = module.types.fields(outer).is_some();
        outer = module.types.member(outer, 0)?;
        indices.push(module.zero(if is_struct { Type::I32 } else { array_index }));
    }
    Some(indices)
}
