use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn n(number: u64) -> Option<NonZeroU64> {
    NonZeroU64::new(number)
}

fn cost(amount: u64) -> Cost {
    amount.to_string().parse().unwrap()
}

fn defaults() -> Policy {
    Policy {
        limits: Limits { max_no_progress_iterations: n(3), max_consecutive_failures: n(3), ..Limits::default() },
        retry: Retry { max_retries: 2, base_delay: Duration::from_secs(5), max_delay: Duration::from_secs(60) },
        escalation: Escalation { escalate_after: n(2), downgrade_after: n(5) },
        ..Policy::default()
    }
}

/// One letter for each iteration, which takes a second and costs 5.
fn observed(letter: char) -> Observed {
    let base = Observed {
        spend: Spend { cost: Some(cost(5)), tokens: 100 },
        duration: Duration::from_secs(1),
        ..Observed::default()
    };
    let red = Some(Fault::Gate("tests".into()));
    match letter {
        '.' => base,
        '+' => Observed { plan_changed: true, ..base },
        'g' => Observed { plan_changed: true, passed_gates: vec!["tests".into()], ..base },
        'x' => Observed { fault: Some(Fault::Other), ..base },
        'r' => Observed { fault: red, plan_changed: true, ..base },
        'c' => Observed { fault: red, plan_changed: true, closed_a_task: true, ..base },
        '?' => Observed { plan_changed: true, spend: Spend::default(), ..base },
        'S' => Observed { closing: Some(Closing::Stop), ..base },
        'F' => Observed { closing: Some(Closing::Stop), fault: red, ..base },
        'U' => Observed { closing: Some(Closing::Unverifiable), ..base },
        'D' => Observed { closing: Some(Closing::Claim { upheld: true }), ..base },
        'd' => Observed { closing: Some(Closing::Claim { upheld: false }), ..base },
        'L' => Observed { closing: Some(Closing::Claim { upheld: true }), fault: red, ..base },
        'w' => Observed { closing: Some(Closing::Claim { upheld: false }), plan_changed: true, ..base },
        't' => Observed { plan_has_tasks: true, plan_changed: true, ..base },
        'T' => Observed { plan_has_tasks: true, plan_changed: true, closed_a_task: true, ..base },
        'h' => Observed { plan_has_tasks: true, holdouts: Some(Trend::Rose), ..observed('w') },
        'B' => Observed { closing: Some(Closing::Blocked { reasons: Vec::new() }), ..base },
        other => panic!("no such letter: {other}"),
    }
}

struct Played {
    /// The counters before each iteration, its facts and its decision.
    steps: Vec<(Counters, Observed, Decision)>,
    ending: Option<Ending>,
}

/// Does what the driver does, until the script or the run ends.
fn play(policy: &Policy, script: impl IntoIterator<Item = char>) -> Played {
    let (mut counters, mut steps, mut script) = (Counters::default(), Vec::new(), script.into_iter());
    loop {
        let ending = policy.forbids_turn(&counters, Spend::default(), Duration::from_secs(counters.iterations));
        let Some(seen) = script.next().filter(|_| ending.is_none()).map(observed) else {
            return Played { steps, ending };
        };
        let decision = policy.after_iteration(&counters, &seen);
        steps.push((std::mem::replace(&mut counters, decision.counters.clone()), seen, decision.clone()));
        if decision.ending.is_some() {
            return Played { steps, ending: decision.ending };
        }
    }
}

/// Each iteration's seat, then the last row's result, the outcome and the exit code.
fn summary(policy: &Policy, script: &str) -> String {
    let Played { steps, ending } = play(policy, script.chars());
    let builders: String =
        steps.iter().map(|(before, ..)| if policy.role(before) == Role::Main { 'M' } else { 'f' }).collect();
    let end = ending.map_or("goes on".to_owned(), |ending| format!("{} {}", ending.outcome, ending.exit_code));
    format!("{builders} {} {end}", steps.last().unwrap().2.mark)
}

#[track_caller]
fn check(change: impl Fn(&mut Policy), table: &[(&str, &str)]) {
    let mut policy = defaults();
    change(&mut policy);
    for (script, expected) in table {
        assert_eq!(summary(&policy, script), *expected, "after {script}");
    }
}

