//! What somebody typed, with what their client did to it undone.

use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::intake::Piece;

const COMMAND: &str = "/bisect";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Typed {
    /// What follows `/bisect`.
    pub line: String,
    /// Code blocks, and then code spans, which may hold a command.
    pub pieces: Vec<Piece>,
    /// Addresses, of which some may be attachments.
    pub links: Vec<String>,
}

impl Typed {
    /// A comment on GitHub. `None` unless a line of its own text starts with the command: one in a
    /// quotation, a list or code is only spoken of.
    pub fn in_comment(body: &str) -> Option<Self> {
        let body = body.replace("\r\n", "\n");
        let (mut depth, mut is_paragraph, mut starts_line) = (0, false, false);
        let start = Parser::new(&body)
            .into_offset_iter()
            .find_map(|(event, range)| {
                let was_at_start = std::mem::take(&mut starts_line);
                match event {
                    Event::Start(tag) => {
                        depth += 1;
                        if depth == 1 {
                            (is_paragraph, starts_line) = (tag == Tag::Paragraph, true);
                        }
                    }
                    Event::End(_) => depth -= 1,
                    Event::SoftBreak | Event::HardBreak => starts_line = true,
                    Event::Text(_) if depth == 1 && is_paragraph && was_at_start => {
                        return after_command(&body[range.start..]);
                    }
                    _ => {}
                }
                None
            })?;
        let line = start.lines().next().unwrap_or_default();
        // A fence that opens on the command's own line is none to Markdown.
        if line.contains("```") {
            return Some(Self::in_chat(start));
        }
        Some(Self {
            line: unmangled(line),
            ..Self::in_markdown(&body)
        })
    }

    /// The code and the links of an issue or a comment, but for those that it quotes.
    pub fn in_markdown(body: &str) -> Self {
        let (mut typed, mut spans) = (Self::default(), Vec::new());
        let (mut quotes, mut block) = (0, None::<Piece>);
        for event in Parser::new(&body.replace("\r\n", "\n")) {
            match event {
                Event::Start(Tag::BlockQuote(_)) => quotes += 1,
                Event::End(TagEnd::BlockQuote(_)) => quotes -= 1,
                _ if quotes > 0 => {}
                Event::Start(Tag::CodeBlock(kind)) => {
                    let language = match &kind {
                        CodeBlockKind::Fenced(info) => info.split_whitespace().next(),
                        CodeBlockKind::Indented => None,
                    };
                    block = Some(Piece::block(language.unwrap_or_default(), ""));
                }
                Event::Text(text) => block.iter_mut().for_each(|block| block.text += &text),
                Event::End(TagEnd::CodeBlock) => typed.pieces.extend(block.take()),
                Event::Code(code) => spans.push(Piece::span(&unmangled(&code))),
                Event::Start(Tag::Link { dest_url, .. }) => typed.links.push(dest_url.to_string()),
                _ => {}
            }
        }
        typed.pieces.extend(spans);
        typed
    }

    /// The text of a slash command. In a chat, a fence may open and close anywhere in a line.
    pub fn in_chat(text: &str) -> Self {
        let text = text.replace("\r\n", "\n");
        let text = after_command(text.trim_start()).unwrap_or(&text);
        let parts = text.split("```").enumerate();
        let (prose, blocks): (Vec<_>, Vec<_>) = parts.partition(|(index, _)| index % 2 == 0);
        let block = |(_, code): (usize, &str)| match code.split_once('\n') {
            Some((first, rest)) if first.chars().all(|c| c.is_alphanumeric() || c == '+') => {
                Piece::block(first, &unmangled_code(rest))
            }
            _ => Piece::block("", &unmangled_code(code)),
        };
        let prose: Vec<&str> = prose.into_iter().map(|(_, prose)| prose).collect();
        Self {
            line: unmangled(&prose.join(" ")),
            pieces: blocks.into_iter().map(block).collect(),
            links: Vec::new(),
        }
    }

