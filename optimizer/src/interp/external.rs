//! Calls to functions that the module does not define.
//!
//! The world plays the callee, within what its attributes allow. A call that can have an effect
//! outside its arguments is recorded, with the memory as it stood, for the two runs to be compared.

use std::rc::Rc;

use super::access::Place;
use super::attributes::{Effects, effect};
use super::calls::{Site, Slot};
use super::evaluate::poison;
use super::memory::Origin;
use super::{Cell, Machine, Memory, Shape, Step, Stop, Val, give_up, mix};
use crate::ir::Symbol;

/// How many bytes past a pointer a callee is taken to use, where the object's size is not known.
pub(crate) const REACH: u64 = 128;

pub(crate) struct ExternalCall<'p> {
    pub callee: u64,
    pub arguments: Vec<Argument<'p>>,
    /// Whether it may read exported variables, and follow the pointers that it finds in memory.
    pub reads_anything: bool,
    pub memory: Memory<'p>,
}

pub(crate) struct Argument<'p> {
    pub shape: &'p Shape,
    pub value: Val,
    /// How many bytes the callee may read through it.
    pub readable: u64,
    /// The callee gets a copy of those bytes, and never sees the pointer.
    pub copied: bool,
}

/// What one call writes.
#[derive(Clone, Default)]
pub(crate) struct Overwrites {
    /// The index of a pointer argument, and a number of bytes.
    arguments: Vec<(usize, u64)>,
    exported_globals: bool,
}

