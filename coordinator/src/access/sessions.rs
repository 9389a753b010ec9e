//! Tells who a secret stands for, and starts and ends the sessions of browsers.

use ridgeline_proto::v1::{CreateSignInCodeRequest, CreateSignInCodeResponse, Role};
use ridgeline_proto::{Code, Error, Result};
use serde::Serialize;
use serde_json::json;

use super::accounts::{Account, Identity, PERSON};
use super::audit::{Action, AuditEntry, AuditTrail};
use super::caller::{Caller, Grant};
use super::passes::{CODE_PREFIX, Pass, SESSION_PREFIX};
use super::refusals::{Refusals, UNKNOWN};
use super::tokens::{Token, new_secret};
use crate::metastore::blobs::sha256;
use crate::metastore::clock::now;
use crate::metastore::store::{Records, Store};

const SIGN_IN: &str = "SignIn";

#[derive(Serialize)]
pub struct Session {
    secret: String,
    name: String,
    /// Those that it has in any gallery.
    roles: Vec<&'static str>,
    grants: Vec<Grant>,
    expires: String,
}

/// Whom a secret stands for, and until when.
struct Claim {
    name: String,
    until: Option<String>,
    is_pass: bool,
}

impl Claim {
    /// The secret may be a token's, or that of a pass under `prefix`.
    fn of(records: &mut Records, prefix: &str, hash: &str) -> Result<Self> {
        if let Some(pass) = Pass::find(records, prefix, hash)? {
            return Ok(Self { name: pass.holder, until: Some(pass.expires), is_pass: true });
        }
        let (name, until) = Token::of_secret(records, hash)?;
        Ok(Self { name, until, is_pass: false })
    }
}

/// The hash of the secret in the value of an `authorization` header.
fn bearer(authorization: Option<&str>) -> Result<String> {
    match authorization.and_then(|value| value.split_once(' ')) {
        Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => {
            Ok(sha256(secret.trim().as_bytes()))
        }
        _ => Err(Code::Unauthenticated.because("the call has no bearer token")),
    }
}

#[derive(Clone)]
pub struct Sessions {
    pub metadata: Store,
    pub casework: Store,
    pub audit: AuditTrail,
    pub refusals: Refusals,
}

impl Sessions {
    /// Checks the value of the `authorization` header of a call of `method`.
    pub async fn authenticate(&self, authorization: Option<&str>, method: &str) -> Result<Caller> {
        Ok(self.admit(SESSION_PREFIX, bearer(authorization), method).await?.0)
    }

    /// Checks one file of an enrolment, since each names its own gallery and the stream may outlast
    /// its token. To bring back a deleted print is to overrule a delete.
    pub async fn check_enrolment(
        &self,
        caller: &Caller,
        gallery: &str,
        undelete: bool,
    ) -> Result<()> {
        let caller = match caller.credential.clone() {
            Some(hash) => self.admit(SESSION_PREFIX, Ok(hash), "Enroll").await?.0,
            None => caller.clone(),
        };
        let role = if undelete { Role::Enrol } else { Role::Add };
        let Err(error) = caller.in_gallery(gallery).and_then(|it| it.require(role)) else {
            return Ok(());
        };
        Err(self.refusals.note(caller.name(), gallery, json!({ "method": "Enroll" }), error).await)
    }

    async fn admit(
        &self,
        prefix: &str,
        hash: Result<String>,
        method: &str,
    ) -> Result<(Caller, Claim)> {
        let mut who = UNKNOWN.to_owned();
        let check = async {
            let (hash, mut records) = (hash?, self.metadata.read().await?);
            let claim = Claim::of(&mut records, prefix, &hash)?;
            who.clone_from(&claim.name);
            if claim.until.as_ref().is_some_and(|until| *until <= now()) {
                return Err(Code::Unauthenticated.because(match claim.is_pass {
                    true => "the sign-in has expired",
                    false => "the token has been rotated, and this is its old secret",
                }));
            }
            let mut caller = match claim.name.starts_with(PERSON) {
                true => Account::find(&mut self.casework.read().await?, &claim.name)?
                    .ok_or_else(|| Code::Unauthenticated.because("the account is gone"))?
                    .caller()?,
                false => Token::find(&mut records, &claim.name)?.caller()?,
            };
            caller.credential = Some(hash);
            Ok((caller, claim))
        };
        match check.await {
            Err(error) => {
                Err(self.refusals.note(&who, "", json!({ "method": method }), error).await)
            }
            admitted => admitted,
        }
    }

