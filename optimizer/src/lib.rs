//! A small optimizer for LLVM IR.

pub mod arith;
