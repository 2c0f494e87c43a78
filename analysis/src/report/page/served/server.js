// Requests to `skprof view`. They are relative, so each carries the token in the page's own path.

/** @typedef {import("./types.js").Choice} Choice */

const GONE = "skprof view does not answer. It has ended, or the tunnel to it is down.";

/**
 * Rejects with the server's own words, if it has any.
 * @param {string} kind
 * @param {Choice | null} choice
 * @param {object} parameters
 * @param {AbortSignal} [signal] the server stops work on a request that is aborted
 */
export async function request(kind, choice, parameters = {}, signal) {
  const query = choice ? `?${queryOf(choice, parameters)}` : "";
  const response = await fetch(`api/${kind}${query}`, { signal }).catch((error) => {
    throw signal?.aborted ? error : new Error(GONE);
  });
  if (!response.ok) throw new Error((await response.text()).trim() || response.statusText);
  return response;
}

/**
 * @param {Choice} choice
 * @param {object} parameters
 */
function queryOf({ edition, run, snapshot, base, filter }, parameters) {
  return new URLSearchParams([
    ["edition", String(edition ?? 0)],
    ["run", String(run)],
    ["snapshot", snapshot ?? ""],
    ["base", String(base ?? "")],
    ...Object.entries(filter).map(([name, text]) => [`f.${name}`, text]),
    ["q", JSON.stringify(parameters)],
  ]);
}
