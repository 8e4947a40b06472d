//! Chooses the arguments of a function's runs.

use std::rc::Rc;

use crate::arith::Int;
use crate::interp::{Attributes, Shape, Val, World};
use crate::ir::{Body, Constant, Module};

/// Enough for any function written by hand, and a bound for generated ones.
const MAX_HINTS: usize = 256;

pub(super) struct Parameter {
    pub shape: Rc<Shape>,
    pub attributes: Rc<Attributes>,
}

/// How many bits the arguments have in all, unless there is a pointer or aggregate among them.
pub(super) fn total_bits(parameters: &[Parameter]) -> Option<u64> {
    let bits = |parameter: &Parameter| match parameter.shape.scalar() {
        Shape::Int(_) | Shape::Float(_) => {
            Some(u64::from(parameter.shape.width() * parameter.shape.lanes()))
        }
        _ => None,
    };
    parameters.iter().map(bits).sum()
}

/// The arguments whose bits, laid end to end, spell `index`.
pub(super) fn numbered(parameters: &[Parameter], mut index: u64) -> Vec<Val> {
    let mut take = |shape: &Shape| {
        let value = Val::number(shape.width(), index);
        index = index.unbounded_shr(shape.width());
        value
    };
    parameters
        .iter()
        .map(|parameter| parameter.shape.build(&mut take))
        .collect()
}

/// Arguments that meet their attributes. With `poison`, some lanes that may be poison are.
pub(super) fn random(parameters: &[Parameter], world: &mut World, poison: bool) -> Vec<Val> {
    let argument = |Parameter { shape, attributes }: &Parameter| {
        let value = world.invent(shape, &[attributes]);
        if !poison || attributes.noundef {
            return value;
        }
        shape.map(&value, &mut |_, scalar| {
            if world.rng().one_in(3) {
                Val::Poison
            } else {
                scalar.clone()
            }
        })
    };
    parameters.iter().map(argument).collect()
}

/// The bits of the numbers that the bodies mention.
pub(super) fn hints(versions: [(&Module, &Body); 2]) -> Vec<Int> {
    let mut hints = Vec::new();
    for (module, body) in versions {
        let constants = body
            .all_insts()
            .flat_map(|inst| &body[inst].operands)
            .filter_map(|operand| operand.as_const());
        for constant in constants {
            for &scalar in [constant]
                .iter()
                .chain(module.constants[constant].operands())
            {
                let hint = match &module.constants[scalar] {
                    Constant::Int(int) => int.clone(),
                    Constant::Float(float) => Int::new(float.format().width(), float.bits()),
                    _ => continue,
                };
                if hints.len() < MAX_HINTS && !hints.contains(&hint) {
                    hints.push(hint);
                }
            }
        }
    }
    hints
}
