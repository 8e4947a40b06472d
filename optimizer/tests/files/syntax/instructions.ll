; RUN: opt -passes=verify
declare i32 @variadic(ptr, ...)
declare void @callee(i8)

define <2 x i1> @arithmetic(i32 %a, float %f, <2 x i32> %v, <vscale x 2 x i64> %s, ptr %p) {
  %1 = add nuw nsw i32 %a, -1
  %2 = lshr exact i32 %1, 2
  %3 = or disjoint i32 %2, 1
  %4 = zext nneg i32 %3 to i64
  %5 = trunc nuw i64 %4 to i8
  %6 = fmul fast float %f, 2.000000e+00
  %7 = fneg nnan nsz float %6
  %8 = fcmp ninf uge float %7, 0x7FF0000000000000
  %9 = select i1 %8, i8 %5, i8 undef
  %10 = freeze i8 %9
  %11 = insertelement <2 x i32> %v, i32 %a, i64 1
  %12 = shufflevector <2 x i32> %11, <2 x i32> poison, <2 x i32> <i32 1, i32 poison>
  %13 = extractelement <vscale x 2 x i64> %s, i32 0
  %14 = insertvalue { i8, [2 x i64] } poison, i64 %13, 1, 0
  %15 = extractvalue { i8, [2 x i64] } %14, 1, !note !0
  %16 = getelementptr inbounds nuw { i8, [2 x i64] }, ptr %p, <2 x i32> %v, i32 1, i64 1
  %17 = icmp samesign ult <2 x i32> %12, zeroinitializer
  ret <2 x i1> %17
}
; => unchanged

define void @memory(ptr %p, i32 %n) {
  %many = alloca i64, i32 %n, align 8, addrspace(5)
  %seen = load atomic volatile i32, ptr %p syncscope("agent") acquire, align 4
  store atomic i32 %seen, ptr %p release, align 4, !note !0
  %pair = cmpxchg weak volatile ptr %p, i32 0, i32 %n acq_rel monotonic, align 4
  %old = atomicrmw volatile umax ptr %p, i32 1 seq_cst, align 4
  fence syncscope("singlethread") seq_cst
  %next = va_arg ptr %p, double
  ret void
}
; => unchanged

define i32 @control(i8 %x, ptr %target) {
entry:
  switch i8 %x, label %"the end" [
    i8 0, label %calls
    i8 -1, label %calls
  ]

calls:
  tail call void @callee(i8 signext %x) nounwind [ "deopt"(i8 %x, i32 1), "empty"() ]
  %count = notail call fastcc noundef i32 (ptr, ...) %target(ptr null, i8 %x)
  callbr void asm sideeffect "", "!i"()
          to label %"the end" [label %never]

never:
  unreachable

"the end":
  %result = phi i32 [ 0, %entry ], [ %count, %calls ]
  ret i32 %result
}
; => unchanged

define i32 @forward(ptr %format, ...) {
  %result = musttail call i32 (ptr, ...) @variadic(ptr %format, ...)
  ret i32 %result
}
; => unchanged

!0 = !{}
