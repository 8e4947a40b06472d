//! Which of a failure's facts make up its key.

use super::{Kind, Signature, frames, normalize, signal};

/// The kind, then the facts that stay the same from one log of a failure to the next.
pub fn of(signature: &Signature) -> String {
    let message = Some(signature.message.clone());
    let pass = signature.suspect_pass().map(normalize::pass);
    let stem = |path: &Option<String>| Some(normalize::file_stem(path.as_ref()?).to_owned());
    let file = stem(&signature.source_file);
    let callers = signature.callers();
    let caller = |depth: usize| Some(callers.get(depth)?.to_string());
    let facts = match signature.kind {
        Kind::Hang | Kind::WrongOutput | Kind::UnexpectedPass | Kind::OutOfMemory => vec![],
        Kind::Rejected | Kind::Other => vec![message],
        Kind::TestFailed => vec![signature.test.clone()],
        Kind::CheckMismatch => vec![message, stem(&signature.test)],
        // A pasted stack dump rarely names its signal, so that counts only in the place's stead.
        Kind::Crash if pass.is_none() && callers.is_empty() => {
            vec![message, signature.signal.map(signal::name)]
        }
        Kind::Crash | Kind::StackOverflow | Kind::Sanitizer => {
            vec![message, pass, file, caller(0), caller(1)]
        }
        Kind::Verifier | Kind::CannotSelect => vec![message, pass],
        Kind::Assertion | Kind::Unreachable | Kind::Fatal | Kind::InternalError | Kind::Panic => {
            let function = signature
                .source_function
                .as_deref()
                .map(frames::unqualified);
            let caller = caller(0).filter(|_| signature.is_from_header());
            vec![message, pass, file, function.map(str::to_owned), caller]
        }
    };
    let facts = facts.into_iter().flatten().filter(|fact| !fact.is_empty());
    let parts: Vec<String> = [signature.kind.to_string()]
        .into_iter()
        .chain(facts)
        .collect();
    parts.join(" | ")
}
