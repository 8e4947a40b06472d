; RUN: opt -passes=instcombine

define double @constant(i1 %c, double %x, ptr %p) {
entry:
  %in = bitcast double %x to i64
  br i1 %c, label %side, label %join
side:
  br label %join
join:
  %v = phi i64 [ %in, %entry ], [ 4607182418800017408, %side ]
  %r = bitcast i64 %v to double
  ret double %r
}
; => entry:
; =>   br i1 %c, label %side, label %join
; => side:
; =>   br label %join
; => join:
; =>   %v = phi double [ %x, %entry ], [ 1.000000e+00, %side ]
; =>   ret double %v

define double @load_and_store(i1 %c, double %x, ptr %p) {
entry:
  %in = bitcast double %x to i64
  br i1 %c, label %side, label %join
side:
  %l = load i64, ptr %p, align 8
  br label %join
join:
  %v = phi i64 [ %in, %entry ], [ %l, %side ]
  store i64 %v, ptr %p, align 8
  %r = bitcast i64 %v to double
  ret double %r
}
; => entry:
; =>   br i1 %c, label %side, label %join
; => side:
; =>   %l = load double, ptr %p, align 8
; =>   br label %join
; => join:
; =>   %v = phi double [ %x, %entry ], [ %l, %side ]
; =>   store double %v, ptr %p, align 8
; =>   ret double %v

define double @load_with_another_user(i1 %c, double %x, ptr %p) {
entry:
  %in = bitcast double %x to i64
  br i1 %c, label %side, label %join
side:
  %l = load i64, ptr %p, align 8
  store volatile i64 %l, ptr %p, align 8
  br label %join
join:
  %v = phi i64 [ %in, %entry ], [ %l, %side ]
  %r = bitcast i64 %v to double
  ret double %r
}
; => unchanged

define double @load_chain(i1 %c, double %x, ptr %p) {
entry:
  %in = bitcast double %x to i64
  br i1 %c, label %side, label %join
side:
  %q = load ptr, ptr %p, align 8
  %l = load i64, ptr %q, align 8
  br label %join
join:
  %v = phi i64 [ %in, %entry ], [ %l, %side ]
  %r = bitcast i64 %v to double
  ret double %r
}
; => unchanged

define double @integer_user(i1 %c, double %x, ptr %p) {
entry:
  %in = bitcast double %x to i64
  br i1 %c, label %side, label %join
side:
  br label %join
join:
  %v = phi i64 [ %in, %entry ], [ 0, %side ]
  %n = add i64 %v, 1
  store i64 %n, ptr %p, align 8
  %r = bitcast i64 %v to double
  ret double %r
}
; => unchanged

; Retyping this web would never end. The store takes the cast instead.
define void @only_stored(i1 %c, double %x, ptr %p) {
entry:
  %in = bitcast double %x to i64
  br i1 %c, label %side, label %join
side:
  br label %join
join:
  %v = phi i64 [ %in, %entry ], [ 0, %side ]
  %r = bitcast i64 %v to double
  store double %r, ptr %p, align 8
  store volatile i64 0, ptr %p, align 8
  store i64 %v, ptr %p, align 8
  ret void
}
; => entry:
; =>   %in = bitcast double %x to i64
; =>   br i1 %c, label %side, label %join
; => side:
; =>   br label %join
; => join:
; =>   %v = phi i64 [ %in, %entry ], [ 0, %side ]
; =>   store i64 %v, ptr %p, align 8
; =>   store volatile i64 0, ptr %p, align 8
; =>   store i64 %v, ptr %p, align 8
; =>   ret void

define double @poison_would_spread(i1 %c, double %x, ptr %p) {
entry:
  %in = bitcast double %x to <2 x i32>
  br i1 %c, label %side, label %join
side:
  br label %join
join:
  %v = phi <2 x i32> [ %in, %entry ], [ <i32 1, i32 poison>, %side ]
  store <2 x i32> %v, ptr %p, align 8
  %r = bitcast <2 x i32> %v to double
  ret double %r
}
; => unchanged

define float @nested_loops(i1 %c, float %step) {
entry:
  br label %outer
outer:
  %a = phi i32 [ 0, %entry ], [ %sum.bits, %again ]
  br label %inner
inner:
  %b = phi i32 [ %a, %outer ], [ %sum.bits, %inner ]
  %so.far = bitcast i32 %b to float
  %sum = fadd float %so.far, %step
  %sum.bits = bitcast float %sum to i32
  br i1 %c, label %inner, label %again
again:
  br i1 %c, label %outer, label %done
done:
  %r = bitcast i32 %a to float
  ret float %r
}
; => entry:
; =>   br label %outer
; => outer:
; =>   %a = phi float [ 0.000000e+00, %entry ], [ %sum, %again ]
; =>   br label %inner
; => inner:
; =>   %b = phi float [ %a, %outer ], [ %sum, %inner ]
; =>   %sum = fadd float %b, %step
; =>   br i1 %c, label %inner, label %again
; => again:
; =>   br i1 %c, label %outer, label %done
; => done:
; =>   ret float %a
