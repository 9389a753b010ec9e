//! Reads a request's message from its query and its body: JSON, a form, or a bare file.

use axum::extract::{FromRequest, Multipart, Query, Request};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, EXPECT};
use prost_reflect::{DynamicMessage, MessageDescriptor, ReflectMessage, Value};
use ridgeline_proto::{Bytes, Error, MAX_MESSAGE_BYTES, Result};

use super::{fields, json, routes};
use crate::uploads::{self, Upload};
use ridgeline_node::blocking;
use ridgeline_proto::invalid;

/// A value of a few bytes takes about a hundred once it is parsed.
const MAX_JSON_VALUES: usize = 100_000;

pub async fn read(
    descriptor: MessageDescriptor,
    request: Request,
    upload: &Upload,
) -> Result<DynamicMessage> {
    let headers = request.headers();
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let length = header(CONTENT_LENGTH).and_then(|length| length.parse::<u64>().ok());
    if length.is_some_and(|length| length > MAX_MESSAGE_BYTES as u64) {
        return Err(invalid(format!("a request is at most {} MiB", MAX_MESSAGE_BYTES >> 20)));
    }
    let content_type = header(CONTENT_TYPE).unwrap_or_default().to_ascii_lowercase();
    let Query(query): Query<Vec<(String, String)>> =
        Query::try_from_uri(request.uri()).map_err(|fault| invalid(fault.body_text()))?;
    if let Err(refusal) = upload.announce(length.unwrap_or(0)) {
        // A client that asks before it sends has sent nothing yet.
        if header(EXPECT).is_none() {
            uploads::discard(request.into_body()).await;
        }
        return Err(refusal);
    }
    let request = request.map(|body| upload.meter_http(body));

    let mut message = DynamicMessage::new(descriptor.clone());
    if content_type.starts_with("multipart/form-data") {
        read_form(&mut message, request).await?;
    } else {
        let body = Bytes::from_request(request, &())
            .await
            .map_err(|fault| unread(&fault, fault.body_text()))?;
        let is_file = routes::file_field(&descriptor).is_some()
            && !content_type.starts_with("application/json");
        match body.is_empty() {
            true => {}
            false if is_file => attach(&mut message, "", body)?,
            false => message = blocking(move || read_json(descriptor, &body)).await?,
        }
    }
    for (name, text) in query {
        fields::set(&mut message, &name, &text)?;
    }
    Ok(message)
}

/// The reason for which an upload was ended, or else the request's own fault.
fn unread(fault: &(dyn std::error::Error + 'static), text: String) -> Error {
    let mut causes = std::iter::successors(Some(fault), |cause| (*cause).source());
    let ended = causes.find_map(|cause| cause.downcast_ref::<tonic::Status>());
    ended.map_or_else(|| invalid(text), |status| status.clone().into())
}

fn read_json(descriptor: MessageDescriptor, body: &[u8]) -> Result<DynamicMessage> {
    if body.iter().filter(|&&byte| byte == b',').count() >= MAX_JSON_VALUES {
        return Err(invalid(format!("a JSON body holds at most {MAX_JSON_VALUES} values")));
    }
    let text = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    serde_json::from_slice(text)
        .and_then(|body| json::read(descriptor, body))
        .map_err(|fault| invalid(format!("the JSON body is at fault: {fault}")))
}

async fn read_form(message: &mut DynamicMessage, request: Request) -> Result<()> {
    let mut form =
        Multipart::from_request(request, &()).await.map_err(|fault| invalid(fault.body_text()))?;
    let unreadable =
        |fault: axum::extract::multipart::MultipartError| unread(&fault, fault.body_text());
    while let Some(part) = form.next_field().await.map_err(unreadable)? {
        match part.name().unwrap_or_default().to_owned() {
            name if name == "file" => {
                let file_name = part.file_name().unwrap_or_default().to_owned();
                attach(message, &file_name, part.bytes().await.map_err(unreadable)?)?;
            }
            name => fields::set(message, &name, &part.text().await.map_err(unreadable)?)?,
        }
    }
    Ok(())
}

/// A name that the request gives wins over the upload's own.
fn attach(message: &mut DynamicMessage, name: &str, content: Bytes) -> Result<()> {
    let field = routes::file_field(&message.descriptor())
        .ok_or_else(|| invalid("this route takes no file"))?;
    let file = message.get_field_mut(&field).as_message_mut().expect("the field is a File");
    if file.has_field_by_name("content") {
        return Err(invalid("a request carries one file; send each in a request of its own"));
    }
    file.set_field_by_name("content", Value::Bytes(content));
    if !file.has_field_by_name("name") {
        file.set_field_by_name("name", Value::String(name.into()));
    }
    Ok(())
}
