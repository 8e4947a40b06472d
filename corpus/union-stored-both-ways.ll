; A union is loaded or given a default, then stored both as an integer and as a float.
; RUN: opt -passes=instcombine -S %s -o /dev/null

define void @store_choice(i1 %use.default, ptr %source, ptr %as.float, ptr %as.bits) {
entry:
  %value.bits = load i32, ptr %source, align 4
  br i1 %use.default, label %default, label %join

default:
  br label %join

join:
  %bits = phi i32 [ %value.bits, %entry ], [ 1065353216, %default ]
  %chosen = bitcast i32 %bits to float
  store float %chosen, ptr %as.float, align 4
  store i32 %bits, ptr %as.bits, align 4
  ret void
}
