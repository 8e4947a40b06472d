//! The opcodes and predicates of scalar operations, with their spellings.

/// Declares an enum whose variants are keywords of the IR.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $keyword:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum $name { $($variant),* }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $($name::$variant => $keyword),* }
            }

            pub fn from_name(name: &str) -> Option<$name> {
                match name {
                    $($keyword => Some($name::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

keywords! {
    /// An operation on two values of one type.
    BinOp {
        Add = "add", Sub = "sub", Mul = "mul",
        UDiv = "udiv", SDiv = "sdiv", URem = "urem", SRem = "srem",
        Shl = "shl", LShr = "lshr", AShr = "ashr",
        And = "and", Or = "or", Xor = "xor",
        FAdd = "fadd", FSub = "fsub", FMul = "fmul", FDiv = "fdiv", FRem = "frem",
    }
}

impl BinOp {
    pub fn is_float(self) -> bool {
        use BinOp::*;
        matches!(self, FAdd | FSub | FMul | FDiv | FRem)
    }

    /// Whether this is an integer division or remainder, which can be undefined behaviour.
    pub fn is_division(self) -> bool {
        use BinOp::*;
        matches!(self, UDiv | SDiv | URem | SRem)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, BinOp::Shl | BinOp::LShr | BinOp::AShr)
    }

    pub fn is_commutative(self) -> bool {
        use BinOp::*;
        matches!(self, Add | Mul | And | Or | Xor | FAdd | FMul)
    }
}

keywords! {
    /// A conversion of one value to another type.
    CastOp {
        Trunc = "trunc", ZExt = "zext", SExt = "sext",
        FpToUi = "fptoui", FpToSi = "fptosi", UiToFp = "uitofp", SiToFp = "sitofp",
        FpTrunc = "fptrunc", FpExt = "fpext",
        PtrToInt = "ptrtoint", PtrToAddr = "ptrtoaddr", IntToPtr = "inttoptr",
        BitCast = "bitcast", AddrSpaceCast = "addrspacecast",
    }
}

keywords! {
    /// The condition of an `icmp`.
    IntPredicate {
        Eq = "eq", Ne = "ne",
        Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule",
        Sgt = "sgt", Sge = "sge", Slt = "slt", Sle = "sle",
    }
}

impl IntPredicate {
    pub fn is_equality(self) -> bool {
        matches!(self, IntPredicate::Eq | IntPredicate::Ne)
    }

    pub fn is_signed(self) -> bool {
        use IntPredicate::*;
        matches!(self, Sgt | Sge | Slt | Sle)
    }

    /// The predicate that gives the same answer with the operands exchanged.
    pub fn swapped(self) -> IntPredicate {
        use IntPredicate::*;
        match self {
            Eq | Ne => self,
            Ugt => Ult,
            Uge => Ule,
            Ult => Ugt,
            Ule => Uge,
            Sgt => Slt,
            Sge => Sle,
            Slt => Sgt,
            Sle => Sge,
        }
    }

    /// Whether the predicate holds of operands in this order.
    pub fn accepts(self, order: std::cmp::Ordering) -> bool {
        use IntPredicate::*;
        match self {
            Eq => order.is_eq(),
            Ne => order.is_ne(),
            Ugt | Sgt => order.is_gt(),
            Uge | Sge => order.is_ge(),
            Ult | Slt => order.is_lt(),
            Ule | Sle => order.is_le(),
        }
    }
}

keywords! {
    /// The condition of an `fcmp`. The variants are in LLVM's order, in which the four bits of a
    /// discriminant stand for unordered, less, greater and equal.
    FloatPredicate {
        False = "false", Oeq = "oeq", Ogt = "ogt", Oge = "oge",
        Olt = "olt", Ole = "ole", One = "one", Ord = "ord",
        Uno = "uno", Ueq = "ueq", Ugt = "ugt", Uge = "uge",
        Ult = "ult", Ule = "ule", Une = "une", True = "true",
    }
}

impl FloatPredicate {
    /// Whether the predicate holds of operands in this order, where `None` is unordered.
    pub fn accepts(self, order: Option<std::cmp::Ordering>) -> bool {
        use std::cmp::Ordering::*;
        let bit = match order {
            Some(Equal) => 1,
            Some(Greater) => 2,
            Some(Less) => 4,
            None => 8,
        };
        self as u8 & bit != 0
    }
}
