; RUN: opt -passes=instcombine
; LLVM: 14

define float* @bitcast_comes_first(i32 addrspace(1)* %x) {
  %r = addrspacecast i32 addrspace(1)* %x to float*
  ret float* %r
}
; =>   %1 = bitcast i32 addrspace(1)* %x to float addrspace(1)*
; =>   %r = addrspacecast float addrspace(1)* %1 to float*
; =>   ret float* %r

define <2 x float*> @vector(<2 x i32 addrspace(1)*> %x) {
  %r = addrspacecast <2 x i32 addrspace(1)*> %x to <2 x float*>
  ret <2 x float*> %r
}
; =>   %1 = bitcast <2 x i32 addrspace(1)*> %x to <2 x float addrspace(1)*>
; =>   %r = addrspacecast <2 x float addrspace(1)*> %1 to <2 x float*>
; =>   ret <2 x float*> %r

define float* @wrong_order(i32 addrspace(1)* %x) {
  %m = addrspacecast i32 addrspace(1)* %x to i32*
  %r = bitcast i32* %m to float*
  ret float* %r
}
; =>   %1 = bitcast i32 addrspace(1)* %x to float addrspace(1)*
; =>   %r = addrspacecast float addrspace(1)* %1 to float*
; =>   ret float* %r

define float addrspace(1)* @there_and_back(i32 addrspace(1)* %x) {
  %m = addrspacecast i32 addrspace(1)* %x to i8*
  %r = addrspacecast i8* %m to float addrspace(1)*
  ret float addrspace(1)* %r
}
; =>   %r = bitcast i32 addrspace(1)* %x to float addrspace(1)*
; =>   ret float addrspace(1)* %r

define i32* @needless_bitcast(i32 addrspace(1)* %x) {
  %m = bitcast i32 addrspace(1)* %x to i8 addrspace(1)*
  %r = addrspacecast i8 addrspace(1)* %m to i32*
  ret i32* %r
}
; =>   %r = addrspacecast i32 addrspace(1)* %x to i32*
; =>   ret i32* %r

; The zero offset must not be merged back into the cast.
define i16* @array_to_element([4 x i16] addrspace(3)* %x) {
  %r = addrspacecast [4 x i16] addrspace(3)* %x to i16*
  ret i16* %r
}
; =>   %1 = getelementptr [4 x i16], [4 x i16] addrspace(3)* %x, i64 0, i64 0
; =>   %r = addrspacecast i16 addrspace(3)* %1 to i16*
; =>   ret i16* %r

define i16* @index_first([4 x i16] addrspace(3)* %x, i64 %i) {
  %near = addrspacecast [4 x i16] addrspace(3)* %x to [4 x i16]*
  %r = getelementptr inbounds [4 x i16], [4 x i16]* %near, i64 0, i64 %i
  ret i16* %r
}
; =>   %1 = getelementptr inbounds [4 x i16], [4 x i16] addrspace(3)* %x, i64 0, i64 %i
; =>   %r = addrspacecast i16 addrspace(3)* %1 to i16*
; =>   ret i16* %r

define i8* @zero_offset_merges({ i16 }* %x) {
  %field = getelementptr { i16 }, { i16 }* %x, i64 0, i32 0
  %r = bitcast i16* %field to i8*
  ret i8* %r
}
; =>   %r = bitcast { i16 }* %x to i8*
; =>   ret i8* %r
