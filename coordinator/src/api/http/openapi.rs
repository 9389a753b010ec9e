//! Describes the routes in OpenAPI 3.1, from the contract and its comments.

use prost_reflect::{FieldDescriptor, FileDescriptor, Kind, MessageDescriptor, MethodDescriptor};
use serde_json::{Map, Value, json};

use super::fields::parameters;
use super::relay::{JSON, JSON_LINES};
use super::routes::{self, CONTRACT};

const ABOUT: &str = "Searches latent fingerprints against a gallery. Positions are pixels of the \
    file from its top left, directions are degrees anticlockwise from up, and scores are bits. A \
    candidate is a lead, never an identification.";

pub fn describe() -> Value {
    let mut paths = Map::new();
    for method in routes::all() {
        let mut operations = json!({ "post": post(&method) });
        if routes::only_reads(&method) {
            operations["get"] = get(&method);
        }
        paths.insert(routes::path(&method), operations);
    }
    let mut schemas = Map::new();
    for message in CONTRACT.all_messages().filter(|message| !message.is_map_entry()) {
        schemas.insert(schema_name(message.full_name()).into(), message_schema(&message));
    }
    let error = json!({ "type": "object", "properties": { "error": { "type": "string" } }, "required": ["error"] });
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Ridgeline", "version": env!("CARGO_PKG_VERSION"), "description": ABOUT },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "responses": { "Error": {
                "description": "One line that names the cause. After 429, 503 and 504, try again.",
                "content": { JSON: { "schema": error } },
            } },
        },
    })
}

fn operation(method: &MethodDescriptor, id: String) -> Value {
    let (kind, answer) = match method.is_server_streaming() {
        true => (
            JSON_LINES,
            "One object a line. If the call fails on the way, the last has only `error`.",
        ),
        false => (JSON, "The answer."),
    };
    let content = json!({ kind: { "schema": reference(&method.output()) } });
    json!({
        "operationId": id,
        "tags": [method.parent_service().name()],
        "description": comment(&method.parent_file(), method.path()),
        "responses": {
            "200": { "description": answer, "content": content },
            "default": { "$ref": "#/components/responses/Error" },
        },
    })
}

fn get(method: &MethodDescriptor) -> Value {
    let parameter = |(name, schema)| json!({ "name": name, "in": "query", "schema": schema });
    let mut operation = operation(method, format!("{}ByQuery", method.name()));
    operation["parameters"] = plain_parameters(&method.input()).map(parameter).collect();
    operation
}

fn post(method: &MethodDescriptor) -> Value {
    let mut content = json!({ JSON: { "schema": reference(&method.input()) } });
    if routes::file_field(&method.input()).is_some() {
        let mut parts = Map::from_iter(plain_parameters(&method.input()));
        parts.insert("file".into(), json!({ "type": "string", "format": "binary" }));
        content["multipart/form-data"] =
            json!({ "schema": { "type": "object", "properties": parts, "required": ["file"] } });
    }
    let mut operation = operation(method, method.name().into());
    operation["requestBody"] = json!({ "content": content });
    operation
}

/// The parameters whose values are not JSON, with their schemas.
fn plain_parameters(request: &MessageDescriptor) -> impl Iterator<Item = (String, Value)> + use<> {
    parameters(request).into_iter().filter_map(|(name, path)| {
        let field = path.last()?;
        let is_plain = !matches!(field.kind(), Kind::Message(_) | Kind::Bytes);
        is_plain.then(|| (name, field_schema(field)))
    })
}

fn message_schema(message: &MessageDescriptor) -> Value {
    let fields = message.fields().map(|field| (field.name().to_owned(), field_schema(&field)));
    let schema = json!({ "type": "object", "properties": Map::from_iter(fields) });
    described(schema, comment(&message.parent_file(), message.path()))
}

fn field_schema(field: &FieldDescriptor) -> Value {
    let schema = match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            let values = kind_schema(entry.map_entry_value_field().kind());
            json!({ "type": "object", "additionalProperties": values })
        }
        kind if field.is_list() => json!({ "type": "array", "items": kind_schema(kind) }),
        kind => kind_schema(kind),
    };
    described(schema, comment(&field.parent_file(), field.path()))
}

fn kind_schema(kind: Kind) -> Value {
    match kind {
        Kind::Message(message) => reference(&message),
        Kind::Enum(kind) => {
            let names = Vec::from_iter(kind.values().map(|value| value.name().to_owned()));
            json!({ "type": "string", "enum": names })
        }
        Kind::String => json!({ "type": "string" }),
        Kind::Bytes => json!({ "type": "string", "contentEncoding": "base64" }),
        Kind::Bool => json!({ "type": "boolean" }),
        Kind::Float | Kind::Double => json!({ "type": "number" }),
        Kind::Fixed64 => json!({ "type": "string", "pattern": "^[0-9]+$" }),
        Kind::Uint32 | Kind::Uint64 | Kind::Fixed32 => {
            json!({ "type": "integer", "minimum": 0 })
        }
        _ => json!({ "type": "integer" }),
    }
}

fn reference(message: &MessageDescriptor) -> Value {
    json!({ "$ref": format!("#/components/schemas/{}", schema_name(message.full_name())) })
}

fn schema_name(full_name: &str) -> &str {
    full_name.trim_start_matches("ridgeline.v1.")
}

fn described(mut schema: Value, description: String) -> Value {
    if !description.is_empty() {
        schema["description"] = description.into();
    }
    schema
}

/// The comment above what `path` names in a file of the contract, on one line.
fn comment(file: &FileDescriptor, path: &[i32]) -> String {
    let source = file.file_descriptor_proto().source_code_info.iter();
    let place = source.flat_map(|source| &source.location).find(|place| place.path == path);
    Vec::from_iter(place.map_or("", |place| place.leading_comments()).split_whitespace()).join(" ")
}
