export const method = "GET";
export const path = /^\/notes\/(?<id>\d{1,9})$/;

export async function handle({ sql, id }) {
  const [note] = await sql`select * from notes where id = ${id}`;
  return note ? [200, note] : [404, { error: "no such note" }];
}
