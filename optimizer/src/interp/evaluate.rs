//! Operations whose result depends on their operands alone, as instructions or as constants.

use super::value::lanewise;
use super::{Memory, Program, Rng, Shape, Step, Stop, Val, give_up};
use crate::arith::{self, BinOp, CastOp, Fault, Flags, Int, IntPredicate, Scalar, ScalarType};
use crate::ir::Op;

pub(super) struct Evaluator<'p> {
    pub program: &'p Program<'p>,
    pub memory: Memory<'p>,
    /// Makes the choices of [`Choices::One`](super::Choices::One).
    rng: Rng,
    /// What the running function's attributes add to every floating-point operation.
    pub fast_math: Flags,
    pub flushes_subnormals: bool,
    /// The zones that a pointer based on another object has wandered into.
    pub trespassed: Vec<u64>,
}

/// An operation with its operands' values.
#[derive(Clone, Copy)]
pub(super) struct Operation<'a> {
    pub flags: Flags,
    /// The shapes of the first operand and of the result.
    pub input: &'a Shape,
    pub output: &'a Shape,
    pub operands: &'a [Val],
}

impl<'p> Evaluator<'p> {
    pub fn new(program: &'p Program<'p>, seed: u64) -> Self {
        Evaluator {
            program,
            memory: Memory::new(program, true),
            rng: Rng::new(seed),
            fast_math: Flags::NONE,
            flushes_subnormals: false,
            trespassed: Vec::new(),
        }
    }

    /// Any value of this width but poison.
    pub fn arbitrary(&mut self, width: u32) -> Val {
        if self.program.covers_all() {
            Val::unknown(width)
        } else {
            Val::Bits(self.rng.uniform_int(width))
        }
    }

    /// Chooses the unknown bits, if this run makes choices.
    pub fn settle(&mut self, shape: &Shape, value: Val) -> Val {
        if self.program.covers_all() || value.is_defined() {
            return value;
        }
        shape.map(&value, &mut |_, scalar| match scalar {
            Val::Partial(masks) => Val::Bits(
                self.rng
                    .uniform_int(masks.0.width())
                    .and(&masks.1)
                    .or(&masks.0),
            ),
            _ => scalar.clone(),
        })
    }

    pub fn evaluate(&mut self, op: &Op, operation: Operation) -> Step<Val> {
        let Operation {
            flags,
            input,
            output,
            operands,
        } = operation;
        let each_lane = |lane: &mut dyn FnMut(&[Val]) -> Step<Val>| lanewise(operands, lane);
        match op {
            Op::Binary(op) if op.is_float() => self.float_binary(*op, operation),
            Op::Binary(op) => each_lane(&mut |lane| int_binary(*op, flags, &lane[0], &lane[1])),
            Op::FNeg => self.change_sign(operation, &|negative| Some(!negative[0]?)),
            Op::ICmp(predicate) => {
                each_lane(&mut |lane| Ok(icmp(*predicate, flags, &lane[0], &lane[1])))
            }
            Op::FCmp(predicate) => self.float_compare(*predicate, operation),
            Op::Cast(CastOp::BitCast) if input == output => Ok(operands[0].clone()),
            Op::Cast(CastOp::BitCast) => {
                let codec = self.program.linker.codec;
                Ok(codec.decode(output, &codec.encode(input, &operands[0])))
            }
            Op::Cast(op) => self.cast(*op, operation),
            Op::Select => {
                let chosen = match input {
                    Shape::Vector(..) => each_lane(&mut |lane| Ok(select(output.scalar(), lane)))?,
                    _ => select(output, operands),
                };
                Ok(self.apply_fast_math(flags, output, chosen))
            }
            Op::Freeze => Ok(output.map(&operands[0], &mut |shape, scalar| match scalar {
                Val::Poison => self.arbitrary(shape.width()),
                _ => scalar.clone(),
            })),
            Op::ExtractElement => {
                let lanes = operands[0].parts();
                Ok(lane_index(&operands[1], lanes.len())
                    .map_or(Val::Poison, |index| lanes[index].clone()))
            }
            Op::InsertElement => Ok(match lane_index(&operands[2], operands[0].parts().len()) {
                Some(index) => insert(&operands[0], &[index as u32], &operands[1]),
                None => poison(output),
            }),
            Op::ShuffleVector => {
                let lanes = [operands[0].parts(), operands[1].parts()].concat();
                lanewise(&operands[2..], &mut |mask| {
                    Ok(match lane_index(&mask[0], lanes.len()) {
                        Some(index) => lanes[index].clone(),
                        // An `undef` in the mask gave `undef` until LLVM 17, and poison since.
                        None if mask[0].bits().is_some() => self.arbitrary(output.width()),
                        None => Val::Poison,
                    })
                })
            }
            Op::ExtractValue(path) => Ok(path
                .iter()
                .fold(&operands[0], |value, &index| &value.parts()[index as usize])
                .clone()),
            Op::InsertValue(path) => Ok(insert(&operands[0], path, &operands[1])),
            Op::GetElementPtr { source, .. } => {
                each_lane(&mut |lane| self.gep(*source, flags, lane))
            }
            _ => give_up(format!("uses `{}`", op.name())),
        }
    }

