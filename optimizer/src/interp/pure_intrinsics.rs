//! The intrinsics that only compute. The arithmetic of those on floats is in [`super::floats`].

use super::calls::Site;
use super::evaluate::{Evaluator, Operation};
use super::value::lanewise;
use super::{Shape, Step, Val, give_up};
use crate::arith::{self, BinOp, Flags, Int};
use crate::ir::Op;

impl Evaluator<'_> {
    /// Takes a name for which [`has_expected_types`] holds.
    pub fn pure_intrinsic(&mut self, name: &str, operation: Operation) -> Step<Val> {
        let Operation {
            operands, output, ..
        } = operation;
        if let Some(combiner) = name.strip_prefix("vector.reduce.") {
            return self.reduce(combiner, operation);
        }
        if matches!(name, "vector.reverse" | "experimental.vector.reverse") {
            return Ok(Val::Parts(
                operands[0].parts().iter().rev().cloned().collect(),
            ));
        }
        if let Shape::Float(_) = operation.input.scalar() {
            return self
                .float_intrinsic(name, operation)
                .unwrap_or_else(|| give_up(format!("calls @llvm.{name}")));
        }
        if let Some(checked) = name.strip_suffix(".with.overflow") {
            let (op, flag) = checked_op(checked).expect("the name was recognised");
            let wrapped = self.evaluate(&Op::Binary(op), operation)?;
            let overflowed = on_known_lanes(operands, Val::unknown(1), &|x| {
                Some(Int::from_bool(
                    arith::int_binary(op, flag, x[0], x[1]).is_err(),
                ))
            })?;
            return Ok(Val::Parts([wrapped, overflowed].into()));
        }
        let flagged =
            matches!(name, "abs" | "ctlz" | "cttz") && operands[1].bits().is_some_and(Int::is_one);
        let unsure = if flagged || name.ends_with("shl.sat") {
            Val::Poison
        } else {
            Val::unknown(output.width())
        };
        on_known_lanes(operands, unsure, &|x| {
            integer_intrinsic(name, x, output.width())
        })
    }

    fn reduce(&mut self, combiner: &str, operation: Operation) -> Step<Val> {
        let mut lanes = operation.operands.iter().flat_map(Val::parts).cloned();
        let first = lanes.next().expect("a vector has lanes");
        lanes.try_fold(first, |total, lane| {
            let pair = Operation {
                input: operation.output,
                operands: &[total, lane],
                ..operation
            };
            match (BinOp::from_name(combiner), combiner) {
                (Some(op), _) => self.evaluate(&Op::Binary(op), pair),
                (_, "fmin" | "fmax") => {
                    self.pure_intrinsic(&format!("{}num", &combiner[1..]), pair)
                }
                _ => self.pure_intrinsic(combiner.trim_start_matches('f'), pair),
            }
        })
    }
}

/// Whether this is a pure intrinsic that is modelled, declared with the types that it needs.
pub(super) fn has_expected_types(name: &str, site: &Site) -> bool {
    let (result, Some(&first)) = (site.result, site.shapes.first()) else {
        return false;
    };
    let (count, same) = (
        site.shapes.len(),
        site.shapes.iter().all(|&shape| shape == first),
    );
    let is_int = |shape: &Shape| matches!(shape.scalar(), Shape::Int(_));
    let is_float = |shape: &Shape| matches!(shape.scalar(), Shape::Float(_));
    let uniform = |wanted| count == wanted && same && result == first;
    let to_int = is_int(result) && result.lanes() == first.lanes();
    if let Some(combiner) = name.strip_prefix("vector.reduce.") {
        let known = match combiner {
            "add" | "mul" | "and" | "or" | "xor" | "smin" | "smax" | "umin" | "umax" => {
                is_int(result)
            }
            "fadd" | "fmul" | "fmin" | "fmax" | "fminimum" | "fmaximum" => is_float(result),
            _ => false,
        };
        return known
            && result.lanes() == 1
            && site.shapes.iter().all(|shape| shape.scalar() == &**result);
    }
    if let Some(checked) = name.strip_suffix(".with.overflow") {
        let pair = matches!(&**result, Shape::Aggregate { members, .. } if members.len() == 2 && members[0].1 == *first);
        return checked_op(checked).is_some() && is_int(first) && count == 2 && same && pair;
    }
    match name {
        "vector.reverse" | "experimental.vector.reverse" => {
            uniform(1) && matches!(**first, Shape::Vector(..))
        }
        "ctpop" | "bitreverse" => is_int(first) && uniform(1),
        "bswap" => is_int(first) && uniform(1) && first.width().is_multiple_of(16),
        "abs" | "ctlz" | "cttz" => {
            is_int(first) && result == first && count == 2 && **site.shapes[1] == Shape::Int(1)
        }
        "smin" | "smax" | "umin" | "umax" | "sadd.sat" | "uadd.sat" | "ssub.sat" | "usub.sat"
        | "sshl.sat" | "ushl.sat" => is_int(first) && uniform(2),
        "scmp" | "ucmp" => is_int(first) && count == 2 && same && to_int,
        "ptrmask" => {
            count == 2
                && result == first
                && first.width() == site.shapes[1].width()
                && !is_float(first)
        }
        "fshl" | "fshr" => is_int(first) && uniform(3),
        "fabs" | "floor" | "ceil" | "trunc" | "round" | "roundeven" | "rint" | "nearbyint"
        | "canonicalize" | "sqrt" => is_float(first) && uniform(1),
        "copysign" | "minnum" | "maxnum" | "minimum" | "maximum" | "minimumnum" | "maximumnum" => {
            is_float(first) && uniform(2)
        }
        "fma" | "fmuladd" => is_float(first) && uniform(3),
        "fptosi.sat" | "fptoui.sat" => is_float(first) && count == 1 && to_int,
        "is.fpclass" => is_float(first) && count == 2 && to_int && result.width() == 1,
        _ => false,
    }
}

