//! Input that is very deep or very long.

use firstbad_optimizer::driver::Outcome;
use firstbad_optimizer::parse::MAX_NESTING;

use crate::cases::opt;

const EVERY_PASS: &str = "-mtriple=aarch64 -passes=typepromotion,instsimplify,instcombine,dce";

fn lines(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (0..count)
        .map(|index| line(index, index + 1) + "\n")
        .collect()
}

/// Every way to nest, `depth` levels deep.
fn nested(depth: usize) -> Vec<String> {
    let wrap =
        |open: &str, core: &str, close: &str| open.repeat(depth) + core + &close.repeat(depth);
    vec![
        format!("@g = external global {}", wrap("[1 x ", "i8", "]")),
        format!("@g = external global {}", wrap("{", "i8", "}")),
        format!("@g = external global {}", wrap("", "i8", "*")),
        format!("@g = external global {}", wrap("void (", "i8", ")*")),
        format!(
            "@g = global i8 0\ndefine ptr @f() {{\nret {}\n}}",
            wrap("ptr getelementptr (i8, ", "ptr @g", ", i8 1)")
        ),
        lines(depth, |this, next| {
            format!("%t{this} = type {{ %t{next}, %t{next} }}")
        }) + &format!("%t{depth} = type {{}}"),
        "%t0 = type i8\n".to_owned()
            + &lines(depth, |this, next| {
                format!("%t{next} = type [1 x %t{this}]")
            }),
    ]
}

#[test]
fn nesting_is_read_up_to_the_limit_and_refused_past_it() {
    for source in nested(MAX_NESTING - 1) {
        assert_eq!(opt(EVERY_PASS, &source).errors, "", "{source}");
    }
    for source in nested(MAX_NESTING + 1).into_iter().chain(nested(20_000)) {
        let run = opt(EVERY_PASS, source);
        assert!(
            run.errors
                .contains(&format!("more than {MAX_NESTING} levels")),
            "{}",
            run.errors
        );
    }
}

#[test]
fn folding_makes_no_constant_too_large_to_read_back() {
    let doubling = lines(2000, |this, next| {
        format!(
            "%i{this} = ptrtoint ptr %p{this} to i64\n%p{next} = getelementptr i8, ptr %p{this}, i64 %i{this}"
        )
    });
    let source = format!(
        "@g = global i8 0\ndefine ptr @f() {{\n%p0 = bitcast ptr @g to ptr\n{doubling}ret ptr %p2000\n}}"
    );
    let output = opt(EVERY_PASS, &source).output;
    assert!(output.contains("getelementptr (") && output.len() < 2 * source.len());
    assert_eq!(opt("", output).outcome, Outcome::Succeeded);
}

#[test]
fn a_chain_of_loads_makes_no_type_too_deep_to_read_back() {
    let chain = lines(500, |this, next| {
        format!("%v{this} = load i8*, i8** %p{this}\n%p{next} = bitcast i8* %v{this} to i8**")
    });
    let run = opt(
        EVERY_PASS,
        format!("define i8** @f(i8** %p0) {{\n{chain}ret i8** %p500\n}}"),
    );
    assert_eq!(
        (run.outcome, opt("", run.output).outcome),
        (Outcome::Succeeded, Outcome::Succeeded)
    );
}

#[test]
fn a_long_chain_of_blocks_and_phis_needs_no_stack() {
    let chain = lines(10_000, |this, next| {
        format!(
            "br i1 %c, label %side{this}, label %b{next}\nside{this}:\nbr label %b{next}\nb{next}:\n%v{next} = phi i32 [ %v{this}, %b{this} ], [ 1, %side{this} ]"
        )
    });
    let source = format!(
        "define float @f(i1 %c, float %x) {{\nb0:\n%v0 = bitcast float %x to i32\n{chain}%r = bitcast i32 %v10000 to float\nret float %r\n}}"
    );
    assert_eq!(
        opt(EVERY_PASS, source).output.matches("phi float").count(),
        10_000
    );
}
