//! The tokens that callers show. The cluster keeps only the hash of a token.

use ridgeline_proto::v1::{
    self, CreateTokenRequest, CreateTokenResponse, Examiner, ListExaminersResponse,
    ListTokensResponse, RevokeTokenRequest, Role,
};
use ridgeline_proto::{Code, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::audit::{Action, AuditEntry, AuditTrail};
use super::caller::Caller;
use crate::metastore::blobs::sha256;
use crate::metastore::clock::now;
use crate::metastore::names;
use crate::metastore::store::{Records, Store};

/// By name.
const TOKEN_PREFIX: &str = "token/";
/// From a secret's hash to its token's name.
const SECRET_PREFIX: &str = "secret/";
const MIN_SECRET_BYTES: usize = 32;

/// A stored record.
#[derive(Clone, Serialize, Deserialize)]
struct Token {
    name: String,
    roles: Vec<String>,
    created: String,
    revoked: Option<String>,
}

impl Token {
    fn key(name: &str) -> String {
        format!("{TOKEN_PREFIX}{name}")
    }

    fn roles(&self) -> Vec<Role> {
        Role::ALL
            .into_iter()
            .filter(|role| self.roles.iter().any(|name| name == role.name()))
            .collect()
    }

    fn is_valid_admin(&self) -> bool {
        self.revoked.is_none() && self.roles().contains(&Role::Admin)
    }

    fn public(&self) -> v1::Token {
        v1::Token {
            name: self.name.clone(),
            roles: self.roles().into_iter().map(i32::from).collect(),
            created: self.created.clone(),
            revoked: self.revoked.clone().unwrap_or_default(),
        }
    }

    fn add(records: &mut Records, name: &str, roles: &[Role], secret: &str) -> Self {
        let roles = roles.iter().map(|role| role.name().into()).collect();
        let token = Self { name: name.into(), roles, created: now(), revoked: None };
        records.put(&Self::key(name), &token);
        records.put(&secret_key(secret), &name);
        token
    }

    fn valid(records: &mut Records, name: &str) -> Result<Self> {
        let token = records.get::<Self>(&Self::key(name))?.filter(|token| token.revoked.is_none());
        token.ok_or_else(|| Code::Unauthenticated.because("the token has been revoked"))
    }
}

/// 256 random bits, too many to guess, so a plain hash guards them at rest.
pub fn new_secret() -> String {
    format!("rl_{}", hex::encode(rand::random::<[u8; 32]>()))
}

fn secret_key(secret: &str) -> String {
    format!("{SECRET_PREFIX}{}", sha256(secret.as_bytes()))
}

/// The secret in the value of an `authorization` header.
pub fn bearer(authorization: Option<&str>) -> Result<&str> {
    match authorization.and_then(|value| value.split_once(' ')) {
        Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => Ok(secret.trim()),
        _ => Err(Code::Unauthenticated.because("the call has no bearer token")),
    }
}

pub fn token_name(records: &mut Records, secret: &str) -> Result<String> {
    let name = records.get(&secret_key(secret))?;
    name.ok_or_else(|| Code::Unauthenticated.because("the token is not one of this cluster's"))
}

#[derive(Clone)]
pub struct Tokens {
    pub metadata: Store,
    pub audit: AuditTrail,
}

impl Tokens {
    /// Fails if the caller's token has been revoked since its call began.
    pub async fn check_not_revoked(&self, caller: &Caller) -> Result<()> {
        if caller.has_token {
            Token::valid(&mut self.metadata.read().await?, caller.name())?;
        }
        Ok(())
    }

    pub async fn has_tokens(&self) -> Result<bool> {
        Ok(!self.metadata.read().await?.page(TOKEN_PREFIX, "", 1)?.is_empty())
    }

    /// Makes `secret` an admin token, unless the cluster knows it already, revoked or not.
    /// It is for those who control a coordinator's files, and is no part of the API.
    pub async fn adopt_admin_token(&self, secret: &str) -> Result<()> {
        if secret.len() < MIN_SECRET_BYTES || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            let cause =
                format!("a token is at least {MIN_SECRET_BYTES} ASCII characters with no space");
            return Err(Code::Invalid.because(cause));
        }
        let known = |records: &mut Records| records.get::<String>(&secret_key(secret));
        if known(&mut self.metadata.read().await?)?.is_some() {
            return Ok(());
        }
        let adopt = self.metadata.update(|records| {
            if let Some(name) = known(records)? {
                return Ok(name);
            }
            let (mut name, mut number) = ("admin".to_owned(), 1);
            while records.get::<Token>(&Token::key(&name))?.is_some() {
                number += 1;
                name = format!("admin-{number}");
            }
            Ok(Token::add(records, &name, &[Role::Admin], secret).name)
        });
        let entry =
            AuditEntry::new(&Caller::local(), Action::CreateToken, json!({ "roles": ["admin"] }));
        self.audit.record_change(entry, adopt, |name| json!({ "name": name })).await.map(drop)
    }

    pub async fn create_token(
        &self,
        caller: &Caller,
        request: CreateTokenRequest,
    ) -> Result<CreateTokenResponse> {
        let name = names::plain_name("a token", &request.name)?;
        if name == "local" {
            return Err(
                Code::Invalid.because("the name \"local\" stands for commands run with --data")
            );
        }
        let roles: Vec<_> = Role::ALL
            .into_iter()
            .filter(|role| request.roles().any(|asked| asked == *role))
            .collect();
        if roles.is_empty() {
            return Err(
                Code::Invalid.because("a token needs a role: search, review, enrol or admin")
            );
        }
        let secret = new_secret();
        let create =
            self.metadata.update(|records| match records.get::<Token>(&Token::key(name))? {
                Some(_) => {
                    Err(Code::Refused.because(format!("the token name {name:?} has been used")))
                }
                None => Ok(Token::add(records, name, &roles, &secret)),
            });
        let role_names: Vec<_> = roles.iter().map(|role| role.name()).collect();
        let entry = AuditEntry::new(
            caller,
            Action::CreateToken,
            json!({ "name": name, "roles": role_names }),
        );
        let token = self.audit.record_change(entry, create, |_| json!({ "name": name })).await?;
        Ok(CreateTokenResponse { token: Some(token.public()), secret })
    }

    pub async fn list_tokens(&self) -> Result<ListTokensResponse> {
        let tokens: Vec<Token> = self.metadata.read().await?.all(TOKEN_PREFIX)?;
        Ok(ListTokensResponse { tokens: tokens.iter().map(Token::public).collect() })
    }

    /// The valid tokens that may work on cases.
    pub async fn list_examiners(&self) -> Result<ListExaminersResponse> {
        let mut tokens: Vec<Token> = self.metadata.read().await?.all(TOKEN_PREFIX)?;
        tokens.retain(|token| {
            token.revoked.is_none() && token.roles().iter().any(|role| role.includes(Role::Search))
        });
        let examiner =
            |token: Token| Examiner { can_be_blind: !token.is_valid_admin(), name: token.name };
        Ok(ListExaminersResponse { examiners: tokens.into_iter().map(examiner).collect() })
    }

    pub async fn revoke_token(
        &self,
        caller: &Caller,
        request: RevokeTokenRequest,
    ) -> Result<v1::Token> {
        let name = names::plain_name("a token", &request.name)?;
        let revoke = self.metadata.update(|records| {
            let tokens: Vec<Token> = records.all(TOKEN_PREFIX)?;
            let admins = tokens.iter().filter(|token| token.is_valid_admin()).count();
            let token = tokens.into_iter().find(|token| token.name == name);
            let mut token = token
                .ok_or_else(|| Code::NotFound.because(format!("there is no token {name:?}")))?;
            if token.is_valid_admin() && admins == 1 {
                return Err(
                    Code::Refused.because("this is the last admin token; create another first")
                );
            }
            token.revoked.get_or_insert_with(now);
            records.put(&Token::key(name), &token);
            Ok(token.public())
        });
        let entry = AuditEntry::new(caller, Action::RevokeToken, json!({ "name": name }));
        self.audit.record_change(entry, revoke, |_| json!("revoked")).await
    }
}

/// The bearer of a token, or of something that stands for it.
pub fn bearer_of(records: &mut Records, name: String) -> Result<Caller> {
    let roles = Token::valid(records, &name)?.roles();
    Ok(Caller::of_token(name, roles))
}
