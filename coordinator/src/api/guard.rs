//! Checks a call against its caller's roles, galleries and cases, and records a refusal.

use ridgeline_proto::v1::Role;
use ridgeline_proto::{Code, Error, Result};
use serde_json::json;

use crate::access::caller::Caller;
use crate::casework::restrictions::CaseOf;
use crate::coordinator::Coordinator;
use crate::metastore::catalog::no_such_gallery;
use crate::metastore::names;

/// A call, and the parts of its request that decide who may make it.
pub struct Call<'a> {
    pub api: &'a Coordinator,
    /// In snake case.
    pub method: &'static str,
    pub caller: Caller,
    pub target: Target,
}

#[derive(Default)]
pub struct Target {
    pub gallery: Option<String>,
    pub case: Option<String>,
    pub lift: Option<String>,
}

impl Call<'_> {
    /// Gives the caller as the service is to see them: with their roles in the call's gallery.
    pub async fn authorise(&self, roles: &[Role]) -> Result<Caller> {
        let Target { gallery: Some(gallery), case, lift } = &self.target else {
            return self.caller.require_any(roles).map(|()| self.caller.clone());
        };
        let caller = self.caller.in_gallery(gallery)?;
        caller.require_any(roles)?;
        if let Some(case) = case.as_deref().map(CaseOf::Name).or(lift.as_deref().map(CaseOf::Lift))
        {
            self.api.restrictions.check(&caller, gallery, case).await?;
        }
        Ok(caller)
    }

    /// Records a refusal. For a gallery that is missing, it names those that the caller may see.
    pub async fn failed(&self, error: Error) -> Error {
        let gallery = self.target.gallery.as_deref().and_then(|it| names::gallery_name(it).ok());
        if gallery.is_some_and(|name| error == no_such_gallery(name))
            && let Ok(list) = self.api.galleries.list_galleries(&self.caller).await
        {
            let others = Vec::from_iter(list.galleries.into_iter().map(|gallery| gallery.name));
            return Code::NotFound.because(match others.join(", ") {
                none if none.is_empty() => {
                    "there is no gallery yet: nothing has been enrolled".into()
                }
                others => format!("{error}; the galleries are: {others}"),
            });
        }
        let capital = |word: &str| word[..1].to_uppercase() + &word[1..];
        let mut asked = json!({ "method": String::from_iter(self.method.split('_').map(capital)) });
        for (field, name) in [("case", &self.target.case), ("lift", &self.target.lift)] {
            if let Some(name) = name.as_ref().and_then(|name| names::line(field, name).ok()) {
                asked[field] = json!(name);
            }
        }
        self.api.refusals.note(self.caller.name(), gallery.unwrap_or_default(), asked, error).await
    }
}
