//! The attributes and metadata that change what a program means, read from their text once.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::floats::{class_mask, class_of};
use super::{Shape, Step, Val, give_up};
use crate::arith::{Flags, Float, Int};
use crate::ir::{Module, Name, Symbol};

/// LLVM's own limit, in bytes.
const MAX_ALIGN: u64 = 1 << 32;

/// One list of attributes or attachments. Each field matters for only some kinds of list.
#[derive(Default, PartialEq, Debug)]
pub(crate) struct Attributes {
    pub noundef: bool,
    pub nonnull: bool,
    pub align: u64,
    /// In bytes, unless the pointer is null.
    pub dereferenceable: u64,
    /// Half-open and wrapping. With none, every value is allowed.
    pub ranges: Vec<(Int, Int)>,
    /// Floating-point classes, as the mask of `llvm.is.fpclass`.
    pub excluded_classes: u64,

    pub noalias: bool,
    pub returned: bool,
    pub dead_on_return: bool,
    pub initializes: bool,
    /// The type that is copied, as text.
    pub byval: Option<String>,
    /// What it promises not to do. On a parameter, the bits for arguments apply.
    pub ruled_out: Effects,

    pub local: bool,
    pub convention: String,
    pub noreturn: bool,
    pub willreturn: bool,
    pub alloc_kind: String,
    pub alloc_size: String,
    pub fast_math: Flags,
    pub flushes_subnormals: bool,
    /// The least and greatest `vscale`.
    pub vscale: Option<(u32, u32)>,
    pub unsupported: Option<String>,

    /// The `!tbaa` tag's node.
    pub tbaa: Option<String>,
    /// It has `!noalias` scopes.
    pub scoped: bool,
    pub invariant: bool,
}

/// A set of ways to touch memory.
pub(crate) type Effects = u8;

pub(crate) mod effect {
    use super::Effects;

    pub const READ_ARGUMENTS: Effects = 1;
    pub const WRITE_ARGUMENTS: Effects = 2;
    pub const READ_OTHER: Effects = 4;
    pub const WRITE_OTHER: Effects = 8;
    /// Memory that the module cannot reach, and output.
    pub const WRITE_HIDDEN: Effects = 16;

    pub const ARGUMENTS: Effects = READ_ARGUMENTS | WRITE_ARGUMENTS;
    pub const OTHER: Effects = READ_OTHER | WRITE_OTHER;
    pub const READS: Effects = READ_ARGUMENTS | READ_OTHER;
    pub const WRITES: Effects = WRITE_ARGUMENTS | WRITE_OTHER | WRITE_HIDDEN;
    pub const ALL: Effects = READS | WRITES;
}

impl Attributes {
    pub fn supported(&self) -> Step<()> {
        self.unsupported
            .as_ref()
            .map_or(Ok(()), |name| give_up(format!("uses `{name}`")))
    }

    /// Whether they rule out any scalar of this shape.
    pub fn restricts(&self, shape: &Shape) -> bool {
        match shape {
            Shape::Pointer(_) => self.nonnull || self.align > 1,
            Shape::Int(_) => !self.ranges.is_empty(),
            _ => self.excluded_classes != 0,
        }
    }

    /// Whether a scalar is outside what the attributes allow, which makes it poison.
    pub fn rejects(&self, shape: &Shape, value: &Val) -> bool {
        self.restricts(shape)
            && match (shape, value) {
                (Shape::Pointer(_), Val::Bits(address)) => {
                    (self.nonnull && address.is_zero())
                        || address.low_u64() % self.align.max(1) != 0
                }
                (Shape::Float(format), Val::Bits(bits)) => {
                    class_of(Float::from_bits(*format, bits.low_u128())) & self.excluded_classes
                        != 0
                }
                (_, Val::AnyNan(_)) => class_mask("nan") & self.excluded_classes != 0,
                (_, Val::Bits(int)) => !self.ranges.iter().any(|(low, high)| {
                    low.width() != int.width() || int.sub(low).cmp_unsigned(&high.sub(low)).is_lt()
                }),
                _ => true,
            }
    }

