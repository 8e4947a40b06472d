//! The targets, types and literals that generated functions are made of.

use std::fmt;

use firstbad_optimizer::arith::{Float, FloatFormat, Int};

/// The type of `%memory`, nested so that a pointer to it can be cast to its first member.
pub const RECORD: &str = "%record";

#[derive(Clone, Copy, PartialEq)]
pub struct Target {
    pub triple: &'static str,
    pub layout: &'static str,
    pub typed_pointers: bool,
}

impl Target {
    /// Code for `lli`, whose results do not depend on where it puts things.
    pub const HOST: Target = Target {
        triple: "",
        layout: "",
        typed_pointers: false,
    };

    pub const ALL: &[Target] = &[
        Target::HOST,
        Target {
            triple: "aarch64-linux-gnu",
            layout: "e-i64:64-i128:128-n32:64",
            typed_pointers: false,
        },
        Target {
            triple: "aarch64-linux-gnu",
            layout: "e-p1:32:32-i64:64-n32:64",
            typed_pointers: true,
        },
        Target {
            triple: "armv7-linux-gnueabihf",
            layout: "e-p:32:32-i64:64-n32",
            typed_pointers: true,
        },
        Target {
            triple: "armebv7-linux-gnueabi",
            layout: "E-p:32:32-p2:64:64-n32",
            typed_pointers: false,
        },
    ];

    /// Whether functions for this target may use the type.
    pub fn allows(self, ty: Ty) -> bool {
        let (width, lanes) = (ty.width().unwrap_or(64), ty.lanes.unwrap_or(1));
        // LLVM's x86 back end gets some casts of vectors such as `<8 x i24>` wrong.
        let regular = ty.lanes.is_none()
            || (matches!(width, 1 | 8 | 16 | 32 | 64) && lanes.is_power_of_two());
        // Anything longer would not fit everywhere in `%memory` that is accessed.
        width * lanes <= 256 && (regular || self != Target::HOST)
    }

    /// What a module needs before its functions.
    pub fn preamble(self) -> String {
        format!(
            "target datalayout = \"{}\"\ntarget triple = \"{}\"\n\
             {RECORD} = type {{ [2 x i32], i64, [48 x i8] }}\n",
            self.layout, self.triple
        )
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Ty {
    pub element: Element,
    /// Absent for a scalar.
    pub lanes: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Int(u32),
    Float(FloatFormat),
    /// `pointee` is absent for opaque pointers.
    Pointer {
        pointee: Option<&'static str>,
        space: u32,
    },
}

impl Ty {
    pub const fn int(width: u32) -> Ty {
        Ty {
            element: Element::Int(width),
            lanes: None,
        }
    }

    /// The type of the same length that holds `element`.
    pub fn of(self, element: Element) -> Ty {
        Ty { element, ..self }
    }

    pub fn scalar(self) -> Ty {
        Ty {
            lanes: None,
            ..self
        }
    }

    /// The bits in one lane, unless it is a pointer.
    pub fn width(self) -> Option<u32> {
        match self.element {
            Element::Int(width) => Some(width),
            Element::Float(format) => Some(format.width()),
            Element::Pointer { .. } => None,
        }
    }

    pub fn total_bits(self) -> Option<u32> {
        Some(self.width()? * self.lanes.unwrap_or(1))
    }

    pub fn is_int(self) -> bool {
        matches!(self.element, Element::Int(_))
    }

    pub fn is_float(self) -> bool {
        matches!(self.element, Element::Float(_))
    }

    /// Spells the number with these bits.
    pub fn literal(self, bits: &Int) -> String {
        let Element::Float(format) = self.element else {
            return bits.to_string();
        };
        let raw = bits.low_u128();
        match format {
            FloatFormat::Half => format!("0xH{raw:04X}"),
            FloatFormat::BFloat => format!("0xR{raw:04X}"),
            FloatFormat::X86Fp80 => format!("0xK{raw:020X}"),
            FloatFormat::Fp128 => format!("0xL{:016X}{:016X}", raw as u64, raw >> 64),
            _ => format!(
                "0x{:016X}",
                Float::from_bits(format, raw)
                    .convert(FloatFormat::Double)
                    .bits()
            ),
        }
    }

    /// Spells a scalar, or a vector with a new scalar in each lane.
    pub fn spell(self, scalar: &mut dyn FnMut() -> String) -> String {
        let Some(lanes) = self.lanes else {
            return scalar();
        };
        let lanes: Vec<String> = (0..lanes)
            .map(|_| format!("{} {}", self.scalar(), scalar()))
            .collect();
        format!("<{}>", lanes.join(", "))
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.lanes, self.element) {
            (Some(lanes), _) => write!(f, "<{lanes} x {}>", self.scalar()),
            (_, Element::Int(width)) => write!(f, "i{width}"),
            (_, Element::Float(format)) => f.write_str(format.name()),
            (
                _,
                Element::Pointer {
                    pointee: Some(pointee),
                    space,
                },
            ) => write!(f, "{pointee} addrspace({space})*"),
            (_, Element::Pointer { space, .. }) => write!(f, "ptr addrspace({space})"),
        }
    }
}
