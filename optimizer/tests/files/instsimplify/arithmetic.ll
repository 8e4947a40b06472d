; RUN: opt -passes=instsimplify

define i8 @wraps() {
  %r = mul i8 100, 3
  ret i8 %r
}
; =>   ret i8 44

define i8 @overflows() {
  %r = add nsw i8 100, 100
  ret i8 %r
}
; =>   ret i8 poison

define i200 @wide() {
  %r = shl i200 3, 150
  ret i200 %r
}
; =>   ret i200 4281743078117879643174857908348485409148239872

define <2 x i8> @divides_by_zero() {
  %r = udiv <2 x i8> <i8 9, i8 9>, <i8 2, i8 0>
  ret <2 x i8> %r
}
; =>   ret <2 x i8> <i8 4, i8 poison>

define i8 @undef_reaches_all() {
  %r = xor i8 undef, 1
  ret i8 %r
}
; =>   ret i8 undef

define i8 @undef_does_not() {
  %r = or i8 undef, 1
  ret i8 %r
}
; =>   ret i8 1

define float @rounds() {
  %r = fdiv float 1.0, 3.0
  ret float %r
}
; =>   ret float 0x3FD5555560000000

define double @forbidden_nan() {
  %r = fdiv nnan double 0.0, 0.0
  ret double %r
}
; =>   ret double poison

define i1 @unordered() {
  %r = fcmp ult double 0x7FF8000000000000, 1.0
  ret i1 %r
}
; =>   ret i1 true

define <2 x i1> @signed() {
  %r = icmp slt <2 x i8> <i8 -1, i8 1>, zeroinitializer
  ret <2 x i1> %r
}
; =>   ret <2 x i1> <i1 true, i1 false>

define <2 x i8> @selects() {
  %r = select <2 x i1> <i1 true, i1 false>, <2 x i8> <i8 1, i8 2>, <2 x i8> <i8 3, i8 4>
  ret <2 x i8> %r
}
; =>   ret <2 x i8> <i8 1, i8 4>

define <2 x i8> @freezes() {
  %r = freeze <2 x i8> <i8 poison, i8 2>
  ret <2 x i8> %r
}
; =>   ret <2 x i8> <i8 0, i8 2>

define <3 x i8> @shuffles() {
  %r = shufflevector <2 x i8> <i8 1, i8 2>, <2 x i8> <i8 3, i8 4>, <3 x i32> <i32 3, i32 poison, i32 0>
  ret <3 x i8> %r
}
; =>   ret <3 x i8> <i8 4, i8 poison, i8 1>

define i8 @past_the_end() {
  %r = extractelement <2 x i8> <i8 1, i8 2>, i32 2
  ret i8 %r
}
; =>   ret i8 poison

define { i8, [2 x i8] } @inserts() {
  %r = insertvalue { i8, [2 x i8] } zeroinitializer, i8 65, 1, 1
  ret { i8, [2 x i8] } %r
}
; =>   ret { i8, [2 x i8] } { i8 0, [2 x i8] c"\00A" }

define float @subnormal() "denormal-fp-math"="preserve-sign" {
  %r = fmul float 0x36A0000000000000, 2.000000e+00
  ret float %r
}
; => unchanged
