//! The `dumpq` binary: an allocator and a call into the library.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    dumpq::cli::main()
}
