//! Pipeline text in all its forms, arguments that stay data, and documents as the shells print them.

use dumpq::base::error::message;
use dumpq::syntax::{self, Texts, Truncated};
use dumpq::value::{Arena, MAX_DEPTH, Value};
use proptest::prelude::*;

use crate::support::{Run, Scratch, project, seeded};

fn on_books(args: &[&str]) -> Run {
    let scratch = Scratch::default();
    scratch.write("dump/library/books.bson", std::fs::read(project("fixtures/books.bson")).unwrap());
    scratch.run(&[args, &["dump"]].concat())
}

fn with_engine() -> Texts {
    let mut texts = Texts::default();
    texts.evaluator = Some(dumpq::lang::script::build);
    texts
}

/// The value with its exact types.
fn spelled(value: Value) -> String {
    let mut bytes = Vec::new();
    dumpq::value::bson::write_document(dumpq::value::Document::of([("v", value)], &Arena::new()), &mut bytes);
    format!("{value} {bytes:?}")
}

/// Lines of `left => right`.
fn pairs(table: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    table.trim().lines().map(|line| line.trim().rsplit_once(" => ").unwrap())
}

/// What scripts and printed data both hold, beside its Extended JSON.
const LITERALS: &str = r#"
    [1, 2147483648, 9007199254740993, 1.0, -1e-3, -0] => [{"$numberInt":"1"}, {"$numberLong":"2147483648"}, {"$numberLong":"9007199254740993"}, {"$numberDouble":"1"}, {"$numberDouble":"-0.001"}, {"$numberDouble":"-0.0"}]
    [+Infinity, 1.5e+15.0, inf.0] => [{"$numberDouble":"Infinity"}, 1.5e15, {"$numberDouble":"Infinity"}]
    [NaN, -Infinity, MinKey, MaxKey()] => [{"$numberDouble":"NaN"}, {"$numberDouble":"-Infinity"}, {"$minKey":1}, {"$maxKey":1}]
    {a: /* b */ 'it\'s', café: `"`, 0: 'a\n' + 'b'} => {"a": "it's", "café": "\"", "0": "a\nb"}
    '\x41\u00e9\u{1F389}\ud83c\udf89' => "Aé🎉🎉"
    /^a[/]\/b/mi => {"$regularExpression": {"pattern": "^a[/]\\/b", "options": "im"}}
    BSONRegExp('a', 'x') => {"$regularExpression": {"pattern": "a", "options": "x"}}
    new ObjectId('65f1a2b3c4d5e6f700000001') => {"$oid": "65f1a2b3c4d5e6f700000001"}
    [ISODate("2024-03-01"), ISODate("2024-03-01T10:00+01:00"), Date(-1)] => [{"$date": 1709251200000}, {"$date": 1709283600000}, {"$date": -1}]
    new Date('Fri, 01 Mar 2024 09:00:00 GMT') => {"$date": 1709283600000}
    new Date('Fri Mar 01 2024 10:00:00 GMT+0100 (CET)') => {"$date": 1709283600000}
    [new Date('March 1, 2024'), new Date('2024/03/01'), new Date(2023, 14, 1)] => [{"$date": 1709251200000}, {"$date": 1709251200000}, {"$date": 1709251200000}]
    [NumberLong(7), Long('-9223372036854775808'), NumberInt("3"), Double(2)] => [{"$numberLong":"7"}, {"$numberLong":"-9223372036854775808"}, 3, 2.0]
    [NumberDecimal("7.50"), Decimal128('1E+3')] => [{"$numberDecimal": "7.50"}, {"$numberDecimal": "1E+3"}]
    UUID("00010203-0405-0607-0809-0a0b0c0d0e0f") => {"$binary": {"base64": "AAECAwQFBgcICQoLDA0ODw==", "subType": "04"}}
    JUUID("07060504-0302-0100-0f0e-0d0c0b0a0908") => {"$binary": {"base64": "AAECAwQFBgcICQoLDA0ODw==", "subType": "03"}}
    NUUID("03020100-0504-0706-0809-0a0b0c0d0e0f") => {"$binary": {"base64": "AAECAwQFBgcICQoLDA0ODw==", "subType": "03"}}
    [BinData(128, "AAE="), Binary(Buffer.from("0001", "hex"), 128)] => [{"$binary": "AAE=", "$type": "80"}, {"$binary": "AAE=", "$type": "80"}]
    Binary.fromInt8Array(new Int8Array([1, -1])) => {"$binary": "AwAB/w==", "$type": "09"}
    [Timestamp(1, 2), Timestamp({ t: 1, i: 2 })] => [{"$timestamp": {"t": 1, "i": 2}}, {"$timestamp": {"t": 1, "i": 2}}]
    [DBRef('a', 1), Code('f', {x: 1}), BSONSymbol('s')] => [{"$ref": "a", "$id": 1}, {"$code": "f", "$scope": {"x": 1}}, {"$symbol": "s"}]
