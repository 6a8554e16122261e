export const method = "POST";
export const path = /^\/notes$/;

export async function handle({ sql, body }) {
  if (typeof body.text !== "string" || !body.text.trim()) return [400, { error: "text is required" }];
  const [note] = await sql`insert into notes (text) values (${body.text}) returning *`;
  return [201, note];
}
