// Writes api.d.ts from the service's OpenAPI document, so that tsc holds the page to the Rust types.

import { writeFileSync } from "node:fs";

import { compile } from "json-schema-to-typescript";

import { newProject } from "./support.js";

async function servedSchemas() {
  const cleanUps = [];
  try {
    const project = await newProject({ after: (cleanUp) => cleanUps.push(cleanUp) }, () => "");
    return (await (await project.serve()).get("openapi.json")).components.schemas;
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
}

/** The document lets a client leave out what is null or has a default, but the service sends it. */
function isAlwaysSent(field) {
  return "default" in field || [field, ...(field.anyOf ?? [])].flatMap(({ type }) => type).includes("null");
}

function tidied(schema) {
  // With a description beside it, a reference would become a copy of its type.
  if (schema?.$ref) return { $ref: schema.$ref.replace("#/components/schemas/", "#/$defs/") };
  for (const [name, field] of Object.entries(schema?.properties ?? {})) {
    if (field === true || !["type", "$ref", "anyOf", "oneOf"].some((key) => key in field)) schema.properties[name] = { tsType: "unknown" };
    else if (isAlwaysSent(field)) schema.required = [...new Set(schema.required).add(name)];
  }
  return schema;
}

const $defs = JSON.parse(JSON.stringify(await servedSchemas()), (_, value) => tidied(value));
const properties = Object.fromEntries(Object.keys($defs).map((name) => [name, { $ref: `#/$defs/${name}` }]));
const types = await compile({ type: "object", properties, $defs }, "Schemas", { additionalProperties: false });
writeFileSync(new URL("api.d.ts", import.meta.url), types);
