//! A run that waits while another uses the store.

use super::*;

#[test]
fn a_waiting_run_keeps_its_snapshots_and_memos_while_another_fills_the_store() {
    let environment = Environment::repo(&[("a", "start"), ("b", "start")]);
    let mut first = environment.open(|options| options.run = "1".into());
    first.write_memo("baseline", &"first").unwrap();
    environment.write("a", "iteration 1");
    let before = turn(&mut first).after;
    environment.write("a", "iteration 2");
    turn(&mut first);
    let start = first.start();
    drop(first);

    let mut second = environment.open(|options| {
        options.run = "2".into();
        options.store_limit = 100_000;
        options.waiting.insert("1".into(), vec![before]);
    });
    second.write_memo("baseline", &"second").unwrap();
    let fill = |_| {
        environment.sh("head -c 20000 /dev/urandom > b");
        turn(&mut second).after
    };
    let own: Vec<_> = (0..30).map(fill).collect();
    assert!(second.snapshots().changes(own[0], own[29]).is_err(), "the store was not pruned");
    environment.write("b", "by the second run");
    drop(second);

    let (mut first, opened) = environment.try_open(|options| options.run = "1".into()).unwrap();
    assert_eq!((first.start(), first.memo("baseline").unwrap()), (start, Some("first".to_owned())));
    let rebased = first.rebase(before, &opened.by_others.unwrap()).unwrap().unwrap();
    first.revert(rebased).unwrap();
    assert_eq!([environment.read("a"), environment.read("b")], ["iteration 1", "by the second run"]);
    first.restore(start, None).unwrap();
    assert_eq!([environment.read("a"), environment.read("b")], ["start", "start"]);
}
