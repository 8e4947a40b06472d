//! Rounds of probes on a real repository. Builds wait for each other through files in `signals`.

use std::fs;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::bench::{Bench, Wanted};
use super::{Observer, Triage};
use crate::config::Options;
use crate::corpus::Reproducer;
use crate::probe::{Source, Test};
use crate::search::{On, Runs};
use crate::verdict::Verdict;

struct Rig {
    folder: tempfile::TempDir,
    triage: Triage,
    observer: Observer,
    sources: Vec<Source>,
}

/// The program is a script that reads its number from the path at which it was built.
const BUILD: &str = r##"mkdir -p out; cp number out/; echo "#!/bin/sh
[ \$(cat '$PWD/out/number') = $(cat number) ] || exit 1; . '$PWD/out/run'" >out/cc; chmod +x out/cc
cp run out/; . ./steps"##;

const PRELUDE: &str = r#"signal() { touch "$SIGNALS/$1"; }
await() { until [ -e "$SIGNALS/$1" ]; do sleep 0.02; done; }"#;

impl Rig {
    /// A commit for each pair: what its build does, and what its program does.
    async fn new(slots: usize, stores: bool, commits: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (repo, signals) = (folder.path().join("repo"), folder.path().join("signals"));
        fs::create_dir(&signals).unwrap();
        let git = git2::Repository::init(&repo).unwrap();
        let author = git2::Signature::now("Toy", "toy@example.com").unwrap();
        let (mut parent, mut ids) = (None, Vec::new());
        for (number, (steps, run)) in commits.iter().enumerate() {
            let script = |text| format!("SIGNALS='{}'\n{PRELUDE}\n{text}", signals.display());
            let mut tree = git.treebuilder(None).unwrap();
            for (name, text) in [
                ("number", number.to_string()),
                ("steps", script(steps)),
                ("run", script(run)),
            ] {
                tree.insert(name, git.blob(text.as_bytes()).unwrap(), 0o100644)
                    .unwrap();
            }
            let tree = git.find_tree(tree.write().unwrap()).unwrap();
            let parents = Vec::from_iter(&parent);
            let id = git
                .commit(Some("HEAD"), &author, &author, "c", &tree, &parents)
                .unwrap();
            parent = git.find_commit(id).ok();
            ids.push(id.into());
        }
        let options = Options {
            repo: Some(repo.display().to_string()),
            state: Some(folder.path().join("state")),
            build: Some(BUILD.into()),
            artifacts: Vec::from_iter(stores.then(|| "out".into())),
            slots: NonZeroUsize::new(slots),
            ..Options::default()
        };
        let observer: Observer = Arc::new(drop);
        let config = options.resolve_over(Options::default()).unwrap();
        let triage = Triage::open(config, &observer).await.unwrap();
        let mut sources = Vec::new();
        for id in &ids {
            sources.push(triage.source(id).await.unwrap());
        }
        Self {
            folder,
            triage,
            observer,
            sources,
        }
    }

    /// Builds the first commit, to tie the test to.
    async fn open(&mut self) -> (Bench<'_>, Test, &[Source]) {
        let mut bench = Bench::open(&mut self.triage, &self.observer).await.unwrap();
        let reproducer =
            Reproducer::of_command(&["out/cc".into()], &self.folder.path().join("repo"));
        let mut tests = bench
            .bind(&self.sources[0], vec![reproducer])
            .await
            .unwrap();
        (bench, tests.remove(0), &self.sources)
    }

    fn signals(&self) -> PathBuf {
        self.folder.path().join("signals")
    }
}

fn wanted(bench: &Bench, test: &Test, source: &Source, after: Option<&Source>) -> Wanted {
    Wanted {
        source: source.clone(),
        on: On::Any,
        jobs: vec![bench.job(test, Runs::ONCE)],
        after: after.map(Source::key),
    }
}

