//! The values of constants, and the bytes of initializers.

use std::rc::Rc;

use super::evaluate::{Evaluator, Operation, poison};
use super::{Byte, Step, Val, give_up, mix};
use crate::ir::{ConstId, Constant, GlobalId, GlobalKind};

/// Aliases can refer to one another in a circle.
const MAX_DEPTH: u32 = 64;

impl Evaluator<'_> {
    pub fn constant(&mut self, constant: ConstId) -> Step<Val> {
        self.nested_constant(constant, 0)
    }

    fn nested_constant(&mut self, constant: ConstId, depth: u32) -> Step<Val> {
        let (program, constants) = (self.program, &self.program.module.constants);
        let shape = program.shape(constants.type_of(constant))?;
        if depth > MAX_DEPTH {
            return give_up("uses a very deep constant");
        }
        let mut operands = |ids: &[ConstId]| -> Step<Vec<Val>> {
            ids.iter()
                .map(|&id| self.nested_constant(id, depth + 1))
                .collect()
        };
        Ok(match &constants[constant] {
            Constant::Int(int) => Val::Bits(int.clone()),
            Constant::Float(float) => Val::float(*float),
            Constant::Zero => shape.build(&mut |scalar| Val::number(scalar.width(), 0)),
            Constant::Undef => shape.build(&mut |scalar| self.arbitrary(scalar.width())),
            Constant::Poison => poison(shape),
            Constant::Global(global) => match program.module[*global].kind {
                GlobalKind::Alias { target } => self.nested_constant(target, depth + 1)?,
                GlobalKind::IFunc { .. } => return give_up("uses an ifunc"),
                _ => Val::number(shape.width(), program.address_of(*global)),
            },
            Constant::Aggregate(members) => Val::Parts(operands(members)?.into()),
            Constant::Splat(lane) => {
                let lane = self.nested_constant(*lane, depth + 1)?;
                shape.build(&mut |_| lane.clone())
            }
            Constant::Bytes(bytes) => Val::Parts(
                bytes
                    .iter()
                    .map(|&byte| Val::number(8, byte.into()))
                    .collect(),
            ),
            Constant::Expr(expr) => {
                let operands = operands(&expr.operands)?;
                let input = program.shape(constants.type_of(expr.operands[0]))?;
                self.evaluate(
                    &expr.op,
                    Operation {
                        flags: expr.flags,
                        input,
                        output: shape,
                        operands: &operands,
                    },
                )?
            }
            Constant::Marked { target, .. } => self.nested_constant(*target, depth + 1)?,
            // Stands for the code, so that calls to it can be compared like any external call.
            Constant::InlineAsm(text) => {
                let hash = program.module.symbols[*text]
                    .bytes()
                    .fold(0, |hash, byte| mix(hash, byte.into()));
                Val::number(shape.width(), hash)
            }
            Constant::BlockAddress { .. } => return give_up("takes the address of a block"),
            Constant::PtrAuth(_) => return give_up("uses a signed pointer"),
        })
    }

    /// The initializer of a variable, as bytes.
    pub fn image(&mut self, global: GlobalId) -> Step<Rc<[Byte]>> {
        let extent = self.program.extent_of(global);
        let size = extent.end - extent.start;
        match self.program.module[global].kind {
            GlobalKind::Variable {
                initializer: Some(initializer),
                ..
            } if size <= self.program.linker.space.max_object_size() => {
                // Object files fill padding with zeros, but the optimizer reads it as it likes.
                let padding = if self.program.covers_all() {
                    Byte::UNDEF
                } else {
                    Byte::known(0)
                };
                let mut bytes = vec![padding; size as usize];
                self.paint(initializer, &mut bytes)?;
                Ok(bytes.into())
            }
            _ => give_up("uses a very large global"),
        }
    }

    /// Writes a constant at the start of `bytes`. Unlike a value, it can have any size.
    fn paint(&mut self, constant: ConstId, bytes: &mut [Byte]) -> Step<()> {
        let (program, module) = (self.program, self.program.module);
        let ty = module.constants.type_of(constant);
        let Some(size) = module.types.store_size(ty) else {
            return give_up("uses a global with no fixed size");
        };
        let bytes = &mut bytes[..size as usize];
        match &module.constants[constant] {
            Constant::Zero => bytes.fill(Byte::known(0)),
            Constant::Undef => bytes.fill(Byte::UNDEF),
            Constant::Bytes(text) => bytes
                .iter_mut()
                .zip(text)
                .for_each(|(byte, &value)| *byte = Byte::known(value)),
            Constant::Aggregate(members) if module.types.is_aggregate(ty) => {
                for (index, &member) in members.iter().enumerate() {
                    let offset = program
                        .member_offset(ty, index as u64)
                        .expect("the whole has a size");
                    self.paint(member, &mut bytes[offset as usize..])?;
                }
            }
            _ => bytes.copy_from_slice(
                &program
                    .linker
                    .codec
                    .encode(program.shape(ty)?, &self.constant(constant)?),
            ),
        }
        Ok(())
    }
}
