//! A document as scripts see it: an object whose fields are converted when they are read, and keep their order.
//!
//! It owns a copy of its BSON, so a script may keep it for as long as it likes.

use std::borrow::Cow;
use std::cell::{RefCell, RefMut};
use std::ffi::c_int;
use std::ptr;
use std::rc::Rc;

use hashbrown::HashMap;
use rquickjs::{Ctx, Error, Exception, qjs};

use super::class::{Class, adopt};
use super::engine::Engine;
use super::{Js, Thrown};
use crate::base::bytes::same_bytes;
use crate::value::bson::{Element, Elements};

/// Up to this many fields, a search beats a hash table.
const FEW_FIELDS: usize = 24;

pub struct Lazy {
    /// Listed when the first is asked for.
    fields: RefCell<Option<Fields>>,
    /// Part of `owner`. No reference to it outlives this struct, whatever its type says.
    bytes: &'static [u8],
    owner: Rc<[u8]>,
}

#[derive(Default)]
struct Fields {
    slots: Vec<Slot<'static>>,
    /// The first slot of each name, once there are many.
    index: HashMap<Cow<'static, [u8]>, usize>,
}

#[derive(Clone)]
pub struct Slot<'a> {
    pub name: Cow<'a, [u8]>,
    /// None once it is deleted, or if the script added it.
    pub stored: Option<Element<'a>>,
    /// What the script assigned, or an object that it read and may change.
    pub current: Option<Js>,
}

impl Slot<'_> {
    fn exists(&self) -> bool {
        self.stored.is_some() || self.current.is_some()
    }
}

impl Fields {
    fn find(&self, name: &[u8]) -> Option<usize> {
        match self.slots.len() {
            ..=FEW_FIELDS => self.slots.iter().position(|slot| same_bytes(&slot.name, name)),
            _ => self.index.get(name).copied(),
        }
    }

    fn push(&mut self, slot: Slot<'static>) {
        self.slots.push(slot);
        let unindexed = match self.slots.len() - 1 {
            ..FEW_FIELDS => return,
            FEW_FIELDS => 0,
            last => last,
        };
        for (at, slot) in self.slots.iter().enumerate().skip(unindexed) {
            self.index.entry(slot.name.clone()).or_insert(at);
        }
    }
}

impl Lazy {
    pub fn class(ctx: &Ctx) -> Thrown<Class<Self>> {
        Class::new(ctx, c"BSON", Some(mark), Some(&METHODS))
    }

    /// The BSON document `bytes`, which is copied unless it is part of `owner`.
    pub fn new(bytes: &[u8], owner: Option<&Rc<[u8]>>) -> Self {
        let shared = owner.and_then(|owner| {
            let start = bytes.as_ptr().addr().checked_sub(owner.as_ptr().addr())?;
            (start + bytes.len() <= owner.len()).then(|| (Rc::clone(owner), start))
        });
        let (owner, start) = shared.unwrap_or_else(|| (Rc::from(bytes), 0));
        // SAFETY: the bytes of an `Rc` never move, and are lent out only for as long as `self` is borrowed.
        let bytes = unsafe { &*ptr::from_ref(&owner[start..start + bytes.len()]) };
        Self { fields: RefCell::default(), bytes, owner }
    }

    /// Its BSON, if the script cannot have changed it.
    pub fn untouched(&self) -> Option<&[u8]> {
        let is_stored = |slot: &Slot| slot.stored.is_some() && slot.current.is_none();
        self.fields.borrow().as_ref().is_none_or(|fields| fields.slots.iter().all(is_stored)).then_some(self.bytes)
    }

    /// The fields as they are now.
    pub fn slots(&self) -> Vec<Slot<'_>> {
        self.fields().slots.iter().filter(|slot| slot.exists()).cloned().collect()
    }

    /// No script may run while this is held.
    fn fields(&self) -> RefMut<'_, Fields> {
        RefMut::map(self.fields.borrow_mut(), |fields| {
            fields.get_or_insert_with(|| {
                let mut fields = Fields::default();
                for element in Elements::new(self.bytes) {
                    fields.push(Slot { name: element.name.into(), stored: Some(element), current: None });
                }
                fields
            })
        })
    }

    fn find(&self, name: &[u8]) -> Option<(usize, Slot<'_>)> {
        let fields = self.fields();
        fields.find(name).map(|at| (at, fields.slots[at].clone())).filter(|(_, slot)| slot.exists())
    }

    fn get(&self, engine: &Engine, name: &[u8]) -> Thrown<Option<Js>> {
        match self.find(name) {
            Some((at, Slot { stored: Some(stored), current: None, .. })) => {
                let value = engine.import_from(stored.field().value, Some(&self.owner))?;
                if value.is_object() {
                    self.fields().slots[at].current = Some(value.clone());
                }
                Ok(Some(value))
            }
            found => Ok(found.and_then(|(_, slot)| slot.current)),
        }
    }

    fn set(&self, name: &[u8], value: Js) {
        let mut fields = self.fields();
        match fields.find(name) {
            Some(at) => fields.slots[at].current = Some(value),
            None => fields.push(Slot { name: name.to_vec().into(), stored: None, current: Some(value) }),
        }
    }

    fn delete(&self, name: &[u8]) {
        if let Some((at, _)) = self.find(name) {
            let slot = &mut self.fields().slots[at];
            (slot.stored, slot.current) = (None, None);
        }
    }

    /// Each name once.
    fn names(&self) -> Vec<Cow<'_, [u8]>> {
        let fields = self.fields();
        let listed =
            fields.slots.iter().enumerate().filter(|(at, it)| it.exists() && fields.find(&it.name) == Some(*at));
        listed.map(|(_, slot)| slot.name.clone()).collect()
    }
}

