//! Comparing and copying short runs of bytes, for which a call into the C library would cost more than the work.

use std::sync::{LazyLock, Mutex};

use hashbrown::HashSet;

/// `a == b`.
#[inline(always)]
pub fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        let last = a.len() - N;
        a[..N] == b[..N] && a[last..][..N] == b[last..][..N]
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

/// `a.cmp(b)`, for sort keys. Most differ at once, which a call would be slow to find.
#[inline(always)]
pub fn compare_keys(a: &[u8], b: &[u8]) -> std::cmp::Ordering {
    match (a.first_chunk(), b.first_chunk()) {
        (Some(a), Some(b)) if a != b => u64::from_be_bytes(*a).cmp(&u64::from_be_bytes(*b)),
        _ => a.cmp(b),
    }
}

/// One address for all the equal names in a pipeline.
pub fn intern(name: &'static [u8]) -> &'static [u8] {
    static NAMES: LazyLock<Mutex<HashSet<&'static [u8]>>> = LazyLock::new(Mutex::default);
    super::lock(&NAMES).get_or_insert(name)
}

/// Appends up to `N` bytes for one check of capacity. `write` is given zeros, and says how many bytes it has used.
#[inline(always)]
pub fn fill<const N: usize>(out: &mut Vec<u8>, write: impl FnOnce(&mut [u8; N]) -> usize) {
    out.reserve(N);
    let start = out.len();
    // SAFETY: there is room for `N` bytes, which are written before they are lent, and no more than those are kept.
    unsafe {
        let room = out.as_mut_ptr().add(start).cast::<[u8; N]>();
        room.write([0; N]);
        let used = write(&mut *room);
        out.set_len(start + used.min(N));
    }
}

/// The longest run of bytes that [`copy_short`] takes.
pub const SHORT: usize = 32;

/// Copies `bytes`, which are [`SHORT`], as two ends that may overlap.
#[inline(always)]
pub fn copy_short(bytes: &[u8], room: &mut [u8]) {
    #[inline(always)]
    fn copy_ends<const N: usize>(bytes: &[u8], room: &mut [u8]) {
        room[..N].copy_from_slice(&bytes[..N]);
        room[bytes.len() - N..bytes.len()].copy_from_slice(&bytes[bytes.len() - N..]);
    }
    match bytes.len() {
        size @ 8.. if size <= 16 => copy_ends::<8>(bytes, room),
        8.. => copy_ends::<16>(bytes, room),
        4.. => copy_ends::<4>(bytes, room),
        0 => {}
        size => [0, size / 2, size - 1].into_iter().for_each(|at| room[at] = bytes[at]),
    }
}

/// `out.extend_from_slice(bytes)`.
#[inline(always)]
pub fn append(bytes: &[u8], out: &mut Vec<u8>) {
    append_between([], bytes, [], out);
}

/// Appends all three.
#[inline(always)]
pub fn append_between<const A: usize, const B: usize>(
    before: [u8; A],
    bytes: &[u8],
    after: [u8; B],
    out: &mut Vec<u8>,
) {
    const { assert!(A + B <= 16) };
    if bytes.len() > SHORT {
        return append_long(before, bytes, after, out);
    }
    fill::<{ SHORT + 16 }>(
        out,
        #[inline(always)]
        |room| {
            room[..A].copy_from_slice(&before);
            copy_short(bytes, &mut room[A..]);
            room[A + bytes.len()..][..B].copy_from_slice(&after);
            A + bytes.len() + B
        },
    );
}

#[inline(never)]
pub fn append_long<const A: usize, const B: usize>(before: [u8; A], bytes: &[u8], after: [u8; B], out: &mut Vec<u8>) {
    out.reserve(A + bytes.len() + B);
    out.extend_from_slice(&before);
    out.extend_from_slice(bytes);
    out.extend_from_slice(&after);
}
