//! What `mongodump --archive` writes: a list of collections, then blocks of their documents in any order.
//!
//! However many collections are wanted, the archive is read once. Each run of blocks of one collection is a feed.
//!
//! Archives may follow each other in a stream. Nothing announces that, so the later ones are chosen from as they come.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, ErrorKind, Read};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};

use super::joined::Joined;
use super::member::Checksum;
use super::name::BUCKETS;
use super::{Data, Dump, Member, Stored, layout};
use crate::base::error::{Mark, Usage, message, print_nothing};
use crate::input::bytes::{LARGEST_STORED, Peeked, Shape};
use crate::input::salvage::Broken;
use crate::input::{Bytes, Feed, Format, Origin};
use crate::value::{Document, MAX_SIZE, Value, bson};

const MAGIC: &[u8] = Shape::ARCHIVE;
const TERMINATOR: usize = 0xffff_ffff;

/// The most to read at once, so that it is still in cache for the walk along its lengths and for the checksum.
const STRIDE: usize = 512 << 10;

pub struct Archive {
    pub whole: Member,
    /// Where the blocks begin.
    start: u64,
    /// The place in the list of each database and collection name.
    places: HashMap<(String, String), usize>,
    pub(super) joined: Joined,
}

/// Is given each archive that follows the first, and says which of its collections to read.
pub type Sequel<'s> = Box<dyn FnMut(Dump) -> Result<Vec<Arc<Stored>>> + Send + 's>;

/// A feed, or why there is none, with its collection unless that is the fault of a whole archive.
pub type Placed = (Option<Arc<Stored>>, Result<Feed>);

/// Marks an error as the mere result of damage that is reported too.
#[derive(Debug)]
pub struct Consequence;
print_nothing!(Consequence);

impl Archive {
    /// Lists the first archive of `whole`.
    pub(super) fn open(whole: Member, reader: Peeked) -> Result<Dump> {
        let (archive, dump) = Self::list(whole, &mut Input { reader, at: 0 })?;
        Ok(Dump { open_archive: Some(archive), ..dump })
    }

    fn list(whole: Member, input: &mut Input) -> Result<(Arc<Self>, Dump)> {
        let first = input.at;
        input.at += input.reader.skip(MAGIC.len() as u64)?;
        let mut entries = Vec::new();
        // The first document names the tool's version.
        input.header(|_| Ok(()))?;
        while let Some(entry) = input.header(|entry| Ok((names(entry)?, text(entry, "metadata")?.to_vec())))? {
            ensure!(input.at - first <= MAX_SIZE as u64, "its list of collections is longer than {MAX_SIZE} bytes");
            entries.push(entry);
        }
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        let places = entries.iter().enumerate().map(|(place, (names, _))| (names.clone(), place)).collect();
        let archive = Arc::new(Self { whole, start: input.at, places, joined: Joined::default() });
        let pack: Arc<str> = archive.whole.label().into();
        let stored = entries.into_iter().enumerate().map(|(place, ((db, name), metadata))| Stored {
            pack: Arc::clone(&pack),
            metadata_file: Some(layout::embedded(&archive.whole, &metadata)),
            data: Data::Archive(Arc::clone(&archive), place),
            ..Stored::new(Some(db.clone()).filter(|db| !db.is_empty()), name, format!("{first}/{db}"))
        });
        let dump = Dump { collections: stored.map(Arc::new).collect(), ..Dump::named(archive.whole.label()) };
        Ok((archive, dump))
    }

