// Light or dark: as the reader last chose, or else as the system is.

import { byId } from "skprof/base/dom.js";

const KEY = "skprof-theme";
const system = matchMedia("(prefers-color-scheme: dark)");

/** @type {string | null} */
let chosen = null;

function apply() {
  const isDark = chosen ? chosen === "dark" : system.matches;
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  byId("theme").textContent = isDark ? "Light" : "Dark";
  dispatchEvent(new Event("themechange"));
}

function toggle() {
  chosen = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  apply();
  try {
    localStorage.setItem(KEY, chosen);
  } catch {
    // Without storage the choice lasts as long as the page.
  }
}

try {
  chosen = localStorage.getItem(KEY);
} catch {
  // A browser may deny storage to a file.
}
apply();
system.addEventListener("change", apply);
byId("theme").addEventListener("click", toggle);
