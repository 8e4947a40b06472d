//! Visits instructions until nothing changes, and erases those that die on the way.

use super::dce::is_dead;
use crate::ir::{Cfg, Editor, InstId, Value};

/// A change to a value with more users than this waits for the next round to reach them.
const MAX_USERS_REQUEUED: usize = 16;

/// Runs one round over the reachable code, and says whether it changed anything. Unreachable
/// code is left alone, since there an instruction may be its own operand.
pub(super) fn run_round(
    editor: &mut Editor,
    cfg: &Cfg,
    visit: &mut dyn FnMut(&mut Editor, InstId),
) -> bool {
    let mut worklist = Worklist::default();
    let body = editor.body();
    let insts: Vec<_> = cfg
        .reverse_postorder
        .iter()
        .flat_map(|&block| body.insts(block))
        .collect();
    insts.into_iter().rev().for_each(|inst| worklist.push(inst));
    let mut changed = false;
    while let Some(inst) = worklist.pop() {
        match editor.body().block_of(inst) {
            None => editor.recycle(inst),
            Some(_) if is_dead(editor, inst) => editor.erase(inst),
            Some(block) if cfg.is_reachable(block) => visit(editor, inst),
            Some(_) => {}
        }
        changed |= worklist.requeue_touched(editor);
    }
    changed
}

#[derive(Default)]
struct Worklist {
    stack: Vec<InstId>,
    /// By instruction.
    is_queued: Vec<bool>,
}

impl Worklist {
    fn push(&mut self, inst: InstId) {
        if self.is_queued.len() <= inst.index() {
            self.is_queued.resize(inst.index() + 1, false);
        }
        if !std::mem::replace(&mut self.is_queued[inst.index()], true) {
            self.stack.push(inst);
        }
    }

    fn pop(&mut self) -> Option<InstId> {
        self.stack
            .pop()
            .inspect(|inst| self.is_queued[inst.index()] = false)
    }

    /// Queues what the last visit touched, so that it comes next and in the same order. The dead
    /// go first, so that they do not count as users.
    fn requeue_touched(&mut self, editor: &mut Editor) -> bool {
        let mut touched = editor.take_touched();
        let mut checked = 0;
        while let Some(&inst) = touched.get(checked) {
            if !editor.is_erased(inst) && is_dead(editor, inst) {
                editor.erase(inst);
                touched.extend(editor.take_touched());
            }
            checked += 1;
        }
        for &inst in touched
            .iter()
            .rev()
            .filter(|&&inst| !editor.is_erased(inst))
        {
            if editor.uses(Value::Inst(inst)).len() <= MAX_USERS_REQUEUED {
                editor
                    .users(Value::Inst(inst))
                    .for_each(|user| self.push(user));
            }
            self.push(inst);
        }
        touched
            .iter()
            .filter(|&&inst| editor.is_erased(inst))
            .for_each(|&inst| self.push(inst));
        !touched.is_empty()
    }
}
