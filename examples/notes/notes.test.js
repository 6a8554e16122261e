import assert from "node:assert";
import test from "node:test";
import postgres from "postgres";
import { handle } from "./routes/create.js";

test("a note is stored", async (t) => {
  const sql = postgres(process.env.DATABASE_URL, { max: 1 });
  t.after(() => sql.end());
  await sql`create temporary table notes (id serial primary key, text text)`;
  assert.deepEqual(await handle({ sql, body: { text: "hello" } }), [201, { id: 1, text: "hello" }]);
});
