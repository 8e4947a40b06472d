; A running sum that an earlier pass left in an integer phi.
; RUN: opt -passes=instcombine -S %s -o /dev/null

define float @sum(ptr %values, i64 %count) {
entry:
  br label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %bits = phi i32 [ 0, %entry ], [ %sum.bits, %loop ]
  %at = getelementptr inbounds float, ptr %values, i64 %i
  %value = load float, ptr %at, align 4
  %so.far = bitcast i32 %bits to float
  %sum = fadd float %so.far, %value
  %sum.bits = bitcast float %sum to i32
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done

done:
  ret float %sum
}