impl<'p> Machine<'p, '_> {
    pub(super) fn external_call(&mut self, site: &Site<'p>) -> Step<Val> {
        if site.callee.is_some()
            && self
                .program
                .linker
                .symbol_at(site.address)
                .is_some_and(|symbol| symbol.changed)
        {
            return give_up("calls a function whose declaration changed");
        }
        let lists = self.lists(site, Slot::Function);
        lists
            .iter()
            .chain([&self.attachments(site.inst)])
            .try_for_each(|list| list.supported())?;
        self.call_with_effects(
            site,
            effect::ALL & !lists[0].ruled_out & !lists[1].ruled_out,
        )
    }

    pub(super) fn call_with_effects(&mut self, site: &Site<'p>, effects: Effects) -> Step<Val> {
        let parameters: Vec<_> = (0..site.arguments.len())
            .map(|index| self.lists(site, Slot::Argument(index)))
            .collect();
        parameters
            .iter()
            .flatten()
            .try_for_each(|list| list.supported())?;
        if parameters
            .iter()
            .flatten()
            .any(|list| list.initializes || list.dead_on_return)
        {
            return give_up("calls a declaration that promises to overwrite its argument");
        }
        let [ours, theirs] = self.lists(site, Slot::Function);
        let visible = effects & (effect::WRITE_OTHER | effect::WRITE_HIDDEN) != 0;
        let must_exit = site.is_dead_end && visible && !ours.willreturn && !theirs.willreturn;
        let noreturn = ours.noreturn || theirs.noreturn || must_exit;
        let occasion = if noreturn || visible {
            // Dropping a call's attributes is legal, and gives its callee no new effects.
            if !self.program.covers_all() && self.world.quiet_callees.contains(&site.address) {
                return give_up("calls one function both with and without a promise of no effects");
            }
            self.record(site, effects)?;
            self.calls.len() as u64
        } else {
            if self.program.covers_all() {
                self.world.quiet_callees.insert(site.address);
            }
            // It can be dropped, repeated or moved, so it is played as a function of its numbers.
            match numbers_hash(site) {
                Some(hash) => hash,
                None => return Ok(poison(site.result)),
            }
        };
        if noreturn {
            return Err(Stop::NoReturn);
        }
        if let Some(index) = parameters
            .iter()
            .position(|lists| lists.iter().any(|list| list.returned))
        {
            return Ok(site.arguments[index].clone());
        }
        let ([ours, theirs], attached) =
            (self.lists(site, Slot::Result), self.attachments(site.inst));
        let result = self.world.result(
            occasion,
            site.address,
            site.result,
            &[&ours, &theirs, &attached],
        );
        if let Some(pointer) = result.bits().filter(|_| ours.noalias || theirs.noalias) {
            self.evaluator.memory.object_mut(pointer.low_u64())?.private = true;
        }
        Ok(result)
    }

    fn record(&mut self, site: &Site<'p>, effects: Effects) -> Step<()> {
        let outside = effect::WRITE_OTHER | effect::WRITE_HIDDEN;
        if self.program.covers_all()
            && self
                .callers
                .iter()
                .any(|caller| caller.ruled_out & outside == outside)
        {
            return give_up("promises to have no effects, yet calls a function that may");
        }
        self.burn(8 + self.evaluator.memory.object_count())?;
        let attached = self.attachments(site.inst);
        let effects = if attached.scoped || attached.tbaa.is_some() {
            0
        } else {
            effects
        };
        let space = self.program.linker.space;
        let guarded: Vec<u64> = self
            .callers
            .iter()
            .flat_map(|caller| caller.guarded.clone())
            .collect();
        let unrestricted = self.callers.iter().all(|caller| caller.ruled_out == 0)
            && guarded
                .iter()
                .all(|&address| self.program.global_at(address).is_none());

        let mut overwrites = Overwrites {
            arguments: Vec::new(),
            exported_globals: unrestricted && effects == effect::ALL,
        };
        let mut arguments = Vec::new();
        for (index, (value, &shape)) in site.arguments.iter().zip(&site.shapes).enumerate() {
            let (mut readable, mut copied) = (0, false);
            if let (Shape::Pointer(_), Val::Bits(pointer)) = (&**shape, value) {
                let (address, [ours, theirs]) =
                    (pointer.low_u64(), self.lists(site, Slot::Argument(index)));
                let allowed = effects & !ours.ruled_out & !theirs.ruled_out;
                if let Some(ty) = ours.byval.as_ref().or(theirs.byval.as_ref()) {
                    (readable, copied) = (self.program.size_of_text(ty)?, true);
                } else if guarded
                    .iter()
                    .all(|&other| space.zone(other) != space.zone(address))
                {
                    readable = if allowed & effect::READ_ARGUMENTS != 0 {
                        u64::MAX
                    } else {
                        0
                    };
                    if allowed & effect::WRITE_ARGUMENTS != 0 {
                        overwrites.arguments.push((index, self.room_at(address)));
                    }
                }
            }
            arguments.push(Argument {
                shape,
                value: value.clone(),
                readable,
                copied,
            });
        }
        let reads_anything = unrestricted && effects & effect::READ_OTHER != 0;
        self.calls.push(ExternalCall {
            callee: site.address,
            arguments,
            reads_anything,
            memory: self.evaluator.memory.clone(),
        });

        let number = self.calls.len() as u32;
        if self.program.covers_all() && self.world.meddles {
            self.world.overwrites.insert(number, overwrites);
        }
        self.overwrite(number, site)
    }

    /// How many bytes at `address` a callee is played as writing.
    fn room_at(&self, address: u64) -> u64 {
        match self.evaluator.memory.accessible(address, 1) {
            Ok(object) if object.writable => (object.extent.end - address).min(REACH),
            _ => 0,
        }
    }

    fn overwrite(&mut self, call: u32, site: &Site) -> Step<()> {
        let overwrites = self
            .world
            .overwrites
            .get(&call)
            .cloned()
            .unwrap_or_default();
        if overwrites.exported_globals {
            self.evaluator.memory.overwrite_exported_globals(call);
        }
        for (index, size) in overwrites.arguments {
            if let Some(Val::Bits(pointer)) = site.arguments.get(index) {
                let address = pointer.low_u64();
                // No variable is at these low addresses, so the places are unique.
                let first = index as u64 * REACH;
                let places = first..first + size.min(self.room_at(address));
                let cells: Vec<Cell> = places
                    .map(|place| Cell::Foreign(Origin { call, place }))
                    .collect();
                self.write(
                    Place {
                        address,
                        attachments: Symbol::EMPTY,
                    },
                    &cells,
                )?;
            }
        }
        Ok(())
    }
}

/// A hash of the arguments that are not pointers, if they are all known.
fn numbers_hash(site: &Site) -> Option<u64> {
    let is_number = |shape: &&Rc<Shape>| matches!(shape.scalar(), Shape::Int(_) | Shape::Float(_));
    let numbers = site
        .arguments
        .iter()
        .zip(&site.shapes)
        .filter(|(_, shape)| is_number(shape));
    numbers
        .flat_map(|(value, _)| value.parts())
        .try_fold(u64::MAX, |hash, lane| {
            Some(mix(hash, lane.bits()?.low_u64()))
        })
}