"#;

const COMPUTED: &str = r#"
    [1 + 2 * 3, (1 + 2) * 3, 6 / 3, 1 / 4, 2 ** 3 ** 2, 7 % 4, - (2), 5 -3, 0x1e+1, 1_000, .5, 3n,] => [7, 9, 2, 0.25, 512, 3, -2, 2, 31, 1000, 0.5, {"$numberLong": "3"}]
    [9007199254740992 + 1, 9223372036854775807 + 1] => [9007199254740993, 9223372036854775808.0]
    new Date(ISODate("1970-01-02").getTime() - 3600 * 1000) => {"$date": 82800000}
    {a: 1, ...{b: 2, a: 3}, ["c" + 1]: [...[1], 2], d.e: Math.floor(2.5)} => {"a": 3, "b": 2, "c1": [1, 2], "d.e": 2}
    [True, False, None, (1, 2), r"\d\.", "\d", b"\x00\xff", ("a" "b")] # note => [true, false, null, [1, 2], "\\d\\.", "\\d", {"$binary": "AP8=", "$type": "00"}, "ab"]
    {bare: "\d\."} => {"bare": "d."}
    datetime.datetime(2024, 3, 2, 10, tzinfo=timezone(timedelta(hours=1))) - timedelta(days=1) => {"$date": 1709283600000}
    re.compile(r"^a\b", re.I | re.MULTILINE) => {"$regularExpression": {"pattern": "^a\\b", "options": "im"}}
    SON([("b", -1), ("a", pymongo.ASCENDING)]) => {"b": -1, "a": 1}
    ObjectId.createFromTime(1) => {"$oid": "000000010000000000000000"}
"#;

#[test]
fn values_mean_what_their_extended_json_does() {
    let parse = |text: &'static str| syntax::value(text.as_bytes()).unwrap_or_else(|e| panic!("{text}: {e:#}"));
    for (text, json) in pairs(LITERALS).chain(pairs(COMPUTED)) {
        assert_eq!(spelled(parse(text)), spelled(parse(json)), "{text}");
    }
    for (text, json) in pairs(LITERALS) {
        let (text, arena) = (format!("{{v: {text}}} next"), Arena::new());
        let (document, length) = syntax::document(text.as_bytes(), &arena).unwrap();
        assert_eq!((spelled(document.get("v")), &text[length..]), (spelled(parse(json)), " next"));
    }
}

#[test]
fn data_that_is_cut_anywhere_is_marked_as_truncated() {
    for (text, _) in pairs(LITERALS) {
        let text = format!("{{v: {text}, w: true // note\n}}");
        for end in 0..text.len() {
            let cut = &text.as_bytes()[..end];
            let error = syntax::document(cut, &Arena::new()).map(drop).unwrap_err();
            assert!(error.is::<Truncated>(), "{}: {error:#}", String::from_utf8_lossy(cut));
        }
    }
}

