//! The modules of `src` import only downwards, in the order in which `lib.rs` declares them.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use crate::support::project;

fn files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

#[test]
fn modules_import_only_downwards() {
    let root = read_to_string(project("src/lib.rs")).unwrap();
    let modules = |group| str::lines(group).filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';'));
    let mut below = Vec::new();
    for layer in root.split("\n\n").map(|group| Vec::from_iter(modules(group))) {
        for (module, file) in
            layer.iter().flat_map(|it| files(&project("src").join(it)).into_iter().map(move |f| (it, f)))
        {
            let text = read_to_string(&file).unwrap();
            for rest in text.split("crate::").skip(1) {
                let used = rest.split(|c: char| !c.is_ascii_lowercase()).next().unwrap();
                assert!(used == *module || below.contains(&used), "{file:?} imports {used:?}");
            }
            let depth =
                file.strip_prefix(project("src")).unwrap().iter().count() - usize::from(file.ends_with("mod.rs"));
            assert!(
                !text.contains(&format!("\nuse {}", "super::".repeat(depth))),
                "{file:?} reaches out of its module with super"
            );
        }
        below.extend(layer);
    }
    assert_eq!(below.len() + 2, project("src").read_dir().unwrap().count(), "a module has no layer");
}
