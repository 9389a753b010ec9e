//! Sign-in through an OpenID Connect provider: the authorisation code flow, with PKCE.
//!
//! No coordinator keeps anything between the two steps, so any can finish what another began. The
//! browser's tab keeps one random secret, from which the state, the nonce and the PKCE verifier all
//! follow. A code is therefore of no use in any other tab.

use std::collections::HashMap;
use std::str::FromStr;
use std::time::{Duration, Instant};

use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::url::{Host, Url};
use openidconnect::{
    AdditionalClaims, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, IssuerUrl, Nonce, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, RequestTokenError, Scope, TokenResponse,
};
use ridgeline_proto::v1::Role;
use ridgeline_proto::{Code, Error, Result, invalid};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::access::accounts::Identity;
use crate::access::caller::Grant;
use crate::access::tokens::new_secret;
use crate::metastore::blobs::sha256;

const TIMEOUT: Duration = Duration::from_secs(15);
/// How long the provider's endpoints and keys are kept. It may change its keys at any time.
const DISCOVERY_LIFETIME: Duration = Duration::from_secs(60);
const MAX_CAUSE_CHARACTERS: usize = 300;

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;
type IdToken = openidconnect::IdToken<
    OtherClaims,
    CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm,
>;

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    claims: HashMap<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

impl OtherClaims {
    /// `claim` may be a path, such as `realm_access.roles`. Some providers give one group as text.
    fn groups(&self, claim: &str) -> Vec<&str> {
        let nested = || {
            let mut path = claim.split('.');
            let top = self.claims.get(path.next()?)?;
            path.try_fold(top, |value, name| value.get(name))
        };
        match self.claims.get(claim).or_else(nested) {
            Some(Value::Array(groups)) => groups.iter().filter_map(Value::as_str).collect(),
            other => Vec::from_iter(other.and_then(Value::as_str)),
        }
    }
}

/// What a group's members may do: `GROUP=ROLE,ROLE`, and then perhaps `:GALLERY,GALLERY`.
#[derive(Clone, Debug)]
pub struct GroupRule {
    group: String,
    grant: Grant,
}

impl FromStr for GroupRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // A directory's name for a group may hold equals signs, commas and colons.
        let (group, grant) = (text.rsplit_once('=').filter(|(group, _)| !group.trim().is_empty()))
            .ok_or_else(|| invalid("write GROUP=ROLES, or GROUP=ROLES:GALLERIES"))?;
        let (roles, galleries) = match grant.split_once(':') {
            Some((roles, galleries)) => (roles, galleries.split(',').map(String::from).collect()),
            None => (grant, Vec::new()),
        };
        let roles: Vec<Role> = roles.split(',').map(str::parse).collect::<Result<_>>()?;
        Ok(Self { group: group.trim().into(), grant: Grant::new(&roles, &galleries)? })
    }
}

pub struct ProviderSettings {
    pub issuer: String,
    pub client_id: String,
    /// Absent for a public client.
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    pub groups_claim: String,
    pub rules: Vec<GroupRule>,
}

#[derive(Deserialize)]
pub(super) struct Beginning {
    /// The console's own address. The provider accepts only those that are registered with it.
    redirect: String,
}

#[derive(Serialize)]
pub(super) struct Begun {
    url: String,
    attempt: String,
}

#[derive(Deserialize)]
pub(super) struct Ending {
    redirect: String,
    attempt: String,
    state: String,
    code: String,
}

pub struct Provider {
    settings: ProviderSettings,
    issuer: IssuerUrl,
    http: reqwest::Client,
    discovered: tokio::sync::Mutex<Option<(Instant, CoreProviderMetadata)>>,
}

impl Provider {
    /// It calls nobody, so a coordinator starts while the provider is down.
    pub fn new(settings: ProviderSettings) -> Result<Self> {
        let issuer = IssuerUrl::new(settings.issuer.trim().into())
            .map_err(|error| invalid(format!("the issuer is no URL: {error}")))?;
        let http =
            reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
        let http = match issuer.url() {
            url if is_loopback(url) => http.no_proxy(),
            url if url.scheme() == "https" => http.https_only(true),
            _ => return Err(invalid("off loopback, the issuer's URL must begin with https://")),
        };
        let http = http.build().map_err(|error| Code::Internal.because(causes(&error)))?;
        Ok(Self { settings, issuer, http, discovered: Default::default() })
    }

