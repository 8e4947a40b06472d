; RUN: opt -passes=instsimplify

define <vscale x 4 x float> @bitcast() {
  %r = bitcast <vscale x 4 x i32> splat (i32 1065353216) to <vscale x 4 x float>
  ret <vscale x 4 x float> %r
}
; =>   ret <vscale x 4 x float> splat (float 1.000000e+00)

define <vscale x 4 x i8> @add() {
  %r = add <vscale x 4 x i8> splat (i8 1), splat (i8 2)
  ret <vscale x 4 x i8> %r
}
; =>   ret <vscale x 4 x i8> splat (i8 3)
