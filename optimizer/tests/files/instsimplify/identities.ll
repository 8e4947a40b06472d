; RUN: opt -passes=instsimplify

define i8 @neutral(i8 %x) {
  %a = add i8 0, %x
  %b = mul i8 %a, 1
  %c = and i8 -1, %b
  %d = ashr i8 %c, 0
  %e = or i8 %d, %x
  ret i8 %e
}
; =>   ret i8 %x

define <2 x i1> @same(<2 x i8> %x) {
  %a = sub <2 x i8> %x, %x
  %b = xor <2 x i8> %a, %x
  %c = icmp ule <2 x i8> %b, %x
  ret <2 x i1> %c
}
; =>   ret <2 x i1> <i1 true, i1 true>

define i8 @not_commutative(i8 %x) {
  %a = sub i8 0, %x
  %b = udiv i8 1, %a
  ret i8 %b
}
; => unchanged

define float @zero_is_signed(float %x) {
  %a = fadd float %x, 0.000000e+00
  ret float %a
}
; => unchanged

define ptr @plumbing(i1 %c, ptr %p) {
entry:
  br label %loop
loop:
  %a = phi ptr [ %p, %entry ], [ %d, %loop ]
  %b = getelementptr i64, ptr %a, i64 0
  %d = select i1 %c, ptr %b, ptr %a
  br i1 %c, label %loop, label %done
done:
  %e = insertvalue { ptr } poison, ptr %d, 0
  %f = extractvalue { ptr } %e, 0
  ret ptr %f
}
; => entry:
; =>   br label %loop
; => loop:
; =>   br i1 %c, label %loop, label %done
; => done:
; =>   ret ptr %p

define i8 @unreachable() {
  ret i8 0
dead:
  %a = add i8 %a, 0
  ret i8 %a
}
; => unchanged
