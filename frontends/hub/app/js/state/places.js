// Finding a heading by a link's words for it, and the words of a search in a passage.

/** What is left of a heading in both a wikilink and a web page's anchor. @param {string} text */
export const slug = (text) =>
  text
    .normalize("NFC")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, "");

/**
 * A passage from a little before the first word of the query, as plain and marked runs in turn.
 * @type {(text: string, query: string) => string[]}
 */
export function excerpt(text, query) {
  const [LEAD, line] = [24, text.replace(/\s+/g, " ")];
  const words = query.match(/[\p{L}\p{N}]+/gu)?.sort((a, b) => b.length - a.length);
  const telling = words?.filter((word) => word.length > 2 || word === words[0]);
  const runs = telling ? line.split(new RegExp(`(${telling.join("|")})`, "iu")) : [line];
  if (runs.length > 1 && runs[0].length > LEAD) runs[0] = `…${runs[0].slice(-LEAD)}`;
  return runs;
}
