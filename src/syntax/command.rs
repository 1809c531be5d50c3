//! Every command as a pipeline.

use anyhow::{Result, bail};
use bstr::ByteSlice;

use super::driver::{Api, Query};
use super::lexer::fault;
use super::token::is_among;
use crate::base::error::suggestion;
use crate::value::{Arena, Document, Field, Path, Spec, Value};

/// What to run. What the text does not give is missing.
#[derive(Default)]
pub struct Statement {
    pub db: Option<String>,
    pub collection: Option<String>,
    /// Whether `collection` is only what a Mongoose model's name suggests, and so gives way to any other choice.
    pub is_collection_guessed: bool,
    /// An array.
    pub stages: Spec,
    /// Documents of variables. A later one overrides an earlier.
    pub variables: Vec<Spec>,
    pub collation: Spec,
    /// The name or key pattern of the index to read through. `$natural` is no index, and has become stages.
    pub hint: Spec,
    pub explain: bool,
    /// What `new Date()` and `$$NOW` give, in milliseconds since 1970.
    pub now: i64,
}

impl Statement {
    /// `$documents` takes the place of an input.
    pub fn reads_input(&self) -> bool {
        let first = self.stages.as_array().and_then(|stages| stages.get(0).as_document());
        first.is_none_or(|stage| stage.get("$documents").is_missing())
    }
}

/// Options that every command takes, and those that only a server or a driver has a use for.
const COMMON_OPTIONS: &str = "let collation explain hint allowDiskUse allow_disk_use cursor batchSize batch_size \
    comment maxTimeMS max_time_ms maxAwaitTimeMS timeoutMS noCursorTimeout no_cursor_timeout allowPartialResults \
    allow_partial_results readConcern readPreference writeConcern bypassDocumentValidation session lean";

/// What sessions, transactions and routers add to a command.
const SESSION_FIELDS: &str = "lsid txnNumber txnRetryCounter autocommit startTransaction startOrContinueTransaction \
    coordinator stmtId apiVersion apiStrict apiDeprecationErrors shardVersion databaseVersion clientOperationKey \
    mayBypassWriteBlocking maxTimeMSOpOnly usesDefaultMaxTimeMS fromMongos fromRouter runtimeConstants term \
    includeQueryStatsMetrics originalQueryShapeHash querySettings versionContext requestGossipRoutingCache \
    collectionUUID oplogReplay readOnce useNewUpsert $clusterTime $readPreference $queryOptions $client";

/// Options that change the results unless they are off.
const SWITCHES: &str = "returnKey showRecordId tailable awaitData needsMerge snapshot min max rawData fields";

const FIND_OPTIONS: &str = "filter projection sort skip limit singleBatch";

pub fn is_find_option(name: &[u8]) -> bool {
    [FIND_OPTIONS, COMMON_OPTIONS, SWITCHES].iter().any(|names| is_among(name, names))
}

/// The query's marked arguments have been resolved.
pub fn lower(Query { db, command, is_counted, api }: Query, now: i64, arena: &'static Arena) -> Result<Statement> {
    let Some(verb) = command.iter().next() else { bail!("the command is empty") };
    let mut stages = Stages { list: Vec::new(), command, arena };
    match verb.name {
        b"aggregate" => stages.aggregate(),
        b"find" => stages.find(),
        b"count" => stages.count_matches(),
        b"distinct" => stages.distinct(),
        b"mapReduce" | b"mapreduce" => stages.map_reduce(),
        other => {
            bail!(fault(other, "the commands that work on a dump are aggregate, find, count, distinct and mapReduce"))
        }
    }?;
    if is_counted {
        stages.count()?;
    }
    let name = |name: &[u8]| (!name.is_empty()).then(|| name.to_str_lossy().into_owned());
    Ok(Statement {
        db: db.or(command.get("$db").as_bytes()).and_then(name),
        collection: verb.value.as_bytes().and_then(name),
        is_collection_guessed: api == Api::Mongoose,
        variables: stages.variables().into_iter().collect(),
        collation: stages.option("collation"),
        hint: Some(stages.option("hint")).filter(|hint| hint.member("$natural").is_missing()).unwrap_or_default(),
        explain: stages.option("explain").is_true(),
        stages: Value::array(stages.list, arena),
        now,
    })
}

