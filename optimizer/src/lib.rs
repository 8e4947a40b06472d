//! A small optimizer for LLVM IR.
