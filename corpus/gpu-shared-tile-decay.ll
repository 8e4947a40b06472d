; A GPU kernel passes a tile in shared memory to a function that takes a generic pointer.
; RUN: opt -passes=instcombine -S %s -o /dev/null

declare float @reduce(float*)

define float @reduce_tile([64 x float] addrspace(3)* %tile) {
  %first = addrspacecast [64 x float] addrspace(3)* %tile to float*
  %sum = call float @reduce(float* %first)
  ret float %sum
}
