//! Instructions that compute or branch. Constant expressions share the former's grammar.

use super::Parser;
use super::error::{Parsed, error_at};
use super::lexer::Kind;
use crate::ir::{
    BinOp, BlockId, CallKind, CastOp, Flags, FloatPredicate, InRange, Instruction, IntPredicate,
    Op, Type, Value,
};

/// The pure operation that a keyword starts, with its details still to be filled in.
pub(super) fn pure_op(keyword: &str) -> Option<Op> {
    Some(match keyword {
        "getelementptr" => Op::gep(Type::VOID),
        "icmp" => Op::ICmp(IntPredicate::Eq),
        "fcmp" => Op::FCmp(FloatPredicate::False),
        "select" => Op::Select,
        "fneg" => Op::FNeg,
        "extractelement" => Op::ExtractElement,
        "insertelement" => Op::InsertElement,
        "shufflevector" => Op::ShuffleVector,
        "extractvalue" => Op::ExtractValue(Box::default()),
        "insertvalue" => Op::InsertValue(Box::default()),
        _ => {
            return BinOp::from_name(keyword)
                .map(Op::Binary)
                .or_else(|| CastOp::from_name(keyword).map(Op::Cast));
        }
    })
}

pub(super) fn allowed_flags(op: &Op) -> Flags {
    use BinOp::*;
    match op {
        Op::Binary(Add | Sub | Mul | Shl) | Op::Cast(CastOp::Trunc) => Flags::NUW | Flags::NSW,
        Op::Binary(UDiv | SDiv | LShr | AShr) => Flags::EXACT,
        Op::Binary(Or) => Flags::DISJOINT,
        Op::Binary(op) if op.is_float() => Flags::FAST,
        Op::Cast(CastOp::ZExt | CastOp::UiToFp) => Flags::NNEG,
        Op::Cast(CastOp::FpExt | CastOp::FpTrunc) | Op::FNeg | Op::FCmp(_) | Op::Select => {
            Flags::FAST
        }
        Op::ICmp(_) => Flags::SAMESIGN,
        Op::GetElementPtr { .. } => Flags::INBOUNDS | Flags::NUSW | Flags::NUW,
        _ => Flags::NONE,
    }
}

pub(super) fn with_blocks(
    op: Op,
    ty: Type,
    operands: Vec<Value>,
    blocks: Vec<BlockId>,
) -> Instruction {
    Instruction {
        blocks,
        ..Instruction::new(op, ty, operands)
    }
}

