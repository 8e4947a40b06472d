//! Splits logs, paths and code into names and words.

/// What failures and commits say whatever they are about, as [`words`] spells it.
const COMMONPLACE: &str = "abort aborted actual all and any are assert assertion bin bool build \
    but call can cannot char check clang code command const core could cpp diff differ doe dump \
    dumped error exit exited expect expected fail failed failure false fatal fault file for found \
    from function got has have home include input int into lib line llvm main may must new not \
    note only out output pass passed program result return run running segmentation should \
    signal src stack statu std stderr stdin stdout string test than that the thi tmp true \
    unsigned use used usr value void warning was when which will with wrong";

/// Runs of letters, digits and underscores.
pub fn names(text: &[u8]) -> impl Iterator<Item = &str> {
    text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
        .filter(|name| !name.is_empty())
        .filter_map(|name| str::from_utf8(name).ok())
}

/// The parts of each name, in lower case and singular: `lower`, `sve`, `load` for `lowerSVELoads`.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    let parts = names(text.as_bytes()).flat_map(|name| name.split('_').flat_map(humps));
    parts
        .filter(|part| part.len() > 2 && !part.starts_with(|c: char| c.is_ascii_digit()))
        .map(|part| {
            let mut word = part.to_ascii_lowercase();
            if word.len() > 3 && word.ends_with('s') && !word.ends_with("ss") {
                word.pop();
            }
            word
        })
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
    COMMONPLACE.split(' ').any(|known| known == word)
}

/// Whether it is spelt as only code is: `foldCast`, `gen_op`, `i128`, `GVN`.
pub fn is_identifier(name: &str) -> bool {
    let is_marked = |byte: u8| !byte.is_ascii_lowercase();
    name.len() > 2
        && !name.starts_with(|c: char| c.is_ascii_digit())
        && name.bytes().skip(1).any(is_marked)
        && !is_commonplace(&name.to_ascii_lowercase())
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

pub fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit('/').skip(1)
}
