//! Bytes that arrive in pieces.

use wgm::checks::relative::{Reader, Reports, Results};
use wgm::guest::protocol::Frame;
use wgm::sandbox::{Redactor, Secret};
use wgm::text::Plain;

use crate::{in_any_chunks, is_printable};

pub fn frames(bytes: &[u8]) {
    in_any_chunks(bytes, |chunks| {
        let (mut waiting, mut frames) = (Vec::new(), Vec::new());
        for chunk in chunks {
            waiting.extend_from_slice(chunk);
            let mut rest = &waiting[..];
            loop {
                let Ok(next) = Frame::decode(&mut rest) else { return (frames, false) };
                let Some((id, frame)) = next else { break };
                let again = frame.encode(id);
                assert_eq!(Frame::decode(&mut &again[..]).unwrap(), Some((id, frame)));
                frames.push(again);
            }
            waiting = rest.to_vec();
        }
        (frames, true)
    });
}

pub fn plain(bytes: &[u8]) {
    let shown: Vec<u8> = in_any_chunks(bytes, |chunks| {
        let mut filter = Plain::default();
        chunks.flat_map(|chunk| filter.push(chunk)).collect()
    });
    assert!(is_printable(&String::from_utf8_lossy(&shown)));
    assert_eq!(Plain::default().push(&shown), shown);
    // No sequence swallows more than the rest of its line.
    assert!(Plain::default().push(&[bytes, b"\nnext"].concat()).ends_with(b"\nnext"));
}

/// The words of the first line are the secrets.
pub fn redactor(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    // The mask itself could spell part of any other.
    let is_secret = |word: &&str| word.len() >= 8 && !word.contains(['[', ']']) && *word != "redacted";
    let secrets: Vec<_> =
        text.lines().next().unwrap_or_default().split_whitespace().filter(is_secret).take(4).collect();
    let redactor = Redactor::default();
    secrets.iter().for_each(|secret| redactor.add(&Secret::new(*secret)));
    let shown = in_any_chunks(text.as_bytes(), |chunks| {
        let mut stream = redactor.stream();
        let shown: Vec<u8> = chunks.flat_map(|chunk| stream.push(chunk)).collect();
        String::from_utf8([shown, stream.finish()].concat()).unwrap()
    });
    assert_eq!(shown, redactor.redact(&text));
    assert!(secrets.iter().all(|secret| !shown.contains(secret)));
    assert!(!secrets.is_empty() || shown == text);
    if let Ok(decoded) = serde_json::from_str::<String>(&redactor.redact(&serde_json::to_string(&text).unwrap())) {
        assert!(secrets.iter().all(|secret| !decoded.contains(secret)));
    }
}

pub fn gate(bytes: &[u8]) {
    const FAILING: &[u8] = b"running 1 test\ntest a ... FAILED\n\nfailures:\n    a\n\n\
        test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s\n";
    let read = |chunks: std::slice::Chunks<u8>| {
        let mut reader = Reader::default();
        chunks.for_each(|chunk| reader.push(chunk));
        reader.finish()
    };
    let (results, excerpt) = in_any_chunks(bytes, read);
    assert!(is_printable(&excerpt));
    compare(&results, &read([FAILING, bytes].concat().chunks(4096)).0);
}

pub fn junit(bytes: &[u8]) {
    const FAILING: &[u8] = b"<testsuite><testcase name='a'><failure/></testcase></testsuite>\0";
    let read = |chunks: std::slice::Chunks<u8>| {
        let mut reports = Reports::default();
        chunks.for_each(|chunk| reports.push(chunk));
        reports.push(b"\0");
        reports.finish()
    };
    compare(&in_any_chunks(bytes, read), &read([FAILING, bytes].concat().chunks(4096)));
}

/// `worse` had one more failing test first, which nothing that follows may cancel.
fn compare(results: &Results, worse: &Results) {
    assert_eq!(results.regressions(results), []);
    assert!(worse.fault.is_some() || !worse.regressions(results).is_empty());
    assert_eq!(serde_json::from_str::<Results>(&serde_json::to_string(results).unwrap()).unwrap(), *results);
    assert!(results.passing() == 0 || !Results::default().regressions(results).is_empty());
}
