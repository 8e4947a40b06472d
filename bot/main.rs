fn main() -> std::process::ExitCode {
    firstbad::cli::main()
}
