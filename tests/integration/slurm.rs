//! Probes on a real Slurm, with whatever may happen to a job, a node or the coordinator.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::cluster::Cluster;
use crate::isolated::isolated;
use crate::mishaps::{self, assert_unharmed};
use crate::served::{self, Served};
use crate::toy::{BUILD, Ran, Toy, eventually, is_running};

/// From the third build on, one that finds the file `stall` takes it and waits for `go`.
const STALL: &str = r#"env >"$TOY/env"
if [ $(wc -l <"$TOY/builds.log") -ge 3 ] && rm "$TOY/stall"; then
    echo $SLURM_JOB_ID $SLURMD_NODENAME $$ $PPID $(git rev-parse HEAD) >"$TOY/draft"
    mv "$TOY/draft" "$TOY/stalled"
    until [ -e "$TOY/go" ]; do sleep 0.1; done
fi
"#;

const TABLE: &str = "[slurm]\nshared = 'shared'\n";

fn toy(settings: &str) -> Toy {
    let toy = mishaps::toy(|_, files| {
        files.set("build.sh", &format!("{STALL}{BUILD}"));
        files.set("src/a.sh", "[ \"$HOME\" != /scratch ] || exit 0\n");
    });
    toy.write(
        "cluster.toml",
        format!("state = 'state'\n{TABLE}{settings}"),
    );
    toy
}

fn bisect(toy: &Toy, cluster: &Cluster) -> Command {
    let range = ["--good", &toy.commits[0], "crash.c"];
    let flags = ["--config", "cluster.toml", "--artifact", "out"];
    cluster.connect(toy.bisect_command(&[&range[..], &flags].concat()))
}

/// All of a report but the path that the search took, and the patch with its date.
#[track_caller]
fn assert_same_as_local(toy: &Toy, ran: &Ran) {
    let gist = |ran: &Ran| {
        let mut json = ran.json.clone();
        for varying in [
            "/steps",
            "/builds",
            "/confidence",
            "/longest_untested",
            "/revert/patch_file",
            "/revert/patch",
        ] {
            *json.pointer_mut(varying).unwrap() = Value::Null;
        }
        for row in json["evidence"].as_array_mut().unwrap() {
            *row = serde_json::json!([row["role"], row["commit"], row["verdict"]]);
        }
        json
    };
    assert_unharmed(toy, ran);
    assert_eq!(ran.json["revert"]["status"], "verified");
    assert_eq!(gist(ran), gist(&toy.bisect_all(&["--artifact", "out"])));
}

struct Stalled {
    job: String,
    node: String,
    /// Of the build script, and of the shell around it.
    pids: [String; 2],
    commit: String,
}

impl Stalled {
    /// The pid of firstbad on the node.
    fn firstbad(&self, cluster: &Cluster) -> String {
        cluster.shell(&format!("cut -d' ' -f4 /proc/{}/stat", self.pids[1]))
    }

    fn wait(toy: &Toy) -> Self {
        eventually(|| toy.path("stalled").exists());
        let line = fs::read_to_string(toy.path("stalled")).unwrap();
        fs::remove_file(toy.path("stalled")).unwrap();
        let words = Vec::from_iter(line.split_whitespace().map(str::to_owned));
        let [job, node, script, shell, commit] = words.try_into().unwrap();
        let pids = [script, shell];
        Self {
            job,
            node,
            pids,
            commit,
        }
    }
}

/// Runs a bisection, and `meanwhile` once one of its builds has stalled.
fn disturbed(toy: &Toy, mut bisect: Command, meanwhile: impl FnOnce(Stalled)) -> Ran {
    toy.write("stall", "");
    let ran = std::thread::spawn(move || Ran::of(&mut bisect));
    meanwhile(Stalled::wait(toy));
    ran.join().unwrap()
}

