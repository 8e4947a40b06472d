//! Which commands an untrusted reproducer may run.
//!
//! The sandbox is what protects the machine. This keeps a stranger's text from being run as a
//! program in there as well, so that getting out takes a fault in the compiler and one in the kernel.

use super::Invocation;
use crate::corpus::shell::{Line, Stage};
use crate::process::sandbox::Sandbox;

/// Allowed beside the build's programs. They only read and compare.
#[rustfmt::skip]
const CHECKERS: [&str; 8] = [
    "FileCheck", "count", "cmp", "diff", "grep", "true", "false", "firstbad",
];

/// These run what they are given, and so need naming in `tools` even if the build has them.
#[rustfmt::skip]
const RUNNERS: [&str; 23] = [
    "sh", "bash", "dash", "zsh", "env", "python", "perl", "make", "ninja", "cmake",
    "cargo", "configure", "lit", "llvm-lit", "lli", "lldb", "llvm-jitlink", "llvm-rtdyld",
    "llvm-exegesis", "llvm-reduce", "bugpoint", "clang-repl", "mlir-runner",
];

/// No build of a compiler has these, so they can be refused before there is one to ask.
#[rustfmt::skip]
const UTILITIES: [&str; 20] = [
    "cat", "head", "tail", "tee", "ls", "find", "cp", "mv", "rm", "ln", "touch", "chmod", "sed",
    "awk", "xargs", "curl", "wget", "nc", "ssh", "git",
];

/// Flags, less their dashes, that load code, start another program or take flags from a file.
#[rustfmt::skip]
const FORBIDDEN_FLAGS: [&str; 19] = [
    "load", "load-pass-plugin", "load-dialect-plugin", "plugin", "add-plugin", "fplugin",
    "fpass-plugin", "hipspv-pass-plugin", "wrapper", "specs", "config", "ld-path", "prefix",
    "gcc-toolchain", "gcc-install-dir", "ccc-gcc-name", "exec-on-ir-change",
    "print-changed-diff-path", "print-changed-dot-path",
];

/// In `tools`, this lets a test run what it has compiled.
const OWN_OUTPUT: &str = "%t";

/// The reducer sets it. Others, such as `LD_PRELOAD` and `PATH`, choose what code runs.
const HARMLESS_VARIABLE: &str = "LLVM_DISABLE_SYMBOLIZATION";

/// `lines` are as written, with `%s` and `%t` yet to be filled in. The error is for their author.
pub fn check(
    lines: &[Line],
    sandbox: &Sandbox,
    is_built: impl Fn(&str) -> bool,
) -> Result<(), String> {
    let is_allowed = |program: &str| match &sandbox.tools {
        Some(tools) if program.starts_with(OWN_OUTPUT) && !program.contains('/') => {
            tools.iter().any(|tool| tool == OWN_OUTPUT)
        }
        Some(tools) => tools.iter().any(|tool| tool == program),
        None => CHECKERS.contains(&program) || is_built(program) && could_be_a_compiler(program),
    };
    let mut stages = lines.iter().flat_map(Line::stages);
    stages.try_for_each(|stage| check_stage(stage, sandbox, &is_allowed))
}

fn check_stage(
    stage: &Stage,
    sandbox: &Sandbox,
    is_allowed: &impl Fn(&str) -> bool,
) -> Result<(), String> {
    let invocation = Invocation::of(stage);
    let mut variables = invocation.variables.iter();
    if let Some((name, _)) = variables.find(|(name, _)| *name != HARMLESS_VARIABLE) {
        return Err(format!("untrusted input may not set `{name}`"));
    }
    let Some(program) = invocation.external_program() else {
        return Ok(());
    };
    let arguments: Vec<&str> = (invocation.words[1..].iter().map(|w| w.text.as_str())).collect();
    if !is_allowed(program) || program == "firstbad" && arguments.first() != Some(&"check-ir") {
        let allowed = match &sandbox.tools {
            Some(tools) => tools.join(", "),
            None => "the build's compilers and tools, by name, and FileCheck".to_owned(),
        };
        return Err(format!(
            "untrusted input may not run `{program}`, only {allowed}"
        ));
    }
    // `tcc -run` is `%t` by another name.
    let may_run = |argument: &str| argument != "-run" || is_allowed(OWN_OUTPUT);
    match (arguments.iter()).find(|argument| is_forbidden(program, argument) || !may_run(argument))
    {
        Some(argument) => Err(format!(
            "untrusted input may not pass `{argument}`, which loads or runs other code"
        )),
        None => Ok(()),
    }
}

fn could_be_a_compiler(program: &str) -> bool {
    let name = program.trim_end_matches(|c: char| c.is_ascii_digit() || "-.".contains(c));
    !(RUNNERS.contains(&name)
        || UTILITIES.contains(&program)
        || program.contains(['/', '%'])
        || [".sh", ".py", ".pl"].iter().any(|e| program.ends_with(e)))
}

fn is_forbidden(program: &str, argument: &str) -> bool {
    if ["grep", "diff", "cmp"].contains(&program) {
        return false;
    }
    // A driver passes on what follows `-Wl,` or `-Xclang=`.
    let is_list = argument.starts_with("-W") || argument.starts_with("-X");
    let mut parts = argument.split(|c| is_list && (c == ',' || c == '='));
    parts.any(|part| {
        let (flag, value) = part.split_once('=').unwrap_or((part, ""));
        let name = flag.trim_start_matches('-');
        part.starts_with('@')
            || flag.starts_with("-B") && !["-Bstatic", "-Bdynamic", "-Bsymbolic"].contains(&flag)
            || flag == "-fuse-ld" && value.contains(['/', '%'])
            || flag.starts_with('-') && FORBIDDEN_FLAGS.contains(&name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::shell::parse;

    fn allows(tools: Option<&[&str]>, line: &str) -> bool {
        let sandbox = Sandbox {
            tools: tools.map(|tools| tools.iter().map(|&tool| tool.to_owned()).collect()),
            ..Sandbox::default()
        };
        let is_built = |tool: &str| ["opt", "clang", "lli", "build.sh"].contains(&tool);
        check(&[parse(line).unwrap()], &sandbox, is_built).is_ok()
    }

    #[test]
    fn by_default_only_the_builds_compilers_and_checkers_run() {
        for line in [
            "not --crash opt -passes=load-store-vectorizer < %s 2>&1 | FileCheck %s",
            "opt %s -o %t && firstbad check-ir %s %t",
            "clang -Wl,-Bstatic -fuse-ld=lld %s | grep -B2 @main",
        ] {
            assert!(allows(None, line), "{line}");
        }
        for line in [
            "sh %s",
            "opt %s | cat",
            "env -i opt %s",
            "/usr/bin/opt %s",
            "lli %s",
            "build.sh",
            "clang %s -o %t && %t",
            "clang -run %s",
            "firstbad serve",
            "PATH=%T opt %s",
            "export LD_PRELOAD=%t; opt %s",
            "opt --load-pass-plugin=%t %s",
            "opt @%s",
            "clang -Xclang -load -Xclang %t %s",
            "clang -Wl,--plugin=%t %s",
            "clang -B%T %s",
        ] {
            assert!(!allows(None, line), "{line}");
        }
    }

    #[test]
    fn configured_tools_replace_the_default() {
        let tools = Some(&["clang", "%t"][..]);
        assert!(allows(tools, "clang %s -o %t.exe && %t.exe"));
        assert!(!allows(tools, "opt %s"));
        assert!(!allows(tools, "%t/../../bin/sh"));
    }
}
