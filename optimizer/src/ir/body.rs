//! A function's body: arguments, blocks and instructions in arenas.
//!
//! Ids stay valid for the life of the body. Removing an instruction only unlinks it, and a block
//! is removed by taking it out of [`Body::order`]. There are no use lists here, so a body is cheap
//! to build and clone; passes get them from [`Editor`](super::Editor).

use std::ops::{Index, IndexMut};

use super::ids::id_type;
use super::{ConstId, Flags, Name, Op, Symbol, Type};

#[derive(Clone, Debug, Default)]
pub struct Body {
    pub arguments: Vec<Argument>,
    /// The blocks that are part of the function, entry first.
    pub order: Vec<BlockId>,
    /// What each [`Value::Metadata`] stands for.
    pub metadata: Vec<MetadataOperand>,
    blocks: Vec<Block>,
    instructions: Vec<Instruction>,
    links: Vec<Link>,
}

id_type! {
    /// An instruction in a [`Body`].
    InstId
}

id_type! {
    /// A basic block in a [`Body`].
    BlockId
}

/// An operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Inst(InstId),
    /// An index into [`Body::arguments`].
    Argument(u32),
    Const(ConstId),
    /// An index into [`Body::metadata`].
    Metadata(u32),
}

impl Value {
    pub fn as_inst(self) -> Option<InstId> {
        match self {
            Value::Inst(inst) => Some(inst),
            _ => None,
        }
    }

    pub fn as_const(self) -> Option<ConstId> {
        match self {
            Value::Const(constant) => Some(constant),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub ty: Type,
    pub name: Name,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub name: Name,
    first: Option<InstId>,
    last: Option<InstId>,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    /// Also says what `operands` and `blocks` mean.
    pub op: Op,
    pub flags: Flags,
    /// The type of the result, or `void`.
    pub ty: Type,
    pub operands: Vec<Value>,
    /// A terminator's successors, or a phi's incoming blocks.
    pub blocks: Vec<BlockId>,
    pub name: Name,
    /// Such as `!dbg !7, !tbaa !3`.
    pub attachments: Symbol,
}

impl Instruction {
    pub fn new(op: Op, ty: Type, operands: Vec<Value>) -> Self {
        Self {
            op,
            flags: Flags::NONE,
            ty,
            operands,
            blocks: Vec::new(),
            name: Name::Unnamed,
            attachments: Symbol::EMPTY,
        }
    }
}

/// An argument of type `metadata`. The values in it are not uses: they keep nothing alive, and
/// print as `undef` once their instruction is gone.
#[derive(Clone, Debug)]
pub enum MetadataOperand {
    /// Such as `!12` or `!DIExpression()`.
    Node(Symbol),
    Value(Value),
    /// `!DIArgList(...)`.
    List(Vec<Value>),
}

impl MetadataOperand {
    pub fn values_mut(&mut self) -> &mut [Value] {
        match self {
            MetadataOperand::Node(_) => &mut [],
            MetadataOperand::Value(value) => std::slice::from_mut(value),
            MetadataOperand::List(values) => values,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Link {
    block: Option<BlockId>,
    previous: Option<InstId>,
    next: Option<InstId>,
}

impl Body {
    pub const fn new() -> Self {
        Self {
            arguments: Vec::new(),
            order: Vec::new(),
            metadata: Vec::new(),
            blocks: Vec::new(),
            instructions: Vec::new(),
            links: Vec::new(),
        }
    }

    /// Makes a block that is not yet in [`Body::order`].
    pub fn create_block(&mut self, name: Name) -> BlockId {
        self.blocks.push(Block {
            name,
            first: None,
            last: None,
        });
        BlockId::at(self.blocks.len() - 1)
    }

    /// Makes an instruction that is not yet in any block.
    pub fn create(&mut self, instruction: Instruction) -> InstId {
        self.instructions.push(instruction);
        self.links.push(Link::default());
        InstId::at(self.links.len() - 1)
    }

    pub fn append(&mut self, inst: InstId, block: BlockId) {
        self.link(inst, block, self[block].last, None);
    }

    pub fn insert_before(&mut self, inst: InstId, anchor: InstId) {
        let Link {
            block, previous, ..
        } = self.links[anchor.index()];
        self.link(
            inst,
            block.expect("the anchor is in a block"),
            previous,
            Some(anchor),
        );
    }

    fn link(
        &mut self,
        inst: InstId,
        block: BlockId,
        previous: Option<InstId>,
        next: Option<InstId>,
    ) {
        assert!(
            self.block_of(inst).is_none(),
            "Instruction already inserted into a basic block!"
        );
        self.links[inst.index()].block = Some(block);
        self.join(block, previous, Some(inst));
        self.join(block, Some(inst), next);
    }

    /// Takes an instruction out of its block. Its users are the caller's business.
    pub fn unlink(&mut self, inst: InstId) {
        let Link {
            block,
            previous,
            next,
        } = std::mem::take(&mut self.links[inst.index()]);
        if let Some(block) = block {
            self.join(block, previous, next);
        }
    }

    fn join(&mut self, block: BlockId, left: Option<InstId>, right: Option<InstId>) {
        match left {
            Some(left) => self.links[left.index()].next = right,
            None => self[block].first = right,
        }
        match right {
            Some(right) => self.links[right.index()].previous = left,
            None => self[block].last = left,
        }
    }

    /// `None` once the instruction is unlinked.
    #[inline]
    pub fn block_of(&self, inst: InstId) -> Option<BlockId> {
        self.links[inst.index()].block
    }

    #[inline]
    pub fn next(&self, inst: InstId) -> Option<InstId> {
        self.links[inst.index()].next
    }

    pub fn previous(&self, inst: InstId) -> Option<InstId> {
        self.links[inst.index()].previous
    }

    pub fn first(&self, block: BlockId) -> Option<InstId> {
        self[block].first
    }

    pub fn first_non_phi(&self, block: BlockId) -> Option<InstId> {
        self.insts(block).find(|&inst| self[inst].op != Op::Phi)
    }

    pub fn terminator(&self, block: BlockId) -> Option<InstId> {
        self[block]
            .last
            .filter(|&last| self[last].op.is_terminator())
    }

    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        self.terminator(block)
            .map_or(&[], |last| &self[last].blocks)
    }

    /// The instructions of one block, in order.
    pub fn insts(&self, block: BlockId) -> impl Iterator<Item = InstId> + '_ {
        std::iter::successors(self.first(block), |&inst| self.next(inst))
    }

    /// The instructions of every block, in order.
    pub fn all_insts(&self) -> impl Iterator<Item = InstId> + '_ {
        self.order.iter().flat_map(|&block| self.insts(block))
    }

    /// The length of a table indexed by [`InstId::index`].
    pub fn inst_capacity(&self) -> usize {
        self.instructions.len()
    }

    /// The length of a table indexed by [`BlockId::index`].
    pub fn block_capacity(&self) -> usize {
        self.blocks.len()
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.instructions.shrink_to_fit();
        self.links.shrink_to_fit();
    }
}

macro_rules! index_by {
    ($id:ty, $field:ident, $output:ty) => {
        impl Index<$id> for Body {
            type Output = $output;

            #[inline]
            fn index(&self, id: $id) -> &$output {
                &self.$field[id.index()]
            }
        }

        impl IndexMut<$id> for Body {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $output {
                &mut self.$field[id.index()]
            }
        }
    };
}
index_by!(InstId, instructions, Instruction);
index_by!(BlockId, blocks, Block);
