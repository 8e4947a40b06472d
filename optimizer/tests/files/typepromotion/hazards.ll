; RUN: opt -passes=typepromotion -mtriple=aarch64
; An index is signed, so it has to stay narrow. LLVM 19 widens it.
define ptr @signed_index(ptr %p, i8 zeroext %x) {
  %a = xor i8 %x, 1
  %c = icmp ult i8 %a, 9
  %one = getelementptr i8, ptr %p, i8 %a
  %two = getelementptr i8, ptr %one, i8 %x
  %r = select i1 %c, ptr %p, ptr %two
  ret ptr %r
}
; =>   %1 = zext i8 %x to i32
; =>   %a = xor i32 %1, 1
; =>   %c = icmp ult i32 %a, 9
; =>   %2 = trunc i32 %a to i8
; =>   %one = getelementptr i8, ptr %p, i8 %2
; =>   %two = getelementptr i8, ptr %one, i8 %x
; =>   %r = select i1 %c, ptr %p, ptr %two
; =>   ret ptr %r

; The wide operands need not have the same sign.
define i1 @same_sign(i8 zeroext %x) {
  %a = add i8 %x, -100
  %c = icmp samesign ult i8 %a, -128
  ret i1 %c
}
; =>   %1 = zext i8 %x to i32
; =>   %a = add i32 %1, -100
; =>   %c = icmp ult i32 %a, 128
; =>   ret i1 %c

define zeroext i8 @must_tail(i8 zeroext %x) {
  %a = lshr i8 %x, 1
  %c = icmp ult i8 %a, 9
  %r = musttail call zeroext i8 @must_tail(i8 zeroext %a)
  ret i8 %r
}
; => unchanged

define i1 @truncated_sink(i8 zeroext %x) {
  %wide = zext i8 %x to i16
  %low = trunc i16 %wide to i4
  %a = zext i4 %low to i8
  %c = icmp ult i8 %a, 9
  ret i1 %c
}
; =>   %wide = zext i8 %x to i16
; =>   %1 = and i16 %wide, 15
; =>   %2 = zext i16 %1 to i32
; =>   %c = icmp ult i32 %2, 9
; =>   ret i1 %c

define i1 @phi_in_the_entry(i8 zeroext %x) {
  %none = phi i32
  %a = add i8 %x, -48
  %c = icmp ult i8 %a, 10
  ret i1 %c
}
; =>   %none = phi i32
; =>   %1 = zext i8 %x to i32
; =>   %a = add i32 %1, -48
; =>   %c = icmp ult i32 %a, 10
; =>   ret i1 %c
; => + target triple = "aarch64"
