; RUN: opt
define void @f(i32 %x, ptr %p) {
  %y = addd i32 %x, 1
  ret void
}
; => opt: <stdin>:3:8: error: expected instruction opcode
; =>   %y = addd i32 %x, 1
; =>        ^
; ---
define void @f(i32 %x, ptr %p) {
  %y = add i32 %x, %z
  ret void
}
; => opt: <stdin>:2:20: error: use of undefined value '%z'
; =>   %y = add i32 %x, %z
; =>                    ^
; ---
define void @f(i32 %x, ptr %p) {
  %y = add i64 %x, 1
  ret void
}
; => opt: <stdin>:2:16: error: '%x' defined with type 'i32' but expected 'i64'
; =>   %y = add i64 %x, 1
; =>                ^
; ---
define void @f(i32 %x, ptr %p) {
  %y = fadd i32 %x, %x
  ret void
}
; => opt: <stdin>:2:8: error: Floating-point arithmetic operators only work with floating-point types!
; =>   %y = fadd i32 %x, %x
; =>        ^
; ---
define void @f(i32 %x, ptr %p) {
  %y = xor nsw i32 %x, 1
  ret void
}
; => opt: <stdin>:2:12: error: 'nsw' is not valid on this instruction
; =>   %y = xor nsw i32 %x, 1
; =>            ^
; ---
define void @f(i32 %x, ptr %p) {
  %y = bitcast <8 x i1> zeroinitializer to i32
  ret void
}
; => opt: <stdin>:2:8: error: invalid cast opcode for cast from '<8 x i1>' to 'i32'
; =>   %y = bitcast <8 x i1> zeroinitializer to i32
; =>        ^
; ---
define void @f(i32 %x, ptr %p) {
  %x = add i32 1, 1
  ret void
}
; => opt: <stdin>:2:3: error: redefinition of '%x'
; =>   %x = add i32 1, 1
; =>   ^
; ---
define void @f(i32 %x, ptr %p) {
  %2 = add i32 1, 1
  %1 = add i32 1, 1
  ret void
}
; => opt: <stdin>:3:3: error: expected to be numbered 3 or greater
; =>   %1 = add i32 1, 1
; =>   ^
; ---
define void @f(i32 %x, ptr %p) {
  %y = store i32 %x, ptr %p
  ret void
}
; => opt: <stdin>:2:3: error: instructions returning void cannot have a name
; =>   %y = store i32 %x, ptr %p
; =>   ^
; ---
define void @f(i32 %x, ptr %p) {
  %y = getelementptr { i8 }, ptr %p, i64 0, i32 %x
  ret void
}
; => opt: <stdin>:2:8: error: invalid operands or indices for getelementptr
; =>   %y = getelementptr { i8 }, ptr %p, i64 0, i32 %x
; =>        ^
; ---
define void @f(i32 %x, ptr %p) {
  %y = shufflevector <2 x i8> undef, <2 x i8> undef, <1 x i32> <i32 4>
  ret void
}
; => opt: <stdin>:2:8: error: Invalid shufflevector operands!
; =>   %y = shufflevector <2 x i8> undef, <2 x i8> undef, <1 x i32> <i32 4>
; =>        ^
; ---
define void @f(i32 %x, ptr %p) {
  call void (i32, ptr) @f(i32 1)
  ret void
}
; => opt: <stdin>:2:3: error: Incorrect number of arguments passed to called function!
; =>   call void (i32, ptr) @f(i32 1)
; =>   ^
; ---
define void @f(i32 %x, ptr %p) {
  br label %x
}
; => opt: <stdin>:2:12: error: '%x' is not a basic block
; =>   br label %x
; =>            ^
; ---
define void @f(i32 %x, ptr %p) {
  store i32 %x, ptr %p
}
; => opt: <stdin>:3:1: error: expected instruction opcode
; => }
; => ^
; ---
define void @f(ptr %p) {
  %y = atomicrmw fadd ptr %p, i32 1 seq_cst
  ret void
}
; => opt: <stdin>:2:8: error: atomicrmw operand must have floating-point type!
; =>   %y = atomicrmw fadd ptr %p, i32 1 seq_cst
; =>        ^
; ---
define void @f(ptr %p) {
  %y = atomicrmw plus ptr %p, i32 1 seq_cst
  ret void
}
; => opt: <stdin>:2:18: error: expected binary operation in atomicrmw
; =>   %y = atomicrmw plus ptr %p, i32 1 seq_cst
; =>                  ^
