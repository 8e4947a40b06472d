//! A real Slurm with two nodes, for an [`isolated`](crate::isolated) test. Its nodes cannot see a
//! toy's `state` folder.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command};

use tempfile::TempDir;

use crate::isolated::succeed;
use crate::toy::{Toy, eventually};

const SETTINGS: &str = "
ClusterName=t
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$D/munge.sock
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation=$D/state
SlurmdSpoolDir=$D/spool-%n
SlurmctldPidFile=$D/ctld.pid
SlurmdPidFile=$D/%n.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdTimeout=12
ReturnToService=2
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=$CPUS RealMemory=1000
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 CPUs=$CPUS RealMemory=1000
PartitionName=p Nodes=n1,n2 Default=YES MaxTime=60 State=UP
";

/// With loopback alone, Slurm cannot resolve even 127.0.0.1.
const START: &str = "
hostname localhost
ip link set lo up
ip link add one type veth peer name other
ip address add 192.0.2.1/24 dev one
ip link set one up
mkdir state spool-n1 spool-n2
(umask 077; head -c 128 /dev/urandom >key)
";

pub struct Cluster<'a> {
    toy: &'a Toy,
    folder: TempDir,
    /// By name. All end with the namespace.
    daemons: Vec<(String, Child)>,
}

impl<'a> Cluster<'a> {
    /// Each node has this many CPUs.
    pub fn start(toy: &'a Toy, cpus: usize) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
        let top = folder.path().to_str().unwrap().to_owned();
        let settings = SETTINGS
            .replace("$D", &top)
            .replace("$CPUS", &cpus.to_string());
        fs::write(folder.path().join("slurm.conf"), settings).unwrap();
        fs::create_dir_all(toy.path("state")).unwrap();
        let mut cluster = Self {
            toy,
            folder,
            daemons: Vec::new(),
        };
        cluster.shell(START);
        let files = format!(
            "--key-file={top}/key --socket={top}/munge.sock --pid-file={top}/munge.pid --seed-file={top}/seed"
        );
        cluster.spawn("munged", &format!("exec munged -F --force {files}"));
        eventually(|| cluster.folder.path().join("munge.sock").exists());
        cluster.spawn("slurmctld", "exec slurmctld -D");
        cluster.start_node("n1", "");
        cluster.start_node("n2", "");
        cluster
    }

    /// `setup` is a script that may mount things for this node alone.
    pub fn start_node(&mut self, node: &str, setup: &str) {
        let hide = "mount -t tmpfs -o ro none \"$TOY/state\"";
        self.spawn(node, &format!("{hide}\n{setup}\nexec slurmd -D -N {node}"));
        let log = self.folder.path().join(format!("{node}.log"));
        eventually(|| fs::read_to_string(&log).unwrap().contains("slurmd started"));
        eventually(|| self.shell(&format!("sleep 0.1; sinfo -h -n {node} -o %T || :")) == "idle");
    }

    /// Its jobs live on, out of Slurm's reach.
    pub fn kill_node(&mut self, node: &str) {
        let index = self.daemons.iter().position(|(name, _)| name == node);
        let (_, mut daemon) = self.daemons.remove(index.unwrap());
        daemon.kill().unwrap();
        daemon.wait().unwrap();
    }

    fn spawn(&mut self, name: &str, script: &str) {
        let log = File::create(self.folder.path().join(format!("{name}.log"))).unwrap();
        let mut command = self.connect(self.toy.sealed("unshare"));
        command.args(["--mount", "sh", "-ec", script]);
        command.stdout(log.try_clone().unwrap()).stderr(log);
        self.daemons
            .push((name.to_owned(), command.spawn().unwrap()));
    }

    /// Lets a command find this cluster.
    pub fn connect(&self, mut command: Command) -> Command {
        command.env("SLURM_CONF", self.folder.path().join("slurm.conf"));
        command
    }

    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let mut command = self.connect(self.toy.sealed("sh"));
        succeed(command.current_dir(&self.folder).args(["-ec", script]))
    }
}

impl Drop for Cluster<'_> {
    fn drop(&mut self) {
        for (name, _) in self.daemons.iter().filter(|_| std::thread::panicking()) {
            let log = fs::read_to_string(self.folder.path().join(format!("{name}.log")));
            println!("--- {name}\n{}", log.unwrap_or_default());
        }
    }
}
