//! Functions: their headers, blocks and local names.

use super::error::{Parsed, error_at};
use super::lexer::{Kind, Token};

use super::{Local, Parser};
use crate::ir::{
    Argument, BlockId, ConstId, Function, Global, GlobalKind, InstId, Instruction, Name, Op,
    Signature, Type, Value,
};

impl Parser<'_> {
    /// `define ...` or `declare ...`
    pub(super) fn function(&mut self) -> Parsed<()> {
        let is_definition = self.advance().text == "define";
        let mut function = Box::new(Function::default());
        if !is_definition {
            function.attachments = self.function_attachments()?;
        }
        let start = self.token.start;
        self.skip_linkage()?;
        self.skip_calling_convention()?;
        self.skip_attributes()?;
        let leading = self.text_since(start);
        let result = self.any_type()?;
        let token = self.expect_kind(Kind::Global, "function name")?;
        let name = self.global_definition_name(token)?;

        self.expect(b'(')?;
        let variadic =
            self.parameters(&mut |parser| parser.argument(&mut function, is_definition))?;
        let params = self
            .body
            .arguments
            .iter()
            .map(|argument| argument.ty)
            .collect();
        let value_type = self.signature(
            Signature {
                result,
                params,
                variadic,
            },
            start,
        )?;

        let start = self.token.start;
        let _ = self.eat_word("unnamed_addr") || self.eat_word("local_unnamed_addr");
        let space = self
            .address_space()?
            .unwrap_or(self.module.types.data_layout().program_space);
        self.skip_attributes()?;
        while self.skip_placement()? {}
        let trailing = self.text_since(start);
        function.prefix = self.constant_after("prefix")?;
        function.prologue = self.constant_after("prologue")?;
        function.personality = self.constant_after("personality")?;
        if is_definition {
            function.attachments = self.function_attachments()?;
            self.blocks()?;
        }
        function.body = Some(std::mem::take(&mut self.body)).filter(|_| is_definition);
        self.locals.clear();

        let ty = self.module.pointer_to(value_type, space);
        let kind = GlobalKind::Function(function);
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

    fn argument(&mut self, function: &mut Function, is_definition: bool) -> Parsed<()> {
        let ty = self.value_type()?;
        function.param_attributes.push(self.attributes()?);
        let token = self.token;
        let mut name = self.optional_name(Kind::Local)?;
        if is_definition {
            name = self.locals.number(name, token.start)?;
            self.locals.promised(name, token)?;
            self.locals.define(
                name,
                Local::Value(Value::Argument(self.body.arguments.len() as u32)),
            );
        }
        self.body.arguments.push(Argument { ty, name });
        Ok(())
    }

    fn optional_name(&mut self, kind: Kind) -> Parsed<Name> {
        if self.token.kind != kind {
            return Ok(Name::Unnamed);
        }
        let token = self.advance();
        self.name(token)
    }

    fn constant_after(&mut self, keyword: &str) -> Parsed<Option<ConstId>> {
        self.eat_word(keyword)
            .then(|| self.typed_constant())
            .transpose()
    }

    fn blocks(&mut self) -> Parsed<()> {
        self.expect(b'{')?;
        loop {
            let block = self.block_header()?;
            while !self.statement(block)? {}
            while self.token.text == "uselistorder" {
                self.skip_use_list_order()?;
            }
            if self.eat(b'}') {
                self.body.shrink_to_fit();
                return self.locals.finish(self.source, "value");
            }
        }
    }

    fn block_header(&mut self) -> Parsed<BlockId> {
        let token = self.token;
        let name = self.optional_name(Kind::Label)?;
        let name = self.locals.number(name, token.start)?;
        let block = match self.locals.promised(name, token)? {
            None => self.body.create_block(name),
            Some(Local::Block(block)) => block,
            Some(Local::Value(_)) => {
                return error_at(token.start, "this block's name was used for a value");
            }
        };
        self.locals.define(name, Local::Block(block));
        self.body.order.push(block);
        Ok(block)
    }

    /// Reads one instruction into `block`, and says whether it ends the block.
    fn statement(&mut self, block: BlockId) -> Parsed<bool> {
        let token = self.token;
        let name = self.optional_name(Kind::Local)?;
        if token.kind == Kind::Local {
            self.expect(b'=')?;
        }
        let start = self.token.start;
        let mut inst = self.instruction()?;
        self.check_types(&inst, start)?;
        inst.attachments = self.instruction_attachments()?;
        let is_terminator = inst.op.is_terminator();
        let id = if inst.ty != Type::VOID {
            inst.name = self.locals.number(name, token.start)?;
            self.define_local(token, inst)?
        } else if name == Name::Unnamed {
            self.body.create(inst)
        } else {
            return error_at(
                token.start,
                "instructions returning void cannot have a name",
            );
        };
        self.body.append(id, block);
        Ok(is_terminator)
    }

    fn define_local(&mut self, token: Token, inst: Instruction) -> Parsed<InstId> {
        let name = inst.name;
        let id = match self.locals.promised(name, token)? {
            None => self.body.create(inst),
            Some(Local::Value(Value::Inst(id))) => {
                self.check_use(token, inst.ty, self.body[id].ty)?;
                self.body[id] = inst;
                id
            }
            Some(_) => return error_at(token.start, "this value's name was used for a block"),
        };
        self.locals.define(name, Local::Value(Value::Inst(id)));
        Ok(id)
    }

    pub(super) fn typed_value(&mut self) -> Parsed<Value> {
        let ty = self.value_type()?;
        self.value(ty)
    }

    pub(super) fn value(&mut self, ty: Type) -> Parsed<Value> {
        if ty == Type::METADATA {
            self.metadata_operand()
        } else if self.token.kind == Kind::Local {
            let token = self.advance();
            self.use_local(token, ty)
        } else {
            self.constant(ty).map(Value::Const)
        }
    }

    pub(super) fn use_local(&mut self, token: Token, ty: Type) -> Parsed<Value> {
        let name = self.name(token)?;
        let local = self.locals.get(name).unwrap_or_else(|| {
            let placeholder = self
                .body
                .create(Instruction::new(Op::Unreachable, ty, Vec::new()));
            self.locals
                .promise(name, Local::Value(Value::Inst(placeholder)), token.start)
        });
        let Local::Value(value) = local else {
            return error_at(
                token.start,
                format!("'{}' is a basic block, not a value", token.text),
            );
        };
        self.check_use(token, self.module.type_of(&self.body, value), ty)?;
        Ok(value)
    }

    /// `label %name`
    pub(super) fn label(&mut self) -> Parsed<BlockId> {
        self.expect_word("label")?;
        self.block_name()
    }

    pub(super) fn block_name(&mut self) -> Parsed<BlockId> {
        let token = self.expect_kind(Kind::Local, "a basic block")?;
        let name = self.name(token)?;
        let local = self.locals.get(name).unwrap_or_else(|| {
            self.locals.promise(
                name,
                Local::Block(self.body.create_block(name)),
                token.start,
            )
        });
        match local {
            Local::Block(block) => Ok(block),
            Local::Value(_) => error_at(
                token.start,
                format!("'{}' is not a basic block", token.text),
            ),
        }
    }
}
