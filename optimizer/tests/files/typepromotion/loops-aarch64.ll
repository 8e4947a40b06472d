; RUN: opt -passes=typepromotion -mtriple=aarch64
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
; => entry:
; =>   %0 = zext i32 %n to i64
; =>   br label %loop
; => loop:
; =>   %i = phi i64 [ 0, %entry ], [ %next, %loop ]
; =>   %slot = getelementptr i8, ptr %p, i64 %i
; =>   store i8 0, ptr %slot, align 1
; =>   %next = add nuw i64 %i, 1
; =>   %more = icmp ult i64 %next, %0
; =>   br i1 %more, label %loop, label %done
; => done:
; =>   ret i64 %i

; The argument is extended once, outside the loop.
define void @search(ptr %p, i8 %wanted) {
entry:
  br label %loop
loop:
  %at = phi ptr [ %p, %entry ], [ %after, %loop ]
  %byte = load i8, ptr %at, align 1
  %after = getelementptr i8, ptr %at, i64 1
  %found = icmp eq i8 %byte, %wanted
  br i1 %found, label %done, label %loop
done:
  ret void
}
; => entry:
; =>   %0 = zext i8 %wanted to i32
; =>   br label %loop
; => loop:
; =>   %at = phi ptr [ %p, %entry ], [ %after, %loop ]
; =>   %byte = load i8, ptr %at, align 1
; =>   %1 = zext i8 %byte to i32
; =>   %after = getelementptr i8, ptr %at, i64 1
; =>   %found = icmp eq i32 %1, %0
; =>   br i1 %found, label %done, label %loop
; => done:
; =>   ret void
; => + target triple = "aarch64"
