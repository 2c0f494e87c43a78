// The `skprof` commands that the page suggests.

/** @import { Overview } from "skprof/answers.js" */

/**
 * A command that has INPUT for the inputs, made to work in any folder.
 * @param {Overview} overview
 * @param {string} command
 */
export function runnable({ inputs, folder }, command) {
  return (folder ? `cd ${folder} && ` : "") + command.replace("INPUT", () => inputs);
}