    /// There is no code for a person, so an admin cannot work under a person's name.
    pub async fn create_sign_in_code(
        &self,
        caller: &Caller,
        request: CreateSignInCodeRequest,
    ) -> Result<CreateSignInCodeResponse> {
        let name = if request.name.is_empty() { caller.name() } else { &request.name };
        let code = new_secret();
        let issue = self.metadata.update(|records| {
            Token::find(records, name)
                .and_then(Token::caller)
                .map_err(|_| Code::NotFound.because(format!("there is no valid token {name:?}")))?;
            Pass::new(name, None).issue(records, CODE_PREFIX, &sha256(code.as_bytes()))
        });
        let entry = AuditEntry::new(caller, Action::SignIn, json!({ "link_for": name }));
        self.audit.record_change(entry, issue, |pass| json!({ "expires": pass.expires })).await?;
        Ok(CreateSignInCodeResponse { code })
    }

    /// It takes a token or a code. A session cannot start another, or it would never end.
    pub async fn sign_in(&self, authorization: Option<&str>) -> Result<Session> {
        let (caller, _) = self.admit(CODE_PREFIX, bearer(authorization), SIGN_IN).await?;
        let shown = &bearer(authorization)?;
        let spend = |records: &mut Records| {
            let claim = Claim::of(records, CODE_PREFIX, shown)?;
            records.delete(&format!("{CODE_PREFIX}{shown}"));
            // A rotation changes the token's record, and so cannot miss this session.
            Token::find(records, &claim.name)?;
            Ok(claim.until.filter(|_| !claim.is_pass))
        };
        self.start(caller, json!({}), spend).await
    }

    /// Starts a session for somebody whom the provider has vouched for.
    pub async fn sign_in_person(&self, identity: Result<Identity>) -> Result<Session> {
        let refuse = async |who: &str, error: Error| {
            Err(self.refusals.note(who, "", json!({ "method": SIGN_IN }), error).await)
        };
        let identity = match identity {
            Ok(identity) => identity,
            Err(error) => return refuse(UNKNOWN, error).await,
        };
        let account = self.casework.update(|records| identity.enter(records)).await?;
        let name = account.name.clone();
        let settings = json!({ "issuer": identity.issuer, "sub": identity.subject, "grants": identity.grants });
        match account.caller() {
            Ok(caller) => self.start(caller, settings, |_| Ok(None)).await,
            Err(error) => refuse(&name, error).await,
        }
    }

    /// `spend` gives the time that the session must not outlast.
    async fn start(
        &self,
        caller: Caller,
        settings: serde_json::Value,
        spend: impl Fn(&mut Records) -> Result<Option<String>>,
    ) -> Result<Session> {
        let secret = new_secret();
        let issue = self.metadata.update(|records| {
            let pass = Pass::new(caller.name(), spend(records)?);
            pass.issue(records, SESSION_PREFIX, &sha256(secret.as_bytes()))
        });
        let entry = AuditEntry::new(&caller, Action::SignIn, settings);
        let describe = |pass: &Pass| json!({ "expires": pass.expires });
        let Pass { holder, expires } = self.audit.record_change(entry, issue, describe).await?;
        let roles = caller.roles().into_iter().map(Role::name).collect();
        Ok(Session { secret, name: holder, roles, grants: caller.grants().into(), expires })
    }

    pub async fn sign_out(&self, authorization: Option<&str>) -> Result<()> {
        let hash = bearer(authorization)?;
        let end = self.metadata.update(|records| {
            if Pass::find(records, SESSION_PREFIX, &hash)?.is_some() {
                records.delete(&format!("{SESSION_PREFIX}{hash}"));
            }
            Ok(())
        });
        end.await
    }

    /// The valid tokens and the people that may work on a gallery's cases.
    pub async fn examiners(&self, gallery: &str) -> Result<Vec<Caller>> {
        let tokens = Token::all(&mut self.metadata.read().await?)?.into_iter().map(Token::caller);
        let people = Account::all(&mut self.casework.read().await?)?.into_iter();
        let callers = people.map(Account::caller).chain(tokens).flatten();
        Ok(callers
            .flat_map(|it| it.in_gallery(gallery))
            .filter(|it| it.has(Role::Search))
            .collect())
    }
}
