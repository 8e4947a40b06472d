//! `firstbad check-ir` and `firstbad-opt` as programs. The optimizer has its own tests.

use crate::toy::{Ran, Toy};

fn function(body: &str) -> String {
    format!("define i8 @f(i8 %x) {{\n  %y = {body}\n  ret i8 %y\n}}\n")
}

#[test]
fn check_ir_exits_by_what_it_finds() {
    let toy = Toy::new(0, |_, _| {});
    let check = |before: &str, after: &str| {
        toy.write("before.ll", before);
        toy.write("after.ll", after);
        Ran::of(&mut toy.firstbad(&["check-ir", "before.ll", "after.ll"]))
    };
    assert_eq!(
        check(&function("mul i8 %x, 2"), &function("shl i8 %x, 1")).status,
        0
    );
    let wrong = check(&function("sdiv i8 %x, 2"), &function("ashr i8 %x, 1"));
    assert_eq!(wrong.status, 1);
    assert!(wrong.stdout.starts_with("miscompile: @f"));
    assert_eq!(check("declare void @g()", "declare void @g()").status, 125);
    check(&function("mul i8 %x"), "").assert_refuses("before.ll:3:3: expected");
}

#[test]
fn malformed_ir_gives_one_error_with_its_place() {
    let toy = Toy::new(0, |_, _| {});
    toy.write("bad.ll", function("add i8 %x, %z"));
    let ran = Ran::of(
        toy.sealed(env!("CARGO_BIN_EXE_firstbad-opt"))
            .args(["-S", "bad.ll"]),
    );
    assert_eq!(ran.status, 1);
    assert!(
        ran.stderr
            .starts_with("firstbad-opt: bad.ll:2:19: error: use of undefined value '%z'")
    );
}
