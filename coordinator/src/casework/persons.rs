//! Looks people up, and changes their attributes. It is here because a blind verifier is not to
//! learn who a candidate is.

use futures::future::try_join_all;
use ridgeline_proto::peer::FindPeopleRequest;
use ridgeline_proto::v1::{ListPeopleRequest, ListPeopleResponse, Person, SetAttributesRequest};
use ridgeline_proto::{Code, Context, Result, invalid};
use serde_json::json;

use super::blind::blind_cases;
use super::store::CaseStore;
use crate::access::audit::{Action, AuditTrail};
use crate::access::caller::Caller;
use crate::cluster::CALL_TIMEOUT;
use crate::gallery::moves::MoveKeys;
use crate::metastore::gallery::Gallery;
use crate::metastore::names;

const DEFAULT_PAGE: u32 = 100;
const MAX_PAGE: u32 = 1000;
const MAX_TEXT_BYTES: usize = 256;

#[derive(Clone)]
pub struct Persons {
    pub audit: AuditTrail,
    pub case_store: CaseStore,
}

impl Persons {
    pub async fn list_people(
        &self,
        caller: &Caller,
        request: ListPeopleRequest,
    ) -> Result<ListPeopleResponse> {
        let CaseStore { catalog, casework, moves, .. } = &self.case_store;
        if request.text.len() > MAX_TEXT_BYTES {
            return Err(invalid(format!(
                "the text to look for is longer than {MAX_TEXT_BYTES} bytes"
            )));
        }
        let (gallery, scope) = (
            catalog.gallery(&request.gallery).await?,
            self.case_store.scope(&request.gallery).await?,
        );
        let is_blind = !blind_cases(&casework.read().await?, &scope.keys, caller)?.is_empty();
        if is_blind && !request.text.trim().is_empty() {
            return Err(Code::Refused.because("finish your blind verifications first"));
        }
        let find = moves.steadily(&gallery, || self.find(&gallery, &request));
        let found = Context::within(CALL_TIMEOUT, find).await.map(|mut found| {
            found
                .people
                .iter_mut()
                .filter(|_| is_blind)
                .for_each(|person| person.attributes.clear());
            found
        });
        // The text may be a name, which must not outlast an erasure.
        let entry =
            scope.entry(caller, Action::ReadPeople, json!({ "by_text": !request.text.is_empty() }));
        let describe = |found: &ListPeopleResponse| json!({ "subjects": Vec::from_iter(found.people.iter().map(|person| &person.subject)) });
        self.audit.record(entry, found, describe).await
    }

    async fn find(
        &self,
        gallery: &Gallery,
        request: &ListPeopleRequest,
    ) -> Result<ListPeopleResponse> {
        let shards = &self.case_store.shards;
        if !request.subject.is_empty() {
            let prints = shards.prints_of(gallery, &names::subject(&request.subject)?).await?;
            return Ok(ListPeopleResponse {
                people: Vec::from_iter(Person::of(&prints)),
                next: String::new(),
            });
        }
        let limit = if request.limit == 0 { DEFAULT_PAGE } else { request.limit.min(MAX_PAGE) };
        let pages = gallery.shard_numbers().map(|shard| {
            shards.call(gallery, shard, move |mut client| async move {
                let (text, after) = (request.text.clone(), request.after.clone());
                // One more than the page holds shows that another page follows.
                let request = FindPeopleRequest {
                    shard: gallery.group(shard),
                    text,
                    after,
                    limit: limit + 1,
                };
                Ok(client.find_people(request).await?.into_inner().people)
            })
        });
        let mut people = try_join_all(pages).await?.concat();
        people.sort_by(|a, b| a.subject.cmp(&b.subject));
        let has_more = people.len() > limit as usize;
        people.truncate(limit as usize);
        let next = people.last().filter(|_| has_more).map(|last| last.subject.clone());
        Ok(ListPeopleResponse { people, next: next.unwrap_or_default() })
    }

    pub async fn set_attributes(
        &self,
        caller: &Caller,
        request: SetAttributesRequest,
    ) -> Result<Person> {
        let CaseStore { catalog, casework, shards, .. } = &self.case_store;
        let (subject, attributes) =
            (&names::subject(&request.subject)?, &names::attributes(request.attributes)?);
        let (gallery, scope) = (
            catalog.gallery(&request.gallery).await?,
            self.case_store.scope(&request.gallery).await?,
        );
        let set = async {
            let describe =
                |layout| async move { shards.describe(&layout, subject, attributes.clone()).await };
            let mut person = catalog.fenced(&gallery, describe).await?;
            // A correction that began meanwhile may have taken the old values along.
            let mut records = casework.read().await?;
            MoveKeys(&gallery.name).check_untouched(&mut records, subject, scope.corrections)?;
            if !blind_cases(&records, &scope.keys, caller)?.is_empty() {
                person.attributes.clear();
            }
            Ok(person)
        };
        let settings = json!({ "subject": subject, "names": Vec::from_iter(attributes.keys()) });
        let entry = scope.entry(caller, Action::SetAttributes, settings);
        self.audit.record_change(entry, Context::within(CALL_TIMEOUT, set), |_| json!("set")).await
    }
}
