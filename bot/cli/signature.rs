//! `firstbad signature`

use std::path::PathBuf;

use anyhow::Result;

use super::Printout;
use crate::files::read_input;
use crate::signature::Signature;

/// Say what failure a log shows, and give it a key that is equal for the same failure
///
/// Exits with 0 if the log shows a failure, and 1 if it shows none.
#[derive(clap::Args)]
pub struct Args {
    /// A compiler's output or a whole CI log; `-` for standard input
    log: PathBuf,
}

pub fn run(args: &Args) -> Result<Printout> {
    let log = read_input(&args.log)?;
    let Some(signature) = Signature::from_log(&log) else {
        return Ok(Printout {
            text: "The log shows no failure.\n".to_owned(),
            json: serde_json::json!({ "kind": null, "title": null, "key": null }),
            status: 1,
        });
    };
    let mut text = format!(
        "{}\n\nkind      {}\nkey       {}\n",
        signature.title, signature.kind, signature.key
    );
    text.extend(
        signature
            .pass
            .iter()
            .map(|pass| format!("pass      {pass}\n")),
    );
    text.extend(
        signature
            .function
            .iter()
            .map(|function| format!("function  {function}\n")),
    );
    if !signature.excerpt.is_empty() {
        text += &format!("\n{}\n", signature.excerpt.trim_end());
    }
    Ok(Printout {
        text,
        json: serde_json::to_value(signature)?,
        status: 0,
    })
}
