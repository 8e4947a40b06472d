//! The checks on a function's body.

use super::references::{self, References};
use crate::ir::{BlockId, Body, CallKind, Cfg, Global, InstId, Module, Op, Type, Value};
use crate::print::Excerpts;

/// A badly broken function would otherwise bury the first complaint.
const MAX_COMPLAINTS: usize = 20;

/// The complaints about a global's body, if it has one.
pub(super) fn check(module: &Module, global: &Global, references: &mut References) -> Vec<String> {
    let (Some(body), Some(signature)) = (global.body(), module.types.signature(global.value_type))
    else {
        return Vec::new();
    };
    if body.order.is_empty() {
        return vec!["Function definition has no basic blocks!".to_owned()];
    }
    if !body
        .arguments
        .iter()
        .map(|argument| &argument.ty)
        .eq(&signature.params)
    {
        return vec!["Argument value does not match function argument type!".to_owned()];
    }
    let mut checker = Checker {
        module,
        body,
        result: signature.result,
        has_personality: global
            .function()
            .is_some_and(|function| function.personality.is_some()),
        cfg: Cfg::new(body),
        positions: vec![None; body.inst_capacity()],
        faults: Vec::new(),
    };
    checker.check(references);
    checker.complaints()
}

struct Checker<'a> {
    module: &'a Module,
    body: &'a Body,
    result: Type,
    has_personality: bool,
    cfg: Cfg,
    /// By instruction: its place in the function, if it has one.
    positions: Vec<Option<u32>>,
    faults: Vec<(&'static str, Vec<Culprit>)>,
}

enum Culprit {
    Inst(InstId),
    Block(BlockId),
}

