//! The `dumpq` binary: an allocator and a call into the library.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    if dumpq::exec::address_limit().is_some() {
        reserve_sparingly();
    }
    // SAFETY: no other thread has started.
    unsafe {
        // Errors are ordinary results here, and capturing a backtrace for each would be slow.
        std::env::set_var("RUST_LIB_BACKTRACE", "0");
        // JavaScript asks the C library for the zone.
        std::env::set_var("TZ", "UTC0");
    }
    dumpq::cli::main()
}

/// What an allocator only reserves counts against a limit too: a gigabyte for mimalloc, and 64 MiB a thread for the
/// one that C libraries use. This must come before the first allocation.
fn reserve_sparingly() {
    const KIBIBYTES: std::ffi::c_long = 32 << 10;
    mimalloc::option_set(mimalloc::sys::mi_option_arena_reserve, KIBIBYTES);
    #[cfg(target_env = "gnu")]
    // SAFETY: it only changes a setting, and no other thread has started.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
