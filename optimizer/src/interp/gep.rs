//! `getelementptr`, with the poison that `inbounds`, `nusw` and `nuw` bring.

use super::evaluate::Evaluator;
use super::{Step, Val, give_up};
use crate::arith::{self, BinOp, Flags, Int};
use crate::ir::Type;

impl Evaluator<'_> {
    /// Takes one lane of the base and of each index.
    pub fn gep(&mut self, source: Type, flags: Flags, operands: &[Val]) -> Step<Val> {
        // Unknown bits could break a flag's promise, or lead into another object.
        let Some(known) = operands
            .iter()
            .map(Val::bits)
            .collect::<Option<Vec<&Int>>>()
        else {
            return Ok(Val::Poison);
        };
        let (base, types) = (known[0], &self.program.module.types);
        let mut walk = Walk::new(base.clone(), flags);
        let mut bounds = None;
        let mut ty = source;
        for (position, &index) in known[1..].iter().enumerate() {
            let field = if position > 0 && types.fields(ty).is_some() {
                index.to_u64()
            } else {
                None
            };
            let offset = field.and_then(|field| self.program.member_offset(ty, field));
            if position > 0 {
                match types.member(ty, field.unwrap_or(0)) {
                    Some(member) if field.is_some() == offset.is_some() => ty = member,
                    _ => return give_up("indexes into a type with no fixed layout"),
                }
            }
            let stepped = match offset {
                Some(offset) => walk.step(&Int::new(64, offset.into()), 1),
                None => walk.step(index, self.program.stride(ty)?),
            };
            if stepped.is_none() {
                return Ok(Val::Poison);
            }
            if flags.contains(Flags::INBOUNDS) && walk.address != *base {
                let bounds = bounds.get_or_insert_with(|| self.memory.extent(base.low_u64()));
                let inside = |at: &Int| {
                    bounds
                        .as_ref()
                        .is_some_and(|bounds| (bounds.start..=bounds.end).contains(&at.low_u64()))
                };
                if !inside(base) || !inside(&walk.address) {
                    return Ok(Val::Poison);
                }
            }
        }
        let [from, to] =
            [base, &walk.address].map(|address| self.program.linker.space.zone(address.low_u64()));
        if from != to && self.program.covers_all() && !self.trespassed.contains(&to) {
            if self.trespassed.len() == MAX_TRESPASSES {
                return give_up("computes many pointers far outside their objects");
            }
            self.trespassed.push(to);
        }
        Ok(Val::Bits(walk.address))
    }
}

const MAX_TRESPASSES: usize = 256;

/// An address to which offsets are being added.
struct Walk {
    address: Int,
    total: Int,
    /// The wrapping that is poison.
    flags: Flags,
}

impl Walk {
    fn new(address: Int, flags: Flags) -> Walk {
        let signed = if flags.intersects(Flags::INBOUNDS | Flags::NUSW) {
            Flags::NSW
        } else {
            Flags::NONE
        };
        Walk {
            total: Int::zero(address.width()),
            address,
            flags: signed | flags & Flags::NUW,
        }
    }

    /// Adds `index * stride`; `None` is poison.
    fn step(&mut self, index: &Int, stride: u64) -> Option<()> {
        if index.is_zero() {
            return Some(());
        }
        let (width, flags) = (self.address.width(), self.flags);
        let (nsw, nuw) = (flags.contains(Flags::NSW), flags.contains(Flags::NUW));
        if index.width() > width
            && ((nsw && !index.fits_signed(width)) || (nuw && index.active_bits() > width))
        {
            return None;
        }
        let offset = arith::int_binary(
            BinOp::Mul,
            flags,
            &index.sext_or_trunc(width),
            &Int::new(width, stride.into()),
        )
        .ok()?;
        self.total = arith::int_binary(BinOp::Add, flags, &self.total, &offset).ok()?;
        let moved =
            arith::int_binary(BinOp::Add, flags & Flags::NUW, &self.address, &offset).ok()?;
        // `nusw` adds a signed offset to an unsigned address.
        let wrapped = moved.cmp_unsigned(&self.address).is_lt() != offset.is_negative();
        self.address = moved;
        (!nsw || !wrapped).then_some(())
    }
}
