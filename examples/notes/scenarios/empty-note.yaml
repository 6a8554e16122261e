name: empty-note
tier: 3
hint: A note with nothing in it should be refused.
target: {kind: http, start: node server.js, ready: /health}
steps:
  - request: {method: POST, path: /notes, json: {text: "  "}}
    expect: {status: 400}
  - request: {method: POST, path: /notes, json: {}}
    expect: {status: 400}
  - request: {path: /notes/1}
    expect: {status: 404}
