//! Makes a function well formed again after an edit, so that edits need not take care.

use std::mem::take;

use firstbad_optimizer::arith::Int;
use firstbad_optimizer::ir::{
    Access, Argument, BlockId, Body, CallKind, Cfg, GlobalId, InstId, Instruction, Module, Name,
    Op, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::signatures;

/// What stands in for what an edit took away.
#[derive(Clone, Copy, PartialEq)]
pub enum Mending {
    /// A lost value becomes zero, and a block that lost its way in is removed.
    Zeros,
    /// A lost value becomes a new argument, about which the compiler can assume nothing.
    Arguments,
    /// Besides, what is left stays live: a value that lost its users is stored, and a block that
    /// lost its way in is entered from the top. The fault then survives the loss of its context.
    KeepAlive,
}

/// One function's body, held apart from its module until [`Self::finish`].
pub struct Surgery<'a> {
    pub module: &'a mut Module,
    pub function: GlobalId,
    pub body: Body,
    /// What the function is to return.
    pub result: Type,
    replacements: FxHashMap<Value, Value>,
    used_before: FxHashSet<Value>,
    cfg_before: Cfg,
    blocks_before: usize,
    may_change_signature: bool,
}

impl<'a> Surgery<'a> {
    pub fn begin(module: &'a mut Module, function: GlobalId) -> Self {
        let may_change_signature = signatures::may_change(module, function);
        let signature = module.types.signature(module[function].value_type);
        let result = signature.expect("it is a function").result;
        let body = module[function].function_mut().and_then(|f| f.body.take());
        let body = body.expect("edits are listed for definitions");
        Self {
            module,
            function,
            result,
            replacements: FxHashMap::default(),
            used_before: used_values(&body),
            cfg_before: Cfg::new(&body),
            blocks_before: body.block_capacity(),
            may_change_signature,
            body,
        }
    }

    pub fn may_change_signature(&self) -> bool {
        self.may_change_signature
    }

    /// Removes an instruction, and makes its users use `new`.
    pub fn replace(&mut self, old: InstId, new: Value) {
        self.body.unlink(old);
        if self.resolve(new) != Value::Inst(old) {
            self.replacements.insert(Value::Inst(old), new);
        }
    }

    pub fn zero(&mut self, ty: Type) -> Value {
        Value::Const(match self.module.types.is_target(ty) {
            true => self.module.undef(ty),
            false => self.module.zero(ty),
        })
    }

    /// A new argument, or zero where there cannot be one.
    pub fn unknown(&mut self, ty: Type) -> Value {
        let types = &self.module.types;
        if !self.may_change_signature || !types.is_storable(ty) || types.is_target(ty) {
            return self.zero(ty);
        }
        let name = Name::Unnamed;
        self.body.arguments.push(Argument { ty, name });
        Value::Argument(self.body.arguments.len() as u32 - 1)
    }

    /// Ends a block with a jump, or else with a return. An `invoke` stays as a plain call.
    pub fn end_block(&mut self, block: BlockId, successor: Option<BlockId>) {
        if let Some(last) = self.body.terminator(block) {
            match &mut self.body[last].op {
                Op::Call(call) if call.kind == CallKind::Invoke => call.kind = CallKind::Plain,
                _ => self.body.unlink(last),
            }
            self.body[last].blocks.clear();
        }
        match successor {
            Some(successor) => self.append(block, Op::Br, Vec::new(), vec![successor]),
            None => {
                let value = (self.result != Type::VOID).then(|| self.zero(self.result));
                self.append(block, Op::Ret, Vec::from_iter(value), Vec::new());
            }
        }
    }

    pub fn append(&mut self, block: BlockId, op: Op, operands: Vec<Value>, blocks: Vec<BlockId>) {
        let inst = self.body.create(Instruction {
            blocks,
            ..Instruction::new(op, Type::VOID, operands)
        });
        self.body.append(inst, block);
    }

    /// The edges into these blocks are the caller's business.
    pub fn remove_blocks(&mut self, blocks: &FxHashSet<BlockId>) {
        self.body.order.retain(|block| !blocks.contains(block));
        for &block in blocks {
            while let Some(inst) = self.body.first(block) {
                self.body.unlink(inst);
            }
        }
    }

    /// Moves an instruction and those after it to the end of another block.
    pub fn move_tail(&mut self, first: InstId, to: BlockId) {
        let from = self.body.block_of(first);
        let tail: Vec<_> = std::iter::successors(Some(first), |&at| self.body.next(at)).collect();
        for inst in tail {
            self.body.unlink(inst);
            self.body.append(inst, to);
        }
        for successor in self.body.successors(to).to_vec() {
            for phi in self.phis(successor) {
                let incoming = self.body[phi].blocks.iter_mut();
                incoming
                    .filter(|block| Some(**block) == from)
                    .for_each(|block| *block = to);
            }
        }
    }

