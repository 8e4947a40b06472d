; An SVE kernel builds -0.0 in every lane from its bit pattern.
; RUN: opt -passes=instsimplify -S %s -o /dev/null

define <vscale x 2 x double> @subtract_from_negative_zero(<vscale x 2 x double> %x) {
  %first = insertelement <vscale x 2 x i64> poison, i64 -9223372036854775808, i64 0
  %signs = shufflevector <vscale x 2 x i64> %first, <vscale x 2 x i64> poison, <vscale x 2 x i32> zeroinitializer
  %zeros = bitcast <vscale x 2 x i64> %signs to <vscale x 2 x double>
  %negated = fsub <vscale x 2 x double> %zeros, %x
  ret <vscale x 2 x double> %negated
}
