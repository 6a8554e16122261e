export const method = "GET";
export const path = /^\/health$/;
export const handle = () => [200, { ok: true }];
