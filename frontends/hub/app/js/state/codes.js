// The code in whatever a person has typed or pasted, which may be the whole link or line.

/** @param {string} text */
export const pairingCode = (text) => (/#\/pair\/(\d+)/.exec(text)?.[1] ?? text).replace(/\D/g, "").slice(0, 6);

/** @param {string} text */
export const enrolmentCode = (text) => /(?:#\/enrol\/|^\s*code:\s*)(\S+)/i.exec(text)?.[1] ?? text;
