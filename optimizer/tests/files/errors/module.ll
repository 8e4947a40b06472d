; RUN: opt
int main() { return 0; }
; => opt: <stdin>:2:1: error: expected top-level entity
; => int main() { return 0; }
; => ^
; ---
@s = constant [3 x i8] c"abc
; => opt: <stdin>:1:25: error: end of file in string constant
; => @s = constant [3 x i8] c"abc
; =>                         ^
; ---
@a = global i8 0
@a = global i8 1
; => opt: <stdin>:2:1: error: redefinition of '@a'
; => @a = global i8 1
; => ^
; ---
@p = global ptr @missing
; => opt: <stdin>:1:17: error: use of undefined value '@missing'
; => @p = global ptr @missing
; =>                 ^
; ---
@g = external global %missing
; => opt: <stdin>:1:22: error: use of undefined type '%missing'
; => @g = external global %missing
; =>                      ^
; ---
%loop = type { [2 x %loop] }
@g = global %loop zeroinitializer
; => opt: <stdin>:1:1: error: this struct contains itself, or nests more than 128 levels deep
; => %loop = type { [2 x %loop] }
; => ^
; ---
!0 = !{!1}
; => opt: <stdin>:1:8: error: use of undefined metadata '!1'
; => !0 = !{!1}
; =>        ^
; ---
!0 = !{i32 1
!1 = !{}
; => opt: <stdin>:1:7: error: this '{' is never closed
; => !0 = !{i32 1
; =>       ^
; ---
@g = global [2 x i8] [i8 1]
; => opt: <stdin>:1:22: error: these elements do not make a '[2 x i8]'
; => @g = global [2 x i8] [i8 1]
; =>                      ^
; ---
@g = global float 0.1
; => opt: <stdin>:1:19: error: floating point constant invalid for type 'float'
; => @g = global float 0.1
; =>                   ^
; ---
@g = global i0 0
; => opt: <stdin>:1:13: error: bitwidth for integer type out of range
; => @g = global i0 0
; =>             ^
; ---
@g = global <0 x i8> zeroinitializer
; => opt: <stdin>:1:14: error: a vector must have 1 to 1048576 elements
; => @g = global <0 x i8> zeroinitializer
; =>              ^
; ---
@g = global i8 0, align 3
; => opt: <stdin>:1:25: error: alignment is not a power of two up to 2^32
; => @g = global i8 0, align 3
; =>                         ^
; ---
@g = global i32 ptrtoint (ptr @g to i64)
; => opt: <stdin>:1:17: error: constant expression type mismatch: got type 'i64' but expected 'i32'
; => @g = global i32 ptrtoint (ptr @g to i64)
; =>                 ^
; ---
target datalayout = "e-i32:7"
; => opt: <stdin>:1:21: error: malformed data layout specification 'i32:7'
; => target datalayout = "e-i32:7"
; =>                     ^
; ---
attributes #0 = { nounwnd }
; => opt: <stdin>:1:19: error: expected a known attribute or '}'
; => attributes #0 = { nounwnd }
; =>                   ^
; ---
declare void @f()
@g = global ptr blockaddress(@f, %gone)
; => opt: <stdin>:2:34: error: referenced value is not a basic block of a defined function
; => @g = global ptr blockaddress(@f, %gone)
; =>                                  ^
