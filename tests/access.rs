//! Every method refuses those who may not call it.

use futures::stream;
use ridgeline_node::Credentials;
use ridgeline_proto::link::{CLUSTER_HEADER, Link, NODE_HEADER};
use ridgeline_proto::{peer, v1};
use serde_json::Value;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tonic::{Code, Request, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;

use crate::fixtures::program::{Run, ridgeline};
use crate::fixtures::server::Server;

const ROLES: [&str; 6] = ["search", "review", "add", "delete", "enrol", "admin"];

/// The roles that may call each method. A new method fails the test until it is here.
const TABLE: [(&[&str], &str); 7] = [
    (
        &["search", "review", "admin"],
        "Search ReadImage SearchPerson Compare AnswerTransaction ExportLift ExportLead ExportSubject
         ListCases SaveCase ReadCase ReadReport CloseCase ReopenCase RestrictCase DeleteCase
         AddLift ReadLift MarkLift SearchLift RecordVerdict DeleteLift AssessLift ChartPair
         RequestVerification ListWork ListExaminers FileLatent WithdrawLatent ListUnsolved
         ListLeads SearchUnsolved",
    ),
    (&["review", "admin"], "ReviewConflict"),
    (
        &["add", "enrol", "admin"],
        "Enroll CreateGallery SetAttributes CheckDuplicates FindDuplicates PauseUnsolved",
    ),
    (
        &["delete", "enrol", "admin"],
        "Delete DeleteGallery SetRetention ListRetention ApplyRetention",
    ),
    (&["enrol", "admin"], "RenameSubject MergeSubjects UndoMerge MovePrint"),
    (
        &ROLES,
        "Inspect ListPrints Status ListGalleries ListPeople ListDuplicates CatchUpUnsolved
         ExportLatent",
    ),
    (
        &["admin"],
        "Calibrate ClusterStatus Purge Drain ReadAudit VerifyAudit
         CreateToken ListTokens RevokeToken RotateToken ListAccounts BlockAccount CreateSignInCode
         StartReenrolment ChangeReenrolment ReenrolmentStatus
         BeginBackup ExportModels ExportList ExportPrints ExportRecords ExportChanges BackUpShard HoldCorrections
         BeginRestore ImportPrints ImportRecords ImportDeletions FinishRestore",
    ),
];

fn allowed_roles(method: &str) -> &'static [&'static str] {
    let is_listed =
        |names: &str| names.split_whitespace().any(|it| method.ends_with(&format!("/{it}")));
    let row = TABLE.iter().find(|(_, names)| is_listed(names));
    row.unwrap_or_else(|| panic!("who may call {method}?")).0
}

/// Sends any method one empty message.
async fn call(link: Link, method: &'static str) -> Status {
    let mut client = tonic::client::Grpc::new(link);
    client.ready().await.unwrap();
    let codec = tonic_prost::ProstCodec::<(), ()>::default();
    let answer = async {
        let answers =
            client.streaming(Request::new(stream::iter([()])), method.parse().unwrap(), codec);
        answers.await?.into_inner().message().await
    };
    answer.await.err().unwrap_or(Status::ok(""))
}

#[tokio::test]
async fn every_public_method_needs_a_valid_token_of_the_right_role() {
    let server = Server::serve(&[]);
    let tokens = ROLES.map(|role| (role, server.new_token(&format!("only-{role}"), role)));
    let expired = server.limited_token("expired", &["--role=admin", "--expires=0s"]);
    let [insider, outsider] = ["default", "other"].map(|gallery| {
        server.limited_token(gallery, &["--role=review,add,delete", "--gallery", gallery])
    });
    let revoked = server.new_token("leaver", "admin");
    server.command(&["token", "revoke", "leaver"]).exits(0);

    assert!(v1::METHODS.len() >= 14);
    let routes = server.http("GET", "/openapi.json", None).json()["paths"].take();
    assert_eq!(routes.as_object().unwrap().len(), v1::METHODS.len());
    for &method in v1::METHODS {
        let is_its_route =
            |route: &Value| method.rsplit('/').next() == route["post"]["operationId"].as_str();
        let (path, verbs) =
            routes.as_object().unwrap().iter().find(|(_, route)| is_its_route(route)).unwrap();
        let over_http = |token| {
            let verbs = verbs.as_object().unwrap().keys();
            Vec::from_iter(verbs.map(|verb| server.http(&verb.to_uppercase(), path, token).status))
        };
        for token in [None, Some(&*revoked), Some(&*expired), Some("rl_made-up")] {
            assert!(over_http(token).iter().all(|status| *status == 401), "{path} {token:?}");
            assert_eq!(
                call(server.link(token), method).await.code(),
                Code::Unauthenticated,
                "{method} {token:?}"
            );
        }
        let roles = allowed_roles(method);
        let by_role = tokens.iter().map(|(role, token)| (*role, token, roles.contains(role)));
        let by_gallery = [
            ("this gallery's", &insider, roles != ["admin"]),
            ("another gallery's", &outsider, method.ends_with("/ListGalleries")),
        ];
        for (role, token, allowed) in by_role.chain(by_gallery) {
            let code = call(server.link(Some(token)), method).await.code();
            assert!(
                ![Code::Unauthenticated, Code::Unimplemented].contains(&code),
                "{method} {role}"
            );
            assert_eq!(code != Code::PermissionDenied, allowed, "{method} {role}");
            for status in over_http(Some(token)) {
                assert!(status != 401 && (status != 403) == allowed, "{path} {role}: {status}");
            }
        }
    }
    // Of those hundreds of refusals, the trail has ten a minute for each name.
    let refusals =
        |who| server.command(&["audit", "--action=refuse", "--who", who]).exits(0).json();
    for (who, cause) in [("other", "no access"), ("expired", "expired"), ("(unknown)", "no bearer")]
    {
        let recorded = refusals(who);
        assert!(recorded[0]["result"]["error"].as_str().unwrap().contains(cause), "{recorded:?}");
        assert_eq!(recorded[0]["settings"]["method"], v1::METHODS[0].rsplit('/').next().unwrap());
        assert!((10..v1::METHODS.len()).contains(&recorded.len()), "{who}: {}", recorded.len());
    }
    for &method in peer::METHODS {
        assert_eq!(
            call(server.link(Some(&server.token)), method).await.code(),
            Code::Unimplemented,
            "{method}"
        );
    }

    let health = HealthClient::new(server.link(None)).check(HealthCheckRequest::default()).await;
    assert_eq!(health.unwrap().into_inner().status(), ServingStatus::Serving);
    let list = ServerReflectionRequest {
        message_request: Some(MessageRequest::ListServices("".into())),
        host: "".into(),
    };
    let mut reflection = ServerReflectionClient::new(server.link(None));
    let services = reflection
        .server_reflection_info(stream::iter([list]))
        .await
        .unwrap()
        .into_inner()
        .message()
        .await;
    assert!(format!("{services:?}").contains("ridgeline.v1.Galleries"));

    for file in crate::storage::files_under(&server.path("metadata.db")) {
        let stored = std::fs::read(file).unwrap_or_default();
        assert!(
            !String::from_utf8_lossy(&stored).contains(&revoked),
            "a secret is stored as it is"
        );
    }
    server.command(&["token", "revoke", "only-admin"]).exits(0);
    assert!(server.command(&["token", "revoke", "admin"]).exits(1).stderr.contains("last admin"));
}

