//! The `skprof` command.

fn main() -> std::process::ExitCode {
    skprof::cli::main()
}
