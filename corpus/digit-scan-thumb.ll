; Counts leading decimal digits: a range check that wraps, inside a loop.
; RUN: opt -passes=typepromotion,dce -mtriple=thumbv7m-none-eabi -S %s -o /dev/null

define i32 @count_digits(ptr %text) {
entry:
  br label %scan

scan:
  %count = phi i32 [ 0, %entry ], [ %next, %scan ]
  %at = getelementptr inbounds i8, ptr %text, i32 %count
  %char = load i8, ptr %at, align 1
  %digit = add i8 %char, -48
  %is.digit = icmp ult i8 %digit, 10
  %next = add nuw i32 %count, 1
  br i1 %is.digit, label %scan, label %done

done:
  ret i32 %count
}
