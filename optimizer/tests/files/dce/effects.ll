; RUN: opt -passes=dce
declare i8 @pure(i8) #0
declare i8 @may_loop(i8) nounwind memory(none)
declare i8 @writes(ptr) nounwind willreturn memory(argmem: readwrite)

define void @chains_die(i8 %x, ptr %p) {
  %slot = alloca i8, align 1
  %a = load i8, ptr %p, align 1
  %b = udiv i8 %x, %a
  %c = call i8 @pure(i8 %b)
  ret void
}
; =>   ret void

define void @effects_stay(i8 %x, ptr %p) {
  %a = load volatile i8, ptr %p, align 1
  %b = load atomic i8, ptr %p acquire, align 1
  %c = call i8 @may_loop(i8 %x)
  %d = call i8 @writes(ptr %p)
  %e = atomicrmw add ptr %p, i8 1 monotonic, align 1
  ret void
}
; => unchanged

define void @not_to_be_optimized(i8 %x) noinline optnone {
  %a = add i8 %x, 1
  ret void
}
; => unchanged

attributes #0 = { nounwind willreturn memory(read) }
