//! `/bisect [VERB] [NAME | JOB | LINK] [GOOD..BAD] [-- COMMAND]`

use anyhow::Result;

use crate::error::advise;
use crate::text::clipped;

pub const HELP: &str = "\
/bisect NAME [GOOD..BAD]   find the commit that broke a reproducer of the corpus
/bisect LINK               the same for the crash in an issue
/bisect [-- COMMAND]       the same for a code block or a file that you send with it,
                           or on GitHub for the report above; COMMAND has {} for the file
/bisect fix ...            find the commit that fixed it
/bisect add [JOB]          keep a job's input, or a new one, in the corpus
/bisect status [JOB]
/bisect cancel [JOB]
/bisect redo [JOB]         search again, with fresh builds";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Verb {
    #[default]
    Break,
    Fix,
    Add,
    Status,
    Cancel,
    Redo,
    Help,
}

const VERBS: [(&str, Verb); 6] = [
    ("fix", Verb::Fix),
    ("add", Verb::Add),
    ("status", Verb::Status),
    ("cancel", Verb::Cancel),
    ("redo", Verb::Redo),
    ("help", Verb::Help),
];

#[derive(Debug, Default, PartialEq)]
pub struct Ask {
    pub verb: Verb,
    /// A reproducer, a job or a link.
    pub subject: Option<String>,
    /// The ends of the range, as they were written.
    pub ends: [Option<String>; 2],
    pub command: Option<String>,
}

const LONGEST_LINE: usize = 16_000;

pub fn parse(line: &str) -> Result<Ask> {
    if line.len() > LONGEST_LINE {
        let cause = format!("the command is longer than {LONGEST_LINE} characters");
        return Err(advise(cause, "put the input in a code block"));
    }
    let line = format!(" {line} ");
    let (line, command) = line.split_once(" -- ").unwrap_or((&line, ""));
    let line = line.replace("...", "..").replace(" .. ", "..");
    let words = line.split_whitespace();
    let words: Vec<&str> = words.map(|word| word.trim_matches(['"', '\''])).collect();
    let (verb, rest) = match words.split_first() {
        Some((&("--help" | "-h" | "?"), _)) => (Verb::Help, &[][..]),
        Some((first, rest)) => verb_of(first).map_or((Verb::Break, &words[..]), |v| (v, rest)),
        None => (Verb::Break, &[][..]),
    };
    let takes_range = matches!(verb, Verb::Break | Verb::Fix);
    let mut ask = Ask {
        verb,
        command: Some(command.trim().to_owned()).filter(|command| !command.is_empty()),
        ..Ask::default()
    };
    for &word in rest.iter().filter(|_| verb != Verb::Help) {
        match ends_of(word) {
            Some(ends) if takes_range && ask.ends == [None, None] => ask.ends = ends,
            None if ask.subject.is_none() && !word.starts_with('-') => {
                ask.subject = Some(word.to_owned());
            }
            _ => {
                let cause = format!("`{}` is not understood here", clipped(word, 60));
                return Err(advise(cause, format!("try `{}`", nearest_form(&words))));
            }
        }
    }
    if ask.command.is_some() && matches!(verb, Verb::Status | Verb::Cancel | Verb::Redo) {
        let cause = format!("`{}` takes no command", words[0]);
        return Err(advise(cause, format!("try `{}`", nearest_form(&words))));
    }
    Ok(ask)
}

fn verb_of(word: &str) -> Option<Verb> {
    let named = VERBS
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(word));
    named.map(|&(_, verb)| verb)
}

/// Names, ids and steps back. The rest of git's syntax can search history, or read its logs.
fn ends_of(word: &str) -> Option<[Option<String>; 2]> {
    let (old, new) = word.split_once("..")?;
    let is_revision = |end: &str| {
        !end.starts_with(['-', '/'])
            && (end.chars()).all(|c| c.is_alphanumeric() || "._-/~^+".contains(c))
    };
    let given = |end: &str| Some(end.to_owned()).filter(|end| !end.is_empty());
    (is_revision(old) && is_revision(new)).then(|| [given(old), given(new)])
}

