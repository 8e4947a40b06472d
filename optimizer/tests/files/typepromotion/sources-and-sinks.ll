; RUN: opt -passes=typepromotion -mtriple=arm
; LLVM: 19
; SAME-AS-LLVM
declare zeroext i8 @next(i8)
declare i8 @plain(i8)

define i1 @loads_and_stores(ptr %p, ptr %q) {
  %a = load i8, ptr %p, align 1
  %sum = add nuw i8 %a, -56
  store i8 %sum, ptr %q, align 1
  %big = icmp ugt i8 %sum, -6
  ret i1 %big
}
; =>   %a = load i8, ptr %p, align 1
; =>   %1 = zext i8 %a to i32
; =>   %sum = add nuw i32 %1, 200
; =>   %2 = trunc i32 %sum to i8
; =>   store i8 %2, ptr %q, align 1
; =>   %big = icmp ugt i32 %sum, 250
; =>   ret i1 %big

define i8 @calls_and_returns(i8 zeroext %x) {
  %a = call i8 @next(i8 %x)
  %half = lshr i8 %a, 1
  %b = call i8 @next(i8 %half)
  %less = icmp ult i8 %half, %b
  %least = select i1 %less, i8 %half, i8 undef
  ret i8 %least
}
; =>   %a = call i8 @next(i8 %x)
; =>   %1 = zext i8 %a to i32
; =>   %half = lshr i32 %1, 1
; =>   %2 = trunc i32 %half to i8
; =>   %b = call i8 @next(i8 %2)
; =>   %3 = zext i8 %b to i32
; =>   %less = icmp ult i32 %half, %3
; =>   %least = select i1 %less, i32 %half, i32 0
; =>   %4 = trunc i32 %least to i8
; =>   ret i8 %4

define i1 @call_without_zeroext(i8 zeroext %x) {
  %a = call i8 @plain(i8 %x)
  %half = lshr i8 %a, 1
  %less = icmp ult i8 %half, 9
  ret i1 %less
}
; => unchanged

define i1 @signed_comparison(i16 zeroext %x) {
  %a = xor i16 %x, -1
  %u = icmp ult i16 %a, 9
  %s = icmp slt i16 %a, 0
  %both = or i1 %u, %s
  ret i1 %both
}
; =>   %1 = zext i16 %x to i32
; =>   %a = xor i32 %1, 65535
; =>   %u = icmp ult i32 %a, 9
; =>   %2 = trunc i32 %a to i16
; =>   %s = icmp slt i16 %2, 0
; =>   %both = or i1 %u, %s
; =>   ret i1 %both

define i1 @sign_bits(i8 zeroext %x) {
  %a = ashr i8 %x, 1
  %b = and i8 %a, 99
  %c = icmp ult i8 %b, 9
  ret i1 %c
}
; => unchanged

; In one block, extending the argument would cost what is saved.
define i1 @costly_argument(i8 %x) {
  %a = and i8 %x, 99
  %c = icmp ult i8 %a, 9
  ret i1 %c
}
; => unchanged

define i32 @switch(i8 zeroext %x) {
entry:
  %a = or i8 %x, 1
  %small = icmp ult i8 %a, 9
  br i1 %small, label %other, label %pick
pick:
  switch i8 %a, label %other [
    i8 -1, label %top
  ]
top:
  %wide = zext i8 %a to i32
  ret i32 %wide
other:
  ret i32 0
}
; => entry:
; =>   %0 = zext i8 %x to i32
; =>   %a = or i32 %0, 1
; =>   %small = icmp ult i32 %a, 9
; =>   br i1 %small, label %other, label %pick
; => pick:
; =>   switch i32 %a, label %other [
; =>     i32 255, label %top
; =>   ]
; => top:
; =>   ret i32 %a
; => other:
; =>   ret i32 0
; => + target triple = "arm"
