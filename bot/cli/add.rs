//! `firstbad add`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use super::Printout;
use super::reduce::{Effort, settings};
use super::shrinking::{Display, summary};
use crate::corpus;
use crate::intake::{self, Intake, Request};
use crate::reduce::{self, Case, Here, Lab, Progress, Sought};
use crate::text::quoted;

/// Make a small reproducer that stands alone out of a log or a crash, and add it to the corpus
///
/// It runs the failed command's compiler on this machine. Exits with 0 if the reproducer is added,
/// 1 if the corpus has that failure already, and 2 if it cannot be reproduced.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  firstbad add build.log
  firstbad add /tmp/parser-1a2b3c.sh
  firstbad add build/compile_commands.json --file src/parser.cpp
  firstbad add crash.bc -- llc-19 -O2 {}")]
pub struct Args {
    /// A build's log (`-` for standard input), either file of a clang crash pair,
    /// compile_commands.json, or a file with RUN lines
    input: PathBuf,

    /// The command that fails on the input, in which {} is the file
    #[arg(last = true)]
    command: Vec<String>,

    /// The source file whose entry in compile_commands.json fails
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,

    /// Where a log's build ran, or where its sources are [default: here, or beside the log]
    #[arg(long, short = 'C', value_name = "DIR")]
    directory: Option<PathBuf>,

    /// A folder with the compiler to use [default: the one that the command names]
    #[arg(long, value_name = "DIR")]
    bin: Option<PathBuf>,

    /// The folder to add it to [default: the first corpus in firstbad.toml, or else ./corpus]
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,

    /// Keep the input whole
    #[arg(long)]
    no_reduce: bool,

    /// Add it even if the corpus has the same failure
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    effort: Effort,
}

pub async fn run(args: Args) -> Result<Printout> {
    let (dialect, mut folders) = settings()?;
    folders.splice(..0, args.corpus.clone());
    let home = folders.first().cloned().unwrap_or("corpus".into());
    let request = Request {
        input: args.input.clone(),
        command: args.command.clone(),
        file: args.file.clone(),
        directory: args.directory.clone(),
        bin: args.bin.as_deref().map(std::path::absolute).transpose()?,
        dialect,
    };
    let display = Display::start(None);
    // In an empty folder, a case that fails is seen to need nothing beside it.
    let empty = tempfile::tempdir()?;
    let mut here = Here(empty.path().to_owned());
    let limit = args.effort.limit(LARGE_TRANSLATION_UNIT);
    let mut lab = Lab::open(&mut here, args.effort.workers(), limit)?;
    let intake = intake::take(&mut lab, &request).await?;
    intake.notes.iter().for_each(|note| display.say(note));
    display.say(&format!("It fails: {}", intake.signature.title));

    let known = corpus_in(folders.iter().chain([&home]), &request.dialect)?;
    let duplicate = intake.duplicate_in(&mut lab, known).await?;
    let mut json = json!({
        "added": null,
        "duplicate_of": duplicate,
        "signature": intake.signature,
        "notes": intake.notes,
    });
    let mut text = String::from_iter(
        duplicate
            .iter()
            .map(|name| format!("Duplicate of {name}\n")),
    );
    if duplicate.is_some() && !args.force {
        text += "Nothing was added; --force adds it all the same\n";
        let status = 1;
        return Ok(Printout { text, json, status });
    }

    let Intake {
        mut case,
        signature,
        ..
    } = intake;
    if !args.no_reduce && reduce::is_reducible(&signature) {
        let (sought, budget) = (Sought::Failure(Box::new(signature)), args.effort.budget);
        let watcher = |progress: Progress| display.show(&progress);
        let reduction = reduce::reduce(&mut lab, case, sought, budget, &watcher).await?;
        match &reduction.obstacle {
            Some(obstacle) => text += &format!("It is kept whole; {obstacle:#}\n"),
            None => text += &summary(&reduction, lab.runs),
        }
        json["guilty_pass"] = json!(reduction.guilty_pass);
        json["before"] = json!(reduction.original.size());
        case = reduction.reduced;
    }
    let path = save(&case, &home)?.display().to_string();
    text += &format!(
        "Added {path}\nBisect it with: firstbad bisect {}\n",
        quoted(&path)
    );
    json["added"] = json!(path);
    json["after"] = json!(case.size());
    json["commands"] = json!(case.commands());
    let status = 0;
    Ok(Printout { text, json, status })
}

/// The size of input that the default time limit allows for, since the real one is not yet known.
const LARGE_TRANSLATION_UNIT: usize = 10_000_000;

fn corpus_in<'a>(
    folders: impl Iterator<Item = &'a PathBuf>,
    dialect: &corpus::Dialect,
) -> Result<Vec<corpus::Reproducer>> {
    let folders: std::collections::BTreeSet<_> = folders.filter(|path| path.exists()).collect();
    let mut reproducers = Vec::new();
    for folder in folders {
        reproducers.extend(corpus::all_in(folder, dialect)?);
    }
    Ok(reproducers)
}

/// Under its own name, with a number if that is taken.
fn save(case: &Case, folder: &Path) -> Result<PathBuf> {
    std::fs::create_dir_all(folder)
        .with_context(|| format!("cannot create {}", folder.display()))?;
    let (stem, extension) = case.name.rsplit_once('.').unwrap_or((&case.name, "test"));
    let numbered = (2..).map(|number| format!("{stem}-{number}.{extension}"));
    let mut paths = [case.name.clone()]
        .into_iter()
        .chain(numbered)
        .map(|name| folder.join(name));
    let path = paths
        .find(|path| !path.exists())
        .expect("the numbers never end");
    case.save(&path).map(|()| path)
}
