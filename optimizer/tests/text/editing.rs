//! Edits of the kind that a reducer makes.

use firstbad_optimizer::ir::{Body, Module};
use firstbad_optimizer::parse::parse;
use firstbad_optimizer::verify::verify;

const SOURCE: &str = "@0 = global i8 0
@1 = global i8 1
define i8 @f(i8 %0) {
  %2 = add i8 %0, 1
  %3 = load i8, ptr @1, align 1
  br label %4
4:
  ret i8 %3
}
!0 = !{ptr @0, ptr @1}
";

fn body(module: &mut Module) -> &mut Body {
    let function = module.find_global("f").unwrap();
    module[function]
        .function_mut()
        .unwrap()
        .body
        .as_mut()
        .unwrap()
}

fn remove_instruction(module: &mut Module, position: usize) {
    let inst = body(module).all_insts().nth(position).unwrap();
    body(module).unlink(inst);
}

fn complaint_after(edit: fn(&mut Module)) -> String {
    let mut module = parse(SOURCE).unwrap();
    edit(&mut module);
    verify(&module).unwrap_err().to_string()
}

#[test]
fn what_is_left_is_numbered_afresh() {
    let mut module = parse(SOURCE).unwrap();
    module.order.remove(0);
    remove_instruction(&mut module, 0);
    verify(&module).unwrap();
    let expected = "
@0 = global i8 1

define i8 @f(i8 %0) {
  %2 = load i8, ptr @0, align 1
  br label %3

3:
  ret i8 %2
}

!0 = !{ptr undef, ptr @0}
";
    assert_eq!(module.to_string(), expected);
}

#[test]
fn the_verifier_finds_uses_of_what_was_removed() {
    assert!(complaint_after(|module| _ = module.order.remove(1)).starts_with("Referencing global"));
    assert!(
        complaint_after(|module| remove_instruction(module, 1))
            .contains("not embedded in a basic block")
    );
    assert!(
        complaint_after(|module| remove_instruction(module, 2))
            .contains("does not have terminator")
    );
    assert!(
        complaint_after(|module| _ = body(module).order.pop())
            .starts_with("Referring to a basic block")
    );
}
