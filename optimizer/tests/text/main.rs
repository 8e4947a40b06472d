//! Tests that feed the optimizer text, through its driver and in this process.

mod cases;
mod driver;
mod editing;
mod files;
mod limits;
mod llvm;
mod mutation;
