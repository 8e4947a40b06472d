//! `firstbad-opt`: the embedded optimizer, with `opt`'s flags.

fn main() -> std::process::ExitCode {
    firstbad_optimizer::driver::main()
}
