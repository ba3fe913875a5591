//! The `squads` command.

fn main() -> std::process::ExitCode {
    squads_cli::main(std::env::args_os().skip(1)).into()
}
