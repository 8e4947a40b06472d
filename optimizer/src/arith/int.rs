//! Two's-complement integers of any width.

use std::cmp::Ordering;
use std::fmt;

use num_bigint::BigUint;

/// An integer of a fixed width, neither signed nor unsigned. Arithmetic wraps, and both operands
/// must have one width. It displays as signed decimal, as LLVM prints it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Int {
    width: u32,
    bits: Bits,
}

/// The width alone picks the variant, and the bits past the width are zero.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Bits {
    /// Two halves, because a `u128` would align every value to 16 bytes.
    Inline(u64, u64),
    Heap(Box<BigUint>),
}

const INLINE_WIDTH: u32 = 128;

/// Making and reading.
impl Int {
    /// The low `width` bits of `value`.
    pub fn new(width: u32, value: u128) -> Int {
        let bits = if width <= INLINE_WIDTH {
            let value = value & u128::MAX.unbounded_shr(INLINE_WIDTH - width);
            Bits::Inline(value as u64, (value >> 64) as u64)
        } else {
            Bits::Heap(Box::new(value.into()))
        };
        Int { width, bits }
    }

    /// `value`, truncated or sign-extended.
    pub fn from_signed(width: u32, value: i128) -> Int {
        Int::new(128, value as u128).sext_or_trunc(width)
    }

    pub fn from_bool(value: bool) -> Int {
        Int::new(1, value.into())
    }

    pub fn zero(width: u32) -> Int {
        Int::new(width, 0)
    }

    pub fn one(width: u32) -> Int {
        Int::new(width, 1)
    }

    pub fn all_ones(width: u32) -> Int {
        if width <= INLINE_WIDTH {
            return Int::new(width, u128::MAX);
        }
        Int::from_big(width, (BigUint::from(1u8) << width) - 1u8)
    }

    pub fn signed_min(width: u32) -> Int {
        Int::one(width).shl(width - 1)
    }

    pub fn signed_max(width: u32) -> Int {
        Int::all_ones(width).lshr(1)
    }

    /// Reads decimal digits after an optional `-`, wrapping to `width`.
    pub fn parse_decimal(width: u32, text: &str) -> Option<Int> {
        match text.strip_prefix('-') {
            Some(digits) => Int::parse(width, digits, 10).map(|magnitude| magnitude.neg()),
            None => Int::parse(width, text, 10),
        }
    }

    /// Reads hexadecimal digits with no prefix, wrapping to `width`.
    pub fn parse_hex(width: u32, digits: &str) -> Option<Int> {
        Int::parse(width, digits, 16)
    }

    fn parse(width: u32, digits: &str, radix: u32) -> Option<Int> {
        if !digits.chars().all(|c| c.is_digit(radix)) {
            return None;
        }
        match u128::from_str_radix(digits, radix) {
            Ok(value) => Some(Int::new(width, value)),
            Err(_) => {
                BigUint::parse_bytes(digits.as_bytes(), radix).map(|big| Int::from_big(width, big))
            }
        }
    }

    fn from_big(width: u32, mut value: BigUint) -> Int {
        if value.bits() > width.into() {
            value &= (BigUint::from(1u8) << width) - 1u8;
        }
        if width <= INLINE_WIDTH {
            return Int::new(width, low_bits(&value));
        }
        Int {
            width,
            bits: Bits::Heap(Box::new(value)),
        }
    }

    fn to_big(&self) -> BigUint {
        match &self.bits {
            Bits::Inline(..) => self.low_u128().into(),
            Bits::Heap(big) => (**big).clone(),
        }
    }

    fn is_inline(&self) -> bool {
        self.width <= INLINE_WIDTH
    }

    pub fn width(&self) -> u32 {
        self.width
    }

    /// The low 128 bits, zero-extended.
    pub fn low_u128(&self) -> u128 {
        match &self.bits {
            Bits::Inline(low, high) => (*high as u128) << 64 | *low as u128,
            Bits::Heap(big) => low_bits(big),
        }
    }

    /// The low 64 bits, zero-extended.
    pub fn low_u64(&self) -> u64 {
        self.low_u128() as u64
    }

