//! `arith` against the host's own integers and floats, and against algebraic laws at widths that
//! the host lacks.

use firstbad_optimizer::arith::{
    self, BinOp, CastOp, Fault, Flags, Float, FloatFormat, FloatPredicate, Int, IntPredicate,
    Scalar, ScalarType,
};
use firstbad_optimizer::interp::Rng;

/// What `op` gives on bytes, by Rust's checked arithmetic.
fn byte_reference(op: BinOp, flags: Flags, a: u8, b: u8) -> Result<u8, Fault> {
    let (sa, sb) = (a as i8, b as i8);
    let divided = |quotient: Option<u8>| quotient.ok_or(Fault::UndefinedBehaviour);
    if op.is_shift() && b >= 8 {
        return Err(Fault::Poison);
    }
    let wraps = |unsigned: bool, signed: bool| {
        (unsigned && flags.contains(Flags::NUW)) || (signed && flags.contains(Flags::NSW))
    };
    let exact = flags.contains(Flags::EXACT);
    let (value, poison) = match op {
        BinOp::Add => (
            a.wrapping_add(b),
            wraps(a.checked_add(b).is_none(), sa.checked_add(sb).is_none()),
        ),
        BinOp::Sub => (
            a.wrapping_sub(b),
            wraps(a.checked_sub(b).is_none(), sa.checked_sub(sb).is_none()),
        ),
        BinOp::Mul => (
            a.wrapping_mul(b),
            wraps(a.checked_mul(b).is_none(), sa.checked_mul(sb).is_none()),
        ),
        BinOp::Shl => (
            a << b,
            wraps(
                u32::from(a) << b > 255,
                i8::try_from(i32::from(sa) << b).is_err(),
            ),
        ),
        BinOp::LShr => (a >> b, exact && a >> b << b != a),
        BinOp::AShr => ((sa >> b) as u8, exact && a >> b << b != a),
        BinOp::UDiv => (divided(a.checked_div(b))?, exact && !a.is_multiple_of(b)),
        BinOp::SDiv => (
            divided(sa.checked_div(sb).map(|q| q as u8))?,
            exact && sa % sb != 0,
        ),
        BinOp::URem => (divided(a.checked_rem(b))?, false),
        BinOp::SRem => (divided(sa.checked_rem(sb).map(|r| r as u8))?, false),
        BinOp::And => (a & b, false),
        BinOp::Or => (a | b, flags.contains(Flags::DISJOINT) && a & b != 0),
        _ => (a ^ b, false),
    };
    if poison {
        Err(Fault::Poison)
    } else {
        Ok(value)
    }
}

#[test]
fn byte_operations_match_the_host() {
    let mut rng = Rng::new(1);
    for &op in BinOp::ALL.iter().filter(|op| !op.is_float()) {
        for flags in [
            Flags::NONE,
            Flags::NUW,
            Flags::NSW,
            Flags::EXACT | Flags::DISJOINT,
        ] {
            for _ in 0..2000 {
                let (a, b) = (rng.int(8), rng.int(8));
                let expected = byte_reference(op, flags, a.low_u64() as u8, b.low_u64() as u8);
                let actual = arith::int_binary(op, flags, &a, &b).map(|int| int.low_u64() as u8);
                assert_eq!(actual, expected, "{}{flags} {a:?}, {b}", op.name());
            }
        }
    }
}

#[test]
fn wide_integers_agree_with_narrow_ones() {
    let mut rng = Rng::new(2);
    for _ in 0..2000 {
        let width = *rng.pick(&[1, 7, 63, 64, 65, 127, 128, 129, 200]);
        let (a, b) = (rng.int(width), rng.int(width));
        let (wide_a, wide_b) = (a.sext_or_trunc(450), b.sext_or_trunc(450));
        for op in [
            BinOp::Add,
            BinOp::Sub,
            BinOp::Mul,
            BinOp::SDiv,
            BinOp::SRem,
            BinOp::Xor,
        ] {
            if let Ok(narrow) = arith::int_binary(op, Flags::NONE, &a, &b) {
                let wide = arith::int_binary(op, Flags::NONE, &wide_a, &wide_b).unwrap();
                assert_eq!(
                    wide.zext_or_trunc(width),
                    narrow,
                    "{} {a:?}, {b}",
                    op.name()
                );
            }
        }
        let amount = rng.below(width.into()) as u32;
        assert_eq!(wide_a.ashr(amount), a.ashr(amount).sext_or_trunc(450));
        assert_eq!(wide_a.cmp_signed(&wide_b), a.cmp_signed(&b));
        assert_eq!(wide_a.cmp_unsigned(&wide_b), a.cmp_unsigned(&b));
        assert_eq!(wide_a.to_string(), a.to_string());
        assert_eq!(Int::parse_decimal(width, &a.to_string()), Some(a.clone()));
        assert_eq!(
            Int::parse_decimal(width, &a.to_unsigned_string()),
            Some(a.clone())
        );
        let parts = [a.clone(), b, a];
        assert_eq!(Int::concat(&parts).split(width), parts);
    }
}

