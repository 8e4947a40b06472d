//! The type rules of every operation, shared by the parser, the verifier and the folder.

use super::{
    Body, Call, CastOp, ConstId, Constant, Instruction, Module, Op, Type, TypeKind, Types, Value,
};

/// A broken rule, in the words of LLVM's verifier.
type Checked = Result<(), &'static str>;

fn require(holds: bool, complaint: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(complaint) }
}

impl Module {
    /// Checks an instruction's operands against each other and against its result.
    pub fn check_types(&self, body: &Body, inst: &Instruction) -> Checked {
        let types = &self.types;
        let of = |value: &Value| self.type_of(body, *value);
        let is_int = |ty| types.scalar_int_width(ty).is_some();
        let is_float = |ty| types.float_format(ty).is_some();
        let is_index = |value| types.int_width(of(value)).is_some();
        let ty = inst.ty;
        match (&inst.op, inst.operands.as_slice()) {
            (Op::Binary(op), [left, right]) => {
                require(
                    of(left) == of(right),
                    "Both operands to a binary operator are not of the same type!",
                )?;
                require(
                    of(left) == ty,
                    "Arithmetic operators must have same type for operands and result!",
                )?;
                if op.is_float() {
                    require(
                        is_float(ty),
                        "Floating-point arithmetic operators only work with floating-point types!",
                    )
                } else {
                    require(
                        is_int(ty),
                        "Integer arithmetic operators only work with integral types!",
                    )
                }
            }
            (Op::FNeg, [value]) => require(
                of(value) == ty && is_float(ty),
                "FNeg operator only works with float types!",
            ),
            (Op::Cast(op), [value]) => types.check_cast(*op, of(value), ty),
            (Op::ICmp(_), [left, right]) => {
                require(
                    of(left) == of(right),
                    "Both operands to ICmp instruction are not of the same type!",
                )?;
                let comparable = is_int(of(left)) || types.address_space(of(left)).is_some();
                require(
                    comparable && types.is_mask_of(ty, of(left)),
                    "Invalid operand types for ICmp instruction",
                )
            }
            (Op::FCmp(_), [left, right]) => {
                require(
                    of(left) == of(right),
                    "Both operands to FCmp instruction are not of the same type!",
                )?;
                require(
                    is_float(of(left)) && types.is_mask_of(ty, of(left)),
                    "Invalid operand types for FCmp instruction",
                )
            }
            (Op::Select, [condition, yes, no]) => {
                let chooses = of(condition) == Type::I1 || types.is_mask_of(of(condition), of(yes));
                require(
                    chooses && of(yes) == of(no),
                    "Invalid operands for select instruction!",
                )?;
                require(
                    of(yes) == ty,
                    "Select values must have same type as select instruction!",
                )
            }
            (Op::Freeze, [value]) => require(
                of(value) == ty,
                "Freeze operand must have the type of its result!",
            ),
            (Op::Phi, incoming) => {
                require(ty != Type::TOKEN, "PHI nodes cannot have token type!")?;
                require(
                    incoming.iter().all(|value| of(value) == ty),
                    "PHI node operands are not the same type as the result!",
                )
            }
            (Op::ExtractElement, [vector, index]) => require(
                types.is_vector(of(vector)) && types.scalar(of(vector)) == ty && is_index(index),
                "Invalid extractelement operands!",
            ),
            (Op::InsertElement, [vector, element, index]) => require(
                of(vector) == ty
                    && types.is_vector(ty)
                    && types.scalar(ty) == of(element)
                    && is_index(index),
                "Invalid insertelement operands!",
            ),
            (Op::ShuffleVector, [left, right, Value::Const(mask)]) => require(
                of(left) == of(right) && self.is_shuffle(of(left), *mask, ty),
                "Invalid shufflevector operands!",
            ),
            (Op::ExtractValue(path), [aggregate]) => require(
                types.member_at(of(aggregate), path) == Some(ty),
                "Invalid ExtractValueInst operands!",
            ),
            (Op::InsertValue(path), [aggregate, member]) => require(
                of(aggregate) == ty && types.member_at(ty, path) == Some(of(member)),
                "Invalid InsertValueInst operands!",
            ),
            (Op::GetElementPtr { source, .. }, [base, indices @ ..]) => {
                self.check_gep(body, *source, *base, indices, ty)
            }
            (Op::Alloca { allocated, .. }, count @ ([] | [_])) => {
                require(
                    count.iter().all(is_index),
                    "Alloca array size must have integer type",
                )?;
                require(
                    types.points_to(ty, *allocated),
                    "Cannot allocate unsized type",
                )
            }
            (Op::Load(_), [pointer]) => require(
                types.points_to(of(pointer), ty),
                "Load operand must be a pointer to the loaded type.",
            ),
            (Op::Store(_), [value, pointer]) => require(
                types.points_to(of(pointer), of(value)),
                "Stored value type does not match pointer operand type!",
            ),
            (Op::CmpXchg { .. }, [pointer, expected, new]) => require(
                types.points_to(of(pointer), of(new)) && of(expected) == of(new),
                "Expected value type does not match pointer operand type!",
            ),
            (Op::AtomicRmw { operation, .. }, [pointer, value]) => {
                require(
                    types.points_to(of(pointer), ty) && of(value) == ty,
                    "Argument value type does not match pointer operand type!",
                )?;
                match &self.symbols[*operation] {
                    "xchg" => Ok(()),
                    name if name.starts_with('f') => require(
                        is_float(ty),
                        "atomicrmw operand must have floating-point type!",
                    ),
                    _ => require(
                        types.int_width(ty).is_some(),
                        "atomicrmw operand must have integer type!",
                    ),
                }
            }
            (Op::Call(call), [callee, rest @ ..]) => self.check_call(body, call, *callee, rest, ty),
            (Op::Br, [condition]) => require(
                of(condition) == Type::I1,
                "Branch condition is not 'i1' type!",
            ),
            (Op::Switch, [value, cases @ ..]) => {
                let is_case = |case: &Value| {
                    case.as_const()
                        .is_some_and(|case| self.constants.int(case).is_some())
                };
                require(
                    is_index(value) && cases.iter().all(is_case),
                    "Case value is not a constant integer.",
                )?;
                require(
                    cases.iter().all(|case| of(case) == of(value)),
                    "Switch constants must all be same type as switch value!",
                )
            }
            (Op::IndirectBr | Op::VaArg, [pointer]) => require(
                types.is_pointer(of(pointer)),
                "Operand must have pointer type!",
            ),
            (Op::CatchSwitch { .. } | Op::CatchRet | Op::CleanupRet, [pad])
            | (Op::CatchPad | Op::CleanupPad, [pad, ..]) => {
                require(of(pad) == Type::TOKEN, "Pad operand must be a token!")
            }
            (Op::Br | Op::Ret | Op::Unreachable | Op::Fence(_), [])
            | (Op::Ret | Op::Resume, [_])
            | (Op::LandingPad { .. } | Op::DebugRecord(_), _) => Ok(()),
            _ => Err("Instruction has the wrong number or kind of operands!"),
        }
    }