    /// The feeds of `wanted`, all of which are in this archive, and of what `sequel` wants of those that follow it.
    /// If `is_thorough`, any damage counts, even once they are complete.
    pub fn runs<'s>(
        self: &Arc<Self>,
        wanted: Vec<Arc<Stored>>,
        sequel: Option<Sequel<'s>>,
        is_thorough: bool,
    ) -> Box<dyn Iterator<Item = Placed> + Send + 's> {
        if let [only] = &wanted[..]
            && !is_thorough
            && let Some(file) = self.joined.copy_of(only, self)
        {
            let feed = Feed { origin: self.origin(only, 0), format: Format::Bson, bytes: Bytes::File(file, 0) };
            return Box::new(std::iter::once((Some(Arc::clone(only)), Ok(feed))));
        }
        Box::new(self.pass(wanted, sequel, is_thorough))
    }

    /// For the documents of `stored` that follow its first so many `bytes`.
    fn origin(&self, stored: &Stored, bytes: u64) -> Origin {
        let origin = stored.origin(&self.whole);
        let name = match bytes {
            0 => stored.namespace(),
            bytes => format!("{} from its byte {bytes} on", stored.namespace()),
        };
        let member = Some(origin.member.map_or(name.clone(), |outer| format!("{outer}: {name}")));
        Origin { member, lacks_checksum: false, ..origin }
    }

    /// As [`Self::runs`], but never from a copy.
    pub(super) fn pass<'s>(
        self: &Arc<Self>,
        wanted: Vec<Arc<Stored>>,
        sequel: Option<Sequel<'s>>,
        is_thorough: bool,
    ) -> Runs<'s> {
        let (home, returned) = channel();
        let open = || {
            let mut reader = self.whole.source.open()?.reader;
            let mut blocks = Box::new(Blocks {
                archive: Arc::clone(self),
                input: Input { at: reader.skip(self.start)?, reader },
                places: HashMap::new(),
                progress: Vec::new(),
                unfinished: 0,
                at: Position::Between,
                left: 0,
                abandoned: None,
                seeks_sequel: sequel.is_some(),
                is_thorough,
            });
            blocks.begin(Arc::clone(self), &wanted);
            Ok(blocks)
        };
        let _ = home.send(open());
        Runs { whole: self.whole.clone(), wanted, sequel, returned, unfinished: VecDeque::new() }
    }
}

fn text<'a>(header: Document<'a>, name: &str) -> Result<&'a [u8]> {
    header.get(name).as_bytes().with_context(|| format!("a header lacks its {name}"))
}

fn names(header: Document) -> Result<(String, String)> {
    let name = |name| text(header, name).map(|name| String::from_utf8_lossy(name).into_owned());
    Ok((name("db")?, name("collection")?))
}

fn cut_short(at: u64) -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, format!("the archive is cut short at byte {at}"))
}

fn is_cut(error: &Error) -> bool {
    error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == ErrorKind::UnexpectedEof)
}

/// The unpacked archive.
struct Input {
    reader: Peeked,
    at: u64,
}

impl Input {
    /// The length of the document that comes next, or none once a terminator has been taken.
    fn length(&mut self) -> Result<Option<usize>> {
        let (at, head) = (self.at, self.reader.peek(4)?);
        match bson::length(head) {
            Some(length @ 5..=MAX_SIZE) => Ok(Some(length)),
            Some(TERMINATOR) => {
                self.consume(4);
                Ok(None)
            }
            Some(_) if head[..4].iter().all(u8::is_ascii_digit) => {
                bail!("the archive has log text mixed in at byte {at}; dump it again with standard error kept apart")
            }
            Some(length) => bail!("the archive is damaged at byte {at}: no document is {length} bytes long"),
            None => bail!(cut_short(at + head.len() as u64)),
        }
    }

    /// What `read` makes of the next document, or none at a terminator.
    fn header<T>(&mut self, read: impl FnOnce(Document) -> Result<T>) -> Result<Option<T>> {
        let Some(length) = self.length()? else { return Ok(None) };
        let at = self.at;
        ensure!(length <= LARGEST_STORED, "the archive is damaged at byte {at}: no header is {length} bytes long");
        let head = self.reader.peek(length)?;
        ensure!(head.len() >= length, cut_short(at + head.len() as u64));
        let header = bson::check(&head[..length]).and_then(read);
        self.consume(length);
        header.map(Some).with_context(|| format!("the archive is damaged at byte {at}"))
    }

