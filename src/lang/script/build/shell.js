// What mongosh, Node.js and Mongoose give a script that builds a query. Nothing here connects or prints.
// `native` is shared with mod.rs and convert.rs, which keep a numbered term for each client, cursor and BSON value.
(function (native) {
  const perform = (action, number, name, args = []) => native.perform(action, number, name, args);
  const fail = (error) => perform("fail", 0, "", [error]);
  const refuse = (message) => fail(new Error(message));
  const construct = (name, ...args) => perform("construct", 0, name, args);
  const nothing = () => {};
  const { unprintable } = native;

  // ---- Values

  const terms = new WeakMap();
  const origins = new WeakMap();
  const standFor = (object, number) => (terms.set(object, number), object);
  const isPlain = (value) => value?.constructor === Object;

  const NativeDate = Date;
  function ShellDate(...args) {
    const [first] = args;
    if (args.length === 0) return new NativeDate(native.now);
    return args.length === 1 && typeof first === "string" ? construct("Date", first) : new NativeDate(...args);
  }
  Object.assign(ShellDate, { prototype: Date.prototype, UTC: Date.UTC, now: () => native.now });
  ShellDate.parse = (text) => ShellDate(text).getTime();
  Object.defineProperty(Date.prototype, Symbol.toPrimitive, {
    value(hint) { return hint === "number" ? this.getTime() : this.toString() + unprintable; },
  });

  const types = {};
  for (const path of native.functions) {
    const [name, member] = path.split(".");
    if (name in globalThis || !/^[A-Z]/.test(name)) continue;
    types[name] ??= function (...args) { return construct(name, ...args); };
    if (member) types[name][member] = (...args) => construct(path, ...args);
  }
  types.ObjectId.isValid = (id) => /^[0-9a-f]{24}$/i.test(id);

  class Scalar {
    #type;
    #primitive;
    constructor(type, primitive) { [this.#type, this.#primitive] = [type, primitive]; }
    toString() { return String(this.#primitive ?? unprintable); }
    valueOf() { return this.#type === "decimal" ? refuse("JavaScript cannot compute with a decimal") : this.#primitive ?? unprintable; }
    toNumber() { return Number(this.#primitive); }
    toJSON() { return this.#type === "objectId" || typeof this.#primitive === "number" ? this.#primitive : unprintable; }
    toHexString() { return this.toString(); }
    get str() { return this.toString(); }
    getTimestamp() { return new NativeDate(parseInt(this.toString().slice(0, 8), 16) * 1000); }
  }

  function shape(value) {
    if (value === types.MinKey || value === types.MaxKey) value = value();
    const number = terms.get(value);
    if (number !== undefined) return { kind: "term", number: typeof number === "function" ? number() : number };
    if (value instanceof NativeDate) return isNaN(value) ? refuse("the date is invalid") : { kind: "date", time: +value };
    if (value instanceof RegExp) return { kind: "regex", source: value.source, flags: value.flags };
    if (typeof value === "function") return { kind: "code", code: String(value) };
    if (Array.isArray(value)) return { kind: "array", items: value };
    if (ArrayBuffer.isView(value)) return { kind: "array", items: Array.from(value) };
    if (value instanceof Map) return { kind: "document", entries: [...value] };
    const tag = Object.prototype.toString.call(value).slice(8, -1);
    return tag === "Object" ? { kind: "document", entries: Object.entries(value) } : refuse(`a query cannot hold a ${tag}`);
  }

  // ---- Clients, databases and collections

  const CALLBACKS = /^(connect|close|toArray|exec|aggregate|find|findOne|findById|count|countDocuments|distinct)$/;
  const asText = (hint) => (hint === "number" ? onlyPrinted() : unprintable);

  function invoke(number, name, args) {
    const callback = CALLBACKS.test(name) && typeof args.at(-1) === "function" && args.at(-1).length > 0 && args.pop();
    const result = perform("method", number, name, /^(connect|close|session)$/.test(name) ? [] : args);
    if (callback) callback(null, result);
    return result;
  }

  // What a driver returns can be awaited, and then gives the same again but for `then`.
  function awaitable(number, target, member) {
    const make = (isSettled) => standFor(new Proxy(target, {
      get(_, name) {
        if (name === Symbol.toPrimitive) return asText;
        if (name === "toJSON") return () => unprintable;
        if (name === "constructor") return undefined;
        if (name !== "then" && name !== "catch" && name !== "finally") return member(name);
        return isSettled ? undefined : (...handlers) => Promise.resolve(make(true))[name](...handlers);
      },
      set: () => refuse("a client, a collection or results cannot be changed"),
      ownKeys: onlyPrinted,
      has: onlyPrinted,
    }), number);
    return make(false);
  }

  // A member is a method if it is called, and else a database or a collection. `number` finds out only when it must.
  function handle(number, target = {}) {
    const own = () => (typeof number === "function" ? number() : number);
    return awaitable(number, target, (name) => {
      if (typeof name === "symbol") return undefined;
      return handle(() => terms.get(perform("member", own(), name)), (...args) => invoke(own(), name, args));
    });
  }

  // ---- Results, which do not exist yet, and so may only be printed whole

  function onlyPrinted() {
    return refuse("results can only be printed whole; reshape them with a stage or a projection");
  }

  let isPartlyRead = false;
  function results(number) {
    const document = awaitable(number, {}, onlyPrinted);
    function* documents() {
      isPartlyRead = true;
      yield document;
      isPartlyRead = false;
    }
    const methods = {
      __proto__: null,
      [Symbol.iterator]: documents,
      hasNext: () => (isPartlyRead = !isPartlyRead),
      next: () => (isPartlyRead ? document : onlyPrinted()),
      forEach: (visit) => Promise.resolve(void visit(document)),
    };
    return awaitable(number, {}, (name) => {
      if (name in methods || typeof name === "symbol") return methods[name];
      if (name === "length" || name === "map" || /^\d/.test(name)) onlyPrinted();
      if (!native.isCursorMethod(name)) refuse(`results can only be printed whole, and .${name} is not supported`);
      return (...args) => invoke(number, name, args);
    });
  }

  Object.assign(native, { handle, results });

  // ---- Modules

  const client = perform("client", 0, "");
  const database = client.db();
  function MongoClient() { return client; }
  MongoClient.connect = (...args) => client.connect(...args);

  const anything = new Proxy({}, { get: (_, name) => name });
  const EJSON = { parse: JSON.parse, stringify: JSON.stringify, deserialize: (value) => value };
  const mongodb = { ...types, MongoClient, EJSON, BSON: types, ServerApiVersion: anything, ReadPreference: anything };

  class Schema {
    static Types = anything;
    methods = {};
    constructor(fields, options) {
      if (/"select":false/.test(JSON.stringify(fields))) refuse("dumpq does not apply a schema, and this one hides fields");
      this.collection = options?.collection;
    }
    index() { return this; }
  }
  const model = (name, schema, collection) =>
    perform("model", 0, collection ?? schema?.collection ?? native.collectionOf(name));
  const connection = { db: database, collection: database.collection, on: nothing, close: async () => {} };
  const mongoose = {
    Schema, model, connection, Types: types, mongo: mongodb, models: {}, set: nothing,
    connect: async () => mongoose,
    disconnect: async () => {},
  };

  // A name that the script queries but does not define is a model or a collection.
  const receiver = (name) => (/^[A-Z]|Model$/.test(name) ? model(name) : perform("collection", 0, ""));

  // The code of any other module is not at hand, so only its models can be used.
  function absent(path) {
    const missing = () => refuse(`dumpq cannot load the module ${path}; put what the query needs of it in the script`);
    const own = () => model(path.split("/").at(-1).split(".")[0]);
    return standFor(new Proxy(function () {}, {
      get(_, name) {
        if (typeof name === "string" && native.isQueryMethod(name)) return own()[name];
        return native.receivers.includes(name) ? receiver(name) : missing();
      },
      apply: missing,
      construct: missing,
    }), missing);
  }

  function assert(truth, message = "the assertion failed") {
    if (!truth) refuse(message);
  }
  assert.equal = assert.strictEqual = (a, b) => assert(a == b);
  assert.ifError = (error) => assert(!error);
  const modules = {
    __proto__: null,
    mongodb, mongoose, assert, bson: mongodb, dotenv: { config: nothing }, util: { inspect: () => unprintable },
  };

  // ---- Globals

  // An error that the script reports, or that may come of something missing here, must not pass unseen.
  const print = (...values) => values.forEach((value) => value instanceof Error && fail(value));
  const caught = (error) => (error instanceof ReferenceError || error instanceof TypeError) && fail(error);
  Promise.prototype.catch = function () { return this.then(undefined, fail); };

  const alone = [];
  let strayAt = null;

  Object.assign(globalThis, types, {
    Date: ShellDate, db: database, client, MongoClient, Mongo: MongoClient, EJSON, mongodb, mongoose, bson: mongodb,
    Types: types, assert, print, printjson: print, printjsononeline: print, tojson: JSON.stringify,
    console: { log: print, dir: print, info: print, warn: print, error: print, debug: print, table: print, time: nothing, timeEnd: nothing },
    process: { env: {}, argv: [], exit: (code) => code && refuse(`the script exits with ${code}`) },
    module: { exports: {} },
    exports: {},
    require: (path) => modules[path.replace(/^node:/, "")] ?? absent(path),
    connect: () => database,
    use: (name) => void (globalThis.db = client.db(name)),
    __double: (x) => (native.keepsDoubles ? construct("Double", x) : x),
    __caught: caught,
    __alone(place, ...values) {
      if (!values.some((value) => isPlain(value) || Array.isArray(value) || typeof terms.get(value) === "function")) return;
      alone.push(...values);
      if (values.flat().some(isPlain)) strayAt ??= place;
    },
  });
  for (const name of native.receivers) globalThis[name] ??= receiver(name);

  Object.assign(native, {
    date: (time) => new NativeDate(time),
    regex: RegExp,
    document: Object.fromEntries,
    scalar: (number, type, primitive) => standFor(new Scalar(type, primitive), number),
    trace: (object, number) => (origins.set(object, number), object),
    shape: (value) => ({ ...shape(value), origin: origins.get(value) }),
    pipelines: (values) => [...new Set(values)].filter(Array.isArray),
    finish: () => (isPartlyRead ? onlyPrinted() : [alone, strayAt]),
  });
})