    fn cast(&mut self, op: CastOp, operation: Operation) -> Step<Val> {
        let (flags, width) = (operation.flags, operation.output.width());
        match op {
            CastOp::FpToUi | CastOp::FpToSi => {
                return self.float_to_int(op == CastOp::FpToSi, false, operation);
            }
            CastOp::UiToFp | CastOp::SiToFp => return self.int_to_float(op, operation),
            CastOp::FpTrunc | CastOp::FpExt => return self.float_convert(operation),
            _ => {}
        }
        lanewise(operation.operands, &mut |lane| {
            let Some((bits, unknown)) = lane[0].masks() else {
                return Ok(Val::Poison);
            };
            if op == CastOp::AddrSpaceCast && width != bits.width() {
                // Only the addresses of objects are sure to mean the same in both spaces.
                let fits = bits.active_bits() <= self.program.linker.space.pointer_bits;
                if !fits || !self.trespassed.is_empty() {
                    return give_up("casts a stray pointer to an address space of another width");
                }
            }
            let resize = if op == CastOp::SExt {
                Int::sext_or_trunc
            } else {
                Int::zext_or_trunc
            };
            let keeps_promises = flags.is_empty()
                || (unknown.is_zero()
                    && arith::cast(
                        op,
                        flags,
                        &Scalar::Int(bits.clone()),
                        ScalarType::Int(width),
                    )
                    .is_ok());
            Ok(if keeps_promises {
                Val::partial(resize(&bits, width), resize(&unknown, width))
            } else {
                Val::Poison
            })
        })
    }
}

pub(super) fn poison(shape: &Shape) -> Val {
    shape.build(&mut |_| Val::Poison)
}

pub(super) fn int_binary(op: BinOp, flags: Flags, a: &Val, b: &Val) -> Step<Val> {
    if let (Val::Bits(a), Val::Bits(b)) = (a, b) {
        return match arith::int_binary(op, flags, a, b) {
            Ok(result) => Ok(Val::Bits(result)),
            Err(Fault::Poison) => Ok(Val::Poison),
            Err(Fault::UndefinedBehaviour) => Err(Stop::Undefined(
                "divides by zero, or overflows in a division",
            )),
        };
    }
    let signed = matches!(op, BinOp::SDiv | BinOp::SRem);
    if op.is_division()
        && b.bits()
            .is_none_or(|divisor| divisor.is_zero() || (signed && divisor.is_all_ones()))
    {
        return Err(Stop::Undefined(
            "divides with an operand that is poison or undefined",
        ));
    }
    let (Some((a, a_unknown)), Some((b, b_unknown)), true) =
        (a.masks(), b.masks(), flags.is_empty())
    else {
        return Ok(Val::Poison);
    };
    let either = a_unknown.or(&b_unknown);
    Ok(match op {
        BinOp::And => Val::partial(
            a.and(&b),
            either.and(&a.or(&a_unknown)).and(&b.or(&b_unknown)),
        ),
        BinOp::Or => Val::partial(a.or(&b), either.and(&a.or(&b).not())),
        BinOp::Xor => Val::partial(a.xor(&b), either),
        _ if op.is_shift() => {
            let shift = |bits| arith::int_binary(op, flags, bits, &b);
            match (shift(&a), shift(&a_unknown)) {
                (Ok(bits), Ok(unknown)) if b_unknown.is_zero() => Val::partial(bits, unknown),
                _ => Val::Poison,
            }
        }
        _ => Val::unknown(a.width()),
    })
}

pub(super) fn icmp(predicate: IntPredicate, flags: Flags, a: &Val, b: &Val) -> Val {
    match (a, b) {
        (Val::Bits(a), Val::Bits(b)) => {
            arith::icmp(predicate, flags, a, b).map_or(Val::Poison, Val::bool)
        }
        (Val::Poison, _) | (_, Val::Poison) => Val::Poison,
        _ if flags.is_empty() => Val::unknown(1),
        _ => Val::Poison,
    }
}

/// Takes `[condition, if_true, if_false]`, where the condition is a scalar.
pub(super) fn select(shape: &Shape, operands: &[Val]) -> Val {
    match &operands[0] {
        Val::Bits(condition) => operands[if condition.is_one() { 1 } else { 2 }].clone(),
        Val::Poison => poison(shape),
        _ => operands[1].join(&operands[2]),
    }
}

fn lane_index(index: &Val, lanes: usize) -> Option<usize> {
    index
        .bits()?
        .to_u64()
        .filter(|&index| index < lanes as u64)
        .map(|index| index as usize)
}

fn insert(whole: &Val, path: &[u32], part: &Val) -> Val {
    let Some((&index, rest)) = path.split_first() else {
        return part.clone();
    };
    let mut parts = whole.parts().to_vec();
    parts[index as usize] = insert(&parts[index as usize], rest, part);
    Val::Parts(parts.into())
}
