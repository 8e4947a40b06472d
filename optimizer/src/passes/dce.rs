//! Dead code elimination: erases instructions that nothing uses and that do nothing else.

use super::worklist::run_round;
use crate::ir::{CallKind, Cfg, Editor, InstId, Instruction, Module, Op, Type, Value};

pub(super) fn run(editor: &mut Editor) {
    run_round(editor, &Cfg::new(editor.body()), &mut |_, _| {});
}

pub(super) fn is_dead(editor: &Editor, id: InstId) -> bool {
    let inst = &editor[id];
    editor.users(Value::Inst(id)).all(|user| user == id)
        && match &inst.op {
            Op::Phi | Op::Freeze | Op::Alloca { .. } => true,
            Op::Load(access) => access.is_simple(),
            // Calls that give no value, such as those for debug info, are there for a reason.
            Op::Call(call) => {
                matches!(
                    call.kind,
                    CallKind::Plain | CallKind::Tail | CallKind::NoTail
                ) && !matches!(inst.ty, Type::VOID | Type::TOKEN)
                    && call.bundles.is_empty()
                    && only_computes(editor.module, inst)
            }
            op => op.is_pure(),
        }
}

fn only_computes(module: &Module, call: &Instruction) -> bool {
    let has = |name| module.call_attribute(call, name).is_some();
    let writes_nothing = || {
        has("readnone")
            || has("readonly")
            || module
                .call_attribute(call, "memory")
                .is_some_and(|effects| !effects.contains("write"))
    };
    has("willreturn") && has("nounwind") && writes_nothing()
}
