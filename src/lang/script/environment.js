// The globals that MongoDB gives scripts. `native` holds the functions of environment.rs.
(function (native) {
  const { text, number } = native;
  const quote = JSON.stringify;

  // Like built-in members, these stay out of `for (k in object)`.
  function add(target, members) {
    for (const [name, member] of Object.entries(Object.getOwnPropertyDescriptors(members))) {
      Object.defineProperty(target, name, { ...member, enumerable: false });
    }
    return target;
  }

  // ---- BSON types

  const make = (name, ...args) => native.construct(`${name}(${args.map((arg) => quote(arg))})`);
  const other = add({}, {
    toString() { return text(this); },
    tojson() { return this.toString(); },
    toJSON() { return JSON.parse(text(this)); },
  });
  const prototypes = new Array(20).fill(other);

  // A constructor that works with and without `new`.
  function type(name, code, build, members) {
    const constructor = function (...args) { return build(...args); };
    constructor.prototype = prototypes[code] = add(add(Object.create(other), members), { constructor });
    add(globalThis, { [name]: Object.defineProperty(constructor, "name", { value: name }) });
  }

  const randomHex = (length) => Array.from({ length }, () => Math.floor(Math.random() * 16).toString(16)).join("");
  const idAt = (date, rest) => make("ObjectId", Math.floor(date / 1000).toString(16).padStart(8, "0") + rest);

  type("ObjectId", 7, (id) => (id === undefined ? idAt(Date.now(), randomHex(16)) : make("ObjectId", "" + id)), {
    isObjectId: true,
    get str() { return text(this); },
    valueOf() { return text(this); },
    toString() { return `ObjectId("${text(this)}")`; },
    toJSON() { return { $oid: text(this) }; },
    getTimestamp() { return new Date(parseInt(text(this).slice(0, 8), 16) * 1000); },
    equals(id) { return text(this) === id.str; },
  });
  add(ObjectId, { fromDate: (date) => idAt(date, "0".repeat(16)) });

  const numeric = {
    valueOf() { return number(this); },
    toNumber() { return number(this); },
  };

  type("NumberInt", 16, (n) => make("NumberInt", n | 0), {
    ...numeric,
    toString() { return `NumberInt(${number(this)})`; },
  });

  function long(n = 0) {
    if (n instanceof NumberLong) return n;
    if (typeof n === "number" && !Number.isInteger(n)) throw new TypeError(`NumberLong takes a whole number, not ${n}`);
    return make("NumberLong", String(typeof n === "string" ? n : BigInt(n)));
  }
  type("NumberLong", 18, long, {
    ...numeric,
    get floatApprox() { return number(this); },
    get exactValueString() { return text(this); },
    get top() { return Number(BigInt.asUintN(32, BigInt(text(this)) >> 32n)); },
    get bottom() { return Number(BigInt.asUintN(32, BigInt(text(this)))); },
    compare(n) { return native.compare(this, n); },
    toString() { return `NumberLong(${Math.abs(number(this)) < 2 ** 31 ? text(this) : quote(text(this))})`; },
    toJSON() { return { $numberLong: text(this) }; },
  });

  function decimal(n = "0") {
    if (n instanceof NumberDecimal) return n;
    return typeof n === "number" ? native.decimal(n) : make("NumberDecimal", typeof n === "object" ? text(n) : n);
  }
  type("NumberDecimal", 19, decimal, {
    toString() { return `NumberDecimal("${text(this)}")`; },
    toJSON() { return { $numberDecimal: text(this) }; },
    equals(n) { return native.compare(this, n) === 0; },
  });

  type("BinData", 5, (subtype, base64) => make("BinData", subtype, base64), {
    get type() { return number(this); },
    get len() { return this.hex().length / 2; },
    subtype() { return this.type; },
    length() { return this.len; },
    base64() { return text(this); },
    hex() { return native.hex(text(this)); },
    toString() {
      if (this.type !== 4) return `BinData(${this.type},"${text(this)}")`;
      return `UUID("${this.hex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-")}")`;
    },
    toJSON() { return { $binary: text(this), $type: this.type.zeroPad(2, 16) }; },
  });

  type("Timestamp", 17, (t = 0, i = 0) => make("Timestamp", t, i), {
    get t() { return this.toJSON().$timestamp.t; },
    get i() { return this.toJSON().$timestamp.i; },
    getTime() { return this.t; },
    getInc() { return this.i; },
    toString() { return `Timestamp(${this.t}, ${this.i})`; },
  });

  // `MinKey`, `MinKey()` and `new MinKey()` are all one value.
  function bound(name, key) {
    const value = function () { return value; };
    return add(value, {
      toString: () => `[object ${name}]`,
      tojson: () => `{ "${key}" : 1 }`,
      toJSON: () => ({ [key]: 1 }),
    });
  }

  add(globalThis, {
    MinKey: bound("MinKey", "$minKey"),
    MaxKey: bound("MaxKey", "$maxKey"),
    ISODate: function (date) { return date === undefined ? new Date() : make("ISODate", date); },
    HexData: function (subtype, hex) { return make("HexData", subtype, hex); },
    MD5: function (hex) { return make("MD5", hex); },
    UUID: function (hex = `${randomHex(8)}-${randomHex(4)}-4${randomHex(3)}-a${randomHex(3)}-${randomHex(12)}`) {
      return make("HexData", hex.includes("-") ? 4 : 3, make("UUID", hex).hex());
    },
    Code: function (code = "") { return make("Code", String(code)); },
    DBRef: function ($ref, $id, $db) { return $db === undefined ? { $ref, $id } : { $ref, $id, $db }; },
  });

  // ---- Dates

  // The zone is UTC, so the getters can skip the C library, which takes a lock for each.
  for (const part of ["FullYear", "Month", "Date", "Day", "Hours", "Minutes", "Seconds", "Milliseconds"]) {
    add(Date.prototype, { ["get" + part]: Date.prototype["getUTC" + part] });
  }
  const dateText = Date.prototype.toString;
  add(Date.prototype, {
    toString() { return isNaN(this) ? "Invalid Date" : dateText.call(this) + " (UTC)"; },
    tojson() { return `ISODate("${this.toISOString().replace(".000Z", "Z")}")`; },
  });

  // ---- Printing

  const isFlat = (value) => value === null || typeof value !== "object" || typeof value.tojson === "function";

  function spell(value, indent, oneLine) {
    if (typeof value === "string") return quote(value);
    if (typeof value?.tojson === "function") return value.tojson();
    if (isFlat(value) || value instanceof RegExp || value instanceof Error) return String(value);
    const isArray = Array.isArray(value);
    const inner = indent + "\t";
    const parts = isArray
      ? Array.from(value, (item) => spell(item, inner, oneLine))
      : Object.keys(value).map((name) => `${quote(name)} : ${spell(value[name], inner, oneLine)}`);
    const [open, close] = isArray ? "[]" : "{}";
    if (parts.length === 0) return `${open} ${close}`;
    if (oneLine) return `${open} ${parts.join(", ")} ${close}`;
    return `${open}\n${inner}${parts.join(",\n" + inner)}\n${indent}${close}`;
  }

  // Unless told, it takes one line for a short value.
  function tojson(value, indent = "", oneLine = undefined) {
    const spelled = spell(value, indent, oneLine);
    return oneLine === undefined && spelled.length < 80 ? spell(value, "", true) : spelled;
  }
  const tojsononeline = (value) => spell(value, "", true);
  const print = (...values) => native.print(values.map(String).join(" "));

  // ---- Helpers

  function doassert(message) {
    throw new Error(typeof message === "function" ? message() : message);
  }
  const assert = (truth, message = "the assertion failed") => void (truth || doassert(message));
  const same = (a, b) => a == b || tojsononeline(a) === tojsononeline(b);
  const checks = {
    eq: same, neq: (a, b) => !same(a, b),
    lt: (a, b) => a < b, lte: (a, b) => a <= b, gt: (a, b) => a > b, gte: (a, b) => a >= b,
  };
  for (const [name, holds] of Object.entries(checks)) {
    assert[name] = (a, b, note = "") => assert(holds(a, b), () => `assert.${name}(${tojson(a)}, ${tojson(b)}) ${note}`);
  }

  add(globalThis, {
    tojson, tojsononeline, tojsonObject: tojson, print, assert, doassert,
    printjson: (value) => print(tojson(value)),
    printjsononeline: (value) => print(tojsononeline(value)),
    isString: (value) => typeof value === "string",
    isNumber: (value) => typeof value === "number",
    isObject: (value) => typeof value === "object",
    hex_md5: native.md5,
    bsonWoCompare: native.compare,
  });

  add(Array, {
    sum(items) {
      let total = items.length === 0 ? null : items[0];
      for (let at = 1; at < items.length; at++) total += items[at];
      return total;
    },
    avg: (items) => (items.length === 0 ? null : Array.sum(items) / items.length),
    stdDev(items) {
      const mean = Array.avg(items);
      return Math.sqrt(Array.avg(items.map((item) => (item - mean) ** 2)));
    },
    contains: (items, wanted) => items.some((item) => item == wanted),
    unique: (items) => [...new Set(items)],
    shuffle(items) {
      for (let left = items.length; left > 1; left--) {
        const at = Math.floor(Math.random() * left);
        [items[at], items[left - 1]] = [items[left - 1], items[at]];
      }
      return items;
    },
    tojson,
  });

  add(Object, {
    extend(target, source, deep) {
      for (const name in source) {
        const value = source[name];
        const isCopied = deep && !isFlat(value) && !(value instanceof RegExp);
        target[name] = isCopied ? Object.extend(Array.isArray(value) ? [] : {}, value, true) : value;
      }
      return target;
    },
    merge: (a, b, deep) => Object.extend(Object.extend({}, a, deep), b, deep),
    keySet: Object.keys,
    bsonsize: native.size,
  });

  add(String.prototype, {
    ltrim: String.prototype.trimStart,
    rtrim: String.prototype.trimEnd,
    pad(width, atEnd, filler = " ") { return atEnd ? this.padEnd(width, filler) : this.padStart(width, filler); },
  });
  add(Number.prototype, {
    zeroPad(width, radix) { return this.toString(radix).padStart(width, "0"); },
    toPercentStr() { return (this * 100).toFixed(2) + "%"; },
  });
  add(RegExp.prototype, { toJSON() { return { $regex: this.source, $options: this.flags }; } });
  add(Map.prototype, { put: Map.prototype.set });

  // `RegExp.$1` and its kin. They slow every match, so they come only with a script that names them.
  function rememberMatches() {
    if ("lastMatch" in RegExp) return;
    const exec = RegExp.prototype.exec;
    let last = [];
    add(RegExp.prototype, {
      exec(subject) {
        const match = exec.call(this, subject);
        last = match ?? last;
        return match;
      },
    });
    for (let group = 0; group <= 9; group++) {
      Object.defineProperty(RegExp, group === 0 ? "lastMatch" : "$" + group, { get: () => last[group] ?? "" });
    }
  }

  return {
    document: Object.create(Object.prototype, { [Symbol.toStringTag]: { value: "BSON" } }),
    prototypes, MinKey, MaxKey, regex: RegExp, describe: tojsononeline, rememberMatches,
  };
})
