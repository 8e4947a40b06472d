//! Constants.

use super::numbering::Numbering;
use super::{Printer, push_quoted};
use crate::arith::{Float, FloatFormat, Int};
use crate::ir::{ConstId, Constant, GlobalId, Name, Type, TypeKind, Value};

impl Printer<'_> {
    pub(super) fn typed_constant(&mut self, constant: ConstId) {
        self.typed_value(Value::Const(constant));
    }

    pub(super) fn constant(&mut self, constant: ConstId) {
        let module = self.module;
        let ty = module.constants.type_of(constant);
        match &module.constants[constant] {
            Constant::Int(int) => self.int(int),
            Constant::Float(float) => self.float(*float),
            Constant::Zero if module.types.is_pointer(ty) => self.text("null"),
            Constant::Zero if ty == Type::TOKEN => self.text("none"),
            Constant::Zero => self.text("zeroinitializer"),
            Constant::Undef => self.text("undef"),
            Constant::Poison => self.text("poison"),
            Constant::Global(global) => self.global_name(*global),
            Constant::Aggregate(members) => self.aggregate(ty, members),
            Constant::Splat(lane) => self.splat(ty, *lane),
            Constant::Bytes(bytes) => {
                self.text("c");
                push_quoted(&mut self.out, bytes);
            }
            Constant::Expr(expr) => {
                self.opcode(&expr.op, expr.flags);
                self.text(" (");
                let operands: Vec<_> = expr.operands.iter().copied().map(Value::Const).collect();
                self.pure_operands(&expr.op, &operands, ty);
                self.text(")");
            }
            Constant::BlockAddress { function, block } => self.block_address(*function, *block),
            Constant::Marked { keyword, target } => {
                self.symbol(*keyword);
                self.text(" ");
                self.constant(*target);
            }
            Constant::PtrAuth(operands) => self.enclosed("ptrauth (", operands, ")"),
            Constant::InlineAsm(text) => self.symbol(*text),
        }
    }

    pub(super) fn global_name(&mut self, global: GlobalId) {
        let number = self.global_numbers.get(global.index()).copied().flatten();
        self.name("@", self.module[global].name, number);
    }

    fn int(&mut self, int: &Int) {
        match int.to_i64() {
            _ if int.width() == 1 => self.text(if int.is_zero() { "false" } else { "true" }),
            Some(small) => {
                self.text_if(small < 0, "-");
                self.number(small.unsigned_abs());
            }
            None => self.format(format_args!("{int}")),
        }
    }

    fn float(&mut self, float: Float) {
        let bits = float.bits();
        match float.format() {
            FloatFormat::Half => self.format(format_args!("0xH{bits:04X}")),
            FloatFormat::BFloat => self.format(format_args!("0xR{bits:04X}")),
            FloatFormat::X86Fp80 => self.format(format_args!("0xK{bits:020X}")),
            FloatFormat::Fp128 => self.format(format_args!("0xL{:032X}", bits.rotate_left(64))),
            FloatFormat::PpcFp128 => self.format(format_args!("0xM{:032X}", bits.rotate_left(64))),
            FloatFormat::Double => self.double(bits as u64),
            // By hand, because a conversion would quiet a signaling NaN.
            FloatFormat::Single if float.is_nan() => {
                self.double(((bits >> 31) << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29) as u64);
            }
            FloatFormat::Single => self.double(float.to_f64().to_bits()),
        }
    }

    /// In decimal where six digits give the value back exactly, as LLVM does.
    fn double(&mut self, bits: u64) {
        let decimal = format!("{:.5e}", f64::from_bits(bits));
        let is_exact = decimal
            .parse()
            .is_ok_and(|read: f64| read.to_bits() == bits);
        match decimal
            .split_once('e')
            .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
        {
            Some((digits, exponent)) if is_exact => {
                self.format(format_args!("{digits}0e{exponent:+03}"))
            }
            _ => self.format(format_args!("0x{bits:X}")),
        }
    }

    fn aggregate(&mut self, ty: Type, members: &[ConstId]) {
        let types = &self.module.types;
        match types[ty] {
            TypeKind::Array { .. } => self.enclosed("[", members, "]"),
            TypeKind::Vector { .. } => self.enclosed("<", members, ">"),
            _ => self.braces(
                members,
                types.fields(ty).is_some_and(|fields| fields.1),
                Self::typed_constant,
            ),
        }
    }

    fn splat(&mut self, ty: Type, lane: ConstId) {
        let module = self.module;
        match module.types.lanes(ty) {
            Some(lanes) if !module.dialect.splats && lanes.scalable => {
                let (vector, count) = (module.type_text(ty), lanes.count);
                self.format(format_args!(
                    "shufflevector ({vector} insertelement ({vector} undef, "
                ));
                self.typed_constant(lane);
                self.format(format_args!(
                    ", i32 0), {vector} undef, <vscale x {count} x i32> zeroinitializer)"
                ));
            }
            Some(lanes) if !module.dialect.splats => {
                self.aggregate(ty, &vec![lane; lanes.count as usize])
            }
            _ => self.enclosed("splat (", &[lane], ")"),
        }
    }

    fn enclosed(&mut self, open: &str, members: &[ConstId], close: &str) {
        self.text(open);
        self.commas(members, Self::typed_constant);
        self.text(close);
    }

    fn block_address(&mut self, function: GlobalId, block: Name) {
        let found =
            self.module[function]
                .body()
                .zip(self.labels.find(self.module, function, block));
        let number = found.and_then(|(body, block)| {
            self.other_numbers
                .entry(function)
                .or_insert_with(|| Numbering::of(body))
                .blocks[block.index()]
        });
        self.text("blockaddress(");
        self.global_name(function);
        self.name(", %", block, number);
        self.text(")");
    }
}
