//! Edits one function while keeping track of who uses what.

use std::ops::Index;

use rustc_hash::FxHashMap;

use super::{Body, ConstId, Flags, GlobalId, InstId, Instruction, Module, Op, Symbol, Type, Value};

/// Holds a function's body apart from its module, so that both can change. Dropping the editor
/// puts the body back.
pub struct Editor<'a> {
    pub module: &'a mut Module,
    pub function: GlobalId,
    body: Body,
    /// For each argument, then each instruction.
    uses: Vec<Vec<Use>>,
    /// For each operand of each instruction, its place in its value's list of uses.
    places: Vec<u32>,
    /// By instruction: where its operands start in `places`.
    first_place: Vec<u32>,
    /// The entries of [`Body::metadata`] that mention each instruction.
    descriptions: FxHashMap<InstId, Vec<usize>>,
    /// Ids to give out again, by the number of operands they have places for.
    recycled: FxHashMap<usize, Vec<InstId>>,
    touched: Vec<InstId>,
    changed: bool,
}

/// One operand of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    pub user: InstId,
    pub position: u32,
}

impl<'a> Editor<'a> {
    /// `None` unless `function` has a body.
    pub fn new(module: &'a mut Module, function: GlobalId) -> Option<Self> {
        let body = module[function].function_mut()?.body.take()?;
        let insts: Vec<_> = body.all_insts().collect();
        let mut editor = Self {
            module,
            function,
            uses: vec![Vec::new(); body.arguments.len() + body.inst_capacity()],
            places: Vec::new(),
            first_place: vec![0; body.inst_capacity()],
            body,
            descriptions: FxHashMap::default(),
            recycled: FxHashMap::default(),
            touched: Vec::new(),
            changed: false,
        };
        for inst in insts {
            editor.reserve_places(inst);
            editor.add_uses(inst);
        }
        for (entry, operand) in editor.body.metadata.iter_mut().enumerate() {
            for inst in operand
                .values_mut()
                .iter()
                .filter_map(|value| value.as_inst())
            {
                editor.descriptions.entry(inst).or_default().push(entry);
            }
        }
        Some(editor)
    }

    pub fn body(&self) -> &Body {
        &self.body
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.module.type_of(&self.body, value)
    }

    /// The instruction that computes `value`, if one does.
    pub fn definition(&self, value: Value) -> Option<&Instruction> {
        value.as_inst().map(|inst| &self.body[inst])
    }

    /// Constants have no list of uses.
    pub fn uses(&self, value: Value) -> &[Use] {
        self.list_of(value).map_or(&[], |list| &self.uses[list])
    }