    /// The result type of an operation whose text does not spell it out.
    /// `None` where the operands make no sense; [`Module::check_types`] has the last word.
    pub fn result_type(&mut self, body: &Body, op: &Op, operands: &[Value]) -> Option<Type> {
        let of = |position: usize| Some(self.type_of(body, *operands.get(position)?));
        let first = of(0)?;
        Some(match op {
            Op::ICmp(_) | Op::FCmp(_) => self.types.with_scalar(first, Type::I1),
            Op::Select | Op::AtomicRmw { .. } => of(1)?,
            Op::ExtractElement => self.types.scalar(first),
            Op::ShuffleVector => {
                let mask = of(2)?;
                self.types.with_scalar(mask, self.types.scalar(first))
            }
            Op::ExtractValue(path) => self.types.member_at(first, path)?,
            Op::CmpXchg { .. } => {
                let fields = vec![of(1)?, Type::I1];
                self.types.intern(TypeKind::Struct {
                    fields,
                    packed: false,
                })
            }
            Op::GetElementPtr { source, .. } => {
                let lanes =
                    (0..operands.len()).find_map(|position| self.types.lanes(of(position)?));
                let pointee = self.indexed_type(*source, &operands[1..])?;
                let pointer = self.types.with_pointee(self.types.scalar(first), pointee);
                self.types.with_lanes(pointer, lanes)
            }
            _ => first,
        })
    }