/// How many documents a server sends first, unless it is told.
const FIRST_BATCH: i64 = 101;

/// The direction in `{$natural: …}`.
fn natural_order(order: Spec) -> Option<i64> {
    order.as_document().filter(|order| order.len() == 1)?.get("$natural").as_i64().filter(|n| matches!(n, 1 | -1))
}

struct Stages {
    list: Vec<Spec>,
    command: Document<'static>,
    arena: &'static Arena,
}

impl Stages {
    /// Null and `{}` are as good as no option.
    fn option(&self, name: &str) -> Spec {
        match self.command.get(name) {
            Value::Null => Value::Missing,
            Value::Document(document) if document.is_empty() => Value::Missing,
            value => value,
        }
    }

    /// A router passes on its clock among the variables, which a run sets for itself.
    fn variables(&self) -> Option<Spec> {
        let given = self.option("let");
        let Value::Document(variables) = given else { return Some(given).filter(|it| !it.is_missing()) };
        let own = variables.iter().filter(|field| !is_among(field.name, "NOW CLUSTER_TIME"));
        Some(Value::document(own.map(|field| (field.name, field.value)), self.arena))
    }

    fn check_options(&self, own: &str) -> Result<()> {
        let known = || own.split(' ').chain(COMMON_OPTIONS.split(' '));
        let is_accepted = |Field { name, value }: &Field| match name {
            // Outside a log, such a field is more likely a stage that has slipped out of its array.
            [b'$', rest @ ..] if !self.command.get("$db").is_missing() => {
                !is_among(rest, "truncated _resumeAfter _startAt _requestResumeToken")
            }
            _ if is_among(name, SWITCHES) => !value.is_true() || value.as_document().is_some_and(Document::is_empty),
            _ => [own, COMMON_OPTIONS, SESSION_FIELDS].iter().any(|names| is_among(name, names)),
        };
        match self.command.iter().skip(1).find(|field| !is_accepted(field)) {
            Some(field) => {
                let near = suggestion(field.name, known());
                Err(fault(field.name, format!("the option {:?} is not supported{near}", field.name.as_bstr())))
            }
            None => Ok(()),
        }
    }

    /// Adds a stage, unless `spec` is missing.
    fn add(&mut self, name: &'static str, spec: Spec) {
        self.list.extend((!spec.is_missing()).then(|| Value::document([(name, spec)], self.arena)));
    }

    /// Adds the stages that `text` spells.
    fn add_text(&mut self, text: &str) -> Result<()> {
        self.list.extend(super::value(format!("[{text}]").leak().as_bytes())?.as_array().into_iter().flatten());
        Ok(())
    }

    fn aggregate(&mut self) -> Result<()> {
        self.check_options("pipeline")?;
        if natural_order(self.option("hint")) == Some(-1) {
            self.reverse([0, 0])?;
        }
        let pipeline = self.command.get("pipeline");
        self.list.extend(pipeline.as_array().ok_or_else(|| pipeline.expected("an array of stages"))?);
        Ok(())
    }

    fn find(&mut self) -> Result<()> {
        self.check_options(FIND_OPTIONS)?;
        let (filter, sort) = (self.option("filter"), self.option("sort"));
        self.add("find filter", filter);
        let by_fields = if natural_order(sort).is_some() { Value::Missing } else { sort };
        if natural_order(sort).or(natural_order(self.option("hint"))) == Some(-1) {
            self.reverse(if by_fields.is_missing() { self.bounds()? } else { [0, 0] })?;
        }
        self.add("$sort", by_fields);
        self.slice()?;
        let projection = self.option("projection");
        if !projection.is_missing() {
            let filter = if filter.is_missing() { Document::EMPTY.into() } else { filter };
            self.add("find projection", Value::document([("filter", filter), ("projection", projection)], self.arena));
        }
        Ok(())
    }