    fn add_attribute(&mut self, name: &str, argument: &str) {
        let enabled = argument == "\"true\"";
        match name {
            "noundef" => self.noundef = true,
            "nonnull" => self.nonnull = true,
            "align" => self.align = last_number(argument).min(MAX_ALIGN),
            "dereferenceable" | "dereferenceable_or_null" => {
                self.noundef = true;
                self.nonnull |= name == "dereferenceable";
                self.dereferenceable = self.dereferenceable.max(last_number(argument));
            }
            "range" => self.ranges = ranges(argument),
            "nofpclass" => {
                self.excluded_classes = argument
                    .split(' ')
                    .fold(0, |mask, word| mask | class_mask(word))
            }
            "noalias" | "sret" => self.noalias = true,
            "returned" => self.returned = true,
            "dead_on_return" => self.dead_on_return = true,
            "initializes" => self.initializes = true,
            "byval" => self.byval = Some(argument.to_owned()),
            "readnone" => self.ruled_out = effect::ALL,
            "readonly" => self.ruled_out |= effect::WRITES,
            "writeonly" => self.ruled_out |= effect::READS,
            "argmemonly" => self.ruled_out |= effect::OTHER | effect::WRITE_HIDDEN,
            "inaccessiblememonly" => self.ruled_out |= effect::OTHER | effect::ARGUMENTS,
            "inaccessiblemem_or_argmemonly" => self.ruled_out |= effect::OTHER,
            "memory" => self.ruled_out |= effect::ALL & !memory_effects(argument),
            "private" | "internal" => self.local = true,
            "noreturn" => self.noreturn = true,
            "willreturn" => self.willreturn = true,
            "allockind" => self.alloc_kind = argument.to_owned(),
            "allocsize" => self.alloc_size = argument.to_owned(),
            "\"no-nans-fp-math\"" if enabled => self.fast_math |= Flags::NNAN,
            "\"no-infs-fp-math\"" if enabled => self.fast_math |= Flags::NINF,
            "\"no-signed-zeros-fp-math\"" if enabled => self.fast_math |= Flags::NSZ,
            "\"unsafe-fp-math\"" | "\"approx-func-fp-math\"" if enabled => {
                self.fast_math |= Flags::AFN
            }
            "\"denormal-fp-math\"" | "\"denormal-fp-math-f32\"" => {
                self.flushes_subnormals |= argument
                    .trim_matches('"')
                    .split(',')
                    .any(|mode| mode != "ieee");
            }
            "vscale_range" => {
                let least = last_number(argument.split(',').next().unwrap_or("")).max(1) as u32;
                let most = last_number(argument) as u32;
                self.vscale = Some((least, if most == 0 { u32::MAX } else { most.max(least) }));
            }
            "inalloca" | "preallocated" | "returns_twice" | "naked" | "presplitcoroutine"
            | "callees" => {
                self.unsupported = Some(name.to_owned());
            }
            "ccc" => {}
            _ if name.ends_with("cc") => self.convention = format!("{name}{argument}"),
            _ => {}
        }
    }
}

/// Reads `read, argmem: readwrite` and the like.
fn memory_effects(text: &str) -> Effects {
    let mut allowed = 0;
    for item in text.split(',') {
        let (location, access) = item.split_once(':').unwrap_or(("", item));
        let access = match access.trim() {
            "none" => 0,
            "read" => effect::READS,
            "write" => effect::WRITES,
            _ => effect::ALL,
        };
        let location = match location.trim() {
            "" => effect::ALL,
            "argmem" => effect::ARGUMENTS,
            "inaccessiblemem" => effect::WRITE_HIDDEN,
            _ => 0,
        };
        allowed = allowed & !location | access & location;
    }
    allowed
}

fn last_number(text: &str) -> u64 {
    text.rsplit([' ', ','])
        .next()
        .and_then(|word| word.parse().ok())
        .unwrap_or(0)
}

/// Reads `i8 0, 2` or `i8 0, i8 2, i8 4, i8 6`.
fn ranges(text: &str) -> Vec<(Int, Int)> {
    let mut words = text.split([' ', ',']).filter(|word| !word.is_empty());
    let Some(width @ 1..=4096) = words
        .next()
        .and_then(|ty| ty.strip_prefix('i')?.parse().ok())
    else {
        return Vec::new();
    };
    let mut bounds = words.filter_map(|word| match word {
        "true" | "false" => Some(Int::from_bool(word == "true")),
        _ => Int::parse_decimal(width, word),
    });
    std::iter::from_fn(|| Some((bounds.next()?, bounds.next()?))).collect()
}

/// Reads a module's lists, each once.
pub(crate) struct AttributeReader<'m> {
    pub module: &'m Module,
    lists: RefCell<FxHashMap<Symbol, Rc<Attributes>>>,
    /// By number, the position in [`Module::metadata`].
    nodes: OnceCell<FxHashMap<u32, usize>>,
}

impl<'m> AttributeReader<'m> {
    pub fn new(module: &'m Module) -> Self {
        Self {
            module,
            lists: RefCell::default(),
            nodes: OnceCell::new(),
        }
    }

    /// Reads a list of attributes or of attachments.
    pub fn list(&self, list: Symbol) -> Rc<Attributes> {
        self.lists
            .borrow_mut()
            .entry(list)
            .or_insert_with(|| Rc::new(self.read(list)))
            .clone()
    }

    fn read(&self, list: Symbol) -> Attributes {
        let mut attributes = Attributes::default();
        if !self.module.symbols[list].starts_with('!') {
            for (name, argument) in self.module.attributes(list) {
                attributes.add_attribute(name, argument);
            }
            return attributes;
        }
        for (kind, node) in self.module.attachments(list) {
            match &kind[1..] {
                "tbaa" => attributes.tbaa = Some(node.to_owned()),
                "noalias" => attributes.scoped = true,
                "invariant.load" | "invariant.group" => attributes.invariant = true,
                "fpmath" => attributes.fast_math = Flags::AFN,
                "nofpclass" => attributes.excluded_classes = last_number(self.node(node)),
                // The rest mean what the attribute of the same name does, or nothing.
                kind => attributes.add_attribute(kind, self.node(node)),
            }
        }
        attributes
    }

    /// What is between the braces of a metadata tuple, given in place or as `!7`.
    pub fn node<'a>(&'a self, reference: &'a str) -> &'a str {
        let nodes = self.nodes.get_or_init(|| {
            let numbered =
                self.module
                    .metadata
                    .iter()
                    .enumerate()
                    .filter_map(|(index, definition)| match definition.name {
                        Name::Number(number) => Some((number, index)),
                        _ => None,
                    });
            numbered.collect()
        });
        let number = reference
            .strip_prefix('!')
            .and_then(|number| number.parse().ok());
        let text = number
            .and_then(|number| nodes.get(&number))
            .map_or(reference, |&index| &self.module.metadata[index].text);
        text.split_once('{')
            .map_or("", |(_, rest)| rest.trim_end().trim_end_matches('}').trim())
    }
}
