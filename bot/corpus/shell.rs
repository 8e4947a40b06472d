//! The part of shell syntax that `RUN:` lines use, parsed into argument pipelines.
//!
//! Nothing here ever reaches a shell, so there are no variables, subshells or background jobs.

use std::fmt;
use std::iter::Peekable;
use std::str::CharIndices;

use serde::{Deserialize, Serialize};

use crate::text::quoted;

/// Pipelines joined by `&&`, `||` and `;`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line(pub Vec<Pipeline>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pipeline {
    pub when: When,
    pub stages: Vec<Stage>,
}

/// When a pipeline runs, given how the one before it ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum When {
    Always,
    AfterSuccess,
    AfterFailure,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    /// Never empty.
    pub words: Vec<Word>,
    pub redirects: Vec<Redirect>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Word {
    pub text: String,
    /// It has an unquoted `*` or `?`.
    pub is_glob: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Redirect {
    Read(String),
    Write {
        stream: Stream,
        path: String,
        append: bool,
    },
    /// `2>&1`: the stream goes wherever the other one goes now.
    Join(Stream),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Debug, PartialEq)]
pub struct SyntaxError {
    /// In bytes from the start of the line.
    pub offset: usize,
    pub message: String,
}

/// Longest first, so that each is tried before its prefixes.
const OPERATORS: [&str; 18] = [
    "2>&1", "1>&2", "2>>", "1>>", "&>>", ">&2", "&&", "||", "|&", "&>", ">&", "2>", "1>", ">>",
    "|", ";", "<", ">",
];

pub fn parse(text: &str) -> Result<Line, SyntaxError> {
    let mut lexer = Lexer {
        text,
        chars: text.char_indices().peekable(),
    };
    let (mut pipelines, mut stages, mut stage) = (Vec::new(), Vec::new(), Stage::default());
    let mut when = When::Always;
    loop {
        let (offset, token) = lexer.next()?;
        let operator = match token {
            Token::Word(word) => {
                stage.words.push(word);
                continue;
            }
            Token::Operator(operator) if operator.contains(['<', '>']) => {
                stage.redirects.extend(lexer.redirects(operator)?);
                continue;
            }
            Token::Operator(operator) => operator,
            Token::End => "",
        };
        if stage.words.is_empty() {
            if operator.is_empty() && when == When::Always && stages.is_empty() {
                return Ok(Line(pipelines));
            }
            return Err(error(offset, "a command is missing here"));
        }
        if operator == "|&" {
            stage.redirects.push(Redirect::Join(Stream::Err));
        }
        stages.push(std::mem::take(&mut stage));
        let next = match operator {
            "|" | "|&" => continue,
            "&&" => When::AfterSuccess,
            "||" => When::AfterFailure,
            _ => When::Always,
        };
        pipelines.push(Pipeline {
            when: std::mem::replace(&mut when, next),
            stages: std::mem::take(&mut stages),
        });
    }
}

enum Token {
    Word(Word),
    Operator(&'static str),
    End,
}

struct Lexer<'a> {
    text: &'a str,
    chars: Peekable<CharIndices<'a>>,
}

impl Lexer<'_> {
    fn next(&mut self) -> Result<(usize, Token), SyntaxError> {
        while self.chars.next_if(|(_, c)| c.is_whitespace()).is_some() {}
        let Some(&(offset, first)) = self.chars.peek().filter(|(_, c)| *c != '#') else {
            return Ok((self.text.len(), Token::End));
        };
        let rest = &self.text[offset..];
        if rest.starts_with("<<") || (first == '&' && !rest[1..].starts_with(['&', '>'])) {
            return Err(needs_a_shell(offset, first));
        }
        match OPERATORS
            .iter()
            .find(|&operator| rest.starts_with(operator))
        {
            Some(operator) => {
                self.chars.nth(operator.len() - 1);
                Ok((offset, Token::Operator(operator)))
            }
            None => Ok((offset, Token::Word(self.word()?))),
        }
    }

    fn word(&mut self) -> Result<Word, SyntaxError> {
        let mut word = Word::default();
        let continues = |&(_, c): &(usize, char)| !c.is_whitespace() && !"|&;<>".contains(c);
        while let Some((offset, c)) = self.chars.next_if(continues) {
            match c {
                '\'' | '"' => self.quotation(offset, c, &mut word.text)?,
                '\\' => word.text.extend(self.chars.next().map(|(_, c)| c)),
                '`' => return Err(needs_a_shell(offset, c)),
                '(' if word.text.is_empty() || word.text.ends_with('$') => {
                    return Err(needs_a_shell(offset, c));
                }
                _ => {
                    word.is_glob |= c == '*' || c == '?';
                    word.text.push(c);
                }
            }
        }
        Ok(word)
    }

    fn quotation(
        &mut self,
        start: usize,
        quote: char,
        text: &mut String,
    ) -> Result<(), SyntaxError> {
        while let Some((_, c)) = self.chars.next() {
            if c == quote {
                return Ok(());
            }
            let escapable = |&(_, next): &(usize, char)| "\"\\$`".contains(next);
            let escaped = (c == '\\' && quote == '"').then(|| self.chars.next_if(escapable));
            text.push(escaped.flatten().map_or(c, |(_, escaped)| escaped));
        }
        Err(error(start, "this quotation is never closed"))
    }

    fn redirects(&mut self, operator: &str) -> Result<Vec<Redirect>, SyntaxError> {
        match operator {
            "2>&1" => return Ok(vec![Redirect::Join(Stream::Err)]),
            "1>&2" | ">&2" => return Ok(vec![Redirect::Join(Stream::Out)]),
            _ => {}
        }
        let path = match self.next()? {
            (_, Token::Word(word)) => word.text,
            (offset, _) => return Err(error(offset, &format!("`{operator}` needs a file"))),
        };
        if operator == "<" {
            return Ok(vec![Redirect::Read(path)]);
        }
        let mut redirects = vec![Redirect::Write {
            stream: if operator.starts_with('2') {
                Stream::Err
            } else {
                Stream::Out
            },
            path,
            append: operator.ends_with(">>"),
        }];
        if operator.contains('&') {
            redirects.push(Redirect::Join(Stream::Err));
        }
        Ok(redirects)
    }
}

