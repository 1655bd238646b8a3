// The token is kept in localStorage, which a browser gives to this port alone. A cookie would go to every port of the host.

// request is fetch with the token.
export function request(address, options = {}) {
  return fetch(address, { ...options, headers: { Authorization: `Bearer ${localStorage.token}`, ...options.headers } });
}

// openStream puts the token in the address, since an EventSource takes no headers.
export function openStream(path) {
  return new EventSource(`${path}?${new URLSearchParams({ token: localStorage.token })}`);
}

// takeToken moves a token out of the address, and so out of bookmarks and screenshots.
// Any page can link here with a wrong one, which must not replace the right one.
export async function takeToken() {
  const address = new URL(location);
  const given = address.searchParams.get("token");
  if (given === null) return;
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
  const response = await request("/api/token", { method: "POST", headers: { Authorization: `Bearer ${given}` } });
  if (response.ok) localStorage.token = await response.text();
}
