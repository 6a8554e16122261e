name: create
tier: 1
hint: A note should be accepted.
target: {kind: http, start: node server.js, ready: /health}
steps:
  - request: {method: POST, path: /notes, json: {text: buy ink}}
    expect: {status: 201, json: {id: 1, text: buy ink}}
