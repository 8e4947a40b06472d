//! Allocations, loads and stores.

use std::rc::Rc;

use super::evaluate::{Operation, icmp, int_binary, poison};
use super::{Attributes, Byte, Cell, Machine, Shape, Step, Stop, Val, give_up, mix};
use crate::arith::{BinOp, Flags, Int, IntPredicate};
use crate::ir::{Access, Instruction, Op, Symbol, Type};

/// An address, with the metadata of the instruction that accesses it.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub address: u64,
    pub attachments: Symbol,
}

impl Machine<'_, '_> {
    pub(super) fn alloca(
        &mut self,
        allocated: Type,
        align: Option<u64>,
        operation: Operation,
    ) -> Step<Val> {
        let count = match operation.operands.first() {
            Some(count) => count
                .decisive("allocates a poison number of elements")?
                .to_u64()
                .unwrap_or(u64::MAX),
            None => 1,
        };
        let align = align
            .or(self.program.module.types.abi_align(allocated))
            .unwrap_or(16);
        let address =
            self.allocate_on_stack(self.program.stride(allocated)?.saturating_mul(count), align)?;
        Ok(Val::number(operation.output.width(), address))
    }

    pub(super) fn allocate_on_stack(&mut self, size: u64, align: u64) -> Step<u64> {
        let address = self.allocate(size, align, Byte::UNDEF)?;
        self.callers
            .last_mut()
            .expect("a function is running")
            .allocas
            .push(address);
        Ok(address)
    }

    /// Makes a local. The variations differ in the order of locals and in their low bits.
    pub(super) fn allocate(&mut self, size: u64, align: u64, fill: Byte) -> Step<u64> {
        let space = self.program.linker.space;
        if self.locals == space.pool
            || size > space.max_object_size()
            || align > space.max_object_size() / 8
        {
            return give_up("allocates too much memory");
        }
        let index = (self.locals + self.variation) % space.pool;
        let mut address = space.local(if self.variation % 2 == 1 {
            space.pool - 1 - index
        } else {
            index
        });
        if self.variation > 0 {
            let skew = mix(self.variation, index) % (space.max_object_size() / 8 / align);
            address += align * if self.variation == 1 { skew | 1 } else { skew };
        }
        self.locals += 1;
        self.evaluator
            .memory
            .allocate(address..address + size, fill);
        Ok(address)
    }

    pub(super) fn alignment(&self, access: Access, ty: Type) -> u64 {
        access
            .align
            .or_else(|| self.program.module.types.abi_align(ty))
            .unwrap_or(1)
    }

    pub(super) fn place(&self, pointer: &Val, align: u64, inst: &Instruction) -> Step<Place> {
        let address = pointer
            .decisive("accesses memory through a poison pointer")?
            .low_u64();
        if self
            .evaluator
            .trespassed
            .contains(&self.program.linker.space.zone(address))
        {
            return give_up("may reach one object through a pointer to another");
        }
        if !address.is_multiple_of(align.max(1)) {
            return Err(Stop::Undefined("accesses memory at a misaligned address"));
        }
        Ok(Place {
            address,
            attachments: inst.attachments,
        })
    }

    pub(super) fn read(&mut self, place: Place, size: u64) -> Step<Vec<Cell>> {
        if size == 0 {
            return Ok(Vec::new());
        }
        let object = self.evaluator.memory.accessible(place.address, size)?;
        self.burn(size / 4)?;
        self.check_aliasing(place, size, false)?;
        Ok((place.address..place.address + size)
            .map(|address| object.read(address))
            .collect())
    }

    pub(super) fn write(&mut self, place: Place, cells: &[Cell]) -> Step<()> {
        let size = cells.len() as u64;
        if size == 0 {
            return Ok(());
        }
        if !self
            .evaluator
            .memory
            .accessible(place.address, size)?
            .writable
        {
            return Err(Stop::Undefined("writes to a constant"));
        }
        self.burn(size / 4)?;
        self.check_aliasing(place, size, true)?;
        self.evaluator
            .memory
            .object_mut(place.address)?
            .write(place.address, cells);
        Ok(())
    }

    pub(super) fn load_instruction(
        &mut self,
        inst: &Instruction,
        access: Access,
        pointer: &Val,
    ) -> Step<Val> {
        let (shape, limits) = (self.program.shape(inst.ty)?, self.attachments(inst));
        let place = self.place(pointer, self.alignment(access, inst.ty), inst)?;
        let value = self.load(place, shape, &[&limits])?;
        self.enforce(&limits, shape, value)
    }

    pub(super) fn load(
        &mut self,
        place: Place,
        shape: &Rc<Shape>,
        limits: &[&Attributes],
    ) -> Step<Val> {
        let cells = self.read(place, shape.store_size())?;
        let bytes = self.world.resolve(&cells, shape, limits);
        let codec = self.program.linker.codec;
        // Loading an `i1` is undefined unless an `i1` was stored there.
        if self.program.covers_all()
            && codec
                .spare_bits(shape)
                .is_some_and(|(index, mask)| bytes[index].value & mask != 0)
        {
            return Ok(poison(shape));
        }
        Ok(self.evaluator.settle(shape, codec.decode(shape, &bytes)))
    }