#[test]
fn data_is_strict() {
    let refusals = r#"
        {a: 1,} => expected a field name
        {a: [1,]} => expected a value
        {a: 1 + 2} => expected `,` or `}`
        {a: 01} => not a valid number
        {a: 1.} => not a valid number
        {a: -} => not a valid number
        {a: 1e999} => not a valid number
        {a: NumberDecimal("1E+9999")} => expected a decimal
        {a: +1} => expected a value
        {a: tru} => the word "tru"
        {a: new Date() } => Date()
        {a: "\q"} => unknown escape
        {"a\u0000": 1} => zero byte
        {a: [Object]} => mongosh left data out
        {a: [1, ... 5 more items]} => mongosh left data out
        {a: 'b'... 5 more characters} => mongosh left data out
    "#;
    for (text, part) in pairs(refusals) {
        let error = syntax::document(text.as_bytes(), &Arena::new()).map(drop).unwrap_err();
        assert!(message(&error).contains(part) && !error.is::<Truncated>(), "{text}: {error:#}");
    }
}

#[test]
fn functions_keep_their_text() {
    for code in [
        r#"function (a, b) { return "}" + '\'' + `${ {a: "`"}.a }}` /* } */; }"#,
        "function named() { if (/[}/]\"/.test(x)) return a++ / 2 // }\n}",
        "(key, values) => Array.sum(values) / 2",
        "x => { return /}/ }",
    ] {
        let array = syntax::value(format!("[{code}, 1]").leak().as_bytes()).unwrap().as_array().unwrap();
        assert!(matches!(array.get(0), Value::Code(text) if text == code.as_bytes()), "{code}");
    }
}

#[test]
fn map_reduce_is_one_stage() {
    let script = "function map() { emit(1, 1) }\nvar reduce = (k, v) => v.length\n";
    for query in ["db.a.mapReduce(map, reduce, 'b')", "db.runCommand({mapReduce: 'a', map, reduce, out: 'b'})"] {
        let statement = with_engine().statement("", format!("{script}{query}").leak().as_bytes()).unwrap();
        let stage = r#"[{"mapReduce":{"map":{"$code":"function map() { emit(1, 1) }"},"reduce":{"$code":"(k, v) => v.length"},"out":"b"}}]"#;
        assert_eq!((statement.collection.as_deref(), &*statement.stages.to_string()), (Some("a"), stage));
    }
}

#[test]
fn every_form_of_a_pipeline_runs() {
    let stages = "{$match: {pages: {$gt: 1000}}}, {$count: 'n'}";
    for form in [
        r#"[{"$match": {"pages": {"$gt": {"$numberLong": "1000"}}}}, {"$count": "n"}]"#,
        "STAGES",
        "{$skip: 1}\n{$count: 'n'}",
        "pipeline = [STAGES]",
        "db.books.aggregate(STAGES).toArray();",
        "db.getCollection('books').aggregate([STAGES], {allowDiskUse: true}).pretty()",
        "use library\nvar p = [STAGES]; // why\ndb['books']\n  .aggregate(p)\n  .forEach(printjson)",
        "use('library'); const a = 1, p = [STAGES]; printjson(db.books.aggregate(p))",
        "db.getSiblingDB('library').runCommand({aggregate: 'books', pipeline: [STAGES], cursor: {}})",
        "{aggregate: 'books', pipeline: [STAGES], $db: 'library'}",
        "db.books.aggregate([{$match: {$expr: {$gt: ['$pages', '$$n']}}}, {$count: 'n'}], {let: {n: 1000}})",
        "from pymongo import MongoClient\n# Requires PyMongo\nclient = MongoClient('mongodb://localhost/')\n\
         result = client['library']['books'].aggregate([STAGES], allowDiskUse=True)\nfor doc in result:\n  print(doc)",
        "import { MongoClient } from 'mongodb';\nconst agg = [STAGES];\nconst client = await MongoClient.connect('');\n\
         const coll = client.db('library').collection('books');\nconst cursor = coll.aggregate(agg);\n\
         const result = await cursor.toArray();\nawait client.close();",
    ] {
        assert_eq!(on_books(&[&form.replace("STAGES", stages)]).text(), "{\"n\":2}\n", "{form}");
    }
}

