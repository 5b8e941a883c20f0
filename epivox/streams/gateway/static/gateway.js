// Makes the page's HTTP requests, and keeps the device's token.

const TIMEOUT_MS = 6000;

export const token = () => localStorage.getItem("epivox-kiosk");

// Returns the reply's status and fields. The status is 0 if no whole reply came in time.
export async function request(path, options = {}) {
  try {
    const reply = await fetch(path, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
    return { status: reply.status, fields: reply.status === 200 ? await reply.json() : null };
  } catch {
    return { status: 0, fields: null };
  }
}

export function post(path, fields) {
  const headers = { Authorization: `Bearer ${token()}`, "Content-Type": "application/json" };
  return request(path, { method: "POST", headers, body: JSON.stringify(fields) });
}
