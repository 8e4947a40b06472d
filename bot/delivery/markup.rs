//! Writes blocks in each destination's markup, within its size limit.
//!
//! Any text may come from a log or a commit, so none can mention a person, link or close an issue,
//! or leave its code block. Real links are given apart from the text.

use std::sync::LazyLock;

use regex::Regex;

use crate::remote::Door;
use crate::report::{self, Block, JOINER};
use crate::text::clipped;

/// A label, and an address of our own making or from a service's API.
pub type Link = (&'static str, String);

/// Each leaves room for the outbox's marker.
fn most_characters(door: Door) -> usize {
    match door {
        Door::GitHub => 60_000,
        Door::Slack => 3_800,
        Door::Discord => 1_940,
    }
}

/// What is too long first has its longest texts shortened, and then loses its last blocks.
pub fn render(door: Door, blocks: &[Block], links: &[Link]) -> String {
    let links: Vec<String> = links.iter().map(|link| anchor(door, link)).collect();
    let links = links.join(" · ");
    let write = |blocks: &[Block], longest: usize| {
        let clip = |block: &Block| block.map(|text| clipped(text, longest));
        let parts = blocks.iter().map(|block| written(door, &clip(block)));
        let parts: Vec<String> = (parts.chain([links.clone()]))
            .filter(|part| !part.is_empty())
            .collect();
        parts.join(if door == Door::GitHub { "\n\n" } else { "\n" })
    };
    let whole = [30_000, 8000, 2000, 800, 400].map(|longest| (blocks.len(), longest));
    let fewer = (0..=blocks.len()).rev().map(|count| (count, 200));
    let mut versions = (whole.into_iter().chain(fewer)).map(|(n, most)| write(&blocks[..n], most));
    versions
        .find(|text| text.encode_utf16().count() <= most_characters(door))
        .unwrap_or_default()
}

/// For the title of an issue or a pull request, which is not Markdown but can still mention.
pub fn title(text: &str) -> String {
    clipped(&defused(text).replace('\n', " "), 240)
}

fn written(door: Door, block: &Block) -> String {
    let line = |text: &str| escaped(door, text);
    let bold = |text: &str| match door {
        Door::Slack => format!("*{}*", line(text)),
        _ => format!("**{}**", line(text)),
    };
    let lines: Vec<String> = match (door, block) {
        (_, Block::Paragraph(text)) => vec![with_code_spans(door, text)],
        (Door::GitHub, Block::Code(_)) => vec![report::markdown(std::slice::from_ref(block))],
        (Door::GitHub, _) => vec![report::markdown(&[block.map(unlinked)])],
        (_, Block::Title(text) | Block::Heading(text)) => vec![bold(text)],
        (_, Block::List(items)) => items.iter().map(|i| format!("• {}", line(i))).collect(),
        (_, Block::Fields(fields)) => (fields.iter())
            .map(|(label, value)| format!("{label}: {}", line(value)))
            .collect(),
        (_, Block::Table(rows)) => rows.iter().map(|row| line(&row.join(", "))).collect(),
        // Neither chat has a longer fence.
        (_, Block::Code(code)) => {
            let code = verbatim(door, code.trim_end()).replace('`', &format!("`{JOINER}"));
            vec![format!("```\n{code}\n```")]
        }
    };
    lines.join("\n").trim_end().to_owned()
}

/// Our own sentences put names and commands between backticks.
fn with_code_spans(door: Door, text: &str) -> String {
    let text = text.replace(['\n', '\r'], " ");
    let parts: Vec<&str> = text.split('`').collect();
    if parts.len().is_multiple_of(2) || text.contains("``") {
        return escaped(door, &text);
    }
    let write = |(index, part): (usize, &&str)| match index % 2 {
        0 => escaped(door, part),
        _ => format!("`{}`", verbatim(door, part)),
    };
    parts.iter().enumerate().map(write).collect()
}

/// Slack reads `<!channel>` even inside code.
fn verbatim(door: Door, text: &str) -> String {
    match door {
        Door::Slack => (text.replace('&', "&amp;").replace('<', "&lt;")).replace('>', "&gt;"),
        Door::GitHub | Door::Discord => text.to_owned(),
    }
}

fn escaped(door: Door, text: &str) -> String {
    match door {
        // Slack has no escape for a backtick.
        Door::Slack => verbatim(door, &defused(text))
            .replace('`', "'")
            .replace('\n', " "),
        Door::GitHub | Door::Discord => report::escaped(&unlinked(text)),
    }
}

fn defused(text: &str) -> String {
    let text = unlinked(text).replace('@', &format!("@{JOINER}"));
    text.replace('#', &format!("#{JOINER}"))
}

/// GitHub also takes `GH-12` and an issue's address for references.
fn unlinked(text: &str) -> String {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\b(gh|https?|www)(-[0-9]|://|\.)").expect("it is valid")
    });
    let replacement = format!("${{1}}{JOINER}${{2}}");
    REFERENCE.replace_all(text, replacement).into_owned()
}

fn anchor(door: Door, (label, url): &Link) -> String {
    match door {
        Door::Slack => format!("<{}|{label}>", verbatim(door, url)),
        Door::GitHub | Door::Discord => format!("[{label}](<{url}>)"),
    }
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Parser, Tag, TagEnd};

    use super::*;

    /// The text that GitHub would look at for mentions and references.
    fn prose(markdown: &str) -> String {
        let (mut prose, mut is_code) = (String::new(), false);
        for event in Parser::new(markdown) {
            match event {
                Event::Start(Tag::CodeBlock(_)) => is_code = true,
                Event::End(TagEnd::CodeBlock) => is_code = false,
                Event::Text(text) if !is_code => prose += &text,
                Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. }) => {
                    panic!("markup got through: {markdown}")
                }
                _ => prose.push(' '),
            }
        }
        prose
    }

    #[test]
    fn no_text_pings_links_or_leaves_its_fence_or_the_size_limit() {
        let mut rng = fastrand::Rng::with_seed(6);
        #[rustfmt::skip]
        let pieces = [
            "@all", "fixes #12", "GH-12", "https://github.com/a/b/issues/1", "<!channel>", "<@1>",
            "```", "`", "\n", " ", "[a](b)", "<b>", "\\", "😀", "~~~",
        ];
        for round in 0..200 {
            let most = if round % 50 == 0 { 9000 } else { 12 };
            let mut text = || -> String {
                let count = rng.usize(1..most);
                (0..count).map(|_| rng.choice(pieces).unwrap()).collect()
            };
            let blocks = [
                Block::Title(format!("Culprit: {}", text())),
                Block::Paragraph(format!("It says {}", text())),
                Block::Code(text()),
                Block::List(vec![format!("a {}", text())]),
                Block::Code(text()),
            ];
            for door in Door::ALL {
                let message = render(door, &blocks, &[]);
                assert!(message.contains("Culprit"));
                assert!(message.encode_utf16().count() <= most_characters(door));
                if door == Door::GitHub {
                    let prose = prose(&message);
                    let live = ["@all", "#12", " GH-12", " https://"];
                    assert!(!live.iter().any(|text| prose.contains(text)), "{message}");
                } else {
                    let fences = message.lines().filter(|line| line.contains("```"));
                    assert!(fences.clone().all(|line| line == "```"), "{message}");
                    assert!(fences.count().is_multiple_of(2));
                    assert!(door == Door::Discord || !message.contains('<'));
                }
            }
        }
    }
}
