//! Calls: finding the callee, holding values to their attributes, and entering a definition.

use std::rc::Rc;

use super::access::Place;
use super::attributes::effect;
use super::evaluate::Operation;
use super::machine::Caller;
use super::{Attributes, Machine, Region, Shape, Step, Stop, Val, give_up};
use crate::ir::{Body, Call, CallKind, Constant, GlobalId, InstId, Instruction, Op, Symbol, Value};

/// Keeps the interpreter's own recursion well within a thread's stack.
const MAX_CALL_DEPTH: usize = 48;

/// A call whose operands have been evaluated.
pub(super) struct Site<'p> {
    pub inst: &'p Instruction,
    pub call: &'p Call,
    pub address: u64,
    /// Absent for inline assembly, and for a pointer that came from outside.
    pub callee: Option<GlobalId>,
    pub arguments: Vec<Val>,
    pub shapes: Vec<&'p Rc<Shape>>,
    pub result: &'p Rc<Shape>,
    /// Whether `unreachable` comes next.
    pub is_dead_end: bool,
}

impl Site<'_> {
    pub fn operation(&self) -> Operation<'_> {
        let input = self.shapes.first().unwrap_or(&self.result);
        Operation {
            flags: self.inst.flags,
            input,
            output: self.result,
            operands: &self.arguments,
        }
    }
}

/// Which of a call's attribute lists.
#[derive(Clone, Copy)]
pub(super) enum Slot {
    Function,
    Result,
    Argument(usize),
}

