//! The boolean expressions of `REQUIRES:`, `UNSUPPORTED:` and `XFAIL:`.

use std::sync::LazyLock;

use regex::Regex;

const DEEPEST_NESTING: usize = 64;

/// The value of each comma-separated expression, where `features` and the host's are true.
pub fn evaluate_list(text: &str, features: &[String]) -> Result<Vec<bool>, String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"&&|\|\||(?:\{\{.+?\}\}|[-+=._A-Za-z0-9])+|[^ \t]").expect("it is valid")
    });
    let system = match std::env::consts::OS {
        "macos" => "system-darwin".to_owned(),
        other => format!("system-{other}"),
    };
    let host = ["true", "shell", "native", &system];
    let mut parser = Parser {
        tokens: TOKEN.find_iter(text).map(|token| token.as_str()).collect(),
        next: 0,
        features: features.iter().map(String::as_str).chain(host).collect(),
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

struct Parser<'a> {
    tokens: Vec<&'a str>,
    next: usize,
    features: Vec<&'a str>,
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
        if !name.contains("{{") {
            return Ok(self.features.contains(&name));
        }
        // Text alternates between literal parts and the patterns inside `{{ }}`.
        let parts = name.split("{{").flat_map(|part| part.split("}}"));
        let pattern: String = (parts.enumerate())
            .map(|(index, part)| match index % 2 {
                0 => regex::escape(part),
                _ => format!("(?:{part})"),
            })
            .collect();
        let pattern = Regex::new(&format!("^{pattern}$")).map_err(|error| error.to_string())?;
        Ok(self
            .features
            .iter()
            .any(|feature| pattern.is_match(feature)))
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
        let values = evaluate_list(text, &features).unwrap();
        assert_eq!(values, [true, true, false, true, false]);
        assert!(evaluate_list(&"(".repeat(100_000), &features).is_err());
    }
}
