//! Every edit, on real modules, without a compiler.

use std::path::Path;

use firstbad_optimizer::ir::Module;
use firstbad_optimizer::parse::parse;

use super::edits::{Choice, PASSES, around_function};
use super::shrink::edited;

/// Exceptions, switches, recursion, aliases, comdats, debug info and named types.
const VARIED: &str = include_str!("../../tests/inputs/varied.ll");

fn modules() -> Vec<Module> {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus");
    let paths = corpus
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths.filter(|path| path.is_file()).collect();
    paths.sort();
    let texts = paths.iter().map(|p| std::fs::read_to_string(p).unwrap());
    let texts = [VARIED.to_owned()].into_iter().chain(texts);
    texts.map(|text| parse(&text).unwrap()).collect()
}

#[test]
fn any_choice_of_edits_gives_valid_ir_in_the_same_dialect() {
    let mut rng = fastrand::Rng::with_seed(7);
    for (index, original) in modules().iter().enumerate() {
        for _ in 0..if index == 0 { 150 } else { 10 } {
            let mut module = original.clone();
            for _ in 0..5 {
                let pass = rng.choice(&PASSES).unwrap();
                let edits = (pass.edits)(&module);
                let mut chosen: Vec<usize> =
                    (0..edits.count).filter(|_| rng.u8(..4) == 0).collect();
                if matches!(pass.choice, Choice::One) {
                    chosen = Vec::from_iter(rng.choice(chosen));
                }
                // A function that is inlined may still be needed for its address.
                let Some(after) = edited(&module, &edits, &chosen) else {
                    assert_eq!(pass.name, "calls", "{chosen:?} broke\n{module}");
                    continue;
                };
                let text = after.to_string();
                module = parse(&text).unwrap_or_else(|e| panic!("{}: {e}\n{text}", pass.name));
                let is_opaque = text.contains("ptr ") && !module.dialect.typed_pointers;
                assert!(!(original.dialect.typed_pointers && is_opaque), "{text}");
            }
        }
    }
}

#[test]
fn keeping_one_function_drops_all_that_it_does_not_mention() {
    let module = parse(VARIED).unwrap();
    let alone = edited(&module, &around_function(&module, "twice"), &[0]).unwrap();
    let expected = "\
$twice = comdat any

define linkonce_odr i32 @twice(i32 noundef %n) #1 comdat {
  %r = shl nsw i32 %n, 1
  ret i32 %r
}

attributes #1 = { nounwind \"frame-pointer\"=\"all\" }
";
    let text = alone.to_string();
    assert!(text.contains(expected), "{text}");
    assert!(
        !text.contains("%pair") && !text.contains("DISubprogram"),
        "{text}"
    );
}
