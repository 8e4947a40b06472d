; RUN: opt -passes=verify
define i32 @f(i1 %c, i32 %x) {
entry:
  br label %entry
}
; => Entry block to function must not have predecessors!
; => label %entry
; => in function f
; => opt: <stdin>: error: input module is broken!
; ---
define i32 @f(i1 %c, i32 %x) {
  ret i8 0
}
; => Function return type does not match operand type of return inst!
; =>   ret i8 0
; => in function f
; => opt: <stdin>: error: input module is broken!
; ---
define i32 @f(i1 %c, i32 %x) {
  switch i32 %x, label %b [ i32 1, label %b i32 1, label %b ]
b:
  ret i32 0
}
; => Duplicate integer as switch case
; =>   switch i32 %x, label %b [
; =>     i32 1, label %b
; =>     i32 1, label %b
; =>   ]
; => in function f
; => opt: <stdin>: error: input module is broken!
; ---
define i32 @f(i1 %c, i32 %x) {
  %y = musttail call i32 @f(i1 %c, i32 %x)
  %z = add i32 %y, 1
  ret i32 %z
}
; => musttail call must precede a ret with an optional bitcast
; =>   %y = musttail call i32 @f(i1 %c, i32 %x)
; => in function f
; => opt: <stdin>: error: input module is broken!
; ---
define i32 @f(i1 %c, i32 %x) personality ptr @f {
  %y = invoke i32 @f(i1 %c, i32 %x) to label %b unwind label %b
b:
  ret i32 0
}
; => The unwind destination does not have an exception handling instruction!
; =>   %y = invoke i32 @f(i1 %c, i32 %x)
; =>           to label %b unwind label %b
; => in function f
; => opt: <stdin>: error: input module is broken!
; ---
define i32 @f(i1 %c, i32 %x) personality ptr @f {
  br label %b
b:
  %e = landingpad i32 cleanup
  ret i32 0
}
; => Block containing LandingPadInst must be jumped to only by the unwind edge of an invoke.
; =>   %e = landingpad i32
; =>           cleanup
; => in function f
; => opt: <stdin>: error: input module is broken!
; ---
define i32 @f(i1 %c, i32 %x) {
  resume i32 %x
}
; => Exception handling instruction needs to be in a function with a personality.
; =>   resume i32 %x
; => in function f
; => opt: <stdin>: error: input module is broken!