#[test]
#[ignore = "needs Slurm and root; run .ci/full"]
fn gives_the_same_report_as_a_local_run_and_exports_no_secret() {
    isolated(|| {
        let settings = "slots = 3\npartition = 'p'\naccount = 'compilers'\ncpus = 2\nmemory = '100MiB'\ntime-limit = '5m'\nexport = ['SITE_*']";
        let toy = toy(settings);
        let cluster = Cluster::start(&toy, 2);
        let mut bisect = bisect(&toy, &cluster);
        for name in ["FIRSTBAD_GITHUB_TOKEN", "DATABASE_URL", "SITE_PASSWORD"] {
            bisect.env(name, "hush-hush");
        }
        bisect.env("SITE_ROOT", "/a b").env("CFLAGS", "-O1");
        let ran = disturbed(&toy, bisect, |stalled| {
            let asked = cluster.shell(&format!("squeue -h -j {} -o '%P %a %c %m %l'", stalled.job));
            assert_eq!(asked, "p compilers 2 100M 5:00");
            assert_eq!(
                cluster.shell("grep -rl hush-hush . \"$TOY/shared\" \"$TOY/env\" || :"),
                ""
            );
            toy.write("go", "");
        });
        let seen = fs::read_to_string(toy.path("env")).unwrap();
        for variable in ["SITE_ROOT=/a b", "CFLAGS=-O1", "SLURM_CPUS_PER_TASK=2"] {
            assert!(seen.lines().any(|line| line == variable), "{seen}");
        }
        assert_eq!(fs::read_dir(toy.path("shared/jobs")).unwrap().count(), 0);
        assert!(toy.path("state/firstbad.db").exists() && !toy.path("state/builds").exists());
        assert_same_as_local(&toy, &ran);
    });
}

#[test]
#[ignore = "needs Slurm and root; run .ci/full"]
fn a_cancelled_requeued_or_timed_out_job_is_tried_again() {
    isolated(|| {
        let toy = toy("");
        let cluster = Cluster::start(&toy, 2);
        let ran = disturbed(&toy, bisect(&toy, &cluster), |mut stalled| {
            for mishap in ["scancel", "scontrol requeue"] {
                toy.write("stall", "");
                cluster.shell(&format!("{mishap} {}", stalled.job));
                stalled = Stalled::wait(&toy);
            }
            cluster.shell(&format!(
                "scontrol update JobId={} TimeLimit=1; scontrol update JobId={0} EndTime=now+2",
                stalled.job
            ));
        });
        for told in ["ended as CANCELLED", "was requeued", "ended as TIMEOUT"] {
            assert!(ran.stderr.contains(told), "{told}");
        }
        assert_same_as_local(&toy, &ran);
    });
}

#[test]
#[ignore = "needs Slurm and root; run .ci/full"]
fn a_killed_node_costs_no_verdict_and_its_zombie_gets_a_slot_to_itself() {
    isolated(|| {
        let toy = toy("");
        let mut cluster = Cluster::start(&toy, 2);
        let (mut lost, mut zombie) = (None, String::new());
        let ran = disturbed(&toy, bisect(&toy, &cluster), |stalled| {
            // firstbad on the node is frozen, so that nothing can stop its build.
            zombie = stalled.firstbad(&cluster);
            cluster.shell(&format!("kill -STOP {zombie}"));
            cluster.kill_node(&stalled.node);
            lost = Some(stalled);
        });
        let lost = lost.unwrap();
        assert!(is_running(&lost.pids[0]) && toy.path("shared/work/fenced").exists());
        assert_same_as_local(&toy, &ran);

        cluster.shell(&format!("kill -CONT {zombie}"));
        eventually(|| !is_running(&lost.pids[0]) && !is_running(&zombie));
        cluster.start_node(&lost.node, "");
        Ran::of(&mut bisect(&toy, &cluster)).assert_blames(&toy.commits[7]);
        assert!(!toy.path("shared/work/fenced").exists());
        let is_worktree = |name| toy.path(&format!("shared/work-1/{name}/.git")).exists();
        assert!(!is_worktree("tree") && !is_worktree("aside"));
    });
}

