//! Random straight-line code.

use firstbad_optimizer::arith::{BinOp, FloatPredicate, IntPredicate};

use crate::function::{Builder, Operand};
use crate::types::{Element, RECORD, Target, Ty};

/// How deep branches and loops nest.
const MAX_DEPTH: u32 = 2;

impl Builder {
    pub fn statement(&mut self, depth: u32) {
        match self.rng.below(28) {
            0..=9 => self.cast_chain(),
            10..=12 => self.integer_arithmetic(&Ty::is_int),
            13 | 14 => self.narrow_comparison(),
            15 => self.float_arithmetic(),
            16 => self.select(),
            17 => self.shuffle_lanes(),
            18 => self.index(),
            19 if self.target != Target::HOST => self.scalable_splat(),
            19 | 20 => self.intrinsic(),
            21 | 22 if depth < MAX_DEPTH => self.diamond(depth + 1),
            23 | 24 if depth < MAX_DEPTH => self.counted_loop(depth + 1),
            25 => {
                let value = self.operand(&|_| true);
                self.store(&value);
            }
            _ => {
                let ty = self.ty(&|_| true);
                self.load(ty);
            }
        }
    }

    /// One of `choices`, now and then.
    fn flag(&mut self, choices: &[&'static str]) -> &'static str {
        if self.rng.one_in(4) {
            self.rng.pick::<&str>(choices)
        } else {
            ""
        }
    }

    pub fn bitcast(&mut self, value: &Operand, to: Ty) -> Operand {
        self.mark_used(value);
        self.emit(to, format!("bitcast {value} to {to}"))
    }

    /// Casts in a row, which often lead back to the type they started from.
    fn cast_chain(&mut self) {
        let mut value = self.operand(&|_| true);
        let start = value.ty;
        for _ in 0..1 + self.rng.below(3) {
            let returns =
                value.ty != start && value.ty.lanes == start.lanes && converts(value.ty, start);
            value = if returns && self.rng.one_in(2) {
                self.convert(&value, start)
            } else {
                self.cast(&value)
            };
        }
    }

    fn cast(&mut self, value: &Operand) -> Operand {
        let (from, target) = (value.ty, self.target);
        if from.width().is_some() && self.rng.one_in(3) {
            let to = if self.rng.one_in(10) {
                from
            } else {
                self.same_size_as(from)
            };
            return self.bitcast(value, to);
        }
        let possible = |to: Ty| converts(from, to) && target.allows(from.of(to.element));
        let to = from.of(self.ty(&possible).element);
        self.convert(value, to)
    }

    /// Casts each lane on its own.
    fn convert(&mut self, value: &Operand, to: Ty) -> Operand {
        let from = value.ty;
        self.mark_used(value);
        let (op, flag) = match (from.element, to.element) {
            (Element::Pointer { space: a, .. }, Element::Pointer { space: b, .. }) if a != b => {
                ("addrspacecast", "")
            }
            (Element::Pointer { .. }, Element::Int(_)) => ("ptrtoint", ""),
            (Element::Int(_), Element::Pointer { .. }) => ("inttoptr", ""),
            (Element::Int(_), Element::Float(_)) => {
                *self.rng.pick(&[("uitofp", ""), ("sitofp", "")])
            }
            (Element::Float(_), Element::Int(_)) => {
                *self.rng.pick(&[("fptoui", ""), ("fptosi", "")])
            }
            _ if from.width() == to.width() => ("bitcast", ""),
            _ if from.is_float() => (
                if from.width() < to.width() {
                    "fpext"
                } else {
                    "fptrunc"
                },
                "",
            ),
            _ if from.width() > to.width() => (
                "trunc",
                *self.rng.pick(&["", "", "", "nuw", "nsw", "nuw nsw"]),
            ),
            _ if self.rng.one_in(2) => ("zext", self.flag(&["nneg"])),
            _ => ("sext", ""),
        };
        self.emit(to, format!("{op} {flag} {value} to {to}"))
    }

    fn integer_arithmetic(&mut self, suits: &dyn Fn(Ty) -> bool) {
        let left = self.operand(suits);
        let ops: Vec<BinOp> = BinOp::ALL
            .iter()
            .copied()
            .filter(|op| !op.is_float())
            .collect();
        let (ty, op) = (left.ty, *self.rng.pick(&ops));
        let width = u64::from(ty.width().unwrap());
        let right = match self.rng.below(8) {
            // Mostly keep clear of poison and undefined behaviour, which hide everything else.
            1.. if op.is_shift() => ty.spell(&mut || self.rng.below(width).to_string()),
            1.. if op.is_division() => ty.spell(&mut || (self.rng.below(width) | 1).to_string()),
            0..=3 => self.operand_of(ty).text,
            _ => self.constant(ty).text,
        };
        let flag = match op {
            BinOp::Add | BinOp::Sub | BinOp::Mul | BinOp::Shl => self.flag(&["nuw", "nuw", "nsw"]),
            BinOp::UDiv | BinOp::SDiv | BinOp::LShr | BinOp::AShr => self.flag(&["", "exact"]),
            BinOp::Or => self.flag(&["disjoint"]),
            _ => "",
        };
        self.emit(ty, format!("{} {flag} {left}, {right}", op.name()));
    }

    /// The kind of code that type promotion looks for.
    fn narrow_comparison(&mut self) {
        let ty = Ty::int(*self.rng.pick(&[8, 8, 16]));
        if self.available.iter().all(|value| value.ty != ty) {
            self.load(ty);
        }
        for _ in 0..1 + self.rng.below(3) {
            self.integer_arithmetic(&|other| other == ty);
        }
        self.compare(&|other| other == ty);
    }

    fn float_arithmetic(&mut self) {
        let left = self.operand(&Ty::is_float);
        let (right, flag) = (
            self.operand_of(left.ty).text,
            self.flag(&["nnan", "ninf", "nsz", "fast"]),
        );
        let instruction = match *self
            .rng
            .pick(&["fadd", "fsub", "fmul", "fdiv", "frem", "fneg"])
        {
            // Code generators call the `long double` function for an `fp128` remainder.
            op if op == "fneg" || (op == "frem" && left.ty.width() > Some(64)) => {
                format!("fneg {flag} {left}")
            }
            op => format!("{op} {flag} {left}, {right}"),
        };
        self.emit(left.ty, instruction);
    }

    pub fn compare(&mut self, suits: &dyn Fn(Ty) -> bool) -> Operand {
        let left = self.operand(suits);
        let right = if self.rng.one_in(2) {
            self.operand_of(left.ty)
        } else {
            self.constant(left.ty)
        }
        .text;
        let test = if left.ty.is_float() {
            format!("fcmp {}", self.rng.pick(FloatPredicate::ALL).name())
        } else {
            format!(
                "icmp {} {}",
                self.flag(&["", "samesign"]),
                self.rng.pick(IntPredicate::ALL).name()
            )
        };
        self.emit(
            left.ty.of(Element::Int(1)),
            format!("{test} {left}, {right}"),
        )
    }

    fn select(&mut self) {
        let first = self.operand(&|_| true);
        if self.rng.one_in(5) {
            self.emit(first.ty, format!("freeze {first}"));
            return;
        }
        let condition = self.compare(&|ty| ty.lanes.is_none() || ty.lanes == first.ty.lanes);
        let second = self.operand_of(first.ty);
        self.mark_used(&condition);
        self.emit(first.ty, format!("select {condition}, {first}, {second}"));
    }

    fn shuffle_lanes(&mut self) {
        let vector = self.operand(&|ty| ty.lanes.is_some());
        let (ty, lanes) = (vector.ty, u64::from(vector.ty.lanes.unwrap()));
        let index = if self.rng.one_in(16) {
            lanes
        } else {
            self.rng.below(lanes)
        };
        let (result, instruction) = match self.rng.below(3) {
            0 => (ty.scalar(), format!("extractelement {vector}, i32 {index}")),
            1 => (
                ty,
                format!(
                    "insertelement {vector}, {}, i32 {index}",
                    self.operand_of(ty.scalar())
                ),
            ),
            _ => {
                let mask = ty.of(Element::Int(32));
                let picks = mask.spell(&mut || self.rng.below(2 * lanes).to_string());
                (
                    ty,
                    format!(
                        "shufflevector {vector}, {}, {mask} {picks}",
                        self.operand_of(ty)
                    ),
                )
            }
        };
        self.emit(result, instruction);
    }

    fn index(&mut self) {
        let base = self.operand(&|ty| ty.width().is_none());
        let Element::Pointer { pointee, .. } = base.ty.element else {
            unreachable!()
        };
        let index = self.operand(&|ty| {
            ty.is_int()
                && ty.width() <= Some(64)
                && (ty.lanes.is_none() || ty.lanes == base.ty.lanes)
        });
        let index = if self.rng.one_in(2) {
            "i32 0".into()
        } else {
            index.to_string()
        };
        let flag = self.flag(&["inbounds"]);
        self.emit(
            base.ty,
            format!(
                "getelementptr {flag} {}, {base}, {index}",
                pointee.unwrap_or("i32")
            ),
        );
    }

    /// Bitcasts a constant of unknown length, and takes a lane of the result.
    fn scalable_splat(&mut self) {
        let from = self.ty(&|ty| ty.width().is_some()).scalar();
        let to = self.same_size_as(from);
        let (lane, lanes) = (self.constant(from), 2 * to.lanes.unwrap_or(1));
        let (source, result) = (
            format!("<vscale x 2 x {from}>"),
            format!("<vscale x {lanes} x {}>", to.scalar()),
        );
        let first = format!("insertelement ({source} poison, {lane}, i32 0)");
        let splat = format!(
            "shufflevector ({source} {first}, {source} poison, <vscale x 2 x i32> zeroinitializer)"
        );
        let cast = self
            .emit_private(to, format!("bitcast {source} {splat} to {result}"))
            .text;
        let index = self.rng.below(lanes.into());
        self.emit(
            to.scalar(),
            format!("extractelement {result} {cast}, i32 {index}"),
        );
    }

    fn intrinsic(&mut self) {
        let first = self.operand(&|ty| ty.width().is_some() && ty.width() <= Some(64));
        let ty = first.ty;
        let choices: &[(&str, u32)] = if ty.is_float() {
            &[
                ("fabs", 1),
                ("floor", 1),
                ("round", 1),
                ("rint", 1),
                ("sqrt", 1),
                ("copysign", 2),
                ("minnum", 2),
                ("maximum", 2),
                ("fma", 3),
            ]
        } else {
            &[
                ("ctpop", 1),
                ("bitreverse", 1),
                ("abs", 0),
                ("ctlz", 0),
                ("cttz", 0),
                ("smax", 2),
                ("umin", 2),
                ("sadd.sat", 2),
                ("ssub.sat", 2),
                ("usub.sat", 2),
                ("uadd.sat", 2),
                ("fshl", 3),
                ("fshr", 3),
            ]
        };
        // A count of zero stands for one operand and a flag.
        let &(name, count) = self.rng.pick(choices);
        let mut arguments = vec![first];
        if count == 0 {
            arguments.push(Operand {
                ty: Ty::int(1),
                text: self.rng.one_in(3).to_string(),
            });
        }
        arguments.extend((1..count).map(|_| self.operand_of(ty)));
        let (lanes, letter) = (
            ty.lanes.map_or(String::new(), |lanes| format!("v{lanes}")),
            if ty.is_int() { "i" } else { "f" },
        );
        let brain = if ty.scalar().to_string() == "bfloat" {
            "b"
        } else {
            ""
        };
        let callee = format!(
            "{ty} @llvm.{name}.{lanes}{brain}{letter}{}",
            ty.width().unwrap()
        );
        let list = |spell: &dyn Fn(&Operand) -> String| {
            arguments.iter().map(spell).collect::<Vec<_>>().join(", ")
        };
        self.declarations.insert(format!(
            "declare {callee}({})\n",
            list(&|argument| argument.ty.to_string())
        ));
        self.emit(ty, format!("call {callee}({})", list(&Operand::to_string)));
    }

    /// A pointer through which `ty` can be accessed, made from `%memory` by casts and indexing.
    fn address(&mut self, ty: Ty) -> String {
        let mut pointer = Operand {
            ty: self.pointer_to(RECORD, 0),
            text: "%memory".into(),
        };
        if self.rng.one_in(2) {
            let (field, pointee) = *self.rng.pick(&[
                ("i32 0", "[2 x i32]"),
                ("i32 0, i32 0", "i32"),
                ("i32 2, i32 3", "i8"),
            ]);
            pointer = self.emit_private(
                self.pointer_to(pointee, 0),
                format!("getelementptr inbounds {RECORD}, {pointer}, i32 0, {field}"),
            );
        }
        let space_of = |ty: Ty| {
            if let Element::Pointer { space, .. } = ty.element {
                space
            } else {
                unreachable!()
            }
        };
        for _ in 0..self.rng.below(3) {
            let to = self.any_pointer();
            let op = if space_of(to) == space_of(pointer.ty) {
                "bitcast"
            } else {
                "addrspacecast"
            };
            pointer = self.emit_private(to, format!("{op} {pointer} to {to}"));
        }
        if self.target != Target::HOST && self.rng.one_in(4) {
            self.available.push(pointer.clone());
        }
        if !self.target.typed_pointers {
            return pointer.to_string();
        }
        let wanted = format!("{ty} addrspace({})*", space_of(pointer.ty));
        format!(
            "{wanted} {}",
            self.emit_private(ty, format!("bitcast {pointer} to {wanted}"))
                .text
        )
    }

    pub fn load(&mut self, ty: Ty) -> Operand {
        let (address, volatile) = (self.address(ty), self.flag(&["", "", "volatile"]));
        self.emit(ty, format!("load {volatile} {ty}, {address}, align 1"))
    }

    pub fn store(&mut self, value: &Operand) {
        let address = self.address(value.ty);
        self.mark_used(value);
        self.line(format!("store {value}, {address}, align 1"));
    }
}

/// No cast leads between a float and a pointer.
fn converts(from: Ty, to: Ty) -> bool {
    from.is_int() || to.is_int() || from.is_float() == to.is_float()
}
