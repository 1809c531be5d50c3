//! The methods of clients, databases, collections and cursors. As in a driver, they build a command document.

use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;

use super::argument::Argument;
use super::constructor::Call;
use super::expression::Term;
use super::script::Parser;
use crate::error::suggestion;
use crate::value::{Document, Field, Spec, Value, join};

#[derive(Clone, Copy)]
pub struct Query {
    pub db: Option<&'static [u8]>,
    /// As `runCommand` takes it: the first field is the verb and the collection.
    pub command: Document<'static>,
    /// Whether the number of results is wanted in their place.
    pub is_counted: bool,
}

/// A collection's methods: their names, their command, and the options that their arguments give in order.
const METHODS: &[(&[&str], &str, &[&str])] = &[
    (&["aggregate"], "aggregate", &["pipeline"]),
    (&["find", "findOne", "find_one"], "find", &["filter", "projection"]),
    (&["countDocuments", "count_documents", "count"], "count", &["query"]),
    (&["estimatedDocumentCount", "estimated_document_count"], "count", &[]),
    (&["distinct"], "distinct", &["key", "query"]),
    (&["mapReduce", "map_reduce"], "mapReduce", &["map", "reduce"]),
];

/// Cursor methods that cannot change the results.
const HARMLESS: &str = "toArray to_list pretty allowDiskUse allow_disk_use batchSize batch_size comment maxTimeMS \
    max_time_ms noCursorTimeout readConcern readPref allowPartialResults close";