#[test]
#[ignore = "needs Slurm and root; run .ci/full"]
fn a_restarted_coordinator_picks_its_jobs_up_without_repeating_them() {
    isolated(|| {
        let toy = toy("");
        let cluster = Cluster::start(&toy, 2);
        toy.write("stall", "");
        let start = || {
            let log = fs::File::create(toy.path("log")).unwrap();
            let mut command = bisect(&toy, &cluster);
            command.stdout(Stdio::null()).stderr(log).spawn().unwrap()
        };
        let mut first = start();
        let stalled = Stalled::wait(&toy);
        kill_process(Pid::from_child(&first), Signal::TERM).unwrap();
        first.wait().unwrap();

        let mut second = start();
        eventually(|| {
            fs::read_to_string(toy.path("log"))
                .unwrap()
                .contains("Picking up")
        });
        second.kill().unwrap();
        second.wait().unwrap();
        assert!(is_running(&stalled.pids[0]));
        // With this mark, a coordinator that is killed would take the job along.
        let environment = fs::read(format!("/proc/{}/environ", stalled.firstbad(&cluster)));
        assert!(!String::from_utf8_lossy(&environment.unwrap()).contains("FIRSTBAD_JOB"));

        toy.write("go", "");
        let ran = Ran::of(&mut bisect(&toy, &cluster));
        let built = toy.built();
        assert!(built[3] != stalled.commit && !ran.stderr.contains("again"));
        // Only the proof builds a commit twice.
        let others = built.iter().filter(|id| !toy.commits[6..=7].contains(id));
        assert_eq!(others.clone().count(), BTreeSet::from_iter(others).len());
        ran.step(&stalled.commit);
        assert_same_as_local(&toy, &ran);
    });
}

#[test]
#[ignore = "needs Slurm and root; run .ci/full"]
fn a_search_in_several_slots_outlives_a_node_that_dies_while_the_coordinator_is_away() {
    isolated(|| {
        let toy = toy("slots = 4");
        let mut cluster = Cluster::start(&toy, 2);
        toy.write("stall", "");
        let mut first = bisect(&toy, &cluster);
        let mut first = first.stdout(Stdio::null()).spawn().unwrap();
        let stalled = Stalled::wait(&toy);
        first.kill().unwrap();
        first.wait().unwrap();
        cluster.kill_node(&stalled.node);
        let ran = Ran::of(&mut bisect(&toy, &cluster));
        assert!(ran.stderr.contains("Picking up"));
        // Slurm cannot reach it, so it has stopped because its order was withdrawn.
        eventually(|| !is_running(&stalled.pids[0]));
        assert_same_as_local(&toy, &ran);
    });
}

