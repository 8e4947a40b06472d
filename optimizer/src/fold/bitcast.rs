//! Bitcasts of constants, which mean a store of one type and a load of the other.

use super::{Folder, first_member_indices};
use crate::arith::{FloatFormat, Int, Scalar};
use crate::ir::{CastOp, ConstId, Flags, Op, Type};

impl Folder<'_> {
    pub(super) fn bitcast(&mut self, value: ConstId, to: Type) -> Option<ConstId> {
        let (types, from) = (&self.module.types, self.type_of(value));
        if self.is_undef(value) {
            return Some(self.module.undef(to));
        }
        if self.module.constants.is_zero(value) {
            return Some(self.module.zero(to));
        }
        if types.is_pointer(from) && types.is_pointer(to) {
            return self.address_of_first_member(value, to);
        }
        if !types.is_vector(to) || types.lanes(from) != types.lanes(to) {
            return self.regroup_bits(value, to);
        }
        self.bitcast_spelt_out_splat(value, to).or_else(|| {
            self.lanewise(to, &[value], &|folder, to, lanes| {
                folder.cast(CastOp::BitCast, lanes[0], to)
            })
        })
    }

    fn address_of_first_member(&mut self, pointer: ConstId, to: Type) -> Option<ConstId> {
        let from = self.type_of(pointer);
        let operands = [vec![pointer], first_member_indices(self.module, from, to)?].concat();
        self.expression(
            &Op::gep(self.module.types.pointee(from)?),
            Flags::NONE,
            to,
            operands,
        )
    }

    /// Moves the cast into `shufflevector (insertelement (_, lane, 0), _, zeroinitializer)`, so
    /// that the result is still plainly a splat.
    fn bitcast_spelt_out_splat(&mut self, value: ConstId, to: Type) -> Option<ConstId> {
        let constants = &self.module.constants;
        let operands = |constant, op| {
            <[ConstId; 3]>::try_from(
                constants
                    .expr(constant)
                    .filter(|expr| expr.op == op)?
                    .operands
                    .as_slice(),
            )
            .ok()
        };
        let [inserted, unused, mask] = operands(value, Op::ShuffleVector)?;
        let [background, lane, index] = operands(inserted, Op::InsertElement)?;
        if !constants.is_zero(mask) || !constants.is_zero(index) {
            return None;
        }
        let lane = self.cast(CastOp::BitCast, lane, self.module.types.scalar(to))?;
        // The shuffle's operands need not be as long as its result.
        let operand_type = self
            .module
            .types
            .with_scalar(self.type_of(inserted), self.type_of(lane));
        let background = self.cast(CastOp::BitCast, background, operand_type)?;
        let unused = self.cast(CastOp::BitCast, unused, operand_type)?;
        let inserted = self.fold(
            &Op::InsertElement,
            Flags::NONE,
            operand_type,
            &[background, lane, index],
        )?;
        self.fold(
            &Op::ShuffleVector,
            Flags::NONE,
            to,
            &[inserted, unused, mask],
        )
    }

    /// Cuts the bits into different lanes, where a scalar is one lane.
    fn regroup_bits(&mut self, value: ConstId, to: Type) -> Option<ConstId> {
        let (types, from) = (&self.module.types, self.type_of(value));
        let (from_lane, to_lane) = (
            self.number_type(types.scalar(from))?,
            self.number_type(types.scalar(to))?,
        );
        // The order of its halves depends on more than the byte order.
        if [from, to]
            .into_iter()
            .any(|ty| types.float_format(ty) == Some(FloatFormat::PpcFp128))
        {
            return None;
        }
        let (to_vector, big_endian) = (types.is_vector(to), types.data_layout().big_endian);
        if to_vector {
            self.listable_members(to)?;
        }
        let mut lanes = if types.is_vector(from) {
            self.members(value)?
        } else {
            vec![value]
        };
        if big_endian {
            lanes.reverse();
        }
        let bits_of = |&lane| {
            if self.is_poison(lane) {
                Some(Int::zero(from_lane.width()))
            } else {
                Some(self.number(lane)?.to_bits())
            }
        };
        let bits = Int::concat(&lanes.iter().map(bits_of).collect::<Option<Vec<_>>>()?);
        let (from_width, to_width) = (from_lane.width() as usize, to_lane.width() as usize);
        let mut results = Vec::new();
        for (index, piece) in bits.split(to_lane.width()).into_iter().enumerate() {
            let origins = &lanes
                [index * to_width / from_width..((index + 1) * to_width).div_ceil(from_width)];
            results.push(self.regrouped_lane(Scalar::from_bits(to_lane, piece), origins));
        }
        if big_endian {
            results.reverse();
        }
        Some(if to_vector {
            self.vector(results)
        } else {
            results[0]
        })
    }

    fn regrouped_lane(&mut self, number: Scalar, origins: &[ConstId]) -> ConstId {
        let lane = self.constant(number);
        if origins.iter().any(|&origin| self.is_poison(origin)) {
            self.module.poison(self.type_of(lane))
        } else if origins.iter().all(|&origin| self.is_undef(origin)) {
            self.module.undef(self.type_of(lane))
        } else {
            lane
        }
    }
}
