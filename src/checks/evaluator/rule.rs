//! Whether the success rule holds.

use crate::config::spec::Rule;
use crate::journal::Check;

/// An evaluator that gave no answer is neither a pass nor a failure, so breaking one does not satisfy a `not`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Truth {
    False,
    Unknown,
    True,
}

/// Returns whether the rule holds for these checks, and the reason in words.
pub fn assess(rule: &Rule, checks: &[Check]) -> (bool, String) {
    let (truth, reason) = truth(rule, checks);
    (truth == Truth::True, reason)
}

fn truth(rule: &Rule, checks: &[Check]) -> (Truth, String) {
    match rule {
        Rule::AllPass => decided_by(Iterator::min, checks.iter().map(passed).collect()),
        Rule::Pass(names) => {
            decided_by(Iterator::min, checks.iter().filter(|check| names.contains(&check.name)).map(passed).collect())
        }
        Rule::All(rules) => decided_by(Iterator::min, rules.iter().map(|rule| truth(rule, checks)).collect()),
        Rule::Any(rules) => decided_by(Iterator::max, rules.iter().map(|rule| truth(rule, checks)).collect()),
        Rule::Not(rule) => match truth(rule, checks) {
            (Truth::False, reason) => (Truth::True, format!("{reason}, as the rule requires")),
            (Truth::True, reason) => (Truth::False, format!("{reason}, which the rule forbids")),
            unknown => unknown,
        },
        Rule::Score { evaluator, bounds, equals } => {
            let Some(score) = checks.iter().find(|check| check.name == *evaluator).and_then(|check| check.score) else {
                return (Truth::Unknown, format!("`{evaluator}` gave no score"));
            };
            let differs = || equals.filter(|wanted| *wanted != score).map(|wanted| format!("is not {wanted}"));
            match bounds.miss(score).or_else(differs) {
                Some(miss) => (Truth::False, format!("`{evaluator}` scored {score}, which {miss}")),
                None => (Truth::True, format!("`{evaluator}` scored {score}")),
            }
        }
    }
}

fn passed(check: &Check) -> (Truth, String) {
    match &check.failure {
        None => (Truth::True, format!("`{}` passed", check.name)),
        Some(_) if check.broken => (Truth::Unknown, format!("`{}` gave no answer", check.name)),
        Some(_) => (Truth::False, format!("`{}` failed", check.name)),
    }
}

/// Combines parts into the truth that `pick` chooses: the least for "all", and the greatest for "any". The reasons are
/// those of the parts that agree with the whole on whether it holds.
fn decided_by(pick: fn(std::vec::IntoIter<Truth>) -> Option<Truth>, parts: Vec<(Truth, String)>) -> (Truth, String) {
    let Some(whole) = pick(Vec::from_iter(parts.iter().map(|(truth, _)| *truth)).into_iter()) else {
        return (Truth::Unknown, "there are no evaluators".to_owned());
    };
    let agreeing = parts.into_iter().filter(|(truth, _)| (*truth == Truth::True) == (whole == Truth::True));
    (whole, crate::text::named(&Vec::from_iter(agreeing.map(|(_, reason)| reason)), "; "))
}
