; RUN: opt -passes=typepromotion -mtriple=aarch64
; LLVM: 19
; SAME-AS-LLVM

define i1 @hoisted_constant(i16 zeroext %x) {
  %limit = bitcast i16 -300 to i16
  %a = lshr i16 %x, 1
  %c = icmp ule i16 %a, %limit
  ret i1 %c
}
; =>   %1 = zext i16 %x to i32
; =>   %limit = bitcast i32 65236 to i32
; =>   %a = lshr i32 %1, 1
; =>   %c = icmp ule i32 %a, %limit
; =>   ret i1 %c

define i1 @bitcast_of_a_mask(<8 x i8> %v) {
  %m = icmp slt <8 x i8> %v, zeroinitializer
  %bits = bitcast <8 x i1> %m to i8
  %low = and i8 %bits, 15
  %c = icmp eq i8 %low, 0
  ret i1 %c
}
; => unchanged

define i1 @bitcast_of_a_half(half %h) {
  %bits = bitcast half %h to i16
  %low = and i16 %bits, 1023
  %c = icmp eq i16 %low, 0
  ret i1 %c
}
; => unchanged

define i1 @inner_truncation(i64 %x) {
  %a = trunc i64 %x to i16
  %b = trunc i16 %a to i8
  %c = zext i8 %b to i16
  %fits = icmp eq i16 %c, %a
  ret i1 %fits
}
; =>   %a = trunc i64 %x to i16
; =>   %1 = zext i16 %a to i32
; =>   %2 = and i32 %1, 255
; =>   %fits = icmp eq i32 %2, %1
; =>   ret i1 %fits

define i64 @extensions(ptr %p, ptr %q) {
  %a = load i8, ptr %p, align 1
  %b = udiv i8 %a, 3
  %c = icmp ult i8 %b, 9
  %short = zext i8 %b to i16
  store i16 %short, ptr %q, align 2
  %long = zext i8 %b to i64
  %r = select i1 %c, i64 %long, i64 0
  ret i64 %r
}
; =>   %a = load i8, ptr %p, align 1
; =>   %1 = zext i8 %a to i32
; =>   %b = udiv i32 %1, 3
; =>   %c = icmp ult i32 %b, 9
; =>   %2 = trunc i32 %b to i8
; =>   %short = zext i8 %2 to i16
; =>   store i16 %short, ptr %q, align 2
; =>   %long = zext i32 %b to i64
; =>   %r = select i1 %c, i64 %long, i64 0
; =>   ret i64 %r

define i1 @between_register_sizes(ptr %p) {
  %a = load i40, ptr %p, align 8
  %b = lshr i40 %a, 3
  %c = icmp ult i40 %b, 9
  ret i1 %c
}
; =>   %a = load i40, ptr %p, align 8
; =>   %1 = zext i40 %a to i64
; =>   %b = lshr i64 %1, 3
; =>   %c = icmp ult i64 %b, 9
; =>   ret i1 %c
; => + target triple = "aarch64"
