//! The `stash` command, with the providers that ship with it.

fn main() -> std::process::ExitCode {
    stash_sync::main()
}
