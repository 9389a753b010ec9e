//! Lets a backup read one of this node's replicas.

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use ridgeline_backup::Source;
use ridgeline_consensus::{Data, GroupId, Host};
use ridgeline_proto::Result;
use ridgeline_proto::peer::ListShardRequest;
use ridgeline_proto::v1::{BackupPrint, BackupPrints, ChangeMark, ShardChanges};

use crate::catalogue::{self, read};
use crate::{Generation, PrintId, Shard, journal};

/// How many shards a node backs up at a time. Searches need the rest of its disk and cores.
pub const SHARDS_AT_ONCE: usize = 2;

pub struct Replica<'a> {
    pub host: &'a Host<Shard>,
    pub shard: GroupId,
    pub generation: Generation,
}

impl Source for Replica<'_> {
    async fn changes(&self, since: Option<ChangeMark>) -> Result<ShardChanges> {
        let data = self.host.read(self.shard).await?.data;
        read(data, move |data| journal::changes_since(data, since)).await
    }

    async fn list(&self, after: Option<BackupPrint>) -> Result<BackupPrints> {
        let request = ListShardRequest { after: after.map(|it| it.record()), ..Default::default() };
        let data = self.host.read(self.shard).await?.data;
        let page = read(data, move |data| catalogue::list(data, &request)).await?;
        let prints = page.prints.into_iter().map(BackupPrint::from).collect();
        Ok(BackupPrints { prints, more: page.more })
    }

    async fn prints(&self, ids: Vec<PrintId>) -> Result<BoxStream<'static, Result<BackupPrint>>> {
        let (data, generation) = (self.host.read(self.shard).await?.data, self.generation);
        let read = move |id| read(data.clone(), move |data| whole_print(data, generation, id));
        let found = stream::iter(ids).then(read);
        Ok(found.try_filter_map(|print| std::future::ready(Ok(print))).boxed())
    }
}

/// `None` if it has been deleted.
fn whole_print(
    data: &Data,
    generation: Generation,
    id: PrintId,
) -> ridgeline_consensus::Result<Option<BackupPrint>> {
    let found = catalogue::with_template(data, generation, id)?.zip(catalogue::print(data, id)?);
    let Some(((record, template), stored)) = found else { return Ok(None) };
    let chunks = stored.chunks.iter().map(|hash| catalogue::chunk(data, id, hash));
    let chunks: Option<Vec<_>> = chunks.collect::<Result<_, _>>()?;
    Ok(chunks.map(|chunks| BackupPrint {
        source: chunks.concat().into(),
        template: template.into(),
        ..record.into()
    }))
}
