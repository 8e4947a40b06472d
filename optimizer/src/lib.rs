//! A small optimizer for LLVM IR.

pub mod arith;
pub mod driver;
pub mod fold;
pub mod interp;
pub mod ir;
pub mod parse;
pub mod passes;
pub mod print;
pub mod refine;
pub mod verify;
