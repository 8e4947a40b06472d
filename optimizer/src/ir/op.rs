//! What an instruction or constant expression does, and what its operands mean.

use super::{BinOp, CastOp, FloatPredicate, IntPredicate, Symbol, Type};

/// Each variant lists its operands, and its blocks where it has any.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `[left, right]`
    Binary(BinOp),
    /// `[value]`
    FNeg,
    /// `[value]`
    Cast(CastOp),
    /// `[left, right]`
    ICmp(IntPredicate),
    /// `[left, right]`
    FCmp(FloatPredicate),
    /// `[condition, if_true, if_false]`
    Select,
    /// `[value]`
    Freeze,
    /// One operand for each incoming block.
    Phi,
    /// `[vector, index]`
    ExtractElement,
    /// `[vector, element, index]`
    InsertElement,
    /// `[left, right, mask]`; the mask is a constant.
    ShuffleVector,
    /// `[aggregate]`
    ExtractValue(Box<[u32]>),
    /// `[aggregate, member]`
    InsertValue(Box<[u32]>),
    /// `[base, indices...]`
    GetElementPtr {
        source: Type,
        in_range: InRange,
    },
    /// `[]` or `[count]`. `modifiers` is `inalloca`, `swifterror` or empty.
    Alloca {
        allocated: Type,
        align: Option<u64>,
        modifiers: Symbol,
    },
    /// `[pointer]`
    Load(Access),
    /// `[value, pointer]`
    Store(Access),
    /// `[pointer, expected, new]`
    CmpXchg {
        access: Access,
        weak: bool,
    },
    /// `[pointer, value]`. `operation` is `add`, `xchg` and so on.
    AtomicRmw {
        access: Access,
        operation: Symbol,
    },
    /// Holds its scope and ordering.
    Fence(Symbol),
    /// `[callee, arguments..., bundle operands...]`; see [`CallKind`] for the blocks.
    Call(Box<Call>),
    /// `[list]`
    VaArg,
    /// One operand for each clause: arrays are filters, the rest are catches.
    LandingPad {
        cleanup: bool,
    },
    /// `[parent, arguments...]`
    CatchPad,
    /// `[parent, arguments...]`
    CleanupPad,
    /// Such as `#dbg_value(...)`, whose name it holds. Every operand is metadata.
    DebugRecord(Symbol),
    /// `[]` or `[value]`
    Ret,
    /// `[]` with one block, or `[condition]` with the blocks for true and false.
    Br,
    /// `[value, cases...]`; the default block, then one for each case.
    Switch,
    /// `[address]`; every possible destination.
    IndirectBr,
    /// `[exception]`
    Resume,
    Unreachable,
    /// `[parent]`; the handlers, then the unwind destination if there is one.
    CatchSwitch {
        unwinds_to_caller: bool,
    },
    /// `[pad]`; the destination.
    CatchRet,
    /// `[pad]`; the unwind destination, if it is not the caller.
    CleanupRet,
}

/// How an instruction touches memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    pub volatile: bool,
    /// In bytes; if absent, the type's own.
    pub align: Option<u64>,
    /// Such as `syncscope("agent") acquire`; empty unless atomic.
    pub ordering: Symbol,
}

impl Access {
    /// Neither volatile nor atomic.
    pub fn is_simple(self) -> bool {
        !self.volatile && self.ordering == Symbol::EMPTY
    }
}

/// The `inrange` marker of a constant `getelementptr`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InRange {
    None,
    /// Up to LLVM 18: on the operand at this position.
    Operand(u32),
    /// Since LLVM 19, such as `inrange(-16, 24)`.
    Bytes(Symbol),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub kind: CallKind,
    /// The function type that the call assumes.
    pub signature: Type,
    /// Calling convention, return attributes and address space.
    pub leading: Symbol,
    /// One list for each argument.
    pub argument_attributes: Vec<Symbol>,
    /// Function attributes.
    pub trailing: Symbol,
    pub bundles: Vec<Bundle>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CallKind {
    Plain,
    Tail,
    MustTail,
    NoTail,
    /// Its blocks are the normal and the unwind destination.
    Invoke,
    /// Its blocks are the fall-through, then the indirect destinations.
    CallBr,
}