impl<'p> Machine<'p, '_> {
    pub(super) fn call(
        &mut self,
        body: &'p Body,
        id: InstId,
        call: &'p Call,
        operands: &[Val],
    ) -> Step<Val> {
        let (inst, site) = (&body[id], self.site(body, id, call, operands)?);
        let name = site
            .callee
            .and_then(|_| self.program.linker.symbol_at(site.address))
            .map_or("", |symbol| &symbol.name);
        let result = if let Some(intrinsic) = name.strip_prefix("llvm.") {
            self.intrinsic(intrinsic, &site, &operands[1 + site.arguments.len()..])?
        } else {
            self.check_callee(name, &site)?;
            match (self.library_call(name, &site), site.callee) {
                (Some(result), _) => result?,
                (None, Some(callee)) if self.program.module[callee].body().is_some() => {
                    self.enter(callee, site.arguments.clone())?
                }
                (None, _) => self.external_call(&site)?,
            }
        };
        if !site.result.holds(&result) {
            return give_up(format!("declares @{name} with the wrong types"));
        }
        if self
            .lists(&site, Slot::Function)
            .iter()
            .any(|list| list.noreturn)
        {
            return Err(Stop::Undefined("returns from a `noreturn` function"));
        }
        let mut result = self
            .evaluator
            .apply_fast_math(inst.flags, site.result, result);
        for list in self
            .lists(&site, Slot::Result)
            .iter()
            .chain([&self.attachments(inst)])
        {
            result = self.enforce(list, site.result, result)?;
        }
        Ok(result)
    }

    fn site(
        &mut self,
        body: &'p Body,
        id: InstId,
        call: &'p Call,
        operands: &[Val],
    ) -> Step<Site<'p>> {
        let (program, module, inst) = (self.program, self.program.module, &body[id]);
        let next = inst
            .blocks
            .first()
            .map_or(body.next(id), |&normal| body.first(normal));
        let address = operands[0].decisive("calls a poison pointer")?.low_u64();
        let is_asm = matches!(inst.operands[0], Value::Const(callee) if matches!(module.constants[callee], Constant::InlineAsm(_)));
        let callee = program.global_at(address).filter(|_| !is_asm);
        let callable = match callee {
            Some(global) => {
                module[global].function().is_some() && program.address_of(global) == address
            }
            None => {
                is_asm
                    || matches!(
                        program.linker.space.region(address),
                        Region::Buffer(_) | Region::Elsewhere
                    )
            }
        };
        if !callable {
            return Err(Stop::Undefined("calls something that is not a function"));
        }
        let result = program.shape(inst.ty)?;
        let mut site = Site {
            inst,
            call,
            address,
            callee,
            arguments: Vec::new(),
            shapes: Vec::new(),
            result,
            is_dead_end: next.is_some_and(|next| body[next].op == Op::Unreachable),
        };
        for index in 0..call.argument_attributes.len() {
            let shape = program.shape(module.type_of(body, inst.operands[index + 1]))?;
            let mut value = operands[index + 1].clone();
            for list in self.lists(&site, Slot::Argument(index)) {
                value = self.enforce(&list, shape, value)?;
            }
            site.arguments.push(value);
            site.shapes.push(shape);
        }
        Ok(site)
    }

    fn check_callee(&self, name: &str, site: &Site) -> Step<()> {
        if site.call.kind == CallKind::CallBr
            || site
                .call
                .bundles
                .iter()
                .any(|bundle| &self.program.module.symbols[bundle.tag] != "\"kcfi\"")
        {
            return give_up("uses `callbr` or an operand bundle");
        }
        let Some(callee) = site.callee else {
            return Ok(());
        };
        if self.program.module[callee].value_type != site.call.signature {
            return give_up(format!("calls @{name} with another signature"));
        }
        let [ours, theirs] = self.lists(site, Slot::Result);
        if ours.convention != theirs.convention {
            return Err(Stop::Undefined(
                "calls a function with the wrong convention",
            ));
        }
        Ok(())
    }

    /// The attributes at the call, and those of the callee.
    pub(super) fn lists(&self, site: &Site, slot: Slot) -> [Rc<Attributes>; 2] {
        let callee = site.callee.map(|callee| &self.program.module[callee]);
        let (ours, theirs) = match slot {
            Slot::Function => (site.call.trailing, callee.map(|callee| callee.trailing)),
            Slot::Result => (site.call.leading, callee.map(|callee| callee.leading)),
            Slot::Argument(index) => {
                let declared = callee
                    .and_then(|callee| callee.function()?.param_attributes.get(index).copied());
                (site.call.argument_attributes[index], declared)
            }
        };
        [ours, theirs.unwrap_or(Symbol::EMPTY)].map(|list| self.program.attributes(list))
    }

    /// Turns what `limits` rules out into poison or undefined behaviour.
    pub(super) fn enforce(&self, limits: &Attributes, shape: &Shape, value: Val) -> Step<Val> {
        let value = if limits.restricts(shape.scalar()) {
            shape.map(&value, &mut |shape, scalar| {
                if limits.rejects(shape, scalar) {
                    Val::Poison
                } else {
                    scalar.clone()
                }
            })
        } else {
            value
        };
        if limits.noundef && !value.is_defined() {
            return Err(Stop::Undefined(
                "has poison or a forbidden value where `noundef` is promised",
            ));
        }
        if let Some(address) = value
            .bits()
            .filter(|address| limits.dereferenceable > 0 && !address.is_zero())
        {
            self.evaluator
                .memory
                .accessible(address.low_u64(), limits.dereferenceable)?;
        }
        Ok(value)
    }

    /// Runs a function that has a body.
    pub(super) fn enter(&mut self, id: GlobalId, mut arguments: Vec<Val>) -> Step<Val> {
        let (program, global) = (self.program, &self.program.module[id]);
        let (Some(function), Some(body)) = (global.function(), global.body()) else {
            return give_up("has no body");
        };
        let attributes = program.attributes(global.trailing);
        self.check_runnable(id, &attributes)?;
        self.entered.insert(id);
        self.callers.push(Caller {
            ruled_out: attributes.ruled_out,
            ..Caller::default()
        });
        let parameters: Vec<_> = function
            .param_attributes
            .iter()
            .map(|&list| program.attributes(list))
            .collect();
        for (index, parameter) in parameters.iter().enumerate() {
            arguments[index] = self.receive(
                parameter,
                program.shape(body.arguments[index].ty)?,
                &arguments,
                index,
            )?;
        }
        let dying = parameters
            .iter()
            .zip(&arguments)
            .filter(|(parameter, _)| parameter.dead_on_return);
        let dying: Vec<u64> = dying
            .filter_map(|(_, pointer)| Some(pointer.bits()?.low_u64()))
            .collect();

        let outer = (self.evaluator.fast_math, self.evaluator.flushes_subnormals);
        (self.evaluator.fast_math, self.evaluator.flushes_subnormals) =
            (attributes.fast_math, attributes.flushes_subnormals);
        let result = self.run_body(id, body, arguments)?;
        (self.evaluator.fast_math, self.evaluator.flushes_subnormals) = outer;

        if attributes.noreturn {
            return Err(Stop::Undefined("returns from a `noreturn` function"));
        }
        for address in self
            .callers
            .pop()
            .into_iter()
            .flat_map(|caller| caller.allocas)
        {
            self.evaluator.memory.release(address);
        }
        for address in dying.into_iter().filter(|_| program.covers_all()) {
            self.evaluator.memory.object_mut(address)?.forget_contents();
        }
        let signature = program
            .module
            .types
            .signature(global.value_type)
            .expect("a function has one");
        self.enforce(
            &program.attributes(global.leading),
            program.shape(signature.result)?,
            result,
        )
    }

    fn check_runnable(&self, function: GlobalId, attributes: &Attributes) -> Step<()> {
        let linker = self.program.linker;
        if self.callers.len() == MAX_CALL_DEPTH {
            return give_up("recurses too deeply");
        }
        if attributes
            .vscale
            .is_some_and(|(least, most)| !(least..=most).contains(&linker.vscale))
        {
            return give_up("needs another vscale than the module's other functions");
        }
        if linker
            .symbol_at(self.program.address_of(function))
            .is_some_and(|symbol| symbol.changed)
        {
            return give_up("calls a function that only one module defines");
        }
        attributes.supported()
    }

    /// The value that a parameter has inside its function.
    fn receive(
        &mut self,
        parameter: &Attributes,
        shape: &Shape,
        arguments: &[Val],
        index: usize,
    ) -> Step<Val> {
        parameter.supported()?;
        let value = self.enforce(parameter, shape, arguments[index].clone())?;
        if let Some(ty) = &parameter.byval {
            let size = self.program.size_of_text(ty)?;
            let at = |address| Place {
                address,
                attachments: Symbol::EMPTY,
            };
            let cells = self.read(
                at(value.decisive("passes a poison pointer `byval`")?.low_u64()),
                size,
            )?;
            let copy = self.allocate_on_stack(size, parameter.align.max(16))?;
            self.write(at(copy), &cells)?;
            return Ok(Val::number(shape.width(), copy));
        }
        let (Shape::Pointer(_), Val::Bits(pointer)) = (shape, &value) else {
            return Ok(value);
        };
        let (address, space) = (pointer.low_u64(), self.program.linker.space);
        let read_only = parameter.ruled_out & effect::WRITE_ARGUMENTS != 0;
        // The outermost function's `noalias` arguments have buffers of their own.
        if read_only || (parameter.noalias && self.callers.len() > 1) {
            self.callers
                .last_mut()
                .expect("the function was entered")
                .guarded
                .push(address);
        }
        if parameter.noalias && address != 0 && self.alias_log.is_some() {
            let nearby = arguments
                .iter()
                .filter_map(Val::bits)
                .filter(|other| space.zone(other.low_u64()) == space.zone(address));
            if nearby.count() > 1 || self.world.is_shared(address) {
                return give_up("may break a promise about aliasing");
            }
        }
        Ok(value)
    }
}
