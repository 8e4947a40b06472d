//! A few kinds of block, and how each looks in a terminal and in Markdown.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};

/// Invisible, and ends a name or a number as far as GitHub, Slack or Discord can tell.
pub const JOINER: char = '\u{2060}';

pub enum Block {
    Title(String),
    Heading(String),
    Paragraph(String),
    List(Vec<String>),
    /// Labels and their values.
    Fields(Vec<(&'static str, String)>),
    /// The first row names the columns.
    Table(Vec<Vec<String>>),
    Code(String),
}

impl Block {
    /// The same block with each of its texts passed through `change`.
    pub fn map(&self, change: impl Fn(&str) -> String) -> Self {
        let all = |texts: &Vec<String>| texts.iter().map(|text| change(text)).collect();
        match self {
            Self::Title(text) => Self::Title(change(text)),
            Self::Heading(text) => Self::Heading(change(text)),
            Self::Paragraph(text) => Self::Paragraph(change(text)),
            Self::Code(text) => Self::Code(change(text)),
            Self::List(items) => Self::List(all(items)),
            Self::Table(rows) => Self::Table(rows.iter().map(all).collect()),
            Self::Fields(fields) => {
                let changed = fields.iter().map(|(label, value)| (*label, change(value)));
                Self::Fields(changed.collect())
            }
        }
    }
}

pub fn text(blocks: &[Block]) -> String {
    let bold = Style::new().bold();
    let title = bold.fg_color(Some(AnsiColor::Yellow.into()));
    let indented = |text: &str, by: &str| {
        text.lines()
            .map(|line| format!("{by}{line}").trim_end().to_owned() + "\n")
            .collect::<String>()
    };
    let mut out = String::new();
    let mut follows_heading = true;
    for block in blocks {
        if !std::mem::replace(&mut follows_heading, matches!(block, Block::Heading(_))) {
            out.push('\n');
        }
        out += &match block {
            Block::Title(text) => format!("{title}{text}{title:#}\n"),
            Block::Heading(text) => format!("{bold}{text}{bold:#}\n"),
            Block::Paragraph(text) => indented(text, "  "),
            Block::List(items) => items.iter().map(|item| format!("  - {item}\n")).collect(),
            Block::Fields(fields) => {
                let rows = fields
                    .iter()
                    .map(|(label, value)| vec![(*label).to_owned(), value.clone()]);
                aligned(&rows.collect::<Vec<_>>())
            }
            Block::Table(rows) => aligned(rows),
            Block::Code(code) => indented(code, "    "),
        };
    }
    out
}

fn aligned(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let mut out = String::new();
    for row in rows {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(&widths) {
            let _ = write!(line, "  {cell:width$}");
        }
        out += line.trim_end();
        out.push('\n');
    }
    out
}

pub fn markdown(blocks: &[Block]) -> String {
    let row = |cells: &[String]| {
        format!(
            "| {} |\n",
            cells
                .iter()
                .map(|cell| escaped(cell))
                .collect::<Vec<_>>()
                .join(" | ")
        )
    };
    let render = |block: &Block| match block {
        Block::Title(text) => format!("## {}\n", escaped(text)),
        Block::Heading(text) => format!("### {}\n", escaped(text)),
        Block::Paragraph(text) => format!("{}\n", escaped(text)),
        Block::List(items) => items
            .iter()
            .map(|item| format!("- {}\n", escaped(item)))
            .collect(),
        Block::Fields(fields) => (fields.iter())
            .map(|(label, value)| match *label {
                "" => format!("  - {}\n", escaped(value)),
                _ => format!("- **{label}:** {}\n", escaped(value)),
            })
            .collect(),
        Block::Table(rows) => {
            let rule = format!("|{}\n", " --- |".repeat(rows[0].len()));
            row(&rows[0]) + &rule + &rows[1..].iter().map(|cells| row(cells)).collect::<String>()
        }
        Block::Code(code) => {
            let longest_run = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
            let fence = "`".repeat(longest_run.max(2) + 1);
            format!("{fence}\n{}\n{fence}\n", code.trim_end())
        }
    };
    blocks.iter().map(render).collect::<Vec<_>>().join("\n")
}

/// Keeps text from being read as markup. A word joiner after `@` and `#` keeps GitHub from
/// notifying a person or linking an issue, which a backslash would not.
pub fn escaped(text: &str) -> String {
    let mut out = String::new();
    for c in text.chars() {
        match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '$' => {
                out.extend(['\\', c])
            }
            '@' | '#' => out.extend(['\\', c, JOINER]),
            '\n' => out.push(' '),
            _ => out.push(c),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_text_stays_text_in_markdown() {
        let blocks = [
            Block::Title("<b>[x](y) @a".into()),
            Block::Code("```\n# b".into()),
        ];
        assert_eq!(
            markdown(&blocks),
            "## \\<b\\>\\[x\\](y) \\@\u{2060}a\n\n````\n```\n# b\n````\n"
        );
    }
}