impl Parser<'_> {
    pub(super) fn instruction(&mut self) -> Parsed<Instruction> {
        if self.token.kind == Kind::Hash {
            return self.debug_record();
        }
        let keyword = self.expect_kind(Kind::Word, "instruction opcode")?;
        match keyword.text {
            "br" => self.branch(),
            "load" => self.load(),
            "store" => self.store(),
            "call" => self.call(CallKind::Plain),
            "phi" => self.phi(),
            "tail" => self.marked_call(CallKind::Tail),
            "musttail" => self.marked_call(CallKind::MustTail),
            "notail" => self.marked_call(CallKind::NoTail),
            "invoke" => self.call(CallKind::Invoke),
            "callbr" => self.call(CallKind::CallBr),
            "alloca" => self.alloca(),
            "cmpxchg" => self.cmpxchg(),
            "atomicrmw" => self.atomic_rmw(),
            "fence" => Ok(Instruction::new(
                Op::Fence(self.ordering()?),
                Type::VOID,
                Vec::new(),
            )),
            "ret" => self.ret(),
            "switch" => self.switch(),
            "indirectbr" => self.indirect_branch(),
            "unreachable" => Ok(Instruction::new(Op::Unreachable, Type::VOID, Vec::new())),
            "resume" => Ok(Instruction::new(
                Op::Resume,
                Type::VOID,
                vec![self.typed_value()?],
            )),
            "landingpad" => self.landing_pad(),
            "catchswitch" => self.catch_switch(),
            "catchpad" => self.funclet_pad(Op::CatchPad),
            "cleanuppad" => self.funclet_pad(Op::CleanupPad),
            "catchret" => self.funclet_return(Op::CatchRet),
            "cleanupret" => self.funclet_return(Op::CleanupRet),
            "freeze" => self.pure(Op::Freeze, keyword.start),
            "va_arg" => {
                let list = self.typed_value()?;
                self.expect(b',')?;
                Ok(Instruction::new(Op::VaArg, self.value_type()?, vec![list]))
            }
            other => match pure_op(other) {
                Some(op) => self.pure(op, keyword.start),
                None => error_at(keyword.start, "expected instruction opcode"),
            },
        }
    }

    /// Reports a broken type rule at `at`.
    pub(super) fn check_types(&self, inst: &Instruction, at: usize) -> Parsed<()> {
        let Err(complaint) = self.module.check_types(&self.body, inst) else {
            return Ok(());
        };
        if let (Op::Cast(_), &[value]) = (&inst.op, inst.operands.as_slice()) {
            let from = self
                .module
                .type_text(self.module.type_of(&self.body, value));
            return error_at(
                at,
                format!(
                    "invalid cast opcode for cast from '{from}' to '{}'",
                    self.module.type_text(inst.ty)
                ),
            );
        }
        error_at(at, complaint)
    }

    fn pure(&mut self, mut op: Op, start: usize) -> Parsed<Instruction> {
        let flags = self.flags(allowed_flags(&op))?;
        self.predicate(&mut op)?;
        let operands = if matches!(op, Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_)) {
            let ty = self.value_type()?;
            let left = self.value(ty)?;
            self.expect(b',')?;
            vec![left, self.value(ty)?]
        } else {
            self.operands(&mut op, Self::typed_value)?
        };
        self.finish_pure(op, flags, operands, start)
    }

    /// Fills in the predicate, if `op` is a comparison.
    pub(super) fn predicate(&mut self, op: &mut Op) -> Parsed<()> {
        let read = match op {
            Op::ICmp(_) => IntPredicate::from_name(self.token.text).map(Op::ICmp),
            Op::FCmp(_) => FloatPredicate::from_name(self.token.text).map(Op::FCmp),
            _ => return Ok(()),
        };
        let Some(read) = read else {
            return self.expected(&format!("{} predicate", op.name()));
        };
        *op = read;
        self.advance();
        Ok(())
    }

    /// Reads typed operands, and into `op` the types and indices that stand among them.
    pub(super) fn operands(
        &mut self,
        op: &mut Op,
        operand: fn(&mut Self) -> Parsed<Value>,
    ) -> Parsed<Vec<Value>> {
        if let Op::GetElementPtr { source, .. } = op {
            *source = self.any_type()?;
            self.expect(b',')?;
        }
        let mut operands = Vec::with_capacity(3);
        operands.push(operand(self)?);
        let mut indices = Vec::new();
        while self.eat_operand_comma() {
            if matches!(
                (&*op, operands.len()),
                (Op::ExtractValue(_), 1) | (Op::InsertValue(_), 2)
            ) {
                indices.push(self.unsigned()?);
                continue;
            }
            if let Op::GetElementPtr { in_range, .. } = op
                && self.eat_word("inrange")
            {
                *in_range = InRange::Operand(operands.len() as u32);
            }
            operands.push(operand(self)?);
        }
        if let Op::ExtractValue(path) | Op::InsertValue(path) = op {
            if indices.is_empty() {
                return self.expected("index");
            }
            *path = indices.into();
        }
        Ok(operands)
    }

    /// Reads a cast's `to TYPE`, and works out any other result type.
    pub(super) fn finish_pure(
        &mut self,
        op: Op,
        flags: Flags,
        operands: Vec<Value>,
        start: usize,
    ) -> Parsed<Instruction> {
        let ty = if let Op::Cast(_) = op {
            self.expect_word("to")?;
            self.value_type()?
        } else {
            let ty = self.module.result_type(&self.body, &op, &operands);
            ty.map_or_else(
                || {
                    error_at(
                        start,
                        format!("invalid operands or indices for {}", op.name()),
                    )
                },
                Ok,
            )?
        };
        Ok(Instruction {
            flags,
            ..Instruction::new(op, ty, operands)
        })
    }

    fn phi(&mut self) -> Parsed<Instruction> {
        let flags = self.flags(Flags::FAST)?;
        let mut phi = Instruction {
            flags,
            ..Instruction::new(Op::Phi, self.value_type()?, Vec::new())
        };
        let mut more = self.at(b'[');
        while more {
            self.expect(b'[')?;
            phi.operands.push(self.value(phi.ty)?);
            self.expect(b',')?;
            phi.blocks.push(self.block_name()?);
            self.expect(b']')?;
            more = self.eat_operand_comma();
        }
        Ok(phi)
    }

    fn ret(&mut self) -> Parsed<Instruction> {
        let operands = match self.any_type()? {
            Type::VOID => Vec::new(),
            ty => vec![self.value(ty)?],
        };
        Ok(Instruction::new(Op::Ret, Type::VOID, operands))
    }

    fn branch(&mut self) -> Parsed<Instruction> {
        if self.token.text == "label" {
            return Ok(with_blocks(
                Op::Br,
                Type::VOID,
                Vec::new(),
                vec![self.label()?],
            ));
        }
        let condition = self.typed_value()?;
        let blocks = vec![self.comma_label()?, self.comma_label()?];
        Ok(with_blocks(Op::Br, Type::VOID, vec![condition], blocks))
    }

    fn comma_label(&mut self) -> Parsed<BlockId> {
        self.expect(b',')?;
        self.label()
    }

    fn switch(&mut self) -> Parsed<Instruction> {
        let mut switch = with_blocks(
            Op::Switch,
            Type::VOID,
            vec![self.typed_value()?],
            vec![self.comma_label()?],
        );
        self.expect(b'[')?;
        while !self.eat(b']') {
            switch.operands.push(self.typed_value()?);
            switch.blocks.push(self.comma_label()?);
        }
        Ok(switch)
    }

    fn indirect_branch(&mut self) -> Parsed<Instruction> {
        let address = self.typed_value()?;
        self.expect(b',')?;
        Ok(with_blocks(
            Op::IndirectBr,
            Type::VOID,
            vec![address],
            self.label_list()?,
        ))
    }

    /// `[label %a, label %b]`
    pub(super) fn label_list(&mut self) -> Parsed<Vec<BlockId>> {
        self.expect(b'[')?;
        self.collect(b']', Self::label)
    }

    fn debug_record(&mut self) -> Parsed<Instruction> {
        if !self.token.text.starts_with("#dbg_") {
            return self.expected("instruction opcode");
        }
        let keyword = self.advance();
        let op = Op::DebugRecord(self.text_since(keyword.start));
        self.expect(b'(')?;
        Ok(Instruction::new(
            op,
            Type::VOID,
            self.collect(b')', Self::metadata_operand)?,
        ))
    }
}
