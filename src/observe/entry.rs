//! One entry of the log, in either format.

use std::fmt::{self, Write as _};
use std::time::SystemTime;

use polybolt_core::{printable_but, printable_json, scrub};
use serde_json::json;
use tracing::field::{Field, Visit};
use tracing::{Event, Level};

const MAX_ENTRY_BYTES: usize = 32 << 10;

/// How the log is written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    /// For people
    #[default]
    Text,
    /// One JSON object a line
    Json,
}

#[derive(Debug, Default)]
pub(super) struct Entry {
    message: String,
    component: Option<String>,
    task: Option<u64>,
    /// The message has a layout of its own, so the text format adds no time, level or indentation.
    bare: bool,
}

impl Entry {
    pub fn of(event: &Event<'_>) -> Self {
        let mut entry = Self::default();
        event.record(&mut entry);
        entry.message = shortened(scrub(entry.message).trim_end());
        entry
    }

    /// The entry as it is written, with its newline. It is escaped, so it cannot control a terminal or forge another entry.
    pub fn line(&self, format: LogFormat, level: Level, time: SystemTime) -> String {
        let time = humantime::format_rfc3339_millis(time).to_string();
        if format == LogFormat::Json {
            let mut object = json!({"time": time, "level": level.as_str().to_lowercase()});
            if let Some(name) = &self.component {
                object["component"] = json!(name);
            }
            if let Some(task) = self.task {
                object["task"] = json!(task);
            }
            object["message"] = json!(self.message);
            return printable_json(&object.to_string()) + "\n";
        }
        let message = printable_but(&self.message, &['\n', '\t']);
        if self.bare {
            return message + "\n";
        }
        let from = match (&self.component, self.task) {
            (Some(name), Some(task)) => format!("{name}[{task}]: "),
            (Some(name), None) => format!("{name}: "),
            (None, _) => String::new(),
        };
        format!("{time} {level:5} {from}{}\n", message.replace('\n', "\n    "))
    }
}

impl Visit for Entry {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "component" => self.component = Some(value.to_owned()),
            _ => self.record_debug(field, &value),
        }
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        match field.name() {
            "task" => self.task = Some(value),
            _ => self.record_debug(field, &value),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        match field.name() {
            "bare" => self.bare = true,
            "message" => {
                write!(self.message, "{value:?}").ok();
            }
            name => {
                write!(self.message, " {name}={value:?}").ok();
            }
        }
    }
}

fn shortened(text: &str) -> String {
    match text.split_at(text.floor_char_boundary(MAX_ENTRY_BYTES)) {
        (whole, "") => whole.to_owned(),
        (shown, rest) => format!("{shown} … ({} more bytes)", rest.len()),
    }
}

impl From<String> for Entry {
    fn from(message: String) -> Self {
        Self { message, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(format: LogFormat) -> String {
        let message = "a\x1b[2J\r\nERROR forged é".to_owned();
        let entry = Entry { message, component: Some("split".into()), task: Some(3), bare: false };
        entry.line(format, Level::WARN, SystemTime::UNIX_EPOCH)
    }

    #[test]
    fn escapes_and_new_lines_stay_text() {
        assert_eq!(
            line(LogFormat::Text),
            "1970-01-01T00:00:00.000Z WARN  split[3]: a\\u{1b}[2J\\r\n    ERROR forged é\n"
        );
    }

    #[test]
    fn json_is_one_line_with_the_source_apart() {
        let start =
            r#"{"time":"1970-01-01T00:00:00.000Z","level":"warn","component":"split","task":3,"#;
        let message = r#""message":"a\u001b[2J\r\nERROR forged é"}"#;
        assert_eq!(line(LogFormat::Json), format!("{start}{message}\n"));
    }

    #[test]
    fn a_long_entry_is_cut_and_says_so() {
        assert!(shortened(&"é".repeat(MAX_ENTRY_BYTES)).ends_with("é … (32768 more bytes)"));
    }
}
