//! Runs a test in namespaces of its own, where it may mount and listen as it likes. Whatever it
//! starts there dies with it.

use std::io::Write;
use std::path::Path;
use std::process::Command;

const MARK: &str = "FIRSTBAD_TEST_IS_ISOLATED";

/// Starts the calling test again on the inside, where `test` is run.
pub fn isolated(test: impl FnOnce()) {
    if std::env::var_os(MARK).is_some() {
        return test();
    }
    let mut words = vec![
        "unshare",
        "--net",
        "--uts",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
    ];
    if !rustix::process::geteuid().is_root() {
        words.insert(0, "sudo");
    }
    // The shell stays, as the first process, to reap orphans.
    let script = format!("{MARK}=1 \"$0\" --exact \"$1\" --ignored --nocapture; exit $?");
    let output = Command::new(words[0])
        .args(&words[1..])
        .args(["sh", "-c", &script])
        .arg(std::env::current_exe().unwrap())
        .arg(std::thread::current().name().unwrap())
        .output()
        .unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|b| String::from_utf8_lossy(b));
    assert!(stdout.contains("ok. 1 passed"), "{stderr}\n{stdout}");
    print!("{stdout}");
}

/// On the inside: gives a folder a disk of its own, of a size such as `9m`.
pub fn mount_disk(folder: &Path, size: &str) {
    std::fs::create_dir_all(folder).unwrap();
    let mount = ["-t", "tmpfs", "none", "-o", &format!("size={size}")];
    succeed(Command::new("mount").args(mount).arg(folder));
}

/// Takes all the room that is left on such a disk.
pub fn fill_disk(file: &Path) {
    let mut options = std::fs::File::options();
    let mut file = options.create(true).append(true).open(file).unwrap();
    while file.write_all(&[0; 1 << 16]).is_ok() {}
}

pub fn start_loopback() {
    succeed(Command::new("ip").args(["link", "set", "lo", "up"]));
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
