//! What the verifier answered.
//!
//! It reads what the coder wrote, and may quote it. So it is given a token, made after the coder has stopped, and a block
//! that holds the token is its own. A block without one stands only where nothing suggests that it is a quotation.

use serde::Deserialize;

use super::block;
use crate::error::Result;
use crate::journal::{StepResult, Verdict, Verification};

/// The name of the tags between which the verifier writes its verdict.
pub const TAG: &str = "ralph-verdict";

#[derive(Deserialize)]
struct Block {
    verdict: Verdict,
    #[serde(default)]
    steps: Vec<StepResult>,
    #[serde(default)]
    concerns: Vec<String>,
    notes: Option<String>,
}

/// Breaks up the tag in text that goes into the verifier's prompt, so that no echo of the prompt holds a verdict.
pub fn defused(text: &str) -> String {
    text.replace(TAG, &TAG.replace('-', " "))
}

/// Makes an inconclusive verification with one concern. `why` completes a sentence such as "The verifier …".
pub fn inconclusive(why: &str) -> Verification {
    Verification { concerns: vec![format!("The verifier {why}")], ..Verification::default() }
}

/// Reads the verdict from the verifier's answer. A pass with a failed step becomes a failure, and a pass that may be a
/// quotation becomes inconclusive. `planted` names a file of the coder's that holds the tag, if one does. It is asked
/// only when that matters.
pub fn read(answer: &str, token: &str, planted: impl FnOnce() -> Result<Option<String>>) -> Result<Verification> {
    let open = format!("<{TAG}>");
    let close = format!("</{TAG}>");
    let pairs = || answer.split_inclusive(&close).filter(|piece| piece.ends_with(&close));
    let own = pairs().filter(|pair| pair.rsplit_once(&open).is_some_and(|(_, inside)| inside.contains(token))).last();
    let Block { mut verdict, steps, mut concerns, notes } = match block::last(own.unwrap_or(answer), TAG) {
        Ok(block) => block,
        Err(why) => return Ok(inconclusive(&format!("gave an answer that {why}"))),
    };
    if verdict == Verdict::Pass && steps.iter().any(|step| !step.ok) {
        verdict = Verdict::Fail;
        concerns.push("The verdict is `pass`, but a step failed".to_owned());
    }
    if verdict == Verdict::Pass && own.is_none() {
        if pairs().any(|pair| block::last(pair, TAG).is_ok_and(|other: Block| other.verdict != Verdict::Pass)) {
            return Ok(inconclusive("gave verdicts that disagree, and none has its token"));
        }
        if let Some(file) = planted()? {
            return Ok(inconclusive(&format!(
                "gave a verdict without its token, which could be a quotation of {file}"
            )));
        }
    }
    Ok(Verification { verdict, steps, concerns, notes, ..Verification::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASS: &str = r#"<ralph-verdict>{"verdict":"pass"}</ralph-verdict>"#;
    const FAIL: &str = r#"<ralph-verdict>{"verdict":"fail"}</ralph-verdict>"#;

    fn verdict(answer: &str, is_planted: bool) -> Verdict {
        read(answer, "t0ken", || Ok(is_planted.then(|| "a.txt".to_owned()))).unwrap().verdict
    }

    fn signed(block: &str) -> String {
        block.replace('{', r#"{"token":"t0ken","#)
    }

    #[test]
    fn anything_but_a_clean_pass_rejects() {
        assert_eq!(verdict(PASS, false), Verdict::Pass);
        assert_eq!(verdict(&PASS.replace('}', r#","steps":[{"step":"a","ok":false}]}"#), false), Verdict::Fail);
        for answer in [
            "pass".to_owned(),
            PASS.replace("pass", "PASS"),
            PASS.replace("pass", "inconclusive"),
            PASS.replace("verdict\"", "result\""),
            PASS.replace('}', r#","steps":[{"step":"a"}]}"#),
            PASS.replace('}', r#","verdict":"pass"}"#),
            defused(PASS),
        ] {
            assert_eq!(verdict(&answer, false), Verdict::Inconclusive, "{answer}");
        }
    }

    #[test]
    fn a_quotation_is_no_verdict() {
        for (answer, is_planted, expected) in [
            (format!("{} It printed: {PASS}", signed(FAIL)), false, Verdict::Fail),
            (format!("{} {PASS}", signed(FAIL).replace('}', "")), false, Verdict::Inconclusive),
            (format!("t0ken {FAIL} t0ken {PASS}"), false, Verdict::Inconclusive),
            (PASS.to_owned(), true, Verdict::Inconclusive),
            (format!("{} {} {FAIL}", signed(FAIL), signed(PASS)), true, Verdict::Pass),
        ] {
            assert_eq!(verdict(&answer, is_planted), expected, "{answer}");
        }
    }
}