    /// The instruction behind each use, which may repeat.
    pub fn users(&self, value: Value) -> impl DoubleEndedIterator<Item = InstId> + '_ {
        self.uses(value).iter().map(|each| each.user)
    }

    pub fn has_one_use(&self, value: Value) -> bool {
        self.uses(value).len() == 1
    }

    pub fn is_erased(&self, inst: InstId) -> bool {
        self.body.block_of(inst).is_none()
    }

    pub fn has_changed(&self) -> bool {
        self.changed
    }

    /// The instructions that were added, altered, erased or lost a user since the last call.
    pub fn take_touched(&mut self) -> Vec<InstId> {
        std::mem::take(&mut self.touched)
    }

    pub fn insert_before(&mut self, anchor: InstId, instruction: Instruction) -> InstId {
        let inst = match self
            .recycled
            .get_mut(&instruction.operands.len())
            .and_then(Vec::pop)
        {
            Some(inst) => {
                self.body[inst] = instruction;
                inst
            }
            None => {
                let inst = self.body.create(instruction);
                self.uses.push(Vec::new());
                self.first_place.push(0);
                self.reserve_places(inst);
                inst
            }
        };
        self.body.insert_before(inst, anchor);
        self.add_uses(inst);
        self.touch(Value::Inst(inst));
        inst
    }

    /// Inserts a plain instruction that takes its source location from `anchor`.
    pub fn build(&mut self, anchor: InstId, op: Op, ty: Type, operands: Vec<Value>) -> Value {
        let attachments = self.location_of(anchor);
        Value::Inst(self.insert_before(
            anchor,
            Instruction {
                attachments,
                ..Instruction::new(op, ty, operands)
            },
        ))
    }

    /// An attachment list with only the instruction's `!dbg`.
    pub fn location_of(&mut self, inst: InstId) -> Symbol {
        self.module
            .keep_attachments(self.body[inst].attachments, &["!dbg"])
    }

    pub fn set_operand(&mut self, user: InstId, position: usize, value: Value) {
        let each = Use {
            user,
            position: position as u32,
        };
        self.remove_use(each);
        self.body[user].operands[position] = value;
        self.add_use(each);
        self.touch(Value::Inst(user));
    }

    /// Leaves it to the caller to make the operands and users agree.
    pub fn set_type(&mut self, inst: InstId, ty: Type) {
        self.body[inst].ty = ty;
        self.touch(Value::Inst(inst));
    }

    pub fn drop_flags(&mut self, inst: InstId, flags: Flags) {
        self.body[inst].flags = self.body[inst].flags.without(flags);
        self.touch(Value::Inst(inst));
    }

    /// Makes every user of `old` use `new`, and erases `old`.
    pub fn replace(&mut self, old: InstId, new: Value) {
        assert!(
            self.type_of(new) == self.body[old].ty,
            "replaceAllUses of value with new value of different type!"
        );
        // Only in unreachable code can an instruction come down to itself.
        let new = if new == Value::Inst(old) {
            Value::Const(self.module.undef(self.body[old].ty))
        } else {
            new
        };
        while let Some(&Use { user, position }) = self.uses(Value::Inst(old)).last() {
            self.set_operand(user, position as usize, new);
        }
        self.redescribe(old, new);
        self.erase(old);
    }

    /// Replaces `old` with a plain instruction of the same type, name and source location.
    pub fn rewrite(&mut self, old: InstId, op: Op, operands: Vec<Value>) {
        let (name, attachments) = (self.body[old].name, self.location_of(old));
        let new = self.insert_before(
            old,
            Instruction {
                name,
                attachments,
                ..Instruction::new(op, self.body[old].ty, operands)
            },
        );
        self.replace(old, Value::Inst(new));
    }

    /// Removes an instruction that nothing uses.
    pub fn erase(&mut self, inst: InstId) {
        for position in 0..self.body[inst].operands.len() as u32 {
            self.remove_use(Use {
                user: inst,
                position,
            });
        }
        assert!(
            self.uses(Value::Inst(inst)).is_empty(),
            "Uses remain when a value is destroyed!"
        );
        if self.descriptions.contains_key(&inst) {
            let unknown = self.module.undef(self.body[inst].ty);
            self.redescribe(inst, Value::Const(unknown));
        }
        self.body.unlink(inst);
        self.touch(Value::Inst(inst));
    }

    /// Lets a new instruction take the id of an erased one, which the caller must forget. This
    /// keeps a body from growing however often it is rewritten.
    pub fn recycle(&mut self, erased: InstId) {
        self.recycled
            .entry(self.body[erased].operands.len())
            .or_default()
            .push(erased);
    }

    /// The operands of an instruction, if they are all constants.
    pub fn constant_operands(&self, inst: InstId) -> Option<Vec<ConstId>> {
        self.body[inst]
            .operands
            .iter()
            .map(|operand| operand.as_const())
            .collect()
    }

    fn touch(&mut self, value: Value) {
        self.touched.extend(value.as_inst());
        self.changed = true;
    }

    fn list_of(&self, value: Value) -> Option<usize> {
        match value {
            Value::Argument(index) => Some(index as usize),
            Value::Inst(inst) => Some(self.body.arguments.len() + inst.index()),
            Value::Const(_) | Value::Metadata(_) => None,
        }
    }

    fn place(&mut self, each: Use) -> &mut u32 {
        &mut self.places[(self.first_place[each.user.index()] + each.position) as usize]
    }

    fn reserve_places(&mut self, inst: InstId) {
        self.first_place[inst.index()] = self.places.len() as u32;
        self.places
            .resize(self.places.len() + self.body[inst].operands.len(), 0);
    }

    fn add_uses(&mut self, user: InstId) {
        for position in 0..self.body[user].operands.len() as u32 {
            self.add_use(Use { user, position });
        }
    }

    fn add_use(&mut self, each: Use) {
        if let Some(list) = self.list_of(self.body[each.user].operands[each.position as usize]) {
            *self.place(each) = self.uses[list].len() as u32;
            self.uses[list].push(each);
        }
    }

    fn remove_use(&mut self, each: Use) {
        let value = self.body[each.user].operands[each.position as usize];
        let Some(list) = self.list_of(value) else {
            return;
        };
        let place = *self.place(each);
        self.uses[list].swap_remove(place as usize);
        if let Some(&moved) = self.uses[list].get(place as usize) {
            *self.place(moved) = place;
        }
        self.touch(value);
    }

    /// Points the debug info for `old` at `new`.
    fn redescribe(&mut self, old: InstId, new: Value) {
        let Some(entries) = self.descriptions.remove(&old) else {
            return;
        };
        for &entry in &entries {
            for value in self.body.metadata[entry].values_mut() {
                if *value == Value::Inst(old) {
                    *value = new;
                }
            }
        }
        if let Value::Inst(new) = new {
            self.descriptions.entry(new).or_default().extend(entries);
        }
    }
}

impl Index<InstId> for Editor<'_> {
    type Output = Instruction;

    fn index(&self, inst: InstId) -> &Instruction {
        &self.body[inst]
    }
}

impl Drop for Editor<'_> {
    fn drop(&mut self) {
        if let Some(function) = self.module[self.function].function_mut() {
            function.body = Some(std::mem::take(&mut self.body));
        }
    }
}
