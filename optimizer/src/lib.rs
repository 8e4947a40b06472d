//! A small optimizer for LLVM IR.

pub mod arith;
pub mod ir;
pub mod parse;
pub mod print;
