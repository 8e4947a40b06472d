; A vectorized loop fills a table with offsetof(struct packet, words[i]).
; RUN: opt -passes=instsimplify -S %s -o /dev/null

%struct.packet = type { i16, [8 x i32] }

define void @fill_offsets(ptr %table) {
  %members = getelementptr %struct.packet, ptr null, i64 0, i32 1, <4 x i64> <i64 0, i64 1, i64 2, i64 3>
  %offsets = ptrtoint <4 x ptr> %members to <4 x i32>
  store <4 x i32> %offsets, ptr %table, align 4
  ret void
}
