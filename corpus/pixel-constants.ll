; Packs a constant colour into a word, and finds the size of a struct the portable way.
; RUN: opt -passes=instsimplify,dce -S %s -o /dev/null

define i32 @opaque_orange() {
  %colour = insertelement <4 x i8> <i8 -1, i8 -91, i8 0, i8 0>, i8 -1, i64 3
  %word = bitcast <4 x i8> %colour to i32
  ret i32 %word
}

define i64 @size_of_vertex() {
  %second = getelementptr { <4 x i8>, [3 x double] }, ptr null, i64 1
  %size = ptrtoint ptr %second to i64
  ret i64 %size
}