    /// Steps over padding or log text at the end, which must hide no archive.
    fn leave_trailer(&mut self) -> Result<()> {
        let start = self.at;
        while let head @ [_, _, _, _, ..] = self.reader.peek(MAGIC.len())? {
            let (is_clear, count) = (memchr::memmem::find(head, MAGIC).is_none(), head.len() + 1 - MAGIC.len());
            ensure!(is_clear, "the archive is damaged at byte {start}, and another follows the damage");
            self.consume(count);
        }
        Ok(())
    }

    fn consume(&mut self, count: usize) {
        self.reader.consume(count);
        self.at += count as u64;
    }
}

/// How far one wanted collection has been read.
#[derive(Default)]
struct Progress {
    checksum: Checksum,
    bytes: u64,
    is_finished: bool,
}

/// The numbers are places among the wanted collections.
#[derive(Clone, Copy)]
enum Position {
    Between,
    /// In a block of documents.
    In(usize),
    /// At the mark that ends a collection, with the checksum that it gives.
    Mark(usize, u64),
    /// At the start of another archive.
    Sequel,
    End,
}

/// Takes the blocks of the wanted collections out of the archive.
struct Blocks {
    archive: Arc<Archive>,
    input: Input,
    /// From places in the archive's list to places among the wanted.
    places: HashMap<usize, usize>,
    progress: Vec<Progress>,
    unfinished: usize,
    at: Position,
    /// The bytes left of the current document.
    left: usize,
    /// The collection whose last run was not read to its end.
    abandoned: Option<usize>,
    /// Whether to read on for other archives, and whether damage to unwanted collections counts.
    seeks_sequel: bool,
    is_thorough: bool,
}

impl Blocks {
    /// Starts on `archive`, at whose blocks it stands.
    fn begin(&mut self, archive: Arc<Archive>, wanted: &[Arc<Stored>]) {
        let places = wanted.iter().enumerate().filter_map(|(index, stored)| match stored.data {
            Data::Archive(_, place) => Some((place, index)),
            _ => None,
        });
        (self.places, self.progress) = (places.collect(), wanted.iter().map(|_| Progress::default()).collect());
        (self.archive, self.unfinished, self.at) = (archive, wanted.len(), Position::Between);
    }

    /// Moves on to the next wanted block, unless it is in one.
    fn advance(&mut self) -> Result<Position> {
        while let Position::Between = self.at {
            let is_content = self.unfinished == 0 && !self.is_thorough;
            self.at = match self.step(is_content) {
                // No archive follows a cut.
                Err(error) if is_content && is_cut(&error) => Position::End,
                outcome => outcome?,
            };
        }
        Ok(self.at)
    }

    /// Takes what comes between two blocks. If `is_content`, only another archive is still of interest.
    fn step(&mut self, is_content: bool) -> Result<Position> {
        if is_content && !self.seeks_sequel {
            return Ok(Position::End);
        }
        let head = self.input.reader.peek(MAGIC.len())?;
        match bson::length(head) {
            _ if head.is_empty() => Ok(Position::End),
            _ if head.starts_with(MAGIC) => Ok(Position::Sequel),
            Some(..5 | LARGEST_STORED..) if is_content => self.input.leave_trailer().map(|()| Position::End),
            _ => self.enter(),
        }
    }

