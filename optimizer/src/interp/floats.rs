//! Floating-point operations, with the freedom that NaNs and fast-math flags give an optimizer.

use super::evaluate::{Evaluator, Operation};
use super::value::lanewise;
use super::{Shape, Step, Val, give_up};
use crate::arith::{self, BinOp, CastOp, Flags, Float, FloatFormat, FloatPredicate, Int, Rounding};

/// Computes a result, and says whether it is the only one allowed.
type Arithmetic<'a> = &'a dyn Fn(&[Float]) -> (Float, bool);

impl Evaluator<'_> {
    pub fn float_binary(&self, op: BinOp, operation: Operation) -> Step<Val> {
        self.arithmetic(operation, &|x| (x[0].binary(op, x[1]), true))
    }

    pub fn float_convert(&self, operation: Operation) -> Step<Val> {
        self.arithmetic(operation, &|x| {
            (x[0].convert(format_of(operation.output)), true)
        })
    }

    pub fn float_compare(&self, predicate: FloatPredicate, operation: Operation) -> Step<Val> {
        let flags = operation.flags.without(Flags::NSZ);
        self.with_floats(Operation { flags, ..operation }, Val::unknown(1), &|x| {
            Val::bool(predicate.accepts(x[0].compare(x[1])))
        })
    }

    pub fn float_to_int(&self, signed: bool, saturating: bool, operation: Operation) -> Step<Val> {
        let width = operation.output.width();
        let unsure = if saturating {
            Val::unknown(width)
        } else {
            Val::Poison
        };
        self.with_floats(operation, unsure, &|x| match (
            x[0].to_int(width, signed),
            signed,
            x[0].is_negative(),
        ) {
            (Some(int), ..) => Val::Bits(int),
            _ if !saturating => Val::Poison,
            _ if x[0].is_nan() => Val::number(width, 0),
            (_, true, true) => Val::Bits(Int::signed_min(width)),
            (_, true, false) => Val::Bits(Int::signed_max(width)),
            (_, false, true) => Val::number(width, 0),
            (_, false, false) => Val::Bits(Int::all_ones(width)),
        })
    }

    pub fn int_to_float(&self, op: CastOp, operation: Operation) -> Step<Val> {
        let format = format_of(operation.output);
        let nneg = operation.flags.contains(Flags::NNEG);
        lanewise(operation.operands, &mut |lane| match &lane[0] {
            Val::Bits(int) if !(nneg && int.is_negative()) => {
                modelled(Float::from_int(format, int, op == CastOp::SiToFp)).map(Val::float)
            }
            Val::Partial(_) if !nneg => Ok(Val::unknown(format.width())),
            _ => Ok(Val::Poison),
        })
    }

    /// `fneg`, `fabs` and `copysign`, which keep a NaN's payload. `sign` maps the operands' signs,
    /// where they are known, to the result's.
    pub fn change_sign(
        &self,
        operation: Operation,
        sign: &dyn Fn(&[Option<bool>]) -> Option<bool>,
    ) -> Step<Val> {
        let (flags, shape) = (operation.flags, operation.output.scalar());
        modelled(Float::zero(format_of(shape)))?;
        let sign_bit = Int::signed_min(shape.width());
        lanewise(operation.operands, &mut |lane| {
            let masks = lane
                .iter()
                .map(|value| self.apply_fast_math(flags, shape, value.clone()).masks());
            let Some(masks) = masks.collect::<Option<Vec<_>>>() else {
                return Ok(Val::Poison);
            };
            let signs: Vec<_> = masks
                .iter()
                .map(|(bits, unknown)| (!unknown.is_negative()).then(|| bits.is_negative()))
                .collect();
            let (bits, unknown) = (
                masks[0].0.and(&sign_bit.not()),
                masks[0].1.and(&sign_bit.not()),
            );
            let result = match sign(&signs) {
                _ if matches!(lane[0], Val::AnyNan(_)) => lane[0].clone(),
                Some(false) => Val::partial(bits, unknown),
                Some(true) => Val::partial(bits.or(&sign_bit), unknown),
                None => Val::partial(bits, unknown.or(&sign_bit)),
            };
            Ok(self.apply_fast_math(flags, shape, result))
        })
    }

    /// The intrinsic of this name, if it is one on floats.
    pub fn float_intrinsic(&self, name: &str, operation: Operation) -> Option<Step<Val>> {
        let round =
            |rounding| self.arithmetic(operation, &|x| (x[0].round_to_integral(rounding), true));
        Some(match name {
            "fabs" => self.change_sign(operation, &|_| Some(false)),
            "copysign" => self.change_sign(operation, &|signs| signs[1]),
            "floor" => round(Rounding::TowardNegative),
            "ceil" => round(Rounding::TowardPositive),
            "trunc" => round(Rounding::TowardZero),
            "round" => round(Rounding::NearestTiesToAway),
            "roundeven" | "rint" | "nearbyint" => round(Rounding::NearestTiesToEven),
            "canonicalize" => self.arithmetic(operation, &|x| (x[0], true)),
            "fma" => self.arithmetic(operation, &|x| (x[0].mul_add(x[1], x[2]), true)),
            "fmuladd" => self.arithmetic(operation, &|x| {
                let fused = x[0].mul_add(x[1], x[2]);
                (
                    fused,
                    fused == x[0].binary(BinOp::FMul, x[1]).binary(BinOp::FAdd, x[2]),
                )
            }),
            // IEEE square roots are exact on every host, and a double has bits to spare for less.
            "sqrt" if operation.output.width() <= 64 => self.arithmetic(operation, &|x| {
                (Float::from_f64(x[0].format(), x[0].to_f64().sqrt()), true)
            }),
            "minnum" | "maxnum" | "minimum" | "maximum" | "minimumnum" | "maximumnum" => {
                self.arithmetic(operation, &|x| extremum(name, x[0], x[1]))
            }
            "fptosi.sat" | "fptoui.sat" => self.float_to_int(name == "fptosi.sat", true, operation),
            "is.fpclass" => {
                let classes = operation.operands[1].bits()?.low_u64();
                let operation = Operation {
                    operands: &operation.operands[..1],
                    ..operation
                };
                self.with_floats(
                    operation,
                    Val::unknown(1),
                    &|x| match classes & class_mask("nan") {
                        // The NaN may stand for any NaN, quiet or not.
                        1 | 2 if x[0].is_nan() && self.program.covers_all() => Val::unknown(1),
                        _ => Val::bool(class_of(x[0]) & classes != 0),
                    },
                )
            }
            _ => return None,
        })
    }

    fn arithmetic(&self, operation: Operation, compute: Arithmetic) -> Step<Val> {
        let format = format_of(operation.output);
        modelled(Float::zero(format))?;
        let flags = self.all_flags(operation.flags);
        let approximate =
            flags.intersects(Flags::REASSOC | Flags::ARCP | Flags::CONTRACT | Flags::AFN);
        let result = self.with_floats(operation, Val::unknown(format.width()), &|operands| {
            let (result, certain) = compute(operands);
            if !self.program.covers_all() {
                Val::float(result)
            } else if approximate || !certain || (self.flushes_subnormals && result.is_subnormal())
            {
                Val::unknown(format.width())
            } else if result.is_nan() {
                Val::AnyNan(format)
            } else {
                Val::float(result)
            }
        })?;
        Ok(self.apply_fast_math(flags, operation.output, result))
    }

    /// Applies `compute` to each lane of floats, or gives `unsure` where an operand is not known.
    fn with_floats(
        &self,
        operation: Operation,
        unsure: Val,
        compute: &dyn Fn(&[Float]) -> Val,
    ) -> Step<Val> {
        let (shape, format) = (operation.input.scalar(), format_of(operation.input));
        let flushes = self.flushes_subnormals && self.program.covers_all();
        lanewise(operation.operands, &mut |lane| {
            let mut floats = Vec::with_capacity(lane.len());
            for value in lane {
                match self.apply_fast_math(operation.flags, shape, value.clone()) {
                    Val::Poison => return Ok(Val::Poison),
                    Val::Bits(bits) => {
                        floats.push(modelled(Float::from_bits(format, bits.low_u128()))?)
                    }
                    Val::AnyNan(_) => floats.push(signaling_nan(format)),
                    _ => {}
                }
            }
            let known = floats.len() == lane.len()
                && !(flushes && floats.iter().any(|float| float.is_subnormal()));
            Ok(if known {
                compute(&floats)
            } else {
                unsure.clone()
            })
        })
    }

    fn all_flags(&self, flags: Flags) -> Flags {
        if self.program.covers_all() {
            flags | self.fast_math
        } else {
            flags
        }
    }

    /// What `nnan`, `ninf` and `nsz` make of an operand or a result.
    pub fn apply_fast_math(&self, flags: Flags, shape: &Shape, value: Val) -> Val {
        let flags = self.all_flags(flags);
        if !flags.intersects(Flags::NNAN | Flags::NINF | Flags::NSZ) {
            return value;
        }
        shape.map(&value, &mut |shape, scalar| match (shape, scalar) {
            (&Shape::Float(format), Val::Bits(bits)) => {
                let float = Float::from_bits(format, bits.low_u128());
                if arith::check_fast_math(flags, &[float]).is_err() {
                    Val::Poison
                } else if flags.contains(Flags::NSZ) && float.is_zero() && self.program.covers_all()
                {
                    Val::float(float).join(&Val::float(float.negated()))
                } else {
                    scalar.clone()
                }
            }
            (Shape::Float(_), Val::AnyNan(_)) if flags.contains(Flags::NNAN) => Val::Poison,
            (Shape::Float(_), Val::Partial(_)) if flags.intersects(Flags::NNAN | Flags::NINF) => {
                Val::Poison
            }
            _ => scalar.clone(),
        })
    }
}

