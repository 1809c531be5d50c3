//! Comparing and copying short runs of bytes, for which a call into the C library would cost more than the work.

use std::sync::{LazyLock, Mutex};

use hashbrown::HashSet;

/// `a == b`.
#[inline(always)]
pub fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk::<N>() && a.last_chunk::<N>() == b.last_chunk::<N>()
    }
    match a.len() {
        size if size != b.len() => false,
        size @ 8.. if size <= 16 => same_ends::<8>(a, b),
        size @ 8.. => {
            if size <= 32 {
                same_ends::<16>(a, b)
            } else {
                a == b
            }
        }
        4.. => same_ends::<4>(a, b),
        0 => true,
        size => a[0] == b[0] && a[size / 2] == b[size / 2] && a[size - 1] == b[size - 1],
    }
}

/// `a == b`, for field names. Where both came from [`intern`], their addresses usually settle it.
#[inline(always)]
pub fn same_name(a: &[u8], b: &[u8]) -> bool {
    #[inline(never)]
    fn same_content(a: &[u8], b: &[u8]) -> bool {
        same_bytes(a, b)
    }
    a.len() == b.len() && (a.as_ptr() == b.as_ptr() || a.first() == b.first() && same_content(a, b))
}

/// One address for all the equal names in a pipeline.
pub fn intern(name: &'static [u8]) -> &'static [u8] {
    static NAMES: LazyLock<Mutex<HashSet<&'static [u8]>>> = LazyLock::new(Mutex::default);
    crate::exec::lock(&NAMES).get_or_insert(name)
}

/// `out.extend_from_slice(bytes)`.
#[inline(always)]
pub fn append(bytes: &[u8], out: &mut Vec<u8>) {
    #[inline(always)]
    fn copy_ends<const N: usize>(bytes: &[u8], room: &mut [std::mem::MaybeUninit<u8>]) {
        room[..N].write_copy_of_slice(&bytes[..N]);
        room[bytes.len() - N..].write_copy_of_slice(&bytes[bytes.len() - N..]);
    }
    let (start, size) = (out.len(), bytes.len());
    let Some(room) = out.spare_capacity_mut().get_mut(..size).filter(|_| size <= 32) else {
        return append_long(bytes, out);
    };
    match size {
        8.. if size <= 16 => copy_ends::<8>(bytes, room),
        8.. => copy_ends::<16>(bytes, room),
        4.. => copy_ends::<4>(bytes, room),
        0 => {}
        _ => [0, size / 2, size - 1].into_iter().for_each(|at| _ = room[at].write(bytes[at])),
    }
    // SAFETY: the two ends, or the three bytes, cover all `size` bytes of spare capacity.
    unsafe { out.set_len(start + size) };
}

#[inline(never)]
fn append_long(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(bytes);
}