    /// Reads the header of a block, and all of the block if it is unwanted or a mark.
    fn enter(&mut self) -> Result<Position> {
        let damaged = format!("the archive is damaged at byte {}", self.input.at);
        let header = self.input.header(|header| {
            let checksum = matches!(header.get("EOF"), Value::Bool(true)).then(|| header.get("CRC").as_i64());
            Ok((names(header)?, checksum.map(|checksum| checksum.unwrap_or(0) as u64)))
        });
        let ((db, name), checksum) = header?.with_context(|| format!("{damaged}: a block lacks its header"))?;
        let place = |name: &str| self.archive.places.get(&(db.clone(), name.to_owned()));
        let place = place(&name).or_else(|| place(name.strip_prefix(BUCKETS)?));
        let place = place.with_context(|| format!("{damaged}: its list of collections lacks {db}.{name}"))?;
        let wanted = self.places.get(place).copied();
        if let Some(index) = wanted {
            ensure!(!self.progress[index].is_finished, "{damaged}: {db}.{name} goes on after its end");
            if checksum.is_none() {
                return Ok(Position::In(index));
            }
        }
        while let Some(length) = self.input.length()? {
            ensure!(checksum.is_none(), "{damaged}: documents follow the end of {db}.{name}");
            self.input.at += self.input.reader.skip(length as u64)?;
        }
        Ok(wanted.zip(checksum).map_or(Position::Between, |(index, checksum)| Position::Mark(index, checksum)))
    }

    /// Reads on in the block of the collection at `index`. It gives nothing only at the block's end.
    fn read(&mut self, index: usize, out: &mut [u8]) -> Result<usize> {
        if self.left == 0 {
            match self.input.length()? {
                Some(length) => self.left = length,
                None => {
                    self.at = Position::Between;
                    return Ok(0);
                }
            }
        }
        let Input { reader, at } = &mut self.input;
        let room = out.len().min(STRIDE);
        let count = if reader.buffered().is_empty() {
            // Decompressing straight into `out` saves a copy, at the price of handing back what follows the block.
            let got = reader.read(&mut out[..room])?;
            let count = documents_in(&out[..got], &mut self.left);
            reader.unread(&out[count..got]);
            count
        } else {
            let count = documents_in(&reader.buffered()[..room.min(reader.buffered().len())], &mut self.left);
            reader.read(&mut out[..count])?
        };
        ensure!(count > 0, cut_short(*at));
        *at += count as u64;
        self.progress[index].checksum.0.update(&out[..count]);
        self.progress[index].bytes += count as u64;
        Ok(count)
    }

    /// Steps over the rest of a block whose reader gave up.
    fn leave_abandoned(&mut self) -> Result<()> {
        match (self.abandoned.take(), self.at) {
            (Some(abandoned), Position::In(index)) if abandoned == index => {
                let mut scrap = vec![0; STRIDE];
                while self.read(index, &mut scrap)? > 0 {}
            }
            (Some(abandoned), Position::Mark(index, checksum)) if abandoned == index => {
                _ = self.finish(index, checksum)
            }
            _ => {}
        }
        Ok(())
    }

    /// Passes the mark that ends a collection, and says whether its checksum was right.
    fn finish(&mut self, index: usize, checksum: u64) -> bool {
        (self.at, self.progress[index].is_finished) = (Position::Between, true);
        self.unfinished -= 1;
        self.progress[index].checksum.0.finalize() == checksum
    }
}

/// How many of `bytes` belong to documents, given how many are `left` of the current one, which it updates.
fn documents_in(bytes: &[u8], left: &mut usize) -> usize {
    let mut end = *left;
    while let Some(length @ 5..=MAX_SIZE) = bytes.get(end..).and_then(bson::length) {
        end += length;
    }
    *left = end.saturating_sub(bytes.len());
    end.min(bytes.len())
}

/// The one reader, as it passes from feed to feed, unless it could not be opened.
type Turn = Result<Box<Blocks>>;

/// The feeds of an archive. They share one reader, so asking for the next waits until the last is done with.
pub struct Runs<'s> {
    whole: Member,
    /// Those of the current archive.
    wanted: Vec<Arc<Stored>>,
    sequel: Option<Sequel<'s>>,
    returned: Receiver<Turn>,
    /// The collections that an archive has left incomplete, and that are yet to be reported.
    unfinished: VecDeque<Arc<Stored>>,
}

