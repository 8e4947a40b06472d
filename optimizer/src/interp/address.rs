//! The map of the address space.
//!
//! Pointers are plain numbers. The space is cut into equal zones with at most one object in each,
//! so an address says which object it is based on, even after a trip through an integer.

use std::ops::Range;

/// The zones at the bottom stay empty, and the one at the top, so that small integers are not
/// valid pointers.
const EMPTY_ZONES: u64 = 16;
const MAX_ZONE_BITS: u32 = 24;

#[derive(Clone, Copy, Debug)]
pub(crate) struct AddressSpace {
    /// The width of the narrowest pointer, in which every object's address fits.
    pub pointer_bits: u32,
    zone_bits: u32,
    globals: u64,
    /// How many zones there are for buffers, and as many again for locals.
    pub pool: u64,
}

/// What a zone is for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Region {
    Empty,
    /// The symbol with this index in the linker.
    Global(usize),
    /// Memory that the caller owns, and that the world handed out a pointer to.
    Buffer(u64),
    /// Stack and heap allocations, whose addresses the program may not rely on.
    Local,
    /// Memory that the caller owns, at an address that the program computed.
    Elsewhere,
}

impl AddressSpace {
    pub fn new(pointer_bits: u32, globals: u64) -> AddressSpace {
        let pool = 1 << (pointer_bits / 4 + 2).min(16);
        let index_bits = (EMPTY_ZONES + globals + 2 * pool).ilog2() + 1;
        let zone_bits = pointer_bits.saturating_sub(index_bits).min(MAX_ZONE_BITS);
        AddressSpace {
            pointer_bits,
            zone_bits,
            globals,
            pool,
        }
    }

    /// Whether pointers are wide enough to keep the objects apart.
    pub fn is_roomy(self) -> bool {
        self.zone_bits >= 6
    }

    pub fn zone(self, address: u64) -> u64 {
        address >> self.zone_bits
    }

    pub fn region(self, address: u64) -> Region {
        let topmost = self.zone(address) == self.zone(u64::MAX);
        let Some(index) = self
            .zone(address)
            .checked_sub(EMPTY_ZONES)
            .filter(|_| !topmost)
        else {
            return Region::Empty;
        };
        match index.checked_sub(self.globals) {
            None => Region::Global(index as usize),
            Some(index) if index < self.pool => Region::Buffer(index),
            Some(index) if index < 2 * self.pool => Region::Local,
            Some(_) => Region::Elsewhere,
        }
    }

    /// The addresses in the zone of `address`, less the last, so that the range never wraps.
    pub fn whole_zone(self, address: u64) -> Range<u64> {
        let mask = (1 << self.zone_bits) - 1;
        address & !mask..address | mask
    }

    /// Where the object in the zone of `address` starts, with room on both sides.
    pub fn base(self, address: u64) -> u64 {
        self.whole_zone(address).start + self.max_object_size() / 2
    }

    pub fn max_object_size(self) -> u64 {
        (1 << self.zone_bits) / 2
    }

    pub fn global(self, index: usize) -> u64 {
        self.base((EMPTY_ZONES + index as u64) << self.zone_bits)
    }

    pub fn buffer(self, index: u64) -> u64 {
        self.global((self.globals + index) as usize)
    }

    pub fn local(self, index: u64) -> u64 {
        self.buffer(self.pool + index)
    }
}
