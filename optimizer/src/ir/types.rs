//! Types. They are interned, so two types are the same exactly when their ids are.

use std::ops::Index;
use std::sync::OnceLock;

use super::ids::{Pool, id_type};
use super::{DataLayout, Name, StructLayout, Symbol};
use crate::arith::FloatFormat;

id_type! {
    /// A type in [`Types`].
    Type
}

impl Type {
    pub const VOID: Type = Type::at(0);
    pub const LABEL: Type = Type::at(1);
    pub const METADATA: Type = Type::at(2);
    pub const TOKEN: Type = Type::at(3);
    pub const I1: Type = Type::at(4);
    pub const I8: Type = Type::at(5);
    pub const I16: Type = Type::at(6);
    pub const I32: Type = Type::at(7);
    pub const I64: Type = Type::at(8);
    /// The opaque pointer of address space 0.
    pub const PTR: Type = Type::at(9);
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Void,
    Label,
    Metadata,
    Token,
    Int(u32),
    Float(FloatFormat),
    /// `pointee` is absent for opaque pointers.
    Pointer {
        pointee: Option<Type>,
        space: u32,
    },
    Vector {
        element: Type,
        lanes: Lanes,
    },
    Array {
        element: Type,
        len: u64,
    },
    Struct {
        fields: Vec<Type>,
        packed: bool,
    },
    /// An identified struct; see [`Types::fields`].
    Named(Name),
    Function(Signature),
    /// `x86_mmx`, `x86_amx` or `target(...)`, as written; `bits` is 0 if unknown.
    Target {
        text: Symbol,
        bits: u32,
    },
}

/// The length of a vector: `count`, times `vscale` if it is scalable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lanes {
    pub count: u32,
    pub scalable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub result: Type,
    pub params: Vec<Type>,
    pub variadic: bool,
}

/// The types of a module, and the data layout that gives them sizes.
#[derive(Clone, Debug)]
pub struct Types {
    kinds: Pool<TypeKind>,
    /// By type: the literal struct that an identified one stands for.
    bodies: Vec<Option<Type>>,
    /// By type, filled on demand.
    pub(super) struct_layouts: Vec<OnceLock<Option<StructLayout>>>,
    data_layout: DataLayout,
    /// The identified structs that the module defines, in the order they are printed.
    pub definitions: Vec<Type>,
    /// Such as `%row = type [8 x i8]`. Only attributes and metadata still use these names.
    pub nicknames: Vec<(Name, Type)>,
}

impl Default for Types {
    fn default() -> Self {
        let mut types = Self {
            kinds: Pool::default(),
            bodies: Vec::new(),
            struct_layouts: Vec::new(),
            data_layout: DataLayout::default(),
            definitions: Vec::new(),
            nicknames: Vec::new(),
        };
        // In the order of the constants of `Type`.
        for kind in [
            TypeKind::Void,
            TypeKind::Label,
            TypeKind::Metadata,
            TypeKind::Token,
        ] {
            types.intern(kind);
        }
        for width in [1, 8, 16, 32, 64] {
            types.int(width);
        }
        types.pointer(None, 0);
        types
    }
}

impl Index<Type> for Types {
    type Output = TypeKind;

    #[inline]
    fn index(&self, ty: Type) -> &TypeKind {
        &self.kinds.items[ty.index()]
    }
}

impl Types {
    pub fn intern(&mut self, kind: TypeKind) -> Type {
        let ty = Type::at(self.kinds.intern(kind));
        if ty.index() == self.bodies.len() {
            self.bodies.push(None);
            self.struct_layouts.push(OnceLock::new());
        }
        ty
    }

    /// How many types there are; every [`Type::index`] is below it.
    pub fn count(&self) -> usize {
        self.bodies.len()
    }

    pub fn int(&mut self, width: u32) -> Type {
        self.intern(TypeKind::Int(width))
    }

    pub fn pointer(&mut self, pointee: Option<Type>, space: u32) -> Type {
        self.intern(TypeKind::Pointer { pointee, space })
    }

    /// `element` itself, or a vector of it.
    pub fn with_lanes(&mut self, element: Type, lanes: Option<Lanes>) -> Type {
        lanes.map_or(element, |lanes| {
            self.intern(TypeKind::Vector { element, lanes })
        })
    }

    /// The scalar or vector that has the shape of `ty` and holds `element`.
    pub fn with_scalar(&mut self, ty: Type, element: Type) -> Type {
        self.with_lanes(element, self.lanes(ty))
    }

    /// Defines an identified struct as a literal one, or as opaque.
    pub fn define(&mut self, named: Type, body: Option<Type>) {
        self.bodies[named.index()] = body;
        self.definitions.push(named);
    }

    /// The literal struct behind an identified one, unless that is opaque.
    pub fn body(&self, named: Type) -> Option<Type> {
        self.bodies[named.index()]
    }

    pub fn data_layout(&self) -> &DataLayout {
        &self.data_layout
    }

    pub fn set_data_layout(&mut self, data_layout: DataLayout) {
        self.data_layout = data_layout;
        self.struct_layouts.fill(OnceLock::new());
    }

    /// The element of a vector; any other type is its own scalar.
    #[inline]
    pub fn scalar(&self, ty: Type) -> Type {
        match self[ty] {
            TypeKind::Vector { element, .. } => element,
            _ => ty,
        }
    }

