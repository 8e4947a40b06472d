//! Values at run time, and their shapes.

use std::fmt;
use std::rc::Rc;

use super::{Step, Stop, give_up};
use crate::arith::{Float, FloatFormat, Int};

/// A value, or a set of them. It does not know its type: floats and pointers are just bits.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Val {
    Bits(Int),
    /// Some bits, and a mask of those that could be anything; they are clear in the first.
    Partial(Rc<(Int, Int)>),
    /// A NaN of any sign and payload.
    AnyNan(FloatFormat),
    Poison,
    /// The lanes of a vector or the members of an aggregate; none for `void`.
    Parts(Rc<[Val]>),
}

/// A type, with its layout worked out and nothing left that is particular to one module.
#[derive(Clone, PartialEq, Eq, Debug)]
pub(crate) enum Shape {
    Int(u32),
    Float(FloatFormat),
    Pointer(u32),
    Vector(Rc<Shape>, u32),
    /// Each member is at an offset in bytes.
    Aggregate {
        members: Vec<(u64, Rc<Shape>)>,
        size: u64,
    },
}

impl Val {
    pub(crate) fn void() -> Val {
        Val::Parts(Rc::default())
    }

    pub(crate) fn number(width: u32, value: u64) -> Val {
        Val::Bits(Int::new(width, value.into()))
    }

    pub(crate) fn bool(value: bool) -> Val {
        Val::Bits(Int::from_bool(value))
    }

    pub(crate) fn float(value: Float) -> Val {
        Val::Bits(Int::new(value.format().width(), value.bits()))
    }

    pub(crate) fn unknown(width: u32) -> Val {
        Val::partial(Int::zero(width), Int::all_ones(width))
    }

    pub(crate) fn partial(bits: Int, unknown: Int) -> Val {
        if unknown.is_zero() {
            Val::Bits(bits)
        } else {
            Val::Partial(Rc::new((bits.and(&unknown.not()), unknown)))
        }
    }

    /// The known bits of a scalar and the mask of the others, unless it is poison.
    pub(crate) fn masks(&self) -> Option<(Int, Int)> {
        match self {
            Val::Bits(bits) => Some((bits.clone(), Int::zero(bits.width()))),
            Val::Partial(masks) => Some((**masks).clone()),
            Val::AnyNan(format) => {
                let exponent = Int::new(format.width(), Float::infinity(*format).bits());
                Some((exponent.clone(), exponent.not()))
            }
            Val::Poison | Val::Parts(_) => None,
        }
    }

    pub(crate) fn bits(&self) -> Option<&Int> {
        match self {
            Val::Bits(bits) => Some(bits),
            _ => None,
        }
    }

    /// A scalar that decides what happens next, where poison is the undefined behaviour `misuse`.
    pub(super) fn decisive(&self, misuse: &'static str) -> Step<&Int> {
        match self {
            Val::Bits(bits) => Ok(bits),
            Val::Poison => Err(Stop::Undefined(misuse)),
            _ => give_up("depends on an undefined or unspecified value"),
        }
    }

    /// Its lanes or members; a scalar is its own one lane.
    pub fn parts(&self) -> &[Val] {
        match self {
            Val::Parts(parts) => parts,
            scalar => std::slice::from_ref(scalar),
        }
    }

    /// Whether it is free of poison and of bits that could be `undef`.
    pub(super) fn is_defined(&self) -> bool {
        match self {
            Val::Bits(_) | Val::AnyNan(_) => true,
            Val::Partial(_) | Val::Poison => false,
            Val::Parts(parts) => parts.iter().all(Val::is_defined),
        }
    }

    /// A value that covers both.
    pub(super) fn join(&self, other: &Val) -> Val {
        if let (Val::Parts(ours), Val::Parts(theirs)) = (self, other) {
            return Val::Parts(
                ours.iter()
                    .zip(theirs.iter())
                    .map(|(a, b)| a.join(b))
                    .collect(),
            );
        }
        match (self.masks(), other.masks()) {
            (Some(a), Some(b)) => Val::partial(a.0.clone(), a.0.xor(&b.0).or(&a.1).or(&b.1)),
            _ => Val::Poison,
        }
    }

