//! Changes what functions take and return, along with the calls to them.

use firstbad_optimizer::ir::{
    Body, GlobalId, InstId, Module, Op, Signature, Symbol, Type, TypeKind, Value,
};

use super::Edits;
use super::prune::{constants_of, globals_in};
use super::surgery::{Mending, Surgery, used_values};

/// Return attributes that only some types can have.
#[rustfmt::skip]
const OF_RESULTS: [&str; 11] = [
    "noundef", "zeroext", "signext", "nonnull", "noalias", "align", "dereferenceable",
    "dereferenceable_or_null", "range", "nofpclass", "inreg",
];

/// Returns a value as soon as it is computed, which keeps it live without what came after.
pub fn early_returns(module: &Module) -> Edits {
    let list = |body: &Body| {
        let is_value = |&inst: &InstId| {
            module.types.is_storable(body[inst].ty) && !body[inst].op.is_terminator()
        };
        body.all_insts().filter(is_value).collect()
    };
    Edits::in_bodies(module, list, Mending::Arguments, |surgery, values| {
        values
            .iter()
            .for_each(|&value| return_early(surgery, value));
    })
}

fn return_early(surgery: &mut Surgery, value: InstId) {
    let ty = surgery.body[value].ty;
    let block = surgery.body.block_of(value);
    let Some(block) = block.filter(|_| ty == surgery.result || surgery.may_change_signature())
    else {
        return;
    };
    while let Some(later) = surgery.body.next(value) {
        surgery.body.unlink(later);
    }
    set_result(surgery, ty);
    surgery.append(block, Op::Ret, vec![Value::Inst(value)], Vec::new());
}