    /// The unsigned value, if it fits.
    pub fn to_u64(&self) -> Option<u64> {
        (self.active_bits() <= 64).then(|| self.low_u64())
    }

    /// The signed value, if it fits.
    pub fn to_i64(&self) -> Option<i64> {
        self.fits_signed(64)
            .then(|| self.sext_or_trunc(64).low_u64() as i64)
    }

    pub fn to_unsigned_string(&self) -> String {
        if self.is_inline() {
            self.low_u128().to_string()
        } else {
            self.to_big().to_string()
        }
    }
}

fn low_bits(big: &BigUint) -> u128 {
    let mut digits = big.iter_u64_digits().map(u128::from);
    digits.next().unwrap_or(0) | digits.next().unwrap_or(0) << 64
}

/// Questions.
impl Int {
    pub fn is_zero(&self) -> bool {
        self.active_bits() == 0
    }

    pub fn is_one(&self) -> bool {
        self.active_bits() == 1
    }

    pub fn is_all_ones(&self) -> bool {
        self.count_ones() == self.width
    }

    pub fn is_negative(&self) -> bool {
        self.active_bits() == self.width
    }

    pub fn is_signed_min(&self) -> bool {
        self.trailing_zeros() + 1 == self.width
    }

    pub fn bit(&self, index: u32) -> bool {
        match &self.bits {
            Bits::Inline(..) => self.low_u128().unbounded_shr(index) & 1 == 1,
            Bits::Heap(big) => big.bit(index.into()),
        }
    }

    /// How many bits the unsigned value needs.
    pub fn active_bits(&self) -> u32 {
        match &self.bits {
            Bits::Inline(..) => 128 - self.low_u128().leading_zeros(),
            Bits::Heap(big) => big.bits() as u32,
        }
    }

    /// Whether truncating to `width` keeps the signed value.
    pub fn fits_signed(&self, width: u32) -> bool {
        let magnitude = if self.is_negative() {
            self.not().active_bits()
        } else {
            self.active_bits()
        };
        magnitude < width
    }

    pub fn leading_zeros(&self) -> u32 {
        self.width - self.active_bits()
    }

    pub fn trailing_zeros(&self) -> u32 {
        match &self.bits {
            Bits::Inline(..) => self.low_u128().trailing_zeros().min(self.width),
            Bits::Heap(big) => big
                .trailing_zeros()
                .map_or(self.width, |count| count as u32),
        }
    }

    pub fn count_ones(&self) -> u32 {
        match &self.bits {
            Bits::Inline(..) => self.low_u128().count_ones(),
            Bits::Heap(big) => big.count_ones() as u32,
        }
    }

    pub fn cmp_unsigned(&self, other: &Int) -> Ordering {
        match (&self.bits, &other.bits) {
            (Bits::Heap(a), Bits::Heap(b)) => a.cmp(b),
            _ => self.low_u128().cmp(&other.low_u128()),
        }
    }

    pub fn cmp_signed(&self, other: &Int) -> Ordering {
        let by_sign = other.is_negative().cmp(&self.is_negative());
        by_sign.then_with(|| self.cmp_unsigned(other))
    }
}

/// Wrapping arithmetic. Division by zero panics; [`super::int_binary`] guards it.
impl Int {
    fn combine(
        &self,
        other: &Int,
        inline: fn(u128, u128) -> u128,
        heap: fn(&BigUint, &BigUint) -> BigUint,
    ) -> Int {
        assert_eq!(self.width, other.width, "bit widths must be the same");
        match (&self.bits, &other.bits) {
            (Bits::Heap(a), Bits::Heap(b)) => Int::from_big(self.width, heap(a, b)),
            _ => Int::new(self.width, inline(self.low_u128(), other.low_u128())),
        }
    }

    pub fn add(&self, other: &Int) -> Int {
        self.combine(other, u128::wrapping_add, |a, b| a + b)
    }

    pub fn sub(&self, other: &Int) -> Int {
        self.add(&other.neg())
    }

    pub fn mul(&self, other: &Int) -> Int {
        self.combine(other, u128::wrapping_mul, |a, b| a * b)
    }

