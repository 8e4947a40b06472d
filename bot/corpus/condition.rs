//! The boolean expressions of `REQUIRES:`, `UNSUPPORTED:` and `XFAIL:`.

use std::sync::LazyLock;

use regex::Regex;
use regex::bytes::RegexBuilder;

const DEEPEST_NESTING: usize = 64;

/// In bytes: of one directive, of one name with `{{patterns}}`, and of that name once compiled.
const LONGEST_LIST: usize = 4096;
const LONGEST_PATTERN: usize = 256;
const LARGEST_COMPILED: usize = 64 << 10;

/// In one file.
const MOST_PATTERNS: usize = 64;

/// Evaluates the conditions of one file.
pub struct Conditions<'a> {
    features: Vec<&'a str>,
    patterns: usize,
}

impl<'a> Conditions<'a> {
    /// `features` are true, and so are the host's.
    pub fn new(features: &'a [String]) -> Self {
        static SYSTEM: LazyLock<String> = LazyLock::new(|| match std::env::consts::OS {
            "macos" => "system-darwin".to_owned(),
            other => format!("system-{other}"),
        });
        let host = ["true", "shell", "native", SYSTEM.as_str()];
        Self {
            features: features.iter().map(String::as_str).chain(host).collect(),
            patterns: 0,
        }
    }

    /// The value of each comma-separated expression.
    pub fn evaluate_list(&mut self, text: &str) -> Result<Vec<bool>, String> {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"&&|\|\||(?:\{\{.+?\}\}|[-+=._A-Za-z0-9])+|[^ \t]").expect("it is valid")
        });
        if text.len() > LONGEST_LIST {
            return Err(format!(
                "this is longer than {LONGEST_LIST} bytes; split it"
            ));
        }
        let mut parser = Parser {
            tokens: TOKEN.find_iter(text).map(|token| token.as_str()).collect(),
            next: 0,
            holds: &mut |name| self.holds(name),
        };
        let mut values = Vec::new();
        while parser.next < parser.tokens.len() {
            values.push(parser.any_of(0)?);
            if parser.next < parser.tokens.len() {
                parser.expect(",")?;
            }
        }
        Ok(values)
    }

    fn holds(&mut self, name: &str) -> Result<bool, String> {
        if !name.contains("{{") {
            return Ok(self.features.contains(&name));
        }
        self.patterns += 1;
        if self.patterns > MOST_PATTERNS || name.len() > LONGEST_PATTERN {
            return Err(format!(
                "a file may have {MOST_PATTERNS} patterns, each of {LONGEST_PATTERN} bytes"
            ));
        }
        // Text alternates between literal parts and the patterns inside `{{ }}`.
        let parts = name.split("{{").flat_map(|part| part.split("}}"));
        let pattern: String = (parts.enumerate())
            .map(|(index, part)| match index % 2 {
                0 => regex::escape(part),
                _ => format!("(?:{part})"),
            })
            .collect();
        // With Unicode, a single `\w` would take most of the room.
        let pattern = (RegexBuilder::new(&format!("^{pattern}$")).unicode(false))
            .size_limit(LARGEST_COMPILED)
            .build()
            .map_err(|error| error.to_string())?;
        let mut features = self.features.iter();
        Ok(features.any(|feature| pattern.is_match(feature.as_bytes())))
    }
}

struct Parser<'a> {
    tokens: Vec<&'a str>,
    next: usize,
    holds: &'a mut dyn FnMut(&str) -> Result<bool, String>,
}

impl Parser<'_> {
    fn any_of(&mut self, depth: usize) -> Result<bool, String> {
        let mut value = self.all_of(depth)?;
        while self.take("||") {
            value |= self.all_of(depth)?;
        }
        Ok(value)
    }

    fn all_of(&mut self, depth: usize) -> Result<bool, String> {
        let mut value = self.operand(depth)?;
        while self.take("&&") {
            value &= self.operand(depth)?;
        }
        Ok(value)
    }

    fn operand(&mut self, depth: usize) -> Result<bool, String> {
        if depth > DEEPEST_NESTING {
            return Err(format!("this nests deeper than {DEEPEST_NESTING}"));
        }
        if self.take("*") {
            return Ok(true);
        }
        if self.take("!") {
            return Ok(!self.operand(depth + 1)?);
        }
        if self.take("(") {
            let value = self.any_of(depth + 1)?;
            return self.expect(")").map(|()| value);
        }
        let is_name = |token: &&&str| token.starts_with(|c: char| c.is_alphanumeric() || c == '{');
        let name = self.tokens.get(self.next).filter(is_name);
        let name = *name.ok_or("expected the name of a feature")?;
        self.next += 1;
        (self.holds)(name)
    }

    fn take(&mut self, token: &str) -> bool {
        let found = self.tokens.get(self.next) == Some(&token);
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        match self.take(token) {
            true => Ok(()),
            false => Err(format!("expected `{token}`")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_lit() {
        let features = ["asserts".to_owned(), "target=x86_64-linux".to_owned()];
        let text = "*, asserts && !(a || b), a || b && asserts, target={{x86.*}}, target={{arm}}";
        let values = Conditions::new(&features).evaluate_list(text).unwrap();
        assert_eq!(values, [true, true, false, true, false]);
    }

    #[test]
    fn refuses_what_would_take_long() {
        let evaluate = |text: &str| Conditions::new(&[]).evaluate_list(text);
        assert_eq!(evaluate(r"{{\w+-\w+}}, {{\w{40}x}}"), Ok(vec![true, false]));
        for (text, part) in [
            ("(".repeat(100), "nests deeper"),
            ("{".repeat(100_000), "longer than 4096"),
            ("{{a}}".repeat(60), "each of 256 bytes"),
            ("{{(a{300}){300}b}}".to_owned(), "size limit"),
        ] {
            assert!(evaluate(&text).unwrap_err().contains(part), "{part}");
        }
    }
}
