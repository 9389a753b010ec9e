//! Sets a field of a request from a query parameter or a part of a form.

use prost::Message;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, ReflectMessage};
use ridgeline_proto::Result;
use serde_json::{Value, json};

use ridgeline_proto::invalid;

/// A field, after the one that holds it if it is not the request's own.
pub type Path = Vec<FieldDescriptor>;

/// The request's own fields, and then those of the messages in it, each under its own name.
pub fn parameters(request: &MessageDescriptor) -> Vec<(String, Path)> {
    let mut found: Vec<_> =
        request.fields().map(|field| (field.name().to_owned(), vec![field])).collect();
    for holder in request.fields().filter(|field| !field.is_list() && !field.is_map()) {
        let Kind::Message(inner) = holder.kind() else { continue };
        for field in inner.fields() {
            let name = match found.iter().any(|(name, _)| name == field.name()) {
                true => format!("{}.{}", holder.name(), field.name()),
                false => field.name().into(),
            };
            found.push((name, vec![holder.clone(), field]));
        }
    }
    found
}

/// `name` is `top` or `options.top`. A list grows by each value given.
pub fn set(message: &mut DynamicMessage, name: &str, text: &str) -> Result<()> {
    let in_full = |path: &Path| Vec::from_iter(path.iter().map(FieldDescriptor::name)).join(".");
    let (_, path) = parameters(&message.descriptor())
        .into_iter()
        .find(|(short, path)| short == name || in_full(path) == name)
        .ok_or_else(|| invalid(format!("this route has no parameter {name:?}")))?;
    let at_fault = |fault: &dyn std::fmt::Display| invalid(format!("{name} is at fault: {fault}"));
    let value = value(&path[path.len() - 1], text).map_err(|fault| at_fault(&fault))?;
    let nested = path.iter().rev().fold(value, |value, field| json!({ field.name(): value }));
    let addition =
        super::json::read(message.descriptor(), nested).map_err(|fault| at_fault(&fault))?;
    message.merge(&*addition.encode_to_vec()).map_err(|fault| at_fault(&fault))
}

/// Protobuf's JSON takes a number as a string, so little needs converting.
fn value(field: &FieldDescriptor, text: &str) -> serde_json::Result<Value> {
    let one = |text: &str| match field.kind() {
        Kind::Bool => serde_json::from_str::<bool>(text).map(Value::from),
        _ => Ok(text.into()),
    };
    match field.kind() {
        Kind::Message(_) => serde_json::from_str(text),
        Kind::String if field.is_list() => Ok(json!([text])),
        _ if field.is_list() => text.split(',').map(str::trim).map(one).collect(),
        _ => one(text),
    }
}

#[cfg(test)]
mod tests {
    use ridgeline_proto::v1::{Mirror, Point, SearchRequest};

    use super::*;
    use crate::api::http::routes::CONTRACT;

    fn search(parameters: &[(&str, &str)]) -> Result<SearchRequest> {
        let descriptor = CONTRACT.get_message_by_name("ridgeline.v1.SearchRequest").unwrap();
        let mut message = DynamicMessage::new(descriptor);
        parameters.iter().try_for_each(|(name, text)| set(&mut message, name, text))?;
        Ok(message.transcode_to().unwrap())
    }

    #[test]
    fn parameters_reach_their_fields_and_text_stays_text() {
        let request = search(&[
            ("gallery", "007"),
            ("options.top", "5"),
            ("fingers", "2, 3"),
            ("subjects", "Doe, \"J\""),
            ("subjects", "true"),
            ("allow_partial", "true"),
            ("markup", r#"{"region": [{"x": 1, "y": 2.5}]}"#),
            ("mirror", "maybe"),
            ("direction", "0"),
            ("ppi", "1000"),
        ]);
        let SearchRequest { gallery, file, markup, options } = request.unwrap();
        let (markup, options) = (markup.unwrap(), options.unwrap());
        assert_eq!((&*gallery, file.unwrap().ppi), ("007", Some(1000.0)));
        assert_eq!((markup.mirror(), markup.direction), (Mirror::Maybe, Some(0.0)));
        assert_eq!(markup.region, [Point { x: 1.0, y: 2.5 }]);
        assert_eq!((options.top, options.allow_partial), (Some(5), true));
        assert_eq!(options.fingers, [2, 3]);
        assert_eq!(options.subjects, ["Doe, \"J\"", "true"]);
    }

    #[test]
    fn a_mistyped_parameter_is_refused_by_name() {
        for (name, text) in [("finger", "2"), ("top", "-1"), ("mirror", "perhaps"), ("markup", "{")]
        {
            assert!(search(&[(name, text)]).unwrap_err().message.contains(name));
        }
    }
}
