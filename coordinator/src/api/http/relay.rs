//! Hands a message to the gRPC service, and writes what comes back as JSON.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures::stream::{self, StreamExt};
use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor, MethodDescriptor};
use ridgeline_proto::link::Link;
use ridgeline_proto::text::one_line;
use ridgeline_proto::{Code, Result};
use serde_json::json;
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};

use crate::access::caller::Caller;
use ridgeline_node::blocking;

pub const JSON: &str = "application/json";
/// One JSON object a line.
pub const JSON_LINES: &str = "application/x-ndjson";

/// A stream that fails after its first message ends with a line that has only `error`.
pub async fn call(
    link: Link,
    caller: Caller,
    method: &MethodDescriptor,
    message: DynamicMessage,
) -> Result<Response> {
    let mut request = tonic::Request::new(stream::iter([message]));
    request.extensions_mut().insert(caller);
    let path = format!("/{}/{}", method.parent_service().full_name(), method.name());
    let path = path.parse().expect("the contract's names are ASCII words");
    let mut client = tonic::client::Grpc::new(link).max_decoding_message_size(usize::MAX);
    client.ready().await.map_err(|error| Code::Internal.because(error))?;
    let answers = client.streaming(request, path, Reflected(method.output())).await?.into_inner();
    let mut lines = answers.then(|answer| blocking(move || line(&answer?))).boxed();

    let first = lines.next().await.transpose()?.unwrap_or_default();
    if !method.is_server_streaming() {
        return Ok(([(CONTENT_TYPE, JSON)], first).into_response());
    }
    let rest = lines.map(|line| {
        line.unwrap_or_else(|error| ended(json!({ "error": error.message }).to_string()))
    });
    let body = stream::iter([first]).chain(rest).map(Ok::<_, Infallible>);
    Ok(([(CONTENT_TYPE, JSON_LINES)], Body::from_stream(body)).into_response())
}

fn line(message: &DynamicMessage) -> Result<Vec<u8>> {
    Ok(ended(super::json::write(message).map_err(|error| Code::Internal.because(error))?))
}

fn ended(json: String) -> Vec<u8> {
    (one_line(json) + "\n").into()
}

/// Sends any message, and reads answers of this type.
#[derive(Clone)]
struct Reflected(MessageDescriptor);

impl Codec for Reflected {
    type Encode = DynamicMessage;
    type Decode = DynamicMessage;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        self.clone()
    }

    fn decoder(&mut self) -> Self {
        self.clone()
    }
}

impl Encoder for Reflected {
    type Item = DynamicMessage;
    type Error = Status;

    fn encode(&mut self, message: DynamicMessage, to: &mut EncodeBuf<'_>) -> Result<(), Status> {
        message.encode(to).map_err(|error| Status::internal(error.to_string()))
    }
}

impl Decoder for Reflected {
    type Item = DynamicMessage;
    type Error = Status;

    fn decode(&mut self, from: &mut DecodeBuf<'_>) -> Result<Option<DynamicMessage>, Status> {
        let message = DynamicMessage::decode(self.0.clone(), from);
        message.map(Some).map_err(|error| Status::internal(error.to_string()))
    }
}
