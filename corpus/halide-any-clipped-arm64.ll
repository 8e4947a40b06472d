; In the manner of a Halide kernel: marks each run of eight pixels in which any reaches a limit.
; RUN: opt -passes=typepromotion -mtriple=arm64-apple-macosx -S %s -o /dev/null

define i32 @any_clipped(ptr noalias %image, i8 %limit, ptr noalias %marks, i64 %runs) {
entry:
  %one = insertelement <8 x i8> poison, i8 %limit, i64 0
  %limits = shufflevector <8 x i8> %one, <8 x i8> poison, <8 x i32> zeroinitializer
  %empty = icmp eq i64 %runs, 0
  br i1 %empty, label %destructor_block, label %"for marks.s0.x"

"for marks.s0.x":
  %x = phi i64 [ 0, %entry ], [ %x.next, %"for marks.s0.x" ]
  %run = getelementptr inbounds <8 x i8>, ptr %image, i64 %x
  %pixels = load <8 x i8>, ptr %run, align 1
  %clipped = icmp uge <8 x i8> %pixels, %limits
  %lanes = bitcast <8 x i1> %clipped to i8
  %any = icmp ne i8 %lanes, 0
  %mark = select i1 %any, i8 -1, i8 0
  %slot = getelementptr inbounds i8, ptr %marks, i64 %x
  store i8 %mark, ptr %slot, align 1
  %x.next = add nuw nsw i64 %x, 1
  %last = icmp eq i64 %x.next, %runs
  br i1 %last, label %destructor_block, label %"for marks.s0.x"

destructor_block:
  ret i32 0
}
