//! Seeded random values, the same on every host.

use crate::arith::{Float, FloatFormat, Int};

/// A SplitMix64 generator, whose numbers lean toward the edge cases of their type.
#[derive(Clone, Debug)]
pub struct Rng(u64);

/// Hashes two numbers into one.
pub(crate) fn mix(a: u64, b: u64) -> u64 {
    Rng(Rng(a).bits() ^ b).bits()
}

impl Rng {
    pub fn new(seed: u64) -> Rng {
        Rng(seed)
    }

    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.bits() % limit
    }

    pub fn one_in(&mut self, odds: u64) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len() as u64) as usize]
    }

    /// Any value, each as likely as another.
    pub fn uniform_int(&mut self, width: u32) -> Int {
        let words: Vec<Int> = (0..width.div_ceil(64))
            .map(|_| Int::new(64, self.bits().into()))
            .collect();
        Int::concat(&words).zext_or_trunc(width)
    }

    pub fn int(&mut self, width: u32) -> Int {
        let nudge = Int::from_signed(width, self.below(3) as i128 - 1);
        let power = Int::one(width).shl(self.below(width.into()) as u32);
        match self.below(10) {
            0 => nudge,
            1 => Int::signed_min(width).add(&nudge),
            2 => power.add(&nudge),
            3 => power.neg().add(&nudge),
            4 | 5 => Int::new(width, self.below(u64::from(width) + 2).into()),
            6 => self
                .uniform_int(width)
                .ashr(self.below(width.into()) as u32),
            _ => self.uniform_int(width),
        }
    }

    pub fn float(&mut self, format: FloatFormat) -> Float {
        const EDGES: &[f64] = &[
            0.0,
            0.0,
            1.0,
            0.5,
            0.1,
            2.5,
            255.5,
            65504.0,
            1e-40,
            1e38,
            f64::INFINITY,
            f64::NAN,
        ];
        let width = *self.pick(&[8, 16, 32, 64]);
        let float = match self.below(4) {
            0 => Float::from_f64(format, *self.pick(EDGES)),
            1 => Float::from_int(format, &self.int(width), true),
            2 => Float::from_f64(format, self.below(1 << 40) as f64 / 1e9),
            // These two formats have bit patterns that no operation produces.
            _ if matches!(format, FloatFormat::X86Fp80 | FloatFormat::PpcFp128) => {
                self.float(FloatFormat::Fp128).convert(format)
            }
            _ => Float::from_bits(format, self.int(format.width()).low_u128()),
        };
        float.with_sign(self.one_in(2))
    }
}