impl Checker<'_> {
    fn check(&mut self, references: &mut References) {
        let body = self.body;
        for (position, inst) in (0..).zip(body.all_insts()) {
            self.positions[inst.index()] = Some(position);
        }
        if !self.cfg.predecessors(body.order[0]).is_empty() {
            self.faults.push((
                "Entry block to function must not have predecessors!",
                vec![Culprit::Block(body.order[0])],
            ));
        }
        for &block in &body.order {
            if body.terminator(block).is_none() {
                self.faults.push((
                    "Basic Block does not have terminator!",
                    vec![Culprit::Block(block)],
                ));
            }
            for inst in body.insts(block) {
                let checked = self.module.check_types(body, &body[inst]);
                let checked = checked
                    .and_then(|()| self.check_place(inst, block))
                    .and_then(|()| self.check_edges(inst, block));
                match checked {
                    Ok(()) => self.check_operands(inst, block, references),
                    Err(complaint) => self.faults.push((complaint, vec![Culprit::Inst(inst)])),
                }
            }
        }
    }

    /// Whether the instruction may stand where it does.
    fn check_place(&self, inst: InstId, block: BlockId) -> Result<(), &'static str> {
        let body = self.body;
        let follows_only_phis = || {
            body.previous(inst)
                .is_none_or(|previous| body[previous].op == Op::Phi)
        };
        match &body[inst].op {
            op if op.is_terminator() && body.next(inst).is_some() => {
                Err("Terminator found in the middle of a basic block!")
            }
            Op::Phi if !follows_only_phis() => Err("PHI nodes not grouped at top of basic block!"),
            op if (op.is_exception_pad() || matches!(op, Op::Resume)) && !self.has_personality => {
                Err("Exception handling instruction needs to be in a function with a personality.")
            }
            op if op.is_exception_pad() && !follows_only_phis() => {
                Err("EH pad is not the first non-PHI instruction in the block.")
            }
            op if op.is_exception_pad() && block == body.order[0] => {
                Err("EH pad cannot be in entry block.")
            }
            Op::LandingPad { cleanup: false } if body[inst].operands.is_empty() => {
                Err("LandingPadInst needs at least one clause or to be a cleanup.")
            }
            Op::LandingPad { .. }
                if !self
                    .cfg
                    .predecessors(block)
                    .iter()
                    .all(|&from| self.only_unwinds(from, block)) =>
            {
                Err(
                    "Block containing LandingPadInst must be jumped to only by the unwind edge of an invoke.",
                )
            }
            op if op.is_must_tail_call() && !self.is_returned_at_once(inst) => {
                Err("musttail call must precede a ret with an optional bitcast")
            }
            Op::Ret
                if body[inst]
                    .operands
                    .first()
                    .map_or(Type::VOID, |&value| self.module.type_of(body, value))
                    != self.result =>
            {
                Err("Function return type does not match operand type of return inst!")
            }
            _ => Ok(()),
        }
    }

    fn only_unwinds(&self, from: BlockId, to: BlockId) -> bool {
        let invokes = self
            .body
            .terminator(from)
            .is_some_and(|last| self.is_invoke(last));
        invokes && self.body.successors(from)[0] != to
    }

    fn is_invoke(&self, inst: InstId) -> bool {
        matches!(&self.body[inst].op, Op::Call(call) if call.kind == CallKind::Invoke)
    }

    fn is_returned_at_once(&self, call: InstId) -> bool {
        let body = self.body;
        let after = std::iter::successors(body.next(call), |&inst| body.next(inst));
        let mut code = after
            .filter(|&inst| !matches!(body[inst].op, Op::DebugRecord(_)))
            .peekable();
        code.next_if(|&inst| body[inst].op == Op::BITCAST);
        code.next().is_some_and(|inst| body[inst].op == Op::Ret)
    }

    /// The blocks that the instruction names.
    fn check_edges(&self, id: InstId, block: BlockId) -> Result<(), &'static str> {
        let body = self.body;
        let inst = &body[id];
        let is_placed = |&block: &BlockId| {
            body.first(block)
                .is_some_and(|first| self.positions[first.index()].is_some())
        };
        let starts_with_pad = |block| {
            body.first_non_phi(block)
                .is_some_and(|first| body[first].op.is_exception_pad())
        };
        match inst.op {
            Op::Phi => self.check_phi(id, block),
            _ if !inst.blocks.iter().all(is_placed) => {
                Err("Referring to a basic block in another function!")
            }
            Op::Br if inst.blocks.len() != inst.operands.len() + 1 => {
                Err("Branch has the wrong number of successors!")
            }
            Op::Switch if inst.blocks.len() != inst.operands.len() => {
                Err("Switch has the wrong number of successors!")
            }
            Op::Switch if has_duplicates(&inst.operands[1..]) => {
                Err("Duplicate integer as switch case")
            }
            _ if self.is_invoke(id)
                && !inst
                    .blocks
                    .get(1)
                    .is_some_and(|&unwind| starts_with_pad(unwind)) =>
            {
                Err("The unwind destination does not have an exception handling instruction!")
            }
            _ => Ok(()),
        }
    }

    fn check_phi(&self, phi: InstId, block: BlockId) -> Result<(), &'static str> {
        let phi = &self.body[phi];
        let mut predecessors = self.cfg.predecessors(block).to_vec();
        if phi.blocks.len() != predecessors.len() || phi.operands.len() != predecessors.len() {
            return Err(
                "PHINode should have one entry for each predecessor of its parent basic block!",
            );
        }
        let mut entries: Vec<_> = phi
            .blocks
            .iter()
            .copied()
            .zip(phi.operands.iter().copied())
            .collect();
        entries.sort_unstable();
        predecessors.sort_unstable();
        if entries
            .windows(2)
            .any(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1)
        {
            return Err(
                "PHI node has multiple entries for the same basic block with different incoming values!",
            );
        }
        if !entries.iter().map(|entry| entry.0).eq(predecessors) {
            return Err("PHI node entries do not match predecessors!");
        }
        Ok(())
    }

    fn check_operands(&mut self, user: InstId, block: BlockId, references: &mut References) {
        for (position, &operand) in self.body[user].operands.iter().enumerate() {
            let (complaint, definition) = match operand {
                Value::Const(constant) if !references.are_present(constant) => {
                    (references::COMPLAINT, None)
                }
                Value::Inst(definition) if self.positions[definition.index()].is_none() => (
                    "Instruction referencing instruction not embedded in a basic block!",
                    None,
                ),
                Value::Inst(definition)
                    if self.dominates_use(definition, user, block, position) =>
                {
                    continue;
                }
                Value::Inst(definition) if definition == user => {
                    ("Only PHI nodes may reference their own value!", None)
                }
                Value::Inst(definition) => {
                    ("Instruction does not dominate all uses!", Some(definition))
                }
                _ => continue,
            };
            self.faults.push((
                complaint,
                definition
                    .into_iter()
                    .chain([user])
                    .map(Culprit::Inst)
                    .collect(),
            ));
        }
    }

    fn dominates_use(
        &self,
        definition: InstId,
        user: InstId,
        user_block: BlockId,
        position: usize,
    ) -> bool {
        let body = self.body;
        let Some(home) = body.block_of(definition) else {
            return false;
        };
        // A phi uses its operand at the end of the incoming block.
        let is_phi = matches!(body[user].op, Op::Phi);
        let block = if is_phi {
            body[user].blocks[position]
        } else {
            user_block
        };
        if !self.cfg.is_reachable(block) {
            true
        } else if let (true, Some(&normal)) =
            (self.is_invoke(definition), body[definition].blocks.first())
        {
            (is_phi && block == home && user_block == normal)
                || self.cfg.edge_dominates(home, normal, block)
        } else if block == home {
            is_phi || self.positions[definition.index()] < self.positions[user.index()]
        } else {
            self.cfg.dominates(home, block)
        }
    }

    fn complaints(self) -> Vec<String> {
        if self.faults.is_empty() {
            return Vec::new();
        }
        let mut excerpts = Excerpts::new(self.module, self.body);
        let complaints =
            self.faults
                .into_iter()
                .take(MAX_COMPLAINTS)
                .map(|(sentence, culprits)| {
                    let lines = culprits.into_iter().map(|culprit| match culprit {
                        Culprit::Inst(inst) => excerpts.instruction(inst),
                        Culprit::Block(block) => excerpts.label(block),
                    });
                    lines.fold(sentence.to_owned(), |text, line| text + "\n" + &line)
                });
        complaints.collect()
    }
}

fn has_duplicates(values: &[Value]) -> bool {
    let mut sorted = values.to_vec();
    sorted.sort_unstable();
    sorted.windows(2).any(|pair| pair[0] == pair[1])
}
