//! Instructions and their operands.

use super::Printer;
use crate::ir::{
    Access, BlockId, Call, CallKind, Flags, InRange, InstId, Instruction, MetadataOperand, Op,
    Symbol, Type, TypeKind, Value,
};

/// Starts the later lines of an `invoke` or `landingpad`.
const CONTINUATION: &str = "\n          ";

impl Printer<'_> {
    pub(super) fn instruction(&mut self, id: InstId) {
        let inst = &self.body[id];
        self.text("  ");
        if inst.ty != Type::VOID {
            self.value(Value::Inst(id));
            self.text(" = ");
        }
        self.opcode(&inst.op, inst.flags);
        match &inst.op {
            Op::Call(call) => self.call(inst, call),
            Op::Phi => self.phi(inst),
            Op::Alloca { .. }
            | Op::Load(_)
            | Op::Store(_)
            | Op::CmpXchg { .. }
            | Op::AtomicRmw { .. } => self.memory(inst),
            Op::Fence(ordering) => self.optional(" ", *ordering),
            Op::DebugRecord(name) => {
                self.optional("  ", *name);
                self.text("(");
                self.commas(&inst.operands, Self::value);
                self.text(")");
            }
            Op::CatchSwitch { .. }
            | Op::CatchPad
            | Op::CleanupPad
            | Op::CatchRet
            | Op::CleanupRet => self.funclet(inst),
            Op::LandingPad { cleanup } => self.landing_pad(inst, *cleanup),
            op if op.is_terminator() => self.terminator(inst),
            op => {
                self.text(" ");
                match (op, inst.operands.as_slice()) {
                    (Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_), &[left, right])
                        if self.type_of(left) == self.type_of(right) =>
                    {
                        self.typed_value(left);
                        self.text(", ");
                        self.value(right);
                    }
                    (_, operands) => self.pure_operands(op, operands, inst.ty),
                }
            }
        }
        self.optional(", ", inst.attachments);
    }

    /// The keyword, and the flags and predicate that come before any operand.
    pub(super) fn opcode(&mut self, op: &Op, flags: Flags) {
        self.text(op.name());
        if !flags.is_empty() {
            self.format(format_args!("{flags}"));
        }
        let detail = match op {
            Op::ICmp(predicate) => predicate.name(),
            Op::FCmp(predicate) => predicate.name(),
            Op::GetElementPtr {
                in_range: InRange::Bytes(range),
                ..
            } => &self.module.symbols[*range],
            _ => return,
        };
        self.text(" ");
        self.text(detail);
    }

    /// Typed operands, with the types and indices that `op` puts among them.
    pub(super) fn pure_operands(&mut self, op: &Op, operands: &[Value], result: Type) {
        let mut marked = InRange::None;
        if let Op::GetElementPtr { source, in_range } = op {
            self.ty(*source);
            self.text(", ");
            marked = *in_range;
        }
        for (position, &operand) in (0..).zip(operands) {
            self.text_if(position > 0, ", ");
            self.text_if(marked == InRange::Operand(position), "inrange ");
            self.typed_value(operand);
        }
        match op {
            Op::Cast(_) | Op::VaArg => {
                self.text(if *op == Op::VaArg { ", " } else { " to " });
                self.ty(result);
            }
            Op::ExtractValue(path) | Op::InsertValue(path) => {
                self.text(", ");
                self.commas(path, |printer, index| printer.number(index.into()));
            }
            _ => {}
        }
    }

    fn phi(&mut self, phi: &Instruction) {
        self.text(" ");
        self.ty(phi.ty);
        for (position, (&value, &block)) in phi.operands.iter().zip(&phi.blocks).enumerate() {
            self.text(if position > 0 { ", [ " } else { " [ " });
            self.value(value);
            self.text(", ");
            self.block_name(block);
            self.text(" ]");
        }
    }

    fn memory(&mut self, inst: &Instruction) {
        let (access, leading_type) = match inst.op {
            Op::Alloca {
                allocated,
                align,
                modifiers,
            } => {
                self.optional(" ", modifiers);
                (
                    Access {
                        align,
                        ..Access::default()
                    },
                    Some(allocated),
                )
            }
            Op::Load(access) | Op::Store(access) => {
                self.text_if(access.ordering != Symbol::EMPTY, " atomic");
                (access, matches!(inst.op, Op::Load(_)).then_some(inst.ty))
            }
            Op::CmpXchg { access, weak } => {
                self.text_if(weak, " weak");
                (access, None)
            }
            Op::AtomicRmw { access, .. } => (access, None),
            _ => return,
        };
        self.text_if(access.volatile, " volatile");
        if let Op::AtomicRmw { operation, .. } = inst.op {
            self.optional(" ", operation);
        }
        self.text(" ");
        if let Some(ty) = leading_type {
            self.ty(ty);
            self.text_if(!inst.operands.is_empty(), ", ");
        }
        self.commas(&inst.operands, Self::typed_value);
        self.optional(" ", access.ordering);
        if let Some(align) = access.align {
            self.text(", align ");
            self.number(align);
        }
        if let Op::Alloca { .. } = inst.op {
            self.address_space(", ", self.module.types.address_space(inst.ty).unwrap_or(0));
        }
    }

    fn call(&mut self, inst: &Instruction, call: &Call) {
        let variadic = self
            .module
            .types
            .signature(call.signature)
            .is_none_or(|signature| signature.variadic);
        let mut operands = inst.operands.iter().copied();
        self.optional(" ", call.leading);
        self.text(" ");
        self.ty(if variadic { call.signature } else { inst.ty });
        self.text(" ");
        if let Some(callee) = operands.next() {
            self.value(callee);
        }
        self.text("(");
        for (position, (&attributes, argument)) in call
            .argument_attributes
            .iter()
            .zip(&mut operands)
            .enumerate()
        {
            self.text_if(position > 0, ", ");
            self.ty(self.type_of(argument));
            self.optional(" ", attributes);
            self.text(" ");
            self.value(argument);
        }
        // A `musttail` call has its caller's signature, and forwards the rest of its arguments.
        if variadic && call.kind == CallKind::MustTail {
            self.text(if call.argument_attributes.is_empty() {
                "..."
            } else {
                ", ..."
            });
        }
        self.text(")");
        self.optional(" ", call.trailing);
        for (position, bundle) in call.bundles.iter().enumerate() {
            self.optional(if position > 0 { ", " } else { " [ " }, bundle.tag);
            self.text("(");
            let bundled: Vec<_> = operands
                .by_ref()
                .take(bundle.operand_count as usize)
                .collect();
            self.commas(&bundled, Self::typed_value);
            self.text(")");
        }
        self.text_if(!call.bundles.is_empty(), " ]");
        if let [normal, others @ ..] = inst.blocks.as_slice() {
            self.text(CONTINUATION);
            self.text("to ");
            self.label(*normal);
            if call.kind == CallKind::Invoke {
                self.unwind(others);
            } else {
                self.label_list(others);
            }
        }
    }

    fn landing_pad(&mut self, inst: &Instruction, cleanup: bool) {
        self.text(" ");
        self.ty(inst.ty);
        if cleanup {
            self.text(CONTINUATION);
            self.text("cleanup");
        }
        for &clause in &inst.operands {
            let is_filter = matches!(
                self.module.types[self.type_of(clause)],
                TypeKind::Array { .. }
            );
            self.text(CONTINUATION);
            self.text(if is_filter { "filter " } else { "catch " });
            self.typed_value(clause);
        }
    }

    fn funclet(&mut self, inst: &Instruction) {
        let [pad, arguments @ ..] = inst.operands.as_slice() else {
            return;
        };
        self.text(if inst.op.is_exception_pad() {
            " within "
        } else {
            " from "
        });
        self.value(*pad);
        match inst.op {
            Op::CatchSwitch { unwinds_to_caller } => {
                let handler_count = inst
                    .blocks
                    .len()
                    .saturating_sub(usize::from(!unwinds_to_caller));
                self.label_list(&inst.blocks[..handler_count]);
                self.unwind(&inst.blocks[handler_count..]);
            }
            Op::CatchRet => {
                self.text(" to ");
                self.commas(&inst.blocks, Self::label);
            }
            Op::CleanupRet => self.unwind(&inst.blocks),
            _ => {
                self.text(" [");
                self.commas(arguments, Self::typed_value);
                self.text("]");
            }
        }
    }

    fn unwind(&mut self, destination: &[BlockId]) {
        self.text(if destination.is_empty() {
            " unwind to caller"
        } else {
            " unwind "
        });
        self.commas(destination, Self::label);
    }

    fn terminator(&mut self, inst: &Instruction) {
        if let Some(&first) = inst.operands.first() {
            self.text(" ");
            self.typed_value(first);
            self.text_if(inst.op != Op::Ret && inst.op != Op::Resume, ",");
        }
        match (&inst.op, inst.blocks.as_slice()) {
            (Op::Ret, _) => self.text_if(inst.operands.is_empty(), " void"),
            (Op::IndirectBr, blocks) => self.label_list(blocks),
            (Op::Switch, [default, blocks @ ..]) => {
                self.text(" ");
                self.label(*default);
                self.text(" [");
                for (&case, &block) in inst.operands.iter().skip(1).zip(blocks) {
                    self.text("\n    ");
                    self.typed_value(case);
                    self.text(", ");
                    self.label(block);
                }
                self.text("\n  ]");
            }
            (_, blocks) => {
                self.text_if(!blocks.is_empty(), " ");
                self.commas(blocks, Self::label);
            }
        }
    }

    fn label_list(&mut self, blocks: &[BlockId]) {
        self.text(" [");
        self.commas(blocks, Self::label);
        self.text("]");
    }

    pub(super) fn label(&mut self, block: BlockId) {
        self.text("label ");
        self.block_name(block);
    }

    fn block_name(&mut self, block: BlockId) {
        self.name(
            "%",
            self.body[block].name,
            self.numbers.blocks[block.index()],
        );
    }

    fn type_of(&self, value: Value) -> Type {
        self.module.type_of(self.body, value)
    }

    pub(super) fn typed_value(&mut self, value: Value) {
        self.ty(self.type_of(value));
        self.text(" ");
        self.value(value);
    }

    fn value(&mut self, value: Value) {
        let body = self.body;
        match value {
            Value::Inst(inst) => self.name("%", body[inst].name, self.numbers.insts[inst.index()]),
            Value::Argument(index) => self.name(
                "%",
                body.arguments[index as usize].name,
                self.numbers.arguments[index as usize],
            ),
            Value::Const(constant) => self.constant(constant),
            Value::Metadata(index) => match &body.metadata[index as usize] {
                MetadataOperand::Node(text) => self.symbol(*text),
                MetadataOperand::Value(value) => self.described_value(*value),
                MetadataOperand::List(values) => {
                    self.text("!DIArgList(");
                    self.commas(values, Self::described_value);
                    self.text(")");
                }
            },
        }
    }

    /// A value inside metadata, which may have been removed since.
    fn described_value(&mut self, value: Value) {
        let is_live = |inst: InstId| self.numbers.insts[inst.index()].is_some();
        if value.as_inst().is_none_or(is_live) {
            return self.typed_value(value);
        }
        self.ty(self.type_of(value));
        self.text(" undef");
    }
}
