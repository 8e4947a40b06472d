//! Integer and floating-point literals.

use super::Parser;
use super::error::{Parsed, error_at};
use super::lexer::Token;
use crate::arith::{Float, FloatFormat, Int};

impl Parser<'_> {
    /// A count, index or size that is part of the syntax.
    pub(super) fn unsigned<T: TryFrom<u64>>(&mut self) -> Parsed<T> {
        let number = match self.token.text.strip_prefix("u0x") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => self.token.text.parse(),
        };
        let Some(number) = number.ok().and_then(|number| T::try_from(number).ok()) else {
            return self.expected(&format!("an unsigned {}-bit integer", size_of::<T>() * 8));
        };
        self.advance();
        Ok(number)
    }

    /// The number after `align`.
    pub(super) fn alignment(&mut self) -> Parsed<u64> {
        let at = self.token.start;
        match self.unsigned::<u64>()? {
            align if align.is_power_of_two() && align <= 1 << 32 => Ok(align),
            _ => error_at(at, "alignment is not a power of two up to 2^32"),
        }
    }
}

pub(super) fn int_literal(token: Token, width: u32) -> Parsed<Int> {
    let text = token.text;
    let int = match text.split_at_checked(3) {
        _ if width == 1 && matches!(text, "true" | "false") => Some(Int::from_bool(text == "true")),
        Some(("u0x", digits)) => Int::parse_hex(width, digits),
        // LLVM takes the highest set bit for the sign.
        Some(("s0x", digits)) => Int::parse_hex(width, digits).map(|int| {
            int.zext_or_trunc(int.active_bits().max(1))
                .sext_or_trunc(width)
        }),
        _ => Int::parse_decimal(width, text),
    };
    int.map_or_else(
        || error_at(token.start, format!("expected a value of type 'i{width}'")),
        Ok,
    )
}

pub(super) fn float_literal(token: Token, format: FloatFormat) -> Parsed<Float> {
    let float = match token.text.strip_prefix("0x") {
        Some(digits) => hexadecimal(digits, format),
        None if token.text.contains('.') => token
            .text
            .parse()
            .ok()
            .and_then(|value: f64| from_double(value.to_bits(), format)),
        None => None,
    };
    float.map_or_else(
        || {
            error_at(
                token.start,
                format!(
                    "floating point constant invalid for type '{}'",
                    format.name()
                ),
            )
        },
        Ok,
    )
}

fn hexadecimal(text: &str, format: FloatFormat) -> Option<Float> {
    let read = |digits| u128::from_str_radix(digits, 16).ok();
    let bits = match (text.split_at_checked(1)?, format) {
        (("H", digits), FloatFormat::Half)
        | (("R", digits), FloatFormat::BFloat)
        | (("K", digits), FloatFormat::X86Fp80) => read(digits)?,
        // The low half is written first.
        (("L", digits), FloatFormat::Fp128) | (("M", digits), FloatFormat::PpcFp128) => {
            match digits.split_at_checked(16) {
                Some((low, "")) => read(low)?,
                Some((low, high)) => read(low)? | read(high)? << 64,
                None => read(digits)? << 64,
            }
        }
        _ => return from_double(u64::from_str_radix(text, 16).ok()?, format),
    };
    (bits.checked_shr(format.width()).unwrap_or(0) == 0).then(|| Float::from_bits(format, bits))
}

/// The narrow formats may be written as a double, which must convert exactly.
fn from_double(bits: u64, format: FloatFormat) -> Option<Float> {
    let double = Float::from_bits(FloatFormat::Double, bits.into());
    if format.width() > 64 {
        return None;
    }
    if double.is_nan() {
        // By hand, because a conversion would quiet a signaling NaN.
        let (dropped, payload) = (53 - format.precision(), bits & ((1 << 52) - 1));
        let narrow = Float::from_bits(
            format,
            Float::infinity(format).bits() | u128::from(payload >> dropped),
        );
        return (payload.trailing_zeros() >= dropped)
            .then(|| narrow.with_sign(double.is_negative()));
    }
    Some(double.convert(format)).filter(|narrow| narrow.convert(FloatFormat::Double) == double)
}
