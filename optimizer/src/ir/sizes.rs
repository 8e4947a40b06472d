//! Sizes, alignments and field offsets under the module's data layout.
//!
//! Each is `None` for a type with no size fixed at compile time: `void`, a function, an opaque
//! struct, a scalable vector, or something larger than 2^64 bits.

use super::{Type, TypeKind, Types};

/// Where a struct's fields lie, in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StructLayout {
    pub offsets: Vec<u64>,
    pub size: u64,
    pub align: u64,
}

impl Types {
    /// The bits that hold the value: 1 for `i1`, 80 for `x86_fp80`.
    pub fn size_in_bits(&self, ty: Type) -> Option<u64> {
        match self[ty] {
            TypeKind::Int(bits) => Some(bits.into()),
            TypeKind::Float(format) => Some(format.width().into()),
            TypeKind::Target {
                bits: bits @ 1.., ..
            } => Some(bits.into()),
            TypeKind::Pointer { space, .. } => Some(self.data_layout().pointer(space).bits.into()),
            TypeKind::Vector { element, .. } => self
                .size_in_bits(element)?
                .checked_mul(self.fixed_lanes(ty)?.into()),
            TypeKind::Array { element, len } => {
                self.alloc_size(element)?.checked_mul(len)?.checked_mul(8)
            }
            _ => self.struct_layout(ty)?.size.checked_mul(8),
        }
    }

    /// The bits of a scalar, or of one lane of a vector.
    pub fn scalar_bits(&self, ty: Type) -> Option<u64> {
        self.size_in_bits(self.scalar(ty))
    }

    /// The bytes that a store may overwrite.
    pub fn store_size(&self, ty: Type) -> Option<u64> {
        Some(self.size_in_bits(ty)?.div_ceil(8))
    }

    /// The distance in bytes between neighbours in an array.
    pub fn alloc_size(&self, ty: Type) -> Option<u64> {
        self.store_size(ty)?
            .checked_next_multiple_of(self.abi_align(ty)?)
    }

    /// The alignment in bytes of an access that states none.
    pub fn abi_align(&self, ty: Type) -> Option<u64> {
        let layout = self.data_layout();
        match self[ty] {
            TypeKind::Int(bits) => Some(layout.int_align(bits)),
            TypeKind::Float(format) => Some(layout.float_align(format.width())),
            TypeKind::Pointer { space, .. } => Some(layout.pointer(space).align),
            TypeKind::Vector { .. } | TypeKind::Target { .. } => {
                Some(layout.vector_align(self.size_in_bits(ty)?))
            }
            TypeKind::Array { element, .. } => self.abi_align(element),
            _ if self.fields(ty)?.1 => Some(1),
            _ => Some(self.struct_layout(ty)?.align.max(layout.aggregate_align)),
        }
    }

    pub fn struct_layout(&self, ty: Type) -> Option<&StructLayout> {
        let (fields, packed) = self.fields(ty)?;
        self.struct_layouts[ty.index()]
            .get_or_init(|| self.lay_out(fields, packed))
            .as_ref()
    }

    fn lay_out(&self, fields: &[Type], packed: bool) -> Option<StructLayout> {
        let mut layout = StructLayout {
            offsets: Vec::new(),
            size: 0,
            align: 1,
        };
        for &field in fields {
            let align = if packed { 1 } else { self.abi_align(field)? };
            let offset = layout.size.checked_next_multiple_of(align)?;
            layout.offsets.push(offset);
            layout.size = offset.checked_add(self.alloc_size(field)?)?;
            layout.align = layout.align.max(align);
        }
        layout.size = layout.size.checked_next_multiple_of(layout.align)?;
        Some(layout)
    }
}
