//! The order of a reduction: the failing stage, the failing function, the command, then each pass.

use anyhow::Result;
use firstbad_optimizer::ir::Module;
use firstbad_optimizer::parse::parse_bytes;
use firstbad_optimizer::verify::verify;

use super::case::Shape;
use super::defined::Guard;
use super::edits::{self, Choice, Edits, PASSES, prune};
use super::search::Search;
use super::{Case, command, external};
use crate::error::advise;

pub async fn shrink(search: &mut Search<'_, '_>) -> Result<()> {
    command::keep_failing_stage(search).await?;
    let module = match read(search.best()) {
        Ok(module) => module,
        Err(why) => return external::shrink(search, &why).await,
    };
    search.set_shape(Shape::of(&module));
    let guard = Guard::set_up(search, &module).await?;
    let mut shrinker = Shrinker {
        search,
        module,
        guard,
    };
    if !shrinker.isolate().await? && !shrinker.survives_printing().await? {
        let why = "it does not fail the same way once firstbad has printed it";
        return external::shrink(search, why).await;
    }
    shrinker.search.drop_symbolizer().await?;
    command::cut(shrinker.search).await?;
    if shrinker.search.sought.signature().is_none() {
        shrinker.try_sound_programs_first().await?;
    }
    let commands = shrinker.search.best().commands();
    shrinker.run_passes().await?;
    // A smaller input may need fewer passes, and so on.
    command::cut(shrinker.search).await?;
    if shrinker.search.best().commands() != commands {
        shrinker.run_passes().await?;
    }
    Ok(())
}

/// The error says why the case is not for our own reducer.
pub fn read(case: &Case) -> Result<Module, String> {
    if case.is_c() {
        return Err("it is C or C++".to_owned());
    }
    let module = parse_bytes(&case.text).map_err(|error| {
        let (line, column, message) = (error.line, error.column, error.message);
        format!("firstbad cannot read it as IR ({line}:{column} after any RUN lines: {message})")
    })?;
    match verify(&module) {
        Ok(()) => Ok(module),
        Err(broken) => Err(format!("it is not valid IR ({})", broken.complaints[0])),
    }
}

struct Shrinker<'s, 'a, 'b> {
    search: &'s mut Search<'a, 'b>,
    /// The best case, read afresh after each pass so that its tables shrink with it.
    module: Module,
    guard: Guard,
}

impl Shrinker<'_, '_, '_> {
    /// Looks for a few functions that fail without all the others.
    async fn isolate(&mut self) -> Result<bool> {
        self.search.stage = "functions";
        let signature = self.search.sought.signature();
        let named = signature.and_then(|signature| signature.function.as_deref());
        let mut has_shrunk = false;
        if let Some(name) = named.or(self.guard.entry_point()) {
            let edits = edits::around_function(&self.module, name);
            has_shrunk = self.try_edits(&edits, Choice::One).await?;
        }
        while self.module.definitions().nth(1).is_some()
            && (self.try_edits(&edits::groups_of_functions(&self.module), Choice::One)).await?
        {
            has_shrunk = true;
        }
        Ok(has_shrunk)
    }

    /// A large input is dear to test, so this waits until no part of it has been seen to hold.
    async fn survives_printing(&mut self) -> Result<bool> {
        let given = self.search.best().clone();
        if self
            .search
            .try_instead(given.with_module(&self.module))
            .await?
        {
            return Ok(true);
        }
        check_holds(self.search, &given).await.map(|()| false)
    }

    /// A script has the last word on what is interesting. But one that needs `main` most likely runs
    /// it, and then the interpreter turns a broken program down much sooner.
    async fn try_sound_programs_first(&mut self) -> Result<()> {
        self.guard = Guard::if_possible(&self.module);
        if self.guard.entry_point().is_some() {
            self.run_passes().await?;
        }
        self.guard = Guard::default();
        Ok(())
    }

    /// Goes round the passes until none has anything left to do.
    async fn run_passes(&mut self) -> Result<()> {
        let mut idle = 0;
        for pass in PASSES.iter().cycle() {
            if idle == PASSES.len() {
                break;
            }
            self.search.stage = pass.name;
            idle += 1;
            while self
                .try_edits(&(pass.edits)(&self.module), pass.choice)
                .await?
            {
                idle = 0;
                if matches!(pass.choice, Choice::Many) {
                    break;
                }
            }
        }
        Ok(())
    }

    async fn try_edits(&mut self, edits: &Edits, choice: Choice) -> Result<bool> {
        let (base, module, guard) = (self.search.best().clone(), &self.module, &self.guard);
        let make = |chosen: &[usize]| {
            let module = edited(module, edits, chosen)?;
            guard.admits(&module).then(|| base.with_module(&module))
        };
        let has_shrunk = match choice {
            Choice::Many => self.search.sweep(edits.count, make).await?,
            Choice::One => {
                let found = self.search.first_of(0..edits.count, |&edit| make(&[edit]));
                found.await?.is_some()
            }
        };
        if has_shrunk {
            self.module = read(self.search.best()).map_err(anyhow::Error::msg)?;
        }
        Ok(has_shrunk)
    }
}

/// `None` if the result is not valid IR.
pub(super) fn edited(module: &Module, edits: &Edits, chosen: &[usize]) -> Option<Module> {
    let mut module = module.clone();
    edits.apply(&mut module, chosen);
    prune(&mut module);
    verify(&module).is_ok().then_some(module)
}

/// Fails unless the case shows what is sought.
pub(super) async fn check_holds(search: &mut Search<'_, '_>, case: &Case) -> Result<()> {
    if search.fails_on(super::Side::Failing, case).await? {
        return Ok(());
    }
    let (_, log) = search.lab.log(case, search.lab.limit).await?;
    let said = crate::text::last_lines(&log, 5);
    Err(match search.sought.signature() {
        Some(_) => super::obstacle(
            "it does not fail the same way each time, or from another folder",
            "say what is interesting with --test SCRIPT",
        ),
        None => advise(
            format!("the script does not find the input interesting\n{said}").trim_end(),
            "it must exit with 0 for the file that is its last argument",
        ),
    })
}
