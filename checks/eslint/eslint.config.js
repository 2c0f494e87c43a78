// The report's scripts are joined into one, so each sees the top-level names of the others.
import { readdirSync, readFileSync } from "node:fs";

import js from "@eslint/js";
import globals from "globals";

const PAGE = "analysis/src/report/page";

function topLevelNames(file) {
  const declarations = readFileSync(`${PAGE}/${file}`, "utf8").matchAll(/^(const|let|function|class) (\w+)/gm);
  return [...declarations].map(([, keyword, name]) => [name, keyword === "let" ? "writable" : "readonly"]);
}

const scripts = readdirSync(PAGE).filter((file) => file.endsWith(".js"));

function configOf(script) {
  const others = scripts.filter((other) => other !== script).flatMap(topLevelNames);
  return {
    files: [`${PAGE}/${script}`],
    languageOptions: { sourceType: "script", globals: { ...globals.browser, ...Object.fromEntries(others) } },
    rules: { "no-unused-vars": ["error", { vars: "local" }] },
  };
}

export default [js.configs.recommended, ...scripts.map(configOf)];
