//! Instructions that allocate or touch memory.

use super::Parser;
use super::error::Parsed;

use crate::ir::{Access, Flags, Instruction, Op, Symbol, Type, Value};

const ATOMIC_OPERATIONS: &str = "xchg add sub and nand or xor max min umax umin fadd fsub fmax \
    fmin fmaximum fminimum uinc_wrap udec_wrap usub_cond usub_sat";

impl Parser<'_> {
    pub(super) fn alloca(&mut self) -> Parsed<Instruction> {
        let start = self.token.start;
        self.eat_word("inalloca");
        self.eat_word("swifterror");
        let modifiers = self.text_since(start);
        let allocated = self.storable_type()?;
        let (mut count, mut align, mut space) = (Vec::new(), None, 0);
        while self.eat_operand_comma() {
            if self.eat_word("align") {
                align = Some(self.alignment()?);
            } else if let Some(written) = self.address_space()? {
                space = written;
            } else {
                count.push(self.typed_value()?);
            }
        }
        let ty = self.module.pointer_to(allocated, space);
        Ok(Instruction::new(
            Op::Alloca {
                allocated,
                align,
                modifiers,
            },
            ty,
            count,
        ))
    }

    pub(super) fn load(&mut self) -> Parsed<Instruction> {
        let (atomic, volatile) = (self.eat_word("atomic"), self.eat_word("volatile"));
        let ty = self.value_type()?;
        self.expect(b',')?;
        let pointer = self.typed_value()?;
        Ok(Instruction::new(
            Op::Load(self.access(atomic, volatile)?),
            ty,
            vec![pointer],
        ))
    }

    pub(super) fn store(&mut self) -> Parsed<Instruction> {
        let (atomic, volatile) = (self.eat_word("atomic"), self.eat_word("volatile"));
        let operands = self.typed_values(2)?;
        Ok(Instruction::new(
            Op::Store(self.access(atomic, volatile)?),
            Type::VOID,
            operands,
        ))
    }

    pub(super) fn cmpxchg(&mut self) -> Parsed<Instruction> {
        let start = self.token.start;
        let (weak, volatile) = (self.eat_word("weak"), self.eat_word("volatile"));
        let operands = self.typed_values(3)?;
        let op = Op::CmpXchg {
            access: self.access(true, volatile)?,
            weak,
        };
        self.finish_pure(op, Flags::NONE, operands, start)
    }

    pub(super) fn atomic_rmw(&mut self) -> Parsed<Instruction> {
        let volatile = self.eat_word("volatile");
        if !ATOMIC_OPERATIONS
            .split(' ')
            .any(|name| name == self.token.text)
        {
            return self.expected("binary operation in atomicrmw");
        }
        let start = self.advance().start;
        let operation = self.text_since(start);
        let operands = self.typed_values(2)?;
        let op = Op::AtomicRmw {
            access: self.access(true, volatile)?,
            operation,
        };
        self.finish_pure(op, Flags::NONE, operands, start)
    }

    fn typed_values(&mut self, count: usize) -> Parsed<Vec<Value>> {
        let mut values = Vec::with_capacity(count);
        values.push(self.typed_value()?);
        while values.len() < count {
            self.expect(b',')?;
            values.push(self.typed_value()?);
        }
        Ok(values)
    }

    /// The ordering and alignment that follow the operands.
    fn access(&mut self, atomic: bool, volatile: bool) -> Parsed<Access> {
        let ordering = if atomic {
            self.ordering()?
        } else {
            Symbol::EMPTY
        };
        let mut align = None;
        if self.eat_operand_comma() {
            self.expect_word("align")?;
            align = Some(self.alignment()?);
        }
        Ok(Access {
            volatile,
            align,
            ordering,
        })
    }

    /// An optional scope, then one ordering or more.
    pub(super) fn ordering(&mut self) -> Parsed<Symbol> {
        let is_ordering = |word| {
            matches!(
                word,
                "unordered" | "monotonic" | "acquire" | "release" | "acq_rel" | "seq_cst"
            )
        };
        let start = self.token.start;
        if self.eat_word("syncscope") {
            self.expect(b'(')?;
            self.string()?;
            self.expect(b')')?;
        }
        if !is_ordering(self.token.text) {
            return self.expected("ordering on atomic instruction");
        }
        while is_ordering(self.token.text) {
            self.advance();
        }
        Ok(self.text_since(start))
    }
}