#[tokio::test]
async fn builds_run_side_by_side_and_stored_ones_run_where_they_were_built() {
    let meet = |me| format!("signal {me}; await a; await b; await c");
    let steps = [
        "".into(),
        meet("a"),
        meet("b"),
        meet("c"),
        "".into(),
        "".into(),
    ];
    let commits = Vec::from_iter(steps.iter().map(|steps| (steps.as_str(), "")));
    let mut rig = Rig::new(3, true, &commits).await;
    let (mut bench, test, sources) = rig.open().await;
    for round in 1..=2 {
        let all = sources
            .iter()
            .chain(&sources[5..])
            .map(|s| wanted(&bench, &test, s, None));
        bench.probe_all(all.collect(), |_, _| true).await.unwrap();
        assert_eq!(bench.builds_made, 6);
        for source in &sources[..5] {
            assert_eq!(
                bench.ledger.verdicts(&test, &source.key()),
                vec![&Verdict::Passes; round]
            );
        }
    }
    let warm: Vec<String> = bench.warm_sources().into_iter().flatten().collect();
    assert_eq!(warm.len(), 3);
    for key in warm {
        let (now, then) = bench.built_tree(&key).unwrap();
        let program = fs::read_to_string(now.join("out/cc")).unwrap();
        assert!(now.join("steps").exists() && program.contains(then.to_str().unwrap()));
    }
}

#[tokio::test]
async fn a_build_is_made_on_top_of_the_source_asked_for_even_one_still_to_come() {
    let mut rig = Rig::new(3, false, &[("", ""); 4]).await;
    let (mut bench, test, s) = rig.open().await;
    let all = [(1, None), (2, Some(&s[0])), (3, Some(&s[2]))];
    let all = all.map(|(n, after)| wanted(&bench, &test, &s[n], after));
    bench.probe_all(all.into(), |_, _| true).await.unwrap();
    let after = |n: usize| {
        bench
            .ledger
            .builds_of(&s[n].key())
            .next()
            .unwrap()
            .after
            .clone()
    };
    assert_eq!(
        [1, 2, 3].map(after),
        [None, Some(s[0].key()), Some(s[2].key())]
    );
    assert_eq!(
        bench.warm_sources(),
        [Some(s[3].key()), Some(s[1].key()), None]
    );
}

#[tokio::test]
async fn what_no_longer_matters_is_cancelled_or_never_started_and_leaves_a_usable_worktree() {
    let stalls = "trap 'rm half; exit 1' TERM; touch kept half; signal stalled; await never";
    let commits = [
        ("", ""),
        (stalls, ""),
        ("await stalled", ""),
        ("signal never", ""),
        ("[ -e kept -a ! -e half ]", ""),
    ];
    let mut rig = Rig::new(2, true, &commits).await;
    let (mut bench, test, s) = rig.open().await;
    let all = [1, 2, 3].map(|n| wanted(&bench, &test, &s[n], None));
    let mut asked = Vec::new();
    let still_matters = |bench: &Bench, index| {
        asked.push((index, bench.ledger.verdicts(&test, &s[2].key()).len()));
        false
    };
    bench.probe_all(all.into(), still_matters).await.unwrap();
    assert_eq!(asked, [(0, 1), (2, 1)]);
    assert_eq!(bench.ledger.builds().len(), 2);

    let next = vec![wanted(&bench, &test, &s[4], None)];
    bench.probe_all(next, |_, _| true).await.unwrap();
    let build = &bench.ledger.builds()[2].build;
    assert_eq!(
        (&build.failure, build.clean, &build.after),
        (&None, false, &None)
    );
}

#[tokio::test]
async fn a_timeout_counts_only_when_repeated_with_nothing_else_of_ours_running() {
    let crowds = r#"signal crowded; await tried; sleep 3; rm "$SIGNALS/crowded""#;
    let suffers = r#"if [ -e "$SIGNALS/crowded" ]; then signal tried; await never; fi"#;
    let mut rig = Rig::new(
        2,
        true,
        &[("", ""), (crowds, ""), ("await crowded", suffers)],
    )
    .await;
    let signals = rig.signals();
    let (mut bench, test, s) = rig.open().await;
    let mut all = [1, 2].map(|n| wanted(&bench, &test, &s[n], None));
    all[1].jobs[0].limit = Duration::from_secs(2);
    bench.probe_all(all.into(), |_, _| true).await.unwrap();
    assert!(signals.join("tried").exists());
    assert_eq!(
        bench.ledger.verdicts(&test, &s[2].key()),
        [&Verdict::Passes]
    );
}
