//! One input to a function: its arguments, the memory around it and what its external calls do.
//!
//! Each part is invented when a run first asks for it, to suit the type it is read as. That is how
//! a function gets a linked list or a vtable without anyone describing one.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::external::Overwrites;
use super::memory::Origin;
use super::{Attributes, Byte, Cell, Linker, Rng, Shape, Val, mix};
use crate::arith::{Float, Int};

pub(crate) struct World<'a> {
    linker: &'a Linker,
    /// Constants from the function, which are likelier than other numbers to matter.
    hints: &'a [Int],
    pub seed: u64,
    rng: Rng,
    temper: Temper,
    /// Whether the function is the first code to run, so that globals hold their initializers.
    pub at_start: bool,
    /// Whether external calls write to the memory that they may.
    pub meddles: bool,
    /// By external call. The original's run decides, and the optimized one follows.
    pub overwrites: FxHashMap<u32, Overwrites>,
    /// The callees that the original's run played as having no visible effect.
    pub quiet_callees: FxHashSet<u64>,
    /// What was made up, in order, for a counterexample to list.
    pub inventions: Vec<(Invention, Rc<Shape>, Val)>,
    bytes: FxHashMap<Origin, u8>,
    /// Indices into `inventions`.
    results: FxHashMap<u64, usize>,
    buffers: u64,
    /// The last pointer that another may be near, as the two ends of a range are.
    neighbour: Option<u64>,
    /// The zones that two unrelated pointers lead into.
    shared: Vec<u64>,
}

pub(crate) enum Invention {
    Memory(Origin),
    Result { callee: u64 },
}

/// Real code gets past its checks on calm inputs, and shows its faults on wild ones.
#[derive(Clone, Copy, PartialEq)]
enum Temper {
    Small,
    Wild,
    Mixed,
    Zeros,
}

impl<'a> World<'a> {
    /// The world for the input with this index.
    pub fn new(linker: &'a Linker, seed: u64, index: u64, hints: &'a [Int]) -> Self {
        use Temper::*;
        let seed = mix(seed, index);
        let mut rng = Rng::new(seed);
        World {
            linker,
            hints,
            temper: [Small, Wild, Mixed, Wild, Zeros, Wild, Mixed][index as usize % 7],
            at_start: index == 0 || rng.one_in(4),
            meddles: index > 0 && rng.one_in(2),
            seed,
            rng,
            overwrites: FxHashMap::default(),
            quiet_callees: FxHashSet::default(),
            inventions: Vec::new(),
            bytes: FxHashMap::default(),
            results: FxHashMap::default(),
            buffers: 0,
            neighbour: None,
            shared: Vec::new(),
        }
    }

    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    pub fn is_shared(&self, address: u64) -> bool {
        self.shared.contains(&self.linker.space.zone(address))
    }

    /// A new value, within the `limits` unless those are very narrow.
    pub fn invent(&mut self, shape: &Shape, limits: &[&Attributes]) -> Val {
        shape.build(&mut |scalar| {
            let mut value = self.scalar(scalar, limits);
            for _ in 0..8 {
                if limits.iter().any(|limit| limit.rejects(scalar, &value)) {
                    value = self.scalar(scalar, limits);
                }
            }
            value
        })
    }

    fn scalar(&mut self, shape: &Shape, limits: &[&Attributes]) -> Val {
        let calm = match self.temper {
            Temper::Wild => false,
            Temper::Mixed => self.rng.one_in(2),
            Temper::Small | Temper::Zeros => !self.rng.one_in(16),
        };
        let small = if self.temper == Temper::Zeros {
            0
        } else {
            self.rng.below(9)
        };
        match *shape {
            Shape::Pointer(width) => Val::number(width, self.pointer(calm, limits)),
            Shape::Float(format) if calm => Val::float(Float::from_f64(format, small as f64)),
            Shape::Float(format) if !self.hints.is_empty() && self.rng.one_in(8) => {
                Val::Bits(self.int(format.width()))
            }
            Shape::Float(format) => Val::float(self.rng.float(format)),
            _ => {
                let int = if calm {
                    Int::new(shape.width(), small.into())
                } else {
                    self.int(shape.width())
                };
                Val::Bits(self.fold_into_range(int, limits))
            }
        }
    }

