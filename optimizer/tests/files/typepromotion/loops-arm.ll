; No register holds 64 bits.
; RUN: opt -passes=typepromotion -mtriple=thumbv7
; LLVM: 19
; SAME-AS-LLVM

define i64 @counter(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %index = zext i32 %i to i64
  %slot = getelementptr i8, ptr %p, i64 %index
  store i8 0, ptr %slot, align 1
  %next = add nuw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i64 %index
}
; => unchanged
; => + target triple = "thumbv7"
