//! Scalar arithmetic as LLVM's LangRef defines it, shared by the constant folder and the
//! interpreter. It knows nothing of the IR, and no result depends on the host.

mod flags;
mod float;
mod int;
mod opcode;
mod scalar;

pub use flags::Flags;
pub use float::{Float, FloatFormat, Rounding};
pub use int::Int;
pub use opcode::{BinOp, CastOp, FloatPredicate, IntPredicate};
pub use scalar::{
    Fault, Scalar, ScalarType, binary, cast, check_fast_math, fcmp, fneg, icmp, int_binary,
};
