// What the screen of changes says of the latest shipment.

/** @import { Shipment } from "./types.js" */

/**
 * What this phone last asked for, kept until the person has seen how it went.
 * @typedef {object} Attempt
 * @property {string} digest
 * @property {number} before When the shipment before it started, to tell the two apart.
 * @property {boolean} commits Whether it uses up the message.
 * @property {string} [remote]
 */

/** @type {(shipment: Shipment | undefined, attempt: Attempt | null) => boolean} */
export const isOutcomeOf = (shipment, attempt) =>
  Boolean(attempt && shipment?.digest === attempt.digest && shipment.started !== attempt.before);

/** @type {(shipment: Shipment) => string} */
export const failure = ({ commit, error }) => `${commit ? "Committed, but not pushed" : "Not shipped"}. ${error}`;

/** What the rest of the app says of one that is under way or has failed. @type {(shipment: Shipment | undefined) => string} */
export function shippingNews(shipment) {
  if (shipment?.step) return `${shipment.step}…`;
  if (!shipment?.error) return "";
  return shipment.commit ? "A commit was not pushed" : "The changes were not shipped";
}
