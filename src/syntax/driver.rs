//! The methods of clients, databases, collections and cursors. As in a driver, they build a command document.

use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;

use super::argument::Argument;
use super::command::is_find_option;
use super::constructor::Call;
use super::language::Ambiguous;
use super::lexer::{Dialect, fault};
use super::token::is_among;
use crate::base::error::suggestion;
use crate::value::{Arena, Document, Field, Spec, Value, join};

/// One evaluation of a script, by the parser or by the engine.
#[derive(Clone, Copy)]
pub struct Evaluation {
    pub arena: &'static Arena,
    pub now: i64,
    pub dialect: Dialect,
    pub has_arguments: bool,
    pub query: Option<Query>,
}

/// What an expression gives.
#[derive(Clone, Copy)]
pub enum Term {
    Value(Spec),
    /// A `timedelta`, or a zone's offset, in milliseconds.
    Duration(f64),
    Client,
    Database(Option<&'static [u8]>),
    Collection(Collection),
    /// The results of the script's one query.
    Results,
    /// `printjson` and its kin, which do what dumpq does anyway.
    Printer,
}

impl Term {
    pub fn value(self, place: &[u8]) -> Result<Spec> {
        match self {
            Self::Value(value) => Ok(value),
            Self::Duration(_) => Err(fault(place, "a timedelta can only be added to or taken from a date")),
            Self::Results => Err(fault(place, "the results of a query cannot be used as a value; use $lookup")),
            Self::Collection(..) => Err(fault(place, "a collection needs a query, such as .find()")),
            _ => Err(fault(place, "expected a value")),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Collection {
    pub db: Option<&'static [u8]>,
    /// Empty if the text does not tell.
    pub name: &'static [u8],
    pub api: Api,
}

/// Whose methods a collection has.
#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    /// The shells' and pymongo's.
    Shell,
    Node,
    Mongoose,
    /// The text does not show where the collection came from.
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Query {
    pub db: Option<&'static [u8]>,
    /// As `runCommand` takes it: the first field is the verb and the collection.
    pub command: Document<'static>,
    /// Whether the number of results is wanted in their place.
    pub is_counted: bool,
    pub api: Api,
}

/// A collection's methods: their names, their command, and the options that their arguments give in order.
const METHODS: &[(&[&str], &str, &[&str])] = &[
    (&["aggregate"], "aggregate", &["pipeline"]),
    (&["find", "findOne", "find_one", "findById"], "find", &["filter", "projection"]),
    (&["countDocuments", "count_documents", "count"], "count", &["query"]),
    (&["estimatedDocumentCount", "estimated_document_count"], "count", &[]),
    (&["distinct"], "distinct", &["key", "query"]),
    (&["mapReduce", "map_reduce"], "mapReduce", &["map", "reduce"]),
];

/// Cursor methods that cannot change the results.
const HARMLESS: &str = "toArray pretty allowDiskUse allow_disk_use batchSize batch_size comment maxTimeMS \
    max_time_ms noCursorTimeout readConcern readPref allowPartialResults close withReadConcern withReadPreference \
    exec lean cursor read evaluation";
const OTHER_CURSOR_METHODS: &str = "sort skip limit projection project collation hint explain count size itcount \
    to_list select option setOptions countDocuments append";
/// Drivers for JavaScript have a method for each of these stages.
const STAGE_METHODS: &str = "match group project sort skip limit unwind lookup addFields facet sample count \
    graphLookup unionWith densify fill";

pub fn is_query_method(name: &[u8]) -> bool {
    METHODS.iter().flat_map(|row| row.0).any(|known| known.as_bytes() == name)
}

pub fn is_cursor_method(name: &[u8]) -> bool {
    [HARMLESS, OTHER_CURSOR_METHODS, STAGE_METHODS].iter().any(|names| is_among(name, names))
}

impl Evaluation {
    /// `client.NAME`, `db.NAME` or `db.system.NAME`.
    pub fn member(&self, term: Term, name: &'static [u8]) -> Result<Term> {
        Ok(match term {
            Term::Client => Term::Database(Some(name)),
            Term::Database(db) => Term::Collection(Collection { db, name, api: Api::Shell }),
            Term::Collection(model @ Collection { api: Api::Mongoose, .. }) if name == b"collection" => {
                Term::Collection(Collection { api: Api::Node, ..model })
            }
            Term::Collection(outer @ Collection { api: Api::Shell, .. }) => {
                Term::Collection(Collection { name: join(&[outer.name, b".", name], self.arena), ..outer })
            }
            Term::Collection(_) => bail!("a collection has no member {}", name.as_bstr()),
            _ => bail!("results can only be printed whole; reshape them with a stage or a projection"),
        })
    }

    pub fn method(&mut self, term: Term, call: &Call<'static>) -> Result<Term> {
        let name = || self.name_of(call.args.first().copied().unwrap_or_default());
        match (term, call.name) {
            (Term::Client, b"connect" | b"close") | (Term::Database(_), b"getMongo") => Ok(Term::Client),
            (Term::Client, b"db" | b"get_database" | b"get_default_database")
                if call.args.iter().all(|arg| arg.is_nullish()) && call.keywords.is_empty() =>
            {
                Ok(Term::Database(None))
            }
            (Term::Client, b"db" | b"getDB" | b"get_database") | (Term::Database(_), b"getSiblingDB") => {
                self.member(Term::Client, name()?)
            }
            (Term::Database(_), b"getCollection" | b"get_collection") => self.member(term, name()?),
            (Term::Database(db), b"collection") => {
                Ok(Term::Collection(Collection { db, name: name()?, api: Api::Node }))
            }
            (Term::Database(db), b"runCommand" | b"command") => {
                let mut fields = match call.args {
                    [verb @ Value::String(_), target] => vec![Field { name: self.name_of(*verb)?, value: *target }],
                    [command] => self.pairs(*command)?,
                    _ => bail!("expected one command document"),
                };
                fields.extend(call.keywords);
                // Connecting code often checks that the server answers.
                match fields[..] {
                    [Field { name: b"ping", .. }] => Ok(Term::Client),
                    _ => self.start_query(db, Api::Shell, fields),
                }
            }
            (Term::Database(db), b"aggregate") => {
                self.collection_method(Collection { db, name: b"", api: Api::Shell }, call)
            }
            (Term::Collection(collection), _) => self.collection_method(collection, call),
            (Term::Results, _) if let Some(query) = self.query => {
                self.query = Some(self.cursor_method(query, call)?);
                Ok(term)
            }
            (Term::Database(_), b"getCollectionNames" | b"list_collection_names") => bail!("run: dumpq ls INPUT"),
            _ => bail!("the method {}() is not supported here", call.name.as_bstr()),
        }
    }

    fn collection_method(&mut self, Collection { db, name, api }: Collection, call: &Call<'static>) -> Result<Term> {
        let Some(&(_, verb, parameters)) = METHODS.iter().find(|row| row.0.iter().any(|it| it.as_bytes() == call.name))
        else {
            let near = suggestion(call.name, METHODS.iter().flat_map(|row| row.0).copied());
            let known = ": a dump is read with aggregate, find, findOne, countDocuments, distinct or mapReduce";
            bail!("unknown method {}(){}", call.name.as_bstr(), if near.is_empty() { known } else { &near });
        };
        let parameters = if verb == "find" && self.takes_options(api, call)? { &parameters[..1] } else { parameters };
        let field = |name: &'static str, value| Field { name: name.as_bytes(), value };
        let stages = [Value::array(call.args.iter().copied(), self.arena)];
        let args = match (verb, call.args) {
            ("aggregate", []) => &stages,
            ("aggregate", [first, ..]) if Argument::unmarked(*first).as_document().is_some() => &stages,
            (_, args) => args,
        };
        let mut fields = vec![field(verb, Value::String(name))];
        fields.extend(parameters.iter().zip(args).map(|(name, arg)| field(name, *arg)));
        match args.get(parameters.len()..).unwrap_or_default() {
            [] | [Value::Null] => {}
            [out @ Value::String(_)] if verb == "mapReduce" => fields.push(field("out", *out)),
            [options] => fields.extend(self.fields_of(*options)?),
            _ => bail!("too many arguments"),
        }
        fields.extend(call.keywords);
        if api == Api::Mongoose || call.name == b"findById" {
            self.as_mongoose_sends(call.name, &mut fields)?;
        }
        if verb == "find" && call.name != b"find" {
            fields.push(field("limit", Value::Int(1)));
        }
        self.start_query(db, api, fields)
    }

    /// Whether the second argument of `find` holds options, as in Node.js, rather than a projection.
    fn takes_options(&self, api: Api, call: &Call<'static>) -> Result<bool> {
        let ([_, second], Api::Unknown) = (call.args, api) else { return Ok(api == Api::Node) };
        let fields = || Argument::unmarked(*second).as_document().into_iter().flatten();
        let is_flag = |field: Field| matches!(field.value, Value::Bool(_) | Value::Int(0 | 1));
        match self.dialect {
            _ if !fields().any(|field| is_find_option(field.name)) => Ok(false),
            Dialect::Either if fields().all(is_flag) => {
                bail!(Ambiguous("after the filter one takes options and the other a projection"))
            }
            dialect => Ok(dialect != Dialect::Python),
        }
    }

    fn start_query(&mut self, db: Option<&'static [u8]>, api: Api, mut fields: Vec<Field<'static>>) -> Result<Term> {
        ensure!(self.query.is_none(), "a script can run only one query, and this is its second");
        for field in &mut fields {
            field.value = self.option(api, field.name, field.value)?;
        }
        self.query = Some(Query { db, command: Document::new(self.without_repeats(fields)), is_counted: false, api });
        Ok(Term::Results)
    }

    /// Drivers also take a sort order or a projection as a list or as text, and directions as words.
    fn option(&self, api: Api, name: &[u8], value: Spec) -> Result<Spec> {
        let mut fields = match (name, Argument::unmarked(value)) {
            (b"sort" | b"projection", Value::String(_)) if api == Api::Mongoose => self.listed_fields(name, value)?,
            (b"sort", Value::String(_)) => vec![Field { name: self.name_of(value)?, value: Value::Int(1) }],
            (b"sort", Value::Array(pair)) if pair.len() == 2 && direction(pair.get(1)).is_some() => {
                vec![Field { name: self.name_of(pair.get(0))?, value: pair.get(1) }]
            }
            (b"sort" | b"projection" | b"hint", Value::Array(_)) | (b"sort", Value::Document(_)) => {
                self.pairs(value)?
            }
            _ => return Ok(value),
        };
        for field in fields.iter_mut().filter(|_| name == b"sort") {
            field.value = direction(field.value).unwrap_or(field.value);
        }
        Ok(Document::new(self.without_repeats(fields)).into())
    }

    fn cursor_method(&self, mut query: Query, call: &Call<'static>) -> Result<Query> {
        let Query { command, api, .. } = query;
        let verb = command.iter().next().map_or(&b""[..], |verb| verb.name);
        let is_find = verb == b"find";
        let takes_stages = verb == b"aggregate" && api != Api::Shell;
        let mut set = |name: &'static [u8], value| -> Result<()> {
            let value = match (command.get(name), self.option(api, name, value)?) {
                // Mongoose adds to what was given before.
                (old @ Value::Document(_), new) if api == Api::Mongoose && is_among(name, "sort projection") => {
                    Document::new(self.without_repeats([self.pairs(old)?, self.pairs(new)?].concat())).into()
                }
                (_, new) => new,
            };
            query.command = query.command.with(name, value, self.arena);
            Ok(())
        };
        let with_stages = |more: &[Spec]| -> Result<Spec> {
            let stages = command.get("pipeline");
            let stages = stages.as_array().ok_or_else(|| stages.expected("an array of stages"))?;
            Ok(Value::array(stages.iter().chain(more.iter().copied()), self.arena))
        };
        match (call.name, call.args) {
            (b"sort", [name, direction]) if is_find => {
                set(b"sort", Value::document([(self.name_of(*name)?, *direction)], self.arena))?;
            }
            (b"sort" | b"skip" | b"limit" | b"projection", _) if is_find => set(call.name, call.only()?)?,
            (b"collation" | b"hint", _) => set(call.name, call.only()?)?,
            (b"project" | b"select", _) if is_find => set(b"projection", call.only()?)?,
            (b"option" | b"setOptions", [options]) => {
                self.fields_of(*options)?.iter().try_for_each(|option| set(option.name, option.value))?;
            }
            (b"append", stages) if takes_stages => set(b"pipeline", with_stages(stages)?)?,
            (name, [spec]) if takes_stages && is_among(name, STAGE_METHODS) => {
                set(b"pipeline", with_stages(&[self.stage(name, *spec, api)?])?)?;
            }
            (b"explain", _) => set(b"explain", Value::Bool(true))?,
            (b"count", [] | [Value::Bool(false)]) if is_find && matches!(api, Api::Shell | Api::Unknown) => {
                set(b"skip", Value::Missing).and(set(b"limit", Value::Missing))?;
                query.is_counted = true;
            }
            (b"count" | b"size" | b"itcount" | b"countDocuments", [] | [Value::Bool(_)]) => query.is_counted = true,
            (b"to_list", _) => {
                let [length] = call.bind(["length?"])?;
                ensure!(length.is_nullish(), "to_list() with a length cuts the results short; give the query a limit");
            }
            (b"forEach", []) => {}
            (b"forEach" | b"map", _) => bail!("results can only be printed; reshape them with a stage or a projection"),
            (name, _) if is_among(name, HARMLESS) => {}
            (b"sort" | b"skip" | b"limit", _) => bail!("only find() takes this; add a ${} stage", call.name.as_bstr()),
            (name, _) => {
                let known = [HARMLESS, OTHER_CURSOR_METHODS].into_iter().flat_map(|names| names.split(' '));
                let near = suggestion(name, known.filter(|known| known.as_bytes() != name));
                bail!("the cursor method {}() is not supported here{near}", name.as_bstr());
            }
        }
        Ok(query)
    }

    /// The stage that the cursor method `name` adds.
    fn stage(&self, name: &'static [u8], spec: Spec, api: Api) -> Result<Spec> {
        let spec = match (name, spec) {
            (b"sort", _) => self.option(api, name, spec)?,
            (b"project", _) => self.option(api, b"projection", spec)?,
            (b"sample", _) => Value::document([("size", spec)], self.arena),
            (b"unwind", Value::String(path)) if !path.starts_with(b"$") => {
                Value::String(join(&[b"$", path], self.arena))
            }
            _ => spec,
        };
        Ok(Value::document([(join(&[b"$", name], self.arena), spec)], self.arena))
    }
}

fn direction(value: Spec) -> Option<Spec> {
    match Argument::unmarked(value) {
        Value::Int(1) | Value::String(b"asc" | b"ascending") => Some(Value::Int(1)),
        Value::Int(-1) | Value::String(b"desc" | b"descending") => Some(Value::Int(-1)),
        _ => None,
    }
}
