//! Runs a function: frames, control flow and fuel.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::aliasing::AliasLog;
use super::attributes::Effects;
use super::evaluate::{Evaluator, Operation};
use super::{Attributes, ExternalCall, Memory, Program, Step, Stop, Val, World, give_up};
use crate::ir::{BlockId, Body, GlobalId, InstId, Instruction, Op, Value};

pub(crate) struct Machine<'p, 'w> {
    pub(super) program: &'p Program<'p>,
    pub(super) evaluator: Evaluator<'p>,
    pub(super) world: &'w mut World<'p>,
    pub(super) variation: u64,
    pub(super) callers: Vec<Caller>,
    pub(super) calls: Vec<ExternalCall<'p>>,
    /// How many stack and heap objects have been made.
    pub(super) locals: u64,
    /// Kept only while confirming a difference, because it is slow.
    pub(super) alias_log: Option<AliasLog>,
    pub(super) entered: FxHashSet<GlobalId>,
    fuel: u64,
    position: Option<(GlobalId, InstId)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Setup {
    /// Roughly, how many instructions may run.
    pub fuel: u64,
    /// Picks what a program may not rely on but a run has to fix, such as the addresses of its
    /// locals. A run with any but 0 also checks the program's promises about aliasing.
    pub variation: u64,
}

/// All that can be seen of one run.
pub(crate) struct Run<'p> {
    pub result: Step<Val>,
    pub calls: Vec<ExternalCall<'p>>,
    pub memory: Memory<'p>,
    /// The functions of the module that ran.
    pub entered: Vec<GlobalId>,
    pub fuel_used: u64,
    /// The last instruction that started.
    pub position: Option<(GlobalId, InstId)>,
}

/// What the rest of the machine must know of a function that is running.
#[derive(Default)]
pub(super) struct Caller {
    pub ruled_out: Effects,
    /// Pointers that its parameters' attributes make promises about.
    pub guarded: Vec<u64>,
    pub allocas: Vec<u64>,
}

struct Frame<'p> {
    body: &'p Body,
    arguments: Vec<Val>,
    /// By [`InstId`].
    values: Vec<Val>,
}

