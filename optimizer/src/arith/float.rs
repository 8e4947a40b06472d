//! Floating-point values in each of LLVM's formats, computed in software.

use std::cmp::Ordering;
use std::fmt;

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float as _, FloatConvert};

use super::{BinOp, Int};

pub use rustc_apfloat::Round as Rounding;

/// A floating-point value. Equality and hashing go by its bits, so a NaN equals itself and the
/// two zeros differ; [`Float::compare`] is the numeric order.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Float {
    format: FloatFormat,
    /// Two halves, because a `u128` would align every value to 16 bytes.
    bits: [u64; 2],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum FloatFormat {
    Half,
    BFloat,
    Single,
    Double,
    X86Fp80,
    Fp128,
    /// The sum of two doubles, the larger in the low 64 bits.
    PpcFp128,
}

impl FloatFormat {
    pub const ALL: &[FloatFormat] = {
        use FloatFormat::*;
        &[Half, BFloat, Single, Double, X86Fp80, Fp128, PpcFp128]
    };

    /// The type's name, width and precision.
    fn facts(self) -> (&'static str, u32, u32) {
        match self {
            FloatFormat::Half => ("half", 16, 11),
            FloatFormat::BFloat => ("bfloat", 16, 8),
            FloatFormat::Single => ("float", 32, 24),
            FloatFormat::Double => ("double", 64, 53),
            FloatFormat::X86Fp80 => ("x86_fp80", 80, 64),
            FloatFormat::Fp128 => ("fp128", 128, 113),
            FloatFormat::PpcFp128 => ("ppc_fp128", 128, 106),
        }
    }

    pub fn name(self) -> &'static str {
        self.facts().0
    }

    pub fn from_name(name: &str) -> Option<FloatFormat> {
        FloatFormat::ALL
            .iter()
            .copied()
            .find(|format| format.name() == name)
    }

    pub fn width(self) -> u32 {
        self.facts().1
    }

    /// The bits of the significand, counting the leading one.
    pub fn precision(self) -> u32 {
        self.facts().2
    }
}

/// Evaluates `$body` with `$F` naming the software type of `$format`. A pair of doubles is no
/// IEEE format, so `$ppc` says what to do with one.
macro_rules! with_format {
    ($format:expr, $F:ident => $body:expr, ppc => $ppc:expr) => {
        match $format {
            FloatFormat::Half => {
                type $F = Half;
                $body
            }
            FloatFormat::BFloat => {
                type $F = BFloat;
                $body
            }
            FloatFormat::Single => {
                type $F = Single;
                $body
            }
            FloatFormat::Double => {
                type $F = Double;
                $body
            }
            FloatFormat::X86Fp80 => {
                type $F = X87DoubleExtended;
                $body
            }
            FloatFormat::Fp128 => {
                type $F = Quad;
                $body
            }
            FloatFormat::PpcFp128 => $ppc,
        }
    };
}

/// Making and reading.
impl Float {
    pub fn from_bits(format: FloatFormat, bits: u128) -> Float {
        let bits = bits & u128::MAX >> (128 - format.width());
        Float {
            format,
            bits: [bits as u64, (bits >> 64) as u64],
        }
    }

    pub fn zero(format: FloatFormat) -> Float {
        Float::from_bits(format, 0)
    }

    pub fn infinity(format: FloatFormat) -> Float {
        Float::from_f64(format, f64::INFINITY)
    }

    /// The positive quiet NaN with no payload.
    pub fn nan(format: FloatFormat) -> Float {
        Float::from_quad(format, Quad::NAN)
    }

    /// The value nearest to `value`.
    pub fn from_f64(format: FloatFormat, value: f64) -> Float {
        Float::from_bits(FloatFormat::Double, value.to_bits().into()).convert(format)
    }

    pub fn to_f64(self) -> f64 {
        f64::from_bits(self.convert(FloatFormat::Double).bits[0])
    }

    pub fn format(self) -> FloatFormat {
        self.format
    }

    pub fn bits(self) -> u128 {
        (self.bits[1] as u128) << 64 | self.bits[0] as u128
    }

    pub fn is_nan(self) -> bool {
        with_format!(self.format, F => F::from_bits(self.bits()).is_nan(), ppc => self.high_double().is_nan())
    }

    pub fn is_signaling(self) -> bool {
        with_format!(self.format, F => F::from_bits(self.bits()).is_signaling(), ppc => self.high_double().is_signaling())
    }

    pub fn is_infinite(self) -> bool {
        with_format!(self.format, F => F::from_bits(self.bits()).is_infinite(), ppc => self.high_double().is_infinite())
    }

    pub fn is_zero(self) -> bool {
        with_format!(self.format, F => F::from_bits(self.bits()).is_zero(), ppc => self.high_double().is_zero())
    }

    pub fn is_subnormal(self) -> bool {
        with_format!(self.format, F => F::from_bits(self.bits()).is_denormal(), ppc => self.high_double().is_subnormal())
    }

    /// Whether the sign bit is set.
    pub fn is_negative(self) -> bool {
        with_format!(self.format, F => F::from_bits(self.bits()).is_negative(), ppc => self.high_double().is_negative())
    }

    /// The numeric order, or `None` if either is a NaN.
    pub fn compare(self, other: Float) -> Option<Ordering> {
        with_format!(self.format, F => F::from_bits(self.bits()).partial_cmp(&F::from_bits(other.bits())),
            ppc => self.widened().compare(other.widened()))
    }
}

