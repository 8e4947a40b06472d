; Debug info follows a replaced value, and keeps nothing alive.
; RUN: opt -passes=instcombine
define i32 @f(i8 %x) !dbg !3 {
  %half = zext i8 %x to i16
    #dbg_value(i16 %half, !5, !DIExpression(), !6)
  %full = sext i16 %half to i32, !dbg !6
  %same = add i32 %full, 0
    #dbg_value(!DIArgList(i32 %same, i8 %x), !5, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus), !6)
  ret i32 %same
}
; =>     #dbg_value(i16 undef, !5, !DIExpression(), !6)
; =>   %full = zext i8 %x to i32, !dbg !6
; =>     #dbg_value(!DIArgList(i32 %full, i8 %x), !5, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus), !6)
; =>   ret i32 %full

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", scope: !1, file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{null})
!5 = !DILocalVariable(name: "x", scope: !3)
!6 = !DILocation(line: 2, scope: !3)
