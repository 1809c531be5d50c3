//! Every form of input gives its documents, or an error that says what is wrong with it.

mod backups;
mod choosing;
mod compression;
mod containers;
mod formats;
mod series;
pub mod wrap;

use crate::support::{Run, Scratch};
use wrap::{sample, sample_path};

const COUNT: &str = "{$count: 'n'}";

/// The values of a run's results, as `--format raw` prints them, with spaces between.
fn values(run: Run) -> String {
    run.text().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn documents(mut bytes: &[u8]) -> Vec<&[u8]> {
    std::iter::from_fn(|| bytes.split_off(..u32::from_le_bytes(*bytes.first_chunk()?) as usize)).collect()
}

#[test]
fn samples_read_as_mongod_reads_them() {
    let cases: Vec<serde_json::Value> = serde_json::from_slice(&sample("cases.json")).unwrap();
    let scratch = Scratch::default();
    for case in cases {
        println!("{}", case["name"]);
        let words = |key: &str| case[key].as_array().into_iter().flatten().map(|word| word.as_str().unwrap());
        let args: Vec<_> = ["--format", "bson", "[]"].into_iter().chain(words("args")).collect();
        let input = case["input"].as_str().unwrap();
        let from_path = scratch.run(&[&args[..], &[&sample_path(input)]].concat());
        let Some(expected) = case["expect"].as_str().map(sample) else {
            assert!(matches!(from_path.code, Some(1 | 2)), "{from_path:?}");
            assert!(words("error").all(|part| from_path.stderr.to_lowercase().contains(part)), "{from_path:?}");
            continue;
        };
        let from_pipe = std::fs::read(sample_path(input)).ok().map(|bytes| scratch.pipe(&args, bytes));
        for output in [from_path].into_iter().chain(from_pipe).map(Run::bytes) {
            let (mut got, mut wanted) = (documents(&output), documents(&expected));
            if case["unordered"] == true {
                got.sort();
                wanted.sort();
            }
            assert!(got == wanted);
        }
    }
}
