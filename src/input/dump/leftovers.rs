//! The files that no tool's layout accounts for: archives, tar files and zip files are opened, and the rest are named.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::layout::{Layout, Listed};
use super::{Dump, Form, name};
use crate::base::error::message;
use crate::input::Format;
use crate::input::bytes::Shape;

/// All that the files left in `layout` hold. They lie within `depth` containers.
pub fn open(layout: &mut Layout, temp_dir: &Path, depth: usize) -> Dump {
    let folders: HashSet<_> = layout.collections.iter().map(|stored| &*stored.folder).collect();
    let (mut all, mut stems) = (Dump::default(), HashMap::new());
    for Listed { path, file } in std::mem::take(&mut layout.files) {
        let (label, stem) = (file.label(), name::unpacked(&path));
        let shape = file.source.open().map(|opened| opened.shape);
        let is_container = matches!(shape, Ok(Shape::Archive | Shape::Tar | Shape::Zip));
        if !is_container && stem.is_none() {
            match shape {
                Err(error) => all.faults.push(format!("{label}: {}", message(&error))),
                Ok(Shape::Documents(Format::Bson)) if !folders.contains(name::split(&path).0) => {
                    all.faults.push(format!("{label} seems to hold documents, but no metadata says whose"))
                }
                Ok(_) => all.strays.push(format!("{label} is no part of any dump")),
            }
            continue;
        }
        match Dump::open_within(file.clone(), temp_dir, None, depth + 1).map(|inner| inner.to_the_end()) {
            Err(error) => all.damage.push(format!("{label}: {}", message(&error))),
            Ok(Dump { form: Form::Nothing, .. }) => all.damage.push(format!("{label} is empty; did the dump fail?")),
            Ok(_) if !is_container => all.faults.push(format!("{label} is no archive, tar file or zip file")),
            Ok(Dump { form: Form::Loose, .. }) => all.strays.push(format!("{label} holds no dump")),
            Ok(inner) => {
                if inner.collections.is_empty() && matches!(shape, Ok(Shape::Archive)) {
                    all.faults.push(format!("{label} holds no collections"));
                }
                let stem = stem.unwrap_or(name::uncompressed(&path)).to_owned();
                let is_unpacked = folders.iter().any(|folder| Path::new(folder).starts_with(&stem));
                let unpacked = is_unpacked.then(|| format!("the folder {}", name::split(&stem).1));
                all.copies.extend(stems.insert(stem, label.clone()).or(unpacked).map(|other| (label, other)));
                layout.dump.sources.push(file.source);
                all.absorb(inner);
            }
        }
    }
    all
}
