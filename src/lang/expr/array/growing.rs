//! Adding to an array or a string in place, so that a `$reduce` which does so at each step takes linear time.
//!
//! While a reduction runs, a long concatenation is made with room to spare. A later one that goes on from either end
//! of it writes only what is new. Nothing that has been written ever changes, so the earlier values stay as they are.

use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::NonNull;

use anyhow::Result;

use crate::value::{Arena, Meter, Value, View};

/// Fewer bytes than this are simply copied.
const LONG: usize = 512;

/// How many values can grow side by side.
const MOST_ROOMS: usize = 16;

thread_local! {
    /// Those of the innermost reduction.
    static ROOMS: RefCell<Rooms> = const { RefCell::new(Rooms { arena: std::ptr::null(), all: Vec::new() }) };
}

struct Rooms {
    /// Where they all lie. It stays borrowed for as long as they are known, so it is not reset.
    arena: *const Arena,
    /// The one used last is last.
    all: Vec<Room>,
}

/// An allocation, of which the middle is written. Its places are addresses.
struct Room {
    memory: NonNull<[MaybeUninit<u8>]>,
    item_size: usize,
    written: Range<usize>,
    /// The part of it that [`measure`] saw last, and what it counted.
    measured: (Range<usize>, usize),
}

/// What can grow: the bytes of a string, and the items of an array. They are told apart by their size.
pub trait Item: Copy {}
impl Item for u8 {}
impl Item for Value<'_> {}

/// Lets the values that `work` makes in `arena` grow in place.
pub fn allow<T>(arena: &Arena, work: impl FnOnce() -> T) -> T {
    /// Also if `work` unwinds.
    struct Restore(Rooms);
    impl Drop for Restore {
        fn drop(&mut self) {
            ROOMS.with_borrow_mut(|rooms| std::mem::swap(rooms, &mut self.0));
        }
    }
    let _outer = Restore(ROOMS.replace(Rooms { arena, all: Vec::new() }));
    work()
}

fn addresses<T>(items: &[T]) -> Range<usize> {
    items.as_ptr_range().start.addr()..items.as_ptr_range().end.addr()
}

/// The concatenation of `parts`, which have `length` items in all, if it is long and may grow.
#[inline]
pub fn join<'a, T: Item>(parts: &[&'a [T]], length: usize, arena: &'a Arena) -> Option<&'a [T]> {
    if length * size_of::<T>() < LONG {
        return None;
    }
    ROOMS.with_borrow_mut(|rooms| std::ptr::eq(rooms.arena, arena).then(|| rooms.join(parts, arena)))
}

impl Rooms {
    fn join<'a, T: Item>(&mut self, parts: &[&'a [T]], arena: &'a Arena) -> &'a [T] {
        let longest = (0..parts.len()).max_by_key(|at| parts[*at].len()).unwrap_or_default();
        let size = |parts: &[&[T]]| parts.iter().map(|part| size_of_val(*part)).sum::<usize>();
        let (base, before, after) = (addresses(parts[longest]), size(&parts[..longest]), size(&parts[longest + 1..]));
        let fits = |room: &Room| {
            let (start, Range { start: first, end: last }) = (room.memory.addr().get(), room.written.clone());
            let fits_before = if before == 0 { base.start >= first } else { base.start == first };
            let fits_after = if after == 0 { base.end <= last } else { base.end == last };
            let has_room = before <= first - start && after <= start + room.memory.len() - last;
            room.item_size == size_of::<T>() && fits_before && fits_after && has_room
        };
        let (mut room, start, kept) = match self.all.iter().position(fits) {
            Some(at) => (self.all.remove(at), base.start - before, Some(longest)),
            None => {
                let room = Room::new::<T>(size(parts) / size_of::<T>(), [before > 0, after > 0], arena);
                let start = room.written.start;
                (room, start, None)
            }
        };
        let first = room.memory.cast::<T>().as_ptr().with_addr(start);
        let mut next = first;
        for (at, part) in parts.iter().enumerate() {
            // SAFETY: the room holds all the parts from `start` on. The one that is kept is in its place already, and
            // the others go where nothing has been written, so nothing refers to it.
            unsafe {
                if Some(at) != kept {
                    next.copy_from_nonoverlapping(part.as_ptr(), part.len());
                }
                next = next.add(part.len());
            }
        }
        room.written = room.written.start.min(start)..room.written.end.max(next.addr());
        if self.all.len() == MOST_ROOMS {
            self.all.remove(0);
        }
        self.all.push(room);
        // SAFETY: these are the items of the parts, which live for 'a, in memory of `arena`. They are never written again.
        unsafe { std::slice::from_raw_parts(first, next.offset_from_unsigned(first)) }
    }
}

impl Room {
    /// For `length` items, and half as many again on each side that `grows`.
    fn new<T>(length: usize, grows: [bool; 2], arena: &Arena) -> Self {
        let [before, after] = grows.map(|grows| usize::from(grows) * length / 2);
        let layout = std::alloc::Layout::array::<T>(before + length + after).expect("a value's size is limited");
        let memory = NonNull::slice_from_raw_parts(arena.alloc_layout(layout).cast(), layout.size());
        let start = memory.addr().get() + before * size_of::<T>();
        Self { memory, item_size: size_of::<T>(), written: start..start, measured: (0..0, 0) }
    }
}

/// As [`Meter::add`], but for a level or two of depth. Of an array that has grown, it visits only the new items, also
/// in the first few `levels` of documents.
pub fn measure(value: Value, levels: usize, meter: &mut Meter) -> Result<()> {
    match value {
        Value::Document(document)
            if levels > 0
                && let View::Built(fields) = document.view() =>
        {
            fields.iter().try_for_each(|field| {
                meter.bytes += field.name.len();
                measure(field.value, levels - 1, meter)
            })
        }
        Value::Array(array)
            if let View::Built(items) = array.view()
                && size_of_val(items) >= LONG =>
        {
            ROOMS.with_borrow_mut(|rooms| {
                let now = addresses(items);
                let Some(room) = rooms.all.iter_mut().find(|room| room.written.contains(&now.start)) else {
                    return meter.add(value);
                };
                let has_grown = |(seen, _): &(Range<usize>, _)| now.start <= seen.start && seen.end <= now.end;
                let (seen, bytes) = Some(room.measured.clone()).filter(has_grown).unwrap_or((now.end..now.end, 0));
                let [start, end] = [seen.start, seen.end].map(|address| (address - now.start) / size_of::<Value>());
                let earlier = meter.bytes;
                meter.bytes += bytes;
                items[..start].iter().chain(&items[end..]).try_for_each(|item| meter.add(*item))?;
                room.measured = (now, meter.bytes - earlier);
                Ok(())
            })
        }
        _ => meter.add(value),
    }
}
