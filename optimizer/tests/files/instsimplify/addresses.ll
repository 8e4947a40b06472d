; RUN: opt -passes=instsimplify
; LLVM: 14
target datalayout = "p:32:32-i64:64-ni:7"
%record = type { i8, [3 x i64] }

define i64 @size_of() {
  %at = getelementptr %record, %record* null, i8 1
  %r = ptrtoint %record* %at to i64
  ret i64 %r
}
; =>   ret i64 32

define i16 @offset_of() {
  %at = getelementptr inbounds %record, %record* null, i64 0, i32 1, i64 2
  %r = ptrtoint i64* %at to i16
  ret i16 %r
}
; =>   ret i16 24

define i64 @wraps_at_the_index_width() {
  %at = getelementptr i8, i8* null, i64 -1
  %r = ptrtoint i8* %at to i64
  ret i64 %r
}
; =>   ret i64 4294967295

define i32 @from_a_number() {
  %at = getelementptr i16, i16* inttoptr (i32 100 to i16*), i32 3
  %r = ptrtoint i16* %at to i32
  ret i32 %r
}
; =>   ret i32 106

define i32 @non_integral() {
  %at = getelementptr i8, i8 addrspace(7)* null, i32 3
  %r = ptrtoint i8 addrspace(7)* %at to i32
  ret i32 %r
}
; =>   ret i32 ptrtoint (i8 addrspace(7)* getelementptr (i8, i8 addrspace(7)* null, i32 3) to i32)

define <2 x i16> @offsets() {
  %at = getelementptr inbounds %record, %record* null, i8 0, i32 1, <2 x i8> <i8 2, i8 -1>
  %r = ptrtoint <2 x i64*> %at to <2 x i16>
  ret <2 x i16> %r
}
; =>   ret <2 x i16> ptrtoint (<2 x i64*> getelementptr (%record, %record* null, <2 x i32> zeroinitializer, i32 1, <2 x i32> <i32 2, i32 -1>) to <2 x i16>)