#[test]
fn statements_give_mongodbs_answers() {
    let answers = r#"
        db.books.find({pages: {$gt: 1000}}, {_id: 1}) => {"_id":2} {"_id":3}
        db.books.find({}, {_id: 1}).limit(1).skip(1).sort({pages: -1}) => {"_id":3}
        db.books.find().projection({_id: 1}).limit(0).sort({}).skip(2) => {"_id":3}
        db.books.find({}, {_id: 1}).sort({$natural: -1}).skip(1).limit(-1) => {"_id":2}
        db.books.find({}, {_id: 1}).hint({$natural: -1}) => {"_id":3} {"_id":2} {"_id":1}
        db.books.findOne({language: "English"}, {subjects: {$slice: -1}, year: 1}) => {"_id":1,"year":1925,"subjects":["1920s"]}
        db.books.find({language: "russian"}, {_id: 1}).collation({locale: "en", strength: 1}) => {"_id":2}
        db.books.find(filter={"year": 1869}, projection=["year"]) => {"_id":2,"year":1869}
        db.books.find_one({}, {"_id": True}, sort=[("pages", pymongo.DESCENDING)]) => {"_id":2}
        list(db.books.find({}, {"_id": 1}).sort("year", -1).limit(1)) => {"_id":3}
        db.collection('books').find({}, {projection: {_id: 1}, limit: 1}) => {"_id":1}
        db.books.countDocuments({language: "English"}, {skip: 1}) => {"count":1}
        db.books.count_documents({"pages": 0}) => {"count":0}
        db.books.estimatedDocumentCount() => {"count":3}
        db.books.find().limit(1).count() => {"count":3}
        db.books.find().limit(1).size() => {"count":1}
        db.books.distinct("publisher.city", {available: true}) => {"value":"New York"}
        db.aggregate([{$documents: [{a: 1}]}]) => {"a":1}
    "#;
    for (statement, answer) in pairs(answers) {
        assert_eq!(on_books(&[statement]).text().trim().replace('\n', " "), answer, "{statement}");
    }
}

#[test]
fn distinct_looks_into_one_level_of_array() {
    let input = r#"{"a":[3,[1,2],null]} {"a":"b"} {"a":[]} {} {"a":1.0} {"a":1} {"a":{"b":"x"}} {"a":{"0":"z"}}
        {"a":[{"b":[1,[2]]},{"b":5},[{"b":9}],{"c":1},{"b":null}]}"#;
    let answers = r#"
        a => null 1.0 3 "b" {"b":null} {"b":5} {"c":1} {"0":"z"} {"b":"x"} {"b":[1,[2]]} [1,2] [{"b":9}]
        a.b => null 1 5 "x" [2]
        a.0 => 3 "z" {"b":[1,[2]]}
        a.0.b => 1 [2]
    "#;
    for (key, values) in pairs(answers) {
        let expected: String = values.split(' ').map(|value| format!("{{\"value\":{value}}}\n")).collect();
        assert_eq!(Scratch::default().pipe(&[&format!("db.c.distinct('{key}')")], input).text(), expected, "{key}");
    }
}

