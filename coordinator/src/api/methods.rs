//! Every method of the public API: the roles that may call it, and the service that answers it.
//!
//! Any one of a method's roles is enough, and an admin has them all. The services write the audit
//! records, since only they know what a call found or changed.

use std::sync::Arc;

use futures::stream::{BoxStream, Stream, StreamExt, TryStreamExt};
use ridgeline_proto::v1::Role::{Admin, Enrol, Review, Search};
use ridgeline_proto::v1::*;
use ridgeline_proto::{Code, Error, Result};
use tonic::{Request, Response, Status, Streaming};

use crate::access::caller::Caller;
use crate::casework::corrections::Change;
use crate::coordinator::Coordinator;

type Answers<T> = BoxStream<'static, Result<T, Status>>;

#[derive(Clone)]
pub struct Methods(pub Arc<Coordinator>);

/// Implements a gRPC service from rows of `method(request) -> response, [roles] => answer;`.
macro_rules! methods {
    (
        $service:path, |$api:ident, $caller:ident, $request:ident|
        streams { $($stream:ident = $item:ty;)* }
        $($method:ident($input:ty) -> $output:ty, $roles:expr => $answer:expr;)*
    ) => {
        #[tonic::async_trait]
        impl $service for Methods {
            $(type $stream = Answers<$item>;)*
            $(
                #[allow(unused_variables, reason = "not every method needs its caller or request")]
                async fn $method(&self, request: Request<$input>) -> Result<Response<$output>, Status> {
                    let ($api, ($caller, $request)) = (&self.0, authorise(request, &$roles)?);
                    Ok(Response::new($answer))
                }
            )*
        }
    };
}

methods! {
    galleries_server::Galleries, |api, caller, request|
    streams {
        CalibrateStream = CalibrateResponse;
        EnrollStream = EnrollResponse;
        ListPrintsStream = ListPrintsResponse;
    }
    search(SearchRequest) -> SearchResponse, [Search]
        => api.searcher.search(&caller, request).await?;
    inspect(InspectRequest) -> InspectResponse, [Search, Enrol]
        => api.searcher.inspect(request).await?;
    enroll(Streaming<EnrollRequest>) -> Self::EnrollStream, [Enrol]
        => stream(api.enroller.clone().enroll(caller, request.map_err(Error::from))?);
    read_image(ReadImageRequest) -> ReadImageResponse, [Search]
        => api.prints.read_image(&caller, request).await?;
    list_prints(ListPrintsRequest) -> Self::ListPrintsStream, [Search, Enrol]
        => stream(api.prints.clone().list_prints(request).await?);
    delete(DeleteRequest) -> DeleteResponse, [Enrol]
        => api.erasure.delete(&caller, request).await?;
    set_retention(SetRetentionRequest) -> Retention, [Enrol]
        => api.retentions.set_retention(&caller, request).await?;
    list_retention(RetentionRequest) -> ListRetentionResponse, [Enrol]
        => api.retentions.list_retention(&caller, request).await?;
    apply_retention(RetentionRequest) -> ListRetentionResponse, [Enrol]
        => api.retentions.apply_retention(&caller, request).await?;
    status(StatusRequest) -> StatusResponse, [Search, Enrol]
        => api.prints.status(request).await?;
    create_gallery(CreateGalleryRequest) -> Gallery, [Enrol]
        => api.galleries.create_gallery(&caller, request).await?;
    delete_gallery(DeleteGalleryRequest) -> DeleteGalleryResponse, [Enrol]
        => api.remover.delete_gallery(&caller, request).await?;
    list_galleries(ListGalleriesRequest) -> ListGalleriesResponse, [Search, Enrol]
        => api.galleries.list_galleries().await?;
    calibrate(CalibrateRequest) -> Self::CalibrateStream, [Admin]
        => stream(api.calibrator.clone().calibrate(caller, request)?);
}

