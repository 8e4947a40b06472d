//! What two versions of a module share: one address for each global's name.

use rustc_hash::FxHashMap;

use super::address::AddressSpace;
use super::attributes::AttributeReader;
use super::bytes::Codec;
use super::library::is_known_to_llvm;
use super::{Region, Shape, Val};
use crate::arith::Float;
use crate::ir::{Constant, GlobalId, GlobalKind, Module, Name};

pub(crate) struct Linker {
    pub space: AddressSpace,
    pub codec: Codec,
    /// The width of a pointer in address space 0.
    pub pointer_bits: u32,
    /// What scales a scalable vector: 2, unless a function rules that out.
    pub vscale: u32,
    /// Whether static constructors may have been folded into initializers.
    pub constructors_changed: bool,
    symbols: Vec<Linked>,
    by_name: FxHashMap<String, usize>,
}

pub(crate) struct Linked {
    pub name: String,
    /// Nothing outside the module can name it.
    pub local: bool,
    /// LLVM takes it for a library function.
    pub library: bool,
    /// It is in both modules, and its name is more than a number that could have shifted.
    pub stable: bool,
    /// Its role differs: a function that lost its body or whose declaration learnt something, or a
    /// variable with another type or mutability.
    pub changed: bool,
}

impl Linker {
    pub fn new(before: &Module, after: &Module) -> Linker {
        let mut symbols: Vec<Linked> = Vec::new();
        let mut by_name = FxHashMap::default();
        let readers = [before, after].map(AttributeReader::new);
        for (module, reader) in [before, after].into_iter().zip(&readers) {
            for &global in &module.order {
                let name = module.global_name(global);
                let index = *by_name.entry(name.clone()).or_insert(symbols.len());
                if index == symbols.len() {
                    let local = reader.list(module[global].leading).local;
                    symbols.push(Linked {
                        library: is_known_to_llvm(&name),
                        name,
                        local,
                        stable: false,
                        changed: false,
                    });
                } else if let Some(&original) = before.order.get(index) {
                    symbols[index].stable = matches!(module[global].name, Name::Text(_));
                    symbols[index].changed = !same_role(&readers[0], original, reader, global);
                }
            }
        }
        let narrowest = narrowest_pointer(before).min(narrowest_pointer(after));
        let layout = after.types.data_layout();
        let constructors = by_name
            .get("llvm.global_ctors")
            .map(|&index| &symbols[index]);
        let vscales = before
            .definitions()
            .find_map(|(function, _)| readers[0].list(before[function].trailing).vscale);
        Linker {
            vscale: vscales.map_or(2, |(least, most)| 2.clamp(least, most)),
            space: AddressSpace::new(narrowest, symbols.len() as u64),
            codec: Codec {
                big_endian: layout.big_endian,
            },
            pointer_bits: layout.pointer(0).bits,
            constructors_changed: constructors.is_some_and(|list| list.changed || !list.stable),
            symbols,
            by_name,
        }
    }

    pub fn count(&self) -> usize {
        self.symbols.len()
    }

    pub fn index_of(&self, name: &str) -> usize {
        self.by_name[name]
    }

    pub fn symbol_at(&self, address: u64) -> Option<&Linked> {
        match self.space.region(address) {
            Region::Global(index) => Some(&self.symbols[index]),
            _ => None,
        }
    }

    /// Whether an optimizer may put the object at `address` somewhere else.
    pub fn is_movable(&self, address: u64) -> bool {
        self.space.region(address) == Region::Local
            || self.symbol_at(address).is_some_and(|symbol| !symbol.stable)
    }

    /// An address for people, such as `@table+8`.
    pub fn describe_address(&self, address: u64) -> String {
        let object = match self.space.region(address) {
            _ if address == 0 => return "null".into(),
            Region::Empty | Region::Elsewhere => return format!("{address:#x}"),
            Region::Local => return "a local".into(),
            Region::Global(index) => format!("@{}", self.symbols[index].name),
            Region::Buffer(index) => format!("buffer{index}"),
        };
        match address.wrapping_sub(self.space.base(address)) as i64 {
            0 => object,
            offset => format!("{object}{offset:+}"),
        }
    }

    /// A value for people, without its type.
    pub fn describe(&self, shape: &Shape, value: &Val) -> String {
        match (shape, value) {
            (_, Val::Poison) => "poison".into(),
            (_, Val::AnyNan(_)) => "any NaN".into(),
            (_, Val::Partial(masks)) if masks.1.is_all_ones() => "undef".into(),
            (_, Val::Partial(masks)) => {
                format!("{} with any bits under the mask {}", masks.0, masks.1)
            }
            (Shape::Int(1), Val::Bits(bit)) => bit.is_one().to_string(),
            (Shape::Float(format), Val::Bits(bits)) => {
                Float::from_bits(*format, bits.low_u128()).to_string()
            }
            (Shape::Pointer(_), Val::Bits(bits)) => self.describe_address(bits.low_u64()),
            (_, Val::Bits(bits)) => bits.to_string(),
            (_, Val::Parts(parts)) => {
                let part = |(index, part)| self.describe(shape.part(index), part);
                let list = parts
                    .iter()
                    .enumerate()
                    .map(part)
                    .collect::<Vec<_>>()
                    .join(", ");
                if matches!(shape, Shape::Vector(..)) {
                    format!("<{list}>")
                } else {
                    format!("{{{list}}}")
                }
            }
        }
    }
}

fn same_role(
    before: &AttributeReader,
    old: GlobalId,
    after: &AttributeReader,
    new: GlobalId,
) -> bool {
    let (old, new) = (&before.module[old], &after.module[new]);
    match (&old.kind, &new.kind) {
        (GlobalKind::Function(a), GlobalKind::Function(b)) => match (&a.body, &b.body) {
            (None, None) => {
                let parameters = a.param_attributes.iter().zip(&b.param_attributes);
                let mut lists = parameters
                    .chain([(&old.leading, &new.leading), (&old.trailing, &new.trailing)]);
                lists.all(|(&a, &b)| before.list(a) == after.list(b))
            }
            (a, b) => a.is_some() == b.is_some(),
        },
        (
            GlobalKind::Variable {
                constant: a,
                initializer: first,
            },
            GlobalKind::Variable {
                constant: b,
                initializer: second,
            },
        ) => {
            let outline = |module: &Module, ty, initializer: Option<_>| {
                let undefined =
                    initializer.map(|constant| module.constants[constant] == Constant::Undef);
                (module.types.size_in_bits(ty), undefined)
            };
            a == b
                && outline(before.module, old.value_type, *first)
                    == outline(after.module, new.value_type, *second)
        }
        (GlobalKind::Alias { .. }, GlobalKind::Alias { .. }) => true,
        _ => false,
    }
}

/// Of those that the module uses, leaving out the opaque references of garbage-collected targets.
fn narrowest_pointer(module: &Module) -> u32 {
    let layout = module.types.data_layout();
    let mut narrowest = layout.pointer(0).bits.min(64);
    let mut see = |ty| {
        if let Some(space) = module
            .types
            .address_space(ty)
            .filter(|&space| space != 0 && layout.is_integral(space))
        {
            narrowest = narrowest.min(layout.pointer(space).bits);
        }
    };
    module
        .order
        .iter()
        .for_each(|&global| see(module[global].ty));
    for (_, body) in module.definitions() {
        body.arguments.iter().for_each(|argument| see(argument.ty));
        body.all_insts().for_each(|inst| see(body[inst].ty));
    }
    narrowest
}
