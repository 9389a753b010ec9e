//! Carries the public API over gRPC.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::header::AUTHORIZATION;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use ridgeline_node::observed;
use ridgeline_proto::link::TRY_ANOTHER_HEADER;
use ridgeline_proto::v1::casework_server::CaseworkServer;
use ridgeline_proto::v1::galleries_server::GalleriesServer;
use ridgeline_proto::v1::operations_server::OperationsServer;
use ridgeline_proto::v1::people_server::PeopleServer;
use ridgeline_proto::v1::transactions_server::TransactionsServer;
use ridgeline_proto::{Code, MAX_MESSAGE_BYTES, v1};
use tonic::Status;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::{HealthReporter, health_reporter};

use super::methods::Methods;
use crate::access::caller::Caller;
use crate::coordinator::Coordinator;
use crate::uploads::Uploads;

/// What the standard health service says, for the server as a whole and for each service.
#[derive(Clone)]
pub struct Health(HealthReporter);

impl Health {
    pub async fn set(&self, ready: bool) {
        let status = if ready { ServingStatus::Serving } else { ServingStatus::NotServing };
        for service in [
            "",
            v1::galleries_server::SERVICE_NAME,
            v1::casework_server::SERVICE_NAME,
            v1::people_server::SERVICE_NAME,
            v1::transactions_server::SERVICE_NAME,
            v1::operations_server::SERVICE_NAME,
        ] {
            self.0.set_service_status(service, status).await;
        }
    }
}

/// For a listener. Health and reflection reach no data and need no token; every other call is
/// authenticated before its body is read.
pub async fn public_routes(coordinator: &Arc<Coordinator>) -> (Routes, Health) {
    let (reporter, health_service) = health_reporter();
    let health = Health(reporter);
    health.set(false).await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(v1::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let guarded = services(coordinator)
        .route_layer(from_fn_with_state(coordinator.uploads.clone(), admit))
        .route_layer(from_fn_with_state(coordinator.clone(), authenticate));
    let routes = Routes::from(guarded)
        .add_service(health_service)
        .add_service(reflection().build_v1().expect("the descriptors were built with the program"))
        .add_service(
            reflection().build_v1alpha().expect("the descriptors were built with the program"),
        );
    (observed(routes, &coordinator.metrics), health)
}

/// For calls within the process that opened the data folder. Never give them to a listener.
pub fn local_routes(coordinator: &Arc<Coordinator>) -> Routes {
    observed(services(coordinator).layer(Extension(Caller::local())).into(), &coordinator.metrics)
}

/// For calls whose [`Caller`] is known already, and is among the request's extensions.
pub(crate) fn callers_routes(coordinator: &Arc<Coordinator>) -> Routes {
    observed(services(coordinator).into(), &coordinator.metrics)
}

fn services(coordinator: &Arc<Coordinator>) -> axum::Router {
    let api = Methods(coordinator.clone());
    Routes::new(GalleriesServer::new(api.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
        .add_service(CaseworkServer::new(api.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
        .add_service(PeopleServer::new(api.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
        .add_service(
            TransactionsServer::new(api.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES),
        )
        .add_service(OperationsServer::new(api).max_decoding_message_size(MAX_MESSAGE_BYTES))
        .into_axum_router()
}

async fn admit(State(uploads): State<Arc<Uploads>>, request: Request, next: Next) -> Response {
    // No other method takes a stream.
    if request.uri().path() == "/ridgeline.v1.Galleries/Enroll" {
        return next.run(request.map(|body| uploads.throttle(body))).await;
    }
    let upload = uploads.begin();
    next.run(request.map(|body| upload.meter_grpc(body))).await
}

async fn authenticate(
    State(coordinator): State<Arc<Coordinator>>,
    mut request: Request,
    next: Next,
) -> Response {
    let authorization = request.headers().get(AUTHORIZATION).cloned();
    let path = v1::METHODS.iter().find(|path| **path == request.uri().path());
    let method = path.and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let authorization = authorization.as_ref().and_then(|value| value.to_str().ok());
    match coordinator.sessions.authenticate(authorization, method).await {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Err(error) => {
            let is_cut_off = error.code == Code::Unavailable;
            let mut refusal = Status::from(error).into_http();
            if is_cut_off {
                refusal.headers_mut().insert(TRY_ANOTHER_HEADER, 1.into());
            }
            refusal
        }
    }
}