    pub fn phis(&self, block: BlockId) -> Vec<InstId> {
        let insts = self.body.insts(block);
        insts
            .take_while(|&inst| self.body[inst].op == Op::Phi)
            .collect()
    }

    pub fn finish(mut self, mending: Mending) {
        let stranded = self.stranded_blocks();
        if mending == Mending::KeepAlive && self.may_change_signature {
            self.enter_from_top(&stranded);
        } else {
            self.remove_stranded(stranded);
        }
        self.mend_landing_pads();
        let cfg = Cfg::new(&self.body);
        self.mend_phis(&cfg);
        self.mend_operands(&cfg, mending);
        if mending == Mending::KeepAlive && self.may_change_signature {
            self.store_orphans();
        }
        let used = used_values(&self.body);
        // An argument that was unused all along may matter to the calling convention.
        let is_kept = |index: &u32| {
            let argument = Value::Argument(*index);
            !self.may_change_signature
                || used.contains(&argument)
                || !self.used_before.contains(&argument)
        };
        let kept: Vec<u32> = (0..self.body.arguments.len() as u32)
            .filter(is_kept)
            .collect();
        let function = self.module[self.function].function_mut();
        function.expect("it is a function").body = Some(take(&mut self.body));
        signatures::change(self.module, self.function, &kept, self.result);
    }

    /// Blocks that were unreachable before are left alone: some faults need them.
    fn stranded_blocks(&self) -> Vec<BlockId> {
        let cfg = Cfg::new(&self.body);
        let was_reachable = |block: BlockId| {
            block.index() >= self.blocks_before || self.cfg_before.is_reachable(block)
        };
        let blocks = self.body.order.iter().copied();
        blocks
            .filter(|&block| !cfg.is_reachable(block) && was_reachable(block))
            .collect()
    }

    fn remove_stranded(&mut self, stranded: Vec<BlockId>) {
        let stranded: FxHashSet<BlockId> = stranded.into_iter().collect();
        self.remove_blocks(&stranded);
        for block in self.body.order.clone() {
            if (self.body.successors(block).iter()).any(|next| stranded.contains(next)) {
                self.end_block(block, None);
            }
        }
    }

    /// Ends the entry block in a switch over as few of the stranded blocks as reach them all.
    fn enter_from_top(&mut self, stranded: &[BlockId]) {
        let mut unreached: FxHashSet<BlockId> = stranded.iter().copied().collect();
        let mut roots = Vec::new();
        for &root in stranded {
            roots.extend(unreached.contains(&root).then_some(root));
            let mut pending = vec![root];
            while let Some(block) = pending.pop() {
                if unreached.remove(&block) {
                    pending.extend(self.body.successors(block));
                }
            }
        }
        let entry = self.body.order[0];
        let Some(last) = self.body.terminator(entry).filter(|_| !roots.is_empty()) else {
            return;
        };
        if self.body[last].op == Op::Ret {
            self.body.unlink(last);
        } else {
            let rest = self.body.create_block(Name::Unnamed);
            self.body.order.insert(1, rest);
            self.move_tail(last, rest);
            roots.insert(0, rest);
        }
        if let [only] = roots[..] {
            return self.end_block(entry, Some(only));
        }
        let mut operands = vec![self.unknown(Type::I32)];
        let case = |number| Value::Const(self.module.int(Int::new(32, number)));
        operands.extend((1..roots.len() as u128).map(case));
        self.append(entry, Op::Switch, operands, roots);
    }

    /// A landing pad that is reached in another way becomes a plain block, and an `invoke` that has
    /// lost its pad a plain call.
    fn mend_landing_pads(&mut self) {
        let cfg = Cfg::new(&self.body);
        for block in self.body.order.clone() {
            let predecessors = cfg.predecessors(block);
            let unwinds_here = |&from: &BlockId| {
                self.invoked_from(from)
                    .is_some_and(|[next, _]| next != block)
            };
            if let Some(pad) = self.pad_of(block)
                && matches!(self.body[pad].op, Op::LandingPad { .. })
                && (predecessors.is_empty() || !predecessors.iter().all(unwinds_here))
            {
                self.body.unlink(pad);
            }
        }
        for block in self.body.order.clone() {
            if let Some([next, unwind]) = self.invoked_from(block)
                && self.pad_of(unwind).is_none()
            {
                self.end_block(block, Some(next));
            }
        }
    }

