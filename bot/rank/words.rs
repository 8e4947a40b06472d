//! Splits logs, paths and code into names and words.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

/// What failures and commits say whatever they are about.
const COMMONPLACE: &str = "abort actual all and any are assert assertion bin bool build but call \
    can cannot char check clang code command const core could cpp diff differ does dump error exit \
    expect fail failure false fatal fault file for found from function got has have home include \
    input int into lib line llvm main may must new not note only out output pass program result \
    return run running segmentation should signal src stack status std stderr stdin stdout still string \
    test than that the this tmp true unsigned use used usr value void warning was when which will \
    with wrong";

/// Runs of letters, digits and underscores.
pub fn names(text: &[u8]) -> impl Iterator<Item = &str> {
    text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
        .filter(|name| !name.is_empty())
        .filter_map(|name| str::from_utf8(name).ok())
}

/// The parts of a name: `lower`, `SVE` and `Loads` for `lowerSVELoads`.
pub fn words(name: &str) -> impl Iterator<Item = &str> {
    let parts = name.split('_').flat_map(humps);
    parts.filter(|part| part.len() > 2 && !part.starts_with(|c: char| c.is_ascii_digit()))
}

/// Equal for `Schedule`, `scheduled`, `schedulers` and `scheduling`.
pub fn root(word: &str) -> String {
    let mut root = word.to_ascii_lowercase();
    if root.len() > 3 && root.ends_with('s') && !root.ends_with("ss") {
        root.pop();
    }
    let mut shortened = ["ing", "ed", "er", "e"]
        .iter()
        .filter_map(|end| root.strip_suffix(end));
    let length = shortened
        .find(|rest| rest.len() > 3)
        .map_or(root.len(), str::len);
    root.truncate(length);
    root
}

fn humps(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let bytes = rest.as_bytes();
        let starts_hump = |&at: &usize| {
            bytes[at].is_ascii_uppercase()
                && (!bytes[at - 1].is_ascii_uppercase()
                    || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase))
        };
        let end = (1..bytes.len()).find(starts_hump).unwrap_or(bytes.len());
        let hump;
        (hump, rest) = rest.split_at(end);
        (!hump.is_empty()).then_some(hump)
    })
}

pub fn is_commonplace(word: &str) -> bool {
    static ROOTS: LazyLock<FxHashSet<String>> =
        LazyLock::new(|| COMMONPLACE.split(' ').map(root).collect());
    ROOTS.contains(&root(word))
}

/// Whether it is spelt as only code is: `foldCast`, `gen_op`, `i128`, `GVN`.
pub fn is_identifier(name: &str) -> bool {
    let is_marked = |byte: u8| !byte.is_ascii_lowercase();
    name.len() > 2
        && !name.starts_with(|c: char| c.is_ascii_digit())
        && name.bytes().skip(1).any(is_marked)
        && !is_commonplace(name)
}

/// Equal for `TypePromotion`, `type-promotion` and `Type Promotion`.
pub fn squashed(text: &str) -> String {
    let kept = text.chars().filter(char::is_ascii_alphanumeric);
    kept.map(|c| c.to_ascii_lowercase()).collect()
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The name by which people know a file: `cast` for `cast.cpp` and for `cast/mod.rs`.
pub fn stem(path: &str) -> &str {
    let path = path.strip_suffix("/mod.rs").unwrap_or(path);
    file_name(path).split('.').next().unwrap_or_default()
}