#[tokio::test]
async fn every_internal_method_refuses_a_peer_of_another_cluster() {
    let cluster = Server::cluster(&["--coordinators=1", "--shard-nodes=1", "--workers=1"]);
    ridgeline!["cluster", "certs", "--out", cluster.path("other")].exits(0);
    // The stranger trusts this cluster, so it is the cluster that refuses.
    std::fs::copy(cluster.path("tls/ca.crt"), cluster.path("other/node/ca.crt")).unwrap();
    let [ours, theirs] = ["tls/node", "other/node"]
        .map(|folder| Credentials::of_peer(&cluster.path(folder)).unwrap());
    let authority = Certificate::from_pem(std::fs::read(cluster.path("tls/ca.crt")).unwrap());
    let anonymous = ClientTlsConfig::new().ca_certificate(authority);
    let status = cluster.command(&["cluster", "status"]).exits(0).json().remove(0);
    let id = |text: &Value| u64::from_str_radix(text.as_str().unwrap(), 16).unwrap();

    let nodes = status["nodes"].as_array().unwrap();
    assert!(nodes.len() == 3 && peer::METHODS.len() >= 20);
    for node in nodes {
        let (address, cluster_id, node_id) =
            (node["address"].as_str().unwrap(), id(&status["cluster"]), id(&node["id"]));
        let link = |channel, cluster: u64, node: u64| {
            Link::network(channel)
                .with_header(CLUSTER_HEADER, cluster.into())
                .with_header(NODE_HEADER, node.into())
        };
        let member = ours.dial_peer(address).unwrap();
        let anonymous = Endpoint::from_shared(format!("https://{address}"))
            .unwrap()
            .tls_config(anonymous.clone())
            .unwrap();
        for &method in peer::METHODS {
            for stranger in [theirs.dial_peer(address).unwrap(), anonymous.connect_lazy()] {
                let refusal = call(link(stranger, cluster_id, node_id), method).await;
                assert!(
                    std::error::Error::source(&refusal).is_some(),
                    "{method} got past TLS: {refusal}"
                );
            }
            assert_eq!(
                call(link(member.clone(), cluster_id + 1, node_id), method).await.code(),
                Code::PermissionDenied
            );
            if !method.ends_with("/Announce") {
                assert_eq!(
                    call(Link::network(member.clone()), method).await.code(),
                    Code::PermissionDenied
                );
                let misdirected = call(link(member.clone(), cluster_id, node_id + 1), method).await;
                assert!(misdirected.message().contains("another node"), "{method}: {misdirected}");
            }
        }
        let admitted =
            call(link(member, cluster_id, node_id), "/ridgeline.peer.Raft/Replicas").await;
        assert_eq!(
            admitted.code(),
            if node["role"] == "gpu-worker" { Code::Unimplemented } else { Code::Ok }
        );
    }
}

#[test]
fn the_api_leaves_loopback_only_under_tls() {
    let folder = tempfile::tempdir().unwrap();
    let [data, certs, other] = ["data", "certs", "other"].map(|name| folder.path().join(name));
    assert!(
        ridgeline!["serve", "--data", data, "--listen=0.0.0.0:0"]
            .exits(2)
            .stderr
            .contains("--api-tls")
    );

    for out in [&certs, &other] {
        ridgeline!["cluster", "certs", "--out", out].exits(0);
    }
    let first_authority = std::fs::read(certs.join("ca.crt")).unwrap();
    ridgeline!["cluster", "certs", "--out", certs, "--host=afis.example"].exits(0);
    assert_eq!(std::fs::read(certs.join("ca.crt")).unwrap(), first_authority);

    let server = Server::serve(&["--api-tls", certs.join("node").to_str().unwrap()]);
    let status = |ca: &std::path::Path, exit| {
        server.command(&["cluster", "status"]).env("RIDGELINE_CA", ca.join("ca.crt")).exits(exit)
    };
    assert_eq!(status(&certs, 0).json()[0]["healthy"], true);
    assert!(status(&other, 1).stderr.contains("certificate"));
}
