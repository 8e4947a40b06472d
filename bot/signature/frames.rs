//! Function names in stacks: how to spell them alike, and which of them say something about a bug.

/// How many frames a signature keeps.
pub const MAX_FRAMES: usize = 16;

/// The function that a frame names after its address, if it has a symbol.
pub fn symbol_name(symbol: &str) -> Option<String> {
    // A path, a file and line, a module and offset, or an offset alone.
    let place = pattern!(concat!(
        r"(?:^| +)(?:\(?[^ ()]*[/\\][^ ]*|[^ ]+\.\w+:\d[\d:]*|\([^ ]+\+0x\w+\)|\+ \d+",
        r"|at .*|\(BuildId: .*)(?: .*)?$",
    ));
    let symbol = place.replace(symbol, "");
    let demangled = symbol.starts_with("_Z").then(|| {
        cpp_demangle::Symbol::new(symbol.as_bytes())
            .ok()?
            .demangle()
            .ok()
    });
    function_name(demangled.flatten().as_deref().unwrap_or(&symbol))
}

/// The qualified name in a declaration, without return type, template arguments and parameters.
pub fn function_name(declaration: &str) -> Option<String> {
    let noise = pattern!(concat!(
        r"(?:\(anonymous namespace\)|\{anonymous\}|`anonymous namespace')::",
        r"|\bdecltype ?\((?:[^()]|\([^()]*\))*\)|\[abi:\w+\]",
        // Rust's hashes, closures and impl blocks.
        r"|<impl [^>]*>+::|\[[0-9a-f]{8,16}\]|::h[0-9a-f]{16}$|::\{\{?closure[^:]*",
    ));
    let declaration = noise.replace_all(declaration, "");
    // Rust's `<Type as Trait>::method`, by its trait if the type is built in.
    let declaration = pattern!(r"^<(?:[^:]* as )?([\w:]+).*>::").replace(&declaration, "$1::");
    let mut name = String::new();
    let mut depth = 0_usize;
    for character in declaration.chars() {
        match character {
            _ if depth == 0 && name.ends_with("operator") && !character.is_alphanumeric() => break,
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            '(' | '[' if depth == 0 => break,
            _ if depth == 0 => name.push(character),
            _ => {}
        }
    }
    let name = name
        .split_whitespace()
        .last()?
        .trim_start_matches(['*', '&']);
    // Compilers number their copies of a function: `fold.part.0`, `fold.llvm.123`.
    let name = name.split('.').next()?.trim_end_matches(':');
    let is_name = name.starts_with(|first: char| first.is_alphabetic() || first == '_');
    is_name.then(|| name.chars().take(200).collect())
}

/// The last part of a qualified name.
pub fn unqualified(name: &str) -> &str {
    name.rsplit("::").next().unwrap_or(name)
}

/// Whether the function runs because of a crash, and so is not its cause.
pub fn is_crash_handler(name: &str) -> bool {
    pattern!(concat!(
        // LLVM and the sanitizers.
        r"PrintStackTrace|SignalHandler|CrashRecoveryContextImpl::HandleCrash|CheckFailed$",
        r"|llvm_unreachable_internal|report_fatal_error|reportFatal\w+Error|reportGISelFailure",
        // The C library.
        r"|^(?:__GI_)?_*(?:sigtramp|restore_rt|pthread_kill\w*|g?(?:raise|signal)|abort",
        r"|assert_fail\w*|assert_rtn|libc_message\w*)$",
        // gcc and Rust.
        r"|^(?:crash_signal|fancy_abort|internal_error)$|rust_begin_unwind|^core::panicking::",
    ))
    .is_match(name)
}

/// Whether the function belongs to a language's own library.
pub fn is_runtime(name: &str) -> bool {
    pattern!(concat!(
        r"^(?:(?:std|core|alloc)::|__|_int_)",
        r"|^(?:operator|exit|c?free|[mc]alloc|realloc|malloc_\w+)$",
        r"|^(?:mem(?:cpy|move|set|cmp)|str(?:len|cmp|cpy))$",
    ))
    .is_match(name)
}

/// Whether the function runs every pass alike, so that it and its callers tell no bugs apart.
pub fn is_driver(name: &str) -> bool {
    pattern!(concat!(
        r"PassManager|PassAdaptor|PassModel|MachineFunctionPass::",
        r"|SelectionDAGISel::(?:CodeGenAndEmitDAG|SelectAllBasicBlocks)",
        r"|^(?:main|_start|start|execute_one_pass|clang::ParseAST)$",
        r"|^__libc_start|__rust_begin_short_backtrace",
    ))
    .is_match(name)
}

/// The pass whose entry point this is.
pub fn pass_of(name: &str) -> Option<String> {
    let entry = pattern!(r"(\w+Pass)::run$").captures(name)?;
    Some(entry[1].to_owned())
}

/// The frames that locate a bug. A crash in a container or an IR accessor is the caller's doing,
/// and whether such a frame shows depends on inlining. In a builder only the way in counts.
pub fn telling(frames: &[String]) -> Vec<&str> {
    let accessor = pattern!(concat!(
        r"^llvm::(?:Value|User|Use|Type|Instruction|BasicBlock|Function|SDNode|SDValue|EVT|MVT",
        r"|TypeSize|APInt|MachineOperand|MachineInstr|StringRef|ArrayRef|Twine|SmallVector\w*",
        r"|SmallPtrSet\w*|DenseMap\w*|ilist\w*|CastInfo|CastIsPossible|isa_impl\w*)::",
        r"|^llvm::(?:isa|cast|dyn_cast)\w*$",
    ));
    let is_builder =
        |name: &str| pattern!(r"^llvm::(?:SelectionDAG::(?:get|[Ff]old)|IRBuilder)").is_match(name);
    let mut telling: Vec<&str> = frames
        .iter()
        .map(String::as_str)
        .filter(|name| !accessor.is_match(name))
        .collect();
    let inside_builder = telling.iter().take_while(|name| is_builder(name)).count();
    telling.drain(..inside_builder.saturating_sub(1));
    if telling.is_empty() {
        telling.extend(frames.iter().map(String::as_str));
    }
    telling
}

/// Whether the function only hands work on, so that unrelated bugs have it in common.
pub fn is_dispatcher(name: &str) -> bool {
    pattern!(concat!(
        r"(?i-u)^(?:run|compile|optimi[sz]e|execute|process|dispatch|drive)",
        r"|^(?:visit|combine|select)$|main$",
    ))
    .is_match(unqualified(name))
}
