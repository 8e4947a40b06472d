//! Tells a reworded message or a renamed function from a different one.
//!
//! Adding, dropping and reordering words is how one message drifts. Swapping one word for another
//! is how two messages differ: "cannot widen" and "cannot split".

use std::collections::BTreeSet;

use super::normalize;

type Words = BTreeSet<String>;

const FILLER: &str = "an the of to in on at for with is are be was this that must should do does \
    can could while when during line address";
/// Words that say that something went wrong, and not what.
const ALARMS: &str = "error fatal internal compiler crash crashed assertion failure bug panic";
const NEGATIONS: &str = "no never cannot can't couldn't don't doesn't unable failed";

/// Whether two messages say the same in nearly the same words.
pub fn is_reworded(a: &str, b: &str) -> bool {
    let ((alarms_a, a), (alarms_b, b)) = (words(a), words(b));
    let (fewer, more) = (a.len().min(b.len()), a.len().max(b.len()));
    if a == b {
        return fewer > 1 || fewer == 1 && is_nested(&alarms_a, &alarms_b);
    }
    is_nested(&a, &b) && fewer >= 3 && more <= 2 * fewer && a.contains("not") == b.contains("not")
}

/// Whether two assertions in one function are one assertion, edited: half of it must stand.
pub fn is_edited_assertion(a: &str, b: &str) -> bool {
    let ((condition_a, said_a), (condition_b, said_b)) = (split(a), split(b));
    let parts = |code| Words::from_iter(normalize::name_words(code));
    let (parts_a, parts_b) = (parts(condition_a), parts(condition_b));
    let shared = parts_a.intersection(&parts_b).count();
    let same_condition = spelling(condition_a) == spelling(condition_b);
    // `false` and `Node` guard all sorts of things.
    let same_telling_condition = same_condition && shared >= 2;
    let Some((said_a, said_b)) = said_a.zip(said_b) else {
        return same_telling_condition || is_prose(a) && is_prose(b) && is_reworded(a, b);
    };
    // "Invalid SIGN_EXTEND" and "Invalid ZERO_EXTEND" guard one condition side by side.
    if !is_nested(&code_names(said_a), &code_names(said_b)) {
        return false;
    }
    // One explanation may also serve two conditions, but seldom a long one.
    let like_conditions = same_condition || 2 * shared >= parts_a.len().max(parts_b.len());
    if said_a == said_b {
        return like_conditions || words(said_a).1.len() >= 4;
    }
    let is_anchored = same_condition || like_conditions && shared >= 4;
    same_telling_condition || is_anchored && is_reworded(said_a, said_b)
}

/// Whether what was asserted reads as a sentence rather than as an expression.
pub fn is_prose(text: &str) -> bool {
    !pattern!(r"[=&|]| [<>] |->|^!|\w\(").is_match(text) && text.contains(' ')
}

/// Whether the message is unlikely to be printed in two places.
pub fn is_distinctive(message: &str) -> bool {
    let from_rust_library = pattern!(concat!(
        r"^(?:called '|index out of bounds|attempt to |explicit panic|not (?:yet )?implemented$",
        r"|assertion 'left .. right' failed$|internal error: entered unreachable code$)",
    ));
    !from_rust_library.is_match(message)
        && (words(message).1.len() >= 3 || explanation(message).is_some())
}

/// How many words one name adds to the other, allowing for order and inflection. None if each has
/// a word of its own.
pub fn words_added(a: &[String], b: &[String]) -> Option<usize> {
    if a.concat() == b.concat() {
        return Some(0);
    }
    let stems = |name: &[String]| Words::from_iter(name.iter().map(|word| stem(word).to_owned()));
    let (a, b) = (stems(a), stems(b));
    (is_nested(&a, &b) && !a.is_disjoint(&b)).then(|| a.len().abs_diff(b.len()))
}

/// The string in `condition && "explanation"`.
pub fn explanation(assertion: &str) -> Option<&str> {
    split(assertion).1
}

fn split(assertion: &str) -> (&str, Option<&str>) {
    let quoted = assertion.trim_end_matches(')').strip_suffix('"');
    let parts = quoted.and_then(|text| text.rsplit_once("&& \"").or(text.rsplit_once("&&\"")));
    parts.map_or((assertion, None), |(condition, said)| {
        (condition.trim_end(), Some(said))
    })
}

/// A condition without the spaces and brackets that reformatting changes.
fn spelling(condition: &str) -> String {
    condition.replace([' ', '(', ')'], "")
}

/// A message's alarm words, and the words that say what happened.
fn words(text: &str) -> (Words, Words) {
    let is_in = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    let text = pattern!("<(?:n|path|value|type)>")
        .replace_all(text, " ")
        .to_lowercase();
    text.split(|c: char| !c.is_alphanumeric() && !"_'".contains(c))
        .map(|word| word.trim_matches('\''))
        .filter(|word| !word.is_empty() && !is_in(FILLER, word))
        .map(|word| if is_in(NEGATIONS, word) { "not" } else { word }.to_owned())
        .partition(|word| is_in(ALARMS, word))
}

/// The words of a sentence that are spelled like code.
fn code_names(text: &str) -> Words {
    let names = pattern!(r"\b\w+[A-Z_\d]\w*|\b\d").find_iter(text);
    names.map(|name| name.as_str().to_lowercase()).collect()
}

fn is_nested(a: &Words, b: &Words) -> bool {
    a.is_subset(b) || b.is_subset(a)
}

fn stem(word: &str) -> &str {
    let mut endings = ["ing", "ion", "er", "es", "e", "s"].into_iter();
    let stem = endings.find_map(|ending| word.strip_suffix(ending));
    stem.filter(|stem| stem.len() >= 3).unwrap_or(word)
}
