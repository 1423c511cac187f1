// Finds the characters that would make a command look like another: invisible, blank or direction-changing.

const HIDDEN = /((?![ \n\t])[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc])/u;

/** @param {string} text */
export const hasHidden = (text) => HIDDEN.test(text);

/** Splits text into plain runs and the names of hidden characters. @param {string} text */
export function reveal(text) {
  return text
    .split(HIDDEN)
    .map((run, index) => (index % 2 ? { hidden: true, text: codePoint(run) } : { hidden: false, text: run }))
    .filter((run) => run.text);
}

/** @param {string} character */
const codePoint = (character) => `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}`;