/// What the words were probably meant to be, given that they are wrong.
fn nearest_form(words: &[&str]) -> String {
    let verb = words.first().and_then(|first| nearest(first, verbs()));
    let rest = &words[usize::from(verb.is_some())..];
    // `--good A --bad B`, as on the command line.
    let parts = rest.iter().flat_map(|word| word.split('='));
    let is_flag = |word: &&str| word.starts_with('-') || ["good", "bad"].contains(word);
    let rest: Vec<&str> = parts.filter(|word| !is_flag(word)).collect();
    let flag_at = |flag: &str| words.iter().position(|word| word.contains(flag));
    let is_reversed = (flag_at("-bad").zip(flag_at("-good"))).is_some_and(|(bad, good)| bad < good);
    let arguments = match (verb, rest.as_slice()) {
        (Some("help"), _) => String::new(),
        (Some("add" | "status" | "cancel" | "redo"), [job]) if !job.contains("..") => {
            (*job).to_owned()
        }
        (Some("add" | "status" | "cancel" | "redo"), _) => "[JOB]".to_owned(),
        (_, [name, bad, good]) if is_reversed => format!("{name} {good}..{bad}"),
        (_, [name, good, bad]) if !words.iter().any(|w| w.contains("..")) => {
            format!("{name} {good}..{bad}")
        }
        (Some(_), [name]) => (*name).to_owned(),
        (Some(_), [name, range]) if ends_of(range).is_some() => format!("{name} {range}"),
        _ => "NAME [GOOD..BAD]".to_owned(),
    };
    let form = ["/bisect"].into_iter().chain(verb).chain([&*arguments]);
    clipped(form.collect::<Vec<_>>().join(" ").trim(), 200)
}

pub fn verbs<'a>() -> impl Iterator<Item = &'a str> {
    VERBS.iter().map(|&(name, _)| name)
}

/// The candidate that `word` could be a slip for. A path is also compared by its file's name.
pub fn nearest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = clipped(&word.to_lowercase(), 200);
    let distance = |candidate: &str| {
        let spellings =
            spellings(candidate).map(|s| strsim::osa_distance(&word, &s.to_lowercase()));
        spellings.into_iter().min().unwrap_or(usize::MAX)
    };
    let best = candidates.map(|one| (distance(one), one)).min();
    let is_near = |&(distance, _): &(usize, &str)| distance <= (word.len() / 3).max(1);
    best.filter(is_near).map(|(_, candidate)| candidate)
}

/// The ways to name a reproducer, from the most exact: its path, that without the corpus's own
/// folder, its file, and that without its extension.
pub fn spellings(name: &str) -> [&str; 4] {
    let inside = name.split_once('/').map_or(name, |(_, rest)| rest);
    let file = name.rsplit('/').next().unwrap_or(name);
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    [name, inside, file, stem]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chat::typed::Typed;
    use crate::error::Advice;

    #[test]
    fn reads_each_part() {
        let ask = parse("FIX 'a.ll' v1 ... main~2 -- opt -S {} -- x").unwrap();
        let expected = Ask {
            verb: Verb::Fix,
            subject: Some("a.ll".into()),
            ends: [Some("v1".into()), Some("main~2".into())],
            command: Some("opt -S {} -- x".into()),
        };
        assert_eq!(ask, expected);
        assert_eq!(parse("").unwrap(), Ask::default());
        assert_eq!(parse("v1..").unwrap().ends, [Some("v1".into()), None]);
    }

    #[test]
    fn a_mistake_gets_the_nearest_valid_form() {
        for (line, form) in [
            ("a.ll v1 v2", "/bisect a.ll v1..v2"),
            ("a.ll --bad=v2 --good v1", "/bisect a.ll v1..v2"),
            ("cancle 3", "/bisect cancel 3"),
            ("redo 3 -- opt {}", "/bisect redo 3"),
            ("fxi a.ll v1..v2", "/bisect fix a.ll v1..v2"),
            ("status v1..v2", "/bisect status [JOB]"),
            ("a.ll :/x..@{1}", "/bisect NAME [GOOD..BAD]"),
        ] {
            let advice: Advice = parse(line).unwrap_err().downcast().unwrap();
            assert_eq!(advice.next_step, format!("try `{form}`"));
        }
    }

    #[test]
    fn nothing_that_is_typed_panics() {
        let mut rng = fastrand::Rng::with_seed(3);
        #[rustfmt::skip]
        let pieces = [
            "/bisect", " ", " ", "\n", "..", "--", "—", "fix", "é", "```", "<", ">", "=", "a", "'",
        ];
        for _ in 0..3000 {
            let text: String = (0..rng.usize(..9))
                .map(|_| rng.choice(pieces).unwrap())
                .collect();
            for typed in Typed::in_comment(&text)
                .into_iter()
                .chain([Typed::in_slack(&text)])
            {
                if let Ok(ask) = parse(&typed.line) {
                    assert!(ask.ends.iter().flatten().all(|end| !end.starts_with('-')));
                }
            }
        }
    }
}
