//! The `stash` command, with the providers that ship with it.

// Automerge makes many large, brief allocations, and glibc's heap keeps the holes that they leave.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    stash_sync::main()
}
