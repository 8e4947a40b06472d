//! Removes bitcasts from type A to B and back, with a web of phis in between, by giving the
//! phis type A.
//!
//! Besides those casts, the web may take in constants and loads, and may be stored.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Applied;
use super::casts::bitcast;
use super::memory::{can_retype, retyped_load};
use crate::fold::Folder;
use crate::ir::{CastOp, ConstId, Editor, Flags, InstId, Instruction, Op, Type, Value};

/// The phis found in this round to be in a web that cannot take a given type.
pub(super) type Refusals = FxHashSet<(InstId, Type)>;

/// `cast` is a bitcast from B back to A.
pub(super) fn retype(editor: &mut Editor, cast: InstId, refusals: &mut Refusals) -> Applied {
    let (phi, wanted) = (editor[cast].operands[0].as_inst()?, editor[cast].ty);
    if editor[phi].op != Op::Phi || refusals.contains(&(phi, wanted)) {
        return None;
    }
    // This rule leaves such casts behind for the stores to absorb. Starting again from one would
    // turn the web back, for ever.
    if editor
        .users(Value::Inst(cast))
        .all(|user| matches!(editor[user].op, Op::Store(_)))
    {
        return None;
    }
    let mut web = Web {
        phis: connected_phis(editor, phi),
        held: editor[phi].ty,
        wanted,
        retyped: FxHashMap::default(),
    };
    if web.prepare(editor).is_none() {
        refusals.extend(web.phis.iter().map(|&phi| (phi, wanted)));
        return None;
    }
    web.rebuild(editor);
    Some(())
}

fn connected_phis(editor: &Editor, start: InstId) -> Vec<InstId> {
    let mut phis = vec![start];
    let mut seen = FxHashSet::from_iter([start]);
    let mut done = 0;
    while let Some(&phi) = phis.get(done) {
        let neighbours = editor[phi]
            .operands
            .iter()
            .filter_map(|operand| operand.as_inst())
            .chain(editor.users(Value::Inst(phi)));
        phis.extend(neighbours.filter(|&other| editor[other].op == Op::Phi && seen.insert(other)));
        done += 1;
    }
    phis
}

struct Web {
    phis: Vec<InstId>,
    /// Type B.
    held: Type,
    /// Type A.
    wanted: Type,
    /// The type A counterparts of constants and phis.
    retyped: FxHashMap<Value, Value>,
}

impl Web {
    /// Checks everything that enters or leaves the web, and converts the constants.
    fn prepare(&mut self, editor: &mut Editor) -> Option<()> {
        if editor.module.types.is_target(self.held) || editor.module.types.is_target(self.wanted) {
            return None;
        }
        let users = || {
            self.phis
                .iter()
                .flat_map(|&phi| editor.uses(Value::Inst(phi)))
        };
        let can_leave = users().all(|each| match editor[each.user].op {
            Op::Phi => true,
            Op::BITCAST => editor[each.user].ty == self.wanted,
            Op::Store(_) => each.position == 0 && can_retype(editor, each.user, self.wanted),
            _ => false,
        });
        // In a wider lane, poison would spread to the bytes beside it on the way to the store.
        let lane_bits = |ty| editor.module.types.scalar_bits(ty);
        let widens_lanes = lane_bits(self.held)? % lane_bits(self.wanted)? != 0;
        let must_be_whole =
            widens_lanes && users().any(|each| matches!(editor[each.user].op, Op::Store(_)));
        let incoming: Vec<_> = self
            .phis
            .iter()
            .flat_map(|&phi| editor[phi].operands.iter().copied())
            .collect();
        if !can_leave
            || !incoming
                .iter()
                .all(|&value| self.can_enter(editor, value, must_be_whole))
        {
            return None;
        }
        let mut folder = Folder::new(editor.module, editor.function);
        for constant in incoming.iter().filter_map(|value| value.as_const()) {
            self.retyped.insert(
                Value::Const(constant),
                Value::Const(folder.cast(CastOp::BitCast, constant, self.wanted)?),
            );
        }
        Some(())
    }

    /// With `must_be_whole`, the value may not be poison in only some lanes.
    fn can_enter(&self, editor: &Editor, value: Value, must_be_whole: bool) -> bool {
        let inst = match value {
            Value::Const(constant) => return !must_be_whole || is_whole(editor, constant),
            Value::Inst(inst) => inst,
            _ => return false,
        };
        match editor[inst].op {
            Op::Phi => true,
            Op::BITCAST => editor.type_of(editor[inst].operands[0]) == self.wanted,
            // Another user would need a bitcast back.
            Op::Load(_) => {
                !must_be_whole
                    && editor.has_one_use(value)
                    && can_retype(editor, inst, self.wanted)
                    && !self.is_in_load_chain(editor, inst)
            }
            _ => false,
        }
    }

    /// Where each load gives the address of the next, retyping one only moves the bitcast along.
    fn is_in_load_chain(&self, editor: &Editor, load: InstId) -> bool {
        editor
            .definition(editor[load].operands[0])
            .is_some_and(|address| match address.op {
                Op::Load(_) => true,
                Op::BITCAST => {
                    address.ty == self.wanted
                        && editor
                            .definition(address.operands[0])
                            .is_some_and(|source| source.op == Op::Phi && source.ty == self.held)
                }
                _ => false,
            })
    }

    fn rebuild(mut self, editor: &mut Editor) {
        let placeholder = Value::Const(editor.module.undef(self.wanted));
        let mut pairs = Vec::new();
        for &old in &self.phis {
            let operands = vec![placeholder; editor[old].operands.len()];
            let attachments = editor.location_of(old);
            let new = editor.insert_before(
                old,
                Instruction {
                    ty: self.wanted,
                    flags: Flags::NONE,
                    operands,
                    attachments,
                    ..editor[old].clone()
                },
            );
            self.retyped.insert(Value::Inst(old), Value::Inst(new));
            pairs.push((old, new));
        }
        for &(old, new) in &pairs {
            for (position, incoming) in editor[old].operands.clone().into_iter().enumerate() {
                let value = self.counterpart(editor, incoming);
                editor.set_operand(new, position, value);
            }
        }
        for &(old, new) in &pairs {
            self.hand_over_users(editor, old, Value::Inst(new));
        }
        let gone = Value::Const(editor.module.undef(self.held));
        self.phis.iter().for_each(|&old| editor.replace(old, gone));
    }

    fn counterpart(&self, editor: &mut Editor, incoming: Value) -> Value {
        match (self.retyped.get(&incoming), incoming) {
            (Some(&known), _) => known,
            (None, Value::Inst(cast)) if editor[cast].op == Op::BITCAST => editor[cast].operands[0],
            (None, Value::Inst(load)) => retyped_load(editor, load, self.wanted),
            _ => unreachable!("everything that enters the web was checked"),
        }
    }

    fn hand_over_users(&self, editor: &mut Editor, old: InstId, new: Value) {
        for user in editor.users(Value::Inst(old)).collect::<Vec<_>>() {
            match editor[user].op {
                Op::BITCAST => editor.replace(user, new),
                Op::Store(_) => {
                    let stored = bitcast(editor, user, new, self.held);
                    editor.set_operand(user, 0, stored);
                }
                _ => {}
            }
        }
    }
}

/// Whether a constant is plain numbers in every lane, or the same in all of them.
fn is_whole(editor: &Editor, constant: ConstId) -> bool {
    let constants = &editor.module.constants;
    let is_plain = |&lane: &ConstId| {
        constants[lane].operands().is_empty() && !constants.is_undef_or_poison(lane)
    };
    constants.expr(constant).is_none() && constants[constant].operands().iter().all(is_plain)
}
