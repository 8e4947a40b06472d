; RUN: opt -passes=instcombine
target datalayout = "p:32:32-ni:7"

define i32 @zext_sext(i8 %x) {
  %m = zext i8 %x to i16
  %r = sext i16 %m to i32
  ret i32 %r
}
; =>   %r = zext i8 %x to i32
; =>   ret i32 %r

define i32 @sext_zext(i8 %x) {
  %m = sext i8 %x to i16
  %r = zext i16 %m to i32
  ret i32 %r
}
; => unchanged

define i16 @sext_trunc(i8 %x) {
  %m = sext i8 %x to i32
  %r = trunc i32 %m to i16
  ret i16 %r
}
; =>   %r = sext i8 %x to i16
; =>   ret i16 %r

define i8 @zext_trunc(i16 %x) {
  %m = zext i16 %x to i32
  %r = trunc i32 %m to i8
  ret i8 %r
}
; =>   %r = trunc i16 %x to i8
; =>   ret i8 %r

define <2 x i32> @trunc_zext(<2 x i32> %x) {
  %m = trunc nsw <2 x i32> %x to <2 x i8>
  %r = zext <2 x i8> %m to <2 x i32>
  ret <2 x i32> %r
}
; =>   %r = and <2 x i32> %x, <i32 255, i32 255>
; =>   ret <2 x i32> %r

define i32 @trunc_nuw_zext(i32 %x) {
  %m = trunc nuw i32 %x to i8
  %r = zext i8 %m to i32
  ret i32 %r
}
; =>   ret i32 %x

define i8 @flags_are_dropped(i32 %x) {
  %m = trunc i32 %x to i16
  %r = trunc nuw i16 %m to i8
  ret i8 %r
}
; =>   %r = trunc i32 %x to i8
; =>   ret i8 %r

define float @zext_sitofp(i8 %x) {
  %m = zext i8 %x to i32
  %r = sitofp i32 %m to float
  ret float %r
}
; =>   %r = uitofp i8 %x to float
; =>   ret float %r

define float @sext_uitofp(i8 %x) {
  %m = sext i8 %x to i32
  %r = uitofp i32 %m to float
  ret float %r
}
; => unchanged

define float @float_and_back(float %x) {
  %m = fpext float %x to double
  %r = fptrunc double %m to float
  ret float %r
}
; =>   ret float %x

define bfloat @half_to_bfloat(half %x) {
  %m = fpext half %x to float
  %r = fptrunc float %m to bfloat
  ret bfloat %r
}
; => unchanged

define half @rounds_twice(double %x) {
  %m = fptrunc double %x to float
  %r = fptrunc float %m to half
  ret half %r
}
; => unchanged

define float @bitcasts(<2 x i16> %x) {
  %m = bitcast <2 x i16> %x to i32
  %r = bitcast i32 %m to float
  ret float %r
}
; =>   %r = bitcast <2 x i16> %x to float
; =>   ret float %r

define ptr @pointer_and_back(ptr %x) {
  %m = ptrtoint ptr %x to i64
  %r = inttoptr i64 %m to ptr
  ret ptr %r
}
; =>   ret ptr %x

define ptr @pointer_loses_bits(ptr %x) {
  %m = ptrtoint ptr %x to i16
  %r = inttoptr i16 %m to ptr
  ret ptr %r
}
; => unchanged

define i64 @integer_loses_bits(i64 %x) {
  %m = inttoptr i64 %x to ptr
  %r = ptrtoint ptr %m to i64
  ret i64 %r
}
; => unchanged

define i64 @integer_survives(i16 %x) {
  %m = inttoptr i16 %x to ptr
  %r = ptrtoint ptr %m to i64
  ret i64 %r
}
; =>   %r = zext i16 %x to i64
; =>   ret i64 %r

define i32 @non_integral(i32 %x) {
  %m = inttoptr i32 %x to ptr addrspace(7)
  %r = ptrtoint ptr addrspace(7) %m to i32
  ret i32 %r
}
; => unchanged

define i32 @lanes_change(<1 x ptr> %x) {
  %m = bitcast <1 x ptr> %x to ptr
  %r = ptrtoint ptr %m to i32
  ret i32 %r
}
; => unchanged

define ptr addrspace(2) @spaces(ptr addrspace(1) %x) {
  %m = addrspacecast ptr addrspace(1) %x to ptr
  %r = addrspacecast ptr %m to ptr addrspace(2)
  ret ptr addrspace(2) %r
}
; =>   %r = addrspacecast ptr addrspace(1) %x to ptr addrspace(2)
; =>   ret ptr addrspace(2) %r