methods! {
    people_server::People, |api, caller, request|
    streams {}
    search_person(SearchPersonRequest) -> SearchPersonResponse, [Search]
        => api.people.search_person(&caller, request).await?;
    compare(CompareRequest) -> CompareResponse, [Search]
        => api.people.compare(&caller, request).await?;
    list_people(ListPeopleRequest) -> ListPeopleResponse, [Search, Enrol]
        => api.persons.list_people(&caller, request).await?;
    set_attributes(SetAttributesRequest) -> Person, [Enrol]
        => api.persons.set_attributes(&caller, request).await?;
    rename_subject(CorrectSubjectRequest) -> Corrected, [Enrol]
        => api.corrections.correct_subject(&caller, Change::Rename, request).await?;
    merge_subjects(CorrectSubjectRequest) -> Corrected, [Enrol]
        => api.corrections.correct_subject(&caller, Change::Merge, request).await?;
    undo_merge(CorrectSubjectRequest) -> Corrected, [Enrol]
        => api.corrections.correct_subject(&caller, Change::UndoMerge, request).await?;
    move_print(MovePrintRequest) -> Corrected, [Enrol]
        => api.corrections.move_print(&caller, request).await?;
    check_duplicates(CheckDuplicatesRequest) -> CheckDuplicatesResponse, [Enrol]
        => api.people.check_duplicates(&caller, request).await?;
    find_duplicates(FindDuplicatesRequest) -> DuplicatesJob, [Enrol]
        => api.duplicates.find_duplicates(&caller, request).await?;
    list_duplicates(ListDuplicatesRequest) -> ListDuplicatesResponse, [Search, Enrol]
        => api.duplicates.list_duplicates(request).await?;
}

methods! {
    casework_server::Casework, |api, caller, request|
    streams {}
    list_cases(ListCasesRequest) -> ListCasesResponse, [Search]
        => api.lists.list_cases(&caller, request).await?;
    save_case(SaveCaseRequest) -> Case, [Search]
        => api.cases.save_case(&caller, request).await?;
    read_case(CaseRequest) -> ReadCaseResponse, [Search]
        => api.cases.read_case(&caller, request).await?;
    read_report(CaseRequest) -> ReadReportResponse, [Search]
        => api.reports.read_report(&caller, request).await?;
    close_case(CaseRequest) -> Case, [Search]
        => api.cases.set_closed(&caller, request, true).await?;
    reopen_case(CaseRequest) -> Case, [Search]
        => api.cases.set_closed(&caller, request, false).await?;
    delete_case(CaseRequest) -> Case, [Search]
        => api.cases.delete_case(&caller, request).await?;
    add_lift(AddLiftRequest) -> AddLiftResponse, [Search]
        => api.cases.add_lift(&caller, request).await?;
    read_lift(LiftRequest) -> ReadLiftResponse, [Search]
        => api.cases.read_lift(&caller, request).await?;
    mark_lift(MarkLiftRequest) -> Lift, [Search]
        => api.cases.mark_lift(&caller, request).await?;
    search_lift(SearchLiftRequest) -> SavedSearch, [Search]
        => api.cases.search_lift(&caller, request).await?;
    record_verdict(RecordVerdictRequest) -> Verdict, [Search]
        => api.conclusions.record_verdict(&caller, request).await?;
    delete_lift(LiftRequest) -> Lift, [Search]
        => api.cases.delete_lift(&caller, request).await?;
    assess_lift(AssessLiftRequest) -> CaseEntry, [Search]
        => api.conclusions.assess_lift(&caller, request).await?;
    chart_pair(ChartPairRequest) -> CaseEntry, [Search]
        => api.conclusions.chart_pair(&caller, request).await?;
    request_verification(RequestVerificationRequest) -> CaseEntry, [Search]
        => api.conclusions.request_verification(&caller, request).await?;
    review_conflict(ReviewConflictRequest) -> CaseEntry, [Review]
        => api.conclusions.review_conflict(&caller, request).await?;
    list_work(ListWorkRequest) -> ListWorkResponse, [Search]
        => api.lists.list_work(&caller, request).await?;
    list_examiners(ListExaminersRequest) -> ListExaminersResponse, [Search]
        => api.tokens.list_examiners().await?;
    file_latent(LiftRequest) -> Lift, [Search]
        => api.unsolved.file_latent(&caller, request).await?;
    withdraw_latent(LiftRequest) -> Lift, [Search]
        => api.unsolved.withdraw_latent(&caller, request).await?;
    list_unsolved(UnsolvedRequest) -> ListUnsolvedResponse, [Search]
        => api.lists.list_unsolved(&caller, request).await?;
    list_leads(UnsolvedRequest) -> ListLeadsResponse, [Search]
        => api.lists.list_leads(&caller, request).await?;
    search_unsolved(SearchUnsolvedRequest) -> SearchUnsolvedResponse, [Search]
        => api.unsolved.search_unsolved(&caller, request).await?;
    pause_unsolved(PauseUnsolvedRequest) -> Backlog, [Enrol]
        => api.unsolved.pause_unsolved(&caller, request).await?;
    catch_up_unsolved(UnsolvedRequest) -> Backlog, [Search, Enrol]
        => api.unsolved.catch_up_unsolved(request).await?;
}