    /// Slack wraps whatever looks like an address, even `crash.cc`, and escapes `&`, `<` and `>`.
    pub fn in_slack(text: &str) -> Self {
        static WRAPPED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"<((?:https?://|mailto:)([^<>| ]*))(?:\|([^<>]*))?>").expect("it is valid")
        });
        let unwrap = |found: &Captures| match found.get(3) {
            Some(label) if label.as_str() == &found[2] => found[2].to_owned(),
            _ => found[1].to_owned(),
        };
        let text = WRAPPED.replace_all(text, unwrap);
        Self::in_chat(&(text.replace("&lt;", "<").replace("&gt;", ">")).replace("&amp;", "&"))
    }
}

fn after_command(text: &str) -> Option<&str> {
    let (start, rest) = text.split_at_checked(COMMAND.len())?;
    let ends_there = rest.chars().next().is_none_or(char::is_whitespace);
    (start.eq_ignore_ascii_case(COMMAND) && ends_there).then_some(rest)
}

/// A command as its author meant it, on one line.
fn unmangled(line: &str) -> String {
    static LINK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\[[^\]]*\]\(<?(https?://[^ )>]*)>?\)|<(https?://[^ >]*)>")
            .expect("it is valid")
    });
    let mut plain = String::new();
    for c in LINK
        .replace_all(line, "$1$2")
        .replace(" – ", " -- ")
        .chars()
    {
        match c {
            '—' => plain += "--",
            '–' | '−' | '‑' => plain.push('-'),
            '…' => plain += "...",
            '`' | '\u{200b}' | '\u{2060}' | '\u{feff}' => {}
            _ if c.is_whitespace() => plain.push(' '),
            _ if c.is_control() => {}
            _ => plain.push(straight(c)),
        }
    }
    plain.trim().to_owned()
}

/// Curly quotes are left in code that has straight ones too, since no client has touched that.
fn unmangled_code(code: &str) -> String {
    let is_touched = !code.contains(['"', '\'']);
    let mend = |line: &str| match line.contains("RUN:") {
        true => unmangled(line) + "\n",
        false if is_touched => line.chars().map(straight).collect::<String>() + "\n",
        false => line.to_owned() + "\n",
    };
    code.replace('\u{a0}', " ").lines().map(mend).collect()
}

fn straight(c: char) -> char {
    match c {
        '“' | '”' | '„' => '"',
        '‘' | '’' => '\'',
        _ => c,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_of_the_comments_own_text_is_a_command() {
        for (body, line) in [
            ("/bisect", Some("")),
            (
                "Hm.\r\n  /Bisect `a_b_.ll`\u{a0}v1…v2 \r\nThanks",
                Some("a_b_.ll v1...v2"),
            ),
            ("> /bisect a\n\n/bisect b", Some("b")),
            ("> /bisect a", None),
            ("> He said\n/bisect a", None),
            ("```\n/bisect a\n```", None),
            ("    /bisect a", None),
            ("`/bisect a`", None),
            ("`a\n/bisect a`", None),
            ("<!--\n/bisect a\n-->", None),
            ("- /bisect a", None),
            ("Try /bisect a", None),
            ("/bisection", None),
        ] {
            let typed = Typed::in_comment(body);
            assert_eq!(typed.as_ref().map(|t| t.line.as_str()), line, "{body}");
        }
    }

    #[test]
    fn each_door_gives_the_same_for_the_same() {
        let code = "; RUN: opt --passes='a<O1>' %s\ncall void @\"f\"(<4 x i8> %a)\n";
        let expected = Typed {
            line: "a.cc https://x.test/1 -- opt --x".to_owned(),
            pieces: vec![Piece::block("", code)],
            links: Vec::new(),
        };
        let slack = "<http://a.cc|a.cc> <https://x.test/1|it> — opt —x ```; RUN: opt \
                     —passes=‘a&lt;O1&gt;’ %s\r\ncall\u{a0}void @“f”(&lt;4 x i8&gt; %a)```";
        assert_eq!(Typed::in_slack(slack), expected);
        let discord = format!("/bisect a.cc <https://x.test/1> – opt --x\n```\n{code}```");
        assert_eq!(Typed::in_chat(&discord), expected);
        let github = Typed::in_comment(&discord.replace('\n', "\r\n")).unwrap();
        assert_eq!(
            (github.line, github.pieces),
            (expected.line, expected.pieces)
        );
    }
}
