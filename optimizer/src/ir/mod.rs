//! The IR: a typed, arena-based form of an LLVM module.
//!
//! Types, constants, globals and function bodies are data structures. Attributes, linkage and
//! metadata are carried as text ([`Symbol`]), so that a module prints in the dialect it came in;
//! [`Module::attribute`] looks inside.

mod attributes;
mod block_labels;
mod body;
mod cfg;
mod constant;
mod data_layout;
mod editor;
mod ids;
mod module;
mod op;
mod sizes;
mod symbol;
mod types;
mod typing;

pub use crate::arith::{BinOp, CastOp, Flags, FloatPredicate, IntPredicate};
pub use block_labels::BlockLabels;
pub use body::{Argument, Block, BlockId, Body, InstId, Instruction, MetadataOperand, Value};
pub use cfg::Cfg;
pub use constant::{ConstId, Constant, Constants, Expr};
pub use data_layout::{DataLayout, PointerLayout};
pub use editor::{Editor, Use};
pub use module::{Dialect, Function, Global, GlobalId, GlobalKind, MetadataDefinition, Module};
pub use op::{Access, Bundle, Call, CallKind, InRange, Op};
pub use sizes::StructLayout;
pub use symbol::{Name, Symbol, Symbols};
pub use types::{Lanes, Signature, Type, TypeKind, Types};
