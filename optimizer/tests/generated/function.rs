//! Writes one random function as text, and picks its types and operands.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use firstbad_optimizer::arith::{FloatFormat, Int};
use firstbad_optimizer::interp::Rng;

use crate::types::{Element, RECORD, Target, Ty};

pub struct Function {
    pub text: String,
    /// A line for each intrinsic that it calls.
    pub declarations: BTreeSet<String>,
    pub parameters: Vec<Ty>,
    /// The members of the struct that it returns.
    pub results: Vec<Ty>,
}

/// A value; it displays with its type.
#[derive(Clone)]
pub struct Operand {
    pub ty: Ty,
    pub text: String,
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.text)
    }
}

pub struct Builder {
    pub rng: Rng,
    pub target: Target,
    pub body: String,
    pub declarations: BTreeSet<String>,
    /// The label of the block being written.
    pub block: String,
    /// The values that dominate this point, oldest first.
    pub available: Vec<Operand>,
    /// The few types that this function keeps coming back to, so that its casts meet.
    palette: Vec<Ty>,
    used: Vec<String>,
    names: u32,
}

impl Function {
    /// A module that holds just this function.
    pub fn module(&self, target: Target) -> String {
        target.preamble() + &self.text + &String::from_iter(self.declarations.clone())
    }

    /// Its name is `@f` and the seed.
    pub fn generate(seed: u64, target: Target) -> Function {
        let mut builder = Builder {
            rng: Rng::new(seed),
            target,
            body: String::new(),
            declarations: BTreeSet::new(),
            block: "entry".into(),
            available: Vec::new(),
            palette: Vec::new(),
            used: Vec::new(),
            names: 0,
        };
        builder.palette = (0..3).map(|_| builder.any_type()).collect();
        let (parameters, signature) = builder.parameters();
        for _ in 0..3 + builder.rng.below(10) {
            builder.statement(0);
        }
        let (results, result) = builder.finish();
        let text = format!(
            "define {result} @f{seed}({signature}) {{\nentry:\n{}}}\n",
            builder.body
        );
        Function {
            text,
            declarations: builder.declarations,
            parameters,
            results,
        }
    }
}

pub fn struct_of(members: &[Ty]) -> String {
    format!(
        "{{ {} }}",
        members
            .iter()
            .map(Ty::to_string)
            .collect::<Vec<_>>()
            .join(", ")
    )
}

impl Builder {
    fn parameters(&mut self) -> (Vec<Ty>, String) {
        let (mut types, mut list) = (Vec::new(), Vec::new());
        for _ in 0..1 + self.rng.below(3) {
            let ty = self.ty(&|ty| ty.width().is_some());
            let name = self.name();
            let extension = if ty.is_int() && ty.lanes.is_none() && self.rng.one_in(2) {
                " zeroext"
            } else {
                ""
            };
            list.push(format!("{ty}{extension} {name}"));
            types.push(ty);
            self.available.push(Operand { ty, text: name });
        }
        if self.target == Target::HOST {
            let contents = self.constant(Ty {
                element: Element::Int(64),
                lanes: Some(8),
            });
            self.line(format!(
                "%memory = alloca {RECORD}\n  store {contents}, ptr %memory, align 1"
            ));
        } else {
            list.push(format!(
                "{} dereferenceable(64) %memory",
                self.pointer_to(RECORD, 0)
            ));
        }
        (types, list.join(", "))
    }

    /// Returns most of the values that nothing else uses, so that a wrong one shows.
    fn finish(&mut self) -> (Vec<Ty>, String) {
        let mut returned = self.available.clone();
        let last = returned.pop().expect("there is a parameter");
        returned.retain(|value| !self.used.contains(&value.text) && !self.rng.one_in(6));
        returned.push(last);
        let types: Vec<Ty> = returned.iter().map(|value| value.ty).collect();
        let (result, mut whole) = (struct_of(&types), "undef".to_owned());
        for (index, value) in returned.iter().enumerate() {
            let name = self.name();
            self.line(format!(
                "{name} = insertvalue {result} {whole}, {value}, {index}"
            ));
            whole = name;
        }
        self.line(format!("ret {result} {whole}"));
        (types, result)
    }

    pub fn name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    pub fn line(&mut self, text: String) {
        writeln!(self.body, "  {text}").unwrap();
    }

    /// Adds an instruction whose result later ones may use.
    pub fn emit(&mut self, ty: Ty, instruction: String) -> Operand {
        let value = self.emit_private(ty, instruction);
        self.available.push(value.clone());
        value
    }

    pub fn emit_private(&mut self, ty: Ty, instruction: String) -> Operand {
        let text = self.name();
        self.line(format!("{text} = {instruction}"));
        Operand { ty, text }
    }

    pub fn pointer_to(&self, pointee: &'static str, space: u32) -> Ty {
        let pointee = self.target.typed_pointers.then_some(pointee);
        Ty {
            element: Element::Pointer { pointee, space },
            lanes: None,
        }
    }

    pub fn any_pointer(&mut self) -> Ty {
        let pointee = *self.rng.pick(&["i8", "i32", "[2 x i32]", "float", RECORD]);
        let space = *self.rng.pick(&[0, 0, 1, 2]);
        self.pointer_to(pointee, space)
    }

