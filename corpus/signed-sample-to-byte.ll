; Takes the low byte of a sample that is known to fit in a signed one.
; RUN: opt -passes=instcombine -S %s -o %t && firstbad check-ir %s %t

define i16 @low_byte(i16 %sample) {
  %narrow = trunc nsw i16 %sample to i8
  %byte = zext i8 %narrow to i16
  ret i16 %byte
}