    pub(super) fn store(&mut self, place: Place, shape: &Shape, value: &Val) -> Step<()> {
        let codec = self.program.linker.codec;
        let mut bytes = codec.encode(shape, value);
        if let Some((index, mask)) = codec
            .spare_bits(shape)
            .filter(|_| self.program.covers_all())
        {
            // They are unspecified, and go the way of the value when that is poison.
            bytes[index].unknown |= mask;
            bytes[index].poison |= if bytes[index].poison == 0 { 0 } else { mask };
        }
        self.write(
            place,
            &bytes.into_iter().map(Cell::Byte).collect::<Vec<_>>(),
        )
    }

    /// `cmpxchg` and `atomicrmw` on a value of type `ty`, with no other thread running.
    pub(super) fn atomic(&mut self, inst: &Instruction, ty: Type, operands: &[Val]) -> Step<Val> {
        let (Op::CmpXchg { access, .. } | Op::AtomicRmw { access, .. }) = inst.op else {
            unreachable!("only atomic instructions come here");
        };
        let shape = self.program.shape(ty)?;
        let place = self.place(
            &operands[0],
            access.align.unwrap_or(shape.store_size()),
            inst,
        )?;
        let (old, given) = (self.load(place, shape, &[])?, &operands[1]);
        let Op::AtomicRmw { operation, .. } = inst.op else {
            let equal = icmp(IntPredicate::Eq, Flags::NONE, &old, given);
            match equal.bits() {
                Some(equal) if equal.is_one() => self.store(place, shape, &operands[2])?,
                Some(_) => {}
                None => return give_up("compares and exchanges an undefined value"),
            }
            return Ok(Val::Parts([old, equal].into()));
        };
        let name = &self.program.module.symbols[operation];
        let pair = [old.clone(), given.clone()];
        let operation = Operation {
            flags: Flags::NONE,
            input: shape,
            output: shape,
            operands: &pair,
        };
        let new = match (name, BinOp::from_name(name)) {
            (_, Some(op)) if op.is_float() == matches!(shape.scalar(), Shape::Float(_)) => {
                self.evaluator.evaluate(&Op::Binary(op), operation)?
            }
            ("xchg", _) => given.clone(),
            ("nand", _) => {
                let ones = Val::Bits(Int::all_ones(shape.width()));
                int_binary(
                    BinOp::Xor,
                    Flags::NONE,
                    &int_binary(BinOp::And, Flags::NONE, &old, given)?,
                    &ones,
                )?
            }
            ("max" | "min", _) => self
                .evaluator
                .pure_intrinsic(&format!("s{name}"), operation)?,
            ("umax" | "umin", _) => self.evaluator.pure_intrinsic(name, operation)?,
            _ => return give_up(format!("uses `atomicrmw {name}`")),
        };
        self.store(place, shape, &new)?;
        Ok(old)
    }

    /// `memcpy` and `memmove`, on `[destination, source, length]`.
    pub(super) fn copy(
        &mut self,
        inst: &Instruction,
        arguments: &[Val],
        may_overlap: bool,
    ) -> Step<()> {
        let Some(size) = length(&arguments[2])? else {
            return Ok(());
        };
        let (to, from) = (
            self.place(&arguments[0], 1, inst)?,
            self.place(&arguments[1], 1, inst)?,
        );
        if !may_overlap && (1..size).contains(&to.address.abs_diff(from.address)) {
            return Err(Stop::Undefined("calls memcpy on ranges that overlap"));
        }
        let mut cells = self.read(from, size)?;
        // LLVM turns a short copy into a load and store of one integer, which spreads poison.
        let is_poison = |cell: &Cell| matches!(cell, Cell::Byte(byte) if byte.poison != 0);
        if self.program.covers_all() && size <= 8 && cells.iter().any(is_poison) {
            cells.fill(Cell::Byte(Byte::POISON));
        }
        self.write(to, &cells)
    }

    /// `memset`, on `[destination, value, length]`.
    pub(super) fn fill(&mut self, inst: &Instruction, arguments: &[Val]) -> Step<()> {
        let Some(size) = length(&arguments[2])? else {
            return Ok(());
        };
        let to = self.place(&arguments[0], 1, inst)?;
        self.evaluator.memory.accessible(to.address, size)?;
        self.burn(size / 8)?;
        let byte = self
            .program
            .linker
            .codec
            .encode(&Shape::Int(8), &arguments[1])[0];
        self.write(to, &vec![Cell::Byte(byte); size as usize])
    }
}

/// A number of bytes, unless it is zero.
pub(super) fn length(value: &Val) -> Step<Option<u64>> {
    let length = value.decisive("uses poison as a length")?.low_u64();
    Ok((length > 0).then_some(length))
}
