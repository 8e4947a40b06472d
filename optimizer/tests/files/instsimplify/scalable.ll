; RUN: opt -constprop
; LLVM: 14

define <vscale x 2 x double> @splat() {
  %one = insertelement <vscale x 2 x i64> poison, i64 4611686018427387904, i32 0
  %all = shufflevector <vscale x 2 x i64> %one, <vscale x 2 x i64> poison, <vscale x 2 x i32> zeroinitializer
  %r = bitcast <vscale x 2 x i64> %all to <vscale x 2 x double>
  ret <vscale x 2 x double> %r
}
; =>   ret <vscale x 2 x double> shufflevector (<vscale x 2 x double> insertelement (<vscale x 2 x double> poison, double 2.000000e+00, i32 0), <vscale x 2 x double> poison, <vscale x 2 x i32> zeroinitializer)

define <vscale x 4 x i32> @other_lanes() {
  %one = insertelement <vscale x 2 x i64> poison, i64 4611686018427387904, i32 0
  %all = shufflevector <vscale x 2 x i64> %one, <vscale x 2 x i64> poison, <vscale x 2 x i32> zeroinitializer
  %r = bitcast <vscale x 2 x i64> %all to <vscale x 4 x i32>
  ret <vscale x 4 x i32> %r
}
; =>   ret <vscale x 4 x i32> bitcast (<vscale x 2 x i64> shufflevector (<vscale x 2 x i64> insertelement (<vscale x 2 x i64> poison, i64 4611686018427387904, i32 0), <vscale x 2 x i64> poison, <vscale x 2 x i32> zeroinitializer) to <vscale x 4 x i32>)

define <vscale x 4 x float> @zero() {
  %r = bitcast <vscale x 2 x i64> zeroinitializer to <vscale x 4 x float>
  ret <vscale x 4 x float> %r
}
; =>   ret <vscale x 4 x float> zeroinitializer

define <vscale x 2 x i1> @new_splat() {
  %r = icmp eq <vscale x 2 x i64> zeroinitializer, zeroinitializer
  ret <vscale x 2 x i1> %r
}
; =>   ret <vscale x 2 x i1> shufflevector (<vscale x 2 x i1> insertelement (<vscale x 2 x i1> undef, i1 true, i32 0), <vscale x 2 x i1> undef, <vscale x 2 x i32> zeroinitializer)

define i64 @lane_may_not_exist() {
  %r = extractelement <vscale x 2 x i64> zeroinitializer, i32 5
  ret i64 %r
}
; => unchanged