#[test]
fn arguments_stay_data() {
    let input = r#"{"_id":1,"a":"$b","b":5} {"_id":2,"a":{"$ne":null},"b":6} {"_id":3,"a":"x","b":7}"#;
    let once = |pipeline: &str| {
        let text = ["--arg", "s=$b", "--arg", "name=b", "--arg", "day=1970-01-02", "--argjson", "op={$ne: null}"];
        let more = ["--argjson", "n=1", "--argjson", "list=['$b', 'x']", "--argjson", "re=/x/", "--let", "{v: s}"];
        Scratch::default()
            .pipe(&[&[pipeline][..], &text, &more, &["--argjson", "doc={a: {$ne: null}}"]].concat(), input)
    };
    // A function leaves the text to the engine, which must agree with the parser.
    let run = |pipeline: &str| {
        let (parsed, computed) = (once(pipeline), once(&format!("function unused() {{}}\n{pipeline}")));
        assert_eq!((parsed.code, &parsed.stdout), (computed.code, &computed.stdout), "{pipeline}: {}", computed.stderr);
        assert_eq!(parsed.stderr.contains("is data"), computed.stderr.contains("is data"), "{pipeline}");
        parsed
    };
    let filters = r#"
        {a: s} => 1
        {a: op} => 2
        doc => 2
        {...doc} => 2
        {a: doc.a} => 2
        {$or: [{a: op}, {a: re}]} => 2
        {a: {$not: op}} => 1 3
        {a: {$in: list}} => 1 3
        {a: {$regex: re}} => 3
        {$expr: {$eq: ["$a", s]}} => 1
        {$expr: {$eq: ["$a", "" + s]}} => 1
        {$expr: {$eq: ["$a", String(s)]}} => 1
        {$expr: {$eq: ["$a", op]}} => 2
        {$expr: {$eq: ["$a", "$$v"]}} => 1
        {$expr: {$in: ["$a", list]}} => 1 3
        {$expr: {$in: ["$a", [...list]]}} => 1 3
        {$expr: {$eq: ["$" + name, n + 5]}} => 2
        {[name]: 7} => 3
    "#;
    for (filter, ids) in pairs(filters) {
        let expected: String = ids.split(' ').map(|id| format!("{{\"_id\":{id}}}\n")).collect();
        assert_eq!(
            run(&format!("var q = {filter}; [{{$match: q}}, {{$project: {{_id: 1}}}}]")).text(),
            expected,
            "{filter}"
        );
    }
    let stages = r#"
        {$project: {_id: 0, b: n, c: {d: s}}} => {"b":1,"c":{"d":"$b"}}
        {$replaceWith: {size: {$size: list}, kept: {$literal: s}, window: s}} => {"size":2,"kept":"$b","window":"$b"}
        {$replaceWith: {a: ISODate(day), b: {$date: day}}} => {"a":{"$date":"1970-01-02T00:00:00Z"},"b":{"$date":"1970-01-02T00:00:00Z"}}
        {$set: doc} => {"_id":1,"a":{"$ne":null},"b":5}
        {$group: {_id: s, all: {$push: op}}} => {"_id":"$b","all":[{"$ne":null}]}
        {$facet: {f: [{$replaceRoot: {newRoot: {s}}}]}} => {"f":[{"s":"$b"}]}
    "#;
    for (stage, result) in pairs(stages) {
        assert_eq!(run(&format!("{{$limit: n}}, {stage}")).text().trim(), result, "{stage}");
    }
    for refused in ["{$unwind: s}", "[op]", "{$match: op}", "{$match: {[s]: 1}}", "{$match: {a: {$in: [re]}}}"]
        .into_iter()
        .chain(["db.c.find({$where: 'this.' + name})", "{$match: {b: {$gt: 1, ...op}}}"])
        .chain(["db.c.find({$where: name})", "{$set: {a: {$function: {body: name, args: [], lang: 'js'}}}}"])
    {
        run(refused).fails(2, &["is data"]);
    }
    assert_eq!(once("{$limit: n === 1 ? 1 : 2}, {$replaceWith: {a: ` ${s}`.trim()}}").text(), "{\"a\":\"$b\"}\n");
    once("{$set: {a: s.startsWith('$') ? s : 1}}").fails(2, &["is data"]);
}

