// Checks exchanges with the fake GitHub against GitHub's published OpenAPI and GraphQL schemas.
// Reads a JSON array of them from standard input, and prints a JSON array of problems.

import { readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { schema as published } from "@octokit/graphql-schema";
import { Ajv } from "ajv";
import formats from "ajv-formats";
import { buildClientSchema, graphqlSync } from "graphql";

/**
 * @typedef {{ method: string, path: string, status: number, request: any, reply: any }} Exchange
 * @typedef {{ $ref?: string, [key: string]: any }} Part A part of the OpenAPI description.
 */

const source = new URL("node_modules/@octokit/openapi/generated/api.github.com.json", import.meta.url);
/** @type {Part} */
const openapi = JSON.parse(readFileSync(source, "utf8"), (_key, value) => {
  // OpenAPI lets `nullable` stand without `type`, and Ajv does not.
  if (value?.nullable !== true || "type" in value) return value;
  return { anyOf: [{ type: "null" }, { ...value, nullable: undefined }] };
});
const ajv = new Ajv({ strict: false, logger: false });
formats.default(ajv);
ajv.addSchema({ components: { schemas: openapi.components.schemas } }, "openapi");
const graphqlSchema = buildClientSchema(/** @type {any} */ (published.json));

/** Path parameters that may hold slashes. */
const MULTI_SEGMENT = ["ref", "path"];

/**
 * Follows a reference, if `part` is one.
 * @param {Part} part
 * @returns {Part}
 */
function resolve(part) {
  return part.$ref?.split("/").slice(1).reduce((parent, key) => parent[key], openapi) ?? part;
}

/** @type {Map<Part, import("ajv").ValidateFunction>} */
const validators = new Map();

/**
 * @param {string} what
 * @param {Part} schema
 * @param {unknown} value
 * @returns {string[]}
 */
function mismatches(what, schema, value) {
  const rooted = () => JSON.parse(JSON.stringify(schema).replaceAll('"#/', '"openapi#/'));
  const validate = validators.get(schema) ?? ajv.compile(rooted());
  validators.set(schema, validate);
  return validate(value) ? [] : [ajv.errorsText(validate.errors, { dataVar: what })];
}

/**
 * The operation that serves a path: of those that match, the one with the most fixed text.
 * @param {string} method
 * @param {string} path
 * @returns {Part | undefined}
 */
function operationFor(method, path) {
  /** @type {(template: string) => boolean} */
  const matches = (template) => {
    const pattern = template.replace(/\{(.+?)\}/g, (_, name) =>
      MULTI_SEGMENT.includes(name) ? ".+" : "[^/]+",
    );
    return method in openapi.paths[template] && new RegExp(`^${pattern}$`).test(path);
  };
  /** @type {(template: string) => number} */
  const fixed = (template) => template.replace(/\{.+?\}/g, "").length;
  const [best] = Object.keys(openapi.paths).filter(matches).sort((a, b) => fixed(b) - fixed(a));
  return openapi.paths[best]?.[method];
}

/**
 * @param {Exchange} exchange
 * @returns {string[]}
 */
function checkRest({ method, path, status, request, reply }) {
  const url = new URL(path, "https://api.github.com");
  const operation = operationFor(method.toLowerCase(), url.pathname);
  if (!operation) return ["no such operation"];

  /** @type {string[]} */
  const parameters = (operation.parameters ?? []).map(resolve).map((/** @type {Part} */ p) => p.name);
  const unknown = [...url.searchParams.keys()].filter((name) => !parameters.includes(name));
  const problems = unknown.map((name) => `no such parameter: ${name}`);

  const body = operation.requestBody?.content["application/json"].schema;
  if (body) {
    problems.push(...mismatches("request", body, request));
    // GitHub ignores a field that it does not know, so a misspelt `private` would go unnoticed.
    const extra = Object.keys(request ?? {}).filter((name) => !(name in body.properties));
    problems.push(...extra.map((name) => `no such field: ${name}`));
  } else if (request !== null) {
    problems.push("the operation takes no body");
  }

  // The description leaves out the statuses that any operation can have.
  const response = operation.responses[status];
  if (!response && status < 300) problems.push("no such status");
  const fallback = status >= 400 ? openapi.components.schemas["basic-error"] : undefined;
  const schema = (response && resolve(response).content?.["application/json"]?.schema) ?? fallback;
  if (schema && reply !== null) problems.push(...mismatches("reply", schema, reply));
  return problems;
}

/**
 * Runs the query over the reply's own data. That validates the query and its variables, and gives
 * the data back unchanged only if it has the shape that was asked for.
 * @param {Exchange} exchange
 * @returns {string[]}
 */
function checkGraphql({ request, reply }) {
  const { data, errors = [] } = graphqlSync({
    schema: graphqlSchema,
    source: request.query,
    variableValues: request.variables,
    rootValue: reply.data ?? {},
  });
  const same = !reply.data || isDeepStrictEqual(JSON.parse(JSON.stringify(data ?? null)), reply.data);
  return [...errors.map((error) => error.message), ...(same ? [] : ["the data does not fit"])];
}

/** @type {Exchange[]} */
const exchanges = JSON.parse(readFileSync(0, "utf8"));
const problems = exchanges.flatMap((exchange) => {
  const check = exchange.path === "/graphql" ? checkGraphql : checkRest;
  return check(exchange).map((text) => `${exchange.method} ${exchange.path} ${exchange.status}: ${text}`);
});
process.stdout.write(JSON.stringify(problems));
