//! When two casts in a row do the work of one.

use std::cmp::Ordering;

use crate::arith::FloatFormat;
use crate::ir::CastOp::{self, *};
use crate::ir::{Type, Types};

/// The one cast from `source` to `result` that equals `first` to `middle` and then `second`.
/// It is a bitcast if the two undo each other. It takes no flags from either.
pub fn merge_casts(
    types: &Types,
    [first, second]: [CastOp; 2],
    [source, middle, result]: [Type; 3],
) -> Option<CastOp> {
    if [source, middle, result]
        .into_iter()
        .any(|ty| types.is_target(ty))
    {
        return None;
    }
    let bits = |ty| types.scalar_bits(ty);
    let resize = |extend, truncate| match bits(source).cmp(&bits(result)) {
        Ordering::Less => Some(extend),
        Ordering::Equal => (source == result).then_some(BitCast),
        Ordering::Greater => Some(truncate),
    };
    // The range of a `ppc_fp128` is only that of a double.
    let extends_exactly = types.float_format(middle) != Some(FloatFormat::PpcFp128);
    let merged = match (first, second) {
        (BitCast, _) if source == middle => second,
        (_, BitCast) if middle == result => first,
        (BitCast, BitCast) | (Trunc, Trunc) | (SExt, SExt) => first,

        // After a zero extension the sign bit is clear.
        (ZExt, ZExt | SExt) => ZExt,
        (ZExt, UiToFp | SiToFp) => UiToFp,
        (SExt, SiToFp) => SiToFp,
        (ZExt | SExt, Trunc) => resize(first, Trunc)?,

        // An extension loses nothing. Two truncations would round twice, so they stay.
        (FpExt, FpExt | FpToUi | FpToSi) if extends_exactly => second,
        (FpExt, FpTrunc) if extends_exactly => resize(FpExt, FpTrunc)?,

        // Casts to and from pointers truncate or zero-extend as they go.
        (PtrToInt, Trunc) => PtrToInt,
        (ZExt, IntToPtr) => IntToPtr,
        (PtrToInt, ZExt) if bits(middle) >= bits(source) => PtrToInt,
        (Trunc, IntToPtr) if bits(middle) >= bits(result) => IntToPtr,
        (IntToPtr, PtrToInt)
            if types.is_integral_pointer(middle)
                && bits(middle) >= bits(source).min(bits(result)) =>
        {
            resize(ZExt, Trunc)?
        }
        (PtrToInt, IntToPtr)
            if types.is_integral_pointer(source) && bits(middle) >= bits(source) =>
        {
            BitCast
        }
        (BitCast, PtrToInt) => PtrToInt,
        (IntToPtr, BitCast) => IntToPtr,

        (AddrSpaceCast, AddrSpaceCast)
            if types.address_space(source) == types.address_space(result) =>
        {
            BitCast
        }
        (AddrSpaceCast, AddrSpaceCast | BitCast) => AddrSpaceCast,
        // With any other pointee this pair is the canonical form.
        (BitCast, AddrSpaceCast) if types.pointee(source) == types.pointee(result) => AddrSpaceCast,
        _ => return None,
    };
    // This rules out, for one, a bitcast that changed the number of lanes on the way.
    types
        .check_cast(merged, source, result)
        .is_ok()
        .then_some(merged)
}
