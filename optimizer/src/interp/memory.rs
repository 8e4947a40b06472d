//! The contents of memory during one run. A clone is a cheap snapshot.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Byte, Program, Region, Step, Stop, give_up};
use crate::ir::GlobalKind;

#[derive(Clone)]
pub(crate) struct Memory<'p> {
    pub program: &'p Program<'p>,
    /// By zone. Globals and the caller's memory get here when first written.
    objects: FxHashMap<u64, Rc<Object>>,
    /// The external call that last rewrote the exported variables: 0 for code that ran before the
    /// function, and none while they hold their initializers.
    globals_written_by: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Cell {
    Byte(Byte),
    /// A byte that the world decides when it is first needed.
    Foreign(Origin),
}

/// Names a byte that came from outside.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Origin {
    /// The external call that wrote it, counting from 1; 0 if it was there from the start.
    pub call: u32,
    /// Its address, or a number that is unique within the call.
    pub place: u64,
}

#[derive(Clone)]
pub(crate) struct Object {
    pub extent: Range<u64>,
    pub live: bool,
    pub writable: bool,
    /// Others see it only if they are given a pointer to it.
    pub private: bool,
    /// What it holds where nothing was written.
    background: Background,
    /// By address.
    written: FxHashMap<u64, Cell>,
}

#[derive(Clone)]
enum Background {
    Fill(Byte),
    Image(Rc<[Byte]>),
    Foreign { call: u32 },
}

impl Object {
    fn new(extent: Range<u64>, background: Background) -> Object {
        Object {
            extent,
            live: true,
            writable: true,
            private: false,
            background,
            written: FxHashMap::default(),
        }
    }

    /// Outside the object, everything reads as `undef`.
    pub fn read(&self, address: u64) -> Cell {
        if !self.live || !self.extent.contains(&address) {
            return Cell::Byte(Byte::UNDEF);
        }
        self.written
            .get(&address)
            .copied()
            .unwrap_or_else(|| match &self.background {
                Background::Fill(byte) => Cell::Byte(*byte),
                Background::Image(bytes) => {
                    Cell::Byte(bytes[(address - self.extent.start) as usize])
                }
                Background::Foreign { call } => Cell::Foreign(Origin {
                    call: *call,
                    place: address,
                }),
            })
    }

    pub fn write(&mut self, address: u64, cells: &[Cell]) {
        self.written.extend((address..).zip(cells.iter().copied()));
    }

    pub fn forget_contents(&mut self) {
        self.written.clear();
        self.background = Background::Fill(Byte::UNDEF);
    }

    pub fn written_addresses(&self) -> impl Iterator<Item = u64> + '_ {
        self.written.keys().copied()
    }

    /// Whether only the bytes that were written hold anything.
    pub fn started_undefined(&self) -> bool {
        matches!(self.background, Background::Fill(Byte::UNDEF))
    }
}

impl<'p> Memory<'p> {
    /// With `at_start`, exported variables hold their initializers; otherwise, anything.
    pub fn new(program: &'p Program<'p>, at_start: bool) -> Self {
        let pristine = at_start && !program.linker.constructors_changed;
        Memory {
            program,
            objects: FxHashMap::default(),
            globals_written_by: (!pristine).then_some(0),
        }
    }

    fn zone(&self, address: u64) -> u64 {
        self.program.linker.space.zone(address)
    }

    pub fn allocate(&mut self, extent: Range<u64>, fill: Byte) {
        self.objects.insert(
            self.zone(extent.start),
            Rc::new(Object::new(extent, Background::Fill(fill))),
        );
    }

    pub fn release(&mut self, address: u64) {
        self.objects.remove(&self.zone(address));
    }

    /// The bounds that `inbounds` speaks of, if there is or was an object at `address`.
    pub fn extent(&self, address: u64) -> Option<Range<u64>> {
        let space = self.program.linker.space;
        match (
            self.objects.get(&self.zone(address)),
            self.program.global_at(address),
        ) {
            (Some(object), _) => Some(object.extent.clone()),
            (None, Some(global)) => Some(self.program.extent_of(global)),
            (None, None) => {
                (space.region(address) != Region::Empty).then(|| space.whole_zone(address))
            }
        }
    }

    /// The object in the zone of `address`, which is not live if there is none.
    pub fn object(&self, address: u64) -> Step<Rc<Object>> {
        match self.objects.get(&self.zone(address)) {
            Some(object) => Ok(object.clone()),
            None => self.untouched(address).map(Rc::new),
        }
    }

    pub fn object_mut(&mut self, address: u64) -> Step<&mut Object> {
        let zone = self.zone(address);
        let object = self
            .objects
            .remove(&zone)
            .map_or_else(|| self.untouched(address).map(Rc::new), Ok)?;
        Ok(Rc::make_mut(self.objects.entry(zone).or_insert(object)))
    }

    fn untouched(&self, address: u64) -> Step<Object> {
        let (program, linker) = (self.program, self.program.linker);
        let mut object = Object::new(
            self.extent(address).unwrap_or(0..0),
            Background::Foreign { call: 0 },
        );
        let Some(global) = program.global_at(address) else {
            object.live = matches!(
                linker.space.region(address),
                Region::Buffer(_) | Region::Elsewhere
            );
            return Ok(object);
        };
        let GlobalKind::Variable {
            constant,
            initializer,
        } = program.module[global].kind
        else {
            return give_up("reads or writes a function's code");
        };
        let local = linker.symbol_at(address).is_some_and(|symbol| symbol.local);
        object.writable = !constant;
        object.background = match self.globals_written_by {
            Some(call) if !constant && !local => Background::Foreign { call },
            _ if !constant && linker.constructors_changed => Background::Fill(Byte::UNDEF),
            _ if initializer.is_some() => Background::Image(program.image(global)?),
            _ => Background::Foreign { call: 0 },
        };
        if initializer.is_some()
            && object.extent.end - object.extent.start > linker.space.max_object_size()
        {
            return give_up("uses a very large global");
        }
        Ok(object)
    }

    /// The object that holds `size` bytes at `address`, or why touching them is undefined.
    pub fn accessible(&self, address: u64, size: u64) -> Step<Rc<Object>> {
        let object = self.object(address)?;
        if self.program.linker.space.region(address) == Region::Empty {
            return Err(Stop::Undefined(
                "accesses memory through a null or invalid pointer",
            ));
        }
        if !object.live {
            return Err(Stop::Undefined("accesses an object that is not alive"));
        }
        if address < object.extent.start || address.saturating_add(size) > object.extent.end {
            return Err(Stop::Undefined("accesses memory out of bounds"));
        }
        Ok(object)
    }

    pub fn object_count(&self) -> u64 {
        self.objects.len() as u64
    }

    /// An address in each object that may have been written, in order.
    pub fn touched(&self) -> Vec<u64> {
        let mut addresses: Vec<u64> = self
            .objects
            .values()
            .map(|object| object.extent.start)
            .collect();
        addresses.sort_unstable();
        addresses
    }

    /// Lets an external call put anything in the variables that other modules can name.
    pub fn overwrite_exported_globals(&mut self, call: u32) {
        let linker = self.program.linker;
        self.objects.retain(|_, object| {
            linker
                .symbol_at(object.extent.start)
                .is_none_or(|symbol| symbol.local)
        });
        self.globals_written_by = Some(call);
    }
}
