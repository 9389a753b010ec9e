//! The galleries: what the metadata group records of each, and how one is made.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use ridgeline_fingerprint::Calibration;
use ridgeline_proto::retry::through_failover;
use ridgeline_proto::v1::{self, CreateGalleryRequest, ListGalleriesResponse, Role};
use ridgeline_proto::{Bytes, Code, Result};
use ridgeline_worker::Models;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::audit::{Action, Entry};
use crate::backup::Restore;
use crate::blobs::Blob;
use crate::placement::{Move, Site, draining, place};
use crate::reenroll::Job;
use crate::store::{Records, Store, from_json};
use crate::{Caller, Coordinator, METADATA_GROUP, blocking, names};

const DEFAULT_SHARDS: u32 = 8;
const MAX_SHARDS: u32 = 1024;
const MAX_MODEL_BYTES: usize = 256 << 20;
const CALIBRATION_FILE: &str = "calibration.json";
const GALLERY_PREFIX: &str = "gallery/";

static BUILTIN: LazyLock<Models> = LazyLock::new(Models::builtin);

/// A stored record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gallery {
    pub name: String,
    pub number: u32,
    pub generation: Generation,
    /// The nodes of each shard.
    pub shards: Vec<Vec<u64>>,
    /// The nodes that have yet to start their first replicas.
    pub unfounded: BTreeSet<u64>,
    /// By shard.
    #[serde(default)]
    pub moves: BTreeMap<u32, Move>,
    /// Counts the turns that its re-enrolments have taken.
    #[serde(default)]
    pub epoch: u64,
    pub job: Option<Box<Job>>,
    pub restore: Option<Restore>,
}

/// The models that a gallery's templates were made with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Generation {
    pub hash: String,
    /// The gallery's copy. Empty for the built-in models, where there is no gallery.
    pub files: BTreeMap<String, Blob>,
    /// What `calibrate` measured, in place of the models' own calibration.
    pub measured: Option<Blob>,
}

impl Generation {
    pub fn builtin() -> Self {
        static HASH: LazyLock<String> = LazyLock::new(|| BUILTIN.generation());
        Self { hash: HASH.clone(), files: BTreeMap::new(), measured: None }
    }

    pub async fn read_files(&self, store: &Store) -> Result<BTreeMap<String, Bytes>> {
        if self.files.is_empty() {
            let files = BUILTIN.files().iter();
            return Ok(files
                .map(|(name, file)| (name.clone(), Bytes::from_static(file)))
                .collect());
        }
        let mut files = BTreeMap::new();
        for (name, blob) in &self.files {
            files.insert(name.clone(), blob.read(store).await?);
        }
        Ok(files)
    }

    pub async fn read_calibration(&self, store: &Store) -> Result<Calibration> {
        if self.files.is_empty() {
            return Ok(BUILTIN.calibration().clone());
        }
        let in_force = self.measured.as_ref().map_or_else(|| self.default_calibration(), Ok)?;
        from_json(&in_force.read(store).await?)
    }

    /// The calibration that came with the models.
    pub fn default_calibration(&self) -> Result<&Blob> {
        self.files
            .get(CALIBRATION_FILE)
            .ok_or_else(|| Code::Internal.because("the models have no calibration"))
    }
}

impl Gallery {
    pub fn key(name: &str) -> String {
        format!("{GALLERY_PREFIX}{name}")
    }

    pub fn all(records: &mut Records) -> Result<Vec<Self>> {
        records.all(GALLERY_PREFIX)
    }

    pub fn shard_numbers(&self) -> std::ops::Range<u32> {
        0..self.shards.len() as u32
    }

    pub fn shard_of(&self, subject: &str) -> u32 {
        names::shard_of(subject, self.shard_numbers().end)
    }

    /// A shard's Raft group.
    pub fn group(&self, shard: u32) -> u64 {
        u64::from(self.number) << 32 | u64::from(shard)
    }

    pub fn generation_number(&self) -> u64 {
        names::generation_number(&self.generation.hash)
    }

    pub fn summary(&self) -> v1::Gallery {
        v1::Gallery {
            name: self.name.clone(),
            shards: self.shard_numbers().end,
            generation: self.generation.hash.clone(),
            calibrated: self.generation.measured.is_some(),
        }
    }

    /// Refuses settings that are asked of a gallery that was made with others.
    fn check_settings(&self, shards: Option<u32>, models: Option<&Models>) -> Result<()> {
        let same_files = |models: &Models| {
            let files = models.files().iter().map(|(name, file)| (name.clone(), Blob::of(file)));
            files.collect::<BTreeMap<_, _>>() == self.generation.files
        };
        let difference = if shards.is_some_and(|shards| shards != self.shard_numbers().end) {
            format!("with {} shards", self.shards.len())
        } else if !models.is_none_or(same_files) {
            "with other models".into()
        } else {
            return Ok(());
        };
        Err(Code::Refused
            .because(format!("the gallery {:?} exists already, {difference}", self.name)))
    }
}

impl Coordinator {
    pub async fn list_galleries(&self, caller: &Caller) -> Result<ListGalleriesResponse> {
        caller.require_any(&[Role::Search, Role::Enrol])?;
        let galleries = Gallery::all(&mut self.metadata.read().await?)?;
        Ok(ListGalleriesResponse { galleries: galleries.iter().map(Gallery::summary).collect() })
    }

