//! Looks inside the attribute lists and metadata attachments that the IR holds as text.

use super::{Constant, GlobalId, Instruction, Module, Op, Symbol, Value};

impl Module {
    /// Each `(name, argument)` of a list, following `#N` to its group.
    ///
    /// `noundef` gives `("noundef", "")`, `align 8` gives `("align", "8")`, `range(i8 0, 2)` gives
    /// `("range", "i8 0, 2")`. String attributes keep their quotes. This also reads the keywords
    /// of [`Global::leading`](super::Global::leading) and `trailing`.
    pub fn attributes(&self, list: Symbol) -> Vec<(&str, &str)> {
        let mut found = Vec::new();
        for (name, argument) in pairs(&self.symbols[list]) {
            let group = name
                .strip_prefix('#')
                .and_then(|number| number.parse().ok());
            match group.and_then(|group| self.attribute_groups.get(&group)) {
                Some(&group) => found.extend(pairs(&self.symbols[group])),
                None => found.push((name, argument)),
            }
        }
        found
    }

    /// The argument of one attribute, if the list has it.
    pub fn attribute(&self, list: Symbol, name: &str) -> Option<&str> {
        self.attributes(list)
            .into_iter()
            .find(|found| found.0 == name)
            .map(|found| found.1)
    }

    pub fn has_attribute(&self, list: Symbol, name: &str) -> bool {
        self.attribute(list, name).is_some()
    }

    /// Each `(kind, node)` of an attachment list, such as `("!dbg", "!7")`.
    pub fn attachments(&self, list: Symbol) -> Vec<(&str, &str)> {
        let mut words = words(&self.symbols[list]);
        std::iter::from_fn(|| Some((words.next()?, words.next()?))).collect()
    }

    /// An instruction's attachment list with only the given kinds left.
    pub fn keep_attachments(&mut self, list: Symbol, kinds: &[&str]) -> Symbol {
        let kept = self
            .attachments(list)
            .into_iter()
            .filter(|(kind, _)| kinds.contains(kind));
        let text = kept
            .map(|(kind, node)| format!("{kind} {node}"))
            .collect::<Vec<_>>()
            .join(", ");
        self.symbols.intern(&text)
    }

    /// A list of attributes or attachments without those of the unwanted names. `#N` is a name
    /// too: its group is not looked into.
    pub fn without_attributes(
        &mut self,
        list: Symbol,
        is_unwanted: &dyn Fn(&str) -> bool,
    ) -> Symbol {
        let text = &self.symbols[list];
        let start_of = |name: &str| {
            let before = &text[..name.as_ptr().addr() - text.as_ptr().addr()];
            before.trim_end().trim_end_matches(',').len()
        };
        let names: Vec<&str> = pairs(text).map(|(name, _)| name).collect();
        let mut kept = String::new();
        for (at, name) in names.iter().enumerate() {
            let end = names.get(at + 1).map_or(text.len(), |next| start_of(next));
            if !is_unwanted(name) {
                kept += &text[start_of(name)..end];
            }
        }
        let keeps_comma = text.starts_with(',');
        let kept = kept.trim_start_matches(|c| c == ' ' || (c == ',' && !keeps_comma));
        self.symbols.intern(kept)
    }

    /// The function that a call names directly.
    pub fn callee(&self, call: &Instruction) -> Option<GlobalId> {
        let (Op::Call(_), Some(&Value::Const(callee))) = (&call.op, call.operands.first()) else {
            return None;
        };
        match self.constants[callee] {
            Constant::Global(global) if self[global].function().is_some() => Some(global),
            _ => None,
        }
    }

    /// A return attribute of a call, or else of the function it names.
    pub fn return_attribute(&self, call: &Instruction, name: &str) -> Option<&str> {
        let Op::Call(site) = &call.op else {
            return None;
        };
        self.attribute(site.leading, name)
            .or_else(|| self.attribute(self[self.callee(call)?].leading, name))
    }

    /// A function attribute of a call, or else of the function it names.
    pub fn call_attribute(&self, call: &Instruction, name: &str) -> Option<&str> {
        let Op::Call(site) = &call.op else {
            return None;
        };
        self.attribute(site.trailing, name)
            .or_else(|| self.attribute(self[self.callee(call)?].trailing, name))
    }
}

fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut words = words(text);
    std::iter::from_fn(move || {
        let word = words.next()?;
        if matches!(
            word,
            "align" | "cc" | "section" | "partition" | "gc" | "code_model"
        ) || word.starts_with('!')
        {
            return Some((word, words.next().unwrap_or("")));
        }
        let name_end = match word.strip_prefix('"') {
            Some(rest) => rest.find('"').map(|quote| quote + 2),
            None => word.find(['(', '=']),
        };
        let (name, rest) = word.split_at(name_end.unwrap_or(word.len()));
        let in_parentheses = rest
            .strip_prefix('(')
            .and_then(|rest| rest.strip_suffix(')'));
        Some((name, in_parentheses.unwrap_or(rest.trim_start_matches('='))))
    })
}

/// Splits at the spaces and commas that are outside brackets and quotes.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut quoted) = (0, false);
    let is_separator = move |c: char| {
        match c {
            '"' => quoted = !quoted,
            '(' | '{' if !quoted => depth += 1,
            ')' | '}' if !quoted => depth -= 1,
            _ => {}
        }
        !quoted && depth == 0 && (c == ',' || c.is_ascii_whitespace())
    };
    text.split(is_separator).filter(|word| !word.is_empty())
}
