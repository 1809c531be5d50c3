//! Decoding the units that lie ahead on other threads, a few to a piece.
//!
//! A piece counts only if it decodes without fault, up to its last byte. Its input is not consumed until then, so
//! after damage or a wrong guess the serial decoder goes on where it stood, and alone decides what is wrong.

use std::collections::VecDeque;
use std::io::BufRead;
use std::ops::Range;
use std::sync::mpsc::{Receiver, channel};

use super::{Codec, Step, Units, give};
use crate::input::bytes::{Peeked, spare};

/// Enough compressed bytes to hide the cost of handing them over.
const PIECE: usize = 256 << 10;
/// How much is decoded serially first, so that a glance at a file starts no thread.
const FIRST_PAUSE: usize = 512 << 10;
/// The most that one piece may decode to, whatever the memory.
const LARGEST: usize = 128 << 20;

pub struct Pieces {
    /// Those under way, with their compressed lengths. They lie at the start of what is buffered.
    started: VecDeque<(usize, Receiver<Option<Decoded>>)>,
    /// The last to be taken, and the buffers of earlier ones, whose pages are at hand.
    current: Decoded,
    spares: Vec<Vec<u8>>,
    /// How many may be under way, which grows while they succeed.
    depth: usize,
    /// No piece could be cut after the last that was started.
    is_stopped: bool,
    /// How much is to be decoded serially before the next try.
    pause: usize,
    /// The pause after a failure. It doubles, so that little work is ever done in vain.
    penalty: usize,
}

/// A buffer, and the part of it that is yet to be read.
type Decoded = (Vec<u8>, Range<usize>);

impl Pieces {
    pub fn new(is_allowed: bool) -> Self {
        let pause = if is_allowed { FIRST_PAUSE } else { usize::MAX };
        let (started, current, spares) = Default::default();
        Self { started, current, spares, depth: 2, is_stopped: false, pause, penalty: FIRST_PAUSE }
    }

    pub fn count_serial(&mut self, decoded: usize) {
        self.pause = self.pause.saturating_sub(decoded);
    }

    /// Gives what is left of the current piece.
    pub fn read(&mut self, out: &mut [u8]) -> usize {
        let (buffer, left) = &mut self.current;
        give(buffer, left, out)
    }

    /// Moves on to the next piece of `input`, unless `codec` has to go on by itself.
    pub fn advance(&mut self, input: &mut Peeked, codec: &mut dyn Codec) -> bool {
        if self.pause > 0 {
            return false;
        }
        self.spares.extend(Some(std::mem::take(&mut self.current).0).filter(|spent| !spent.is_empty()));
        self.start_more(input, codec);
        let Some((length, decoded)) = self.started.pop_front() else {
            (self.is_stopped, self.pause) = (false, FIRST_PAUSE);
            return false;
        };
        let Ok(Some((buffer, filled))) = decoded.recv() else {
            *self = Self { pause: self.penalty, penalty: self.penalty.saturating_mul(2), ..Self::new(true) };
            return false;
        };
        codec.pass(&input.buffered()[..length], &buffer[filled.clone()]);
        input.consume(length);
        (self.current, self.depth) = ((buffer, filled), self.depth.saturating_mul(2));
        true
    }

    fn start_more(&mut self, input: &mut Peeked, codec: &dyn Codec) -> Option<()> {
        let (pool, memory) = spare::threads()?;
        let widest = pool.current_num_threads() + 2;
        // The rest is for compressed bytes, and for the state of decoders.
        let room = (memory / 2 / widest).min(LARGEST);
        while !self.is_stopped && self.started.len() < self.depth.min(widest) {
            let start = self.started.iter().map(|(length, _)| length).sum();
            let length = cut(input, start, codec, room / 4);
            self.is_stopped = length.is_none();
            let (piece, fork) = (input.buffered()[start..][..length?].to_vec(), codec.fork());
            let ((sender, decoded), out) = (channel(), self.spares.pop().unwrap_or_default());
            self.started.push_back((piece.len(), decoded));
            pool.spawn_fifo(move || _ = sender.send(decode(fork, &piece, out, room)));
        }
        Some(())
    }
}

/// The length of a piece that begins `start` bytes into `input`, if one ends within `reach` bytes.
fn cut(input: &mut Peeked, start: usize, codec: &dyn Codec, reach: usize) -> Option<usize> {
    let (mut length, mut sight) = (0, (2 * PIECE).min(reach));
    loop {
        let ahead = &input.peek_ahead(start + sight)[start..];
        let ahead = &ahead[..ahead.len().min(sight)];
        while length < PIECE
            && let Some(unit) = codec.extent(&ahead[length..])
        {
            length += unit;
        }
        if length > 0 || ahead.len() < sight || sight == reach {
            return Some(length).filter(|length| *length > 0);
        }
        sight = (2 * sight).min(reach);
    }
}

/// None unless `piece` is whole units that decode to no more than `room` bytes.
fn decode(codec: Box<dyn Codec>, mut piece: &[u8], mut out: Vec<u8>, room: usize) -> Option<Decoded> {
    let (mut units, mut filled) = (Units::new(codec), 0);
    while !(piece.is_empty() && units.is_between) {
        if filled == out.len() {
            let size = Some((2 * filled).max(5 * piece.len()).min(room)).filter(|size| *size > filled)?;
            out.resize(size, 0);
        }
        let Step { read, written, outcome: Ok(true) } = units.step(piece, &mut out[filled..]) else { return None };
        (piece, filled) = (&piece[read..], filled + written);
    }
    Some((out, 0..filled))
}
