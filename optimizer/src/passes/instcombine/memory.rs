//! Memory has no types, so a load or store can take over the bitcast beside it.

use super::Applied;
use super::casts::bitcast;
use crate::ir::{Access, Editor, InstId, Instruction, Op, Symbol, Type, Value};

/// The attachments that are true of an access whatever its type.
const TYPELESS_ATTACHMENTS: &[&str] = &[
    "!dbg",
    "!tbaa",
    "!alias.scope",
    "!noalias",
    "!nontemporal",
    "!invariant.load",
    "!llvm.access.group",
];

/// Retyping a load of a typed pointer adds a `*` to its address, which may come from another load.
const MAX_POINTER_DEPTH: usize = 16;

/// A load whose only user is a bitcast loads that type instead.
pub(super) fn load_as_used(editor: &mut Editor, load: InstId) -> Applied {
    let [only_use] = *editor.uses(Value::Inst(load)) else {
        return None;
    };
    let cast = Some(only_use.user).filter(|&user| editor[user].op == Op::BITCAST)?;
    let ty = Some(editor[cast].ty).filter(|&ty| can_retype(editor, load, ty))?;
    let retyped = retyped_load(editor, load, ty);
    editor.replace(cast, retyped);
    editor.erase(load);
    Some(())
}

/// A store of a bitcast stores the cast's operand instead.
pub(super) fn store_as_made(editor: &mut Editor, store: InstId) -> Applied {
    let value = editor
        .definition(editor[store].operands[0])
        .filter(|inst| inst.op == Op::BITCAST)?
        .operands[0];
    let ty = Some(editor.type_of(value)).filter(|&ty| can_retype(editor, store, ty))?;
    let (access, address, attachments) = retyped_access(editor, store, ty);
    editor.insert_before(
        store,
        Instruction {
            attachments,
            ..Instruction::new(Op::Store(access), Type::VOID, vec![value, address])
        },
    );
    editor.erase(store);
    Some(())
}

/// Whether a load or store can move a `ty` instead, which has as many bits.
pub(super) fn can_retype(editor: &Editor, inst: InstId, ty: Type) -> bool {
    let (access, address, accessed) = parts(editor, inst);
    let types = &editor.module.types;
    access.is_simple()
        && !types.is_target(ty)
        && !types.is_target(accessed)
        && types.size_in_bits(ty).is_some_and(|bits| bits % 8 == 0)
        && std::iter::successors(Some(ty), |&ty| types.pointee(ty))
            .nth(MAX_POINTER_DEPTH)
            .is_none()
        && !is_swift_error(editor, address)
}

/// A copy of `load` with type `ty`, in its place. The caller erases the original.
pub(super) fn retyped_load(editor: &mut Editor, load: InstId, ty: Type) -> Value {
    let (access, address, attachments) = retyped_access(editor, load, ty);
    let retyped = Instruction {
        name: editor[load].name,
        attachments,
        ..Instruction::new(Op::Load(access), ty, vec![address])
    };
    Value::Inst(editor.insert_before(load, retyped))
}

fn retyped_access(editor: &mut Editor, inst: InstId, ty: Type) -> (Access, Value, Symbol) {
    let (access, address, accessed) = parts(editor, inst);
    let (pointer, attachments) = (editor.type_of(address), editor[inst].attachments);
    // The new type's own alignment may be more than the address has.
    let align = access
        .align
        .or_else(|| editor.module.types.abi_align(accessed));
    let pointer = editor.module.types.with_pointee(pointer, ty);
    let attachments = editor
        .module
        .keep_attachments(attachments, TYPELESS_ATTACHMENTS);
    (
        Access { align, ..access },
        bitcast(editor, inst, address, pointer),
        attachments,
    )
}

/// The manner, address and type of a load or store.
fn parts(editor: &Editor, inst: InstId) -> (Access, Value, Type) {
    let inst = &editor[inst];
    match inst.op {
        Op::Load(access) => (access, inst.operands[0], inst.ty),
        Op::Store(access) => (access, inst.operands[1], editor.type_of(inst.operands[0])),
        _ => unreachable!("only loads and stores are retyped"),
    }
}

/// Such an address stands for a register, and may not be cast.
fn is_swift_error(editor: &Editor, address: Value) -> bool {
    let module = &*editor.module;
    let keywords = match (address, editor.definition(address).map(|inst| &inst.op)) {
        (_, Some(Op::Alloca { modifiers, .. })) => Some(*modifiers),
        (Value::Argument(index), _) => module[editor.function]
            .function()
            .map(|function| function.param_attributes[index as usize]),
        _ => None,
    };
    keywords.is_some_and(|keywords| module.has_attribute(keywords, "swifterror"))
}
