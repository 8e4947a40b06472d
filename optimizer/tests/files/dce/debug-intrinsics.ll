; RUN: opt -passes=dce
; LLVM: 16
declare void @llvm.dbg.value(metadata, metadata, metadata) nounwind willreturn memory(none)

define void @f(i8 %x) !dbg !3 {
  %unused = add i8 %x, 1
  call void @llvm.dbg.value(metadata i8 %unused, metadata !5, metadata !DIExpression()), !dbg !6
  ret void
}
; =>   call void @llvm.dbg.value(metadata i8 undef, metadata !5, metadata !DIExpression()), !dbg !6
; =>   ret void

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", scope: !1, file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{null})
!5 = !DILocalVariable(name: "x", scope: !3)
!6 = !DILocation(line: 2, scope: !3)
