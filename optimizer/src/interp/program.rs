//! A module made ready to run: addresses for its globals, and caches that outlive a run.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use super::attributes::AttributeReader;
use super::evaluate::Evaluator;
use super::{Attributes, Byte, Choices, Linker, Region, Shape, Step, give_up};
use crate::ir::{GlobalId, GlobalKind, Module, PointerLayout, Symbol, Type, TypeKind};

/// The widest integer, and the most scalars in one value.
const MAX_WIDTH: u32 = 4096;
const MAX_SCALARS: u64 = 4096;

/// A shape, and how many scalars it has.
type CountedShape = (Rc<Shape>, u64);

pub(crate) struct Program<'m> {
    pub module: &'m Module,
    pub linker: &'m Linker,
    pub choices: Choices,
    pub reader: AttributeReader<'m>,
    /// By [`GlobalId`].
    addresses: Vec<u64>,
    images: Vec<OnceCell<Step<Rc<[Byte]>>>>,
    /// By the linker's index.
    globals: Vec<Option<GlobalId>>,
    /// By [`Type`].
    shapes: Vec<OnceCell<Option<CountedShape>>>,
}

impl<'m> Program<'m> {
    pub fn new(module: &'m Module, linker: &'m Linker, choices: Choices) -> Self {
        let mut addresses = vec![0; module.global_capacity()];
        let mut globals = vec![None; linker.count()];
        for &global in &module.order {
            let index = linker.index_of(&module.global_name(global));
            addresses[global.index()] = linker.space.global(index);
            globals[index] = Some(global);
        }
        Program {
            module,
            linker,
            choices,
            reader: AttributeReader::new(module),
            addresses,
            images: vec![OnceCell::new(); module.global_capacity()],
            globals,
            shapes: vec![OnceCell::new(); module.types.count()],
        }
    }

    pub fn covers_all(&self) -> bool {
        self.choices == Choices::All
    }

    pub fn attributes(&self, list: Symbol) -> Rc<Attributes> {
        self.reader.list(list)
    }

    pub fn address_of(&self, global: GlobalId) -> u64 {
        self.addresses[global.index()]
    }

    /// The global in the zone of `address`.
    pub fn global_at(&self, address: u64) -> Option<GlobalId> {
        match self.linker.space.region(address) {
            Region::Global(index) => self.globals[index],
            _ => None,
        }
    }

    /// The bytes of a variable that the module defines. Any other global could have any size.
    pub fn extent_of(&self, global: GlobalId) -> Range<u64> {
        let (address, space) = (self.address_of(global), self.linker.space);
        let size = self.module.types.alloc_size(self.module[global].value_type);
        match (&self.module[global].kind, size) {
            (
                GlobalKind::Variable {
                    initializer: Some(_),
                    ..
                },
                Some(size),
            ) => address..address.saturating_add(size),
            _ => space.whole_zone(address),
        }
    }

    /// A variable's initializer, as bytes.
    pub fn image(&self, global: GlobalId) -> Step<Rc<[Byte]>> {
        self.images[global.index()]
            .get_or_init(|| Evaluator::new(self, 0).image(global))
            .clone()
    }

    pub fn shape(&self, ty: Type) -> Step<&Rc<Shape>> {
        match self.counted_shape(ty) {
            Some((shape, _)) => Ok(shape),
            None => give_up(format!("uses the type {}", self.module.type_text(ty))),
        }
    }

    fn counted_shape(&self, ty: Type) -> Option<&CountedShape> {
        self.shapes[ty.index()]
            .get_or_init(|| self.work_out_shape(ty))
            .as_ref()
    }

    fn work_out_shape(&self, ty: Type) -> Option<CountedShape> {
        let types = &self.module.types;
        let (shape, scalars) = match types[ty] {
            TypeKind::Void | TypeKind::Metadata | TypeKind::Token => (
                Shape::Aggregate {
                    members: Vec::new(),
                    size: 0,
                },
                1,
            ),
            TypeKind::Int(width @ ..=MAX_WIDTH) => (Shape::Int(width), 1),
            TypeKind::Float(format) => (Shape::Float(format), 1),
            TypeKind::Pointer { space, .. } => {
                let PointerLayout {
                    bits, index_bits, ..
                } = types.data_layout().pointer(space);
                let fits = bits == index_bits
                    && self.linker.space.is_roomy()
                    && (self.linker.space.pointer_bits..=64).contains(&bits);
                (fits.then_some(Shape::Pointer(bits))?, 1)
            }
            TypeKind::Vector { element, lanes } => {
                let count = lanes.count.checked_mul(if lanes.scalable {
                    self.linker.vscale
                } else {
                    1
                })?;
                (
                    Shape::Vector(self.counted_shape(element)?.0.clone(), count),
                    count.into(),
                )
            }
            _ if types.is_aggregate(ty) => {
                let size = types
                    .store_size(ty)
                    .filter(|&size| size <= 16 * MAX_SCALARS)?;
                let (mut members, mut scalars) = (Vec::new(), 1);
                for index in 0..types
                    .member_count(ty)
                    .filter(|&count| count <= MAX_SCALARS)?
                {
                    let (member, count) = self.counted_shape(types.member(ty, index)?)?;
                    members.push((self.member_offset(ty, index)?, member.clone()));
                    scalars += count;
                }
                (Shape::Aggregate { members, size }, scalars)
            }
            _ => return None,
        };
        (scalars <= MAX_SCALARS).then(|| (Rc::new(shape), scalars))
    }

    /// Where a member of a struct or array starts.
    pub fn member_offset(&self, aggregate: Type, index: u64) -> Option<u64> {
        let types = &self.module.types;
        match types.struct_layout(aggregate) {
            Some(layout) => layout.offsets.get(index as usize).copied(),
            None => types
                .alloc_size(types.member(aggregate, index)?)?
                .checked_mul(index),
        }
    }

    /// The distance between neighbours in an array, also for scalable vectors.
    pub fn stride(&self, ty: Type) -> Step<u64> {
        match self.module.types.alloc_size(ty) {
            Some(size) => Ok(size),
            None => Ok(self.shape(ty)?.store_size().next_power_of_two()),
        }
    }

    /// The size of a type that an attribute such as `byval` spells out.
    pub fn size_of_text(&self, text: &str) -> Step<u64> {
        let types = &self.module.types;
        let named = types
            .definitions
            .iter()
            .find(|&&ty| self.module.type_text(ty) == text);
        let size = named.map(|&ty| types.alloc_size(ty)).unwrap_or_else(|| {
            let source = format!(
                "target datalayout = \"{}\"\n@g = external global {text}",
                types.data_layout().text
            );
            let scratch = crate::parse::parse(&source).ok()?;
            scratch
                .types
                .alloc_size(scratch[*scratch.order.first()?].value_type)
        });
        size.map_or_else(|| give_up(format!("passes {text} by value")), Ok)
    }
}
