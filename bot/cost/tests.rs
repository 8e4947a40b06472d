use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::Inputs;

/// `a.c` includes `all.h` and, through `my own.h`, `deep.h`; `b.c` includes `all.h`.
fn built(script: &str) -> (TempDir, Inputs) {
    let folder = tempfile::Builder::new().prefix("a bäd ").tempdir().unwrap();
    let tree = folder.path().canonicalize().unwrap();
    for (path, text) in [
        (
            "lib/a.c",
            "#include <all.h>\n#include \"my own.h\"\nint a;\n",
        ),
        ("lib/b.c", "#include <all.h>\nint b;\n"),
        ("lib/unused.c", "int unused;\n"),
        ("lib/my own.h", "# include \"../include/deep.h\"\n"),
        ("lib/program.d", "void main() { }\n"),
        ("include/all.h", ""),
        ("include/deep.h", ""),
        ("build/empty", ""),
    ] {
        fs::create_dir_all(tree.join(path).parent().unwrap()).unwrap();
        fs::write(tree.join(path), text).unwrap();
    }
    let mut shell = Command::new("sh");
    assert!(
        shell
            .args(["-ec", script])
            .current_dir(&tree)
            .status()
            .unwrap()
            .success()
    );
    let inputs = Inputs::read(&tree, &tree).unwrap();
    (folder, inputs)
}

#[track_caller]
fn assert_costs(inputs: &Inputs) {
    let effect = |path| inputs.effect(Path::new(path));
    let [a, b] = ["lib/a.c", "lib/b.c"].map(|path| effect(path).rebuilds);
    assert!(a.share() > 0.0 && (a.share() + b.share() - 1.0).abs() < 0.01);
    assert_eq!(effect("include/all.h").rebuilds, a | b);
    assert_eq!(effect("include/deep.h").rebuilds, a);
    assert_eq!(effect("lib/my own.h").rebuilds, a);
    assert_eq!(effect("lib/unused.c").rebuilds.share(), 0.0);
    let likeliest_first = ["lib/a.c", "lib/CMakeLists.txt", "lib/unused.c", "test/a.ll"];
    assert!(
        likeliest_first
            .map(|path| effect(path).chance)
            .is_sorted_by(|a, b| a > b)
    );
}

#[test]
fn reads_depfiles_wherever_the_compiler_ran_and_objects_without_any() {
    for script in [
        "for u in a b; do cc -Iinclude -MMD -MP -c lib/$u.c -o build/$u.o; done",
        "cd lib; for u in a b; do cc -I../include -MD -c $u.c; done",
        "top=$PWD; cd build; mkdir x; for u in a b; do cc -I\"$top/include\" -MD -c \"$top/lib/$u.c\" -o x/$u.c.o; done",
        "for u in a b; do cc -Iinclude -c lib/$u.c -o build/$u.c.o; done",
    ] {
        println!("{script}");
        assert_costs(&built(script).1);
    }
}

#[test]
fn reads_what_rustc_writes() {
    let script = "echo 'mod m;' >lib/lib.rs; : >lib/m.rs; : >lib/other.rs
        rustc --crate-type lib --emit dep-info,metadata --out-dir \"$PWD/build\" lib/lib.rs";
    let inputs = built(script).1;
    assert!(inputs.is_read(Path::new("lib/m.rs")) && !inputs.is_read(Path::new("lib/other.rs")));
}

#[test]
#[ignore = "needs ninja; run .ci/full"]
fn reads_ninjas_logs_and_follows_generated_headers() {
    let script = r#"cd build; : >../lib/table.td; echo '#include "../build/table.inc"' >>../lib/b.c
cat >build.ninja <<'END'
rule cc
  command = sleep $pause; cc -I../include -MD -MF $out.d -c $in -o $out
  depfile = $out.d
  deps = gcc
rule generate
  command = cp $in $out; echo "$out: $in" >$out.d
  depfile = $out.d
  deps = gcc
build table.inc: generate ../lib/table.td
build a.o: cc ../lib/a.c
  pause = 0
build b.o: cc ../lib/b.c || table.inc
  pause = 1
END
ninja"#;
    let inputs = built(script).1;
    let work = |path| inputs.effect(Path::new(path)).rebuilds;
    assert_eq!(work("include/deep.h"), work("lib/a.c"));
    assert_eq!(work("include/all.h"), work("lib/a.c") | work("lib/b.c"));
    assert_eq!(work("lib/table.td") | work("lib/b.c"), work("lib/table.td"));
    assert_ne!(work("lib/a.c").share(), 0.5);
}
