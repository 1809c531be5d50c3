//! Time series: a dump holds buckets of columns, and a query sees the measurements in them.

mod column;
mod delta;
mod simple8b;

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;

use crate::exec::Emit;
use crate::value::{Arena, ArenaVec, Document, Field, Needs, Row, Spec, Value};

use column::Column;

/// The most measurements in one bucket. MongoDB closes a bucket at 1000.
const MAX_MEASUREMENTS: usize = 1_000_000;

/// What turns buckets into measurements.
#[derive(Clone, PartialEq)]
pub struct Unpacker {
    time: &'static [u8],
    meta: Option<&'static [u8]>,
    /// What later stages read of a measurement.
    wanted: Needs,
}

impl Unpacker {
    /// `options` is a collection's `timeseries` option, if it has one.
    pub fn new(options: Spec) -> Result<Option<Self>> {
        let Some(options) = options.as_document() else { return Ok(None) };
        let time = options.get("timeField").as_bytes().context("the options of the time series lack a timeField")?;
        Ok(Some(Self { time, meta: options.get("metaField").as_bytes(), wanted: Needs::whole() }))
    }

    pub fn unpack(&self, row: &Row, emit: Emit) -> Result<()> {
        let in_bucket = || Bucket::damaged(row.document);
        let bucket = Bucket::new(row.document).with_context(in_bucket)?;
        let is_wanted = |name: &[u8]| self.wanted.under(&[name]).is_some();
        let meta = self.meta.filter(|name| is_wanted(name)).map(|name| Field { name, value: row.document.get("meta") });
        let meta = meta.filter(|meta| !meta.value.is_missing());
        let open = |Field { name, value }| Ok((name, Column::new(value)?));
        let others = bucket.data.iter().filter(|field| field.name != self.time && is_wanted(field.name));
        let mut others = others.map(open).collect::<Result<Vec<_>>>().with_context(in_bucket)?;
        // The time column tells how many measurements there are, if the bucket does not.
        let time = (is_wanted(self.time) || bucket.count.is_none()).then(|| Column::new(bucket.data.get(self.time)));
        let mut time = time.transpose().with_context(in_bucket)?;
        let mut scratch = Arena::new();
        for index in 0.. {
            scratch.reset();
            let mut measure = || {
                let mut fields = ArenaVec::with_capacity_in(others.len() + 2, &scratch);
                let stamp = time.as_mut().map(|time| time.next(index, &scratch)).transpose()?;
                if bucket.count.map_or(matches!(stamp, Some(None)), |count| index == count) {
                    ensure!(stamp.flatten().is_none(), "it holds more measurements than it says");
                    for (name, column) in &mut others {
                        ensure!(column.next(index, &scratch)?.is_none(), "its column {:?} is too long", name.as_bstr());
                    }
                    return Ok(None);
                }
                ensure!(index < MAX_MEASUREMENTS, "it holds more than the limit of {MAX_MEASUREMENTS} measurements");
                if let Some(stamp) = stamp {
                    let value = stamp.filter(|value| !value.is_missing()).context("a measurement has no time")?;
                    fields.push(Field { name: self.time, value });
                }
                fields.extend(meta);
                for (name, column) in &mut others {
                    let value = column.next(index, &scratch).with_context(|| format!("column {:?}", name.as_bstr()))?;
                    fields.extend(value.filter(|value| !value.is_missing()).map(|value| Field { name, value }));
                }
                Ok(Some(Document::new(fields.into_bump_slice())))
            };
            let Some(measurement) = measure().with_context(in_bucket)? else { break };
            emit(&Row::new(measurement, &scratch, row.bindings))?;
        }
        Ok(())
    }

    /// What it reads of a bucket, if `after` is read of the measurements.
    pub fn narrow(&mut self, after: Needs) -> Needs {
        self.wanted = after;
        if self.wanted.is_whole() {
            return Needs::whole();
        }
        let mut needs = Needs::default();
        let always: [&[&[u8]]; 4] =
            [&[b"_id"], &[b"control", b"version"], &[b"control", b"count"], &[b"data", self.time]];
        always.into_iter().for_each(|path| needs.add(path));
        for (name, inner) in self.wanted.fields() {
            match self.meta == Some(name) {
                true => needs.add_under(&[b"meta"], inner.clone()),
                false => needs.add(&[b"data", name]),
            }
        }
        needs
    }
}

/// One stored document of a time series.
pub struct Bucket<'a> {
    data: Document<'a>,
    /// Only compressed buckets say how many measurements they hold.
    count: Option<usize>,
}

impl<'a> Bucket<'a> {
    pub fn new(document: Document<'a>) -> Result<Self> {
        let (Value::Document(control), Value::Document(data)) = (document.get("control"), document.get("data")) else {
            bail!("it lacks its control or its data");
        };
        let count = match (control.get("version").as_i32(), control.get("count")) {
            (Some(1), _) | (Some(2 | 3), Value::Missing) => None,
            (Some(2 | 3), count) => {
                let valid = count.as_i64().and_then(|count| usize::try_from(count).ok());
                let valid = valid.filter(|count| *count <= MAX_MEASUREMENTS);
                Some(valid.ok_or_else(|| count.expected(&format!("a count of {MAX_MEASUREMENTS} or less")))?)
            }
            _ => return Err(control.get("version").expected("a bucket of version 1, 2 or 3")),
        };
        Ok(Self { data, count })
    }

    /// The place of an error in this document.
    pub fn damaged(document: Document) -> String {
        format!("the bucket {} is damaged", document.get("_id").or_null())
    }

    /// How many measurements it holds. If `is_thorough`, every one of them is decoded.
    pub fn count(&self, is_thorough: bool) -> Result<usize> {
        if let Some(count) = self.count.filter(|_| !is_thorough) {
            return Ok(count);
        }
        let (mut longest, mut scratch) = (0, Arena::new());
        for Field { name, value } in self.data {
            let (mut column, mut length) = (Column::new(value)?, 0);
            while column.next(length, &scratch).with_context(|| format!("column {:?}", name.as_bstr()))?.is_some() {
                ensure!(length < MAX_MEASUREMENTS, "it holds more than the limit of {MAX_MEASUREMENTS} measurements");
                length += 1;
                scratch.reset();
            }
            longest = longest.max(length);
        }
        let count = self.count.unwrap_or(longest);
        ensure!(count == longest, "it holds {longest} measurements, but says {count}");
        Ok(count)
    }
}
