//! A run that waits while another uses the store.

use super::*;

#[test]
fn a_waiting_run_keeps_its_snapshots_and_memos_while_another_fills_the_store() {
    let site = Site::repo(&[("a", "start"), ("b", "start")]);
    let mut first = site.open(|options| options.run = "1".into());
    first.write_memo("baseline", &"first").unwrap();
    site.write("a", "iteration 1");
    let before = turn(&mut first).after;
    site.write("a", "iteration 2");
    turn(&mut first);
    let start = first.start();
    drop(first);

    let mut second = site.open(|options| {
        options.run = "2".into();
        options.store_limit = 100_000;
        options.waiting.insert("1".into(), vec![before]);
    });
    second.write_memo("baseline", &"second").unwrap();
    let fill = |_| {
        site.sh("head -c 20000 /dev/urandom > b");
        turn(&mut second).after
    };
    let own: Vec<_> = (0..30).map(fill).collect();
    assert!(second.snapshots().changes(own[0], own[29]).is_err(), "the store was not pruned");
    site.write("b", "by the second run");
    drop(second);

    let (mut first, opened) = site.try_open(|options| options.run = "1".into()).unwrap();
    assert_eq!((first.start(), first.memo("baseline").unwrap()), (start, Some("first".to_owned())));
    let rebased = first.rebase(before, &opened.by_others.unwrap()).unwrap().unwrap();
    first.revert(rebased).unwrap();
    assert_eq!([site.read("a"), site.read("b")], ["iteration 1", "by the second run"]);
    first.restore(start, None).unwrap();
    assert_eq!([site.read("a"), site.read("b")], ["start", "start"]);
}
