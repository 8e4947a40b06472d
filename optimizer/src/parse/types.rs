//! Types.

use super::cursor::too_deep;
use super::error::{Failure, Parsed, error_at};
use super::lexer::Kind;
use super::{MAX_NESTING, Parser, Pointers};
use crate::arith::FloatFormat;
use crate::ir::{Lanes, Signature, Type, TypeKind, Types};

/// LLVM's own limit.
const MAX_INT_WIDTH: u32 = 1 << 23;

/// The longest vector that any back end can describe.
const MAX_LANES: u32 = 1 << 20;

impl Parser<'_> {
    /// Any type, `void` and function types included.
    pub(super) fn any_type(&mut self) -> Parsed<Type> {
        let start = self.token.start;
        let mut ty = self.base_type()?;
        for _ in self.depth..=MAX_NESTING {
            if self.eat(b'(') {
                ty = self.nested(|parser| parser.function_type(ty, start))?;
            } else if self.at(b'*') || self.token.text == "addrspace" {
                ty = self.typed_pointer(ty)?;
            } else {
                return Ok(ty);
            }
        }
        too_deep(start)
    }

    /// The type of a value.
    pub(super) fn value_type(&mut self) -> Parsed<Type> {
        let start = self.token.start;
        let ty = self.any_type()?;
        match self.module.types[ty] {
            TypeKind::Void => error_at(start, "void type only allowed for function results"),
            TypeKind::Function(_) => {
                error_at(start, "functions are not values, refer to them as pointers")
            }
            _ => Ok(ty),
        }
    }

    /// The type of something in memory.
    pub(super) fn storable_type(&mut self) -> Parsed<Type> {
        let start = self.token.start;
        let ty = self.any_type()?;
        // Intrinsics return tokens inside structs.
        if self.module.types.is_storable(ty) || ty == Type::TOKEN {
            Ok(ty)
        } else {
            error_at(start, "invalid element type")
        }
    }

    fn base_type(&mut self) -> Parsed<Type> {
        match self.token.kind {
            Kind::Word => self.keyword_type(),
            Kind::Local => self.named_type(),
            Kind::Punctuation(b'[' | b'{' | b'<') => self.nested(Self::bracketed_type),
            _ => self.expected("type"),
        }
    }

    fn keyword_type(&mut self) -> Parsed<Type> {
        let token = self.advance();
        let kind = match token.text.as_bytes() {
            b"i1" => return Ok(Type::I1),
            b"i8" => return Ok(Type::I8),
            b"i32" => return Ok(Type::I32),
            b"i64" => return Ok(Type::I64),
            b"void" => return Ok(Type::VOID),
            b"label" => return Ok(Type::LABEL),
            b"metadata" => return Ok(Type::METADATA),
            b"token" => return Ok(Type::TOKEN),
            b"ptr" => return self.opaque_pointer(),
            b"x86_mmx" => TypeKind::Target {
                text: self.text_since(token.start),
                bits: 64,
            },
            b"x86_amx" => TypeKind::Target {
                text: self.text_since(token.start),
                bits: 8192,
            },
            b"target" if self.at(b'(') => {
                self.skip_brackets()?;
                TypeKind::Target {
                    text: self.text_since(token.start),
                    bits: 0,
                }
            }
            [b'i', b'0'..=b'9', ..] => match token.text[1..].parse() {
                Ok(width @ 1..=MAX_INT_WIDTH) => TypeKind::Int(width),
                _ => return error_at(token.start, "bitwidth for integer type out of range"),
            },
            _ => match FloatFormat::from_name(token.text) {
                Some(format) => TypeKind::Float(format),
                None => return error_at(token.start, "expected type"),
            },
        };
        Ok(self.module.types.intern(kind))
    }

    fn opaque_pointer(&mut self) -> Parsed<Type> {
        if self.pointers == Pointers::Typed {
            return Err(Box::new(Failure::StartOver(Pointers::Opaque)));
        }
        self.pointers = Pointers::Opaque;
        Ok(self
            .address_space()?
            .map_or(Type::PTR, |space| self.module.types.pointer(None, space)))
    }

    fn typed_pointer(&mut self, pointee: Type) -> Parsed<Type> {
        if self.pointers == Pointers::Undecided {
            return Err(Box::new(Failure::StartOver(Pointers::Typed)));
        }
        if matches!(
            pointee,
            Type::VOID | Type::LABEL | Type::METADATA | Type::TOKEN
        ) {
            return error_at(
                self.token.start,
                "pointers to this type are invalid; use i8* instead",
            );
        }
        let space = self.address_space()?.unwrap_or(0);
        self.expect(b'*')?;
        Ok(self.module.pointer_to(pointee, space))
    }

    /// An optional `addrspace(N)`.
    pub(super) fn address_space(&mut self) -> Parsed<Option<u32>> {
        if !self.eat_word("addrspace") {
            return Ok(None);
        }
        self.expect(b'(')?;
        let layout = self.module.types.data_layout();
        let symbolic = match self.token.text {
            "\"A\"" => Some(layout.alloca_space),
            "\"G\"" => Some(layout.global_space),
            "\"P\"" => Some(layout.program_space),
            _ => None,
        };
        let space = match symbolic {
            Some(space) => {
                self.advance();
                space
            }
            None => self.unsigned()?,
        };
        self.expect(b')')?;
        Ok(Some(space))
    }

    fn named_type(&mut self) -> Parsed<Type> {
        let token = self.advance();
        let name = self.name(token)?;
        Ok(self.struct_names.get(name).unwrap_or_else(|| {
            self.struct_names.promise(
                name,
                self.module.types.intern(TypeKind::Named(name)),
                token.start,
            )
        }))
    }

    fn bracketed_type(&mut self) -> Parsed<Type> {
        let open = self.advance();
        let kind = if open.text == "[" {
            let len = self.unsigned()?;
            self.expect_word("x")?;
            let element = self.storable_type()?;
            self.expect(b']')?;
            TypeKind::Array { element, len }
        } else if open.text == "{" || self.eat(b'{') {
            TypeKind::Struct {
                fields: self.collect(b'}', Self::storable_type)?,
                packed: open.text == "<",
            }
        } else {
            self.vector_type()?
        };
        if open.text == "<" {
            self.expect(b'>')?;
        }
        Ok(self.module.types.intern(kind))
    }

    fn vector_type(&mut self) -> Parsed<TypeKind> {
        let start = self.token.start;
        let scalable = self.eat_word("vscale");
        if scalable {
            self.expect_word("x")?;
        }
        let count = self.unsigned()?;
        self.expect_word("x")?;
        let element = self.any_type()?;
        match self.module.types[element] {
            _ if !(1..=MAX_LANES).contains(&count) => error_at(
                start,
                format!("a vector must have 1 to {MAX_LANES} elements"),
            ),
            TypeKind::Int(_) | TypeKind::Float(_) | TypeKind::Pointer { .. } => {
                Ok(TypeKind::Vector {
                    element,
                    lanes: Lanes { count, scalable },
                })
            }
            _ => error_at(start, "invalid vector element type"),
        }
    }

    fn function_type(&mut self, result: Type, start: usize) -> Parsed<Type> {
        let mut params = Vec::new();
        let variadic =
            self.parameters(&mut |parser| parser.value_type().map(|param| params.push(param)))?;
        self.signature(
            Signature {
                result,
                params,
                variadic,
            },
            start,
        )
    }

    /// Reads parameters up to their `)`, and says whether `...` ended them.
    pub(super) fn parameters(
        &mut self,
        item: &mut dyn FnMut(&mut Self) -> Parsed<()>,
    ) -> Parsed<bool> {
        let mut variadic = false;
        self.list(b')', &mut |parser| {
            if variadic {
                return parser.expected("')' after '...'");
            }
            variadic = parser.eat_word("...");
            if variadic { Ok(()) } else { item(parser) }
        })?;
        Ok(variadic)
    }

    pub(super) fn signature(&mut self, signature: Signature, at: usize) -> Parsed<Type> {
        if matches!(
            self.module.types[signature.result],
            TypeKind::Label | TypeKind::Metadata | TypeKind::Function(_)
        ) {
            return error_at(at, "invalid function return type");
        }
        Ok(self.module.types.intern(TypeKind::Function(signature)))
    }

    /// `%name = type ...`
    pub(super) fn type_definition(&mut self) -> Parsed<()> {
        let token = self.advance();
        let name = self.name(token)?;
        let promised = self.struct_names.promised(name, token)?;
        self.expect(b'=')?;
        self.expect_word("type")?;
        let is_struct = self.at(b'{') || (self.at(b'<') && self.peek().text == "{");
        if !is_struct && self.token.text != "opaque" {
            // Any other type only gets a nickname.
            let ty = self.any_type()?;
            if promised.is_some() || self.struct_names.get(name).is_some() {
                return error_at(token.start, "forward references to non-struct type");
            }
            self.struct_names.define(name, ty);
            self.module.types.nicknames.push((name, ty));
            return self.check_nesting_of(ty, token.start);
        }
        let named = self.module.types.intern(TypeKind::Named(name));
        self.struct_names.define(name, named);
        let body = if self.eat_word("opaque") {
            None
        } else {
            Some(self.base_type()?)
        };
        self.module.types.define(named, body);
        self.struct_definitions.push(token.start);
        Ok(())
    }

    /// Nicknames could otherwise stack up a type too deep or too large to print.
    fn check_nesting_of(&self, ty: Type, at: usize) -> Parsed<()> {
        const MAX_PARTS: usize = 100_000;
        let types = &self.module.types;
        let mut pending = vec![(ty, 0)];
        for _ in 0..MAX_PARTS {
            let Some((ty, depth)) = pending.pop() else {
                return Ok(());
            };
            if depth > MAX_NESTING {
                return too_deep(at);
            }
            pending.extend(
                spelt_parts(&types[ty])
                    .into_iter()
                    .map(|part| (part, depth + 1)),
            );
        }
        error_at(
            at,
            format!("this type expands to more than {MAX_PARTS} parts; make it a struct"),
        )
    }

    /// Refuses structs that hold themselves, or hold others so deep that sizing them would
    /// overflow the stack.
    pub(super) fn check_struct_nesting(&self) -> Parsed<()> {
        let types = &self.module.types;
        let mut heights = vec![None; types.count()];
        for (&named, &at) in types.definitions.iter().zip(&self.struct_definitions) {
            if height(types, named, MAX_NESTING, &mut heights).is_none() {
                return error_at(
                    at,
                    format!(
                        "this struct contains itself, or nests more than {MAX_NESTING} levels deep"
                    ),
                );
            }
        }
        Ok(())
    }
}

/// The types that are spelt out inside this one.
fn spelt_parts(kind: &TypeKind) -> Vec<Type> {
    match kind {
        TypeKind::Pointer { pointee, .. } => pointee.iter().copied().collect(),
        TypeKind::Vector { element, .. } | TypeKind::Array { element, .. } => vec![*element],
        TypeKind::Struct { fields, .. } => fields.clone(),
        TypeKind::Function(signature) => [&signature.params[..], &[signature.result]].concat(),
        _ => Vec::new(),
    }
}

/// How many aggregates deep `ty` goes, unless that is more than `allowed`.
fn height(types: &Types, ty: Type, allowed: usize, known: &mut [Option<usize>]) -> Option<usize> {
    if !types.is_aggregate(ty) {
        return Some(0);
    }
    if known[ty.index()].is_none() {
        let mut tallest = 0;
        for member in spelt_parts(&types[types.body(ty).unwrap_or(ty)]) {
            tallest = tallest.max(height(types, member, allowed.checked_sub(1)?, known)?);
        }
        known[ty.index()] = Some(tallest + 1);
    }
    known[ty.index()].filter(|&height| height <= allowed)
}
