//! Widens a web.

use super::roles::Role;
use super::web::Web;
use super::wrapping::from_the_top;
use crate::arith::Int;
use crate::ir::{BinOp, CastOp, Editor, Flags, InstId, Instruction, Op, Symbol, Type, Value};

const ZEXT: Op = Op::Cast(CastOp::ZExt);
const TRUNC: Op = Op::Cast(CastOp::Trunc);

pub(super) fn widen(editor: &mut Editor, web: &Web, width: u32) {
    let wide = editor.module.types.int(width);
    let instructions = || {
        web.members
            .iter()
            .filter_map(|&(value, role)| Some((value.as_inst()?, role)))
    };
    let exits: Vec<(InstId, Vec<Type>)> = instructions()
        .filter(|(_, role)| matches!(role, Role::Sink | Role::Call | Role::Bystander))
        .map(|(inst, _)| {
            (
                inst,
                editor[inst]
                    .operands
                    .iter()
                    .map(|&operand| editor.type_of(operand))
                    .collect(),
            )
        })
        .collect();
    let truncations: Vec<(InstId, Type)> = instructions()
        .filter(|&(inst, role)| role == Role::Inner && editor[inst].op == TRUNC)
        .map(|(inst, _)| (inst, editor[inst].ty))
        .collect();

    let mut rewriter = Rewriter {
        editor,
        wide,
        width,
    };
    for &(source, _) in web.members.iter().filter(|(_, role)| role.is_source()) {
        rewriter.extend_source(source);
    }
    for (inst, role) in instructions() {
        if let Role::Wrapping(wrap) = role {
            rewriter.widen_range_check(inst, wrap.comparison, wrap.moves_bound);
        }
    }
    for (inst, role) in instructions().filter(|(_, role)| role.takes_wide()) {
        rewriter.widen_constants(inst, Int::zext_or_trunc);
        if role.gives_wide() {
            rewriter.editor.set_type(inst, wide);
        }
    }
    for (trunc, narrow) in truncations {
        rewriter.mask(trunc, narrow);
    }
    for (exit, operand_types) in exits {
        rewriter.narrow_operands(exit, &operand_types);
    }
    for (inst, _) in instructions() {
        rewriter.remove_if_idle_extension(inst);
    }
}

struct Rewriter<'a, 'm> {
    editor: &'a mut Editor<'m>,
    wide: Type,
    width: u32,
}

impl Rewriter<'_, '_> {
    fn extend_source(&mut self, source: Value) {
        let editor = &mut *self.editor;
        let body = editor.body();
        let anchor = match source {
            Value::Inst(inst) => body.next(inst),
            _ => body.first_non_phi(body.order[0]),
        };
        let anchor = anchor.expect("a source is not a terminator");
        let uses = editor.uses(source).to_vec();
        let attachments = source
            .as_inst()
            .map_or(Symbol::EMPTY, |inst| editor.location_of(inst));
        let extension = editor.insert_before(
            anchor,
            Instruction {
                attachments,
                ..Instruction::new(ZEXT, self.wide, vec![source])
            },
        );
        for each in uses {
            let user = &editor[each.user];
            let is_twin = user.op == ZEXT && user.ty == self.wide && user.flags.is_empty();
            if !is_twin && !matches!(user.op, Op::GetElementPtr { .. }) {
                editor.set_operand(each.user, each.position as usize, Value::Inst(extension));
            }
        }
    }

    fn widen_range_check(&mut self, inst: InstId, comparison: InstId, moves_bound: bool) {
        if self.editor[inst].op == Op::Binary(BinOp::Add) {
            self.widen_constant(inst, 1, from_the_top);
        }
        if moves_bound {
            self.widen_constants(comparison, from_the_top);
        }
        self.editor.drop_flags(comparison, Flags::SAMESIGN);
    }

    fn widen_constants(&mut self, inst: InstId, extend: fn(&Int, u32) -> Int) {
        for position in 0..self.editor[inst].operands.len() {
            self.widen_constant(inst, position, extend);
        }
    }

    /// Undef becomes zero, because its upper bits must be clear too.
    fn widen_constant(&mut self, inst: InstId, position: usize, extend: fn(&Int, u32) -> Int) {
        let Value::Const(narrow) = self.editor[inst].operands[position] else {
            return;
        };
        let module = &mut *self.editor.module;
        if module
            .types
            .int_width(module.constants.type_of(narrow))
            .is_some_and(|width| width < self.width)
        {
            let value = module
                .constants
                .int(narrow)
                .map_or(Int::zero(self.width), |int| extend(int, self.width));
            let wide = module.int(value);
            self.editor.set_operand(inst, position, Value::Const(wide));
        }
    }

    /// Turns an inner truncation into an `and`.
    fn mask(&mut self, trunc: InstId, narrow: Type) {
        let editor = &mut *self.editor;
        let value = editor[trunc].operands[0];
        let ty = editor.type_of(value);
        let width_of = |ty| {
            editor
                .module
                .types
                .int_width(ty)
                .expect("a web holds integers")
        };
        let (kept, width) = (width_of(narrow), width_of(ty));
        let mask = editor.module.int(Int::all_ones(kept).zext_or_trunc(width));
        let mut masked = editor.build(
            trunc,
            Op::Binary(BinOp::And),
            ty,
            vec![value, Value::Const(mask)],
        );
        // The operand may be a sink's result, which can have any width.
        if width != self.width {
            masked = editor.build(
                trunc,
                if width > self.width { TRUNC } else { ZEXT },
                self.wide,
                vec![masked],
            );
        }
        editor.replace(trunc, masked);
    }

    fn narrow_operands(&mut self, exit: InstId, original_types: &[Type]) {
        let editor = &mut *self.editor;
        if editor[exit].op == ZEXT
            && editor.module.types.int_width(editor[exit].ty) >= Some(self.width)
        {
            return;
        }
        for (position, &ty) in original_types.iter().enumerate() {
            let operand = editor[exit].operands[position];
            if editor.type_of(operand) != ty {
                let narrow = editor.build(exit, TRUNC, ty, vec![operand]);
                editor.set_operand(exit, position, narrow);
            }
        }
    }

    fn remove_if_idle_extension(&mut self, inst: InstId) {
        let zext = &self.editor[inst];
        if zext.op == ZEXT && self.editor.type_of(zext.operands[0]) == zext.ty {
            self.editor.replace(inst, zext.operands[0]);
        }
    }
}
