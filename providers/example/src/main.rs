//! The `stash` command, with the `sqlite:` provider beside the shipped ones.

use stash_provider_example as _;

fn main() -> std::process::ExitCode {
    stash_sync::main()
}