    pub fn udiv(&self, other: &Int) -> Int {
        self.combine(other, u128::wrapping_div, |a, b| a / b)
    }

    pub fn urem(&self, other: &Int) -> Int {
        self.combine(other, u128::wrapping_rem, |a, b| a % b)
    }

    pub fn sdiv(&self, other: &Int) -> Int {
        let quotient = self.abs().udiv(&other.abs());
        if self.is_negative() == other.is_negative() {
            quotient
        } else {
            quotient.neg()
        }
    }

    pub fn srem(&self, other: &Int) -> Int {
        let remainder = self.abs().urem(&other.abs());
        if self.is_negative() {
            remainder.neg()
        } else {
            remainder
        }
    }

    pub fn and(&self, other: &Int) -> Int {
        self.combine(other, |a, b| a & b, |a, b| a & b)
    }

    pub fn or(&self, other: &Int) -> Int {
        self.combine(other, |a, b| a | b, |a, b| a | b)
    }

    pub fn xor(&self, other: &Int) -> Int {
        self.combine(other, |a, b| a ^ b, |a, b| a ^ b)
    }

    pub fn not(&self) -> Int {
        self.xor(&Int::all_ones(self.width))
    }

    pub fn neg(&self) -> Int {
        if self.is_inline() {
            return Int::new(self.width, self.low_u128().wrapping_neg());
        }
        self.not().add(&Int::one(self.width))
    }

    pub fn abs(&self) -> Int {
        if self.is_negative() {
            self.neg()
        } else {
            self.clone()
        }
    }

    /// Shifts left. In all three shifts, an amount past the width shifts every bit out.
    pub fn shl(&self, amount: u32) -> Int {
        match &self.bits {
            Bits::Inline(..) => Int::new(self.width, self.low_u128().unbounded_shl(amount)),
            Bits::Heap(big) => Int::from_big(self.width, &**big << amount.min(self.width)),
        }
    }

    pub fn lshr(&self, amount: u32) -> Int {
        self.extract(amount, self.width)
    }

    pub fn ashr(&self, amount: u32) -> Int {
        if self.is_negative() {
            self.not().lshr(amount).not()
        } else {
            self.lshr(amount)
        }
    }
}

/// Changing the width.
impl Int {
    pub fn zext_or_trunc(&self, width: u32) -> Int {
        self.extract(0, width)
    }

    pub fn sext_or_trunc(&self, width: u32) -> Int {
        if width > self.width && self.is_negative() {
            self.not().zext_or_trunc(width).not()
        } else {
            self.zext_or_trunc(width)
        }
    }

    /// The `width` bits from bit `offset` up. Bits past the end read as zero.
    pub fn extract(&self, offset: u32, width: u32) -> Int {
        match &self.bits {
            Bits::Inline(..) => Int::new(width, self.low_u128().unbounded_shr(offset)),
            Bits::Heap(big) => {
                // Copies only the digits needed, so that splitting a long vector stays linear.
                let digits = big.iter_u32_digits().skip(offset as usize / 32);
                let window = BigUint::new(digits.take(width as usize / 32 + 2).collect());
                Int::from_big(width, window >> (offset % 32))
            }
        }
    }

    /// Joins `parts`, the least significant first. There must be at least one.
    pub fn concat(parts: &[Int]) -> Int {
        if let [only] = parts {
            return only.clone();
        }
        assert!(!parts.is_empty(), "nothing to concatenate");
        let (low, high) = parts.split_at(parts.len() / 2);
        let (low, high) = (Int::concat(low), Int::concat(high));
        let width = low.width + high.width;
        high.zext_or_trunc(width)
            .shl(low.width)
            .or(&low.zext_or_trunc(width))
    }

    /// Cuts this into pieces of `width` bits, the least significant first.
    pub fn split(&self, width: u32) -> Vec<Int> {
        (0..self.width / width)
            .map(|index| self.extract(index * width, width))
            .collect()
    }
}

impl fmt::Display for Int {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sign = if self.is_negative() { "-" } else { "" };
        write!(f, "{sign}{}", self.abs().to_unsigned_string())
    }
}

impl fmt::Debug for Int {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "i{} {self}", self.width)
    }
}
