//! Carries the public API over HTTP as JSON, and serves the console.
//!
//! A call is translated and handed to the gRPC service, so the two cannot differ. Only the
//! `authorization` header says who calls: with no cookie and no CORS, another site's page can
//! neither make a call for a signed-in user nor read an answer.

mod console;
mod fields;
mod json;
mod openapi;
pub mod provider;
mod relay;
mod request;
mod routes;

use std::sync::{Arc, OnceLock};

use axum::extract::rejection::JsonRejection;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::header::{
    AUTHORIZATION, CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, RETRY_AFTER,
    WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::FutureExt;
use prost_reflect::MethodDescriptor;
use ridgeline_proto::link::Link;
use ridgeline_proto::{Code, Context, Error, MAX_MESSAGE_BYTES, invalid};
use serde_json::json;

use self::provider::{Beginning, Ending, Provider};
use crate::api::grpc;
use crate::coordinator::Coordinator;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

/// Anybody may send such a request.
const MAX_SIGN_IN_BYTES: usize = 16 << 10;

/// It can listen, beside the probes, before the coordinator has opened its store.
#[derive(Clone)]
pub struct Api {
    service: Arc<OnceLock<Service>>,
    provider: Option<Arc<Provider>>,
}

struct Service {
    coordinator: Arc<Coordinator>,
    link: Link,
}

/// An error as HTTP tells it.
struct Refusal(Error);

type Answer = Result<Response, Refusal>;
type Body<T> = Result<Json<T>, JsonRejection>;

impl Api {
    pub fn new(provider: Option<Provider>) -> Self {
        Self { service: Arc::default(), provider: provider.map(Arc::new) }
    }

    pub fn routes(&self) -> Router {
        let mut router = Router::new();
        for method in routes::all() {
            let (path, may_get) = (routes::path(&method), routes::only_reads(&method));
            let handler = move |State(api), request| call(api, method.clone(), request).boxed();
            let route = post(handler.clone());
            router = router.route(&path, if may_get { route.get(handler) } else { route });
        }
        let description = Json(openapi::describe());
        router
            .route("/openapi.json", get(async move || description))
            .route("/session", post(sign_in).delete(sign_out).get(ways_in))
            .route(
                "/session/begin",
                post(begin_sign_in).layer(DefaultBodyLimit::max(MAX_SIGN_IN_BYTES)),
            )
            .route(
                "/session/finish",
                post(finish_sign_in).layer(DefaultBodyLimit::max(MAX_SIGN_IN_BYTES)),
            )
            .merge(console::routes())
            .fallback(async || Refusal(Code::NotFound.because("/openapi.json lists the routes")))
            .method_not_allowed_fallback(async || {
                let refusal =
                    Refusal(Code::Invalid.because("/openapi.json lists each route's methods"));
                (StatusCode::METHOD_NOT_ALLOWED, refusal)
            })
            .layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES))
            .layer(from_fn(frame))
            .with_state(self.clone())
    }

    /// Calls are refused until this.
    pub fn serve(&self, coordinator: &Arc<Coordinator>) {
        let link = Link::in_process(grpc::callers_routes(coordinator));
        self.service.get_or_init(|| Service { coordinator: coordinator.clone(), link });
    }

    fn service(&self) -> Result<&Service, Error> {
        self.service.get().ok_or_else(|| Code::Unavailable.because("the coordinator is starting"))
    }

    fn provider(&self) -> Result<&Provider, Error> {
        self.provider
            .as_deref()
            .ok_or_else(|| Code::NotFound.because("no identity provider is set"))
    }
}

/// The caller is known before the body is read.
async fn call(api: Api, method: MethodDescriptor, request: Request) -> Answer {
    let Service { coordinator, link } = api.service()?;
    let caller =
        coordinator.sessions.authenticate(authorization(request.headers()), method.name()).await?;
    let upload = coordinator.uploads.begin();
    let message = request::read(method.input(), request, &upload).await?;
    Ok(relay::call(link.clone(), caller, &method, message).await?)
}

async fn sign_in(State(api): State<Api>, headers: HeaderMap) -> Answer {
    Ok(Json(api.service()?.coordinator.sessions.sign_in(authorization(&headers)).await?)
        .into_response())
}

async fn ways_in(State(api): State<Api>) -> Response {
    Json(json!({ "provider": api.provider.is_some() })).into_response()
}

async fn begin_sign_in(State(api): State<Api>, body: Body<Beginning>) -> Answer {
    let Json(request) = body.map_err(|fault| invalid(fault.body_text()))?;
    Ok(Json(api.provider()?.begin(request).await?).into_response())
}

async fn finish_sign_in(State(api): State<Api>, body: Body<Ending>) -> Answer {
    let Json(request) = body.map_err(|fault| invalid(fault.body_text()))?;
    let sessions = &api.service()?.coordinator.sessions;
    let identity = api.provider()?.finish(request).await;
    Ok(Json(sessions.sign_in_person(identity).await?).into_response())
}

async fn sign_out(State(api): State<Api>, headers: HeaderMap) -> Answer {
    api.service()?.coordinator.sessions.sign_out(authorization(&headers)).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

fn authorization(headers: &HeaderMap) -> Option<&str> {
    headers.get(AUTHORIZATION)?.to_str().ok()
}

/// Gives the request its context, and the answer the headers that every answer has.
async fn frame(request: Request, next: Next) -> Response {
    let context = Context::from_headers(request.headers());
    let request_id = context.request_id.parse();
    let mut response = context.scope(next.run(request)).await;
    let headers = response.headers_mut();
    if let Ok(id) = request_id {
        headers.insert(Context::ID_HEADER, id);
    }
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-store"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    response
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Error { code, message } = self.0;
        let challenge = (code == Code::Unauthenticated).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        let advice =
            matches!(code, Code::Overloaded | Code::Unavailable).then_some([(RETRY_AFTER, "1")]);
        (code.http(), challenge, advice, Json(json!({ "error": message }))).into_response()
    }
}