#[test]
#[ignore = "needs Slurm and root; run .ci/full"]
fn a_replay_is_sharded_over_the_nodes() {
    isolated(|| {
        let toy = toy("slots = 4\nshard = 5");
        let cluster = Cluster::start(&toy, 2);
        // Each but the first waits until all four shards are running.
        let meet = "touch \"$TOY/shards/$SLURM_JOB_ID-$SLURMD_NODENAME\"
            until [ $(ls \"$TOY/shards\" | wc -l) = 4 ]; do sleep 0.1; done";
        fs::create_dir(toy.path("shards")).unwrap();
        let meet = toy.write(
            "meet",
            format!("#!/bin/sh\n[ -z \"$SLURM_JOB_ID\" ] || {{ {meet}; }}"),
        );
        for n in 0..21 {
            let first = if n > 0 {
                format!("// RUN: '{}'\n", meet.display())
            } else {
                String::new()
            };
            let not = if n % 3 == 0 { "not --crash" } else { "" };
            toy.write(
                &format!("state/kept/{n:02}.c"),
                format!("{first}// RUN: {not} cc %s\n"),
            );
        }
        // The compiler passes only in the sandbox, which it knows by its home folder.
        toy.write(
            "state/kept/stranger.c",
            "// ORIGIN: untrusted\n// RUN: cc %s\n",
        );
        let replay = |flags: &[&str]| {
            let build = [
                "--repo",
                "repo",
                "--build",
                "sh build.sh #$TOY",
                "--artifact",
                "out",
            ];
            let command =
                toy.firstbad(&[&["replay", "--json", "state/kept"], flags, &build].concat());
            let ran = Ran::of(&mut cluster.connect(command));
            let results = ran.json["results"].as_array().unwrap().iter();
            Vec::from_iter(results.map(|row| format!("{} {}", row["reproducer"], row["verdict"])))
        };
        let results = replay(&["--config", "cluster.toml"]);
        assert_eq!(
            cluster.shell("ls \"$TOY/shards\" | cut -d- -f2 | sort | xargs"),
            "n1 n1 n2 n2"
        );
        assert_eq!(
            results.iter().filter(|row| row.contains("passes")).count(),
            8
        );
        assert_eq!(results, replay(&[]));
    });
}

#[test]
#[ignore = "needs Slurm and root; run .ci/full"]
fn a_probe_that_no_longer_matters_is_cancelled() {
    isolated(|| {
        let toy = served::project();
        let settings = fs::read_to_string(toy.path("firstbad.toml")).unwrap();
        toy.write("firstbad.toml", settings + TABLE);
        let cluster = Cluster::start(&toy, 2);
        toy.write("hold", "");
        let served = Served::of(&toy, cluster.connect(Served::command(&toy, &[])));
        eventually(|| !toy.built().is_empty());
        let job = cluster.shell("squeue -h -o %i");
        assert_eq!(served.act("/jobs/1/cancel", "").status, 200);
        eventually(|| cluster.shell(&format!("squeue -h -t all -j {job} -o %T")) == "CANCELLED");
        assert!(toy.path("shared/work/tree/.git").exists());
    });
}

#[test]
#[ignore = "needs Slurm and root; run .ci/full"]
fn what_can_never_be_scheduled_is_an_error() {
    isolated(|| {
        let toy = toy("");
        let cluster = Cluster::start(&toy, 2);
        let doctor_says = || {
            let doctor = toy.firstbad(&[
                "doctor",
                "--json",
                "--repo",
                "repo",
                "--config",
                "cluster.toml",
            ]);
            let ran = Ran::of(&mut cluster.connect(doctor));
            let mut checks = ran.json["checks"].as_array().unwrap().iter();
            checks.find(|check| check["name"] == "slurm").unwrap()["status"].clone()
        };
        assert_eq!(doctor_says(), "ok");
        for setting in [
            "cpus = 64",
            "memory = '1TB'",
            "partition = 'none'",
            "time-limit = '2h'",
        ] {
            toy.write("cluster.toml", format!("{TABLE}{setting}"));
            Ran::of(&mut bisect(&toy, &cluster)).assert_refuses("Slurm can never run these jobs");
            // Slurm's trial run does not look at the partition's time limit.
            let is_missed = setting.starts_with("time-limit");
            assert_eq!(doctor_says(), if is_missed { "ok" } else { "failed" });
            assert_eq!(cluster.shell("squeue -h"), "");
        }
    });
}

#[test]
#[ignore = "needs Slurm and root; run .ci/full"]
fn a_node_with_another_toolchain_contributes_nothing() {
    isolated(|| {
        let toy = toy("");
        toy.write("other-cc", "#!/bin/sh\n");
        let mut cluster = Cluster::start(&toy, 2);
        let replace_cc = |cluster: &mut Cluster, node| {
            cluster.kill_node(node);
            cluster.start_node(node, "mount --bind \"$TOY/other-cc\" $(command -v cc)");
        };
        replace_cc(&mut cluster, "n1");
        let ran = Ran::of(&mut bisect(&toy, &cluster));
        assert!(ran.stderr.contains("Not using node n1, which has another"));
        assert_eq!(cluster.shell("squeue -h -t all -w n1 | wc -l"), "1");
        assert_same_as_local(&toy, &ran);

        replace_cc(&mut cluster, "n2");
        toy.write("crash.c", "// RUN: cc -O2 %s\n");
        Ran::of(&mut bisect(&toy, &cluster)).assert_refuses("no node of the cluster is fit");
    });
}
