//! Removes instructions, and simplifies their operands.

use firstbad_optimizer::ir::{Body, Constant, GlobalId, InstId, Instruction, Module, Op, Value};
use rustc_hash::FxHashMap;

use super::Edits;
use super::signatures::calls_to;
use super::surgery::{Mending, Surgery, used_values};

/// Below this, the stores that keep code alive cost more tests than they save.
const LEAST_FOR_STRETCHES: usize = 24;

/// Each instruction of a large function. What is left stays live.
pub fn stretches(module: &Module) -> Edits {
    let list = |body: &Body| match body.inst_capacity() < LEAST_FOR_STRETCHES {
        true => Vec::new(),
        false => removable(body),
    };
    Edits::in_bodies(module, list, Mending::KeepAlive, remove)
}

/// Each instruction. Its users get an argument instead.
pub fn to_arguments(module: &Module) -> Edits {
    Edits::in_bodies(module, removable, Mending::Arguments, remove)
}

/// Each instruction that has users. They get zero instead.
pub fn to_zeros(module: &Module) -> Edits {
    let list = |body: &Body| {
        let (used, mut insts) = (used_values(body), removable(body));
        insts.retain(|&inst| used.contains(&Value::Inst(inst)));
        insts
    };
    Edits::in_bodies(module, list, Mending::Zeros, remove)
}

fn removable(body: &Body) -> Vec<InstId> {
    let is_free =
        |&inst: &InstId| !body[inst].op.is_terminator() && !body[inst].op.is_exception_pad();
    body.all_insts().filter(is_free).collect()
}

fn remove(surgery: &mut Surgery, insts: &[InstId]) {
    insts.iter().for_each(|&inst| surgery.body.unlink(inst));
}

/// Each instruction whose users could take one of its operands instead. An argument would be no
/// news after [`to_arguments`], unless the function is called or the argument has other users.
pub fn bypasses(module: &Module) -> Edits {
    let list = |body: &Body| {
        let used = used_values(body);
        let mut found = Vec::new();
        for inst in removable(body) {
            let fits = |value: &&Value| {
                used.contains(&Value::Inst(inst)) && module.type_of(body, **value) == body[inst].ty
            };
            let operands = body[inst].operands.iter().filter(fits).take(2);
            found.extend(operands.map(|&value| (inst, value)));
        }
        found
    };
    Edits::in_bodies(module, list, Mending::Arguments, |surgery, chosen| {
        for &(inst, value) in chosen {
            if surgery.body.block_of(inst).is_some() {
                surgery.replace(inst, value);
            }
        }
    })
}

/// Each operand that is a global or a constant expression, other than a callee.
pub fn operands(module: &Module) -> Edits {
    let list = |body: &Body| {
        let mut found = Vec::new();
        for inst in body.all_insts() {
            let first = usize::from(matches!(body[inst].op, Op::Call(_)));
            let is_complex = |&position: &usize| {
                let constant = body[inst].operands[position].as_const();
                let constant = constant.map(|constant| &module.constants[constant]);
                matches!(constant, Some(Constant::Global(_) | Constant::Expr(_)))
            };
            let positions = (first..body[inst].operands.len()).filter(is_complex);
            found.extend(positions.map(|position| (inst, position)));
        }
        found
    };
    Edits::in_bodies(module, list, Mending::Arguments, |surgery, chosen| {
        let mut fillers = FxHashMap::default();
        for &(inst, position) in chosen {
            let old = surgery.body[inst].operands[position];
            let ty = surgery.module.type_of(&surgery.body, old);
            let new = match surgery.body[inst].op {
                Op::LandingPad { .. } => surgery.zero(ty),
                _ => *fillers.entry(old).or_insert_with(|| surgery.unknown(ty)),
            };
            surgery.body[inst].operands[position] = new;
        }
    })
}

/// Each function of one block that is called. Its code replaces the calls, and it is removed.
pub fn inlinings(module: &Module) -> Edits {
    let is_simple = |&(function, body): &(GlobalId, &Body)| {
        let has_metadata = !body.metadata.is_empty();
        let last = body.terminator(body.order[0]);
        body.order.len() == 1
            && !has_metadata
            && last.is_some_and(|last| body[last].op == Op::Ret)
            && !calls_to(module, function).is_empty()
    };
    let callees = module.definitions().filter(is_simple).map(|(id, _)| id);
    Edits::of(callees.collect(), |module, callees| {
        for &callee in callees {
            let mut callers = calls_to(module, callee);
            callers.dedup_by_key(|call| call.0);
            for (caller, _) in callers.into_iter().filter(|call| call.0 != callee) {
                inline_into(module, caller, callee);
            }
            module.order.retain(|&global| global != callee);
        }
    })
}

fn inline_into(module: &mut Module, caller: GlobalId, callee: GlobalId) {
    let mut calls = calls_to(module, callee);
    calls.retain(|call| call.0 == caller);
    let Some(code) = module[callee].body().cloned() else {
        return;
    };
    let mut surgery = Surgery::begin(module, caller);
    for (_, call) in calls {
        if surgery.body[call].op.is_terminator() {
            continue;
        }
        let passed = surgery.body[call].operands[1..].iter().copied();
        let mut copies: FxHashMap<Value, Value> = (0..).map(Value::Argument).zip(passed).collect();
        for inst in code.all_insts() {
            let copy_of = |value: &Value| *copies.get(value).unwrap_or(value);
            let operands: Vec<Value> = code[inst].operands.iter().map(copy_of).collect();
            match (&code[inst].op, operands.first()) {
                (Op::Ret, Some(&result)) => surgery.replace(call, result),
                (Op::Ret, None) => surgery.body.unlink(call),
                (op, _) => {
                    let copy = surgery.body.create(Instruction {
                        flags: code[inst].flags,
                        ..Instruction::new(op.clone(), code[inst].ty, operands)
                    });
                    surgery.body.insert_before(copy, call);
                    copies.insert(Value::Inst(inst), Value::Inst(copy));
                }
            }
        }
    }
    surgery.finish(Mending::Arguments);
}
