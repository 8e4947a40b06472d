//! Constants and constant expressions. They are kept as written, not folded.

use super::Parser;
use super::error::{Parsed, error_at};
use super::instructions::{allowed_flags, pure_op};
use super::lexer::{Kind, Token, unescape};
use super::numbers::{float_literal, int_literal};
use crate::ir::{ConstId, Constant, Expr, InRange, Instruction, Op, Type, TypeKind, Value};

impl Parser<'_> {
    pub(super) fn typed_constant(&mut self) -> Parsed<ConstId> {
        let ty = self.value_type()?;
        self.constant(ty)
    }

    pub(super) fn constant(&mut self, ty: Type) -> Parsed<ConstId> {
        let token = self.token;
        let constant = match (token.kind, token.text) {
            (Kind::Punctuation(b'[' | b'{' | b'<'), _) => {
                self.nested(|parser| parser.aggregate(ty))?
            }
            (Kind::Word, "c") => self.bytes()?,
            (
                Kind::Word,
                "splat" | "blockaddress" | "dso_local_equivalent" | "no_cfi" | "ptrauth",
            ) => self.nested(|parser| parser.special_constant(ty))?,
            _ if self.at_expression() => self.expression()?,
            (Kind::Word | Kind::Number | Kind::Global, _) => {
                self.advance();
                return self.one_token_constant(token, ty);
            }
            (Kind::Local, _) => return error_at(token.start, "invalid use of function-local name"),
            _ => return self.expected("value token"),
        };
        let found = self.module.constants.type_of(constant);
        if found != ty {
            let (found, wanted) = (self.module.type_text(found), self.module.type_text(ty));
            return error_at(
                token.start,
                format!(
                    "constant expression type mismatch: got type '{found}' but expected '{wanted}'"
                ),
            );
        }
        Ok(constant)
    }

    pub(super) fn one_token_constant(&mut self, token: Token, ty: Type) -> Parsed<ConstId> {
        let storable = self.module.types.is_storable(ty) || ty == Type::TOKEN;
        let constant = match (token.text, &self.module.types[ty]) {
            _ if token.kind == Kind::Global => Constant::Global(self.use_global(token, ty)?),
            ("undef", _) if storable => Constant::Undef,
            ("poison", _) if storable => Constant::Poison,
            ("zeroinitializer", _) if storable => return Ok(self.module.zero(ty)),
            ("null", TypeKind::Pointer { .. }) | ("none", TypeKind::Token) => Constant::Zero,
            (_, &TypeKind::Int(width)) => Constant::Int(int_literal(token, width)?),
            (_, &TypeKind::Float(format)) => Constant::Float(float_literal(token, format)?),
            _ => {
                return error_at(
                    token.start,
                    format!("expected a value of type '{}'", self.module.type_text(ty)),
                );
            }
        };
        Ok(self.module.constants.intern(ty, constant))
    }

    fn bytes(&mut self) -> Parsed<ConstId> {
        self.advance();
        let bytes = unescape(self.string()?);
        let ty = self.module.types.intern(TypeKind::Array {
            element: Type::I8,
            len: bytes.len() as u64,
        });
        let constant = if bytes.iter().all(|&byte| byte == 0) {
            Constant::Zero
        } else {
            Constant::Bytes(bytes)
        };
        Ok(self.module.constants.intern(ty, constant))
    }

    fn aggregate(&mut self, ty: Type) -> Parsed<ConstId> {
        let open = self.advance();
        let packed = open.text == "<" && self.eat(b'{');
        let types = &self.module.types;
        let (close, fits) = match open.text {
            "[" => (b']', matches!(types[ty], TypeKind::Array { .. })),
            "<" if !packed => (b'>', types.is_vector(ty)),
            _ => (
                b'}',
                types.fields(ty).is_some_and(|fields| fields.1 == packed),
            ),
        };
        let members = self.collect(close, Self::typed_constant)?;
        if packed {
            self.expect(b'>')?;
        }
        let (types, constants) = (&self.module.types, &self.module.constants);
        let agrees = |(index, &member)| types.member(ty, index) == Some(constants.type_of(member));
        if !fits
            || types.member_count(ty) != Some(members.len() as u64)
            || !(0..).zip(&members).all(agrees)
        {
            return error_at(
                open.start,
                format!(
                    "these elements do not make a '{}'",
                    self.module.type_text(ty)
                ),
            );
        }
        Ok(self.module.aggregate(ty, members))
    }

    fn special_constant(&mut self, ty: Type) -> Parsed<ConstId> {
        let keyword = self.advance();
        if keyword.text == "splat" {
            return self.splat(ty);
        }
        let constant = match keyword.text {
            _ if !self.module.types.is_pointer(ty) => {
                return error_at(
                    keyword.start,
                    format!("'{}' must have pointer type", keyword.text),
                );
            }
            "blockaddress" => self.block_address()?,
            "ptrauth" => {
                self.expect(b'(')?;
                Constant::PtrAuth(self.collect(b')', Self::typed_constant)?)
            }
            _ => Constant::Marked {
                keyword: self.text_since(keyword.start),
                target: self.constant(ty)?,
            },
        };
        Ok(self.module.constants.intern(ty, constant))
    }

    fn splat(&mut self, ty: Type) -> Parsed<ConstId> {
        self.expect(b'(')?;
        let at = self.token.start;
        let lane = self.typed_constant()?;
        self.expect(b')')?;
        if !self.module.types.is_vector(ty)
            || self.module.types.scalar(ty) != self.module.constants.type_of(lane)
        {
            return error_at(
                at,
                format!("this splat does not make a '{}'", self.module.type_text(ty)),
            );
        }
        self.module.dialect.splats = true;
        Ok(self.module.splat(ty, lane))
    }

    fn block_address(&mut self) -> Parsed<Constant> {
        self.expect(b'(')?;
        let function = self.expect_kind(Kind::Global, "function name in blockaddress")?;
        self.expect(b',')?;
        let label = self.expect_kind(Kind::Local, "basic block name in blockaddress")?;
        self.expect(b')')?;
        let (function, block) = (self.mention_global(function)?, self.name(label)?);
        self.block_addresses.push((function, block, label.start));
        Ok(Constant::BlockAddress { function, block })
    }

    pub(super) fn at_expression(&self) -> bool {
        self.token.kind == Kind::Word && pure_op(self.token.text).is_some()
    }

    pub(super) fn expression(&mut self) -> Parsed<ConstId> {
        self.nested(|parser| {
            let start = parser.token.start;
            let inst = parser.expression_as_instruction()?;
            parser.check_types(&inst, start)?;
            let operands = inst
                .operands
                .iter()
                .filter_map(|operand| operand.as_const())
                .collect();
            Ok(parser.module.constants.intern(
                inst.ty,
                Constant::Expr(Expr {
                    op: inst.op,
                    flags: inst.flags,
                    operands,
                }),
            ))
        })
    }

    fn expression_as_instruction(&mut self) -> Parsed<Instruction> {
        let keyword = self.token;
        let Some(mut op) = pure_op(keyword.text) else {
            return self.expected("constant expression");
        };
        self.advance();
        let flags = self.flags(allowed_flags(&op))?;
        self.predicate(&mut op)?;
        let range_start = self.token.start;
        if let Op::GetElementPtr { in_range, .. } = &mut op
            && self.eat_word("inrange")
            && self.at(b'(')
        {
            self.skip_brackets()?;
            *in_range = InRange::Bytes(self.text_since(range_start));
        }
        self.expect(b'(')?;
        let operands =
            self.operands(&mut op, |parser| parser.typed_constant().map(Value::Const))?;
        let inst = self.finish_pure(op, flags, operands, keyword.start)?;
        self.expect(b')')?;
        Ok(inst)
    }
}