#[test]
fn stall_and_breaker() {
    check(
        |_| {},
        &[
            ("...", "MMM stall stalled 1"),
            ("..+..", "MMMMM ok goes on"),
            (".x.x.", "MMMMM stall stalled 1"),
            ("xxx", "MMM fail failed 1"),
            ("xx+xx", "MMMMM fail goes on"),
            ("ddd", "MMM stall stalled 1"),
            ("www", "MMM stall stalled 1"),
            ("wwhww", "MMMMM ok goes on"),
            ("tttttttttt", "MMMMMMMMMM stall stalled 1"),
            ("tttttttttTt", "MMMMMMMMMMM ok goes on"),
            ("tttttttttht", "MMMMMMMMMMM ok goes on"),
        ],
    );
    let off = |policy: &mut Policy| policy.limits = Limits::default();
    check(off, &[("....xxxx", "MMMMMMMM fail goes on")]);
}

#[test]
fn a_gate_that_was_never_green_is_excused_while_tasks_close() {
    check(|_| {}, &[("ccccc", "MMMMM fail goes on"), ("crrr", "MMMM fail failed 1"), ("gccc", "MMMM fail failed 1")]);
}

#[test]
fn sentinels() {
    check(
        |_| {},
        &[
            ("S", "M ok stopped 0"),
            ("F", "M fail stopped 1"),
            ("U", "M ok stopped 0"),
            ("B", "M ok blocked 1"),
            ("..D", "MMM ok success 0"),
            ("LLL", "MMM fail failed 1"),
        ],
    );
    check(
        |policy| policy.require_done = true,
        &[("S", "M ok stopped 1"), ("U", "M ok stopped 1"), ("D", "M ok success 0")],
    );
}

#[test]
fn limits() {
    let two = |policy: &mut Policy| policy.limits.max_iterations = n(2);
    check(two, &[("+++", "MM ok max-iterations 0"), ("+x+", "MM fail max-iterations 1"), ("+D", "MM ok success 0")]);
    check(|policy| policy.limits.max_runtime = Some(Duration::from_secs(2)), &[("+++", "MM ok max-runtime 0")]);
    let idle = |policy: &mut Policy| policy.limits.idle_timeout = Some(Duration::from_secs(2));
    check(idle, &[(".+..", "MMMM ok idle 0"), ("xx", "MM fail idle 1")]);
    check(|policy| policy.limits.max_tokens = n(200), &[("+++", "MM ok budget-exceeded 0")]);
    check(
        |policy| policy.limits.max_cost = Some(cost(12)),
        &[
            ("+x+", "MMM ok budget-exceeded 0"),
            ("++D", "MMM ok success 0"),
            ("??+??", "MMMMM ok goes on"),
            ("???", "MMM ok failed 1"),
        ],
    );
    check(|_| {}, &[("????", "MMMM ok goes on")]);
}

#[test]
fn modes_other_than_build_succeed_by_their_last_pass_and_never_stall() {
    let review = |policy: &mut Policy| (policy.mode, policy.limits.max_iterations) = (Mode::Review, n(4));
    check(review, &[("....", "MMMM ok success 0"), ("...x", "MMMM fail failed 1")]);
}

#[test]
fn escalation() {
    check(
        |policy| policy.builders = Builders::Both,
        &[
            ("...", "ffM stall stalled 1"),
            ("xxx", "ffM fail failed 1"),
            ("..++++++", "ffMMMMMf ok goes on"),
            (".+.+.", "fffff ok goes on"),
            ("ccccc", "fffff fail goes on"),
        ],
    );
    let late = |policy: &mut Policy| (policy.builders, policy.escalation.escalate_after) = (Builders::Both, n(9));
    check(late, &[("....", "fffM stall stalled 1"), ("xxxx", "fffM fail failed 1")]);
    let never = |policy: &mut Policy| (policy.builders, policy.escalation.escalate_after) = (Builders::Both, None);
    check(never, &[("...", "fff stall stalled 1")]);
    check(|policy| policy.builders = Builders::FrugalOnly, &[("...", "fff stall stalled 1")]);
}

