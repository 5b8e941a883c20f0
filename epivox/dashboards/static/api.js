// The token travels in a header: no cookie, so no forged request. A token that was typed lives in
// this tab only. One from a sign-in link stays in the browser, since the link works only once.

export class SignedOut extends Error {}
export class Refused extends Error {}

const currentToken = () => sessionStorage.getItem("token") ?? localStorage.getItem("token");
let linkProblem = "";

export function signIn(token) {
  sessionStorage.setItem("token", token.trim());
}

export function signOut() {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem("token");
}

export async function takeTokenFromLink() {
  const { token, code } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (token || code) history.replaceState(null, "", location.pathname);
  if (token) signIn(token);
  if (!code) return;
  const headers = { Authorization: `Bearer ${encodeURIComponent(code)}` };
  const reply = await (await fetch("v1/sign-in", { method: "POST", headers })).json();
  linkProblem = reply.detail ?? "";
  if (reply.token) {
    signOut();
    localStorage.setItem("token", reply.token);
  }
}

export async function request(method, path, query = {}, body = undefined) {
  const token = currentToken();
  if (!token) throw new SignedOut(linkProblem);
  const isFile = body instanceof Blob;
  const reply = await fetch(`v1/${path}?${new URLSearchParams(query)}`, {
    method,
    headers: {
      Authorization: `Bearer ${encodeURIComponent(token)}`,
      "Content-Type": isFile ? "text/csv" : "application/json",
    },
    body: isFile ? body : JSON.stringify(body),
    signal: AbortSignal.timeout(120_000),
  });
  if (reply.ok) return reply;
  const { detail } = await reply.json();
  if (reply.status === 401 || (reply.status === 403 && path === "me")) throw new SignedOut(detail);
  throw new (reply.status < 500 || reply.status === 503 ? Refused : Error)(detail);
}

export const get = async (path, query) => (await request("GET", path, query)).json();

export async function download(path, query) {
  const reply = await request("GET", path, query);
  const link = document.createElement("a");
  link.download = reply.headers.get("Content-Disposition").match(/"(.*)"/)[1];
  link.href = URL.createObjectURL(await reply.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
