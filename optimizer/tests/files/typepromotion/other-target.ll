; RUN: opt -passes=typepromotion -mtriple=x86_64
define i1 @range_check(i8 zeroext %x) {
  %a = add i8 %x, -48
  %c = icmp ult i8 %a, 10
  ret i1 %c
}
; => unchanged
; => + target triple = "x86_64"
