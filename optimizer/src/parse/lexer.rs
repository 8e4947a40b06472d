//! Cuts text into tokens, on demand and without allocating.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A keyword or a type name such as `i32`.
    Word,
    /// `name:`, `7:` or `"name":`. The token's text includes the colon.
    Label,
    /// `%name`
    Local,
    /// `@name`
    Global,
    /// `$name`
    Comdat,
    /// `!name` or `!7`; a lone `!` is punctuation.
    Metadata,
    /// `#7` or `#dbg_value`
    Hash,
    /// Anything that starts with a digit or a sign.
    Number,
    String,
    Punctuation(u8),
    UnterminatedString,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    #[inline(always)]
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

/// The token at or after `position`.
#[inline(always)]
pub(super) fn token_at(source: &str, position: usize) -> Token<'_> {
    let bytes = source.as_bytes();
    // Most tokens follow one space or none.
    let mut start = position + usize::from(position < bytes.len() && bytes[position] == b' ');
    if start < bytes.len() && matches!(bytes[start], 0..=b' ' | b';' | b'/') {
        start = skip_trivia(bytes, start);
    }
    if start >= bytes.len() {
        return Token {
            kind: Kind::End,
            text: "",
            start: bytes.len(),
        };
    }
    let (kind, end) = match bytes[start] {
        byte @ (b',' | b'=' | b'(' | b')' | b'*') => (Kind::Punctuation(byte), start + 1),
        b'%' => sigil(bytes, start, Kind::Local),
        b'@' => sigil(bytes, start, Kind::Global),
        b'!' => metadata(bytes, start),
        b'#' => (Kind::Hash, skip_name(bytes, start + 1)),
        b'"' => or_label(bytes, quoted(bytes, start, Kind::String)),
        b'$' => or_label(bytes, sigil(bytes, start, Kind::Comdat)),
        b'0'..=b'9' | b'-' | b'+' => or_label(bytes, (Kind::Number, skip_number(bytes, start))),
        byte if is_name_byte(byte) => or_label(bytes, (Kind::Word, skip_name(bytes, start))),
        byte => (
            Kind::Punctuation(byte),
            source.ceil_char_boundary(start + 1),
        ),
    };
    Token {
        kind,
        text: &source[start..end],
        start,
    }
}

static NAME_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] =
            byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_');
        byte += 1;
    }
    table
};

/// Whether a name can hold this byte without quotes.
#[inline(always)]
pub(super) fn is_name_byte(byte: u8) -> bool {
    NAME_BYTES[byte as usize]
}

#[inline]
fn skip_trivia(bytes: &[u8], mut at: usize) -> usize {
    while at < bytes.len() {
        match bytes[at] {
            b' ' | b'\n' | b'\t' | b'\r' => at += 1,
            b';' => at = find(bytes, at, b'\n'),
            b'/' if bytes[at..].starts_with(b"/*") => {
                match bytes[at + 2..].windows(2).position(|pair| pair == b"*/") {
                    Some(length) => at += length + 4,
                    None => break,
                }
            }
            _ => break,
        }
    }
    at
}

/// The position of the next `wanted`, or the end.
pub(super) fn find(bytes: &[u8], mut at: usize, wanted: u8) -> usize {
    // Whole pieces first, which compiles to vector instructions.
    while let Some(piece) = bytes.get(at..at + 16)
        && piece.iter().map(|&byte| u8::from(byte == wanted)).max() == Some(0)
    {
        at += 16;
    }
    while at < bytes.len() && bytes[at] != wanted {
        at += 1;
    }
    at
}

#[inline]
fn skip_name(bytes: &[u8], mut at: usize) -> usize {
    while at < bytes.len() && is_name_byte(bytes[at]) {
        at += 1;
    }
    at
}

#[inline]
fn skip_number(bytes: &[u8], start: usize) -> usize {
    let end = skip_name(bytes, start + 1);
    // Old files write `[4x i8]`.
    if bytes[end - 1] == b'x' && bytes.get(end) != Some(&b':') {
        return end - 1;
    }
    let has_exponent =
        end < bytes.len() && bytes[end] == b'+' && matches!(bytes[end - 1], b'e' | b'E');
    if has_exponent {
        skip_name(bytes, end + 1)
    } else {
        end
    }
}

fn quoted(bytes: &[u8], quote: usize, kind: Kind) -> (Kind, usize) {
    match find(bytes, quote + 1, b'"') {
        end if end == bytes.len() => (Kind::UnterminatedString, end),
        end => (kind, end + 1),
    }
}

#[inline]
fn sigil(bytes: &[u8], start: usize, kind: Kind) -> (Kind, usize) {
    match skip_name(bytes, start + 1) {
        end if end > start + 1 => (kind, end),
        end if bytes.get(end) == Some(&b'"') => quoted(bytes, end, kind),
        end => (Kind::Punctuation(bytes[start]), end),
    }
}

/// Metadata names are never quoted, and hold their escapes bare.
fn metadata(bytes: &[u8], start: usize) -> (Kind, usize) {
    let mut end = skip_name(bytes, start + 1);
    while end < bytes.len() && bytes[end] == b'\\' {
        end = skip_name(bytes, end + 1);
    }
    (
        if end > start + 1 {
            Kind::Metadata
        } else {
            Kind::Punctuation(b'!')
        },
        end,
    )
}

#[inline(always)]
fn or_label(bytes: &[u8], (kind, end): (Kind, usize)) -> (Kind, usize) {
    if end < bytes.len() && bytes[end] == b':' {
        (Kind::Label, end + 1)
    } else {
        (kind, end)
    }
}

/// The bytes that the inside of a quoted string stands for.
pub(super) fn unescape(text: &str) -> Vec<u8> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let Some(&first) = rest.first() {
        let (byte, length) = match rest {
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => match (digit(high), digit(low)) {
                (Some(high), Some(low)) => ((high * 16 + low) as u8, 3),
                _ => (first, 1),
            },
            _ => (first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    bytes
}
