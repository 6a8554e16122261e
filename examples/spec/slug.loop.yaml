name: slug
requirements: |
  slug.sh prints its argument in lower case, with one dash for each run of other characters and none at either end.
workspace: {dir: app}

# The mock agent needs no key. For a real one: driver: {uses: claude-agent-sdk}
driver:
  uses: mock
  options:
    steps:
      - summary: Lower case, with dashes for spaces.
        files:
          slug.sh: |
            echo "$1" | tr 'A-Z ' 'a-z-'
      - summary: Punctuation too.
        files:
          slug.sh: |
            echo "$1" | tr A-Z a-z | sed -E 's/[^a-z0-9]+/-/g; s/^-//; s/-$//'

evaluators:
  - uses: command
    as: unit
    guard: [tests]
    options: {command: bash tests/slug_test.sh, timeoutMs: 60000}
limits: {maxIterations: 3}
