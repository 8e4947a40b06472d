//! The driver that is built for each commit under test.

fn main() -> std::process::ExitCode {
    firstbad_optimizer::driver::main()
}
