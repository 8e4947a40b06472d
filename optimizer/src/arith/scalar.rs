//! One instruction on one lane of defined values: where flags give poison, and where division is
//! undefined behaviour. Operands of the wrong type are the caller's bug, and panic.

use super::{BinOp, CastOp, Flags, Float, FloatFormat, FloatPredicate, Int, IntPredicate};

/// A defined integer or floating-point value.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Scalar {
    Int(Int),
    Float(Float),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum ScalarType {
    Int(u32),
    Float(FloatFormat),
}

/// Why an operation has no value.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Fault {
    Poison,
    UndefinedBehaviour,
}

impl Scalar {
    /// Reads `bits` as a value of `ty`, which has the same width.
    pub fn from_bits(ty: ScalarType, bits: Int) -> Scalar {
        assert_eq!(ty.width(), bits.width(), "bit widths must be the same");
        match ty {
            ScalarType::Int(_) => Scalar::Int(bits),
            ScalarType::Float(format) => Scalar::Float(Float::from_bits(format, bits.low_u128())),
        }
    }

    pub fn to_bits(&self) -> Int {
        match self {
            Scalar::Int(int) => int.clone(),
            Scalar::Float(float) => Int::new(float.format().width(), float.bits()),
        }
    }
}

impl ScalarType {
    pub fn width(self) -> u32 {
        match self {
            ScalarType::Int(width) => width,
            ScalarType::Float(format) => format.width(),
        }
    }
}

pub fn binary(op: BinOp, flags: Flags, a: &Scalar, b: &Scalar) -> Result<Scalar, Fault> {
    match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) => int_binary(op, flags, a, b).map(Scalar::Int),
        (Scalar::Float(a), Scalar::Float(b)) => {
            let result = a.binary(op, *b);
            check_fast_math(flags, &[*a, *b, result])?;
            Ok(Scalar::Float(result))
        }
        _ => panic!("both operands of {} must have one type", op.name()),
    }
}

pub fn int_binary(op: BinOp, flags: Flags, a: &Int, b: &Int) -> Result<Int, Fault> {
    let overflows = matches!(op, BinOp::SDiv | BinOp::SRem) && a.is_signed_min() && b.is_all_ones();
    if op.is_division() && (b.is_zero() || overflows) {
        return Err(Fault::UndefinedBehaviour);
    }
    poison_if(op.is_shift() && b.to_u64().is_none_or(|amount| amount >= a.width().into()))?;
    let result = wrapping(op, a, b);
    if !flags.is_empty() {
        poison_if(breaks_flags(op, flags, a, b, &result))?;
    }
    Ok(result)
}

fn wrapping(op: BinOp, a: &Int, b: &Int) -> Int {
    match op {
        BinOp::Add => a.add(b),
        BinOp::Sub => a.sub(b),
        BinOp::Mul => a.mul(b),
        BinOp::UDiv => a.udiv(b),
        BinOp::SDiv => a.sdiv(b),
        BinOp::URem => a.urem(b),
        BinOp::SRem => a.srem(b),
        BinOp::Shl => a.shl(b.low_u64() as u32),
        BinOp::LShr => a.lshr(b.low_u64() as u32),
        BinOp::AShr => a.ashr(b.low_u64() as u32),
        BinOp::And => a.and(b),
        BinOp::Or => a.or(b),
        BinOp::Xor => a.xor(b),
        _ => panic!("{} is not an integer operation", op.name()),
    }
}

