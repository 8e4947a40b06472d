; RUN: opt -passes=instcombine
; LLVM: 14
@pair = global { float, float } zeroinitializer
!0 = !{i32 0, i32 9}
!1 = !{i32 1}

define float @load(i32* %p) {
  %bits = load i32, i32* %p, align 1, !range !0, !nontemporal !1
  %r = bitcast i32 %bits to float
  ret float %r
}
; =>   %1 = bitcast i32* %p to float*
; =>   %bits = load float, float* %1, align 1, !nontemporal !1
; =>   ret float %bits

define void @store(float %x) {
  %bits = bitcast float %x to i32
  store i32 %bits, i32* bitcast ({ float, float }* @pair to i32*), align 4
  ret void
}
; =>   store float %x, float* getelementptr ({ float, float }, { float, float }* @pair, i64 0, i32 0), align 4
; =>   ret void

define float @volatile(i32* %p) {
  %bits = load volatile i32, i32* %p, align 4
  %r = bitcast i32 %bits to float
  ret float %r
}
; => unchanged

define <4 x i1> @part_of_a_byte(i4* %p) {
  %bits = load i4, i4* %p, align 1
  %r = bitcast i4 %bits to <4 x i1>
  ret <4 x i1> %r
}
; => unchanged

define i32* @swift_error(i8** swifterror %p) {
  %error = load i8*, i8** %p, align 8
  %r = bitcast i8* %error to i32*
  ret i32* %r
}
; => unchanged