impl Parser<'_> {
    /// `client.NAME`, `db.NAME` or `db.system.NAME`.
    pub fn namespace(&self, term: Term, name: &'static [u8]) -> Result<Term> {
        Ok(match term {
            Term::Client => Term::Database(Some(name)),
            Term::Database(db) => Term::Collection(db, name),
            Term::Collection(db, outer) => Term::Collection(db, join(&[outer, b".", name], self.arena)),
            _ => bail!("results can only be printed whole; choose their fields with a projection"),
        })
    }

    pub fn driver_method(&mut self, term: Term, call: &Call<'static>) -> Result<Term> {
        let name = || self.name_of(call.args.first().copied().unwrap_or_default());
        match (term, call.name) {
            (Term::Client, b"connect" | b"close") | (Term::Database(_), b"getMongo") => Ok(Term::Client),
            (Term::Client, b"db" | b"getDB" | b"get_database") | (Term::Database(_), b"getSiblingDB") => {
                self.namespace(Term::Client, name()?)
            }
            (Term::Database(_), b"getCollection" | b"get_collection" | b"collection") => {
                let name = name()?;
                self.is_for_node = call.name == b"collection";
                self.namespace(term, name)
            }
            (Term::Database(db), b"runCommand" | b"command") => {
                let mut fields = match call.args {
                    [verb @ Value::String(_), target] => vec![Field { name: self.name_of(*verb)?, value: *target }],
                    [command] => self.pairs(*command)?,
                    _ => bail!("expected one command document"),
                };
                fields.extend(call.keywords);
                self.start_query(db, fields)
            }
            (Term::Database(db), b"aggregate") => self.collection_method(db, Value::Int(1), call),
            (Term::Collection(db, name), _) => self.collection_method(db, Value::String(name), call),
            (Term::Results, _) if let Some(query) = self.query => {
                self.query = Some(self.cursor_method(query, call)?);
                Ok(term)
            }
            (Term::Database(_), b"getCollectionNames" | b"list_collection_names") => bail!("run: dumpq ls INPUT"),
            _ => bail!("the method {}() is not supported here", call.name.as_bstr()),
        }
    }

    fn collection_method(&mut self, db: Option<&'static [u8]>, target: Spec, call: &Call<'static>) -> Result<Term> {
        let Some(&(_, verb, parameters)) = METHODS.iter().find(|row| row.0.iter().any(|it| it.as_bytes() == call.name))
        else {
            let near = suggestion(call.name, METHODS.iter().flat_map(|row| row.0).copied());
            let known = ": a dump is read with aggregate, find, findOne, countDocuments, distinct or mapReduce";
            bail!("unknown method {}(){}", call.name.as_bstr(), if near.is_empty() { known } else { &near });
        };
        let parameters = if self.is_for_node && verb == "find" { &parameters[..1] } else { parameters };
        let field = |name: &'static str, value| Field { name: name.as_bytes(), value };
        let stages = [Value::array(call.args.iter().copied(), self.arena)];
        let args = match (verb, call.args) {
            ("aggregate", [] | [Value::Document(_), ..]) => &stages,
            (_, args) => args,
        };
        let mut fields = vec![field(verb, target)];
        fields.extend(parameters.iter().zip(args).map(|(name, arg)| field(name, *arg)));
        match args.get(parameters.len()..).unwrap_or_default() {
            [] | [Value::Null] => {}
            [out @ Value::String(_)] if verb == "mapReduce" => fields.push(field("out", *out)),
            [options] => fields.extend(self.fields_of(*options)?),
            _ => bail!("too many arguments"),
        }
        fields.extend(call.keywords);
        if matches!(call.name, b"findOne" | b"find_one") {
            fields.push(field("limit", Value::Int(1)));
        }
        self.start_query(db, fields)
    }

    fn start_query(&mut self, db: Option<&'static [u8]>, mut fields: Vec<Field<'static>>) -> Result<Term> {
        ensure!(self.query.is_none(), "a script can run only one query, and this is its second");
        for field in &mut fields {
            field.value = self.option(field.name, field.value)?;
        }
        self.query = Some(Query { db, command: Document::new(self.without_repeats(fields)), is_counted: false });
        Ok(Term::Results)
    }

    /// pymongo takes a list for a sort order or a projection.
    fn option(&self, name: &[u8], value: Spec) -> Result<Spec> {
        Ok(match (name, Argument::of(value).map_or(value, |argument| argument.value)) {
            (b"sort" | b"projection" | b"hint", Value::Array(_)) => {
                Document::new(self.without_repeats(self.pairs(value)?)).into()
            }
            (b"sort", Value::String(_)) => Value::document([(self.name_of(value)?, Value::Int(1))], self.arena),
            _ => value,
        })
    }

    fn cursor_method(&self, mut query: Query, call: &Call<'static>) -> Result<Query> {
        let is_find = query.command.iter().next().is_some_and(|verb| verb.name == b"find");
        let mut set = |name: &'static [u8], value| -> Result<()> {
            query.command = query.command.with(name, self.option(name, value)?, self.arena);
            Ok(())
        };
        match (call.name, call.args) {
            (b"sort", [name, direction]) if is_find => {
                set(b"sort", Value::document([(self.name_of(*name)?, *direction)], self.arena))?;
            }
            (b"sort" | b"skip" | b"limit" | b"projection" | b"collation" | b"hint", _) if is_find => {
                set(call.name, call.only()?)?;
            }
            (b"project", _) if is_find => set(b"projection", call.only()?)?,
            (b"explain", _) => set(b"explain", Value::Bool(true))?,
            (b"count", [] | [Value::Bool(false)]) if is_find => {
                set(b"skip", Value::Missing).and(set(b"limit", Value::Missing))?;
                query.is_counted = true;
            }
            (b"count" | b"size" | b"itcount", _) => query.is_counted = true,
            (b"forEach", []) => {}
            (b"forEach" | b"map", _) => bail!("results can only be printed; reshape them with a stage or a projection"),
            (name, _) if HARMLESS.split(' ').any(|harmless| harmless.as_bytes() == name) => {}
            (b"sort" | b"skip" | b"limit", _) => bail!("only find() takes this; add a ${} stage", call.name.as_bstr()),
            (name, _) => {
                let known = HARMLESS.split(' ').chain(["sort", "skip", "limit", "projection", "collation", "count"]);
                bail!("the cursor method {}() is not supported{}", name.as_bstr(), suggestion(name, known));
            }
        }
        Ok(query)
    }
}
