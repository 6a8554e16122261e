//! JSON that an agent puts between tags in its answer, as in `<ralph-verdict>{…}</ralph-verdict>`.

use serde::de::DeserializeOwned;

/// Parses the JSON between `<tag>` and `</tag>` in an answer. The last complete pair of tags wins, and one code fence
/// around the JSON is tolerated. The error completes a sentence such as "The answer …".
pub fn last<T: DeserializeOwned>(answer: &str, tag: &str) -> Result<T, String> {
    let pair = answer.rsplit_once(&format!("</{tag}>")).and_then(|(before, _)| before.rsplit_once(&format!("<{tag}>")));
    let (_, inside) = pair.ok_or_else(|| format!("has no <{tag}> block"))?;
    let inside = inside.trim();
    let fenced = inside.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let json = fenced.map_or(inside, |rest| rest.trim_start_matches(|letter: char| letter.is_ascii_alphabetic()));
    serde_json::from_str(json).map_err(|why| format!("has a <{tag}> block that cannot be read: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_complete_pair_wins() {
        for answer in ["<t>2</t>", "<t>1</t> <t>2</t> <t>3", "<t> I mean <t>\r\n```json\r\n2\r\n```\r\n</t>"] {
            assert_eq!(last(answer, "t"), Ok(2), "{answer}");
        }
    }

    #[test]
    fn a_bad_last_block_does_not_fall_back_on_an_earlier_one() {
        for answer in ["", "<T>2</T>", "<t>2", "<t>2</t><t>two</t>", "<t>2</t></t>"] {
            assert!(last::<u8>(answer, "t").is_err(), "{answer}");
        }
    }
}
