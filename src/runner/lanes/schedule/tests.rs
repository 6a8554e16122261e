use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const WORKSPACES: [&str; 6] = ["/a", "/a/in", "/a/in/side", "/ab", "/b", "/c"];

fn rules(concurrency: usize, continue_on_error: bool) -> Rules {
    Rules { concurrency: NonZeroUsize::new(concurrency).unwrap(), continue_on_error }
}

fn jobs(jobs: &[(&str, &[usize])]) -> Vec<Job> {
    jobs.iter().map(|(workspace, needs)| Job { needs: needs.to_vec(), workspace: workspace.into() }).collect()
}

fn new(jobs: Vec<Job>, rules: Rules) -> Schedule {
    let states = vec![State::Waiting; jobs.len()];
    Schedule::new(jobs, rules, states)
}

fn start_all(schedule: &mut Schedule) -> Vec<usize> {
    std::iter::from_fn(|| schedule.start()).collect()
}

#[test]
fn a_job_that_must_wait_holds_no_other_back() {
    let jobs = jobs(&[("/b", &[1]), ("/a", &[]), ("/a/in", &[]), ("/ab", &[])]);
    let mut schedule = new(jobs, rules(9, true));
    assert_eq!(start_all(&mut schedule), [1, 3]);
    schedule.finish(1, true);
    assert_eq!(start_all(&mut schedule), [0, 2]);
}

#[test]
fn each_skip_names_its_cause() {
    let jobs = jobs(&[("/a", &[]), ("/b", &[0]), ("/c", &[1]), ("/d", &[])]);
    let mut schedule = new(jobs, rules(1, false));
    assert_eq!(start_all(&mut schedule), [0]);
    schedule.finish(0, false);
    assert_eq!(schedule.states()[1..], [Skip::Needs(0), Skip::Needs(1), Skip::After(0)].map(State::Skipped));
}

#[test]
fn a_job_that_was_cut_off_goes_on_first_and_even_after_a_failure() {
    let three = || jobs(&[("/a", &[]), ("/b", &[]), ("/b", &[])]);
    let mut schedule = Schedule::new(three(), rules(2, true), vec![State::Succeeded, State::Waiting, State::CutOff]);
    assert_eq!(start_all(&mut schedule), [2]);
    let mut schedule = Schedule::new(three(), rules(2, false), vec![State::Failed, State::Waiting, State::CutOff]);
    assert_eq!(start_all(&mut schedule), [2]);
    assert_eq!(schedule.states()[1], State::Skipped(Skip::After(0)));
}

/// Each job needs only jobs of a lower rank, wherever those stand in the list.
fn any_jobs() -> impl Strategy<Value = Vec<Job>> {
    let job = (0..5u8, prop::collection::vec(0..12usize, 0..3), prop::sample::select(&WORKSPACES[..]));
    prop::collection::vec(job, 1..12).prop_map(|drawn| {
        let job = |(rank, needs, workspace): &(u8, Vec<usize>, &str)| {
            let is_lower = |need: &usize| drawn.get(*need).is_some_and(|other| other.0 < *rank);
            Job { needs: needs.iter().copied().filter(is_lower).collect(), workspace: workspace.into() }
        };
        drawn.iter().map(job).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_order_of_endings_keeps_the_rules(
        jobs in any_jobs(),
        concurrency in 1..5usize,
        continue_on_error in any::<bool>(),
        endings in prop::collection::vec((0..12usize, prop::bool::weighted(0.8)), 12),
        closes_after in 0..30usize,
    ) {
        let mut schedule = new(jobs.clone(), rules(concurrency, continue_on_error));
        let (mut running, mut started, mut succeeded, mut is_over) = (vec![], vec![], vec![], false);
        let overlap = |a: usize, b: usize| {
            let [a, b] = [a, b].map(|job| format!("{}/", jobs[job].workspace.display()));
            a.starts_with(&b) || b.starts_with(&a)
        };
        for (step, (pick, succeeds)) in endings.into_iter().enumerate() {
            loop {
                let due = (0..jobs.len()).find(|job| {
                    !is_over
                        && running.len() < concurrency
                        && !started.contains(job)
                        && jobs[*job].needs.iter().all(|need| succeeded.contains(need))
                        && !running.iter().any(|other| overlap(*job, *other))
                });
                prop_assert_eq!(schedule.start(), due);
                let Some(job) = due else { break };
                running.push(job);
                started.push(job);
            }
            if running.is_empty() {
                break;
            }
            let job = running.remove(pick % running.len());
            schedule.finish(job, succeeds);
            succeeded.extend(succeeds.then_some(job));
            is_over |= !succeeds && !continue_on_error;
            if step == closes_after {
                schedule.close();
                is_over = true;
            }
        }
        for (job, state) in schedule.states().iter().enumerate() {
            match *state {
                State::Succeeded => prop_assert!(succeeded.contains(&job)),
                State::Failed => prop_assert!(started.contains(&job) && !succeeded.contains(&job)),
                State::Skipped(Skip::Needs(need)) => {
                    prop_assert!(jobs[job].needs.contains(&need) && !succeeded.contains(&need))
                }
                State::Skipped(_) => prop_assert!(is_over && !started.contains(&job)),
                other => prop_assert!(false, "job {} is left {:?}", job, other),
            }
        }
    }
}
