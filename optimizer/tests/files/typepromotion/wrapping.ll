; RUN: opt -passes=typepromotion -mtriple=aarch64
; LLVM: 19
; SAME-AS-LLVM

define i1 @bound_below_the_wrap(i8 zeroext %x) {
  %a = add i8 %x, -48
  %c = icmp ult i8 %a, 10
  ret i1 %c
}
; =>   %1 = zext i8 %x to i32
; =>   %a = add i32 %1, -48
; =>   %c = icmp ult i32 %a, 10
; =>   ret i1 %c

define i1 @bound_among_the_wrapped(i8 zeroext %x) {
  %a = sub i8 %x, 2
  %c = icmp ule i8 %a, -2
  ret i1 %c
}
; =>   %1 = zext i8 %x to i32
; =>   %a = sub i32 %1, 2
; =>   %c = icmp ule i32 %a, -2
; =>   ret i1 %c

define i1 @increasing(i8 zeroext %x) {
  %a = add i8 %x, 2
  %c = icmp ult i8 %a, 127
  ret i1 %c
}
; =>   %1 = zext i8 %x to i32
; =>   %a = add i32 %1, -254
; =>   %c = icmp ult i32 %a, -129
; =>   ret i1 %c

define i1 @bound_on_the_left(i8 zeroext %x) {
  %a = add i8 %x, -3
  %c = icmp ugt i8 -2, %a
  ret i1 %c
}
; =>   %1 = zext i8 %x to i32
; =>   %a = add i32 %1, -3
; =>   %c = icmp ugt i32 -2, %a
; =>   ret i1 %c

define i1 @costly_constant(i16 zeroext %x) {
  %a = add i16 %x, 2
  %c = icmp ult i16 %a, 127
  ret i1 %c
}
; => unchanged

define i1 @equality(i8 zeroext %x) {
  %a = add i8 %x, -48
  %c = icmp eq i8 %a, -3
  ret i1 %c
}
; => unchanged

define i1 @product(i8 zeroext %x) {
  %a = mul i8 %x, 3
  %c = icmp ult i8 %a, 10
  ret i1 %c
}
; => unchanged
; => + target triple = "aarch64"
