//! Both kinds of install, run with their sources gone, and the files that come with them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::demo::run_demo;
use crate::served::{Served, project, settled, with_bug};
use crate::toy::Ran;

const TOP: &str = env!("CARGO_MANIFEST_DIR");
const BUILT: &str = env!("CARGO_BIN_EXE_firstbad");

#[test]
#[ignore = "takes a minute; run .ci/full"]
fn an_install_from_git_works_on_its_own() {
    let install = Install::start();
    // Cargo names its clone after the repository, so this one's can be told from the user's.
    let name = format!("firstbad-test-{}", fastrand::u64(..));
    install.script(&format!(
        r#"mv sources {name} && cd {name}
        git init --quiet && git add --force --all
        git -c user.name=Toy -c user.email=toy@example.com commit --quiet --message Sources
        trap 'rm -rf "${{CARGO_HOME:-$HOME/.cargo}}"/git/*/{name}-*' EXIT
        cargo install --debug --locked --root "$ROOT" --git "file://$PWD""#
    ));
    install.check();
}

#[test]
#[ignore = "takes a minute; run .ci/full"]
fn an_install_from_the_packages_works_on_its_own() {
    let install = Install::start();
    install.script(
        r#"(cd sources && cargo package --workspace --no-verify --locked --target-dir ../made)
        for crate in made/package/*.crate; do tar xzf "$crate"; done
        mv firstbad-optimizer-* optimizer && cd firstbad-*
        patch='patch.crates-io.firstbad-optimizer.path="../optimizer"'
        cargo update --offline --config "$patch" firstbad-optimizer
        cargo install --debug --locked --offline --config "$patch" --root "$ROOT" --path ."#,
    );
    install.check();
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = r#"source <("$0" completions bash)
        COMP_WORDS=(firstbad "$@") COMP_CWORD=$#
        _firstbad firstbad "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo -n "${COMPREPLY[@]}""#;
    let complete = |words: &[&str]| {
        Ran::of(Command::new("bash").args(["-c", script, BUILT]).args(words)).stdout
    };
    assert_eq!(complete(&["bi"]), "bisect");
    assert_eq!(complete(&["bisect", "--goo"]), "--good");
    assert_eq!(complete(&["status", "--js"]), "--json");
    assert_eq!(complete(&["conf"]), "");
    for shell in ["zsh", "Fish"] {
        let ran = Ran::of(Command::new(BUILT).args(["completions", shell]));
        assert!(ran.stdout.contains("find-fix"));
    }
}

#[test]
#[ignore = "needs systemd; run .ci/full"]
fn systemd_accepts_the_unit() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("firstbad.service");
    let unit = include_str!("../../deploy/firstbad.service");
    fs::write(&path, unit.replace("/usr/local/bin/firstbad", BUILT)).unwrap();
    let ran = Ran::of(Command::new("systemd-analyze").arg("verify").arg(path));
    assert_eq!(ran.status, 0);
    assert!(!ran.stderr.contains("firstbad.service"));
}

/// A copy of the working tree in `sources`, and a turn at the target folder that installs share.
struct Install {
    folder: TempDir,
    root: TempDir,
    target: PathBuf,
    turn: fs::File,
}

impl Install {
    fn start() -> Self {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("install");
        fs::create_dir_all(&target).unwrap();
        let install = Self {
            folder: tempfile::tempdir().unwrap(),
            root: tempfile::tempdir().unwrap(),
            turn: fs::File::create(target.join("turn")).unwrap(),
            target,
        };
        install.turn.lock().unwrap();
        // Building in the tests' own target folder would replace the program that they are running.
        // A copy of its dependencies spares compiling them.
        install.script(
            r#"mkdir sources
            (cd "$TOP" && git ls-files -z --cached --others --exclude-standard |
                tar c --null --ignore-failed-read --files-from -) | tar x -C sources
            mkdir -p "$CARGO_TARGET_DIR/debug" && cd "$CARGO_TARGET_DIR/debug"
            test -d deps ||
                tar c --format posix -C "$(dirname "$BUILT")" --exclude '*firstbad*' \
                    --exclude 'integration-*' .fingerprint build deps | tar x
            rm -rf {.fingerprint,build,deps}/*firstbad*"#,
        );
        install
    }

    fn script(&self, script: &str) {
        let mut shell = Command::new("bash");
        shell.args(["-euo", "pipefail", "-c", script]);
        shell.envs([("TOP", TOP), ("BUILT", BUILT), ("CARGO_INCREMENTAL", "0")]);
        shell.envs([
            ("ROOT", self.root.path()),
            ("CARGO_TARGET_DIR", &self.target),
        ]);
        assert_eq!(Ran::of(shell.current_dir(&self.folder)).status, 0);
    }

    fn check(self) {
        self.folder.close().unwrap();
        drop(self.turn);
        let program = |name| self.root.path().join("bin").join(name);
        let (firstbad, opt) = (program("firstbad"), program("firstbad-opt"));
        let fault = "type-promotion-bitcast";
        assert_eq!(run_demo(&firstbad, &["--fault", fault]), [fault]);

        let mut toy = project();
        toy.extend(4, |n, files| with_bug(n, files, n >= 3));
        toy.write("one.ll", "define i8 @f() {\n%x = add i8 1, 2\nret i8 %x\n}");
        let command = |program: &Path, arguments: &[&str]| {
            let mut command = toy.sealed(program.to_str().unwrap());
            command.args(arguments);
            command
        };
        let folded = Ran::of(&mut command(&opt, &["-instsimplify", "-S", "one.ll"]));
        assert!(folded.stdout.contains("ret i8 3"));
        let bisect = ["bisect", "--json", "--state", "other", "corpus/crash.c"];
        Ran::of(&mut command(&firstbad, &bisect)).assert_blames(&toy.commits[3]);

        let served = Served::of(&toy, command(&firstbad, &["serve", "--json"]));
        assert_eq!(settled(&toy)["regressions"][0]["culprit"], toy.commits[3]);
        assert_eq!(served.get("/healthz").status, 200);
    }
}
