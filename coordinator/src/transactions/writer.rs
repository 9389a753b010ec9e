//! Fetches the prints that a transaction carries, numbers it, and records that it left.

use std::time::{Duration, SystemTime};

use ridgeline_formats::{Content, Source};
use ridgeline_node::blocking;
use ridgeline_proto::peer::ReadSourceRequest;
use ridgeline_proto::v1::WrittenTransaction;
use ridgeline_proto::{Code, Result, id_text};
use ridgeline_transactions::{Image, Marks, Print, Stamp, Transaction};
use serde_json::{Value, json};

use crate::access::audit::{AuditEntry, AuditTrail};
use crate::cluster::shards::{Shards, read_source};
use crate::cluster::workers::Workers;
use crate::gallery::prints::Prints;
use crate::metastore::clock::unix_seconds;
use crate::metastore::gallery::Gallery;
use crate::metastore::names;
use crate::metastore::store::Store;

/// The next serial number of a transaction.
const SERIAL_KEY: &str = "transaction-serial";
/// The attribute that fills a transaction's field for a person's name.
pub const NAME_ATTRIBUTE: &str = "name";
/// How many prints are fetched at once.
pub const CONCURRENCY: usize = 4;

#[derive(Clone)]
pub struct Writer {
    pub metadata: Store,
    pub shards: Shards,
    pub workers: Workers,
    pub audit: AuditTrail,
    pub prints: Prints,
}

impl Writer {
    pub async fn gallery_print(&self, gallery: &Gallery, id: &str) -> Result<Print> {
        let (shard, record) = self.prints.find_print(gallery, names::parse_print_id(id)?).await?;
        let request = ReadSourceRequest { shard: gallery.group(shard), print: record.id };
        let stored =
            self.shards.call(gallery, shard, |client| read_source(client, request)).await?;
        let unreadable = |error| Code::Internal.because(error);
        let source = Source::from_bytes(&stored).map_err(unreadable)?;
        let marks = match source.is_minutiae().then(|| source.decode()).transpose() {
            Ok(Some(Content::Minutiae(minutiae))) => Some(Marks::of(minutiae)),
            decoded => decoded.map(|_| None).map_err(unreadable)?,
        };
        Ok(Print {
            finger: record.finger as u8,
            impression: record.impression.map(|code| code as u8),
            ppi: record.ppi,
            has_guessed_scale: false,
            received: SystemTime::UNIX_EPOCH + Duration::from_secs(record.enrolled_at),
            image: self.image(source).await?,
            marks,
            comment: format!("Print {}. The date is that of its enrolment.", id_text(record.id)),
        })
    }

    /// The original bytes where a transaction allows them, and else their pixels as a PNG.
    pub async fn image(&self, source: Source) -> Result<Option<Image>> {
        let (image, source) = blocking(move || Ok((Image::of(&source), source))).await?;
        if image.is_some() || source.is_minutiae() {
            return Ok(image);
        }
        let png = self.workers.render(source.to_bytes().into()).await?;
        let unfit = || Code::Internal.because("a rendered image does not fit a transaction");
        blocking(move || Image::of_png(&png).map(Some).ok_or_else(unfit)).await
    }

    /// Has `write` make the transactions off the async threads, and stamps them. They are withheld
    /// unless the audit trail records them, with the `prints` whose images they carry.
    pub async fn write(
        &self,
        entry: AuditEntry,
        prints: Vec<Value>,
        write: impl FnOnce() -> Vec<Transaction> + Send + 'static,
    ) -> Result<Vec<WrittenTransaction>> {
        let transactions = blocking(move || Ok(write())).await?;
        let count = transactions.len() as u64;
        // The clock keeps the numbers rising across a restore, which begins without the counter.
        let reserve = self.metadata.update(|records| {
            let first = records.get::<u64>(SERIAL_KEY)?.unwrap_or(0).max(unix_seconds());
            records.put(SERIAL_KEY, &(first + count));
            Ok(first)
        });
        let (first, time) = (reserve.await?, SystemTime::now());
        let stamped = move |(serial, transaction): (u64, Transaction)| WrittenTransaction {
            r#type: transaction.kind().into(),
            control_number: transaction.control_number(Stamp { time, serial }),
            content: transaction.to_bytes(Stamp { time, serial }).into(),
        };
        let written =
            blocking(move || Ok(Vec::from_iter((first..).zip(transactions).map(stamped))));
        let describe = |written: &Vec<WrittenTransaction>| {
            let sent = written
                .iter()
                .map(|it| json!({ "type": it.r#type, "control_number": it.control_number }));
            json!({ "transactions": Vec::from_iter(sent), "prints": prints })
        };
        self.audit.record(entry, written.await, describe).await
    }
}

/// For [`Writer::write`].
pub fn audited_print(subject: &str, id: &str) -> Value {
    json!({ "subject": subject, "print": id })
}