fn set_result(surgery: &mut Surgery, ty: Type) {
    if std::mem::replace(&mut surgery.result, ty) == ty {
        return;
    }
    for block in surgery.body.order.clone() {
        let last = surgery.body.terminator(block);
        if last.is_some_and(|last| surgery.body[last].op == Op::Ret) {
            surgery.end_block(block, None);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Argument(u32),
    Result,
}

/// Each unused argument, and the result of each function that returns nothing it computed.
pub fn unused_parts(module: &Module) -> Edits {
    let mut parts = Vec::new();
    for (function, body) in module.definitions() {
        if !may_change(module, function) {
            continue;
        }
        let used = used_values(body);
        let arguments = (0..body.arguments.len() as u32)
            .filter(|&index| !used.contains(&Value::Argument(index)))
            .map(Part::Argument);
        let returns = body.all_insts().filter(|&inst| body[inst].op == Op::Ret);
        let mut returned = returns.flat_map(|inst| &body[inst].operands);
        let result = returned.all(|value| value.as_inst().is_none());
        let result = result.then_some(Part::Result);
        parts.extend(arguments.chain(result).map(|part| (function, part)));
    }
    Edits::of(parts, |module, chosen| {
        for parts in chosen.chunk_by(|a, b| a.0 == b.0) {
            let function = parts[0].0;
            let old = signature_of(module, function);
            let kept: Vec<u32> = (0..old.params.len() as u32)
                .filter(|&index| !parts.contains(&(function, Part::Argument(index))))
                .collect();
            change(module, function, &kept, old.result);
            if parts.contains(&(function, Part::Result)) {
                let mut surgery = Surgery::begin(module, function);
                set_result(&mut surgery, Type::VOID);
                surgery.finish(Mending::Zeros);
            }
        }
    })
}

/// `main` is called from outside. With typed pointers, so would every constant that holds the
/// function's address have to change.
pub(super) fn may_change(module: &Module, function: GlobalId) -> bool {
    let is_only_called = || {
        let mut uses: Vec<_> = (module.order.iter())
            .flat_map(|&user| constants_of(module, user))
            .collect();
        uses.retain(|&constant| globals_in(module, vec![constant]).contains(&function));
        uses.len() == calls_to(module, function).len()
    };
    module.global_name(function) != "main"
        && !signature_of(module, function).variadic
        && (!module.dialect.typed_pointers || is_only_called())
}

/// Leaves a function with the `kept` arguments of its body, some of which may be new. Callers pass
/// zero for those, and take zero for a result whose type has changed.
pub(super) fn change(module: &mut Module, function: GlobalId, kept: &[u32], result: Type) {
    let old = signature_of(module, function);
    if result == old.result && kept.iter().copied().eq(0..old.params.len() as u32) {
        return;
    }
    let calls = calls_to(module, function);
    let params = keep_arguments(module, function, kept);
    let zeros: Vec<Value> = (params.iter())
        .map(|&ty| Value::Const(module.zero(ty)))
        .collect();
    let signature = module.types.intern(TypeKind::Function(Signature {
        result,
        params,
        variadic: false,
    }));
    let is_stale = |name: &str| result != old.result && OF_RESULTS.contains(&name);
    module[function].leading = module.without_attributes(module[function].leading, &is_stale);
    module[function].ty = module.types.with_pointee(module[function].ty, signature);
    module[function].value_type = signature;

    let callee = Value::Const(module.address_of(function));
    for (caller, inst) in calls {
        let mut new = body_mut(module, caller)[inst].clone();
        let Op::Call(call) = &mut new.op else {
            continue;
        };
        let (arguments, bundled) = new.operands[1..].split_at(old.params.len());
        let passed = (kept.iter().zip(&zeros))
            .map(|(&index, zero)| arguments.get(index as usize).unwrap_or(zero));
        let operands = [&callee].into_iter().chain(passed).chain(bundled);
        new.operands = operands.copied().collect();
        call.argument_attributes = pick(&call.argument_attributes, kept);
        call.leading = module.without_attributes(call.leading, &is_stale);
        (call.signature, new.ty) = (signature, result);
        body_mut(module, caller)[inst] = new;
        if result != old.result && old.result != Type::VOID {
            let zero = Value::Const(module.zero(old.result));
            map_values(body_mut(module, caller), |value| match value {
                Value::Inst(used) if used == inst => zero,
                other => other,
            });
        }
    }
}

/// Returns their types.
fn keep_arguments(module: &mut Module, function: GlobalId, kept: &[u32]) -> Vec<Type> {
    let types: Vec<Type> = (body_mut(module, function).arguments.iter())
        .map(|argument| argument.ty)
        .collect();
    // Debug info may still mention an argument that has gone.
    let mut moved: Vec<Value> = (types.iter())
        .map(|&ty| Value::Const(module.undef(ty)))
        .collect();
    for (new, &old) in (0..).zip(kept) {
        moved[old as usize] = Value::Argument(new);
    }
    let body = body_mut(module, function);
    let argument = |&index: &u32| body.arguments[index as usize].clone();
    body.arguments = kept.iter().map(argument).collect();
    map_values(body, |value| match value {
        Value::Argument(index) => moved[index as usize],
        other => other,
    });
    if let Some(function) = module[function].function_mut() {
        function.param_attributes = pick(&function.param_attributes, kept);
    }
    kept.iter().map(|&index| types[index as usize]).collect()
}

fn pick(lists: &[Symbol], kept: &[u32]) -> Vec<Symbol> {
    let list = |&index: &u32| lists.get(index as usize).copied().unwrap_or_default();
    kept.iter().map(list).collect()
}

fn map_values(body: &mut Body, map: impl Fn(Value) -> Value) {
    for inst in body.all_insts().collect::<Vec<_>>() {
        let operands = body[inst].operands.iter_mut();
        operands.for_each(|value| *value = map(*value));
    }
    let described = body.metadata.iter_mut().flat_map(|each| each.values_mut());
    described.for_each(|value| *value = map(*value));
}

/// The calls that name `function` and agree with its type.
pub(super) fn calls_to(module: &Module, function: GlobalId) -> Vec<(GlobalId, InstId)> {
    let mut calls = Vec::new();
    for (caller, body) in module.definitions() {
        let is_call = |&inst: &InstId| {
            matches!(&body[inst].op, Op::Call(call) if call.signature == module[function].value_type)
                && module.callee(&body[inst]) == Some(function)
        };
        calls.extend(body.all_insts().filter(is_call).map(|inst| (caller, inst)));
    }
    calls
}

fn signature_of(module: &Module, function: GlobalId) -> Signature {
    let signature = module.types.signature(module[function].value_type);
    signature.expect("it is a function").clone()
}

fn body_mut(module: &mut Module, function: GlobalId) -> &mut Body {
    let body = module[function]
        .function_mut()
        .and_then(|f| f.body.as_mut());
    body.expect("it is a definition")
}