#[test]
fn malformed_numbers_are_refused() {
    for text in ["", "-", "+1", "1_000", "1e3", "--1", "0x1"] {
        assert_eq!(Int::parse_decimal(256, text), None, "{text}");
    }
    assert_eq!(
        Int::parse_hex(132, &"fF".repeat(17)),
        Some(Int::all_ones(132))
    );
}

#[test]
fn doubles_match_the_host() {
    let mut rng = Rng::new(3);
    let same = |ours: Float, host: f64| {
        ours.to_f64().to_bits() == host.to_bits() || (ours.is_nan() && host.is_nan())
    };
    for _ in 0..3000 {
        let (a, b) = (
            rng.float(FloatFormat::Double),
            rng.float(FloatFormat::Double),
        );
        let (x, y) = (a.to_f64(), b.to_f64());
        use BinOp::*;
        for (op, host) in [
            (FAdd, x + y),
            (FSub, x - y),
            (FMul, x * y),
            (FDiv, x / y),
            (FRem, x % y),
        ] {
            assert!(same(a.binary(op, b), host), "{} {a}, {b}", op.name());
        }
        assert!(
            same(a.convert(FloatFormat::Single), (x as f32).into()),
            "{a}"
        );
        assert_eq!(
            arith::fcmp(FloatPredicate::Ole, Flags::NONE, a, b),
            Ok(x <= y)
        );
        assert_eq!(
            arith::fcmp(FloatPredicate::Une, Flags::NONE, a, b),
            Ok(x != y)
        );
        let fits = |low: f64, high: f64| (low..=high).contains(&x.trunc());
        assert_eq!(
            a.to_int(8, true),
            fits(-128.0, 127.0).then(|| Int::from_signed(8, x as i128)),
            "{a}"
        );
        assert_eq!(
            a.to_int(8, false),
            fits(0.0, 255.0).then(|| Int::new(8, x as u128)),
            "{a}"
        );
        let int = rng.int(128);
        assert!(same(
            Float::from_int(FloatFormat::Double, &int, true),
            int.low_u128() as i128 as f64
        ));
        assert!(same(
            Float::from_int(FloatFormat::Single, &int, false),
            (int.low_u128() as f32).into()
        ));
    }
}

#[test]
fn integers_past_128_bits_round_once() {
    let tie = Int::new(300, (1 << 53) + 1).shl(200);
    let convert = |int: &Int| Float::from_int(FloatFormat::Double, int, false).to_int(300, false);
    assert_eq!(convert(&tie), Some(Int::one(300).shl(253)));
    assert_eq!(
        convert(&tie.add(&Int::one(300))),
        Some(Int::new(300, (1 << 53) + 2).shl(200))
    );
}

#[test]
fn every_format_takes_any_bit_pattern() {
    let mut rng = Rng::new(4);
    for &format in FloatFormat::ALL {
        let three = Float::from_f64(format, 3.0);
        assert_eq!(three.binary(BinOp::FMul, three.negated()).to_f64(), -9.0);
        for _ in 0..300 {
            let [a, b] = [(); 2].map(|()| Float::from_bits(format, rng.int(128).low_u128()));
            let [sum, reversed] = [a.binary(BinOp::FAdd, b), b.binary(BinOp::FAdd, a)];
            assert!(
                sum == reversed || (sum.is_nan() && reversed.is_nan()),
                "{a:?} + {b}"
            );
            assert_eq!(a.compare(a).is_none(), a.is_nan(), "{a:?}");
            assert_eq!(
                a.convert(*rng.pick(FloatFormat::ALL)).is_nan(),
                a.is_nan(),
                "{a:?}"
            );
            assert_eq!(a.is_subnormal(), a.negated().is_subnormal(), "{a:?}");
        }
    }
}

#[test]
fn flags_on_casts_and_comparisons_give_poison() {
    let byte = |value| Int::from_signed(8, value);
    let cast = |op, flags, value, width| {
        arith::cast(op, flags, &Scalar::Int(byte(value)), ScalarType::Int(width))
    };
    assert_eq!(cast(CastOp::ZExt, Flags::NNEG, -1, 16), Err(Fault::Poison));
    assert_eq!(cast(CastOp::Trunc, Flags::NSW, 8, 4), Err(Fault::Poison));
    assert_eq!(
        cast(CastOp::Trunc, Flags::NUW, 8, 4),
        Ok(Scalar::Int(Int::new(4, 8)))
    );
    assert_eq!(cast(CastOp::Trunc, Flags::NUW, -8, 4), Err(Fault::Poison));
    assert_eq!(
        arith::icmp(IntPredicate::Ult, Flags::SAMESIGN, &byte(1), &byte(-1)),
        Err(Fault::Poison)
    );
    assert_eq!(
        arith::fneg(Flags::NINF, Float::infinity(FloatFormat::Half)),
        Err(Fault::Poison)
    );
}
