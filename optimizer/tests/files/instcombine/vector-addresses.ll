; RUN: opt -passes=instcombine
; LLVM: 14
target datalayout = "p:32:32-i64:64-ni:7"
%record = type { i8, [3 x i64] }

define <2 x i16> @offsets() {
  %at = getelementptr inbounds %record, %record* null, i8 0, i32 1, <2 x i8> <i8 2, i8 -1>
  %r = ptrtoint <2 x i64*> %at to <2 x i16>
  ret <2 x i16> %r
}
; =>   ret <2 x i16> <i16 24, i16 0>