/// Arithmetic, rounding to nearest with ties to even.
impl Float {
    /// Flips the sign and nothing else.
    pub fn negated(self) -> Float {
        let sign = match self.format {
            FloatFormat::PpcFp128 => 1 << 127 | 1 << 63,
            format => 1 << (format.width() - 1),
        };
        Float::from_bits(self.format, self.bits() ^ sign)
    }

    pub fn with_sign(self, negative: bool) -> Float {
        if self.is_negative() == negative {
            self
        } else {
            self.negated()
        }
    }

    /// Applies one of the floating-point opcodes.
    pub fn binary(self, op: BinOp, other: Float) -> Float {
        assert_eq!(self.format, other.format, "float formats must be the same");
        let bits = with_format!(self.format, F => {
            let (a, b) = (F::from_bits(self.bits()), F::from_bits(other.bits()));
            let result = match op {
                BinOp::FAdd => a + b,
                BinOp::FSub => a - b,
                BinOp::FMul => a * b,
                BinOp::FDiv => a / b,
                BinOp::FRem => a % b,
                _ => panic!("{} is not a floating-point operation", op.name()),
            };
            result.value.to_bits()
        }, ppc => self.widened().binary(op, other.widened()).convert(self.format).bits());
        Float::from_bits(self.format, bits)
    }

    /// `self * factor + addend`, rounded once.
    pub fn mul_add(self, factor: Float, addend: Float) -> Float {
        let bits = with_format!(self.format, F => {
            let [a, b, c] = [self.bits(), factor.bits(), addend.bits()];
            F::from_bits(a).mul_add(F::from_bits(b), F::from_bits(c)).value.to_bits()
        }, ppc => self.widened().mul_add(factor.widened(), addend.widened()).convert(self.format).bits());
        Float::from_bits(self.format, bits)
    }

    pub fn round_to_integral(self, rounding: Rounding) -> Float {
        Float::from_quad(
            self.format,
            self.to_quad().round_to_integral(rounding).value,
        )
    }
}

/// Conversions. They go through `fp128`, which holds every value of the other formats, except for
/// a `ppc_fp128` whose two doubles are more than 113 bits apart.
impl Float {
    /// The nearest value in `format`. A change of format quiets a signaling NaN.
    pub fn convert(self, format: FloatFormat) -> Float {
        if format == self.format {
            self
        } else {
            Float::from_quad(format, self.to_quad())
        }
    }

    /// The value nearest to `int`.
    pub fn from_int(format: FloatFormat, int: &Int, signed: bool) -> Float {
        let negative = signed && int.is_negative();
        let magnitude = if negative { int.neg() } else { int.clone() };
        // Keeping a sticky bit for those dropped makes the one rounding below correct.
        let dropped = magnitude.active_bits().saturating_sub(128);
        let sticky = magnitude.trailing_zeros() < dropped;
        let top = magnitude.extract(dropped, 128).low_u128() | u128::from(sticky);
        let bits = with_format!(format, F => F::from_u128(top).value.scalbn(dropped as i32).to_bits(),
            ppc => Float::from_int(FloatFormat::Fp128, &magnitude, false).convert(format).bits());
        Float::from_bits(format, bits).with_sign(negative)
    }

    /// The value rounded toward zero, or `None` if it does not fit.
    pub fn to_int(self, width: u32, signed: bool) -> Option<Int> {
        let quad = self.to_quad();
        if !quad.is_finite() {
            return None;
        }
        let exponent = quad.ilogb();
        if exponent < 0 {
            return Some(Int::zero(width));
        }
        if exponent as u32 >= width || (quad.is_negative() && !signed) {
            return None;
        }
        let scale = (exponent - 127).max(0);
        let top = quad.abs().scalbn(-scale).to_u128(128).value;
        let magnitude = Int::new(width, top).shl(scale as u32);
        let int = if quad.is_negative() {
            magnitude.neg()
        } else {
            magnitude
        };
        (!signed || int.is_negative() == quad.is_negative()).then_some(int)
    }

    fn high_double(self) -> Float {
        Float::from_bits(FloatFormat::Double, self.bits())
    }

    fn widened(self) -> Float {
        self.convert(FloatFormat::Fp128)
    }

    fn to_quad(self) -> Quad {
        with_format!(self.format, F => F::from_bits(self.bits()).convert(&mut false).value, ppc => {
            let [high, low] = self.bits.map(|half| Float::from_bits(FloatFormat::Double, half.into()).to_quad());
            if high.is_finite_non_zero() && low.is_finite() { (high + low).value } else { high }
        })
    }

    fn from_quad(format: FloatFormat, quad: Quad) -> Float {
        let bits = with_format!(format, F => FloatConvert::<F>::convert(quad, &mut false).value.to_bits(), ppc => {
            let high = Float::from_quad(FloatFormat::Double, quad);
            let rest = if high.to_quad().is_finite_non_zero() { (quad - high.to_quad()).value } else { Quad::ZERO };
            Float::from_quad(FloatFormat::Double, rest).bits() << 64 | high.bits()
        });
        Float::from_bits(format, bits)
    }
}

/// For people: the IR's own spelling is the printer's business.
impl fmt::Display for Float {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_nan() {
            return write!(f, "NaN({:#x})", self.bits());
        }
        with_format!(self.format, F => write!(f, "{}", F::from_bits(self.bits())), ppc => self.widened().fmt(f))
    }
}

impl fmt::Debug for Float {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {self}", self.format.name())
    }
}