#[test]
fn pasted_code_runs_or_is_refused_with_the_reason() {
    let orders = r#"{"_id":1,"st":"paid","n":5,"who":"ann","at":{"$date":"2024-03-01T09:00:00Z"},"big":9007199254740993}
        {"_id":2,"st":"open","n":7,"who":"Bo","at":{"$date":"2024-03-08T09:00:00Z"},"big":9007199254740992}
        {"_id":3,"st":"paid","n":2,"who":"bob","at":{"$date":"2024-03-09T09:00:00Z"}}"#;
    let scratch = Scratch::default();
    scratch.write("dump/shop/orders.json", orders).write("dump/shop/others.json", "{}");
    let (mut text, mut failures) = (String::new(), Vec::new());
    for line in
        include_str!("syntax/pasted.txt").lines().skip(1).filter(|line| !line.is_empty() && !line.starts_with("-----"))
    {
        let Some((kind @ ("==> " | "!!! "), expected)) = line.split_at_checked(4) else {
            text += &format!("{line}\n");
            continue;
        };
        let run = scratch.run(&[&text, "dump", "-c", "orders"]);
        let output = run.stdout.to_string();
        let ids = output.lines().map(|line| line.strip_prefix("{\"_id\":").map_or(line, |rest| &rest[..1]));
        let holds = match kind {
            "==> " => run.code == Some(0) && ids.eq(expected.split(' ')),
            _ => run.code == Some(2) && run.stderr.contains(expected),
        };
        failures.extend((!holds).then(|| format!("{text}{line}\n{output}{}", run.stderr)));
        text.clear();
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert_eq!(scratch.run(&["Order.countDocuments()", "dump"]).text(), "{\"count\":3}\n");
    assert_eq!(scratch.run(&["Order.countDocuments()", "dump", "-c", "others"]).text(), "{\"count\":1}\n");
}

#[test]
fn mistakes_are_named() {
    let mistakes = r#"
        {$match: {a: “b”}} => curly quote
        {$match: {a: "b”}} => curly quote
        {: {a: 1}} => single quotes
        $match: {a: 1} => needs braces
        {$group: {_id: $language}} => needs quotes
        {$match: {a: paid}} => --arg paid=TEXT
        {$match: {a: ObjectID("zz")}} => 24 hexadecimal digits
        {$match: {a: IsoDate("2024")}} => did you mean ISODate?
        {$match: {a: ISODate("2024-02-30")}} => expected a date
        {$match: {a: NumberLong("9223372036854775808")}} => fits 64 bits
        {$match: {a: {$in: ["b" "c"]}}} => expected `,` or `]`
        [{$limit: 1} => but the text ends
        {$limit: 010} => not a valid number
        // nothing => the pipeline is empty
        db.books => needs a query
        db.books.agregate([]) => did you mean aggregate?
        db.books.deleteMany({}) => a dump is read with
        db.books.find(); db.books.find() => only one query
        db.books.find().forEach(b => print(b.title)) => can only be printed whole
        db.books.aggregate([], {colation: {}}) => did you mean collation?
        db.books.aggregate([]).limit(1) => add a $limit stage
        db.books.find({a: {$in: db.books.distinct("a")}}) => use $lookup
        var d = new Date(); d.setDay(1); db.books.find({d}) => not a function
    "#;
    for (text, part) in pairs(mistakes) {
        on_books(&[text]).fails(2, &[part]);
    }
}

#[test]
fn nesting_and_expansion_are_limited() {
    for opening in ["[", "{a:", "(", "-", "1**", "Number(", "db[", "function(){"] {
        on_books(&[&opening.repeat(10 * MAX_DEPTH)]).fails(2, &[]);
    }
    on_books(&[&format!("a = 1; {}", "a = [a]; ".repeat(2 * MAX_DEPTH))]).fails(2, &["nesting is limited"]);
    for doubling in ["a = [a, a]; ", "a = a + a; "] {
        on_books(&[&format!("a = 'text'; {}", doubling.repeat(64))]).fails(2, &["expand to more than"]);
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_text_gives_a_result_or_an_error(picks in prop::collection::vec(any::<prop::sample::Index>(), 0..14)) {
        let tokens: Vec<_> = r#"{ } [ ] ( ) , : ; . ... = => + - * ** / // /* */ # " ' ` ${ \ \u 0 1e 0x é “ a a: arg $in db
            .find( .sort( var function new use for import Date( Long( r" b' timedelta( {a:"#.split_whitespace().chain([" ", "\n"]).collect();
        let text = &*picks.iter().map(|pick| *pick.get(&tokens)).collect::<String>().leak();
        let mut texts = with_engine();
        texts.define("arg", "$a".into()).unwrap();
        match texts.statement("", text.as_bytes()) {
            Ok(statement) => prop_assert!(statement.stages.as_array().is_some()),
            Err(error) => prop_assert!(texts.excerpt(&error).is_none_or(|excerpt| excerpt.contains('^'))),
        }
        let data = format!("{{a:{text}");
        prop_assert!(syntax::document(data.as_bytes(), &Arena::new()).map_or(true, |(_, length)| length <= data.len()));
    }
}
