; RUN: opt -passes=verify
; LLVM: 14
%node = type { %node*, i32 (i8*, ...)* }

@first = global i32 0
@table = constant { [2 x i8*] } { [2 x i8*] [i8* null, i8* bitcast (i32* @first to i8*)] }
@entry = constant i8** getelementptr inbounds ({ [2 x i8*] }, { [2 x i8*] }* @table, i32 0, inrange i32 0, i32 1)
@same = constant i8 select (i1 icmp ult (i32* @first, i32* inttoptr (i64 9 to i32*)), i8 1, i8 2)

declare void @sink(i8*)

define i32 @walk(%node* byval(%node) %node, i8 addrspace(3)* %far) {
  %slot = getelementptr %node, %node* %node, i64 0, i32 1
  %method = load i32 (i8*, ...)*, i32 (i8*, ...)** %slot, align 8
  %near = addrspacecast i8 addrspace(3)* %far to i8*
  call void bitcast (void (i8*)* @sink to void (%node*)*)(%node* %node)
  %result = call i32 (i8*, ...) %method(i8* %near, i32* @first)
  ret i32 %result
}
; => unchanged