    fn pad_of(&self, block: BlockId) -> Option<InstId> {
        let first = self.body.first_non_phi(block);
        first.filter(|&first| self.body[first].op.is_exception_pad())
    }

    /// Where the `invoke` that ends a block returns to, and where it unwinds to.
    fn invoked_from(&self, block: BlockId) -> Option<[BlockId; 2]> {
        let last = &self.body[self.body.terminator(block)?];
        let is_invoke = matches!(&last.op, Op::Call(call) if call.kind == CallKind::Invoke);
        last.blocks[..].try_into().ok().filter(|_| is_invoke)
    }

    /// Gives each phi one entry for each edge, in the order that it had them.
    fn mend_phis(&mut self, cfg: &Cfg) {
        for block in self.body.order.clone() {
            for phi in self.phis(block) {
                let old = &self.body[phi];
                let mut places: FxHashMap<BlockId, usize> = FxHashMap::default();
                for (place, &from) in old.blocks.iter().enumerate() {
                    places.entry(from).or_insert(place);
                }
                let mut blocks = cfg.predecessors(block).to_vec();
                blocks.sort_by_key(|from| places.get(from).copied().unwrap_or(usize::MAX));
                let (values, zero) = (old.operands.clone(), self.zero(old.ty));
                let value_from = |from| places.get(from).map_or(zero, |&place| values[place]);
                self.body[phi].operands = blocks.iter().map(value_from).collect();
                if blocks.is_empty() {
                    self.body.unlink(phi);
                }
                self.body[phi].blocks = blocks;
            }
        }
    }

    /// Fills in each operand whose instruction is gone, or no longer comes first on every path.
    fn mend_operands(&mut self, cfg: &Cfg, mending: Mending) {
        let mut fillers: FxHashMap<InstId, Value> = FxHashMap::default();
        let mut passed = FxHashSet::default();
        for user in self.body.all_insts().collect::<Vec<_>>() {
            for position in 0..self.body[user].operands.len() {
                let mut value = self.resolve(self.body[user].operands[position]);
                if let Value::Inst(lost) = value
                    && !self.is_available(cfg, lost, (user, position), passed.contains(&lost))
                {
                    let ty = self.body[lost].ty;
                    value = *fillers.entry(lost).or_insert_with(|| match mending {
                        Mending::Zeros => self.zero(ty),
                        _ => self.unknown(ty),
                    });
                }
                self.body[user].operands[position] = value;
            }
            passed.insert(user);
        }
    }

    fn is_available(
        &self,
        cfg: &Cfg,
        value: InstId,
        (user, position): (InstId, usize),
        stands_above: bool,
    ) -> bool {
        let body = &self.body;
        let Some((home, block)) = body.block_of(value).zip(body.block_of(user)) else {
            return false;
        };
        let incoming = (body[user].op == Op::Phi).then(|| body[user].blocks[position]);
        let used_in = incoming.unwrap_or(block);
        match body[value].blocks.first() {
            // An `invoke` has a result only where it returns.
            Some(&normal) if body[value].op.is_terminator() => {
                (incoming, block) == (Some(home), normal)
                    || cfg.edge_dominates(home, normal, used_in)
            }
            _ if home == block && incoming.is_none() => stands_above,
            _ => cfg.dominates(home, used_in),
        }
    }

    fn resolve(&self, mut value: Value) -> Value {
        while let Some(&next) = self.replacements.get(&value) {
            value = next;
        }
        value
    }

    fn store_orphans(&mut self) {
        let used = used_values(&self.body);
        let mut sinks: FxHashMap<Type, Value> = FxHashMap::default();
        for inst in self.body.all_insts().collect::<Vec<_>>() {
            let (value, Instruction { op, ty, .. }) = (Value::Inst(inst), &self.body[inst]);
            let would_die = !matches!(op, Op::Alloca { .. })
                && !op.is_terminator()
                && self.used_before.contains(&value)
                && !used.contains(&value)
                && self.module.types.store_size(*ty).is_some();
            let home = self.body.block_of(inst).filter(|_| would_die);
            let Some(end) = home.and_then(|block| self.body.terminator(block)) else {
                continue;
            };
            let pointer = self.module.pointer_to(*ty, 0);
            let sink = *sinks
                .entry(pointer)
                .or_insert_with(|| self.unknown(pointer));
            let store = Op::Store(Access {
                volatile: true,
                ..Access::default()
            });
            let store = Instruction::new(store, Type::VOID, vec![value, sink]);
            let store = self.body.create(store);
            self.body.insert_before(store, end);
        }
    }
}

pub(super) fn used_values(body: &Body) -> FxHashSet<Value> {
    let operands = body.all_insts().flat_map(|inst| &body[inst].operands);
    operands.copied().collect()
}
