//! Every event of the journal, with the fields and the words that few runs write.

use std::fs;

use serde_json::Value;
use wgm::journal::Record;

use super::{RELEASED_FORMATS, fixtures, names};

#[test]
fn every_event_is_read_and_written_back_whole() {
    for format in RELEASED_FORMATS {
        let events = fs::read_to_string(fixtures(format).join("events.jsonl")).unwrap();
        assert_ne!(events, "");
        for line in events.lines() {
            let record: Record = serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in {line}"));
            let stored: Value = serde_json::from_str(line).unwrap();
            names::assert_keeps(&stored, &serde_json::to_value(record).unwrap());
        }
    }
}
