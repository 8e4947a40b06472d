; RUN: opt -passes=instsimplify
target datalayout = "E"

define i16 @joins() {
  %r = bitcast <2 x i8> <i8 1, i8 2> to i16
  ret i16 %r
}
; =>   ret i16 258

define <4 x i8> @splits() {
  %r = bitcast <2 x i16> <i16 258, i16 poison> to <4 x i8>
  ret <4 x i8> %r
}
; =>   ret <4 x i8> <i8 1, i8 2, i8 poison, i8 poison>
