// Reads a unified diff into numbered lines.

/** @typedef {{ kind: "added" | "removed" | "context" | "hunk" | "file" | "note", text: string, number?: number }} Line */

const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;
const PREAMBLE = /^(diff --git |index [0-9a-f]+\.\.|Index: |={20,}$)/;

/**
 * Only the headers outside a hunk are left out. A hunk's counts tell a header from a removed line that starts with `--`.
 * @type {(patch: string) => Line[]}
 */
export function parsePatch(patch) {
  /** @type {Line[]} */
  const lines = [];
  const rows = patch ? patch.replace(/\n$/, "").split("\n") : [];
  let [before, after, beforeEnd, afterEnd] = [0, 0, 0, 0];
  for (let at = 0; at < rows.length; at++) {
    const row = rows[at];
    const hunk = HUNK.exec(row);
    const inside = before < beforeEnd || after < afterEnd;
    if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[3])];
      [beforeEnd, afterEnd] = [before + Number(hunk[2] ?? 1), after + Number(hunk[4] ?? 1)];
      lines.push({ kind: "hunk", text: row });
    } else if (!inside && row.startsWith("--- ") && rows[at + 1]?.startsWith("+++ ")) {
      const named = rows[++at].startsWith("+++ /dev/null") ? row : rows[at];
      lines.push({
        kind: "file",
        text: named
          .slice(4)
          .replace(/^[ab]\//, "")
          .trimEnd(),
      });
    } else if (row.startsWith("+")) {
      lines.push({ kind: "added", text: row.slice(1), number: after++ });
    } else if (row.startsWith("-")) {
      lines.push({ kind: "removed", text: row.slice(1), number: before++ });
    } else if (inside && (row === "" || row.startsWith(" "))) {
      before++;
      lines.push({ kind: "context", text: row.slice(1), number: after++ });
    } else if (row && !PREAMBLE.test(row)) {
      lines.push({ kind: "note", text: row });
    }
  }
  return lines;
}
