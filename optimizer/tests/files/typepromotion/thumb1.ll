; Thumb-1 can subtract no more than a byte.
; RUN: opt -passes=typepromotion -mtriple=thumbv6m
; LLVM: 19
; SAME-AS-LLVM

define i1 @byte(i8 zeroext %x) {
  %a = add i8 %x, 2
  %c = icmp ult i8 %a, 127
  ret i1 %c
}
; =>   %1 = zext i8 %x to i32
; =>   %a = add i32 %1, -254
; =>   %c = icmp ult i32 %a, -129
; =>   ret i1 %c

define i1 @more(i16 zeroext %x) {
  %a = add i16 %x, 256
  %c = icmp ult i16 %a, 127
  ret i1 %c
}
; => unchanged
; => + target triple = "thumbv6m"
