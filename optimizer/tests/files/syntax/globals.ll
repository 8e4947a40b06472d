; RUN: opt -passes=verify
source_filename = "caf\C3\A9.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"
module asm ".globl start"

%list = type { ptr, [2 x %"odd name"] }
%"odd name" = type <{ i8, i32 }>
%0 = type {}
%hidden = type opaque

$shared = comdat any

@shared = linkonce_odr dso_local unnamed_addr constant [4 x i8] c"a\22\\\00", comdat, align 1
@0 = private thread_local(initialexec) addrspace(1) global %0 zeroinitializer, section "s", !type !0
@head = global %list { ptr @tail, [2 x %"odd name"] [%"odd name" <{ i8 -1, i32 7 }>, %"odd name" poison] }
@tail = external global %hidden
@wide = global i256 -57896044618658097711785492504343953926634992332820282019728792003956564819968
@floats = global { half, bfloat, float, float, double, x86_fp80, fp128, ppc_fp128 } { half 0xH3C00, bfloat 0xR3F80, float 1.250000e-01, float 0x7FF4000000000000, double 0x3FD5555555555555, x86_fp80 0xK3FFF8000000000000000, fp128 0xL00000000000000013FFF000000000000, ppc_fp128 0xM3FF00000000000000000000000000000 }
@lanes = global <4 x i16> splat (i16 3)
@table = constant [2 x ptr] [ptr getelementptr inbounds inrange(-8, 8) (i8, ptr @table, i64 8), ptr blockaddress(@jump, %2)]
@distance = constant i32 trunc (i64 sub (i64 ptrtoint (ptr dso_local_equivalent @jump to i64), i64 ptrtoint (ptr @distance to i64)) to i32)
@other = weak alias i8, ptr @shared
@inner = alias i8, getelementptr (i8, ptr @shared, i64 1)
@chosen = ifunc void (), ptr @resolve

define ptr @resolve() prefix i32 7 {
  ret ptr no_cfi @jump
}
; => unchanged

define internal fastcc void @jump(ptr noundef align 8 dereferenceable(16) %0) #0 section "hot" align 16 {
  indirectbr ptr %0, [label %2]

2:
  ret void
}
; => unchanged

declare !type !0 range(i32 0, 9) i32 @print(ptr byval(%list) captures(none), ...) "key"="value"

attributes #0 = { nounwind memory(argmem: read) alignstack=16 "frame-pointer"="all" }

!named = !{!0, !1}
!0 = !{i64 0, !"a;(b"}
!1 = distinct !{!1, ptr addrspace(1) @0, null}