    #[inline]
    pub fn lanes(&self, ty: Type) -> Option<Lanes> {
        match self[ty] {
            TypeKind::Vector { lanes, .. } => Some(lanes),
            _ => None,
        }
    }

    /// The length of a vector, if it is known at compile time.
    pub fn fixed_lanes(&self, ty: Type) -> Option<u32> {
        self.lanes(ty)
            .filter(|lanes| !lanes.scalable)
            .map(|lanes| lanes.count)
    }

    pub fn is_vector(&self, ty: Type) -> bool {
        self.lanes(ty).is_some()
    }

    pub fn is_scalable(&self, ty: Type) -> bool {
        self.lanes(ty).is_some_and(|lanes| lanes.scalable)
    }

    /// The width of a scalar integer type.
    #[inline]
    pub fn int_width(&self, ty: Type) -> Option<u32> {
        match self[ty] {
            TypeKind::Int(width) => Some(width),
            _ => None,
        }
    }

    /// The width of an integer, or of the integers in a vector.
    pub fn scalar_int_width(&self, ty: Type) -> Option<u32> {
        self.int_width(self.scalar(ty))
    }

    /// The format of a float, or of the floats in a vector.
    pub fn float_format(&self, ty: Type) -> Option<FloatFormat> {
        match self[self.scalar(ty)] {
            TypeKind::Float(format) => Some(format),
            _ => None,
        }
    }

    /// Whether this is a scalar pointer.
    pub fn is_pointer(&self, ty: Type) -> bool {
        matches!(self[ty], TypeKind::Pointer { .. })
    }

    /// The address space of a pointer, or of the pointers in a vector.
    pub fn address_space(&self, ty: Type) -> Option<u32> {
        match self[self.scalar(ty)] {
            TypeKind::Pointer { space, .. } => Some(space),
            _ => None,
        }
    }

    /// Whether these are pointers whose bits are a stable address.
    pub fn is_integral_pointer(&self, ty: Type) -> bool {
        self.address_space(ty)
            .is_some_and(|space| self.data_layout.is_integral(space))
    }

    /// The scalar integer in which offsets from these pointers are computed.
    pub fn index_type(&mut self, pointer: Type) -> Option<Type> {
        Some(
            self.int(
                self.data_layout
                    .pointer(self.address_space(pointer)?)
                    .index_bits,
            ),
        )
    }

    /// Whether only its target knows what may be done with this type.
    pub fn is_target(&self, ty: Type) -> bool {
        matches!(self[ty], TypeKind::Target { .. })
    }

    /// What a typed pointer, or each typed pointer in a vector, points to.
    pub fn pointee(&self, ty: Type) -> Option<Type> {
        match self[self.scalar(ty)] {
            TypeKind::Pointer { pointee, .. } => pointee,
            _ => None,
        }
    }

    /// A pointer (or vector of them) like `pointer`, to `pointee` if pointers are typed.
    pub fn with_pointee(&mut self, pointer: Type, pointee: Type) -> Type {
        match self[self.scalar(pointer)] {
            TypeKind::Pointer {
                pointee: Some(_),
                space,
            } => {
                let scalar = self.pointer(Some(pointee), space);
                self.with_scalar(pointer, scalar)
            }
            _ => pointer,
        }
    }

    pub fn signature(&self, ty: Type) -> Option<&Signature> {
        match &self[ty] {
            TypeKind::Function(signature) => Some(signature),
            _ => None,
        }
    }

    /// The fields of a literal or identified struct, and whether it is packed.
    pub fn fields(&self, ty: Type) -> Option<(&[Type], bool)> {
        match &self[self.body(ty).unwrap_or(ty)] {
            TypeKind::Struct { fields, packed } => Some((fields, *packed)),
            _ => None,
        }
    }

    pub fn is_aggregate(&self, ty: Type) -> bool {
        matches!(
            self[ty],
            TypeKind::Array { .. } | TypeKind::Struct { .. } | TypeKind::Named(_)
        )
    }

    /// How many members a struct, array or fixed vector has.
    pub fn member_count(&self, ty: Type) -> Option<u64> {
        match self[ty] {
            TypeKind::Array { len, .. } => Some(len),
            TypeKind::Vector { .. } => self.fixed_lanes(ty).map(u64::from),
            _ => self.fields(ty).map(|(fields, _)| fields.len() as u64),
        }
    }

    /// The type of a member. The index matters, and is checked, only for structs.
    pub fn member(&self, ty: Type, index: u64) -> Option<Type> {
        match self[ty] {
            TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => Some(element),
            _ => self
                .fields(ty)?
                .0
                .get(usize::try_from(index).ok()?)
                .copied(),
        }
    }

    /// The type that the indices of `extractvalue` or `insertvalue` lead to.
    pub fn member_at(&self, aggregate: Type, path: &[u32]) -> Option<Type> {
        path.iter().try_fold(aggregate, |ty, &index| {
            let exists = self.is_aggregate(ty) && u64::from(index) < self.member_count(ty)?;
            self.member(ty, index.into()).filter(|_| exists)
        })
    }

    /// Whether memory can hold this type: it is not `void`, a label, a function or the like.
    pub fn is_storable(&self, ty: Type) -> bool {
        use TypeKind::{Function, Label, Metadata, Token, Void};
        !matches!(self[ty], Void | Label | Metadata | Token | Function(_))
    }
}
