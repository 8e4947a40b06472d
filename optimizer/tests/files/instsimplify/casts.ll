; RUN: opt -passes=instsimplify
@g = external global i8

define i8 @trunc() {
  %r = trunc i32 511 to i8
  ret i8 %r
}
; =>   ret i8 -1

define i8 @trunc_nuw() {
  %r = trunc nuw i32 511 to i8
  ret i8 %r
}
; =>   ret i8 poison

define <2 x i16> @sext() {
  %r = sext <2 x i8> <i8 -2, i8 undef> to <2 x i16>
  ret <2 x i16> %r
}
; =>   ret <2 x i16> <i16 -2, i16 0>

define i8 @fptosi() {
  %r = fptosi float -7.5 to i8
  ret i8 %r
}
; =>   ret i8 -7

define i8 @fptoui_too_large() {
  %r = fptoui float 256.0 to i8
  ret i8 %r
}
; =>   ret i8 poison

define half @uitofp() {
  %r = uitofp i8 -1 to half
  ret half %r
}
; =>   ret half 0xH5BF8

define float @fptrunc() {
  %r = fptrunc double 0.1 to float
  ret float %r
}
; =>   ret float 0x3FB99999A0000000

define fp128 @fpext() {
  %r = fpext float 1.0 to fp128
  ret fp128 %r
}
; =>   ret fp128 0xL00000000000000003FFF000000000000

define i32 @bits_of_a_float() {
  %r = bitcast float 1.0 to i32
  ret i32 %r
}
; =>   ret i32 1065353216

define i8 @mask() {
  %r = bitcast <8 x i1> <i1 1, i1 0, i1 1, i1 0, i1 0, i1 0, i1 0, i1 0> to i8
  ret i8 %r
}
; =>   ret i8 5

define <3 x i16> @poison_spreads() {
  %r = bitcast <6 x i8> <i8 1, i8 2, i8 poison, i8 4, i8 undef, i8 undef> to <3 x i16>
  ret <3 x i16> %r
}
; =>   ret <3 x i16> <i16 513, i16 poison, i16 undef>

define <3 x i16> @uneven_lanes() {
  %r = bitcast <2 x i24> <i24 197121, i24 394500> to <3 x i16>
  ret <3 x i16> %r
}
; =>   ret <3 x i16> <i16 513, i16 1027, i16 1541>

define i16 @through_a_pointer() {
  %r = ptrtoint ptr inttoptr (i32 65537 to ptr) to i16
  ret i16 %r
}
; =>   ret i16 1

define ptr addrspace(1) @null_in_another_space() {
  %r = addrspacecast ptr null to ptr addrspace(1)
  ret ptr addrspace(1) %r
}
; =>   ret ptr addrspace(1) addrspacecast (ptr null to ptr addrspace(1))

define i64 @address() {
  %r = ptrtoint ptr @g to i64
  ret i64 %r
}
; =>   ret i64 ptrtoint (ptr @g to i64)

define i128 @no_such_expression_today() {
  %r = sext i64 ptrtoint (ptr @g to i64) to i128
  ret i128 %r
}
; => unchanged
