//! Values as bytes, for memory and for bitcasts between shapes.

use super::{Shape, Val};
use crate::arith::Int;

/// Eight bits, each of which is known, unknown or poison.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(crate) struct Byte {
    pub value: u8,
    pub unknown: u8,
    pub poison: u8,
}

impl Byte {
    pub const UNDEF: Byte = Byte {
        value: 0,
        unknown: 0xff,
        poison: 0,
    };

    pub const POISON: Byte = Byte {
        value: 0,
        unknown: 0,
        poison: 0xff,
    };

    pub fn known(value: u8) -> Byte {
        Byte {
            value,
            ..Byte::default()
        }
    }

    /// Whether `other` is among the bytes that this one stands for.
    pub fn covers(self, other: Byte) -> bool {
        let differing = (self.value ^ other.value | other.unknown) & !self.unknown;
        (differing | other.poison) & !self.poison == 0
    }

    /// The low `count` bits that are left after shifting right by `from`, then left by `to`.
    fn moved(self, from: u32, to: u32, count: u32) -> Byte {
        let [value, unknown, poison] = [self.value, self.unknown, self.poison]
            .map(|bits| (bits >> from & 0xff >> (8 - count)) << to);
        Byte {
            value,
            unknown,
            poison,
        }
    }
}

/// A byte order.
#[derive(Clone, Copy)]
pub(crate) struct Codec {
    pub big_endian: bool,
}

impl Codec {
    /// The bytes that a store writes. Padding between members is `undef`; the spare bits of a
    /// type such as `i1` are zero.
    pub fn encode(self, shape: &Shape, value: &Val) -> Vec<Byte> {
        let size = shape.store_size() as usize;
        if let Shape::Aggregate { members, .. } = shape {
            let mut bytes = vec![Byte::UNDEF; size];
            for ((offset, member), part) in members.iter().zip(value.parts()) {
                let encoded = self.encode(member, part);
                bytes[*offset as usize..][..encoded.len()].copy_from_slice(&encoded);
            }
            return bytes;
        }
        let mut bytes = vec![Byte::default(); size];
        for (lane, part) in value.parts().iter().enumerate() {
            let (start, masks) = (self.lane_start(shape, lane as u32), part.masks());
            for (offset, count) in pieces(shape.width()) {
                let piece = |int: &Int| int.extract(offset, 8).low_u64() as u8;
                let source = match &masks {
                    Some((bits, unknown)) => Byte {
                        value: piece(bits),
                        unknown: piece(unknown),
                        poison: 0,
                    },
                    None => Byte::POISON,
                };
                let at = start + offset;
                let (new, byte) = (source.moved(0, at % 8, count), &mut bytes[at as usize / 8]);
                byte.value |= new.value;
                byte.unknown |= new.unknown;
                byte.poison |= new.poison;
            }
        }
        if self.big_endian {
            bytes.reverse();
        }
        bytes
    }

    pub fn decode(self, shape: &Shape, bytes: &[Byte]) -> Val {
        if let Shape::Aggregate { members, .. } = shape {
            let parts = members
                .iter()
                .map(|(offset, member)| self.decode(member, &bytes[*offset as usize..]));
            return Val::Parts(parts.collect());
        }
        let last = shape.store_size() as usize - 1;
        let mut lane = 0;
        shape.build(&mut |scalar| {
            let (start, width) = (self.lane_start(shape, lane), scalar.width());
            lane += 1;
            let (mut bits, mut unknown) = (Int::zero(width), Int::zero(width));
            for (offset, count) in pieces(width) {
                let at = start + offset;
                let index = at as usize / 8;
                let byte = bytes[if self.big_endian { last - index } else { index }].moved(
                    at % 8,
                    0,
                    count,
                );
                if byte.poison != 0 {
                    return Val::Poison;
                }
                for (whole, piece) in [(&mut bits, byte.value), (&mut unknown, byte.unknown)] {
                    if piece != 0 {
                        *whole = whole.or(&Int::new(width, piece.into()).shl(offset));
                    }
                }
            }
            Val::partial(bits, unknown)
        })
    }

    /// The index and mask of the byte with the bits that a type such as `i1` leaves spare.
    pub fn spare_bits(self, shape: &Shape) -> Option<(usize, u8)> {
        let used = shape.width() * shape.lanes() % 8;
        (used != 0).then(|| {
            (
                if self.big_endian {
                    0
                } else {
                    shape.store_size() as usize - 1
                },
                0xff << used,
            )
        })
    }

    /// Where a lane starts in the integer that its vector bitcasts to.
    fn lane_start(self, shape: &Shape, lane: u32) -> u32 {
        shape.width()
            * if self.big_endian {
                shape.lanes() - 1 - lane
            } else {
                lane
            }
    }
}

/// The `(offset, count)` of pieces of a lane, none of which straddles two bytes.
fn pieces(width: u32) -> impl Iterator<Item = (u32, u32)> {
    let count = 1 << width.trailing_zeros().min(3);
    (0..width / count).map(move |index| (index * count, count))
}