    /// The type that a `getelementptr` over `source` ends up pointing to.
    pub fn indexed_type(&self, source: Type, indices: &[Value]) -> Option<Type> {
        indices.iter().skip(1).try_fold(source, |ty, index| {
            if self.types.fields(ty).is_none() {
                return self.types.member(ty, 0);
            }
            let field = index.as_const()?;
            let is_i32 = self.types.scalar(self.constants.type_of(field)) == Type::I32;
            self.types
                .member(ty, self.constants.uniform_index(field).filter(|_| is_i32)?)
        })
    }

    fn check_gep(
        &self,
        body: &Body,
        source: Type,
        base: Value,
        indices: &[Value],
        result: Type,
    ) -> Checked {
        let types = &self.types;
        let base = self.type_of(body, base);
        require(
            types.points_to(types.scalar(base), source),
            "GEP base pointer is not a pointer to the source element type!",
        )?;
        let mut lanes = types.lanes(base);
        for &index in indices {
            let index = self.type_of(body, index);
            require(
                types.scalar_int_width(index).is_some(),
                "GEP indexes must be integers",
            )?;
            lanes = lanes.or(types.lanes(index));
            require(
                !types.is_vector(index) || types.lanes(index) == lanes,
                "Invalid GEP index vector width",
            )?;
        }
        let pointee = self
            .indexed_type(source, indices)
            .ok_or("Invalid indices for GEP pointer type!")?;
        let same_shape = types.lanes(result) == lanes
            && types.address_space(result) == types.address_space(base);
        require(
            same_shape && types.points_to(types.scalar(result), pointee),
            "GEP is not of right type for indices!",
        )
    }

    fn check_call(
        &self,
        body: &Body,
        call: &Call,
        callee: Value,
        rest: &[Value],
        result: Type,
    ) -> Checked {
        let callee = self.type_of(body, callee);
        require(
            self.types.is_pointer(callee),
            "Called function must be a pointer!",
        )?;
        let agrees = self
            .types
            .pointee(callee)
            .is_none_or(|pointee| pointee == call.signature);
        let signature = self
            .types
            .signature(call.signature)
            .filter(|signature| agrees && signature.result == result);
        let signature = signature.ok_or("Called function is not the same type as the call!")?;
        let (given, wanted) = (call.argument_attributes.len(), signature.params.len());
        let bundled: usize = call
            .bundles
            .iter()
            .map(|bundle| bundle.operand_count as usize)
            .sum();
        require(
            given + bundled == rest.len()
                && (given == wanted || (signature.variadic && given > wanted)),
            "Incorrect number of arguments passed to called function!",
        )?;
        require(
            signature
                .params
                .iter()
                .zip(rest)
                .all(|(&param, &argument)| self.type_of(body, argument) == param),
            "Call parameter type does not match function signature!",
        )
    }