methods! {
    transactions_server::Transactions, |api, caller, request|
    streams {}
    answer_transaction(AnswerTransactionRequest) -> AnswerTransactionResponse, [Search]
        => Box::pin(api.answerer.answer_transaction(&caller, request)).await?;
    export_latent(ExportLatentRequest) -> Exported, [Search, Enrol]
        => api.exporter.export_latent(&caller, request).await?;
    export_lift(ExportLiftRequest) -> Exported, [Search]
        => api.exporter.export_lift(&caller, request).await?;
    export_lead(ExportLeadRequest) -> Exported, [Search]
        => api.exporter.export_lead(&caller, request).await?;
    export_subject(ExportSubjectRequest) -> Exported, [Search]
        => api.exporter.export_subject(&caller, request).await?;
}

methods! {
    operations_server::Operations, |api, caller, request|
    streams {
        ExportPrintsStream = BackupPrint;
        ExportRecordsStream = BackupRecord;
        ReadAuditStream = AuditRecord;
    }
    cluster_status(ClusterStatusRequest) -> ClusterStatusResponse, [Admin]
        => api.overview.cluster_status().await?;
    create_token(CreateTokenRequest) -> CreateTokenResponse, [Admin]
        => api.tokens.create_token(&caller, request).await?;
    list_tokens(ListTokensRequest) -> ListTokensResponse, [Admin]
        => api.tokens.list_tokens().await?;
    revoke_token(RevokeTokenRequest) -> Token, [Admin]
        => api.tokens.revoke_token(&caller, request).await?;
    create_sign_in_code(CreateSignInCodeRequest) -> CreateSignInCodeResponse, [Admin]
        => api.sessions.create_sign_in_code(&caller, request).await?;
    read_audit(ReadAuditRequest) -> Self::ReadAuditStream, [Admin]
        => stream(api.audit.read_audit(request).await?);
    purge(PurgeRequest) -> PurgeResponse, [Admin]
        => api.purger.purge(&caller).await?;
    drain(DrainRequest) -> DrainResponse, [Admin]
        => api.placement.drain_nodes(&caller, request).await?;
    start_reenrolment(StartReenrolmentRequest) -> Reenrolment, [Admin]
        => api.reenroller.start_reenrolment(&caller, request).await?;
    change_reenrolment(ChangeReenrolmentRequest) -> Reenrolment, [Admin]
        => api.reenroller.change_reenrolment(&caller, request).await?;
    reenrolment_status(ReenrolmentStatusRequest) -> Reenrolment, [Admin]
        => api.reenroller.reenrolment_status(request).await?;
    begin_backup(BeginBackupRequest) -> BeginBackupResponse, [Admin]
        => api.backups.begin_backup(&caller).await?;
    export_models(ExportModelsRequest) -> BackupModels, [Admin]
        => api.backups.export_models(request).await?;
    export_list(ExportListRequest) -> BackupPrints, [Admin]
        => api.backups.export_list(request).await?;
    export_prints(ExportPrintsRequest) -> Self::ExportPrintsStream, [Admin]
        => stream(api.backups.clone().export_prints(&caller, request).await?);
    export_records(ExportRecordsRequest) -> Self::ExportRecordsStream, [Admin]
        => stream(api.backups.export_records(&caller, request).await?);
    begin_restore(BeginRestoreRequest) -> BeginRestoreResponse, [Admin]
        => api.backups.begin_restore(&caller, request).await?;
    import_prints(ImportPrintsRequest) -> Imported, [Admin]
        => api.backups.import_prints(request).await.map(|()| Imported {})?;
    import_records(ImportRecordsRequest) -> Imported, [Admin]
        => api.backups.import_records(request).await.map(|()| Imported {})?;
    import_deletions(ImportDeletionsRequest) -> Imported, [Admin]
        => api.backups.import_deletions(request).await.map(|()| Imported {})?;
    finish_restore(FinishRestoreRequest) -> Imported, [Admin]
        => api.backups.finish_restore(&caller, request).await.map(|()| Imported {})?;
}

/// The listener has by now put the caller among the request's extensions.
fn authorise<T>(request: Request<T>, roles: &[Role]) -> Result<(Caller, T)> {
    let (_, mut extensions, message) = request.into_parts();
    let caller: Caller = extensions
        .remove()
        .ok_or_else(|| Code::Unauthenticated.because("the call has no caller"))?;
    caller.require_any(roles)?;
    Ok((caller, message))
}

fn stream<T>(answers: impl Stream<Item = Result<T>> + Send + 'static) -> Answers<T> {
    answers.map_err(Status::from).boxed()
}
