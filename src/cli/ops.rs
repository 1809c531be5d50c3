//! `dumpq ops` and the reference, both made of the rows of the tables.

use anstyle::Style;
use anyhow::{Result, anyhow};

use crate::base::error::{Mark, suggestion};
use crate::lang::plan::server_only;
use crate::lang::table::{About, Kind, SAMPLE, all};

const BOLD: Style = Style::new().bold();

type Row = (Kind, &'static str, About);

/// What an example runs on, and what its result is.
fn setting(kind: Kind) -> &'static str {
    match kind {
        Kind::Stage => "on the sample gives the documents shown",
        Kind::Query => "on the sample passes the documents with the ids shown",
        Kind::Expression => "on the sample's first document gives the value shown",
        Kind::Accumulator => "over the whole sample gives the value shown",
        Kind::Window => "over the sample, sorted by _id, gives the values shown",
    }
}

fn title(kind: Kind) -> String {
    format!("{}{}s", kind.noun()[..1].to_uppercase(), &kind.noun()[1..])
}

fn families(rows: &[Row]) -> impl Iterator<Item = &[Row]> {
    rows.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1))
}

pub fn list() -> String {
    let (rows, mut text): (Vec<_>, _) = (all().collect(), String::new());
    let width = rows.iter().map(|(.., about)| about.name.len()).max().unwrap_or(0);
    for family in families(&rows) {
        text += &format!("{BOLD}{}: {}{BOLD:#}\n", title(family[0].0), family[0].1);
        text.extend(family.iter().map(|(.., about)| format!("  {:width$} {}\n", about.name, about.summary)));
        text += "\n";
    }
    text + "For an example of one: dumpq ops NAME\n"
}

/// Every use of a name: `$sum` is an accumulator and an expression.
pub fn show(name: &str) -> Result<String> {
    let name = format!("${}", name.trim_start_matches('$'));
    let entry = |(kind, _, About { name, summary, example, result }): Row| {
        let (noun, setting) = (kind.noun(), setting(kind));
        format!(
            "{BOLD}{name}{BOLD:#} ({noun})\n  {summary}\n\n  Example: {example}\n  Result:  {result}\n  \
            The example {setting}.\n\n"
        )
    };
    let text: String = all().filter(|(.., about)| about.name.eq_ignore_ascii_case(&name)).map(entry).collect();
    if text.is_empty() {
        let near = suggestion(name.as_bytes(), all().map(|(.., about)| about.name));
        let reason = server_only::reason(name.as_bytes()).map(|reason| anyhow!("{name} {reason}"));
        return Err(reason.unwrap_or_else(|| anyhow!("there is no stage or operator {name}{near}"))).usage();
    }
    Ok(format!("{text}{BOLD}The sample{BOLD:#}\n{SAMPLE}"))
}

/// The page `docs/reference.md`.
pub fn reference() -> String {
    let rows: Vec<_> = all().collect();
    let kinds = || rows.chunk_by(|a, b| a.0 == b.0);
    let link = |rows: &[Row]| format!("[{}](#{}s)", title(rows[0].0), rows[0].0.noun().replace(' ', "-"));
    let code = |text: &str| format!("`{}`", text.lines().map(str::trim).collect::<Vec<_>>().join(" "));
    let mut page = format!(
        "<!-- Made from the tables in src/ by `UPDATE=1 cargo test`. -->\n# Stages and operators\n\n{}\n\n\
        `dumpq ops NAME` shows the same in a terminal. Every example is run as a test, on this sample, which is the \
        collection `books`:\n\n```json\n{SAMPLE}```\n",
        kinds().map(link).collect::<Vec<_>>().join(" · ")
    );
    for kind in kinds() {
        page += &format!("\n## {}\n\nEach example {}.\n", title(kind[0].0), setting(kind[0].0));
        for family in families(kind) {
            page += &format!("\n### {}\n\n| Name | Does | Example | Result |\n|---|---|---|---|\n", family[0].1);
            for (.., about) in family {
                let cells =
                    [code(about.name), about.summary.replace('$', "\\$"), code(about.example), code(about.result)];
                page += &format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
            }
        }
    }
    page
}