    fn int(&mut self, width: u32) -> Int {
        if self.hints.is_empty() || !self.rng.one_in(3) {
            return self.rng.int(width);
        }
        let nudge = Int::from_signed(width, *self.rng.pick(&[-1, 0, 0, 1]));
        self.rng.pick(self.hints).sext_or_trunc(width).add(&nudge)
    }

    fn fold_into_range(&mut self, int: Int, limits: &[&Attributes]) -> Int {
        let Some(limit) = limits.iter().find(|limit| !limit.ranges.is_empty()) else {
            return int;
        };
        match self.rng.pick(&limit.ranges) {
            (low, high) if low.width() == int.width() && low != high => {
                low.add(&int.sub(low).urem(&high.sub(low)))
            }
            _ => int,
        }
    }

    fn pointer(&mut self, calm: bool, limits: &[&Attributes]) -> u64 {
        let space = self.linker.space;
        let noalias = limits.iter().any(|limit| limit.noalias);
        let align = limits
            .iter()
            .map(|limit| limit.align)
            .max()
            .unwrap_or(0)
            .max(1);
        let null_odds = match self.temper {
            Temper::Zeros => 4,
            _ if calm => 32,
            _ => 8,
        };
        if self.buffers == space.pool
            || (limits.iter().all(|limit| !limit.nonnull) && self.rng.one_in(null_odds))
        {
            return 0;
        }
        if let Some(neighbour) = self.neighbour.filter(|_| !noalias && self.rng.one_in(4)) {
            self.shared.push(space.zone(neighbour));
            return (neighbour + self.rng.pick(&[0, 0, 4, 8, 16, 24, 48])).next_multiple_of(align);
        }
        let skew = if !calm && self.rng.one_in(8) {
            *self.rng.pick(&[1u64, 4, 8, 16])
        } else {
            0
        };
        let address = space.buffer(self.buffers) + skew.next_multiple_of(align);
        self.buffers += 1;
        if !noalias {
            self.neighbour = Some(address);
        }
        address
    }

    /// Turns cells into bytes. Any that are still open are chosen to make a likely `shape`.
    pub fn resolve(
        &mut self,
        cells: &[Cell],
        shape: &Rc<Shape>,
        limits: &[&Attributes],
    ) -> Vec<Byte> {
        let is_open =
            |cell: &Cell| matches!(cell, Cell::Foreign(origin) if !self.bytes.contains_key(origin));
        let invented = cells.iter().any(is_open).then(|| {
            let value = self.invent(shape, limits);
            self.linker.codec.encode(shape, &value)
        });
        let byte = |(index, cell): (usize, &Cell)| match *cell {
            Cell::Byte(byte) => byte,
            Cell::Foreign(origin) => {
                let fresh = || invented.as_ref().map_or(0, |bytes| bytes[index].value);
                Byte::known(*self.bytes.entry(origin).or_insert_with(fresh))
            }
        };
        let bytes: Vec<Byte> = cells.iter().enumerate().map(byte).collect();
        if let (Some(_), Some(&Cell::Foreign(origin))) = (invented, cells.first()) {
            self.inventions.push((
                Invention::Memory(origin),
                shape.clone(),
                self.linker.codec.decode(shape, &bytes),
            ));
        }
        bytes
    }

    pub fn resolve_byte(&mut self, cell: Cell) -> Byte {
        match cell {
            Cell::Byte(byte) => byte,
            Cell::Foreign(_) => self.resolve(&[cell], &Rc::new(Shape::Int(8)), &[])[0],
        }
    }

    /// What a call returns; the same `occasion` and `callee` always get the same answer.
    pub fn result(
        &mut self,
        occasion: u64,
        callee: u64,
        shape: &Rc<Shape>,
        limits: &[&Attributes],
    ) -> Val {
        let key = mix(occasion, callee);
        if let Some((_, _, value)) = self
            .results
            .get(&key)
            .map(|&index| &self.inventions[index])
            .filter(|known| known.1 == *shape)
        {
            return value.clone();
        }
        let value = self.invent(shape, limits);
        if shape.store_size() > 0 {
            self.results.insert(key, self.inventions.len());
            self.inventions
                .push((Invention::Result { callee }, shape.clone(), value.clone()));
        }
        value
    }
}
