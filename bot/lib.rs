//! Finds the commit that broke a compiler.

pub mod signature;
