//! The `dumpq` binary: an allocator and a call into the library.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Errors are ordinary results here, and capturing a backtrace for each would be slow.
    // SAFETY: no other thread has started.
    unsafe { std::env::set_var("RUST_LIB_BACKTRACE", "0") };
    dumpq::cli::main()
}
