//! Tells a reworded message or a renamed function from a different one.
//!
//! Adding, dropping and reordering words is how one message drifts. Swapping one word for another
//! is how two messages differ: "cannot widen" and "cannot split".

use std::collections::BTreeSet;

use super::normalize;

type Words = BTreeSet<String>;

/// Words that every failure has, and that a rewording comes and goes with.
const FILLER: &[&str] = &[
    "an",
    "the",
    "of",
    "to",
    "in",
    "on",
    "at",
    "for",
    "with",
    "is",
    "are",
    "be",
    "was",
    "this",
    "that",
    "must",
    "should",
    "do",
    "does",
    "can",
    "could",
    "while",
    "when",
    "during",
    "line",
    "error",
    "fatal",
    "internal",
    "compiler",
    "crash",
    "crashed",
    "assertion",
    "failure",
    "bug",
    "panic",
];
const NEGATIONS: &[&str] = &[
    "not", "no", "never", "cannot", "can't", "couldn't", "don't", "doesn't", "unable", "failed",
];

/// Whether two messages say the same in nearly the same words.
pub fn is_reworded(a: &str, b: &str) -> bool {
    let (a, b) = (words(a), words(b));
    let (fewer, more) = if a.len() <= b.len() {
        (&a, &b)
    } else {
        (&b, &a)
    };
    if fewer == more {
        return fewer.len() >= 2;
    }
    fewer.is_subset(more)
        && fewer.len() >= 3
        && more.len() <= 2 * fewer.len()
        && a.contains("not") == b.contains("not")
}

/// Whether two assertions in one function are one assertion, edited.
pub fn is_edited_assertion(a: &str, b: &str) -> bool {
    let (Some(said_a), Some(said_b)) = (explanation(a), explanation(b)) else {
        return condition(a) == condition(b) && is_telling(condition(a));
    };
    // "Invalid SIGN_EXTEND" and "Invalid ZERO_EXTEND" guard the same condition side by side.
    let (names_a, names_b) = (code_names(said_a), code_names(said_b));
    if !names_a.is_subset(&names_b) && !names_b.is_subset(&names_a) {
        return false;
    }
    let (condition_a, condition_b) = (condition(a), condition(b));
    if condition_a == condition_b && is_telling(condition_a) {
        return true;
    }
    let conditions = overlap(&identifiers(condition_a), &identifiers(condition_b));
    let same_explanation = said_a == said_b || is_reworded(said_a, said_b);
    same_explanation && (conditions >= 0.5 || words(said_a).len() >= 4)
}

/// Whether the message is unlikely to be printed in two places.
pub fn is_distinctive(message: &str) -> bool {
    let stock = pattern!(
        r"^(?:called '|index out of bounds|attempt to |explicit panic|not (?:yet )?implemented$|assertion '?left|internal error: entered unreachable code$)"
    );
    !stock.is_match(message) && (words(message).len() >= 3 || explanation(message).is_some())
}

/// Whether one name is the other with a word added, moved or inflected.
pub fn is_renamed(a: &[String], b: &[String]) -> bool {
    let covers = |all: &[String], some: &[String]| {
        let has = |word: &String| all.iter().any(|other| same_stem(word, other));
        !some.is_empty() && all.len() <= some.len() + 1 && some.iter().all(has)
    };
    a.concat() == b.concat() || covers(a, b) || covers(b, a)
}

/// The string in `condition && "explanation"`.
pub fn explanation(assertion: &str) -> Option<&str> {
    split_assertion(assertion).map(|(_, explanation)| explanation)
}

fn condition(assertion: &str) -> &str {
    let condition = split_assertion(assertion).map_or(assertion, |(condition, _)| condition);
    condition.trim_matches(['(', ')', ' '])
}

fn split_assertion(assertion: &str) -> Option<(&str, &str)> {
    let parts = pattern!(r#"^(.*?) ?&& ?"(.+)"\)*$"#).captures(assertion)?;
    Some((parts.get(1)?.as_str(), parts.get(2)?.as_str()))
}

fn is_telling(condition: &str) -> bool {
    !["0", "false"].contains(&condition)
}

fn words(text: &str) -> Words {
    let found = pattern!(r"<\w+>|[^ -&(-/:-@\[-^`{-~]+").find_iter(text);
    found
        .map(|word| word.as_str().trim_matches('\'').to_lowercase())
        .filter(|word| {
            !word.is_empty() && !word.starts_with('<') && !FILLER.contains(&word.as_str())
        })
        .map(|word| {
            if NEGATIONS.contains(&word.as_str()) {
                "not".to_owned()
            } else {
                word
            }
        })
        .collect()
}

fn identifiers(code: &str) -> Words {
    normalize::name_words(code).into_iter().collect()
}

/// The words of a sentence that are spelled like code.
fn code_names(text: &str) -> Words {
    let names = pattern!(r"\b\w+[A-Z_\d]\w*|\b\d").find_iter(text);
    names.map(|name| name.as_str().to_lowercase()).collect()
}

/// The share of all their words that both have.
fn overlap(a: &Words, b: &Words) -> f64 {
    a.intersection(b).count() as f64 / a.union(b).count().max(1) as f64
}

fn same_stem(a: &str, b: &str) -> bool {
    let stem = |word| pattern!(r"(?:e|s|es|er|ing|ion)$").replace(word, "");
    stem(a) == stem(b)
}
