; A little of everything that an edit must leave well formed.
source_filename = "varied.cpp"
target triple = "x86_64-unknown-linux-gnu"

%pair = type { i32, %inner }
%inner = type { i8, ptr }

$twice = comdat any

@table = internal constant [2 x ptr] [ptr @twice, ptr @walk], section "tables", align 8
@count = dso_local global i32 3, align 4
@double = weak alias i32 (i32), ptr @twice

declare i32 @personality(...)
declare void @sink(ptr byval(%pair), i32 signext)

define linkonce_odr i32 @twice(i32 noundef %n) #1 comdat {
  %r = shl nsw i32 %n, 1
  ret i32 %r
}

define internal fastcc i32 @halve(i32 %n, ptr %unused) {
  %r = ashr exact i32 %n, 1
  ret i32 %r
}

define noundef i32 @walk(ptr nonnull %p, i32 %n) #0 personality ptr @personality !dbg !3 {
entry:
  %slot = alloca %pair, align 8
  %first = load i32, ptr @count, align 4, !dbg !5
    #dbg_value(i32 %n, !6, !DIExpression(), !5)
  switch i32 %n, label %loop [
    i32 0, label %done
    i32 1, label %done
    i32 2, label %call
  ]
loop:
  %i = phi i32 [ %first, %entry ], [ %next, %latch ]
  %field = getelementptr inbounds %pair, ptr %p, i32 %i, i32 0
  %value = load i32, ptr %field, align 4
    #dbg_value(i32 %value, !6, !DIExpression(), !5)
  %odd = trunc i32 %value to i1
  br i1 %odd, label %hop, label %latch
hop:
  br label %latch
latch:
  %step = phi i32 [ 1, %loop ], [ %value, %hop ]
  %next = add nuw i32 %i, %step
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %call
call:
  %seed = phi i32 [ 7, %entry ], [ %next, %latch ]
  %half = call fastcc i32 @halve(i32 %seed, ptr %p), !dbg !5
  %deep = invoke noundef i32 @walk(ptr %p, i32 %half) to label %again unwind label %pad, !dbg !5
again:
  %more.yet = call i32 @double(i32 %deep), !dbg !5
  invoke void @sink(ptr byval(%pair) %slot, i32 signext %more.yet) to label %done unwind label %pad
pad:
  %when = phi i32 [ %half, %call ], [ %deep, %again ]
  %thrown = landingpad { ptr, i32 } cleanup
  store i32 %when, ptr getelementptr (i8, ptr @count, i64 0), align 4
  resume { ptr, i32 } %thrown
dead:
  br label %done
done:
  %result = phi i32 [ 0, %entry ], [ 0, %entry ], [ %deep, %again ], [ 9, %dead ]
  ret i32 %result
}

attributes #0 = { noinline uwtable }
attributes #1 = { nounwind "frame-pointer"="all" }

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}

!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "varied.cpp", directory: ".")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "walk", scope: !1, file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{})
!5 = !DILocation(line: 1, scope: !3)
!6 = !DILocalVariable(name: "n", scope: !3, file: !1)