    pub(super) async fn begin(&self, request: Beginning) -> Result<Begun> {
        let (client, attempt) = (self.client(request.redirect).await?, new_secret());
        let (state, nonce, verifier) = derive(&attempt);
        let (url, ..) = client
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, || state, || nonce)
            .add_scopes(self.settings.scopes.iter().map(|scope| Scope::new(scope.trim().into())))
            .set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&verifier))
            .url();
        Ok(Begun { url: url.into(), attempt })
    }

    pub(super) async fn finish(&self, request: Ending) -> Result<Identity> {
        let refused = |cause: &str| {
            Code::Unauthenticated
                .because(format!("the sign-in failed: {cause:.MAX_CAUSE_CHARACTERS$}"))
        };
        let (state, nonce, verifier) = derive(&request.attempt);
        if *state.secret() != request.state {
            return Err(refused("it was not begun in this tab"));
        }
        let client = self.client(request.redirect).await?;
        let exchange = client.exchange_code(AuthorizationCode::new(request.code));
        let exchange = exchange.map_err(|error| unreachable(&error))?.set_pkce_verifier(verifier);
        let answer = exchange.request_async(&self.http).await.map_err(|error| match error {
            RequestTokenError::ServerResponse(refusal) => refused(&refusal.to_string()),
            error => unreachable(&error),
        })?;
        let token = answer.id_token().ok_or_else(|| refused("the provider gave no ID token"))?;
        // It is read again, as a type that keeps the claim with the groups.
        let token: IdToken = token.to_string().parse().map_err(|error| refused(&causes(&error)))?;
        let claims = (token.claims(&client.id_token_verifier(), &nonce))
            .map_err(|error| refused(&causes(&error)))?;

        let groups = claims.additional_claims().groups(&self.settings.groups_claim);
        let rules = self.settings.rules.iter().filter(|rule| groups.contains(&&*rule.group));
        let user_name = (claims.preferred_username().map(|name| name.as_str()))
            .or(claims.email().map(|address| address.as_str()));
        let full_name = claims.name().and_then(|name| name.get(None));
        Ok(Identity {
            issuer: claims.issuer().as_str().into(),
            subject: claims.subject().as_str().into(),
            user_name: user_name.unwrap_or(claims.subject().as_str()).into(),
            full_name: full_name.map_or("", |name| name.as_str()).into(),
            grants: rules.map(|rule| rule.grant.clone()).collect(),
        })
    }

    async fn client(&self, redirect: String) -> Result<Client> {
        let redirect = RedirectUrl::new(redirect).map_err(invalid)?;
        // While the provider is silent, each caller would wait out the timeouts of all before them.
        let turn = tokio::time::timeout(TIMEOUT, self.discovered.lock()).await;
        let mut discovered = turn.map_err(|error| unreachable(&error))?;
        let metadata = match &*discovered {
            Some((time, metadata)) if time.elapsed() < DISCOVERY_LIFETIME => metadata.clone(),
            _ => {
                let discover =
                    CoreProviderMetadata::discover_async(self.issuer.clone(), &self.http);
                let metadata = discover.await.map_err(|error| unreachable(&error))?;
                discovered.insert((Instant::now(), metadata)).1.clone()
            }
        };
        let id = ClientId::new(self.settings.client_id.clone());
        let secret = self.settings.client_secret.clone().map(ClientSecret::new);
        Ok(CoreClient::from_provider_metadata(metadata, id, secret).set_redirect_uri(redirect))
    }
}

fn derive(attempt: &str) -> (CsrfToken, Nonce, PkceCodeVerifier) {
    let [state, nonce, verifier] =
        ["state", "nonce", "verifier"].map(|part| sha256(format!("{part} {attempt}").as_bytes()));
    (CsrfToken::new(state), Nonce::new(nonce), PkceCodeVerifier::new(verifier))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// The caller has shown no secret, so the details go to the log alone.
fn unreachable(error: &(dyn std::error::Error + 'static)) -> Error {
    tracing::warn!(error = causes(error), "the identity provider cannot be used");
    Code::Unavailable.because("the identity provider cannot be used; the server's log says why")
}

fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |cause| (*cause).source());
    Vec::from_iter(causes.map(ToString::to_string)).join(": ")
}
