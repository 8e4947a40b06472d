//! Constant folding.
//!
//! The folder evaluates what it can. What it cannot, it wraps in a constant expression if every
//! release of LLVM reads that kind, and otherwise leaves to the instruction.

mod address;
mod arithmetic;
mod bitcast;
mod cast;
mod cast_pair;
mod vector;

use crate::ir::{CastOp, ConstId, Constant, Expr, Flags, GlobalId, Module, Op, Type};
pub use address::first_member_indices;
pub use cast_pair::merge_casts;

/// The most parts that a new expression may have. Expressions share their parts but print as
/// trees, so without a limit a short chain of instructions could fill the disk.
const MAX_EXPRESSION_PARTS: usize = 64;

pub struct Folder<'a> {
    module: &'a mut Module,
    function: GlobalId,
    splits_vector_addresses: bool,
}

impl<'a> Folder<'a> {
    /// A folder for the instructions of `function`.
    pub fn new(module: &'a mut Module, function: GlobalId) -> Self {
        Self {
            module,
            function,
            splits_vector_addresses: false,
        }
    }

    /// Whether to work out `ptrtoint` of a vector `getelementptr` lane by lane.
    pub fn splitting_vector_addresses(self, splits_vector_addresses: bool) -> Self {
        Self {
            splits_vector_addresses,
            ..self
        }
    }

    /// The constant that an operation on constants comes to. `ty` is the type of its result.
    pub fn fold(
        &mut self,
        op: &Op,
        flags: Flags,
        ty: Type,
        operands: &[ConstId],
    ) -> Option<ConstId> {
        let operands: Vec<_> = operands
            .iter()
            .map(|&operand| self.simplify(operand))
            .collect();
        self.evaluate(op, flags, ty, &operands)
            .or_else(|| self.expression(op, flags, ty, operands))
    }

    /// Folds the expressions in a constant that came from the source.
    pub fn simplify(&mut self, constant: ConstId) -> ConstId {
        let ty = self.type_of(constant);
        match &self.module.constants[constant] {
            Constant::Expr(expr) => {
                let mut expr = expr.clone();
                expr.operands
                    .iter_mut()
                    .for_each(|operand| *operand = self.simplify(*operand));
                let folded = self.evaluate(&expr.op, expr.flags, ty, &expr.operands);
                folded.unwrap_or_else(|| self.module.constants.intern(ty, Constant::Expr(expr)))
            }
            Constant::Aggregate(lanes) if self.module.types.is_vector(ty) => {
                let lanes = lanes
                    .clone()
                    .into_iter()
                    .map(|lane| self.simplify(lane))
                    .collect();
                self.module.aggregate(ty, lanes)
            }
            _ => constant,
        }
    }

    fn evaluate(
        &mut self,
        op: &Op,
        flags: Flags,
        ty: Type,
        operands: &[ConstId],
    ) -> Option<ConstId> {
        match (op, operands) {
            (Op::Cast(op), &[value]) => self.evaluate_cast(*op, flags, value, ty),
            (Op::Binary(_) | Op::FNeg | Op::ICmp(_) | Op::FCmp(_), _) => {
                self.lanewise(ty, operands, &|folder, ty, lanes| {
                    folder.arithmetic(op, flags, ty, lanes)
                })
            }
            (Op::Select, &[condition, yes, no]) => self.select(condition, yes, no),
            (Op::Freeze, &[value]) => self.lanewise(ty, &[value], &|folder, ty, lanes| {
                folder.freeze(lanes[0], ty)
            }),
            (Op::GetElementPtr { .. }, [base, indices @ ..]) => {
                self.evaluate_gep(op, flags, ty, *base, indices)
            }
            (Op::ExtractElement, &[vector, index]) => self.extract_element(vector, index, ty),
            (Op::InsertElement, &[vector, element, index]) => {
                self.insert_element(vector, element, index)
            }
            (Op::ShuffleVector, &[left, right, mask]) => self.shuffle(left, right, mask, ty),
            (Op::ExtractValue(path), &[aggregate]) => {
                path.iter().try_fold(aggregate, |outer, &index| {
                    self.module.member(outer, index.into())
                })
            }
            (Op::InsertValue(path), &[aggregate, member]) => {
                self.insert_value(aggregate, member, path)
            }
            _ => None,
        }
    }

    fn expression(
        &mut self,
        op: &Op,
        flags: Flags,
        ty: Type,
        operands: Vec<ConstId>,
    ) -> Option<ConstId> {
        use CastOp::{AddrSpaceCast, BitCast, IntToPtr, PtrToInt};
        let types = &self.module.types;
        let is_portable = match op {
            Op::Cast(BitCast | PtrToInt | IntToPtr | AddrSpaceCast) => {
                types.scalar_bits(ty).is_some() && !types.is_target(ty)
            }
            Op::GetElementPtr { source, .. } => types.alloc_size(*source).is_some(),
            // Before `splat (...)`, this was the only way to write a scalable constant.
            Op::InsertElement | Op::ShuffleVector => types.is_scalable(ty),
            _ => false,
        };
        (is_portable && self.are_small(&operands)).then(|| {
            self.module.constants.intern(
                ty,
                Constant::Expr(Expr {
                    op: op.clone(),
                    flags,
                    operands,
                }),
            )
        })
    }

    fn are_small(&self, operands: &[ConstId]) -> bool {
        let constants = &self.module.constants;
        let mut pending = operands.to_vec();
        for _ in 0..MAX_EXPRESSION_PARTS {
            let Some(part) = pending.pop() else {
                return true;
            };
            pending.extend(
                constants[part]
                    .operands()
                    .iter()
                    .filter(|&&inner| !constants[inner].operands().is_empty()),
            );
        }
        false
    }

    fn type_of(&self, constant: ConstId) -> Type {
        self.module.constants.type_of(constant)
    }

    fn is_poison(&self, constant: ConstId) -> bool {
        self.module.constants[constant] == Constant::Poison
    }

    fn is_undef(&self, constant: ConstId) -> bool {
        self.module.constants[constant] == Constant::Undef
    }
}