    /// Whether the scalar `other` is among the values that this one stands for.
    pub fn covers(&self, other: &Val) -> bool {
        match (self, other) {
            (Val::Poison, _) => true,
            (Val::AnyNan(format), Val::Bits(bits)) => {
                Float::from_bits(*format, bits.low_u128()).is_nan()
            }
            (Val::Partial(masks), Val::Bits(bits)) => bits.and(&masks.1.not()) == masks.0,
            _ => self == other,
        }
    }
}

/// Applies `operation` to each lane of the vectors among `operands`, repeating the scalars.
pub(super) fn lanewise(
    operands: &[Val],
    operation: &mut dyn FnMut(&[Val]) -> Step<Val>,
) -> Step<Val> {
    let Some(vector) = operands
        .iter()
        .find(|operand| matches!(operand, Val::Parts(_)))
    else {
        return operation(operands);
    };
    let mut lane = Vec::with_capacity(operands.len());
    let mut results = Vec::with_capacity(vector.parts().len());
    for index in 0..vector.parts().len() {
        lane.clear();
        for operand in operands {
            lane.push(operand.parts().get(index).unwrap_or(operand).clone());
        }
        results.push(operation(&lane)?);
    }
    Ok(Val::Parts(results.into()))
}

impl Shape {
    /// The element of a vector; any other shape is its own.
    pub fn scalar(&self) -> &Shape {
        match self {
            Shape::Vector(element, _) => element,
            _ => self,
        }
    }

    /// The bits of a scalar, or of one lane.
    pub fn width(&self) -> u32 {
        match self {
            Shape::Int(width) | Shape::Pointer(width) => *width,
            Shape::Float(format) => format.width(),
            Shape::Vector(element, _) => element.width(),
            Shape::Aggregate { .. } => 0,
        }
    }

    pub fn lanes(&self) -> u32 {
        match self {
            Shape::Vector(_, lanes) => *lanes,
            _ => 1,
        }
    }

    pub fn store_size(&self) -> u64 {
        match self {
            Shape::Aggregate { size, .. } => *size,
            _ => u64::from(self.width() * self.lanes()).div_ceil(8),
        }
    }

    /// The shape of a lane or member.
    pub fn part(&self, index: usize) -> &Shape {
        match self {
            Shape::Aggregate { members, .. } => &members[index].1,
            _ => self.scalar(),
        }
    }

    /// Whether `value` has this shape.
    pub fn holds(&self, value: &Val) -> bool {
        match (self.part_count(), value) {
            (Some(count), Val::Parts(parts)) => {
                count == parts.len()
                    && parts
                        .iter()
                        .enumerate()
                        .all(|(index, part)| self.part(index).holds(part))
            }
            (None, Val::Poison) => true,
            (None, scalar) => scalar
                .masks()
                .is_some_and(|(bits, _)| bits.width() == self.width()),
            _ => false,
        }
    }

    fn part_count(&self) -> Option<usize> {
        match self {
            Shape::Vector(_, lanes) => Some(*lanes as usize),
            Shape::Aggregate { members, .. } => Some(members.len()),
            _ => None,
        }
    }

    /// Makes a value of this shape, one scalar at a time.
    pub fn build(&self, scalar: &mut dyn FnMut(&Shape) -> Val) -> Val {
        let Some(count) = self.part_count() else {
            return scalar(self);
        };
        Val::Parts(
            (0..count)
                .map(|index| self.part(index).build(scalar))
                .collect(),
        )
    }

    /// Replaces each scalar in a value of this shape.
    pub fn map(&self, value: &Val, scalar: &mut dyn FnMut(&Shape, &Val) -> Val) -> Val {
        let Val::Parts(parts) = value else {
            return scalar(self, value);
        };
        let mapped = parts
            .iter()
            .enumerate()
            .map(|(index, part)| self.part(index).map(part, scalar));
        Val::Parts(mapped.collect())
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Shape::Int(width) => write!(f, "i{width}"),
            Shape::Float(format) => f.write_str(format.name()),
            Shape::Pointer(_) => f.write_str("ptr"),
            Shape::Vector(element, lanes) => write!(f, "<{lanes} x {element}>"),
            Shape::Aggregate { members, .. } if members.is_empty() => f.write_str("void"),
            Shape::Aggregate { members, .. } => {
                let members: Vec<String> =
                    members.iter().map(|member| member.1.to_string()).collect();
                write!(f, "{{ {} }}", members.join(", "))
            }
        }
    }
}
