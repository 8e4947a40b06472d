//! `firstbad reduce`

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::shrinking::{Display, summary};
use super::{Interrupted, Printout, until_interrupted};
use crate::config::{FILE_NAME, Options, USUAL_TIMEOUT};
use crate::corpus::{self, Dialect, is_executable};
use crate::error::advise;
use crate::reduce::{self, Case, Here, Lab, Progress, Sought, escaped};

/// Shrink an input while it fails in the same way, and name the guilty pass
///
/// With neither --test nor a command, the input's RUN lines are used. The output always holds the
/// best result so far.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  firstbad reduce crash.ll -o small.ll
  firstbad reduce crash.ll -o small.ll -- llc -mtriple=aarch64 {} -o /dev/null
  firstbad reduce crash.ll -o small.ll --test ./interesting.sh")]
pub struct Args {
    /// LLVM IR as text or bitcode; or C or C++, if C-Vise is installed
    input: PathBuf,

    /// Where to write the result
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,

    /// A script as for llvm-reduce: the file is its last argument, and 0 means still interesting
    #[arg(long, value_name = "SCRIPT", conflicts_with = "command")]
    test: Option<PathBuf>,

    /// An argument for the script, before the file
    #[arg(
        long = "test-arg",
        value_name = "ARG",
        requires = "test",
        allow_hyphen_values = true
    )]
    test_args: Vec<String>,

    /// A command that fails, in which {} is the file
    #[arg(last = true)]
    command: Vec<String>,

    /// A folder of tools that comes first on PATH
    #[arg(long, value_name = "DIR")]
    bin: Option<PathBuf>,

    #[command(flatten)]
    effort: Effort,
}

#[derive(clap::Args)]
pub struct Effort {
    /// How many candidates run at once [default: one per core, but one for a script]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    /// Stop reducing after this long [default: go on until nothing more can be removed]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub budget: Option<Duration>,

    /// After this long a run is a hang [default: 30s, and 10s more for each MB of input]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
}

impl Effort {
    pub fn workers(&self) -> usize {
        let cores = std::thread::available_parallelism().ok();
        self.jobs.or(cores).map_or(1, usize::from)
    }

    pub fn limit(&self, bytes: usize) -> Duration {
        let for_size = Duration::from_secs(bytes as u64 / 100_000);
        self.timeout.unwrap_or(USUAL_TIMEOUT + for_size)
    }
}

pub fn run(args: &Args) -> Result<Printout> {
    let case = case_of(args)?;
    if args.output.canonicalize().ok() == Some(args.input.canonicalize()?) {
        return Err(advise("the output is the input", "name another with -o"));
    }
    let display = Display::start(Some(&args.output));
    match until_interrupted(reduce_and_tell(args, case, &display)) {
        Err(error) if error.is::<Interrupted>() => Ok(display.interrupted()),
        ended => ended,
    }
}

async fn reduce_and_tell(args: &Args, case: Case, display: &Display) -> Result<Printout> {
    // A script may well use the same files on each run.
    let is_script = args.test.is_some();
    let workers = match is_script && args.effort.jobs.is_none() {
        true => 1,
        false => args.effort.workers(),
    };
    let mut here = Here(std::env::current_dir()?);
    let mut lab = Lab::open(&mut here, workers, args.effort.limit(case.text.len()))?;
    let sought = match is_script {
        true => Sought::Success,
        false => Sought::of_first_run(&mut lab, &case).await?,
    };
    let signature = sought.signature().cloned();
    if let Some(signature) = &signature {
        display.say(&format!("Keeping: {}", signature.title));
    }
    let watcher = |progress: Progress| display.show(&progress);
    let reduction = reduce::reduce(&mut lab, case, sought, args.effort.budget, &watcher).await?;
    if let Some(obstacle) = reduction.obstacle {
        return Err(obstacle);
    }
    let reduced = &reduction.reduced;
    reduced.save(&args.output)?;
    let output = args.output.display();
    Ok(Printout {
        text: format!("{}Wrote {output}\n", summary(&reduction, lab.runs)),
        json: json!({
            "output": args.output.to_string_lossy(),
            "before": reduction.original.size(),
            "after": reduced.size(),
            "finished": reduction.is_finished,
            "runs": lab.runs,
            "signature": signature,
            "guilty_pass": reduction.guilty_pass,
            "commands": reduced.has_run_lines.then(|| reduced.commands()),
        }),
        status: 0,
    })
}