impl<'p, 'w> Machine<'p, 'w> {
    pub fn run(
        program: &'p Program<'p>,
        world: &'w mut World<'p>,
        function: GlobalId,
        arguments: &[Val],
        setup: Setup,
    ) -> Run<'p> {
        let mut evaluator = Evaluator::new(program, world.seed);
        evaluator.memory = Memory::new(program, world.at_start);
        let mut machine = Machine {
            program,
            evaluator,
            world,
            variation: setup.variation,
            callers: Vec::new(),
            calls: Vec::new(),
            locals: 0,
            alias_log: (setup.variation > 0 && program.covers_all()).then(AliasLog::default),
            entered: FxHashSet::default(),
            fuel: setup.fuel,
            position: None,
        };
        Run {
            result: machine.enter(function, arguments.to_vec()),
            calls: machine.calls,
            memory: machine.evaluator.memory,
            entered: machine.entered.into_iter().collect(),
            fuel_used: setup.fuel - machine.fuel,
            position: machine.position,
        }
    }

    pub(super) fn burn(&mut self, amount: u64) -> Step<()> {
        self.fuel = self.fuel.saturating_sub(amount);
        if self.fuel == 0 {
            give_up("runs out of fuel")
        } else {
            Ok(())
        }
    }

    pub(super) fn attachments(&self, inst: &Instruction) -> Rc<Attributes> {
        self.program.attributes(inst.attachments)
    }

    pub(super) fn run_body(
        &mut self,
        function: GlobalId,
        body: &'p Body,
        arguments: Vec<Val>,
    ) -> Step<Val> {
        self.burn(body.inst_capacity() as u64 / 32)?;
        let mut frame = Frame {
            body,
            arguments,
            values: vec![Val::Poison; body.inst_capacity()],
        };
        let mut operands = Vec::new();
        let mut block = body.order[0];
        let mut next = body.first(block);
        while let Some(id) = next {
            let inst = &body[id];
            next = body.next(id);
            if matches!(inst.op, Op::DebugRecord(_)) {
                continue;
            }
            self.position = Some((function, id));
            operands.clear();
            for &operand in &inst.operands {
                operands.push(self.operand(&frame, operand)?);
            }
            self.burn(
                operands
                    .first()
                    .map_or(0, |first| first.parts().len() as u64 / 2)
                    + 1,
            )?;
            let successor = match inst.op {
                Op::Ret => return Ok(operands.pop().unwrap_or_else(Val::void)),
                Op::Unreachable => return Err(Stop::Undefined("reaches `unreachable`")),
                Op::Br | Op::Switch => branch(inst, &operands)?,
                _ => {
                    frame.values[id.index()] = self.execute(body, id, &operands)?;
                    // Nothing here throws, so an `invoke` goes on to its normal destination.
                    let Some(&normal) = inst.blocks.first() else {
                        continue;
                    };
                    normal
                }
            };
            next = self.take_phis(&mut frame, block, successor)?;
            block = successor;
        }
        give_up("has a block with no terminator")
    }

    fn operand(&mut self, frame: &Frame, operand: Value) -> Step<Val> {
        Ok(match operand {
            Value::Inst(inst) => frame.values[inst.index()].clone(),
            Value::Argument(index) => frame.arguments[index as usize].clone(),
            Value::Const(constant) => self.evaluator.constant(constant)?,
            Value::Metadata(_) => Val::void(),
        })
    }

    /// Sets the phis of `to`, all at once, and returns the instruction after them.
    fn take_phis(&mut self, frame: &mut Frame, from: BlockId, to: BlockId) -> Step<Option<InstId>> {
        let body = frame.body;
        let mut taken = Vec::new();
        let mut next = body.first(to);
        while let Some(id) = next.filter(|&id| body[id].op == Op::Phi) {
            let phi = &body[id];
            let Some(edge) = phi.blocks.iter().position(|&block| block == from) else {
                return give_up("has a phi with a missing edge");
            };
            let value = self.operand(frame, phi.operands[edge])?;
            taken.push((
                id,
                self.evaluator
                    .apply_fast_math(phi.flags, self.program.shape(phi.ty)?, value),
            ));
            next = body.next(id);
        }
        self.burn(taken.len() as u64)?;
        for (id, value) in taken {
            frame.values[id.index()] = value;
        }
        Ok(next)
    }

    fn execute(&mut self, body: &'p Body, id: InstId, operands: &[Val]) -> Step<Val> {
        let (program, module, inst) = (self.program, self.program.module, &body[id]);
        let output = program.shape(inst.ty)?;
        let input = match inst.operands.first() {
            Some(&first) => program.shape(module.type_of(body, first))?,
            None => output,
        };
        let mut operation = Operation {
            flags: inst.flags,
            input,
            output,
            operands,
        };
        match &inst.op {
            Op::Alloca {
                allocated, align, ..
            } => self.alloca(*allocated, *align, operation),
            Op::Load(access) => self.load_instruction(inst, *access, &operands[0]),
            Op::Store(access) => {
                let ty = module.type_of(body, inst.operands[0]);
                let place = self.place(&operands[1], self.alignment(*access, ty), inst)?;
                self.store(place, input, &operands[0]).map(|()| Val::void())
            }
            Op::CmpXchg { .. } | Op::AtomicRmw { .. } => {
                self.atomic(inst, module.type_of(body, inst.operands[1]), operands)
            }
            Op::Fence(_) => Ok(Val::void()),
            Op::Call(call) => self.call(body, id, call, operands),
            op => {
                if matches!(op, Op::Binary(op) if op.is_float()) {
                    operation.flags |= self.attachments(inst).fast_math;
                }
                self.evaluator.evaluate(op, operation)
            }
        }
    }
}

fn branch(inst: &Instruction, operands: &[Val]) -> Step<BlockId> {
    let Some((condition, cases)) = operands.split_first() else {
        return Ok(inst.blocks[0]);
    };
    let condition = condition.decisive("branches on poison")?;
    Ok(inst.blocks[match inst.op {
        Op::Br => usize::from(condition.is_zero()),
        _ => cases
            .iter()
            .position(|case| case.bits() == Some(condition))
            .map_or(0, |case| case + 1),
    }])
}