// QuickJS calls what follows on the engine's thread, with a live object of this class, values that it only lends,
// and places for the results, which it takes over. That is what makes each `unsafe` block below sound.

static METHODS: qjs::JSClassExoticMethods = qjs::JSClassExoticMethods {
    get_own_property: Some(get_property),
    get_own_property_names: Some(list_properties),
    delete_property: Some(delete_property),
    define_own_property: Some(define_property),
    has_property: None,
    get_property: None,
    set_property: None,
};

/// Answers with what `action` makes of the property's name. A symbol never names a field.
unsafe fn answer(
    object: qjs::JSValue,
    atom: qjs::JSAtom,
    action: impl FnOnce(&Engine, &Lazy, &[u8]) -> Thrown<bool>,
) -> c_int {
    let outcome = Engine::here().and_then(|engine| {
        let key = unsafe { adopt(&engine.ctx, qjs::JS_AtomToValue(engine.ctx.as_raw().as_ptr(), atom))? };
        let Some(name) = key.into_string() else { return Ok(false) };
        action(engine, unsafe { &*Class::pointer(object) }, name.to_cstring()?.as_bytes())
    });
    outcome.map_or(-1, c_int::from)
}

unsafe extern "C" fn get_property(
    ctx: *mut qjs::JSContext,
    descriptor: *mut qjs::JSPropertyDescriptor,
    object: qjs::JSValue,
    atom: qjs::JSAtom,
) -> c_int {
    let describe = |engine: &Engine, document: &Lazy, name: &[u8]| {
        if descriptor.is_null() {
            return Ok(document.find(name).is_some());
        }
        let Some(value) = document.get(engine, name)? else { return Ok(false) };
        let (flags, getter, setter) = (qjs::JS_PROP_C_W_E as c_int, qjs::JS_UNDEFINED, qjs::JS_UNDEFINED);
        unsafe {
            let value = qjs::JS_DupValue(ctx, value.as_raw());
            descriptor.write(qjs::JSPropertyDescriptor { flags, value, getter, setter });
        }
        Ok(true)
    };
    unsafe { answer(object, atom, describe) }
}

unsafe extern "C" fn define_property(
    ctx: *mut qjs::JSContext,
    object: qjs::JSValue,
    atom: qjs::JSAtom,
    value: qjs::JSValue,
    _getter: qjs::JSValue,
    _setter: qjs::JSValue,
    flags: c_int,
) -> c_int {
    let define = |engine: &Engine, document: &Lazy, name: &[u8]| {
        if flags as u32 & (qjs::JS_PROP_HAS_GET | qjs::JS_PROP_HAS_SET) != 0 {
            return Err(Exception::throw_type(&engine.ctx, "a field of a document cannot be a getter or a setter"));
        }
        if flags as u32 & qjs::JS_PROP_HAS_VALUE != 0 {
            document.set(name, unsafe { adopt(&engine.ctx, qjs::JS_DupValue(ctx, value))? });
        }
        Ok(true)
    };
    unsafe { answer(object, atom, define) }
}

unsafe extern "C" fn delete_property(_: *mut qjs::JSContext, object: qjs::JSValue, atom: qjs::JSAtom) -> c_int {
    let delete = |_: &Engine, document: &Lazy, name: &[u8]| {
        document.delete(name);
        Ok::<_, Error>(true)
    };
    unsafe { answer(object, atom, delete) }
}

unsafe extern "C" fn list_properties(
    ctx: *mut qjs::JSContext,
    table: *mut *mut qjs::JSPropertyEnum,
    length: *mut u32,
    object: qjs::JSValue,
) -> c_int {
    unsafe {
        let names = (*Class::<Lazy>::pointer(object)).names();
        let size = size_of::<qjs::JSPropertyEnum>() * names.len().max(1);
        let entries = qjs::js_malloc(ctx, size as _).cast::<qjs::JSPropertyEnum>();
        if entries.is_null() {
            return -1;
        }
        for (at, name) in names.iter().enumerate() {
            let atom = qjs::JS_NewAtomLen(ctx, name.as_ptr().cast(), name.len() as _);
            if atom == qjs::JS_ATOM_NULL as qjs::JSAtom {
                qjs::JS_FreePropertyEnum(ctx, entries, at as u32);
                return -1;
            }
            entries.add(at).write(qjs::JSPropertyEnum { is_enumerable: true, atom });
        }
        (*table, *length) = (entries, names.len() as u32);
    }
    0
}

unsafe extern "C" fn mark(runtime: *mut qjs::JSRuntime, object: qjs::JSValue, visit: qjs::JS_MarkFunc) {
    // Values that go unmarked count as held from outside, and so stay alive.
    let Ok(fields) = unsafe { &*Class::<Lazy>::pointer(object) }.fields.try_borrow() else { return };
    for value in fields.iter().flat_map(|fields| &fields.slots).filter_map(|slot| slot.current.as_ref()) {
        unsafe { qjs::JS_MarkValue(runtime, value.as_raw(), visit) };
    }
}