    pub async fn create_gallery(
        &self,
        caller: &Caller,
        request: CreateGalleryRequest,
    ) -> Result<v1::Gallery> {
        caller.require(if request.models.is_empty() { Role::Enrol } else { Role::Admin })?;
        let name = names::gallery_name(&request.gallery)?;
        check_shards(request.shards)?;
        let models = blocking(move || read_models(request.models)).await?;
        let gallery = self.find_or_create(caller, name, request.shards, models.as_ref()).await?;
        gallery.check_settings(request.shards, models.as_ref())?;
        Ok(gallery.summary())
    }

    pub(crate) async fn find_gallery(&self, name: &str) -> Result<Option<Gallery>> {
        let key = Gallery::key(names::gallery_name(name)?);
        let gallery = self.metadata.read().await?.get::<Gallery>(&key)?;
        gallery.iter().try_for_each(Gallery::check_restored).map(|()| gallery)
    }

    pub(crate) async fn gallery(&self, name: &str) -> Result<Gallery> {
        let name = names::gallery_name(name)?;
        if let Some(gallery) = self.find_gallery(name).await? {
            return Ok(gallery);
        }
        let galleries = Gallery::all(&mut self.metadata.read_stale()?)?;
        let others: Vec<_> = galleries.into_iter().map(|gallery| gallery.name).collect();
        Err(Code::NotFound.because(match others.join(", ") {
            none if none.is_empty() => "there is no gallery yet: nothing has been enrolled".into(),
            others => format!("there is no gallery {name:?}; the galleries are: {others}"),
        }))
    }

    /// The settings apply only if the gallery is new.
    pub(crate) async fn find_or_create(
        &self,
        caller: &Caller,
        name: &str,
        shards: Option<u32>,
        models: Option<&Models>,
    ) -> Result<Gallery> {
        let name = names::gallery_name(name)?;
        if let Some(gallery) = self.find_gallery(name).await? {
            return Ok(gallery);
        }
        let _turn = self.creating.lock().await;
        if let Some(gallery) = self.find_gallery(name).await? {
            return Ok(gallery);
        }
        self.host.check_disk_space(METADATA_GROUP)?;
        let (shards, models) = (shards.unwrap_or(DEFAULT_SHARDS), models.unwrap_or(&BUILTIN));
        let placement = self.place_shards(shards).await?;
        let generation = self.keep_models(models).await?;

        let create = self.metadata.update(|records| {
            if let Some(gallery) = records.get(&Gallery::key(name))? {
                return Ok(gallery);
            }
            let gallery = Gallery::new(records, name, &generation, &placement)?;
            records.put(&Gallery::key(name), &gallery);
            Ok(gallery)
        });
        let entry = Entry::new(caller, Action::CreateGallery, json!({ "shards": shards }))
            .of_generation(name, &generation);
        let gallery: Gallery = self.record_change(entry, create, |_| json!("created")).await?;
        gallery.check_restored()?;
        self.found_shards(&gallery).await?;
        Ok(gallery)
    }

    /// Stores a gallery's copy of its models.
    pub(crate) async fn keep_models(&self, models: &Models) -> Result<Generation> {
        self.keep_files(models.generation(), models.files()).await
    }

    pub(crate) async fn keep_files(
        &self,
        hash: String,
        files: &BTreeMap<String, impl AsRef<[u8]>>,
    ) -> Result<Generation> {
        let mut generation = Generation { hash, files: BTreeMap::new(), measured: None };
        for (name, file) in files {
            generation
                .files
                .insert(name.clone(), Blob::write(&self.metadata, file.as_ref()).await?);
        }
        Ok(generation)
    }

    /// Waits a little for shard nodes, since a first enrolment may come as the cluster starts.
    pub(crate) async fn place_shards(&self, shards: u32) -> Result<Vec<Vec<u64>>> {
        let replicas = self.settings.replicas;
        let try_to_place = || async {
            let mut records = self.metadata.read().await?;
            let (layouts, draining) = (Gallery::layouts(&mut records)?, draining(&mut records)?);
            let held: Vec<_> = layouts.iter().flat_map(Gallery::holders).collect();
            let nodes = self.shard_nodes(&mut records)?.into_iter();
            let sites: Vec<_> = nodes
                .filter(|node| !draining.contains(&node.id))
                .map(|node| Site {
                    up: self.directory.is_up(node.id),
                    load: held.iter().filter(|holder| **holder == node.id).count(),
                    node: node.id,
                    zone: node.zone,
                })
                .collect();
            let (joined, up) = (sites.len(), sites.iter().filter(|site| site.up).count());
            place(shards, replicas, sites).ok_or_else(|| {
                Code::Unavailable.because(format!(
"a new gallery needs {replicas} shard nodes; {joined} have joined and {up} are up"
))
            })
        };
        through_failover(try_to_place).await
    }
}

pub fn check_shards(shards: Option<u32>) -> Result<()> {
    if shards.is_some_and(|shards| !(1..=MAX_SHARDS).contains(&shards)) {
        return Err(Code::Invalid.because(format!("a gallery has from 1 to {MAX_SHARDS} shards")));
    }
    Ok(())
}

pub fn read_models(files: BTreeMap<String, Bytes>) -> Result<Option<Models>> {
    if files.is_empty() {
        return Ok(None);
    }
    if files.values().map(Bytes::len).sum::<usize>() > MAX_MODEL_BYTES {
        return Err(
            Code::Invalid.because(format!("the models exceed {} MiB", MAX_MODEL_BYTES >> 20))
        );
    }
    let files = files.into_iter().map(|(name, file)| (name, file.into())).collect();
    Models::from_files(files).map(Some).map_err(|error| Code::Invalid.because(error))
}
