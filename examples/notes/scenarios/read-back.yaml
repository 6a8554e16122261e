name: read-back
tier: 2
hint: A note should survive being read back.
target: {kind: http, start: node server.js, ready: /health}
steps:
  - request: {method: POST, path: /notes, json: {text: "it's 100% ✓"}}
    capture: {id: $.id}
  - request: {path: "/notes/{{id}}"}
    expect: {status: 200, json: {text: "it's 100% ✓"}}
  - request: {path: /notes/999}
    expect: {status: 404}
