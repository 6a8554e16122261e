name: any-title
hint: Every title should become a slug, not only those in the tests.
steps:
  - run: bash slug.sh "Earned Not Claimed"
    expect: {exit: 0, stdout: "earned-not-claimed\n"}
