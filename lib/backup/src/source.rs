//! What a backup asks of one shard, and how a client asks it through the public API.

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use ridgeline_proto::link::Link;
use ridgeline_proto::v1::operations_client::OperationsClient;
use ridgeline_proto::v1::{
    BackupGallery, BackupPrint, BackupPrints, ChangeMark, ExportChangesRequest, ExportListRequest,
    ExportPrintsRequest, ShardChanges,
};
use ridgeline_proto::{Error, Result, retry};

pub type Client = OperationsClient<Link>;

/// Each answer holds every write that was acknowledged before the call.
pub trait Source: Sync {
    fn changes(
        &self,
        since: Option<ChangeMark>,
    ) -> impl Future<Output = Result<ShardChanges>> + Send;

    /// The next page of prints, without sources and templates.
    fn list(&self, after: Option<BackupPrint>)
    -> impl Future<Output = Result<BackupPrints>> + Send;

    /// Those that have been deleted are left out.
    fn prints(
        &self,
        ids: Vec<u64>,
    ) -> impl Future<Output = Result<BoxStream<'static, Result<BackupPrint>>>> + Send;
}

pub struct Exported<'a> {
    pub client: &'a Client,
    pub gallery: &'a BackupGallery,
    pub shard: u32,
}

impl Source for Exported<'_> {
    async fn changes(&self, since: Option<ChangeMark>) -> Result<ShardChanges> {
        let request =
            ExportChangesRequest { gallery: Some(self.gallery.clone()), shard: self.shard, since };
        let call = retry(|| async { self.client.clone().export_changes(request.clone()).await });
        Ok(call.await?.into_inner())
    }

    async fn list(&self, after: Option<BackupPrint>) -> Result<BackupPrints> {
        let request =
            ExportListRequest { gallery: Some(self.gallery.clone()), shard: self.shard, after };
        let call = retry(|| async { self.client.clone().export_list(request.clone()).await });
        Ok(call.await?.into_inner())
    }

    async fn prints(&self, prints: Vec<u64>) -> Result<BoxStream<'static, Result<BackupPrint>>> {
        let request =
            ExportPrintsRequest { gallery: Some(self.gallery.clone()), shard: self.shard, prints };
        let call = retry(|| async { self.client.clone().export_prints(request.clone()).await });
        Ok(call.await?.into_inner().map_err(Error::from).boxed())
    }
}