/// `sadd` is an `add` that overflows where `nsw` would give poison.
fn checked_op(name: &str) -> Option<(BinOp, Flags)> {
    let (flag, op) = match name.split_at_checked(1)? {
        ("s", op) => (Flags::NSW, op),
        ("u", op) => (Flags::NUW, op),
        _ => return None,
    };
    BinOp::from_name(op)
        .filter(|op| matches!(op, BinOp::Add | BinOp::Sub | BinOp::Mul | BinOp::Shl))
        .map(|op| (op, flag))
}

/// Applies `compute`, whose `None` is poison, to the lanes in which every operand is known.
fn on_known_lanes(
    operands: &[Val],
    unsure: Val,
    compute: &dyn Fn(&[&Int]) -> Option<Int>,
) -> Step<Val> {
    lanewise(operands, &mut |lane| {
        Ok(
            match lane.iter().map(Val::bits).collect::<Option<Vec<_>>>() {
                Some(known) => compute(&known).map_or(Val::Poison, Val::Bits),
                None if lane.contains(&Val::Poison) => Val::Poison,
                None => unsure.clone(),
            },
        )
    })
}

fn integer_intrinsic(name: &str, x: &[&Int], width: u32) -> Option<Int> {
    let count = |count: u32| Int::new(width, count.into());
    let reversed = |piece| Int::concat(&x[0].split(piece).into_iter().rev().collect::<Vec<_>>());
    let order = || {
        if name.starts_with('s') {
            x[0].cmp_signed(x[1])
        } else {
            x[0].cmp_unsigned(x[1])
        }
    };
    Some(match name {
        "abs" if x[1].is_one() && x[0].is_signed_min() => return None,
        "ctlz" | "cttz" if x[1].is_one() && x[0].is_zero() => return None,
        "abs" => x[0].abs(),
        "ctlz" => count(x[0].leading_zeros()),
        "cttz" => count(x[0].trailing_zeros()),
        "ctpop" => count(x[0].count_ones()),
        "bswap" => reversed(8),
        "bitreverse" => reversed(1),
        "ptrmask" => x[0].and(x[1]),
        "smin" | "umin" => x[usize::from(order().is_gt())].clone(),
        "smax" | "umax" => x[usize::from(order().is_lt())].clone(),
        "scmp" | "ucmp" => Int::from_signed(width, order() as i128),
        "fshl" | "fshr" => {
            let amount = x[2]
                .zext_or_trunc(width + 32)
                .urem(&Int::new(width + 32, width.into()))
                .low_u64() as u32;
            Int::concat(&[x[1].clone(), x[0].clone()]).extract(
                if name == "fshl" {
                    width - amount
                } else {
                    amount
                },
                width,
            )
        }
        _ => saturating(name, x[0], x[1])?,
    })
}

fn saturating(name: &str, a: &Int, b: &Int) -> Option<Int> {
    let (op, flag) = checked_op(name.strip_suffix(".sat")?)?;
    arith::int_binary(op, Flags::NONE, a, b).ok()?;
    Some(
        arith::int_binary(op, flag, a, b).unwrap_or_else(|_| match (flag, op) {
            (Flags::NUW, BinOp::Sub) => Int::zero(a.width()),
            (Flags::NUW, _) => Int::all_ones(a.width()),
            _ if a.is_negative() => Int::signed_min(a.width()),
            _ => Int::signed_max(a.width()),
        }),
    )
}
