; RUN: opt -passes=verify
@type = external constant ptr
declare i32 @personality(...)
declare i32 @throws()

define i32 @itanium() personality ptr @personality {
entry:
  %value = invoke i32 @throws()
          to label %done unwind label %pad

done:
  ret i32 %value

pad:
  %caught = landingpad { ptr, i32 }
          cleanup
          catch ptr @type
          filter [1 x ptr] [ptr @type]
  resume { ptr, i32 } %caught
}
; => unchanged

define void @windows() personality ptr @personality {
entry:
  %value = invoke i32 @throws()
          to label %done unwind label %dispatch

dispatch:
  %switch = catchswitch within none [label %handler] unwind label %cleanup

handler:
  %catch = catchpad within %switch [ptr @type, i32 0]
  %again = call i32 @throws() [ "funclet"(token %catch) ]
  catchret from %catch to label %done

cleanup:
  %pad = cleanuppad within none []
  cleanupret from %pad unwind to caller

done:
  ret void
}
; => unchanged
