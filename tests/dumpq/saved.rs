//! Data and pipelines as other editors and systems save them.

use std::fs;

use crate::support::{Scratch, project};

#[test]
fn fixtures_read_alike_with_other_line_ends_encodings_and_spacing() {
    let scratch = Scratch::default();
    for name in ["books", "posts", "pubs"] {
        let text = fs::read_to_string(project(&format!("fixtures/{name}.json"))).unwrap();
        let expected = fs::read(project(&format!("fixtures/{name}.bson"))).unwrap();
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
        let spaced = ["\r", "\r\n", " \t\n\n  ", ""].map(|end| text.replace('\n', end).into_bytes());
        for file in spaced.into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), marked.clone().into()])
        {
            scratch.write("saved.json", &file);
            for input in ["saved.json", "-"] {
                assert_eq!(scratch.pipe(&["[]", input, "--format", "bson"], &file).bytes(), expected);
            }
        }
    }
}

#[test]
fn a_pipeline_may_keep_its_markdown_fence() {
    let scratch = Scratch::default();
    let run = |text: &str| scratch.write("p.js", text).pipe(&["-f", "p.js"], "{}{}");
    assert_eq!(run("```json\r\n[{\"$count\": \"n\"}]\r\n```\r\n").text(), "{\"n\":2}\n");
    run("```\n[\n{$cont: 'n'}]\n```").fails(2, &["3 | {$cont"]);
}
