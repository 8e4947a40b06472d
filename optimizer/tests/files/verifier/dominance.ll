; RUN: opt -passes=verify
define i32 @f(i1 %c, i32 %x) {
  %a = add i32 %b, 1
  %b = add i32 %x, 1
  ret i32 %a
}
; => Instruction does not dominate all uses!
; =>   %b = add i32 %x, 1
; =>   %a = add i32 %b, 1
; => in function f
; => opt: <stdin>: error: input module is broken!
; ---
define i32 @f(i1 %c, i32 %x) {
  %a = add i32 %a, 1
  ret i32 %a
}
; => Only PHI nodes may reference their own value!
; =>   %a = add i32 %a, 1
; => in function f
; => opt: <stdin>: error: input module is broken!
; ---
define i32 @f(i1 %c, i32 %x) {
  br i1 %c, label %side, label %join
side:
  %a = add i32 %x, 1
  br label %join
join:
  ret i32 %a
}
; => Instruction does not dominate all uses!
; =>   %a = add i32 %x, 1
; =>   ret i32 %a
; => in function f
; => opt: <stdin>: error: input module is broken!
; ---
define i32 @f(i1 %c, i32 %x) personality ptr @f {
  %y = invoke i32 @f(i1 %c, i32 %x) to label %join unwind label %pad
pad:
  %e = landingpad i32 cleanup
  br label %join
join:
  ret i32 %y
}
; => Instruction does not dominate all uses!
; =>   %y = invoke i32 @f(i1 %c, i32 %x)
; =>           to label %join unwind label %pad
; =>   ret i32 %y
; => in function f
; => opt: <stdin>: error: input module is broken!
; ---
; Anything goes in unreachable code.
define i32 @f(i1 %c, i32 %x) {
  ret i32 0
dead:
  %a = add i32 %a, 1
  ret i32 %a
}
; => unchanged
