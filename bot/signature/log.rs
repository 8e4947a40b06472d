//! A log as plain lines, without colours, carriage returns or the prefixes that CI systems add.

use memchr::memmem;

/// Longer lines lose their middle, which bounds the work done on any one of them.
const MAX_LINE_BYTES: usize = 16 * 1024;

/// Cleaned text in which every line ends with a newline.
pub struct Log {
    text: String,
}

/// A line of a [`Log`], from which its neighbours can be reached.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// The line with its indentation.
    pub text: &'a str,
    /// Where it starts in the log.
    pub offset: usize,
    log: &'a Log,
}

impl Log {
    pub fn clean(bytes: &[u8]) -> Log {
        let (decoded, ..) = encoding_rs::UTF_8.decode(bytes);
        // Text copied from a web page has no-break spaces.
        let decoded = pattern!("\u{a0}").replace_all(&decoded, " ");
        let mut text = String::with_capacity(decoded.len() + 1);
        let mut plain = String::new();
        let mut start = 0;
        let ends = memchr::memchr2_iter(b'\n', b'\r', decoded.as_bytes());
        for end in ends.chain([decoded.len()]) {
            let raw = without_prefix(&decoded[start..end]);
            start = end + 1;
            // Line by line, so that a stray escape byte cannot swallow the rest of the log.
            plain.clear();
            plain.extend(anstream::adapter::strip_str(raw));
            let line = if plain.len() == raw.len() {
                raw
            } else {
                without_prefix(&plain)
            };
            push_line(&mut text, line.trim_end());
        }
        Log { text }
    }

    /// Every line that is not blank.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        std::iter::successors(self.line_at(0), |line| line.next())
    }

    /// The lines before offset `limit` that contain `needle`, found without visiting the others.
    pub fn lines_with<'a>(
        &'a self,
        needle: &'a str,
        limit: usize,
    ) -> impl Iterator<Item = Line<'a>> {
        let finder = memmem::Finder::new(needle);
        let searched =
            &self.text.as_bytes()[..limit.saturating_add(needle.len()).min(self.text.len())];
        let mut from = 0;
        std::iter::from_fn(move || {
            let line = self.line_at(from + finder.find(searched.get(from..)?)?)?;
            from = line.end();
            (line.offset < limit).then_some(line)
        })
    }

    pub fn last_line(&self) -> Option<Line<'_>> {
        self.line_at(self.text.len().checked_sub(1)?)
    }

    fn line_at(&self, position: usize) -> Option<Line<'_>> {
        let bytes = self.text.as_bytes();
        let end = position + memchr::memchr(b'\n', &bytes[position..])?;
        let offset = memchr::memrchr(b'\n', &bytes[..position]).map_or(0, |newline| newline + 1);
        Some(Line {
            text: &self.text[offset..end],
            offset,
            log: self,
        })
    }
}

impl<'a> Line<'a> {
    pub fn trimmed(self) -> &'a str {
        self.text.trim_ascii_start()
    }

    pub fn next(self) -> Option<Line<'a>> {
        self.log.line_at(self.end())
    }

    pub fn previous(self) -> Option<Line<'a>> {
        self.log.line_at(self.offset.checked_sub(1)?)
    }

    /// The lines after this one.
    pub fn below(self) -> impl Iterator<Item = Line<'a>> {
        std::iter::successors(self.next(), |line| line.next())
    }

    /// The lines before this one, nearest first.
    pub fn above(self) -> impl Iterator<Item = Line<'a>> {
        std::iter::successors(self.previous(), |line| line.previous())
    }

    /// Whether the line is a warning, or only repeats code, a command or an expectation.
    pub fn is_aside(self) -> bool {
        let aside = pattern!(concat!(
            r"^(?:(?:[^ ]+: )*(?:warning|note|remark): |\d+ +\| |\++ |\d+\.[ \t]+Program ",
            r"|(?:;+|//+|#) *[A-Z][A-Z\d_-]*:|RUN: ",
            // A compiler's output, perhaps as FileCheck dumps it.
            r"|(?:\d+: +)?(?:[@%!][^ ]+ = |\.(?:asci[iz]|string)\b|unreachable$))",
        ));
        aside.is_match(self.trimmed()) || self.is_underlined()
    }

    /// Whether a diagnostic's caret points into this line.
    fn is_underlined(self) -> bool {
        self.next().is_some_and(|next| {
            let marks = next.trimmed();
            marks.bytes().all(|byte| b"^~ ".contains(&byte)) && marks.contains('^')
        })
    }

    fn end(self) -> usize {
        self.offset + self.text.len() + 1
    }
}

fn push_line(text: &mut String, line: &str) {
    if line.is_empty() {
        return;
    }
    if line.len() <= MAX_LINE_BYTES {
        text.push_str(line);
    } else {
        let half = MAX_LINE_BYTES / 2;
        text.push_str(&line[..line.floor_char_boundary(half)]);
        text.push_str(&line[line.ceil_char_boundary(line.len() - half)..]);
    }
    text.push('\n');
}

fn without_prefix(line: &str) -> &str {
    let prefix = pattern!(concat!(
        r"^(?:\x{feff}",
        // Buildkite.
        r"|\x1b_bk;t=\d+\x07",
        // GitHub Actions (with the job and step that `gh` adds), Azure and GitLab.
        r"|(?:[^\t]+\t[^\t]+\t\x{feff}?)?",
        r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.,:+Z-]*(?: \d\d[OE][ +]| |$)",
        r"|##\[(?:error|warning)\]",
        // Jenkins, TeamCity, `ts` and the Open Build Service.
        r"|\[(?:[\d/-]+[T ])?\d\d:\d\d:\d\d[\d.,:+Z-]*\](?:[ WEi]:[ \t])? ?",
        r"|(?:[A-Z][a-z]{2} [ \d]\d )?\d\d:\d\d:\d\d(?:\.\d+)?(?: |$)",
        r"|\[ *\d+(?:s|\.\d+s?)\] ?",
        // Docker's BuildKit, and lit's own shell.
        r"|#\d+ \d+\.\d+(?: |$)",
        r"|# \|(?: |$))+",
    ));
    prefix.find(line).map_or(line, |found| &line[found.end()..])
}
