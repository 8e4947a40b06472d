; In the manner of libc++'s ctype<char>::do_narrow, vectorized: copies eight characters at a time,
; and puts a default in the place of each that is not ASCII.
; RUN: opt -passes=typepromotion -mtriple=aarch64 -S %s -o /dev/null

define ptr @do_narrow(ptr %low, ptr %high, i8 %default, ptr %dest) {
entry:
  %one = insertelement <8 x i8> poison, i8 %default, i64 0
  %defaults = shufflevector <8 x i8> %one, <8 x i8> poison, <8 x i32> zeroinitializer
  br label %chunk

chunk:
  %from = phi ptr [ %low, %entry ], [ %from.next, %write ]
  %to = phi ptr [ %dest, %entry ], [ %to.next, %write ]
  %chars = load <8 x i8>, ptr %from, align 1
  %foreign = icmp slt <8 x i8> %chars, zeroinitializer
  %lanes = bitcast <8 x i1> %foreign to i8
  %all.ascii = icmp eq i8 %lanes, 0
  br i1 %all.ascii, label %write, label %replace

replace:
  %replaced = select <8 x i1> %foreign, <8 x i8> %defaults, <8 x i8> %chars
  br label %write

write:
  %narrowed = phi <8 x i8> [ %chars, %chunk ], [ %replaced, %replace ]
  store <8 x i8> %narrowed, ptr %to, align 1
  %from.next = getelementptr inbounds i8, ptr %from, i64 8
  %to.next = getelementptr inbounds i8, ptr %to, i64 8
  %more = icmp ult ptr %from.next, %high
  br i1 %more, label %chunk, label %done

done:
  ret ptr %from.next
}