    pub fn any_type(&mut self) -> Ty {
        use FloatFormat::*;
        let element = match self.rng.below(10) {
            0..=3 => Element::Int(*self.rng.pick(&[8, 16, 32, 64])),
            4 | 5 => Element::Int(*self.rng.pick(&[1, 1, 3, 4, 8, 16, 24, 33, 128])),
            6 | 7 => Element::Float(*self.rng.pick(&[Single, Double])),
            // Few hosts have the run-time support for all of these.
            8 if self.target == Target::HOST => {
                Element::Float(*self.rng.pick(&[Single, Double, Fp128]))
            }
            8 => Element::Float(*self.rng.pick(&[Half, Half, BFloat, X86Fp80, Fp128])),
            _ => self.any_pointer().element,
        };
        let ty = Ty {
            element,
            lanes: *self.rng.pick(&[
                None,
                None,
                None,
                None,
                None,
                Some(1),
                Some(2),
                Some(2),
                Some(4),
                Some(8),
            ]),
        };
        if self.target.allows(ty) {
            ty
        } else {
            ty.scalar()
        }
    }

    /// A type that suits, mostly from the palette.
    pub fn ty(&mut self, suits: &dyn Fn(Ty) -> bool) -> Ty {
        loop {
            let ty = if self.rng.one_in(3) {
                self.any_type()
            } else {
                *self.rng.pick(&self.palette)
            };
            if suits(ty) {
                return ty;
            }
        }
    }

    /// A value of a type that suits, mostly a recent one.
    pub fn operand(&mut self, suits: &dyn Fn(Ty) -> bool) -> Operand {
        self.existing(suits).unwrap_or_else(|| {
            let ty = self.ty(suits);
            self.constant(ty)
        })
    }

    pub fn operand_of(&mut self, ty: Ty) -> Operand {
        self.existing(&|other| other == ty)
            .unwrap_or_else(|| self.constant(ty))
    }

    fn existing(&mut self, suits: &dyn Fn(Ty) -> bool) -> Option<Operand> {
        let mut candidates = self.available.iter().rev().filter(|value| suits(value.ty));
        let value = candidates.find(|_| !self.rng.one_in(3))?.clone();
        self.mark_used(&value);
        Some(value)
    }

    pub fn mark_used(&mut self, value: &Operand) {
        self.used.push(value.text.clone());
    }

    pub fn constant(&mut self, ty: Ty) -> Operand {
        let text = match self.rng.below(48) {
            0 => "undef".into(),
            1 => "poison".into(),
            2..=5 => "zeroinitializer".into(),
            6..=9 if ty.width().is_some() => {
                let from = self.same_size_as(ty);
                format!("bitcast ({} to {ty})", self.constant(from))
            }
            10..=13 if ty.is_int() => format!("ptrtoint ({} to {ty})", self.offset_from_null(ty)),
            14..=21 => {
                let repeated = self.scalar_constant(ty);
                ty.spell(&mut || repeated.clone())
            }
            _ => ty.spell(&mut || self.scalar_constant(ty)),
        };
        Operand { ty, text }
    }

    fn scalar_constant(&mut self, ty: Ty) -> String {
        match ty.element {
            _ if ty.lanes.is_some() && self.rng.one_in(40) => {
                self.rng.pick(&["undef", "poison"]).to_string()
            }
            Element::Pointer { .. } if self.rng.one_in(2) => "null".into(),
            Element::Pointer { .. } => {
                format!("inttoptr (i32 {} to {})", self.rng.below(4096), ty.scalar())
            }
            _ => ty.literal(&random_bits(&mut self.rng, ty)),
        }
    }

    /// A constant `getelementptr` from null, with the lanes of `like`.
    fn offset_from_null(&mut self, like: Ty) -> String {
        let (base, index) = (
            self.pointer_to("[2 x i32]", 0),
            like.of(Element::Int(*self.rng.pick(&[8, 32, 64]))),
        );
        let indices = index.spell(&mut || self.rng.int(8).to_string());
        let result = like.of(self.pointer_to("i32", 0).element);
        format!("{result} getelementptr ([2 x i32], {base} null, {index} {indices}, i32 1)")
    }

    /// A type that `ty`, which holds no pointers, can be bitcast to.
    pub fn same_size_as(&mut self, ty: Ty) -> Ty {
        let bits = ty.total_bits().expect("it holds no pointers");
        for _ in 0..8 {
            let element = self.ty(&|other| other.width().is_some()).scalar();
            let width = element.width().unwrap();
            let lanes = (width != bits || self.rng.one_in(6)).then_some(bits / width);
            let other = Ty { lanes, ..element };
            if bits.is_multiple_of(width)
                && lanes <= Some(16)
                && other != ty
                && self.target.allows(other)
            {
                return other;
            }
        }
        Ty::int(bits)
    }
}

/// One lane of a type that holds no pointers.
pub fn random_bits(rng: &mut Rng, ty: Ty) -> Int {
    match ty.element {
        // A signaling NaN does not survive being spelt as a double.
        Element::Float(format) => Int::new(
            format.width(),
            rng.float(format)
                .convert(FloatFormat::Fp128)
                .convert(format)
                .bits(),
        ),
        _ => rng.int(ty.width().expect("it holds no pointers")),
    }
}
