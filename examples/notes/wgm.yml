agent: {command: bash script/agent.sh}
gates:
  - npm test
stratified: true
services:
  db: {image: "postgres:17", env: {POSTGRES_PASSWORD: dev}, ready: pg_isready}
sandbox:
  env: [DATABASE_URL=postgres://postgres:dev@localhost/postgres]