#[test]
fn retries_back_off_to_the_cap() {
    let mut policy = defaults();
    assert_eq!(
        [1, 2, 3].map(|retry| policy.retry_delay(retry, 0.5)),
        [2500, 5000, 0].map(|ms| (ms > 0).then(|| Duration::from_millis(ms)))
    );
    policy.retry.max_retries = u64::MAX;
    assert_eq!([4, 5, u64::MAX].map(|retry| policy.retry_delay(retry, 1.0).unwrap().as_secs()), [40, 60, 60]);
}

#[test]
fn a_usage_limit_is_never_polled_in_a_tight_loop() {
    let wait = |reset: Option<u64>, earlier| defaults().limit_wait(reset.map(Duration::from_secs), earlier).as_secs();
    assert_eq!(
        [wait(Some(3600), 0), wait(None, 0), wait(Some(0), 0), wait(Some(0), 3), wait(Some(0), 99)],
        [3600, 900, 2, 16, 900]
    );
}

prop_compose! {
    fn any_policy()(numbers in prop::array::uniform9(0..6u64), builders in 0..3usize, require_done: bool) -> Policy {
        let [iterations, runtime, idle, unchanged, failures, ceiling, tokens, up, down] = numbers;
        let seconds = |seconds| n(seconds).map(|_| Duration::from_secs(seconds * 3));
        Policy {
            builders: [Builders::MainOnly, Builders::FrugalOnly, Builders::Both][builders],
            limits: Limits {
                max_iterations: n(iterations * 4),
                max_runtime: seconds(runtime),
                idle_timeout: seconds(idle),
                max_no_progress_iterations: n(unchanged),
                max_consecutive_failures: n(failures),
                max_cost: n(ceiling).map(|_| cost(ceiling * 17)),
                max_tokens: n(tokens * 450),
                ..Limits::default()
            },
            escalation: Escalation { escalate_after: n(up), downgrade_after: n(down) },
            require_done,
            ..defaults()
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_one_limit_ends_any_run(policy in any_policy(), script in "[.+gxrc?dL]{1,12}", only in 0..4usize) {
        let limits = [
            Limits { max_iterations: n(9), ..Limits::default() },
            Limits { max_runtime: Some(Duration::from_secs(9)), ..Limits::default() },
            Limits { max_cost: Some(cost(40)), ..Limits::default() },
            policy.limits,
        ][only];
        let bounded = limits.max_iterations.is_some() || limits.max_runtime.is_some() || limits.max_cost.is_some();
        let played = play(&Policy { limits, ..policy }, script.chars().cycle().take(200));
        prop_assert!(played.ending.is_some() || !bounded);
    }

    #[test]
    fn a_run_that_goes_nowhere_ends_under_the_defaults(policy in any_policy(), script in "[.xdLw]{1,12}") {
        let played = play(&Policy { limits: defaults().limits, ..policy }, script.chars().cycle().take(200));
        prop_assert!(played.ending.is_some());
    }

    #[test]
    fn no_turn_starts_past_a_budget(policy in any_policy(), script in "[.+gxrc?dL]{1,40}") {
        let (mut spent, mut tokens) = (Cost::ZERO, 0);
        for (index, (_, seen, _)) in play(&policy, script.chars()).steps.iter().enumerate() {
            prop_assert!(policy.limits.max_cost.is_none_or(|limit| spent < limit));
            prop_assert!(!reached(policy.limits.max_tokens, tokens) && !reached(policy.limits.max_iterations, index as u64));
            prop_assert!(policy.limits.max_runtime.is_none_or(|limit| (index as u64) < limit.as_secs()));
            (spent, tokens) = (spent + seen.spend.cost.unwrap_or_default(), tokens + seen.spend.tokens);
        }
    }

    #[test]
    fn success_needs_the_last_checks_to_pass(policy in any_policy(), script in "[.+gxrc?dLDSFU]{1,12}") {
        let played = play(&policy, script.chars());
        let last = &played.steps.last().unwrap().1;
        let earned = last.fault.is_none() && last.closing == Some(Closing::Claim { upheld: true });
        let ending = played.ending.as_ref();
        prop_assert_eq!(ending.is_some_and(|ending| ending.outcome == Outcome::Success), earned);
        if ending.is_some_and(|ending| ending.exit_code == 0) {
            prop_assert!(last.fault.is_none() && (earned || !policy.require_done));
        }
    }
}
