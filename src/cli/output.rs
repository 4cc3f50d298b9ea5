//! All that the CLI prints goes through here, so that no text from an agent or a file can steer the terminal.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
    Name,
}

pub fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{}", harmless(text.to_string().trim_end_matches('\n')))
}

/// To standard error, whose failure there is nowhere to report.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr().lock(), "{}", harmless(&text.to_string()));
}

pub fn error(text: impl Display) {
    note(format_args!("error: {text}"));
}

pub fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Spells out control characters, in a form that means the same inside a JSON string.
pub fn harmless(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (c.is_control() && c != '\n' && c != '\t') {
            safe.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            safe.push(c);
        }
    }
    safe
}

impl Format {
    pub fn print(self, resource: &Value) -> anyhow::Result<()> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_lowercase();
        Ok(line(match self {
            Self::Json => format!("{resource:#}"),
            Self::Yaml => yaml(resource)?,
            Self::Name => format!("{}/{}", text(&resource["kind"]), text(&resource["metadata"]["name"])),
        })?)
    }

    pub fn print_list(self, items: &[Value]) -> anyhow::Result<()> {
        match self {
            Self::Name => items.iter().try_for_each(|item| self.print(item)),
            Self::Json | Self::Yaml => self.print(&json!({"apiVersion": "v1", "kind": "List", "items": items})),
        }
    }
}

pub fn yaml(value: &impl serde::Serialize) -> anyhow::Result<String> {
    Ok(serde_saphyr::to_string(value)?)
}

/// Columns with no borders, as kubectl prints them.
pub fn table<Row: IntoIterator<Item = impl Display>>(rows: impl IntoIterator<Item = Row>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    for row in rows {
        table.add_row(row.into_iter().map(|cell| harmless(&cell.to_string()).replace(['\n', '\t'], " ")));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 3));
    }
    table.trim_fmt()
}

pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

pub fn age(since: Timestamp) -> String {
    roughly(Timestamp::now().duration_since(since))
}

pub fn time_left(until: Timestamp) -> String {
    roughly(until.duration_since(Timestamp::now()))
}

fn roughly(span: SignedDuration) -> String {
    match span.as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelt_out_and_json_keeps_its_meaning() {
        let text = "a\u{1b}]0;title\u{7}\r\u{9b}2J\u{202e}é\n";
        assert_eq!(harmless(text), "a\\u001b]0;title\\u0007\\u000d\\u009b2J\\u202eé\n");
        assert_eq!(serde_json::from_str::<Value>(&harmless(&json!(text).to_string())).unwrap(), text);
    }
}
