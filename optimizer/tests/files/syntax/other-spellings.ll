; What is printed differently from how it may be written.
; RUN: opt -passes=verify
@"plain" = global [2x i8] [i8 u0x41, i8 255]
@zeros = global { i8, float } { i8 zeroinitializer, float 0.0 }
@small = global half 1.5

define i1 @numbers(i1, ptr) {
  /* unnamed values are numbered, and numbers may skip */
  xor i1 %0, 1
  load i64, ptr %1
  %10 = and i1 %3, true
  ret i1 %10
}
; => define i1 @numbers(i1 %0, ptr %1) {
; =>   %3 = xor i1 %0, true
; =>   %4 = load i64, ptr %1, align 4
; =>   %5 = and i1 %3, true
; =>   ret i1 %5
; => - @"plain" = global [2x i8] [i8 u0x41, i8 255]
; => - @zeros = global { i8, float } { i8 zeroinitializer, float 0.0 }
; => - @small = global half 1.5
; => + @plain = global [2 x i8] c"A\FF"
; => + @zeros = global { i8, float } zeroinitializer
; => + @small = global half 0xH3E00
; ---
; As in LLVM, one opaque pointer makes them all opaque.
define i8* @mixed(ptr %p) {
  ret i8* %p
}
; => define ptr @mixed(ptr %p) {
; =>   ret ptr %p
; ---
; An intrinsic needs no declaration, and any type can have a name.
%row = type [8 x i8]

define i8 @implicit(ptr byval(%row) %p, i8 %x) {
  %least = call i8 @llvm.umin.i8(i8 %x, i8 3)
  ret i8 %least
}
; => unchanged
