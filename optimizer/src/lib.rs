//! A small optimizer for LLVM IR: its casts, constant folding and type promotion.
//!
//! [`parse`] reads text into the [`ir`], [`verify`] checks it, [`passes`] rewrite it with the help
//! of [`fold`], and [`print`](mod@print) writes it back. [`driver`] puts these behind `opt`'s
//! command line. [`interp`] runs the IR, so that [`refine`] can look for miscompiles.
//!
//! ```
//! use firstbad_optimizer::{parse::parse, passes::Pass, verify::verify};
//!
//! let mut module = parse("define i8 @f() { %x = add i8 1, 2  ret i8 %x }")?;
//! verify(&module)?;
//! Pass::named("instsimplify").unwrap().run(&mut module);
//! assert!(module.to_string().contains("ret i8 3"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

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
