//! How logs, paths and source files are read. `tests/integration/suspects.rs` tests the ranking.

use super::outline::{Language, Outline};
use super::vocabulary::{Vocabulary, is_same_file};
use super::{Clues, targets, words};
use crate::repo::Version;

/// Each line that ends in `@NAME` is changed and must be found in that function; `@-` in none.
#[track_caller]
fn check_outline(language: Language, marked: &str, functions: &[&str]) {
    let mut version = Version::default();
    let mut changes = Vec::new();
    for line in marked.lines() {
        let (code, name) = line.split_once(" @").unwrap_or((line, ""));
        let start = version.text.len();
        version.text.extend(format!("{code}\r\n").bytes());
        changes.extend((!name.is_empty()).then_some((start..version.text.len(), name)));
    }
    for (line, expected) in changes {
        version.changed = vec![line];
        let outline = Outline::of(&version, language);
        let mut found = outline.changed.keys().map(|function| match function {
            Some(function) => [function.owner, Some(function.name)]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("::"),
            None => "-".to_owned(),
        });
        assert_eq!(
            found.next().as_deref().unwrap_or("nothing"),
            expected,
            "{:?}",
            version.changed
        );
        let all: Vec<&str> = outline
            .functions
            .iter()
            .map(|function| function.name)
            .collect();
        assert_eq!(all, functions);
    }
}

#[test]
fn finds_the_function_around_a_line_of_c() {
    let marked = "\
#define TWICE(x) \\
    call(x) @-
static int sizes[] = {
    width(1), @-
};
int declared(int a); @declared
/* gen (a)
   at the margin */ @nothing
static void
gen (int a,
     int b) @gen
{
#ifdef WIDE
    if (a) {
#else @gen
    if (b) {
#endif
again:
        emit(a); @gen
    }
    // Only a comment. @nothing
}
int depth; @-
namespace llvm {
class Folder {
public:
  int size() const { return count(); } @size
  int Cached; @-
};
Value *Folder::fold(Value *V) {
  auto visit = [&](Value *U) {
    return simplify(U); @Folder::fold
  };
}
}";
    check_outline(Language::C, marked, &["gen", "size", "fold"]);
}

#[test]
fn finds_the_function_around_a_line_of_rust() {
    let marked = "\
//! The fn in a comment. @nothing
const WIDTH: usize = width(); @-
impl Folder {
    #[inline]
    pub(crate) async fn fold<T>(
        &self,
    ) -> T
    where
        T: Copy, @fold
    {
        fn inner() {}
        inner() @fold
    }
    const DEPTH: u8 = 1; @-
}";
    check_outline(Language::Rust, marked, &["fold"]);
}

#[test]
fn any_bytes_have_an_outline_and_a_vocabulary() {
    let pieces = [
        "fn ", "a", "B::", "(", ")", "{", "}", "\n", " ", "/*", "*/", "#", "\\", ":", "é", "/x",
        ".c", "9", ";",
    ];
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..300 {
        let text: String = (0..random.usize(..80))
            .filter_map(|_| random.choice(pieces))
            .collect();
        let mut text = text.into_bytes();
        text.truncate(random.usize(..=text.len()));
        Vocabulary::of(&Clues::from_log(&text));
        let changed = std::iter::once(0..text.len()).collect();
        let version = Version { text, changed };
        for language in [Language::C, Language::Rust] {
            assert!(
                Outline::of(&version, language)
                    .changed
                    .values()
                    .sum::<usize>()
                    <= 1
            );
        }
    }
}

#[test]
fn words_meet_in_their_roots() {
    let roots: Vec<String> = words::words("lowerSVELoads_x86_64")
        .map(words::root)
        .collect();
    assert_eq!(roots, ["lower", "sve", "load", "x86"]);
    for word in ["Schedule", "scheduled", "schedulers", "scheduling"] {
        assert_eq!(words::root(word), "schedul");
    }
}

#[test]
fn targets_go_by_many_names() {
    let text =
        "thumbv7m-none arm64-gen.c lib/ARMISelLowering.cpp x86_64 mipsel both arms thumbnail";
    let found: Vec<&str> = targets::named_in(text).collect();
    assert_eq!(found, ["ARM", "AArch64", "ARM", "x86", "MIPS"]);
}

#[test]
fn a_logged_path_may_start_anywhere() {
    for logged in ["Value.cpp", "../Value.cpp", "/b/llvm/lib/IR/Value.cpp"] {
        assert!(is_same_file(logged, "lib/IR/Value.cpp"));
    }
    assert!(!is_same_file("lib/Interp/Value.cpp", "lib/IR/Value.cpp"));
}

#[test]
fn the_folders_where_someone_works_are_no_clue() {
    let mut clues = Clues::from_log(b"/home/vector/llvm/lib/Scalar/Sink.cpp:3: error: no\n");
    clues.reproducer = vec!["sh /srv/vector/hoist.sh".to_owned()];
    let vocabulary = Vocabulary::of(&clues);
    let mut found = Vec::from_iter(vocabulary.words_in([b"vector scalar hoist".as_slice()]));
    found.sort_unstable();
    assert_eq!(found, ["Scalar", "hoist"]);
}