    /// `skip` and `limit`, where 0 is none. The sign of a limit only tells a server to close the cursor.
    fn bounds(&self) -> Result<[i64; 2]> {
        let count = |name| match self.option(name) {
            Value::Missing => Ok(0),
            count => count.as_i64().ok_or_else(|| count.expected(&format!("a whole number for {name}"))),
        };
        let batch = match count("batchSize")? {
            _ if !self.option("singleBatch").is_true() => 0,
            0 => FIRST_BATCH,
            size => size,
        };
        let limits = [count("limit")?.saturating_abs(), batch].into_iter().filter(|limit| *limit != 0);
        Ok([count("skip")?, limits.min().unwrap_or(0)])
    }

    fn slice(&mut self) -> Result<()> {
        for (name, count) in ["$skip", "$limit"].into_iter().zip(self.bounds()?).filter(|(_, count)| *count != 0) {
            self.add(name, Value::integer(count));
        }
        Ok(())
    }

    /// Only the documents that `bounds` cover are kept.
    fn reverse(&mut self, bounds: [i64; 2]) -> Result<()> {
        let kept = match bounds {
            [_, 0] => "{$push: '$$ROOT'}".to_owned(),
            [skip, limit] => format!("{{$lastN: {{input: '$$ROOT', n: {}}}}}", skip.saturating_add(limit)),
        };
        self.add_text(&format!("{{$group: {{_id: null, all: {kept}}}}}"))?;
        self.add_text("{$project: {all: {$reverseArray: '$all'}}}, {$unwind: '$all'}, {$replaceWith: '$all'}")
    }

    /// Drivers call it `filter` and commands `query`.
    fn filter(&mut self) {
        self.add("find filter", self.option("query"));
        self.add("find filter", self.option("filter"));
    }

    fn count_matches(&mut self) -> Result<()> {
        self.check_options("query filter skip limit")?;
        self.filter();
        self.slice()?;
        self.count()
    }

    /// `$count` alone gives nothing for no documents.
    fn count(&mut self) -> Result<()> {
        self.add_text("{$count: 'count'}, {$unionWith: {pipeline: [{$documents: [{count: 0}]}]}}, {$limit: 1}")
    }

    /// A path looks into one level of array at each name, and an array at its end gives its items.
    fn distinct(&mut self) -> Result<()> {
        self.check_options("key query filter")?;
        self.filter();
        let key = self.option("key");
        let key = key.as_str().ok_or_else(|| key.expected("the name of a field"))?;
        Path::parse(key.as_bytes())?;
        for (at, name) in key.split('.').enumerate() {
            let path = serde_json::Value::from(if at == 0 { format!("${name}") } else { format!("$value.{name}") });
            let in_array = match name.parse::<i32>() {
                _ if at == 0 => None,
                Ok(index @ 0..) => Some(format!("{{$arrayElemAt: ['$value', {index}]}}")),
                _ => self.add_text("{$unwind: '$value'}").map(|()| Some("'$$REMOVE'".to_owned()))?,
            };
            let value =
                in_array.map_or(path.to_string(), |it| format!("{{$cond: [{{$isArray: '$value'}}, {it}, {path}]}}"));
            self.add_text(&format!("{{$project: {{_id: 0, value: {value}}}}}"))?;
        }
        self.add_text(
            "{$unwind: {path: '$value', preserveNullAndEmptyArrays: true}}, {$match: {value: {$exists: true}}},
            {$group: {_id: '$value'}}, {$project: {_id: 0, value: '$_id', order: {of: '$_id'}}},
            {$sort: {order: 1}}, {$unset: 'order'}",
        )
    }

    fn map_reduce(&mut self) -> Result<()> {
        self.check_options("map reduce finalize query sort limit scope out reduceEarly jsMode verbose")?;
        let names = ["map", "reduce", "finalize", "query", "sort", "limit", "scope", "out", "reduceEarly"];
        self.add("mapReduce", Value::document(names.map(|name| (name, self.option(name))), self.arena));
        Ok(())
    }
}