fn case_of(args: &Args) -> Result<Case> {
    let bins = bins_of(args.bin.as_deref())?;
    if let Some(script) = &args.test {
        let found = Some(std::path::absolute(script)?).filter(|path| is_executable(path));
        let found = found.or_else(|| which::which(script).ok()).ok_or_else(|| {
            let cause = format!("{} is missing or not executable", script.display());
            advise(cause, "check its path, and `chmod +x` it")
        })?;
        let words = [found.display().to_string()].into_iter();
        let words = words.chain(args.test_args.iter().cloned());
        let words: Vec<_> = words.map(|w| escaped(&w)).chain(["%s".into()]).collect();
        let mut case = Case::of_command(&args.input, &words, bins)?;
        (case.has_run_lines, case.test.runs_alone) = (false, false);
        return Ok(case);
    }
    if args.command.is_empty() {
        return lit_case(&args.input, &settings()?.0, bins);
    }
    let mark_input = |word: &String| match Path::new(word) == args.input {
        true => "%s".to_owned(),
        false => escaped(word).replace("{}", "%s"),
    };
    let words: Vec<String> = args.command.iter().map(mark_input).collect();
    if !words.iter().any(|word| word.contains("%s")) {
        return Err(advise(
            "the command does not mention the input",
            "put {} where the file's name goes",
        ));
    }
    Case::of_command(&args.input, &words, bins)
}

fn bins_of(bin: Option<&Path>) -> Result<Vec<String>> {
    let Some(bin) = bin else {
        return Ok(Vec::new());
    };
    let found = bin.canonicalize().ok().filter(|path| path.is_dir());
    let found = found.ok_or_else(|| {
        let cause = format!("{} is not a folder", bin.display());
        advise(cause, "give as --bin the folder that holds the compiler")
    })?;
    Ok(vec![found.display().to_string()])
}

/// What `firstbad.toml` says about reproducers, and where they are. No repository is needed.
pub fn settings() -> Result<(Dialect, Vec<PathBuf>)> {
    let path = Some(Path::new(FILE_NAME)).filter(|path| path.exists());
    let file = path.map(Options::read).transpose()?.unwrap_or_default();
    let dialect = Dialect {
        features: file.features,
        substitutions: file.substitutions,
        default_run: file.run,
        sandbox: file.sandbox,
    };
    Ok((dialect, file.corpus))
}

fn lit_case(input: &Path, dialect: &Dialect, bins: Vec<String>) -> Result<Case> {
    let has_no_command = || {
        advise(
            format!("{} is not a file with a `RUN:` line", input.display()),
            "give the failing command after `--`, or a script with --test",
        )
    };
    std::fs::File::open(input).map_err(|error| {
        anyhow::Error::new(error).context(format!("cannot read {}", input.display()))
    })?;
    let reproducer = corpus::Reproducer::of_file(input, dialect)?.ok_or_else(has_no_command)?;
    Case::of_reproducer(reproducer, bins)?.ok_or_else(has_no_command)
}

/// Judge a candidate for llvm-reduce or C-Vise, when `firstbad reduce` has started one of them
#[derive(clap::Args)]
pub struct InterestingArgs {
    question: PathBuf,
    candidate: PathBuf,
}

pub async fn interesting(args: InterestingArgs) -> Result<Printout> {
    let holds = reduce::is_interesting(&args.question, &args.candidate).await?;
    Ok(Printout {
        text: String::new(),
        json: json!({ "interesting": holds }),
        status: u8::from(!holds),
    })
}
