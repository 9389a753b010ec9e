//! Where the routes' JSON departs from protobuf's: enums have short names too, and of the 64-bit
//! numbers only ids are strings, since JavaScript would round them.

use prost_reflect::{DynamicMessage, Kind, MessageDescriptor, ReflectMessage, SerializeOptions};
use serde_json::{Result, Value};

/// Every field is written, under its name in the contract.
const STYLE: SerializeOptions = SerializeOptions::new()
    .use_proto_field_name(true)
    .skip_default_fields(false)
    .stringify_64_bit_integers(false);

pub fn read(descriptor: MessageDescriptor, mut body: Value) -> Result<DynamicMessage> {
    each_scalar(&Kind::Message(descriptor.clone()), &mut body, &|kind, value| {
        if let (Kind::Enum(kind), Some(text)) = (kind, value.as_str()) {
            let ending = format!("_{}", text.to_uppercase().replace('-', "_"));
            // Of several that end so, the shortest has nothing but the prefix before it.
            let named = kind.values().filter(|named| named.name().ends_with(&ending));
            if let Some(named) = named.min_by_key(|named| named.name().len()) {
                *value = named.name().into();
            }
        }
    });
    DynamicMessage::deserialize(descriptor, body)
}

pub fn write(message: &DynamicMessage) -> Result<String> {
    let kind = Kind::Message(message.descriptor());
    if has_ids(&kind) {
        let mut body = message.serialize_with_options(serde_json::value::Serializer, &STYLE)?;
        each_scalar(&kind, &mut body, &|kind, value| {
            if *kind == Kind::Fixed64 {
                *value = value.to_string().into();
            }
        });
        return Ok(body.to_string());
    }
    // Written directly, the fields keep their order and floats their few digits.
    let mut text = Vec::new();
    message.serialize_with_options(&mut serde_json::Serializer::new(&mut text), &STYLE)?;
    Ok(String::from_utf8(text).expect("JSON is UTF-8"))
}

/// No message of the public contract holds itself.
fn has_ids(kind: &Kind) -> bool {
    match kind {
        Kind::Message(message) => message.fields().any(|field| has_ids(&field.kind())),
        kind => *kind == Kind::Fixed64,
    }
}

fn each_scalar(kind: &Kind, value: &mut Value, visit: &dyn Fn(&Kind, &mut Value)) {
    match (kind, value) {
        (_, Value::Array(items)) => {
            items.iter_mut().for_each(|item| each_scalar(kind, item, visit))
        }
        (Kind::Message(message), Value::Object(members)) => {
            for (name, member) in members {
                let field = match message.is_map_entry() {
                    true => Some(message.map_entry_value_field()),
                    false => {
                        message.get_field_by_name(name).or(message.get_field_by_json_name(name))
                    }
                };
                field.inspect(|field| each_scalar(&field.kind(), member, visit));
            }
        }
        (_, value) => visit(kind, value),
    }
}

#[cfg(test)]
mod tests {
    use ridgeline_proto::v1::{BackupPrints, Index, Mirror, SearchRequest};
    use serde_json::json;

    use super::*;
    use crate::api::http::routes::CONTRACT;

    fn message(name: &str, body: Value) -> DynamicMessage {
        read(CONTRACT.get_message_by_name(&format!("ridgeline.v1.{name}")).unwrap(), body).unwrap()
    }

    #[test]
    fn a_body_may_use_short_enum_names_and_text_stays_text() {
        let body = json!({ "gallery": "yes", "markup": { "mirror": "maybe" }, "options": { "index": "INDEX_MCC" } });
        let request: SearchRequest = message("SearchRequest", body).transcode_to().unwrap();
        assert_eq!(request.gallery, "yes");
        assert_eq!(request.markup.unwrap().mirror(), Mirror::Maybe);
        assert_eq!(request.options.unwrap().index(), Index::Mcc);
    }

    #[test]
    fn an_id_is_written_as_a_string_and_read_either_way() {
        let page =
            message("BackupPrints", json!({ "prints": [{ "id": u64::MAX, "enrolled_at": 7 }] }));
        let written: Value = serde_json::from_str(&write(&page).unwrap()).unwrap();
        assert_eq!(written["prints"][0]["id"], "18446744073709551615");
        assert_eq!(written["prints"][0]["enrolled_at"], 7);
        let again: BackupPrints = message("BackupPrints", written).transcode_to().unwrap();
        assert_eq!(again.prints[0].id, u64::MAX);
    }
}