fn error(offset: usize, message: &str) -> SyntaxError {
    SyntaxError {
        offset,
        message: message.to_owned(),
    }
}

fn needs_a_shell(offset: usize, c: char) -> SyntaxError {
    let message = format!("`{c}` needs a shell; quote it, or wrap the command in `sh -c '...'`");
    error(offset, &message)
}

impl Line {
    /// A single command.
    pub fn of_arguments(arguments: &[String]) -> Self {
        let word = |text: &String| Word {
            text: text.clone(),
            is_glob: false,
        };
        let stage = Stage {
            words: arguments.iter().map(word).collect(),
            redirects: Vec::new(),
        };
        Self(vec![Pipeline {
            when: When::Always,
            stages: vec![stage],
        }])
    }

    pub fn stages(&self) -> impl Iterator<Item = &Stage> {
        self.0.iter().flat_map(|pipeline| &pipeline.stages)
    }

    /// The same line with each argument and file name passed through `change`.
    pub fn map_words(&self, change: impl Fn(&str) -> String) -> Self {
        let mut line = self.clone();
        for stage in line.0.iter_mut().flat_map(|pipeline| &mut pipeline.stages) {
            for word in &mut stage.words {
                word.text = change(&word.text);
            }
            for redirect in &mut stage.redirects {
                if let Redirect::Read(path) | Redirect::Write { path, .. } = redirect {
                    *path = change(path);
                }
            }
        }
        line
    }
}

/// As it would be typed into a shell.
impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, pipeline) in self.0.iter().enumerate() {
            f.write_str(match pipeline.when {
                _ if index == 0 => "",
                When::Always => "; ",
                When::AfterSuccess => " && ",
                When::AfterFailure => " || ",
            })?;
            let stages: Vec<String> = pipeline.stages.iter().map(Stage::to_string).collect();
            f.write_str(&stages.join(" | "))?;
        }
        Ok(())
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let words = self.words.iter().map(|word| match word.is_glob {
            true => word.text.clone(),
            false => quoted(&word.text),
        });
        let redirects = self.redirects.iter().map(|redirect| match redirect {
            Redirect::Read(path) => format!("< {}", quoted(path)),
            Redirect::Write {
                stream,
                path,
                append,
            } => {
                let number = if *stream == Stream::Err { "2" } else { "" };
                let arrow = if *append { ">>" } else { ">" };
                format!("{number}{arrow} {}", quoted(path))
            }
            Redirect::Join(Stream::Err) => "2>&1".to_owned(),
            Redirect::Join(Stream::Out) => ">&2".to_owned(),
        });
        f.write_str(&words.chain(redirects).collect::<Vec<_>>().join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_run_lines_use() {
        for (text, printed) in [
            ("opt<%s -S|FileCheck  %s", "opt -S < %s | FileCheck %s"),
            ("a&&b||c;d;", "a && b || c; d"),
            ("a 2>&1 >>log|&b &>out", "a 2>&1 >> log 2>&1 | b > out 2>&1"),
            ("opt -passes='default<O1>'", "opt '-passes=default<O1>'"),
            ("opt -passes=function(dce)", "opt '-passes=function(dce)'"),
            (r#"a "x \"y\" \n" b\ c ''"#, r#"a "x \"y\" \\n" 'b c' ''"#),
            ("a x2>f *.c '*' # note", "a x2 *.c '*' > f"),
        ] {
            assert_eq!(parse(text).unwrap().to_string(), printed);
        }
    }

    #[test]
    fn points_at_what_it_cannot_read() {
        for (text, offset) in [
            ("a |", 3),
            ("&& a", 0),
            ("a 'b", 2),
            ("a >", 3),
            ("a $(b)", 3),
            ("a `b`", 2),
            ("a & b", 2),
            ("a <<END", 2),
        ] {
            assert_eq!(parse(text).unwrap_err().offset, offset, "{text}");
        }
    }

    #[test]
    fn any_arguments_print_and_read_back() {
        let mut rng = fastrand::Rng::with_seed(2);
        let alphabet: Vec<char> = "ab12 '\"\\|&;<>()$`*?#é!\t".chars().collect();
        for _ in 0..2000 {
            let mut word = || {
                (0..rng.usize(..6))
                    .map(|_| rng.choice(&alphabet).unwrap())
                    .collect()
            };
            let arguments: [String; 3] = [word(), word(), word()];
            let line = Line::of_arguments(&arguments);
            assert_eq!(parse(&line.to_string()), Ok(line));
            let _never_panics = parse(&arguments.concat());
        }
    }
}