    fn is_shuffle(&self, source: Type, mask: ConstId, result: Type) -> bool {
        let (types, constants) = (&self.types, &self.constants);
        let mask_type = constants.type_of(mask);
        let (Some(from), Some(to)) = (types.lanes(source), types.lanes(mask_type)) else {
            return false;
        };
        let picks_a_lane = |&lane: &ConstId| {
            constants.is_undef_or_poison(lane)
                || constants
                    .uniform_index(lane)
                    .is_some_and(|lane| lane < 2 * u64::from(from.count))
        };
        let mask_is_valid = match &constants[mask] {
            Constant::Zero | Constant::Undef | Constant::Poison => true,
            lanes @ (Constant::Aggregate(_) | Constant::Splat(_)) => {
                !to.scalable && lanes.operands().iter().all(picks_a_lane)
            }
            _ => false,
        };
        mask_is_valid
            && from.scalable == to.scalable
            && types.scalar(mask_type) == Type::I32
            && types.scalar(result) == types.scalar(source)
            && types.lanes(result) == Some(to)
    }
}

impl Types {
    /// Checks that `op` can turn `from` into `to`.
    pub fn check_cast(&self, op: CastOp, from: Type, to: Type) -> Checked {
        let int = |ty| self.scalar_int_width(ty);
        let float = |ty| self.float_format(ty).map(|format| format.width());
        let pointer = |ty| self.address_space(ty);
        let grows = |from: Option<u32>, to: Option<u32>| from.is_some() && from < to;
        let (holds, complaint) = match op {
            CastOp::BitCast => return require(self.is_bitcast(from, to), "Invalid bitcast"),
            CastOp::Trunc => (grows(int(to), int(from)), "DestTy too big for Trunc"),
            CastOp::ZExt => (grows(int(from), int(to)), "Type too small for ZExt"),
            CastOp::SExt => (grows(int(from), int(to)), "Type too small for SExt"),
            CastOp::FpTrunc => (grows(float(to), float(from)), "DestTy too big for FPTrunc"),
            CastOp::FpExt => (grows(float(from), float(to)), "DestTy too small for FPExt"),
            CastOp::FpToUi | CastOp::FpToSi => (
                float(from).and(int(to)).is_some(),
                "FPToInt must convert FP to integer",
            ),
            CastOp::UiToFp | CastOp::SiToFp => (
                int(from).and(float(to)).is_some(),
                "IntToFP must convert integer to FP",
            ),
            CastOp::PtrToInt | CastOp::PtrToAddr => (
                pointer(from).and(int(to)).is_some(),
                "PtrToInt must convert pointer to integer",
            ),
            CastOp::IntToPtr => (
                int(from).and(pointer(to)).is_some(),
                "IntToPtr must convert integer to pointer",
            ),
            CastOp::AddrSpaceCast => (
                pointer(from)
                    .zip(pointer(to))
                    .is_some_and(|(from, to)| from != to),
                "AddrSpaceCast must be between different address spaces",
            ),
        };
        require(holds, complaint)?;
        require(
            self.lanes(from) == self.lanes(to),
            "Cast source and destination vector lengths must match",
        )
    }

    fn is_bitcast(&self, from: Type, to: Type) -> bool {
        let count = |ty| self.lanes(ty).map_or(1, |lanes| u64::from(lanes.count));
        let bits = |ty| Some(self.scalar_bits(ty)? * count(ty));
        if self.is_aggregate(from)
            || self.is_aggregate(to)
            || self.is_scalable(from) != self.is_scalable(to)
        {
            return false;
        }
        match (self.address_space(from), self.address_space(to)) {
            (None, None) => {
                self.is_storable(from)
                    && (from == to || (bits(from).is_some() && bits(from) == bits(to)))
            }
            (from_space, to_space) => from_space == to_space && count(from) == count(to),
        }
    }

    /// Whether `pointer` is a scalar pointer through which a `pointee` can be reached.
    fn points_to(&self, pointer: Type, pointee: Type) -> bool {
        match self[pointer] {
            TypeKind::Pointer {
                pointee: Some(typed),
                ..
            } => typed == pointee,
            TypeKind::Pointer { .. } => self.is_storable(pointee),
            _ => false,
        }
    }

    /// Whether `mask` has one `i1` for each lane of `ty`.
    fn is_mask_of(&self, mask: Type, ty: Type) -> bool {
        self.scalar(mask) == Type::I1 && self.lanes(mask) == self.lanes(ty)
    }
}
