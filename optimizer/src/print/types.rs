//! Types.

use super::Printer;
use crate::ir::{Signature, Type, TypeKind};

impl Printer<'_> {
    pub(super) fn ty(&mut self, ty: Type) {
        match &self.module.types[ty] {
            TypeKind::Void => self.text("void"),
            TypeKind::Label => self.text("label"),
            TypeKind::Metadata => self.text("metadata"),
            TypeKind::Token => self.text("token"),
            TypeKind::Int(width) => {
                self.text("i");
                self.number((*width).into());
            }
            TypeKind::Float(format) => self.text(format.name()),
            TypeKind::Pointer { pointee, space } => {
                match pointee {
                    Some(pointee) => self.ty(*pointee),
                    None => self.text("ptr"),
                }
                self.address_space(" ", *space);
                self.text_if(pointee.is_some(), "*");
            }
            TypeKind::Vector { element, lanes } => {
                let open = if lanes.scalable { "<vscale x " } else { "<" };
                self.sequence(open, lanes.count.into(), *element, ">");
            }
            TypeKind::Array { element, len } => self.sequence("[", *len, *element, "]"),
            TypeKind::Struct { fields, packed } => self.braces(fields, *packed, Self::ty),
            TypeKind::Named(name) => self.name("%", *name, None),
            TypeKind::Function(signature) => {
                self.ty(signature.result);
                self.text(" (");
                self.commas(&signature.params, Self::ty);
                self.close_parameters(signature);
            }
            TypeKind::Target { text, .. } => self.symbol(*text),
        }
    }

    pub(super) fn address_space(&mut self, separator: &str, space: u32) {
        if space != 0 {
            self.format(format_args!("{separator}addrspace({space})"));
        }
    }

    fn sequence(&mut self, open: &str, len: u64, element: Type, close: &str) {
        self.text(open);
        self.number(len);
        self.text(" x ");
        self.ty(element);
        self.text(close);
    }

    /// The fields of a struct type or constant.
    pub(super) fn braces<T: Copy>(&mut self, fields: &[T], packed: bool, field: fn(&mut Self, T)) {
        self.text(if packed { "<{" } else { "{" });
        self.text_if(!fields.is_empty(), " ");
        self.commas(fields, field);
        self.text_if(!fields.is_empty(), " ");
        self.text(if packed { "}>" } else { "}" });
    }

    pub(super) fn close_parameters(&mut self, signature: &Signature) {
        self.text_if(signature.variadic && !signature.params.is_empty(), ", ");
        self.text(if signature.variadic { "...)" } else { ")" });
    }
}
