//! The `stash` command, with the providers that ship with it.

// Automerge makes many large, brief allocations, and glibc's heap keeps the holes that they leave.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A block of more kibibytes than this goes back to the system as soon as it is freed. The allocator
/// would keep it for seconds, in which time many large files pass through.
const LARGEST_POOLED_BLOCK: std::ffi::c_long = 4 << 10;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_arena_max_object_size, LARGEST_POOLED_BLOCK);
    stash_sync::main()
}