impl Iterator for Runs<'_> {
    type Item = Placed;

    fn next(&mut self) -> Option<Placed> {
        let label = self.whole.label();
        while self.unfinished.is_empty() {
            match self.returned.recv().ok()?.and_then(|blocks| self.take_turn(blocks)) {
                Ok(None) => {}
                Ok(run) => return run,
                Err(error) if error.is::<Usage>() => return Some((None, Err(error))),
                Err(error) => return Some((None, Err(error.context(label).context(Broken)))),
            }
        }
        let stored = self.unfinished.pop_front()?;
        let error = anyhow!("{label}: {} is incomplete: the archive stops before its end mark", stored.namespace());
        Some((Some(stored), Err(error.context(Consequence).context(Broken))))
    }
}

impl Runs<'_> {
    /// The next run, or none at the end of an archive.
    fn take_turn(&mut self, mut blocks: Box<Blocks>) -> Result<Option<Placed>> {
        let (home, returned) = channel();
        self.returned = returned;
        let index = match blocks.leave_abandoned().and_then(|()| blocks.advance()) {
            Ok(Position::In(index) | Position::Mark(index, _)) => index,
            outcome => {
                // Some versions of mongodump write no block for a view.
                let is_due = |(stored, progress): &(Arc<Stored>, &Progress)| {
                    !progress.is_finished && !stored.is_view().unwrap_or(false)
                };
                self.unfinished = self.wanted.drain(..).zip(&blocks.progress).filter(is_due).map(|due| due.0).collect();
                if let (Position::Sequel, Some(choose)) = (outcome?, &mut self.sequel) {
                    let (archive, dump) = Archive::list(self.whole.clone(), &mut blocks.input)?;
                    self.wanted = choose(dump).usage()?;
                    blocks.begin(archive, &self.wanted);
                    let _ = home.send(Ok(blocks));
                }
                return Ok(None);
            }
        };
        let stored = &self.wanted[index];
        let origin = blocks.archive.origin(stored, blocks.progress[index].bytes);
        let origin = Origin { is_interleaved: blocks.unfinished > 1, ..origin };
        let run = Run { index, lent: Some((blocks, home)) };
        let feed = Feed { origin, format: Format::Bson, bytes: Bytes::Stream(Box::new(run)) };
        Ok(Some((Some(Arc::clone(stored)), Ok(feed))))
    }
}

/// The documents of consecutive blocks of one collection.
struct Run {
    index: usize,
    lent: Option<(Box<Blocks>, Sender<Turn>)>,
}

impl Run {
    fn read_on(&mut self, out: &mut [u8]) -> Result<usize> {
        while let Some((blocks, _)) = &mut self.lent {
            let step = blocks.advance().and_then(|position| match position {
                Position::In(index) if index == self.index => blocks.read(index, out).map(Some),
                _ => Ok(None),
            });
            match (step.inspect_err(|_| blocks.at = Position::End)?, blocks.at) {
                (Some(0), _) => {}
                (Some(count), _) => return Ok(count),
                (None, Position::Mark(index, checksum)) if index == self.index => {
                    ensure!(blocks.finish(index, checksum), "its documents do not match the archive's checksum");
                    self.give_back();
                }
                (None, _) => self.give_back(),
            }
        }
        Ok(0)
    }

    fn give_back(&mut self) {
        if let Some((blocks, home)) = self.lent.take() {
            let _ = home.send(Ok(blocks));
        }
    }
}

impl Read for Run {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if out.is_empty() {
            return Ok(0);
        }
        self.read_on(out).map_err(|error| {
            self.give_back();
            error.downcast().unwrap_or_else(|error| io::Error::other(message(&error)))
        })
    }
}

/// A run that is dropped part-way leaves the rest of itself for [`Runs`] to step over.
impl Drop for Run {
    fn drop(&mut self) {
        if let Some((blocks, _)) = &mut self.lent {
            blocks.abandoned = Some(self.index);
        }
        self.give_back();
    }
}