/// An operand bundle, which owns the next `operand_count` operands of its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bundle {
    /// With its quotes.
    pub tag: Symbol,
    pub operand_count: u32,
}

impl Op {
    pub const BITCAST: Op = Op::Cast(CastOp::BitCast);

    /// A `getelementptr` over `source`.
    pub fn gep(source: Type) -> Op {
        Op::GetElementPtr {
            source,
            in_range: InRange::None,
        }
    }

    /// The keyword that starts it; empty for a debug record.
    pub fn name(&self) -> &'static str {
        match self {
            Op::Binary(op) => op.name(),
            Op::FNeg => "fneg",
            Op::Cast(op) => op.name(),
            Op::ICmp(_) => "icmp",
            Op::FCmp(_) => "fcmp",
            Op::Select => "select",
            Op::Freeze => "freeze",
            Op::Phi => "phi",
            Op::ExtractElement => "extractelement",
            Op::InsertElement => "insertelement",
            Op::ShuffleVector => "shufflevector",
            Op::ExtractValue(_) => "extractvalue",
            Op::InsertValue(_) => "insertvalue",
            Op::GetElementPtr { .. } => "getelementptr",
            Op::Alloca { .. } => "alloca",
            Op::Load(_) => "load",
            Op::Store(_) => "store",
            Op::CmpXchg { .. } => "cmpxchg",
            Op::AtomicRmw { .. } => "atomicrmw",
            Op::Fence(_) => "fence",
            Op::Call(call) => match call.kind {
                CallKind::Plain => "call",
                CallKind::Tail => "tail call",
                CallKind::MustTail => "musttail call",
                CallKind::NoTail => "notail call",
                CallKind::Invoke => "invoke",
                CallKind::CallBr => "callbr",
            },
            Op::VaArg => "va_arg",
            Op::LandingPad { .. } => "landingpad",
            Op::CatchPad => "catchpad",
            Op::CleanupPad => "cleanuppad",
            Op::DebugRecord(_) => "",
            Op::Ret => "ret",
            Op::Br => "br",
            Op::Switch => "switch",
            Op::IndirectBr => "indirectbr",
            Op::Resume => "resume",
            Op::Unreachable => "unreachable",
            Op::CatchSwitch { .. } => "catchswitch",
            Op::CatchRet => "catchret",
            Op::CleanupRet => "cleanupret",
        }
    }

    pub fn is_terminator(&self) -> bool {
        match self {
            Op::Call(call) => matches!(call.kind, CallKind::Invoke | CallKind::CallBr),
            Op::Ret | Op::Br | Op::Switch | Op::IndirectBr | Op::Resume | Op::Unreachable => true,
            Op::CatchSwitch { .. } | Op::CatchRet | Op::CleanupRet => true,
            _ => false,
        }
    }

    pub fn is_must_tail_call(&self) -> bool {
        matches!(self, Op::Call(call) if call.kind == CallKind::MustTail)
    }

    /// Whether it receives exceptions, and so must come right after its block's phis.
    pub fn is_exception_pad(&self) -> bool {
        matches!(
            self,
            Op::LandingPad { .. } | Op::CatchPad | Op::CleanupPad | Op::CatchSwitch { .. }
        )
    }

    /// Whether the result depends on the operands alone, and nothing else happens.
    pub fn is_pure(&self) -> bool {
        use Op::*;
        matches!(
            self,
            Binary(_) | FNeg | Cast(_) | ICmp(_) | FCmp(_) | Select | GetElementPtr { .. }
        ) || matches!(
            self,
            ExtractElement | InsertElement | ShuffleVector | ExtractValue(_) | InsertValue(_)
        )
    }
}
