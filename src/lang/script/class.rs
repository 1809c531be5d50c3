//! JavaScript objects that own a Rust value.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr;

use rquickjs::{Ctx, Error, qjs};

use super::{Js, Thrown};

/// A QuickJS class, each object of which owns a boxed `T`.
pub struct Class<T> {
    id: qjs::JSClassID,
    holds: PhantomData<T>,
}

impl<T> Class<T> {
    /// `mark` shows the collector the values that a `T` holds, and `exotic` answers for an object's properties.
    pub fn new(
        ctx: &Ctx,
        name: &'static CStr,
        mark: qjs::JSClassGCMark,
        exotic: Option<&'static qjs::JSClassExoticMethods>,
    ) -> Thrown<Self> {
        let definition = qjs::JSClassDef {
            class_name: name.as_ptr(),
            finalizer: Some(Self::finalize),
            gc_mark: mark,
            call: None,
            exotic: exotic.map_or(ptr::null_mut(), |methods| ptr::from_ref(methods).cast_mut()),
        };
        let mut id = 0;
        // SAFETY: the context is alive. QuickJS copies the definition, and only reads the static methods.
        let status = unsafe {
            let runtime = qjs::JS_GetRuntime(ctx.as_raw().as_ptr());
            qjs::JS_NewClass(runtime, qjs::JS_NewClassID(runtime, &mut id), &definition)
        };
        if status < 0 { Err(Error::Allocation) } else { Ok(Self { id, holds: PhantomData }) }
    }

    pub fn wrap(&self, content: T, prototype: &Js) -> Thrown<Js> {
        let ctx = prototype.ctx();
        // SAFETY: the new object is ours to give away, and gets its box before anything else can see it.
        unsafe {
            let object = adopt(ctx, qjs::JS_NewObjectProtoClass(ctx.as_raw().as_ptr(), prototype.as_raw(), self.id))?;
            qjs::JS_SetOpaque(object.as_raw(), Box::into_raw(Box::new(content)).cast());
            Ok(object)
        }
    }

    /// What `object` owns, if it is of this class.
    pub fn content<'o>(&self, object: &'o Js) -> Option<&'o T> {
        // SAFETY: the pointer is null for another class, and else a box that lives as long as the object.
        unsafe { qjs::JS_GetOpaque(object.as_raw(), self.id).cast::<T>().as_ref() }
    }

    /// What `object` owns, for the callbacks of its class.
    ///
    /// # Safety
    /// `object` is of a `Class<T>`.
    pub unsafe fn pointer(object: qjs::JSValue) -> *mut T {
        // SAFETY: the caller vouches for the object.
        unsafe { qjs::JS_GetOpaque(object, qjs::JS_GetClassID(object)).cast() }
    }

    unsafe extern "C" fn finalize(_: *mut qjs::JSRuntime, object: qjs::JSValue) {
        // SAFETY: QuickJS calls this once, for an object that `wrap` gave a box.
        drop(unsafe { Box::from_raw(Self::pointer(object)) });
    }
}

/// Takes over what a call into QuickJS returned.
///
/// # Safety
/// `value` is a reference that the caller owns, in `ctx`.
pub unsafe fn adopt(ctx: &Ctx<'static>, value: qjs::JSValue) -> Thrown<Js> {
    // SAFETY: the caller vouches for the value.
    unsafe { if qjs::JS_IsException(value) { Err(Error::Exception) } else { Ok(Js::from_raw(ctx.clone(), value)) } }
}
