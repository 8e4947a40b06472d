//! Global variables and aliases, and the names that all globals share.

use super::Parser;
use super::error::{Parsed, error_at};
use super::lexer::{Kind, Token};
use crate::ir::{Constant, Function, Global, GlobalId, GlobalKind, Name, Symbol, Type, Value};

/// The type of a global that only metadata or `blockaddress` has mentioned so far.
const UNKNOWN: Type = Type::VOID;

impl Parser<'_> {
    /// `@name = ...`
    pub(super) fn global(&mut self) -> Parsed<()> {
        let token = self.advance();
        let name = self.global_definition_name(token)?;
        self.expect(b'=')?;
        let start = self.token.start;
        let is_external = self.skip_linkage()?;
        let mut space = self.address_space()?.unwrap_or(0);
        self.eat_word("externally_initialized");
        let leading = self.text_since(start);
        let keyword = self.advance();
        let (value_type, kind) = match keyword.text {
            "global" | "constant" => {
                let ty = self.storable_type()?;
                let initializer = if is_external {
                    None
                } else {
                    Some(self.constant(ty)?)
                };
                (
                    ty,
                    GlobalKind::Variable {
                        constant: keyword.text == "constant",
                        initializer,
                    },
                )
            }
            "alias" | "ifunc" => {
                let ty = self.any_type()?;
                self.expect(b',')?;
                let at = self.token.start;
                let target = if self.at_expression() {
                    self.expression()?
                } else {
                    self.typed_constant()?
                };
                let Some(target_space) = self
                    .module
                    .types
                    .address_space(self.module.constants.type_of(target))
                else {
                    return error_at(at, "an alias or ifunc must have pointer type");
                };
                space = target_space;
                (
                    ty,
                    if keyword.text == "alias" {
                        GlobalKind::Alias { target }
                    } else {
                        GlobalKind::IFunc { resolver: target }
                    },
                )
            }
            _ => return error_at(keyword.start, "expected 'global' or 'constant'"),
        };
        let trailing = self.global_properties()?;
        let ty = self.module.pointer_to(value_type, space);
        self.define_global(
            token,
            Global {
                name,
                ty,
                value_type,
                leading,
                trailing,
                kind,
            },
        )
    }

    /// Everything after the initializer, with its commas.
    fn global_properties(&mut self) -> Parsed<Symbol> {
        let start = self.token.start;
        while self.eat(b',') {
            if self.token.kind == Kind::Metadata {
                self.skip_attachment()?;
            } else if !self.skip_placement()? {
                return self.expected("a global variable property");
            }
        }
        self.skip_attributes()?;
        Ok(self.text_since(start))
    }

    pub(super) fn global_definition_name(&mut self, token: Token) -> Parsed<Name> {
        let name = self.name(token)?;
        self.globals.number(name, token.start)
    }

    pub(super) fn define_global(&mut self, token: Token, global: Global) -> Parsed<()> {
        let name = global.name;
        let id = match self.globals.promised(name, token)? {
            Some(id) => {
                if self.module[id].ty != UNKNOWN {
                    self.check_use(token, global.ty, self.module[id].ty)?;
                }
                self.module[id] = global;
                id
            }
            None => self.module.create_global(global),
        };
        self.globals.define(name, id);
        self.module.order.push(id);
        Ok(())
    }

    /// The global that a token names, whatever its type.
    pub(super) fn mention_global(&mut self, token: Token) -> Parsed<GlobalId> {
        let name = self.name(token)?;
        Ok(self.globals.get(name).unwrap_or_else(|| {
            let placeholder = Global {
                name,
                ty: UNKNOWN,
                value_type: UNKNOWN,
                leading: Symbol::EMPTY,
                trailing: Symbol::EMPTY,
                kind: GlobalKind::Variable {
                    constant: false,
                    initializer: None,
                },
            };
            self.globals
                .promise(name, self.module.create_global(placeholder), token.start)
        }))
    }

    /// The global that a token names, whose address must have type `ty`.
    pub(super) fn use_global(&mut self, token: Token, ty: Type) -> Parsed<GlobalId> {
        if !self.module.types.is_pointer(ty) {
            return error_at(
                token.start,
                "global variable reference must have pointer type",
            );
        }
        let global = self.mention_global(token)?;
        if self.module[global].ty == UNKNOWN {
            self.module[global].ty = ty;
        }
        self.check_use(token, self.module[global].ty, ty)?;
        Ok(global)
    }

    /// Remembers how a function was first called, in case it is an undeclared intrinsic.
    pub(super) fn note_callee(&mut self, callee: Value, signature: Type) {
        if let Some(&Constant::Global(global)) = callee
            .as_const()
            .map(|callee| &self.module.constants[callee])
            && self.module[global].value_type == UNKNOWN
        {
            self.module[global].value_type = signature;
            self.early_callees.push(global);
        }
    }

    pub(super) fn declare_intrinsics(&mut self) {
        for global in std::mem::take(&mut self.early_callees) {
            let Global {
                name, value_type, ..
            } = self.module[global];
            if self.globals.is_pending(name) && self.module.global_name(global).starts_with("llvm.")
            {
                let params = self
                    .module
                    .types
                    .signature(value_type)
                    .map_or(0, |signature| signature.params.len());
                let function = Function {
                    param_attributes: vec![Symbol::EMPTY; params],
                    is_implicit: true,
                    ..Function::default()
                };
                self.module[global].kind = GlobalKind::Function(Box::new(function));
                self.globals.define(name, global);
                self.module.order.push(global);
            }
        }
    }

    /// Checks that what `token` names is used with the type it is defined with.
    #[inline]
    pub(super) fn check_use(&self, token: Token, defined: Type, used: Type) -> Parsed<()> {
        if defined == used {
            return Ok(());
        }
        let (defined, used) = (self.module.type_text(defined), self.module.type_text(used));
        error_at(
            token.start,
            format!(
                "'{}' defined with type '{defined}' but expected '{used}'",
                token.text
            ),
        )
    }
}
