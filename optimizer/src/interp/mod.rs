//! An interpreter for the IR, built to compare two versions of a function.
//!
//! A function can behave in many ways on one input: `undef`, `freeze` and NaN payloads are all
//! choices. So there are two ways to run it, picked by [`Choices`]. Running the original with
//! `All` and the optimized version with `One` makes any difference a real miscompile.
//!
//! Everything outside the function (what its pointers lead to, what external calls return) is
//! invented on demand by a `World`, which remembers its answers so that both versions get the
//! same ones.

mod access;
mod address;
mod aliasing;
mod attributes;
mod bytes;
mod calls;
mod constants;
mod evaluate;
mod external;
mod floats;
mod gep;
mod intrinsics;
mod library;
mod link;
mod machine;
mod memory;
mod program;
mod pure_intrinsics;
mod rng;
mod value;
mod world;

use std::borrow::Cow;

pub(crate) use address::Region;
pub(crate) use attributes::Attributes;
pub(crate) use bytes::Byte;
pub(crate) use external::{ExternalCall, REACH};
pub(crate) use link::Linker;
pub(crate) use machine::{Machine, Run, Setup};
pub(crate) use memory::{Cell, Memory, Object};
pub(crate) use program::Program;
pub use rng::Rng;
pub(crate) use rng::mix;
pub(crate) use value::Shape;
pub use value::Val;
pub(crate) use world::{Invention, World};

use crate::ir::{GlobalId, Module};

/// What to do where LangRef allows more than one behaviour.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Choices {
    /// Cover them all, and perhaps more: bits that could vary are unknown, what could be poison
    /// is poison, and what could be undefined behaviour is.
    All,
    /// Pick one that is certainly allowed.
    One,
}

/// Why a run ended without returning.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Stop {
    /// The program has undefined behaviour.
    Undefined(&'static str),
    /// It called a function that never returns.
    NoReturn,
    /// The interpreter cannot say what happens. This is no fault of the program.
    GaveUp(Cow<'static, str>),
}

type Step<T> = Result<T, Stop>;

fn give_up<T>(reason: impl Into<Cow<'static, str>>) -> Step<T> {
    Err(Stop::GaveUp(reason.into()))
}

/// Calls a function of a verified module, at the start of its program, for at most `fuel`
/// instructions. The result covers [`Choices::All`].
pub fn call(
    module: &Module,
    function: GlobalId,
    arguments: &[Val],
    fuel: u64,
) -> Result<Val, Stop> {
    let linker = Linker::new(module, module);
    let program = Program::new(module, &linker, Choices::All);
    let mut world = World::new(&linker, 0, 0, &[]);
    Machine::run(
        &program,
        &mut world,
        function,
        arguments,
        Setup { fuel, variation: 0 },
    )
    .result
}
