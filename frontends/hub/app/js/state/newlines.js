// Keeps a file's line endings through a text area, which turns them all into line feeds.

/** Whether most lines end in CRLF. @param {string} text */
export const usesCrlf = (text) => text.split("\r\n").length > text.split(/(?<!\r)\n/).length;

/** @type {(text: string, crlf: boolean) => string} */
export const withEndings = (text, crlf) => text.replace(/\r\n?|\n/g, crlf ? "\r\n" : "\n");
