//! Takes a clang crash in the middle or back end down to IR, where it can be reduced, and
//! bisected without building clang.

use anyhow::Result;

use super::capture::ACTIONS;
use crate::corpus::shell::Line;
use crate::reduce::{Case, Compiler, Family, Lab, Side, flag_groups, is_reducible};
use crate::signature::Signature;
use crate::verdict::Verdict;

/// The case as IR, with its own signature, if it then fails in the same way.
pub async fn lower(
    lab: &mut Lab<'_>,
    case: &Case,
    signature: &Signature,
) -> Result<Option<(Case, Signature)>> {
    let clang = Compiler::of(case).filter(|compiler| compiler.family == Family::Clang);
    let Some(clang) = clang.filter(|_| case.is_c() && is_reducible(signature)) else {
        return Ok(None);
    };
    let flags = Flags::of(&clang);
    let mut attempts = Vec::new();
    if let Ok(optimized) = lab.product(|path| flags.emit_ir(&clang, &[], path)).await? {
        let (level, ir) = (flags.level_for_llc(), case.with_ir(optimized));
        for extra in [&[][..], &["-relocation-model=pic", "-filetype=obj"]] {
            attempts.push(flags.tool_on(&ir, "llc", &[&[&*level], extra].concat()));
        }
    }
    let no_passes: &[&str] = match flags.is_cc1 {
        true => &["-disable-llvm-passes"],
        false => &["-Xclang", "-disable-llvm-passes"],
    };
    if let Ok(raw) = lab
        .product(|path| flags.emit_ir(&clang, no_passes, path))
        .await?
    {
        let pipeline = format!("-passes=default<O{}>", flags.level);
        attempts.push(flags.tool_on(&case.with_ir(raw.as_slice()), "opt", &[&pipeline]));
        // Clang adds passes of its own, such as the sanitizers', but it reads IR too.
        let arguments = flags.groups.iter().filter(|group| group[0] != "-x");
        attempts.push(
            clang
                .with_arguments(arguments.flatten().cloned())
                .with_ir(raw),
        );
    }
    for attempt in attempts {
        if let Verdict::Fails(found) = lab.verdict(Side::Failing, &attempt).await?
            && found.matches(signature)
        {
            return Ok(Some((attempt, *found)));
        }
    }
    Ok(None)
}

struct Flags {
    groups: Vec<Vec<String>>,
    is_cc1: bool,
    /// `0` to `3`, `s` or `z`.
    level: char,
}

impl Flags {
    fn of(clang: &Compiler) -> Self {
        let groups = flag_groups(clang.arguments());
        let level = groups.iter().rev().find_map(|g| g[0].strip_prefix("-O"));
        Self {
            is_cc1: groups.iter().any(|group| group[0] == "-cc1"),
            level: match level {
                None | Some("0") => '0',
                Some("" | "1" | "g") => '1',
                Some("2") => '2',
                Some("s") => 's',
                Some("z") => 'z',
                Some(_) => '3',
            },
            groups,
        }
    }

    /// `llc` takes the wish for small code from each function's attributes.
    fn level_for_llc(&self) -> String {
        format!("-O{}", self.level.to_digit(10).unwrap_or(2))
    }

    fn emit_ir(&self, clang: &Compiler, extra: &[&str], path: &str) -> Case {
        let is_kept = |group: &&Vec<String>| group[0] != "-o" && !ACTIONS.contains(&&*group[0]);
        let kept = self.groups.iter().filter(is_kept).flatten().cloned();
        let action: &[&str] = if self.is_cc1 { &[] } else { &["-S"] };
        let added = [action, &["-emit-llvm"], extra, &["-o", path]].concat();
        clang.with_arguments(kept.chain(added.into_iter().map(str::to_owned)))
    }

    /// Runs `tool` of the same build on the IR, with the options that clang passed on to LLVM.
    fn tool_on(&self, ir: &Case, tool: &str, flags: &[&str]) -> Case {
        let passed_on = self.groups.iter().filter(|group| group[0] == "-mllvm");
        let passed_on = passed_on
            .filter_map(|group| group.get(1))
            .map(String::as_str);
        let words = [tool].into_iter().chain(flags.iter().copied());
        let words = words.chain(passed_on).chain(["%s", "-o", "/dev/null"]);
        let words: Vec<String> = words.map(str::to_owned).collect();
        let mut case = ir.with_lines(vec![Line::of_arguments(&words)]);
        case.test.tools.insert(tool.to_owned());
        case
    }
}
