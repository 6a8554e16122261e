import { readdirSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import postgres from "postgres";

const sql = postgres(process.env.DATABASE_URL);
await sql`create table if not exists notes (id serial primary key, text text)`;

// Each file of routes/ exports `method`, a `path` pattern and `handle`, which returns a status and a body.
const files = readdirSync("routes").filter((name) => name.endsWith(".js"));
const routes = await Promise.all(files.map((name) => import(`./routes/${name}`)));

async function answer(request) {
  const route = routes.find(({ method, path }) => method === request.method && path.test(request.url));
  if (!route) return [404, { error: "no such route" }];
  const body = JSON.parse((await text(request)) || "{}");
  return route.handle({ sql, body, ...route.path.exec(request.url).groups });
}

createServer(async (request, response) => {
  const [status, body] = await answer(request).catch((error) => [500, { error: error.message }]);
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}).listen(process.env.PORT ?? 8080);
