//! Where a backup is kept: in a folder, or under a prefix of an S3 bucket.

use std::collections::BTreeMap;
use std::fs::{DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Setting};
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, Error, ObjectMeta, ObjectStore, ObjectStoreExt};
use tokio::task::spawn_blocking;

/// Begins the name of a file that is being written.
pub const UNFINISHED: &str = "unfinished-";

#[derive(Clone)]
pub struct Location {
    /// As the operator gave it.
    path: PathBuf,
    store: Arc<dyn ObjectStore>,
    is_folder: bool,
}

#[derive(Clone, Copy)]
pub struct Listed {
    pub bytes: u64,
    pub modified: SystemTime,
}

impl From<&ObjectMeta> for Listed {
    fn from(object: &ObjectMeta) -> Self {
        Self { bytes: object.size, modified: object.last_modified.into() }
    }
}

impl Location {
    /// A folder must exist.
    pub fn open(path: &Path) -> Result<Self> {
        let (store, is_folder): (Arc<dyn ObjectStore>, _) = match bucket_of(path)? {
            Some(place) => (Arc::new(open_bucket(place)?), false),
            None => {
                ensure!(
                    path.is_dir(),
                    "{} holds no finished backup: it is no folder",
                    path.display()
                );
                (Arc::new(LocalFileSystem::new_with_prefix(path)?), true)
            }
        };
        Ok(Self { path: path.into(), store, is_folder })
    }

    /// Makes a folder that is missing, for its owner alone.
    pub fn create(path: &Path) -> Result<Self> {
        if bucket_of(path)?.is_none() {
            (DirBuilder::new().recursive(true).mode(0o700).create(path.join("packs")))
                .with_context(|| format!("cannot write to {}", path.display()))?;
        }
        Self::open(path)
    }

    pub fn folder(&self) -> Option<&Path> {
        self.is_folder.then_some(&self.path)
    }

    /// For messages.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub async fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let read = async { self.store.get(&name.into()).await?.bytes().await };
        Ok(self.unless_absent(name, read.await)?.map(Vec::from))
    }

    pub async fn look_at(&self, name: &str) -> Result<Option<Listed>> {
        let found = self.unless_absent(name, self.store.head(&name.into()).await)?;
        Ok(found.as_ref().map(Listed::from))
    }

    /// The files under a folder at any depth, by their whole names.
    pub async fn list(&self, folder: &str) -> Result<BTreeMap<String, Listed>> {
        let files = self.store.list(Some(&folder.into()));
        let files = files.map_ok(|file| (file.location.to_string(), Listed::from(&file)));
        files.try_collect().await.map_err(|error| self.failure("list", folder, error))
    }

    /// In one step, and durably.
    pub async fn write(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        if !self.is_folder {
            let put = self.store.put(&name.into(), bytes.into()).await;
            return put.map(drop).map_err(|error| self.failure("write", name, error));
        }
        // `object_store` does not sync the files that it writes.
        let (root, path) = (self.path.clone(), self.path.join(name));
        let write = spawn_blocking(move || {
            let folder = path.parent().expect("a file is in a folder");
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(folder)?;
            file.write_all(&bytes)?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            let mut folders = folder.ancestors().take_while(|it| it.starts_with(&root));
            folders.try_for_each(|folder| File::open(folder)?.sync_all())
        });
        write.await?.with_context(|| format!("cannot write {}", self.path.join(name).display()))
    }

    pub async fn delete(&self, names: Vec<String>) -> Result<()> {
        let names = stream::iter(names).map(|name| Ok(name.into()));
        let mut deleted = self.store.delete_stream(names.boxed());
        while let Some(outcome) = deleted.next().await {
            match outcome {
                Ok(_) | Err(Error::NotFound { .. }) => {}
                Err(error) => return Err(self.failure("delete from", "", error)),
            }
        }
        Ok(())
    }

    fn unless_absent<T>(&self, name: &str, outcome: Result<T, Error>) -> Result<Option<T>> {
        match outcome {
            Err(Error::NotFound { .. }) => Ok(None),
            outcome => outcome.map(Some).map_err(|error| self.failure("read", name, error)),
        }
    }

    /// Leaves out the XML of a store's answer, which may repeat the credentials of the request.
    fn failure(&self, verb: &str, name: &str, error: Error) -> anyhow::Error {
        let text = error.to_string();
        let (cause, answer) = text.split_once('<').unwrap_or((&text, ""));
        let code = answer.split_once("<Code>").and_then(|(_, rest)| rest.split('<').next());
        let path = self.path.join(name);
        anyhow!("cannot {verb} {}: {cause}{}", path.display(), code.unwrap_or_default())
    }
}

/// The bucket and prefix of an `s3://` address, or `None` for a folder.
fn bucket_of(path: &Path) -> Result<Option<&str>> {
    match path.to_str().and_then(|text| text.split_once("://")) {
        Some((scheme, place)) if scheme.eq_ignore_ascii_case("s3") => Ok(Some(place)),
        Some((scheme, _)) if !scheme.contains('/') => {
            bail!("a backup is kept in a folder or at s3://BUCKET/PREFIX, and not at {scheme}://")
        }
        _ => Ok(None),
    }
}

fn open_bucket(place: &str) -> Result<impl ObjectStore + use<>> {
    let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
    ensure!(!bucket.is_empty() && bucket.bytes().all(is_plain), "give s3://BUCKET/PREFIX");
    let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
    ensure!(
        has_credentials(&builder),
        "there are no credentials for S3; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
    );
    if std::env::var_os("AWS_TIMEOUT").is_none() {
        builder = builder.with_config(Setting::Client(ClientConfigKey::Timeout), "300s");
    }
    Ok(PrefixStore::new(builder.build()?, prefix))
}

/// Without any, `object_store` would call the instance metadata address, which nobody has asked for.
fn has_credentials(builder: &AmazonS3Builder) -> bool {
    let ways: [&[Setting]; 5] = [
        &[Setting::AccessKeyId],
        &[Setting::WebIdentityTokenFile, Setting::RoleArn],
        &[Setting::ContainerCredentialsRelativeUri],
        &[Setting::ContainerCredentialsFullUri, Setting::ContainerAuthorizationTokenFile],
        &[Setting::MetadataEndpoint],
    ];
    ways.iter().any(|way| way.iter().all(|setting| builder.get_config_value(setting).is_some()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_credentials_count() {
        let builder = AmazonS3Builder::new().with_config(Setting::RoleArn, "role");
        assert!(!has_credentials(&builder));
        assert!(has_credentials(&builder.with_config(Setting::WebIdentityTokenFile, "file")));
    }
}
