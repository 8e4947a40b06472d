; RUN: opt -passes=verify
define i32 @f(i1 %c, i32 %x) {
a:
  br label %b
b:
  %y = add i32 %x, 1
  %z = phi i32 [ 0, %a ]
  ret i32 %z
}
; => PHI nodes not grouped at top of basic block!
; =>   %z = phi i32 [ 0, %a ]
; => in function f
; => opt: <stdin>: error: input module is broken!
; ---
define i32 @f(i1 %c, i32 %x) {
a:
  br i1 %c, label %b, label %b
b:
  %z = phi i32 [ 0, %a ]
  ret i32 %z
}
; => PHINode should have one entry for each predecessor of its parent basic block!
; =>   %z = phi i32 [ 0, %a ]
; => in function f
; => opt: <stdin>: error: input module is broken!
; ---
define i32 @f(i1 %c, i32 %x) {
a:
  br i1 %c, label %b, label %b
b:
  %z = phi i32 [ 0, %a ], [ 1, %a ]
  ret i32 %z
}
; => PHI node has multiple entries for the same basic block with different incoming values!
; =>   %z = phi i32 [ 0, %a ], [ 1, %a ]
; => in function f
; => opt: <stdin>: error: input module is broken!
; ---
define i32 @f(i1 %c, i32 %x) {
a:
  br label %b
b:
  %z = phi i32 [ 0, %b ]
  ret i32 %z
}
; => PHI node entries do not match predecessors!
; =>   %z = phi i32 [ 0, %b ]
; => in function f
; => opt: <stdin>: error: input module is broken!
; ---
define i32 @f(i1 %c, i32 %x) {
a:
  br label %b
b:
  %z = phi i32 [ %y, %a ]
  %y = add i32 %x, 1
  ret i32 %z
}
; => Instruction does not dominate all uses!
; =>   %y = add i32 %x, 1
; =>   %z = phi i32 [ %y, %a ]
; => in function f
; => opt: <stdin>: error: input module is broken!
