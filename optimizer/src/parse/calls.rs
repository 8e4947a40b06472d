//! Calls, and the instructions that handle their exceptions.

use super::Parser;
use super::error::{Parsed, error_at};
use super::instructions::with_blocks;
use super::lexer::{Kind, Token};
use crate::ir::{
    BlockId, Bundle, Call, CallKind, ConstId, Constant, Flags, Instruction, Op, Signature, Symbol,
    Type, TypeKind, Value,
};

/// A callee as written. Its type is known only once the arguments are read.
enum Callee<'a> {
    Token(Token<'a>),
    InlineAsm(Symbol),
    Expression(ConstId),
}

impl<'a> Parser<'a> {
    /// What follows `tail`, `musttail` or `notail`.
    pub(super) fn marked_call(&mut self, kind: CallKind) -> Parsed<Instruction> {
        self.expect_word("call")?;
        self.call(kind)
    }

    pub(super) fn call(&mut self, kind: CallKind) -> Parsed<Instruction> {
        let flags = self.flags(Flags::FAST)?;
        let start = self.token.start;
        self.skip_calling_convention()?;
        self.skip_attributes()?;
        let space = self
            .address_space()?
            .unwrap_or(self.module.types.data_layout().program_space);
        let leading = self.text_since(start);
        let written = self.any_type()?;
        let callee = self.callee(written, space)?;

        let (mut arguments, mut argument_attributes) = (Vec::new(), Vec::new());
        self.expect(b'(')?;
        self.parameters(&mut |parser| {
            let ty = parser.value_type()?;
            argument_attributes.push(parser.attributes()?);
            parser.value(ty).map(|argument| arguments.push(argument))
        })?;
        let (signature, result) = match self.module.types.signature(written) {
            Some(signature) => (written, signature.result),
            None => {
                let params = arguments
                    .iter()
                    .map(|&argument| self.module.type_of(&self.body, argument))
                    .collect();
                (
                    self.signature(
                        Signature {
                            result: written,
                            params,
                            variadic: false,
                        },
                        start,
                    )?,
                    written,
                )
            }
        };
        let callee_type = self.module.pointer_to(signature, space);
        let callee = self.resolve_callee(callee, callee_type)?;
        self.note_callee(callee, signature);
        arguments.insert(0, callee);

        let trailing = self.attributes()?;
        let bundles = self.bundles(&mut arguments)?;
        let blocks = self.call_destinations(kind)?;
        let call = Call {
            kind,
            signature,
            leading,
            argument_attributes,
            trailing,
            bundles,
        };
        Ok(Instruction {
            flags,
            ..with_blocks(Op::Call(Box::new(call)), result, arguments, blocks)
        })
    }

    fn callee(&mut self, written: Type, space: u32) -> Parsed<Callee<'a>> {
        let token = self.token;
        if self.eat_word("asm") {
            while matches!(
                self.token.text,
                "sideeffect" | "alignstack" | "inteldialect" | "unwind"
            ) {
                self.advance();
            }
            self.string()?;
            self.expect(b',')?;
            self.string()?;
            Ok(Callee::InlineAsm(self.text_since(token.start)))
        } else if self.at_expression() {
            self.expression().map(Callee::Expression)
        } else if matches!(
            token.text,
            "dso_local_equivalent" | "no_cfi" | "ptrauth" | "blockaddress"
        ) {
            let ty = self.module.pointer_to(written, space);
            self.constant(ty).map(Callee::Expression)
        } else {
            Ok(Callee::Token(self.advance()))
        }
    }

    fn resolve_callee(&mut self, callee: Callee, ty: Type) -> Parsed<Value> {
        Ok(Value::Const(match callee {
            Callee::Token(token) if token.kind == Kind::Local => return self.use_local(token, ty),
            Callee::Token(token) => self.one_token_constant(token, ty)?,
            Callee::InlineAsm(text) => self.module.constants.intern(ty, Constant::InlineAsm(text)),
            Callee::Expression(constant) => constant,
        }))
    }

    fn bundles(&mut self, operands: &mut Vec<Value>) -> Parsed<Vec<Bundle>> {
        let mut bundles = Vec::new();
        if self.eat(b'[') {
            self.list(b']', &mut |parser| {
                let start = parser.token.start;
                parser.string()?;
                let tag = parser.text_since(start);
                parser.expect(b'(')?;
                let values = parser.collect(b')', Self::typed_value)?;
                bundles.push(Bundle {
                    tag,
                    operand_count: values.len() as u32,
                });
                operands.extend(values);
                Ok(())
            })?;
        }
        Ok(bundles)
    }

    fn call_destinations(&mut self, kind: CallKind) -> Parsed<Vec<BlockId>> {
        if !matches!(kind, CallKind::Invoke | CallKind::CallBr) {
            return Ok(Vec::new());
        }
        self.expect_word("to")?;
        let mut blocks = vec![self.label()?];
        if kind == CallKind::Invoke {
            self.expect_word("unwind")?;
            blocks.push(self.label()?);
        } else {
            blocks.extend(self.label_list()?);
        }
        Ok(blocks)
    }

    pub(super) fn landing_pad(&mut self) -> Parsed<Instruction> {
        let ty = self.value_type()?;
        let cleanup = self.eat_word("cleanup");
        let mut clauses = Vec::new();
        while matches!(self.token.text, "catch" | "filter") {
            let keyword = self.advance();
            let clause = self.typed_constant()?;
            let is_array = matches!(
                self.module.types[self.module.constants.type_of(clause)],
                TypeKind::Array { .. }
            );
            if is_array != (keyword.text == "filter") {
                return error_at(
                    keyword.start,
                    format!("'{}' clause has an invalid type", keyword.text),
                );
            }
            clauses.push(Value::Const(clause));
        }
        Ok(Instruction::new(Op::LandingPad { cleanup }, ty, clauses))
    }

    pub(super) fn catch_switch(&mut self) -> Parsed<Instruction> {
        let parent = self.token_after("within")?;
        let mut blocks = self.label_list()?;
        let unwind = self.unwind_destination()?;
        blocks.extend(unwind);
        Ok(with_blocks(
            Op::CatchSwitch {
                unwinds_to_caller: unwind.is_none(),
            },
            Type::TOKEN,
            vec![parent],
            blocks,
        ))
    }

    pub(super) fn funclet_pad(&mut self, op: Op) -> Parsed<Instruction> {
        let mut operands = vec![self.token_after("within")?];
        self.expect(b'[')?;
        operands.extend(self.collect(b']', Self::typed_value)?);
        Ok(Instruction::new(op, Type::TOKEN, operands))
    }

    pub(super) fn funclet_return(&mut self, op: Op) -> Parsed<Instruction> {
        let pad = self.token_after("from")?;
        let destination = if op == Op::CatchRet {
            self.expect_word("to")?;
            Some(self.label()?)
        } else {
            self.unwind_destination()?
        };
        Ok(with_blocks(
            op,
            Type::VOID,
            vec![pad],
            Vec::from_iter(destination),
        ))
    }

    fn token_after(&mut self, keyword: &str) -> Parsed<Value> {
        self.expect_word(keyword)?;
        self.value(Type::TOKEN)
    }

    /// `unwind to caller` or `unwind label %name`
    fn unwind_destination(&mut self) -> Parsed<Option<BlockId>> {
        self.expect_word("unwind")?;
        if self.eat_word("to") {
            self.expect_word("caller").map(|()| None)
        } else {
            self.label().map(Some)
        }
    }
}
