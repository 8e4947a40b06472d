//! Rewrites messages and names so that what varies between runs of one failure is gone.

/// A message without its addresses, numbers, hashes, times, paths, value names and IR types.
pub fn message(text: &str) -> String {
    let text = text.replace(['‘', '’', '`'], "'");
    let variable = pattern!(concat!(
        // Anything with a slash, then a lone file name.
        r#"(?<path>(?:\b[A-Z]:)?[^ '"(\[=,:]*[/\\][^ '")\],:]+(?::\d+)*"#,
        r"|[\w.+-]+\.(?:[chsSoai]|cc|[ch]pp|cxx|ll|bc|mir|rs|py|sh|so|txt|out|log|tmp|exe)\b",
        r"(?::\d+)*|\btmp\.\w+)",
        r#"|(?<value>[%@](?:[\w.$-]*\w|"[^"]*")|\b_Z\w+)"#,
        r"|(?<type><(?:vscale x )?\d+ x [^<>]+>|\b(?:(?:nx)?v\d+)?(?:i|b?f)\d+\b\**)",
        // An error's own number stays.
        r"|(?<code>\b[A-Z]{1,2}\d{3,4}\b|\b(?i-u:bug|error) #?\d{1,3}\b)",
        // The rest count as numbers: dates and UUIDs,
        r"|\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +(?:\d+ )?)?",
        r"(?:Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec) +\d+",
        r"|\b[0-9a-f]{8}(?:-[0-9a-f]{4,12}){4}\b",
        // numbers, hashes and names like `t7`, with their further fields and unit,
        r"|(?:-?\b\d\w*|\b[0-9a-f]{7,}\b|\b[a-z]\d+\b)(?:[.:,+-]\d\w*)*(?: ?[mnµu]?s\b)?",
        // and counters inside a name. A digit or two may be the name's own, as in `pass2`.
        r"|\d{3,}",
    ));
    let text = variable.replace_all(&text, |found: &regex::Captures| {
        if let Some(code) = found.name("code") {
            return code.as_str().to_owned();
        }
        let mut placeholders =
            [("path", "<path>"), ("value", "<value>"), ("type", "<type>")].into_iter();
        placeholders
            .find(|(group, _)| found.name(group).is_some())
            .map_or("<n>", |(_, placeholder)| placeholder)
            .to_owned()
    });
    // A path with spaces in it was taken for several.
    let text = pattern!(r"<path>(?: <path>)+").replace_all(&text, "<path>");
    // The function being compiled is a fact about the input.
    let text = pattern!(r" *\(in function: .*\)$").replace(&text, "");
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ").trim_end_matches(['.', '!']).to_owned()
}

/// An asserted expression, spelled the same whichever C library printed it.
pub fn source_text(text: &str) -> String {
    let text = pattern!(r"\b0x[0-9a-fA-F]{4,}\b").replace_all(text, "<n>");
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ").replace("\" \"", "")
}

/// One name for the operations that a target gains or lacks together, such as min and max.
pub fn operation_family(operation: &str) -> String {
    let name = pattern!(r"(?:\.(?:(?:nx)?v\d+)?(?:i|b?f|p)\d+)+$")
        .replace(operation, "")
        .to_lowercase();
    let name = pattern!(r"strict_|_cc$").replace_all(&name, "");
    pattern!("min|max")
        .replace(&name, "minmax")
        .replace("vselect", "select")
}

/// One spelling for `Loop SimplifyCFG`, `loop-simplifycfg` and `LoopSimplifyCFGPass`.
pub fn pass(name: &str) -> String {
    pass_words(name).concat()
}

/// The words of a pass's name, without those that differ between pass managers.
pub fn pass_words(name: &str) -> Vec<String> {
    let name = pattern!(r"(?:DAG->DAG )?(?:Pattern )?Instruction Selection").replace(name, "isel");
    let name = name.replace("Combine redundant instructions", "instcombine");
    let mut words = name_words(super::frames::unqualified(&name));
    words.retain(|word| !["pass", "legacy", "wrapper", "impl"].contains(&word.as_str()));
    words
}

/// The lower-case words of a name in any of the usual styles.
pub fn name_words(name: &str) -> Vec<String> {
    let name = pattern!(r"([A-Z])([A-Z][a-z])").replace_all(name, "$1 $2");
    let words = pattern!(r"[A-Z]+[a-z\d]*|[a-z\d]+").find_iter(&name);
    words.map(|word| word.as_str().to_lowercase()).collect()
}

/// A file's name without its folders and extension.
pub fn file_stem(path: &str) -> &str {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// At most `limit` characters of `text`, with an ellipsis if there were more.
pub fn shortened(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
