// Asks the vendors' own packages, which `.ci/full` installs in the folder named by the first
// argument. The second names the question; its input and its answer are JSON.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const [folder, question] = process.argv.slice(2);
const require = createRequire(`${folder}/`);
const read = (path) => JSON.parse(readFileSync(`${folder}/node_modules/${path}`, "utf8"));

const questions = {
  // What GitHub's description finds wrong with each call.
  validate(calls) {
    // Ajv refuses `nullable` where there is no `type`.
    const text = readFileSync(`${folder}/node_modules/@octokit/openapi/generated/api.github.com.json`);
    const spec = JSON.parse(text, (_, value) => {
      if (value?.nullable === true && !value.type) delete value.nullable;
      return value;
    });
    const ajv = new (require("ajv"))({ strict: false, validateFormats: false });
    const resolve = (item) => item.$ref?.split("/").slice(1).reduce((at, key) => at[key], spec) ?? item;
    const check = (name, schema, value) =>
      ajv.validate(resolve(schema), value) ? [] : [`${name}: ${ajv.errorsText()}`];
    const holes = (template) => template.split("{").length;
    return calls.map(({ method, path, body }) => {
      const url = new URL(path, "http://localhost");
      const operation = Object.keys(spec.paths)
        .filter((template) => new RegExp(`^${template.replace(/\{.*?\}/g, "[^/]+")}$`).test(url.pathname))
        .sort((one, other) => holes(one) - holes(other))
        .map((template) => spec.paths[template][method.toLowerCase()])
        .find(Boolean);
      if (!operation) return { operation: null, errors: ["no such operation"] };
      const parameters = (operation.parameters ?? []).map(resolve).filter((one) => one.in === "query");
      const errors = [...url.searchParams].flatMap(([name, value]) => {
        const schema = parameters.find((one) => one.name === name)?.schema;
        if (!schema) return [`no parameter ${name}`];
        return check(name, schema, schema.type === "integer" ? Number(value) : value);
      });
      const schema = operation.requestBody?.content["application/json"].schema;
      if (schema) {
        // Only the fields that are sent, since the others refer to much of the description.
        const sent = Object.keys(body ?? {}).filter((name) => name in schema.properties);
        const properties = Object.fromEntries(sent.map((name) => [name, schema.properties[name]]));
        errors.push(...check("body", { ...schema, properties, additionalProperties: false }, body ?? {}));
      }
      return { operation: operation.operationId, errors };
    });
  },

  // GitHub's example payloads, each as it is and, if it is a comment, made into a command.
  async examples(secret) {
    const path = `${folder}/node_modules/@octokit/webhooks-methods/dist-node/index.js`;
    const { sign } = await import(pathToFileURL(path));
    const signed = [];
    for (const { name, examples } of read("@octokit/webhooks-examples/api.github.com/index.json")) {
      for (const example of ["push", "ping", "issue_comment"].includes(name) ? examples : []) {
        const bodies = [JSON.stringify(example)];
        if (example.comment) {
          example.comment = { ...example.comment, id: signed.length, body: "/bisect status" };
          example.repository.full_name = "toy/cc";
          bodies.push(JSON.stringify(example));
        }
        for (const [index, body] of bodies.entries()) {
          const isCommand = index === 1 && example.action === "created";
          signed.push({ event: name, body, isCommand, signature: await sign(secret, body) });
        }
      }
    }
    return signed;
  },

  // Discord's package cannot sign, but says whether it would accept what the tests sign.
  discord: ({ body, signature, timestamp, key }) =>
    require("discord-interactions").verifyKey(body, signature, timestamp, key),
};

console.log(JSON.stringify(await questions[question](JSON.parse(readFileSync(0, "utf8")))));
