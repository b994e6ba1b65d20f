// Requests to the server. Their addresses are relative, so each carries the token.

export const memory = { isReadOnly: false };

// Tells the screen that what it shows may be out of date.
export const changes = new EventTarget();

export function announceChange() {
  changes.dispatchEvent(new Event("change"));
}

export function queryString(values) {
  const given = Object.entries(values).filter(([, value]) => value !== undefined && value !== null);
  return new URLSearchParams(given).toString();
}

async function request(address, options) {
  let response;
  try {
    response = await fetch(address, options);
  } catch (fault) {
    if (fault.name === "AbortError") throw fault;
    throw new Error("The server does not answer. Is rover-agent ui still running?");
  }
  if (response.status >= 500) throw new Error("The server failed. Its terminal has the details.");
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export function get(name, values = {}, signal = undefined) {
  return request(`api/${name}?${queryString(values)}`, { signal });
}

export function post(name, body) {
  return request(`api/${name}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
}
