//! The `squads` command.

fn main() -> std::process::ExitCode {
    let itself = std::env::current_exe().ok().and_then(|path| path.into_os_string().into_string().ok());
    squads_cli::main_as(itself.map(|program| vec![program]), std::env::args_os().skip(1)).into()
}