fn breaks_flags(op: BinOp, flags: Flags, a: &Int, b: &Int, result: &Int) -> bool {
    let (nuw, nsw) = (flags.contains(Flags::NUW), flags.contains(Flags::NSW));
    let exact = flags.contains(Flags::EXACT);
    let amount = b.low_u64() as u32;
    match op {
        BinOp::Add | BinOp::Sub | BinOp::Mul => {
            let wide = if op == BinOp::Mul {
                2 * a.width()
            } else {
                a.width() + 1
            };
            let wraps = |extend: fn(&Int, u32) -> Int| {
                wrapping(op, &extend(a, wide), &extend(b, wide)) != extend(result, wide)
            };
            (nuw && wraps(Int::zext_or_trunc)) || (nsw && wraps(Int::sext_or_trunc))
        }
        BinOp::Shl => (nuw && result.lshr(amount) != *a) || (nsw && result.ashr(amount) != *a),
        BinOp::LShr | BinOp::AShr => exact && a.trailing_zeros() < amount,
        BinOp::UDiv | BinOp::SDiv => exact && result.mul(b) != *a,
        BinOp::Or => flags.contains(Flags::DISJOINT) && !a.and(b).is_zero(),
        _ => false,
    }
}

pub fn fneg(flags: Flags, a: Float) -> Result<Float, Fault> {
    check_fast_math(flags, &[a])?;
    Ok(a.negated())
}

pub fn icmp(predicate: IntPredicate, flags: Flags, a: &Int, b: &Int) -> Result<bool, Fault> {
    poison_if(flags.contains(Flags::SAMESIGN) && a.is_negative() != b.is_negative())?;
    let order = if predicate.is_signed() {
        a.cmp_signed(b)
    } else {
        a.cmp_unsigned(b)
    };
    Ok(predicate.accepts(order))
}

pub fn fcmp(predicate: FloatPredicate, flags: Flags, a: Float, b: Float) -> Result<bool, Fault> {
    check_fast_math(flags, &[a, b])?;
    Ok(predicate.accepts(a.compare(b)))
}

/// Any cast between numbers. The caller handles those that involve pointers.
pub fn cast(op: CastOp, flags: Flags, value: &Scalar, to: ScalarType) -> Result<Scalar, Fault> {
    use CastOp::*;
    if let Scalar::Int(int) = value {
        poison_if(flags.contains(Flags::NNEG) && int.is_negative())?;
    }
    Ok(match (op, value, to) {
        (BitCast, _, _) => Scalar::from_bits(to, value.to_bits()),
        (Trunc, Scalar::Int(int), ScalarType::Int(width)) => {
            poison_if(flags.contains(Flags::NUW) && int.active_bits() > width)?;
            poison_if(flags.contains(Flags::NSW) && !int.fits_signed(width))?;
            Scalar::Int(int.zext_or_trunc(width))
        }
        (ZExt, Scalar::Int(int), ScalarType::Int(width)) => Scalar::Int(int.zext_or_trunc(width)),
        (SExt, Scalar::Int(int), ScalarType::Int(width)) => Scalar::Int(int.sext_or_trunc(width)),
        (UiToFp | SiToFp, Scalar::Int(int), ScalarType::Float(format)) => {
            Scalar::Float(Float::from_int(format, int, op == SiToFp))
        }
        (FpToUi | FpToSi, Scalar::Float(float), ScalarType::Int(width)) => {
            Scalar::Int(float.to_int(width, op == FpToSi).ok_or(Fault::Poison)?)
        }
        (FpTrunc | FpExt, Scalar::Float(float), ScalarType::Float(format)) => {
            let result = float.convert(format);
            check_fast_math(flags, &[*float, result])?;
            Scalar::Float(result)
        }
        _ => panic!("invalid cast: {} of {value:?} to {to:?}", op.name()),
    })
}

/// Poison if `nnan` or `ninf` rules out one of an operation's operands and result.
pub fn check_fast_math(flags: Flags, values: &[Float]) -> Result<(), Fault> {
    poison_if(flags.contains(Flags::NNAN) && values.iter().any(|value| value.is_nan()))?;
    poison_if(flags.contains(Flags::NINF) && values.iter().any(|value| value.is_infinite()))
}

fn poison_if(condition: bool) -> Result<(), Fault> {
    if condition {
        Err(Fault::Poison)
    } else {
        Ok(())
    }
}