fn format_of(shape: &Shape) -> FloatFormat {
    match shape.scalar() {
        Shape::Float(format) => *format,
        other => panic!("{other} is not a floating-point type"),
    }
}

/// Refuses the values on which LLVM and the hardware do not agree on one result.
fn modelled(float: Float) -> Step<Float> {
    let bits = float.bits();
    match float.format() {
        FloatFormat::PpcFp128 => give_up("computes with ppc_fp128"),
        FloatFormat::X86Fp80 if (bits >> 63 & 1 == 1) == (bits >> 64 & 0x7fff == 0) => {
            give_up("computes with a malformed x86_fp80")
        }
        _ => Ok(float),
    }
}

/// Stands in for any NaN, being the kind that leaves the most freedom.
fn signaling_nan(format: FloatFormat) -> Float {
    Float::from_bits(format, Float::infinity(format).bits() | 1)
}

/// `minnum`, `maximum` and their kin.
fn extremum(name: &str, a: Float, b: Float) -> (Float, bool) {
    let ignores_nan = name.ends_with("num");
    let order = a
        .compare(b)
        .map(|order| order.then(b.is_negative().cmp(&a.is_negative())));
    let result = match order {
        Some(order) if order.is_lt() == name.starts_with("min") => a,
        None if a.is_nan() != ignores_nan => a,
        _ => b,
    };
    // LLVM's releases disagree about `minnum` and `maxnum` of signaling NaNs and of the two zeros.
    let disputed = a.is_signaling() || b.is_signaling() || (a.is_zero() && b.is_zero() && a != b);
    (result, !(disputed && matches!(name, "minnum" | "maxnum")))
}

/// The bit for a float's class in the mask of `llvm.is.fpclass`.
pub(super) fn class_of(float: Float) -> u64 {
    if float.is_nan() {
        return if float.is_signaling() { 1 } else { 2 };
    }
    let from_zero = [
        float.is_zero(),
        float.is_subnormal(),
        !float.is_infinite(),
        true,
    ];
    let rank = from_zero.iter().position(|&holds| holds).unwrap_or(0);
    if float.is_negative() {
        0x20 >> rank
    } else {
        0x40 << rank
    }
}

/// The mask for a word of `nofpclass`.
pub(super) fn class_mask(word: &str) -> u64 {
    const CLASSES: [&str; 10] = [
        "snan", "qnan", "ninf", "nnorm", "nsub", "nzero", "pzero", "psub", "pnorm", "pinf",
    ];
    let named =
        |(_, class): &(usize, &&str)| word == "all" || **class == word || class[1..] == *word;
    word.parse().unwrap_or_else(|_| {
        CLASSES
            .iter()
            .enumerate()
            .filter(named)
            .map(|(bit, _)| 1 << bit)
            .sum()
    })
}
